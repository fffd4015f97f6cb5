"""How much of a change the drift from one run to the next can explain. Changes are logarithms of ratios."""

from typing import NamedTuple

import numpy as np
from scipy import special

from flatstat._model.arrays import Floats, Ints, Mask

_ROWS_TO_POOL = 5  # with repeated runs
_ROWS_TO_GUESS = 20  # with single runs
_MOST_ROWS = 400  # more rows add little to an estimate of spread
_MOST_GUESSED = 0.05  # rows of single runs that scatter by more than this have really changed
_SPREADS = np.geomspace(1e-4, 1, 120)
_PRIOR_FREEDOMS = (1, 2, 4, 8, 16, 40, 200)
_APART = 3.5  # standard deviations
_PAIR_QUARTILE = 0.3186  # of the absolute value of a standard normal variable


class Drift(NamedTuple):
    """For each row, the standard error of its change and the degrees of freedom behind it; NaN if unknown."""

    spread: Floats
    freedom: Floats
    shared_rise: Floats  # the part of the change that may be drift of the whole run, upward
    shared_fall: Floats  # and downward, as a positive number

    def margin(self, risk: float) -> Floats:
        """By how much the true change may lie below the observed one."""
        return np.asarray(self.shared_rise - special.stdtrit(self.freedom, risk) * self.spread)

    def reversed(self) -> "Drift":
        return Drift(self.spread, self.freedom, self.shared_fall, self.shared_rise)


def between_runs(base: Floats, new: Floats, change: Floats, sampling: Floats, risk: float) -> Drift:
    """From repeated runs: `base` and `new` hold a line for each run. `sampling` is the variance of `change`.

    Two runs a side say little about one row's spread, but much about that of all rows. So the drift
    that moves all rows together is taken out, and the rest is pooled across rows.
    """
    deviations = np.concatenate([_deviations(base), _deviations(new)])
    repeats = [np.count_nonzero(~np.isnan(side), axis=0) for side in (base, new)]
    freedom = (repeats[0] + repeats[1] - 2).astype(float)
    weight = 1 / repeats[0] + 1 / repeats[1]  # turns the variance of a run into that of the change
    variance = np.nansum(deviations**2, axis=0) / freedom * weight
    rise, fall = np.zeros((2, len(change)))
    pooled = ~np.isnan(deviations).any(axis=0) & _ordinary(change, sampling)
    if np.count_nonzero(pooled) >= _ROWS_TO_POOL:
        chosen = _most_precise(pooled, sampling)
        dof, scale = freedom[chosen[0]], weight[chosen[0]]
        shared = np.median(deviations[:, chosen], axis=1, keepdims=True)
        reach = -special.stdtrit(dof, risk) * np.sqrt((shared**2).sum() / dof * scale)
        rise[pooled], fall[pooled] = _shared_drift(float(np.median(change[chosen])), reach)
        own = ((deviations - shared) ** 2).sum(axis=0) / dof * scale
        typical, prior = _fit_prior(own[chosen], sampling[chosen], dof)
        variance[pooled] = ((prior * (typical + sampling) + dof * own) / (prior + dof))[pooled]
        freedom[pooled] += prior
    return Drift(np.where(freedom > 0, np.sqrt(variance), np.nan), freedom, rise, fall)


def across_rows(change: Floats, sampling: Floats) -> Drift:
    """From single runs: most rows are taken to be unchanged, so that their scatter stands in for the drift."""
    chosen = _most_precise(_ordinary(change, sampling), sampling)
    variance = 0.0
    if len(chosen) >= _ROWS_TO_GUESS:
        changes, variances = change[chosen], sampling[chosen]
        # Drift makes rows faster as often as slower. Scatter that is all upward is a regression.
        mirrored = 2 * np.mean(np.minimum(changes, 0) ** 2)
        variance = min(_scatter(changes, variances), 2 * float(mirrored), _MOST_GUESSED**2)
    zeros = np.zeros(len(change))
    return Drift(zeros + np.sqrt(variance), zeros + max(len(chosen), 1), zeros, zeros)


def _scatter(changes: Floats, sampling: Floats) -> float:
    """The variance of the rows' changes beyond that of sampling, leaving out the rows that stand apart."""
    # The first quartile of the distances between rows (as in Qn) ignores up to half of them, but is imprecise.
    a, b = np.triu_indices(len(changes), 1)
    excess = ((changes[a] - changes[b]) / _PAIR_QUARTILE) ** 2 - sampling[a] - sampling[b]
    variance = max(0.0, float(np.quantile(excess, 0.25)) / 2)
    # So it only starts a weighted mean over the rows near the centre.
    squares = (changes - np.median(changes)) ** 2
    for _ in range(2):
        expected = variance + sampling + 1e-12
        if (near := squares < _APART**2 * expected).any():
            variance = max(0.0, float(np.average((squares - sampling)[near], weights=expected[near] ** -2)))
    return variance


def _deviations(values: Floats) -> Floats:
    """Relative to each row's mean, rather than logarithms, because a run's count or total may be zero."""
    means = np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)
    return np.where(means == 0, values, values / means - 1)


def _ordinary(change: Floats, sampling: Floats) -> Mask:
    """The rows that can speak for others: their sampling error is known, and neither value is zero."""
    return np.asarray((np.abs(change) < 20) & (sampling < 100))


def _most_precise(among: Mask, sampling: Floats) -> Ints:
    rows = np.flatnonzero(among)
    return rows[np.argsort(sampling[rows], kind="stable")[:_MOST_ROWS]]


def _shared_drift(shift: float, reach: float) -> tuple[float, float]:
    """A shift of all rows that is within the runs' spread may be all drift. A greater one is real, give or take."""
    return (max(shift, 0), max(-shift, 0)) if abs(shift) <= reach else (reach, reach)


def _fit_prior(variances: Floats, sampling: Floats, freedom: float) -> tuple[float, float]:
    """The rows' typical variance from drift, and how many degrees of freedom it is worth to one row.

    This is the prior of Smyth's moderated t-test, by maximum likelihood: the more the rows' spreads differ,
    the less it is worth.
    """
    expected = _SPREADS[:, None] ** 2 + sampling
    ratios, base = freedom * variances / expected, -freedom / 2 * np.log(expected).sum(axis=1)
    fits = []
    for prior in _PRIOR_FREEDOMS:
        constant = special.gammaln((freedom + prior) / 2) - special.gammaln(prior / 2) - freedom / 2 * np.log(prior)
        likelihood = base + len(variances) * constant - (freedom + prior) / 2 * np.log1p(ratios / prior).sum(axis=1)
        fits.append((likelihood.max(), _SPREADS[likelihood.argmax()] ** 2, prior))
    _, typical, prior = max(fits)
    return float(typical), 1 / (1 / prior + 1 / (freedom * (len(variances) - 1)))  # the fit is itself uncertain
