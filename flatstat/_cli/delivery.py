"""Writes a result, says what its gates found, and gives the exit status."""

import dataclasses
import os
import sys
from typing import TextIO

from flatstat._cli.console import GATE_FAILED, STRICT_FAILED, print_notices, say
from flatstat._model.comparison import FlatComparison
from flatstat._model.profile import FlatProfile
from flatstat._model.table import Table
from flatstat._reporters import outputs
from flatstat._reporters.terminal import screen
from flatstat._reporters.terminal.notices import under_a_table


def deliver(
    result: FlatProfile | FlatComparison | Table, format: str, path: str | None, all_rows: bool, strict: bool
) -> int:
    """A reader that stops early, such as `head`, must neither hide a loss nor turn a failure into success."""
    lost = strict and any(notice.lost for notice in result.notices)
    written = result
    # A comment is read without the status, so it must not say that all is well.
    if lost and format == "github" and not isinstance(result, Table):
        written = dataclasses.replace(result, failures=(*result.failures, "recorded data was lost (--strict)"))
    notices = [notice for notice in result.notices if notice.code != "gate_failed"]  # the verdict says that
    if format == "table":
        titles = result.titles if isinstance(result, FlatComparison) else (result.title,)
        notices = under_a_table(notices, titles, screen.width())
    try:
        outputs.write(written, format, path, all_rows=all_rows)
    except BrokenPipeError:
        _discard(sys.stdout)
    finally:
        try:
            print_notices(notices)
            for line in filter(None, (result.verdict, STRICT_FAILED * lost)):
                say(line)
        except BrokenPipeError:
            _discard(sys.stderr)
    return GATE_FAILED if lost or result.passed is False else 0


def _discard(stream: TextIO | None) -> None:
    """Python flushes the stream once more when it exits, and another failure would set the status."""
    if stream:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
