"""Tries all keys, takes the best, and then tries the others on what it leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import Floats, Ints
from flatstat._stats.causes.fits import MANY_VALUES, Candidate, Fit, Judge

MIN_CALLS = 10
RISK = 0.003  # of naming a key by chance, among all that are tried
_MAX_CAUSES = 3
_LEAST_SHARE = 0.12  # of the variance, for the first cause
_LEAST_OF_TIME = 0.25  # nearly every program's calls wander a little
_AS_GOOD = 0.97  # a gain that is this near the best may win by coming first among the candidates
_ALIKE = 0.9  # the share of their variance that two keys' predictions have in common, if they say the same


class Cause(NamedTuple):
    key: str
    explained: float  # the share of the variance, on calls held out, beyond that of the causes before it
    groups: Ints  # of each call, from 0
    is_trend: bool  # the groups are then ascending stretches of the key's number
    same_as: str | None = None  # the key before it that says the same


def search(values: Floats, ranks: Ints, candidates: Sequence[Candidate]) -> list[Cause]:
    """The causes, best first. The calls come rank by rank in order of time, and the preferred candidates first."""
    if len(values) < MIN_CALLS or values.min() == values.max():
        return []
    left = _logarithms(values)
    total, causes = float(left.var()) * len(left), list[Cause]()
    candidates = [each for each in candidates if each.codes is None or each.codes.any()]
    trials = sum((each.codes is not None) + (each.numbers is not None) for each in candidates)
    for _ in range(_MAX_CAUSES):
        share = _least_further_share(float(left.var()) * len(left) / total) if causes else _LEAST_SHARE
        judge = Judge(left, ranks, RISK / max(trials, 1), share * total)
        fits = [fit for each in candidates if (fit := _fit(each, judge, total))]
        if not fits:
            break
        best = max(fits, key=lambda fit: fit.gain)
        alike = [fit for fit in fits if _say_the_same(fit, best)]
        lead = next(fit for fit in alike if fit.gain >= _AS_GOOD * best.gain)
        for fit in sorted(alike, key=lambda fit: fit is not lead):
            causes.append(Cause(fit.key, fit.gain / total, fit.groups, fit.is_trend, None if fit is lead else lead.key))
        candidates = [each for each in candidates if all(each.key != fit.key for fit in alike)]
        left = left - lead.predicted
    return causes


def _least_further_share(left: float) -> float:
    """A slow rank counts even beside sizes that differ tenfold, if it is a good part of what those leave."""
    return min(0.05, max(0.01, left / 3))


def _logarithms(values: Floats) -> Floats:
    """On this scale one outlier does not outweigh all other calls. Near 0, and below, it is linear."""
    if values.min() > 0:
        return np.log(values)
    return np.asarray(np.arcsinh(values / (np.median(np.abs(values[values != 0])) / 4)))


def _fit(candidate: Candidate, judge: Judge, total: float) -> Fit | None:
    key, codes, numbers = candidate
    if codes is None:
        fit = None if numbers is None else judge.by_trend(key, numbers)
        return fit if fit and fit.gain >= _LEAST_OF_TIME * total else None
    if numbers is None or codes.max() < MANY_VALUES:
        return judge.by_label(key, codes)
    if judge.follows_time(numbers):
        return None
    trend, labelled = judge.by_trend(key, numbers), judge.by_label(key, codes)
    return trend if trend and (not labelled or trend.gain >= _AS_GOOD * labelled.gain) else labelled


def _say_the_same(fit: Fit, best: Fit) -> bool:
    if fit.gain < _ALIKE * best.gain:
        return False
    return fit is best or bool(np.corrcoef(fit.predicted, best.predicted)[0, 1] > _ALIKE**0.5)
