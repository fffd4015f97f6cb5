"""Percentiles from the default sketch.

A bucket's key is the bit pattern of a float64's magnitude, shifted right by the row's `shift`, plus one, with the
value's sign; zero has the key 0. With no shift a bucket is one value. `_native/stats/sketch.hpp` does the counting.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import Floats, Ids, Ints, Mask
from flatstat._stats.sketches import Packed

_FRACTION_BITS = 52
_LARGEST = int(np.array(np.finfo(np.float64).max).view(np.int64))


class Extremes(NamedTuple):
    """What the moments tell of each row, which narrows its buckets."""

    low: Floats
    high: Floats
    whole: Mask  # all values are whole numbers

    def of(self, rows: Ints) -> "Extremes":
        return Extremes(self.low[rows], self.high[rows], self.whole[rows])


def bounds(keys: Ints, shifts: Ints) -> tuple[Floats, Floats]:
    """The least and the greatest float64 that each bucket holds."""
    first = np.maximum(np.abs(keys) - 1, 0) << shifts
    near = np.clip(first, 1, _LARGEST).view(np.float64)
    far = np.minimum(first | ~(np.int64(-1) << shifts), _LARGEST).view(np.float64)
    sign = np.sign(keys)
    return np.where(keys < 0, far, near) * sign, np.where(keys < 0, near, far) * sign


def pack_weighted(rows: Ids, values: Floats, weights: Ints) -> tuple[Ids, Ints, Ints, Ints, Ints]:
    """The arguments of `Builder.merge` that add each value as often as its weight. Negative rows are skipped."""
    order = np.flatnonzero(rows >= 0)
    order = order[np.argsort(rows[order], kind="stable")]
    distinct, firsts = np.unique(rows[order], return_index=True)
    keys = np.sign(values[order]).astype(np.int64) * (np.abs(values[order]).view(np.int64) + 1)
    return distinct, np.zeros(len(distinct), np.int64), np.append(firsts, len(order)), keys, weights[order]


def representatives(keys: Ints, shifts: Ints, extremes: Extremes) -> Floats:
    """The middle of what each bucket can hold."""
    if not shifts.any() and keys.min() > 0:  # as in most rows, each bucket is one positive value
        return (keys - 1).view(np.float64)
    low, high = _narrowed(keys, shifts, extremes)
    return low + (high - low) / 2


def _narrowed(keys: Ints, shifts: Ints, extremes: Extremes) -> tuple[Floats, Floats]:
    low, high = bounds(keys, shifts)
    low, high = np.maximum(low, extremes.low), np.minimum(high, extremes.high)
    return np.where(extremes.whole, np.ceil(low), low), np.where(extremes.whole, np.floor(high), high)


def positions(sizes: Ints, percentiles: Sequence[float]) -> tuple[Ints, Floats]:
    """For each row, the positions below all percentiles and then those above them, and how far between they lie."""
    last = np.maximum(sizes - 1, 0)[:, None]
    exact = last * (np.array(percentiles) / 100)
    below = np.minimum(np.floor(exact).astype(np.int64), last)
    return np.hstack([below, np.minimum(below + 1, last)]), exact - below


def interpolate(neighbours: Floats, fractions: Floats) -> Floats:
    """Rounds exactly as `numpy.percentile` does."""
    below, above = np.hsplit(neighbours, 2)
    gap = above - below
    return np.where(fractions >= 0.5, above - gap * (1 - fractions), below + gap * fractions)


def find(packed: Packed, rows: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """The entry that holds each wanted position of each row, and the position within that entry."""
    start = packed.offsets[rows.min()]
    counts = packed.counts[start : packed.offsets[rows.max() + 1]]
    ends, firsts = np.cumsum(counts), packed.offsets[rows] - start
    overall = wanted + ends[firsts] - counts[firsts]
    entries = ends.searchsorted(overall, "right")
    return start + entries, overall - ends[entries] + counts[entries]


def values_at(packed: Packed, rows: Ints, wanted: Ints, sizes: Ints, extremes: Extremes) -> Floats:
    """The values at the `wanted` positions in `rows`, which have these sizes. The first and the last are exact."""
    rows = rows[:, None]
    own = extremes.of(rows)
    entries, _ = find(packed, rows, wanted)
    values = representatives(packed.keys[entries], packed.shifts[rows], own)
    return np.where(wanted == 0, own.low, np.where(wanted == sizes[:, None] - 1, own.high, values))


def error(packed: Packed, row: int, extremes: Extremes) -> float | None:
    """A bound on the relative error of the row's percentiles. Between values of both signs there is none."""
    shift = int(packed.shifts[row])
    if shift == 0:
        return 0.0
    own = Extremes(extremes.low[row], extremes.high[row], extremes.whole[row])
    if own.low < 0 < own.high:
        return None
    keys, _ = packed.entries(row)
    keys = np.abs(keys[keys != 0])
    if shift <= _FRACTION_BITS and (int(keys.min(initial=_LARGEST)) - 1) << shift >> _FRACTION_BITS:
        return 2.0 ** (shift - _FRACTION_BITS - 1)
    # A tiny sketch whose buckets span several powers of two, or subnormal values.
    low, high = np.abs(_narrowed(keys * (-1 if own.low < 0 else 1), packed.shifts[row], own))
    with np.errstate(all="ignore"):
        bound = float(np.max(np.abs(high - low) / np.minimum(low, high), initial=0))
    return bound if np.isfinite(bound) else None
