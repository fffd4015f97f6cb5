"""The results that users get."""

import dataclasses
import html
import importlib
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from flatstat._model.arrays import Floats, Ints
from flatstat._model.errors import UsageError
from flatstat._model.names import printable
from flatstat._model.notices import Notice
from flatstat._model.options import Path
from flatstat._model.profile import Detail, FlatProfile, Row

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """What every table can do."""

    def to_dataframe(self: Any) -> "pd.DataFrame":
        """One line for each row, with the columns of the machine formats."""
        from flatstat._reporters.export.tabular import to_dataframe

        return to_dataframe(self)

    def __len__(self: Any) -> int:
        return len(self.rows)

    def _repr_html_(self: Any) -> str:
        from flatstat._reporters.html import notebook

        return notebook(self)


class TableResult(Result):
    """What a `Table` can do besides. It prints as its command does."""

    def write(self: Any, path: Path, format: str | None = None) -> None:
        """Writes the table as `-o` does, by default in the format that the extension names."""
        from flatstat._reporters import outputs

        outputs.write(self, outputs.choose_for_table(format, os.fspath(path)), os.fspath(path), all_rows=True)

    def __repr__(self: Any) -> str:
        return _drawn(self)

    def _repr_html_(self: Any) -> str:
        return _preformatted(self, self.notices)


class Profile(FlatProfile, Result):
    """A flat profile.

    `rows` is a list of dicts with the `columns` of the machine formats, of which `keys` identify a row.
    `notices` says what was skipped, repaired, estimated or lost, and `selection` how the calls were chosen.
    `passed` and `failures` give the outcome of the budgets.
    """

    rows: list[Row]
    details: list[Detail]

    @classmethod
    def _of(cls, table: FlatProfile) -> "Profile":
        return cls(**vars(dataclasses.replace(table, rows=list(table.rows), details=list(table.details))))

    def to_graphframe(self) -> Any:
        """A hatchet GraphFrame that is the call tree if the keys include `path`, and else has a root for each row."""
        from flatstat._reporters.export.hatchet import to_graphframe

        return to_graphframe(self)

    def histogram(
        self, row: int | str, bins: int | Sequence[float] | Floats = 40, log: bool | None = None
    ) -> tuple[Ints, Floats]:
        """Counts and bin edges, as from `numpy.histogram`, of the row with this index or name.

        `bins` is their number, or their edges. Unless `log` says otherwise, bins grow in width where the values span
        more than a factor of ten.
        """
        import numpy as np

        values, counts = self.distribution(row)
        if not isinstance(bins, int | np.integer):
            try:
                weights, edges = np.histogram(values, bins, weights=counts)
            except (TypeError, ValueError) as error:
                raise UsageError(f"bins must be a number of bins or their ascending edges: {error}") from error
            return weights.astype(np.int64), edges
        positive = values[values > 0]
        if log is None:
            log = bool(values[0] >= 0 and len(positive) and positive[-1] > 10 * positive[0])
        if bins < 1 or (log and (values[0] < 0 or not len(positive))):
            raise UsageError("a histogram needs at least one bin, and a logarithmic one positive values")
        edges = np.histogram_bin_edges(values, bins)
        if log and positive[-1] > positive[0]:
            edges = np.geomspace(positive[0], positive[-1], bins + 1)
            edges[0] = values[0]  # the first bin takes the zeros
        return np.histogram(values, edges, weights=counts)[0].astype(np.int64), edges

    def distribution(self, row: int | str) -> tuple[Floats, Ints]:
        """The distinct values that the row's sketch holds, ascending, and how many calls each stands for."""
        index = row
        if isinstance(index, str):
            found = [position for position, each in enumerate(self.rows) if each.get("name") == row]
            if len(found) != 1:
                raise UsageError(f"{len(found)} rows have the name {row!r}; give a row's index")
            index = found[0]
        if (distribution := self.details[index].distribution()) is None:
            raise UsageError(f"the input does not hold the single calls of row {row!r}")
        return distribution

    def write(self, path: Path, format: str | None = None) -> None:
        """Writes the profile as `-o` does, by default in the format that the extension names."""
        from flatstat._reporters import outputs

        outputs.write(self, outputs.choose(format, os.fspath(path)), os.fspath(path), all_rows=True)

    def __repr__(self) -> str:
        return _drawn(self.for_people()) + self.verdict

    def _repr_html_(self) -> str:
        return super()._repr_html_() if self.view == "table" else _preformatted(self, self.for_people().notices)


def _drawn(result: Any) -> str:
    view = importlib.import_module(f"flatstat._reporters.terminal.{result.view}")
    return str(view.render(result, 120, False, False))


def _preformatted(result: object, notices: Iterable[Notice]) -> str:
    lines = "".join(f"{'warning' if each.lost else 'note'}: {printable(each.message)}\n" for each in notices)
    return f"<pre>{html.escape(repr(result) + lines)}</pre>"
