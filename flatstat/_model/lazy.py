"""Sequences whose items are made when they are asked for. A table may have 100,000 rows, and show twenty."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, Self, TypeVar

import numpy as np

from flatstat._model.arrays import Array, objects

Item = TypeVar("Item")


class Lazy(Sequence[Item]):
    """Each item is made once, of one cell of each column. `make` turns tuples of cells into items."""

    def __init__(
        self, columns: Mapping[str, Sequence[Any]], make: Callable[[Iterable[tuple[Any, ...]]], Iterable[Item]]
    ) -> None:
        self._columns, self._make = columns, make
        self._places = np.arange(len(next(iter(columns.values()))))  # of the items, in the columns
        # All that are taken from this one share these.
        self._items: list[Any] = [None] * len(self._places)
        self._arrays: dict[str, Array] = {}  # numpy gathers scattered cells several times as fast as a loop

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        if self._items[place := self._places.item(index)] is None:
            [self._items[place]] = self._make([tuple([cells[place] for cells in self._columns.values()])])
        return self._items[place]

    def __iter__(self) -> Iterator[Item]:
        if 4 * len(self) < len(self._items):
            return map(self.__getitem__, range(len(self)))
        if None in self._items:  # making all at once is quicker for each
            made = self._make(zip(*self._columns.values(), strict=True))
            self._items[:] = [new if known is None else known for known, new in zip(self._items, made, strict=True)]
        return map(self._items.__getitem__, self._places.tolist())

    def column(self, name: str) -> list[Any]:
        if name not in self._arrays:
            self._arrays[name] = objects(self._columns[name])
        cells: list[Any] = self._arrays[name].take(self._places).tolist()
        return cells

    def taken(self, indices: Sequence[int]) -> Self:
        chosen = copy.copy(self)
        chosen._places = self._places[np.array(indices, np.int64)]
        return chosen


def column(items: Sequence[Any], name: str) -> list[Any]:
    """The cell of each row, or the field of each named tuple. It makes no item."""
    if isinstance(items, Lazy):
        return items.column(name)
    return list(map((itemgetter if items and isinstance(items[0], dict) else attrgetter)(name), items))


def taken(items: Sequence[Item], indices: Sequence[int]) -> Sequence[Item]:
    """The items at these indices. It makes no item."""
    return items.taken(indices) if isinstance(items, Lazy) else list(map(items.__getitem__, indices))
