"""`flatstat.compare`"""

import os
from typing import Unpack

from flatstat._analyses.diff import sides
from flatstat._analyses.options import CompareKeywords, Inputs
from flatstat._api.losses import warn_of_losses
from flatstat._api.results import Result
from flatstat._model.comparison import FlatComparison
from flatstat._model.options import Path


class Comparison(FlatComparison, Result):
    """What changed between two sides, row by row. `passed` and `failures` give the outcome of the gates."""

    def write(self, path: Path, format: str | None = None) -> None:
        """Writes a file, by default in the format that its extension stands for."""
        from flatstat._reporters import outputs

        outputs.write(self, outputs.choose_for_comparison(format, os.fspath(path)), os.fspath(path))

    def __repr__(self) -> str:
        from flatstat._reporters.terminal import diff_table, screen

        return (diff_table.render(self, screen.width(), color=False) + self.verdict).rstrip("\n")


def compare(base: Inputs, new: Inputs, **keywords: Unpack[CompareKeywords]) -> Comparison:
    """Compares two runs, or two lists of repeated runs.

    A run is a `Profile`, or anything that `profile` takes; to pool files into one run, give a folder, a glob, or
    a list within the list. `fail_on` sets gates such as `"p99:10%"`. One on a sum is refused if a run adds up more
    recordings than another, unless that run is such a list or `pool` is set. The other keywords are those of `profile`.
    They apply to the runs that have to be read, which by default are grouped and measured like any `Profile` given.
    """
    result = Comparison(**vars(sides.compare(base, new, keywords)))
    warn_of_losses(result.notices)
    return result
