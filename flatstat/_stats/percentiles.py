"""The percentiles of many rows, their error and their distributions, whichever the sketch."""

from collections.abc import Callable, Sequence

import numpy as np

from flatstat._model.arrays import Floats, Ints, Mask
from flatstat._model.profile import Distribution
from flatstat._stats import buckets
from flatstat._stats.moments import MomentColumns
from flatstat._stats.sketches import Packed

ExactValues = Callable[[Packed, Mask, Ints, Ints], Floats]  # `exact.values_at`, with its way to read again
_ROWS_AT_ONCE = 512  # keeps the arrays in between small


class Percentiles:
    """A row has percentiles only if its sketch holds every one of its calls."""

    def __init__(
        self, packed: Packed, moments: MomentColumns, sketch: str, size: int, is_weighted: bool = False
    ) -> None:
        self._packed, self._is_digest, self._size, self._sizes = packed, sketch == "tdigest", size, packed.sizes()
        calls, totals, _, _, lows, highs, _ = moments
        low, high = np.array(lows, np.float64), np.array(highs, np.float64)
        self._extremes = buckets.Extremes(low, high, np.array([type(total) is int for total in totals], np.bool_))
        counts = np.array([count or -1 for count in calls], np.int64)
        self._counts, self._is_weighted = counts, is_weighted
        self.is_recorded = (self._sizes >= counts if is_weighted else self._sizes == counts) & ~np.isnan(low + high)

    def values(self, percentiles: Sequence[float], exact: ExactValues | None = None) -> Floats:
        """A row of them for each row, which is NaN where there are none."""
        rows, packed = np.flatnonzero(self.is_recorded), self._packed
        values = np.full((len(self._sizes), len(percentiles)), np.nan)
        if self._is_digest:
            from flatstat._stats import tdigest

            size, (low, high, _) = self._size, self._extremes
            for row in rows.tolist():
                values[row] = tdigest.percentiles(packed, row, size, low[row], high[row], percentiles)
            return values
        step = 1 if self._is_weighted else _ROWS_AT_ONCE  # the weights of many rows together can overflow int64
        for first in range(0, len(rows), step):
            some = rows[first : first + step]
            wanted, fractions = buckets.positions(self._sizes[some], percentiles)
            values[some] = buckets.interpolate(self._at(some, wanted), fractions)
        if exact and len(inexact := rows[packed.shifts[rows] > 0]):
            wanted, fractions = buckets.positions(self._sizes[inexact], percentiles)
            values[inexact] = buckets.interpolate(exact(packed, self._extremes.whole, inexact, wanted), fractions)
        return values

    def _at(self, rows: Ints, wanted: Ints) -> Floats:
        return buckets.values_at(self._packed, rows, wanted, self._sizes[rows], self._extremes)

    def errors(self) -> list[float | None]:
        """By row: a bound on the relative error, if there is one."""
        is_bounded = self.is_recorded & (not self._is_digest)
        errors = [0.0 if own else None for own in is_bounded.tolist()]
        for row in np.flatnonzero(is_bounded & (self._packed.shifts > 0)).tolist():
            errors[row] = buckets.error(self._packed, row, self._extremes)
        return errors

    def medians(self, rows: Ints, scales: Ints, zeros: Ints) -> Floats:
        """The median of what `distribution` gives for each of these rows. They are recorded, in the default sketch."""
        sizes, zeros = self._sizes[rows, None], zeros[:, None]
        middle = (sizes + zeros - [1, 0]) // 2

        def at(positions: Ints) -> Floats:
            entries, _ = buckets.find(self._packed, rows[:, None], np.clip(positions, 0, sizes - 1))
            own = self._extremes.of(rows[:, None])
            return buckets.representatives(self._packed.keys[entries], self._packed.shifts[rows, None], own)

        # The zeros come after the negative values, and so move only the others.
        unmoved, moved = at(middle), at(middle - zeros)
        values = np.where((middle < sizes) & (unmoved < 0), unmoved, np.where(middle < zeros, 0, np.maximum(moved, 0)))
        medians: Floats = (values / scales[:, None]).mean(axis=1)
        return medians

    def distribution(self, row: int, scale: int, zeros: int = 0) -> Distribution | None:
        """In units of `scale`, and with so many values of 0 added."""
        if not self.is_recorded[row]:
            return None
        keys, counts = self._packed.entries(row)
        if self._is_digest:
            values = keys.view(np.float64)
        else:
            own = buckets.Extremes(*(column[row] for column in self._extremes))
            values = buckets.representatives(keys, self._packed.shifts[row], own)
        if self._is_weighted:  # the samples are shared out in proportion to time, so the counts still add up to theirs
            counts = np.diff(np.rint(np.cumsum(counts) / self._sizes[row] * self._counts[row]), prepend=0)
            values, counts = values[counts > 0], counts[counts > 0].astype(np.int64)
        if zeros:
            at = values.searchsorted(0)
            values, counts = np.insert(values, at, 0), np.insert(counts, at, zeros)
        return Distribution(values / scale, counts.copy())
