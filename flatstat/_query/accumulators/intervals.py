"""For --exact: sketches of only those values that lie in a few intervals of each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from flatstat._model.arrays import Floats, Ids, Ints
from flatstat._native._core import locate
from flatstat._query.accumulators.base import Measured, state
from flatstat._query.accumulators.sketches import RowSketches
from flatstat._query.rows import Finishing, RowKey


@dataclass(eq=False, kw_only=True)
class Intervals(RowSketches):
    """Holds a sketch for each interval, and none for the rows."""

    finishing: Finishing
    intervals: Mapping[RowKey, range]  # those of each row of the finished table; they are disjoint and ascending
    lows: Floats
    highs: Floats
    _ranges: Ints = state(lambda: np.empty((2, 0), np.int64))  # by row: its first interval, and the one after its last

    def add(self, spans: Measured, /) -> None:
        if fresh := spans.keys[self._ranges.shape[1] :]:
            found = [self.intervals.get(key, range(0)) for key in self.finishing(fresh)]
            self._ranges = np.hstack([self._ranges, [[each.start for each in found], [each.stop for each in found]]])
        firsts, lasts = self._ranges
        self.add_measured(locate(spans.rows, spans.values, firsts, lasts, self.lows, self.highs), spans)

    def merge(self, rows: Ids, other: Self, /) -> None:
        super().merge(np.arange(len(self.lows), dtype=np.int32), other)

    def close(self, size: int, /) -> None:
        super().close(len(self.lows))
