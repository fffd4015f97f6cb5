"""`flatstat.show`."""

import os
from typing import TYPE_CHECKING, Unpack

from flatstat._analyses import show as analysis
from flatstat._analyses.options import Inputs, ShowKeywords, parse
from flatstat._api.losses import warn_of_losses
from flatstat._api.results import Profile
from flatstat._model.explanation import Shown
from flatstat._model.options import Path
from flatstat._reporters import outputs
from flatstat._reporters.export.tabular import to_dataframe
from flatstat._reporters.terminal import screen
from flatstat._reporters.terminal.show import render
from flatstat._session.discovery import list_inputs

if TYPE_CHECKING:
    import pandas as pd


class RowReport:
    """All that is known of one row, which prints as `flatstat show` does.

    `row` has its columns, and `slowest` its slowest calls. `matches` is a profile of all rows that match the name.
    `rows` are the keys that account for its spread, best first, as `--format json` has them.
    """

    def __init__(self, shown: Shown) -> None:
        self._shown, self.matches, self.notices = shown, Profile._of(shown.matches), shown.notices
        self.row, self.slowest = shown.matches.rows[0], tuple(shown.matches.details[0].slowest)
        self.rows, self.columns = list(shown.rows), shown.columns

    def to_dataframe(self) -> "pd.DataFrame":
        """One line for each of `rows`."""
        frame = to_dataframe(analysis.written_as(self._shown, "csv"))
        return frame.assign(values=[row["values"] for row in self.rows])

    def write(self, path: Path, format: str | None = None) -> None:
        """Writes the report as `-o` does, by default in the format that the extension names."""
        chosen = outputs.choose_for_table(format, os.fspath(path))
        outputs.write(analysis.written_as(self._shown, chosen), chosen, os.fspath(path))

    def __repr__(self) -> str:
        return render(self._shown, screen.width(), color=False).rstrip("\n")


def show(inputs: Inputs, *more_inputs: Inputs, **keywords: Unpack[ShowKeywords]) -> RowReport:
    """The first row that matches `name`, in depth. The other keywords are those of `profile`."""
    result = RowReport(analysis.show(list_inputs(inputs, *more_inputs), parse(ShowKeywords, keywords, "show")))
    warn_of_losses(result.notices)
    return result
