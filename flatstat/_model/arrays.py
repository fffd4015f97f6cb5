"""The types of the arrays that pass between modules."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Array = NDArray[Any]

MISSING = -(2**63)  # in a column of int64: this call has no such value


class GrowingIds:
    """An array of int32 that is appended to. An `array` that was handed out stays valid, so threads may share it."""

    def __init__(self) -> None:
        self.array: Ids = np.zeros(256, np.int32)
        self.size = 0

    def extend(self, values: Sequence[int] | Ids) -> None:
        end = self.size + len(values)
        if end > len(self.array):
            self.array = np.resize(self.array, 2 * end)
        self.array[self.size : end] = values
        self.size = end

    def __getitem__(self, indices: Ids | Ints) -> Ids:
        return self.array.take(indices)


def among(ids: Ids, chosen: Sequence[int]) -> Mask:
    """As `numpy.isin`, which takes several times as long where few are chosen."""
    if len(chosen) > 8:
        return np.isin(ids, chosen)
    found = np.zeros(len(ids), np.bool_)
    for each in chosen:
        found |= ids == each
    return found


def objects(values: Sequence[Any]) -> Array:
    """A column of Python values. Unlike `numpy.array`, this does not take tuples apart."""
    return np.fromiter(values, object, len(values))


def mapped(function: Callable[[int], Any], ids: Ids | Ints) -> list[Any]:
    """The function's value for each id. It is called once for each distinct one."""
    distinct, places = np.unique(ids, return_inverse=True)
    values: list[Any] = objects(list(map(function, distinct.tolist())))[places].tolist()
    return values


def grown(array: Ints, size: int, fill: int) -> Ints:
    """The array with room for `size` entries along its last axis. It doubles, so that growing often stays cheap."""
    if (length := array.shape[-1]) >= size:
        return array
    larger = np.full((*array.shape[:-1], max(size, 2 * length)), fill, np.int64)
    larger[..., :length] = array
    return larger
