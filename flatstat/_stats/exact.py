"""Exact percentiles, from further passes that look only inside the buckets which hold the wanted positions."""

from collections.abc import Callable

import numpy as np

from flatstat._model.arrays import Floats, Ints, Mask
from flatstat._model.errors import FlatstatError
from flatstat._stats import buckets
from flatstat._stats.sketches import Packed

# Takes the row, the least value and the greatest value of some intervals, and gives a sketch of the calls in each.
Reread = Callable[[Ints, Floats, Floats], Packed]


def values_at(reread: Reread, packed: Packed, whole: Mask, rows: Ints, wanted: Ints) -> Floats:
    """The exact values at the `wanted` positions, a row of them for each of `rows`.

    Each pass sketches the wanted buckets on their own, so each narrows them by about the size of a sketch.
    """
    result = np.empty(wanted.size)
    targets: Ints = np.arange(wanted.size)
    owners: Ints = np.repeat(rows, wanted.shape[1])
    sources, positions = owners, wanted.reshape(-1)  # the sketch in which each target is sought, and where
    while True:
        entries, positions = buckets.find(packed, sources, positions)
        lows, highs = buckets.bounds(packed.keys[entries], packed.shifts[sources])
        lows, highs = np.where(whole[owners], np.ceil(lows), lows), np.where(whole[owners], np.floor(highs), highs)
        result[targets] = lows
        is_open = lows < highs
        if not is_open.any():
            return result.reshape(wanted.shape)
        targets, owners, positions, entries = targets[is_open], owners[is_open], positions[is_open], entries[is_open]
        lows, highs = lows[is_open], highs[is_open]
        _, firsts, interval_of = np.unique(np.c_[owners, lows], axis=0, return_index=True, return_inverse=True)
        narrower = reread(owners[firsts], lows[firsts], highs[firsts])
        if not np.array_equal(narrower.sizes(), packed.counts[entries[firsts]]):
            raise FlatstatError("--exact met other values on its next pass: an input has changed meanwhile")
        packed, sources = narrower, interval_of.ravel()
