"""Sketches of many rows: the packed form in which they are kept, and the interface that builds them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from flatstat._model.arrays import Floats, Ids, Ints
from flatstat._native import _core


class Packed(NamedTuple):
    """Row `i` has the entries from `offsets[i]` up to `offsets[i + 1]`, in ascending order of value.

    In the default sketch an entry is a bucket (see `buckets.py`). In a t-digest it is a centroid, whose key holds
    the bits of its mean.
    """

    shifts: Ints
    offsets: Ints
    keys: Ints
    counts: Ints

    def entries(self, row: int) -> tuple[Ints, Ints]:
        span = slice(self.offsets[row], self.offsets[row + 1])
        return self.keys[span], self.counts[span]

    def take(self, rows: Sequence[int]) -> "Packed":
        chosen = np.array(rows, np.int64)
        lengths = np.diff(self.offsets)[chosen]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.arange(offsets[-1]) + np.repeat(self.offsets[chosen] - offsets[:-1], lengths)
        return Packed(self.shifts[chosen], offsets, self.keys[entries], self.counts[entries])

    def sizes(self) -> Ints:
        """The number of values in each row."""
        sizes, filled = np.zeros(len(self.shifts), np.int64), np.diff(self.offsets) > 0
        sizes[filled] = np.add.reduceat(self.counts, self.offsets[:-1][filled])
        return sizes


NO_ROWS = Packed(*(np.zeros(size, np.int64) for size in (0, 1, 0, 0)))


class Builder(Protocol):
    """Sketches that are still growing. Negative rows are passed over."""

    def add(self, rows: Ids, values: Ints | Floats, /) -> None: ...
    def merge(self, rows: Ids, shifts: Ints, offsets: Ints, keys: Ints, counts: Ints, /) -> None: ...
    def drain(self, rows: int, /) -> tuple[Ints, Ints, Ints, Ints]: ...
    def memory(self) -> int: ...


def builder(sketch: str, size: int) -> Builder:
    if sketch == "tdigest":
        from flatstat._stats.tdigest import Digests

        return Digests(size)
    return _core.Sketches(size)
