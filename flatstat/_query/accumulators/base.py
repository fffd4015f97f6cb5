"""What an accumulator is, what it is given, and what it gives."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from flatstat._model.arrays import Array, Ids, objects
from flatstat._model.batches import Batch
from flatstat._model.notices import Notices
from flatstat._model.options import Options
from flatstat._model.tracks import Rank, StatedRanks
from flatstat._query.needs import Need
from flatstat._query.rows import RowKey
from flatstat._stats.moments import MomentColumns
from flatstat._stats.percentiles import ExactValues

Value = TypeVar("Value")


class Measured(NamedTuple):
    """A batch, with the row and the value of each entry."""

    batch: Batch
    rows: Ids  # negative for an entry that is left out
    values: Array  # numbers for spans, and `Moments` for totals
    keys: list[RowKey]  # of all rows so far
    subsets: dict[Hashable, "Measured"]  # that one accumulator has picked, for others that want the same


@dataclass
class Draft:
    """A table in the making. Each accumulator adds to `columns` and `details`, with one value for each row."""

    keys: list[RowKey]
    moments: MomentColumns
    options: Options
    numbers: Mapping[Rank, int]
    notices: Notices
    scales: list[int]  # by row: what its values are divided by to be in the unit of --unit
    others: set[int]  # the rows that hold the calls of names past --max-names
    exact: ExactValues | None
    columns: dict[str, list[Any]]
    details: dict[str, Sequence[Any]]  # by the attribute of `Detail`

    def scaled(self, values: list[float | None]) -> list[float | None]:
        """The rows' values in their units. Whole nanoseconds stay whole."""
        if not self.options.unit:
            return values
        pairs = zip(values, self.scales, strict=True)
        return [value if value is None or scale == 1 else value / scale for value, scale in pairs]


def keeps_order(rows: Ids) -> bool:
    """Whether a merge into these rows moves none."""
    return np.array_equal(rows, np.arange(len(rows)))


def state(factory: Any) -> Any:
    """Marks an attribute as accumulated. The other attributes are settings, which `empty` copies."""
    return field(init=False, repr=False, default_factory=factory)


@dataclass(eq=False)
class Accumulator:
    """One statistic of every row. In all its methods, a negative row is passed over."""

    name: ClassVar[str]
    needs: ClassVar[tuple[Need, ...]] = ()

    @classmethod
    def for_profile(cls, options: Options) -> Self | None:
        """An empty one, or None if a profile with these options has no use for it."""
        return cls()

    def empty(self) -> Self:
        return dataclasses.replace(self)

    def add(self, spans: Measured, /) -> None:
        raise NotImplementedError

    def add_totals(self, totals: Measured, /) -> None:
        """Adds entries that each stand for many calls. `totals.batch.saved` has what `save` gave, under `name`."""

    def merge(self, rows: Ids, other: Self, /) -> None:
        """Adds row `i` of `other`, which has been closed, to `rows[i]`."""
        raise NotImplementedError

    def end_ranks(
        self, keys: list[RowKey], ranks: StatedRanks, tasks: Mapping[int, Hashable], notices: Notices
    ) -> None:
        """Called once all calls of `ranks` are in, so that what was kept for each rank can be let go."""

    def close(self, size: int, /) -> None:
        """Moves what native code holds into Python objects of `size` rows, which can be pickled."""

    def memory(self) -> int:
        """The bytes that it holds, if they can be many."""
        return 0

    def save(self) -> Any:
        """What a saved summary keeps of it, as JSON, besides the members that every summary has."""

    def present(self, draft: Draft, /) -> None:
        raise NotImplementedError


@dataclass(eq=False)
class ByRow(Accumulator, Generic[Value]):
    """An accumulator that keeps one Python value for each row, and only has to say how two of them combine."""

    values: list[Value | None] = state(list)

    def combine(self, one: Value, other: Value, /) -> Value:
        raise NotImplementedError

    def put(self, rows: Iterable[int], values: Iterable[Value | None]) -> None:
        known = self.values
        for row, value in zip(rows, values, strict=True):
            if value is not None and row >= 0:
                if row < len(known):
                    known[row] = value if (before := known[row]) is None else self.combine(before, value)
                    continue
                if row > len(known):
                    known += [None] * (row - len(known))
                known.append(value)

    def merge(self, rows: Ids, other: Self, /) -> None:
        # Where rows are numbered as they first come, the new ones only have to be appended.
        is_new = rows > np.maximum.accumulate(np.append(len(self.values) - 1, rows))[:-1]
        if not keeps_order(rows[is_new] - len(self.values)):
            is_new[:] = False
        values = objects(other.values)
        self.values += values[is_new].tolist()
        self.put(rows[~is_new].tolist(), values[~is_new].tolist())

    def close(self, size: int, /) -> None:
        self.values += [None] * (size - len(self.values))
