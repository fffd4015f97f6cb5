"""`flatstat calls`: one row for each call."""

import contextlib
import os
import sys
from typing import Any

import click

from flatstat._analyses.calls import Calls
from flatstat._analyses.options import CallsKeywords, parse
from flatstat._cli.console import GATE_FAILED, STRICT_FAILED, print_notices, progress, say
from flatstat._cli.options import PATH, Command, completing, declared_options, option
from flatstat._reporters.export import calls as export

_EXAMPLES = """
Examples:
  flatstat calls trace.json -o calls.parquet
  flatstat calls trace.json --kind kernel --columns name,step,launcher,start,duration,gap
  flatstat calls run/ --columns rank,name,duration,metric:arg:bytes --format jsonl
"""
_FORMATS = export.FORMATS


@click.command("calls", cls=Command, epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False), metavar="INPUT...")
@declared_options(CallsKeywords)
@option("Output", "--format", metavar="FORMAT", shell_complete=completing(_FORMATS), help=f"{', '.join(_FORMATS)}.")
@option("Output", "-o", "--output", type=PATH, metavar="FILE", help="Write here, in the extension's format.")
@option("Gates", "--strict", is_flag=True, help="Exit with status 3 if recorded data was lost.")
def command(inputs: tuple[str, ...], format: str | None, output: str | None, strict: bool, **keywords: Any) -> int:
    """Write one row for each call, in no particular order and by default as CSV. Times are in nanoseconds."""
    options, chosen = parse(CallsKeywords, keywords, "calls"), export.choose(format, output)
    calls = Calls(inputs, options, output)
    calls.require_single_calls()
    pieces = calls.pieces()
    try:
        with contextlib.nullcontext() if output in (None, "-") else progress():
            export.write(pieces, calls.types, calls.notices, chosen, output)
    except BrokenPipeError:
        if not strict:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        for _ in pieces:  # a reader that stops early must not hide a loss
            pass
    print_notices(notices := calls.notices.finish())
    if strict and any(notice.lost for notice in notices):
        say(STRICT_FAILED)
        return GATE_FAILED
    return 0
