"""Cuts a number's range into a few stretches, within each of which the values are alike: a regression tree."""

import math

import numpy as np

from flatstat._model.arrays import Floats, Ints

MAX_STRETCHES = 8
_LEAST_CALLS = 3  # in a stretch
_LEAST_GAIN = 0.004  # of the variance, for each cut
_FOLDS = 5


def cuts(numbers: Floats, values: Floats) -> Floats:
    """The least number of each stretch but the first. `numbers` ascend, and -inf, for none, is a stretch by itself."""
    size = len(values)
    sums = np.concatenate([[0], np.cumsum(values - values.mean())])
    places = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
    chosen = [int(place) for place in places[:1] if numbers[0] == -np.inf]
    left = total = float(values.var()) * size
    kept = len(chosen)
    # A burst in the middle gains little from its first cut, so one cut that does not pay is tried further.
    while len(chosen) < min(kept + 2, MAX_STRETCHES - 1):
        edges = np.array(sorted([0, *chosen, size]))
        at = edges.searchsorted(places, "right")
        low, high = edges[at - 1], edges[at]
        is_free = np.minimum(places - low, high - places) >= _LEAST_CALLS
        if not is_free.any():
            break
        free, low, high = places[is_free], low[is_free], high[is_free]
        excess = sums[free] - sums[low] - (sums[high] - sums[low]) * (free - low) / (high - low)
        gains = excess**2 * (high - low) / ((free - low) * (high - free))
        chosen.append(int(free[gains.argmax()]))
        left -= gains.max()
        if gains.max() > max(_LEAST_GAIN * total, 2 * math.log(size) * left / size):
            kept = len(chosen)
    return numbers[sorted(chosen[:kept])]


def held_out(numbers: Floats, values: Floats, shuffle: Ints) -> Floats:
    """For each value, the mean of its stretch, where both the cuts and the means come from other calls."""
    predicted, order = np.empty(len(values)), np.argsort(numbers, kind="stable")
    for fold in range(_FOLDS):
        is_held = shuffle % _FOLDS == fold
        fitted = order[~is_held[order]]
        stretch = cuts(numbers[fitted], values[fitted]).searchsorted(numbers, "right")
        means = np.bincount(stretch[fitted], values[fitted]) / np.bincount(stretch[fitted])
        predicted[is_held] = means[stretch[is_held]]
    return predicted
