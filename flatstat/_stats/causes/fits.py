"""How well one key predicts the values, and whether chance or the passing of time could do as well."""

import functools
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import Floats, Ints
from flatstat._stats.causes import stretches, tails

MANY_VALUES = 12  # a number with more is tried as a trend
_LEAST_RATIO = 1.05  # between the slowest group and the fastest
_CLEAR_JUMP = 3  # standard errors
_MONOTONE = 0.95  # the rank correlation from which a number only rises, or only falls, with time


@functools.lru_cache(4)
def _normal_scores(count: int) -> list[float]:
    return list(map(NormalDist().inv_cdf, ((np.arange(count) + 0.5) / count).tolist()))


class Candidate(NamedTuple):
    """A key, with an entry for each call."""

    key: str
    codes: Ints | None  # from 0, and equal for equal labels; None for time, which is only tried as a trend
    numbers: Floats | None = None  # if its labels are numbers; -inf for a call that has none


class Fit(NamedTuple):
    key: str
    groups: Ints  # each call's label, or for a trend its stretch, from 0
    is_trend: bool
    predicted: Floats  # each call's value, from the other calls
    gain: float  # by how much that lowers the sum of squares


class Judge:
    """Fits keys to logarithms of values, or to what an earlier key leaves of them.

    The calls come rank by rank, and within a rank in order of time.
    """

    def __init__(self, values: Floats, ranks: Ints, risk: float, least_gain: float) -> None:
        self._values, self._ranks = values - values.mean(), ranks
        self._risk, self._least_gain = risk, least_gain
        self._shuffle = np.random.default_rng(0).permutation(len(values))
        # Chance is judged on the values' order alone, so that a few outliers in one group convince nobody.
        self._scores = np.empty(len(values))
        self._scores[np.lexsort((self._shuffle, values))] = _normal_scores(len(values))

    def by_label(self, key: str, codes: Ints) -> Fit | None:
        """Each call is predicted by the others that have its label. So a label of its own predicts nothing."""
        values, counts = self._values, np.bincount(codes)[codes]
        sums = np.bincount(codes, values)[codes]
        predicted = np.where(counts > 1, (sums - values) / np.maximum(counts - 1, 1), -values / (len(values) - 1))
        fit = Fit(key, codes, False, predicted, self._gain(predicted))
        if fit.gain < self._least_gain or not self._matters(codes) or not self._jumps_with(sums / counts):
            return None
        lone_together = np.unique(np.where(counts > 1, codes, -1), return_inverse=True)[1]
        return fit if self._chance(lone_together) < self._risk else None

    def by_trend(self, key: str, numbers: Floats) -> Fit | None:
        order = np.argsort(numbers, kind="stable")
        cuts = stretches.cuts(numbers[order], self._values[order])
        groups = cuts.searchsorted(numbers, "right")
        # The cuts were chosen to suit the values, so every other choice of as many counts as a trial too.
        choices = math.comb(len(np.unique(numbers)) - 1, len(cuts))
        if not len(cuts) or not self._matters(groups) or self._chance(groups) * choices >= self._risk:
            return None
        predicted = stretches.held_out(numbers, self._values, self._shuffle)
        fit = Fit(key, groups, True, predicted, self._gain(predicted))
        return fit if fit.gain >= self._least_gain else None

    def follows_time(self, numbers: Floats) -> bool:
        """Whether a number is only a counter or a clock, on each rank."""
        known = np.flatnonzero(np.isfinite(numbers))
        ranks = self._ranks[known]
        middles = (ranks.searchsorted(ranks) + ranks.searchsorted(ranks, "right") - 1) / 2
        by_time = np.arange(len(known)) - middles
        by_number = np.lexsort((self._shuffle[known], numbers[known], ranks)) - middles
        return bool(abs(by_time @ by_number) > _MONOTONE * (by_time @ by_time))

    def _gain(self, predicted: Floats) -> float:
        return float(self._values @ self._values - np.sum((self._values - predicted) ** 2))

    def _matters(self, groups: Ints) -> bool:
        counts = np.bincount(groups)
        means = np.bincount(groups, self._values)[counts > 1] / counts[counts > 1]
        return len(means) > 1 and float(np.ptp(means)) >= math.log(_LEAST_RATIO)

    def _jumps_with(self, means: Floats) -> bool:
        """Where a cause changes from one call to the next, so does the value.

        A label that merely marks a stretch of time fits values that drift, but they pass its changes smoothly.
        """
        is_pair = self._ranks[1:] == self._ranks[:-1]
        expected, found = np.diff(means)[is_pair], np.diff(self._values)[is_pair]
        size = float(expected @ expected)
        noise = math.sqrt(size * np.mean((found - expected) ** 2)) if size else 0.0
        return bool(expected @ found >= max(size / 2, _CLEAR_JUMP * noise))

    def _chance(self, groups: Ints) -> float:
        """The p-value of an analysis of variance. Calls that resemble their neighbours count as fewer."""
        counts = np.bincount(groups)
        means = (np.bincount(groups, self._scores) / counts)[groups]
        rest, between, within = self._scores - means, len(counts) - 1, len(groups) - len(counts)
        if not between or not means.any():
            return 1.0
        shared = _autocorrelation(means) * _autocorrelation(rest)
        inflation = 1 + 2 * shared[: np.argmax(np.append(shared, 0) <= 0)].sum()  # Bartlett's formula
        ratio = (means @ means / between) / (rest @ rest / within) / inflation
        return tails.of_variance_ratio(float(ratio), between, within)


def _autocorrelation(centred: Floats) -> Floats:
    """At the lags from 1 to a quarter of the length."""
    spectrum = np.fft.rfft(centred, 1 << (2 * len(centred)).bit_length())
    sums = np.fft.irfft(np.abs(spectrum) ** 2)
    return np.asarray(sums[1 : len(centred) // 4] / sums[0])
