"""Turns columns of a file's keys into flatstat's ids, with Python work only for each distinct key."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatstat._model.arrays import MISSING, Ids, Ints
from flatstat._native._core import Groups

_REMEMBERED = 1 << 16  # keys in one cache; a file may have millions


def by_batch(resolve: Callable[[list[int]], Iterable[tuple[int, int]]], absent: int = 0) -> Callable[[Ints], Ids]:
    """For keys that are best looked up together. `resolve` yields a key and its id for those that it knows."""
    known: dict[int, int] = {}

    def ids(column: Ints) -> Ids:
        codes, firsts = Groups(1).look_up([column])
        keys = column[firsts].tolist()
        if len(known) > _REMEMBERED:
            known.clear()
        if new := sorted(key for key in keys if key not in known):
            known.update(dict.fromkeys(new, absent))
            known.update(resolve(new))
        return np.array([known[key] for key in keys], np.int32).take(codes)

    return ids


def by_row(resolve: Callable[..., int]) -> Callable[..., Ids]:
    """For keys of several integer columns. `resolve` gets one value of each, with None for `MISSING`."""
    remembered = functools.lru_cache(_REMEMBERED)(resolve)

    def ids(*columns: Ints) -> Ids:
        varying = [column for column in columns if column.min() != column.max()]
        codes, rows = Groups(len(varying)).look_up(varying) if varying else (np.zeros(len(columns[0]), np.int32), [0])
        keys = list(zip(*(column[rows].tolist() for column in columns), strict=True))
        # In ascending order, since the order in which tracks get their ids settles ties.
        found = {key: remembered(*(None if value == MISSING else value for value in key)) for key in sorted(keys)}
        return np.array([found[key] for key in keys], np.int32).take(codes)

    return ids


def by_value(resolve: Callable[[Any], int]) -> Callable[[NDArray[Any]], Ids]:
    """For a column of Python values, such as names that are written out in each row."""

    def ids(column: NDArray[Any]) -> Ids:
        values = column.tolist()
        found = {value: resolve(value) for value in dict.fromkeys(values)}
        return np.fromiter(map(found.__getitem__, values), np.int32, len(values))

    return ids
