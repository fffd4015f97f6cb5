"""How much of a change the luck of the calls, and the sketch, can explain.

Changes and margins are natural logarithms of ratios. A margin is NaN where the calls cannot tell.
"""

import numpy as np
from scipy import special

from flatstat._model.arrays import Floats
from flatstat._stats.runs import Side, fraction_of

_ZERO = 1e-100  # stands in for 0, so that a rise from nothing is huge and not undefined
_CALLS_FOR_MEAN = 5
_CALLS_FOR_STD = 30


def log_ratio(base: Floats, new: Floats | float) -> Floats:
    return np.log(np.maximum(new, _ZERO)) - np.log(np.maximum(base, _ZERO))


def margin(base: Side, new: Side, statistic: str, risk: float) -> Floats:
    """By how much the true change may lie below the observed one; it lies lower with probability `risk`."""
    if statistic == "count":
        return np.zeros(len(base.calls))  # a run's count is a fact, not a sample
    if (fraction := fraction_of(statistic)) is not None:
        return _order_margin(base, new, statistic, fraction, risk)
    calls = np.minimum(base.calls, new.calls)
    # Fieller's bound on a ratio. Unlike a symmetric one, it knows that one freak call proves nothing.
    b, a = (special.stdtrit(calls - 1, risk) ** 2 * _variance(side, statistic) for side in (base, new))
    least = np.where(a >= 1, 0, (1 - a) / (1 + np.sqrt(a + b - a * b)))
    if statistic == "std":
        return np.where((calls >= _CALLS_FOR_STD) & ~np.isnan(b), log_ratio(np.sqrt(least), 1.0), np.nan)
    return np.where((calls >= _CALLS_FOR_MEAN) & ~np.isnan(b), log_ratio(least, 1.0), np.nan)


def sketch_margin(base: Side, new: Side, statistic: str) -> Floats:
    """The part of `margin` that no number of calls or runs takes away."""
    if statistic[0] != "p":
        return np.zeros(len(base.calls))
    below, above = (np.nan_to_num(side.average([run.error for run in side.runs])) for side in (base, new))
    return np.asarray(-np.log1p(-below) - np.log1p(-above))


def _variance(side: Side, statistic: str) -> Floats:
    """Of a statistic made of moments, relative to its square. For `std`, that of the calls' variance."""
    if statistic == "std":
        return (side.average([run.kurtosis for run in side.runs]) - 1 + 2 / side.calls) / side.calls
    counts = side.per_run("count")
    means = side.average(side.per_run("self" if statistic == "self" else "total") / counts)
    spread = side.average(np.where(counts > 1, side.per_run("std") ** 2, np.nan))
    if statistic == "self":
        # The spread of self times is not kept. That of whole calls stands in, within the Bhatia-Davis bound.
        spread = np.fmin(spread, np.where(np.isnan(spread), np.nan, means * np.abs(side.value("max") - means)))
    return np.where(spread == 0, 0.0, spread / means**2 / side.calls)


def _order_margin(base: Side, new: Side, statistic: str, fraction: float, risk: float) -> Floats:
    """Sets a call above the base's percentile against a call below the new side's."""
    high, low = ranks(np.fmax(base.calls, 1), np.fmax(new.calls, 1), fraction, risk)
    # Repeated runs each give the call at the same share of their own calls.
    most = base.average([run.bound(np.ceil(high * (run.value("count") / base.calls)) - 1, 1) for run in base.runs])
    least = new.average([run.bound(np.floor((low - 1) * (run.value("count") / new.calls)), -1) for run in new.runs])
    before, after = base.value(statistic), new.value(statistic)
    margins = log_ratio(before, np.maximum(most, before)) + log_ratio(np.minimum(least, after), after)
    usable = ~np.isnan(high) & base.recorded & new.recorded
    if 0 < fraction < 1:  # each run needs a call beyond the percentile
        calls = np.minimum(base.calls / base.repeats, new.calls / new.repeats)
        usable &= calls * min(fraction, 1 - fraction) > 1 - 1e-9
    return np.where(usable, margins, np.nan)


def ranks(n: Floats, m: Floats, fraction: float, risk: float) -> tuple[Floats, Floats]:
    """Ranks i of n and j of m, from 1, such that the j-th new call tops the i-th base call with probability `risk`.

    That holds for any shape of distribution, if both sides have the same. The ranks move away from the percentile
    in equal steps, so the side with fewer calls gives way more. They are NaN where even the extremes are not enough.
    """
    needed = -special.ndtri(risk)

    def apart(log_gap: Floats) -> tuple[Floats, Floats]:
        gap = np.exp(log_gap)
        i, j = np.ceil(fraction * (n - 1) + 1 + gap), np.floor(fraction * (m - 1) + 1 - gap)
        return np.minimum(i, n), np.maximum(j, 1)

    short, long = np.full(len(n), -4.0), np.log(n + m)
    for _ in range(16):
        middle = (short + long) / 2
        enough = _surprise(*apart(middle), n, m) >= needed
        short, long = np.where(enough, short, middle), np.where(enough, middle, long)
    i, j = apart(long)
    found = _surprise(i, j, n, m) >= needed
    return np.where(found, i, np.nan), np.where(found, j, np.nan)


def _surprise(i: Floats, j: Floats, n: Floats, m: Floats) -> Floats:
    """As a normal deviate: that i base calls or more are among the i + j - 1 least of both sides.

    This is Fisher's exact test, through the signed root of the likelihood ratio with a continuity correction,
    which costs the same for a billion calls as for ten.
    """
    table = np.array([[i - 0.5, n - i + 0.5], [j - 0.5, m - j + 0.5]])
    expected = table.sum(axis=0, keepdims=True) * table.sum(axis=1, keepdims=True) / (n + m)
    deviance = 2 * special.kl_div(table, expected).sum(axis=(0, 1))
    return np.asarray(np.sign(table[0, 0] - expected[0, 0]) * np.sqrt(np.maximum(deviance, 0)))
