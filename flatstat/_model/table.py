"""The answer to a question other than the profile: rows and notices, which every table format can write."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from flatstat._model.arrays import MISSING, Ints
from flatstat._model.notices import Notice
from flatstat._model.profile import Row
from flatstat._model.schema import Schema, build_schema

_ROWS_AT_ONCE = 4096


class ColumnRows(Sequence[Row]):
    """Rows that are held as columns of int64, since millions of dicts would take ten times the memory.

    `MISSING` stands for null. A column that has `labels` holds indices into them.
    """

    def __init__(self, arrays: Mapping[str, Ints], labels: Mapping[str, Sequence[str]]) -> None:
        self.arrays, self.labels = arrays, labels

    def column(self, name: str, rows: slice = slice(None)) -> list[Any]:
        values = self.arrays[name][rows].tolist()
        if name in self.labels:
            return list(map(self.labels[name].__getitem__, values))
        return [None if value == MISSING else value for value in values] if MISSING in values else values

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            position = range(len(self))[index]
            return self[position : position + 1][0]
        columns = (self.column(name, index) for name in self.arrays)
        return [dict(zip(self.arrays, cells, strict=True)) for cells in zip(*columns, strict=True)]

    def __iter__(self) -> Iterator[Row]:
        for first in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[first : first + _ROWS_AT_ONCE]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= _ROWS_AT_ONCE else f"<{len(self):,} rows>"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Table:
    """An analysis extends this with what its terminal view needs besides the rows."""

    view: ClassVar[str]  # the module in `_reporters/terminal/` whose `render` draws it
    column_types: ClassVar[Schema] = {}  # of the columns that are no keys and do not hold integers
    passed: ClassVar[None] = None  # it has no gates
    verdict: ClassVar[str] = ""

    keys: tuple[str, ...]  # the columns that identify a row
    columns: tuple[str, ...]  # all columns in order, keys first
    rows: Sequence[Row]
    notices: tuple[Notice, ...]
    title: str = ""  # names the inputs in a few words
    selection: tuple[str, ...] = ()  # the options that chose and renamed the calls, as they would be typed
    input_paths: tuple[str, ...] = ()  # the files that were read or named, which no output may replace

    @property
    def schema(self) -> Schema:
        return build_schema(self.keys, self.columns, self.column_types, default=int)

    def beside_rows(self) -> Mapping[str, Sequence[Any]]:
        """Further lists for the JSON output, by the name of their member."""
        return {}
