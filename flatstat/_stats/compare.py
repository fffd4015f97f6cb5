"""The change of a statistic between two sides, its interval, and whether it breaks a gate.

docs/diff.md gives the method and its assumptions; benchmarks/gate.py measures it.
"""

from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import Floats, Mask
from flatstat._stats import drift, sampling
from flatstat._stats.runs import ADDITIVE, Side, fraction_of

RISK = 0.025  # of lying beyond one end of an interval
DRIFT_RISK = 0.01  # that drift alone stands out in any row, which bounds the false alarms of an unchanged program
_NORMAL_DEVIATE = 1.96  # for RISK
_UNBOUNDED = 100.0  # a logarithm beyond this comes from a zero
_ROUNDING = 1e-12  # a change of exactly the threshold does not exceed it


class Verdicts(NamedTuple):
    """What one gate found in each row."""

    judged: Mask
    over: Mask  # the observed change exceeds the threshold
    failed: Mask  # and does so beyond doubt


class Change:
    """One statistic in every row of both sides. NaN is unknown."""

    @np.errstate(divide="ignore", invalid="ignore")
    def __init__(self, base: Side, new: Side, statistic: str) -> None:
        self._sides, self._statistic = (base, new), statistic
        self.base, self.new = base.value(statistic), new.value(statistic)
        self.negative: Mask = (self.base < 0) | (self.new < 0)  # a ratio means nothing
        self.recorded: Mask = base.recorded & new.recorded
        self.has_spread: Mask = _has_spread(base) & _has_spread(new)
        usable = base.present & new.present & ~self.negative
        self._change = np.where(usable, sampling.log_ratio(self.base, self.new), np.nan)
        below, above = self._sampling(1, RISK), self._sampling(-1, RISK)
        self._variance = ((below + above) / (2 * _NORMAL_DEVIATE)) ** 2
        self._drift = None
        if len(base.runs) + len(new.runs) > 2:
            values = base.per_run(statistic), new.per_run(statistic)
            self._drift = drift.between_runs(*values, self._change, self._variance, RISK)
        self._margins = {1: self._with_drift(1, below, RISK), -1: self._with_drift(-1, above, RISK)}

    @np.errstate(divide="ignore", invalid="ignore")
    def percent(self) -> tuple[Floats, Floats, Floats]:
        """The change, and the low and high end of its 95% interval, in percent. NaN where unknown or unbounded."""
        change = np.where(self.new == self.base, 0, (self.new - self.base) / np.abs(self.base) * 100)
        change = np.where(np.isfinite(change) & self._sides[0].present & self._sides[1].present, change, np.nan)
        low, high = (
            np.where(end < _UNBOUNDED, np.expm1(np.minimum(end, _UNBOUNDED)) * 100, np.nan)
            for end in (self._change - self._margins[1], self._change + self._margins[-1])
        )
        return change, np.minimum(low, change), np.maximum(high, change)

    def has_interval(self) -> Mask:
        return np.asarray(~np.isnan(self._change + self._margins[1] + self._margins[-1]))

    @np.errstate(divide="ignore", invalid="ignore")
    def judge(self, threshold: float, tests: int) -> Verdicts:
        """Applies a threshold in percent, as one of `tests` pairs of a row and a gate."""
        direction = -1 if threshold < 0 else 1
        change = direction * self._change
        excess = change - direction * np.log1p(threshold / 100) - _ROUNDING
        corrected = self._sampling(direction, RISK / tests)
        if self._drift is None:
            guess = drift.across_rows(change, self._variance).margin(DRIFT_RISK / tests)
            noise = np.hypot(np.fmax(self._sampling(direction, DRIFT_RISK / tests), corrected), guess)
        else:
            corrected = np.where(self._by_runs_alone(), 0, corrected)
            noise = self._with_drift(direction, corrected, DRIFT_RISK / tests)
        judged = self.has_interval() & ~np.isnan(corrected)
        failed = judged & (excess > np.maximum(corrected, self._margins[direction])) & (change > noise)
        return Verdicts(judged, excess > 0, failed)

    def _sampling(self, direction: int, risk: float) -> Floats:
        """The margin below the change (direction 1) or above it (-1)."""
        base, new = self._sides[::direction]
        return sampling.margin(base, new, self._statistic, risk)

    def _with_drift(self, direction: int, of_sampling: Floats, risk: float) -> Floats:
        """The spread between runs contains that of sampling, but a few runs can agree by luck: the greater counts."""
        if self._drift is None:
            return of_sampling
        facing = self._drift if direction == 1 else self._drift.reversed()
        of_runs = facing.margin(risk) + sampling.sketch_margin(*self._sides, self._statistic)
        return np.maximum(of_runs, np.where(self._by_runs_alone(), 0, of_sampling) + facing.shared_rise)

    def _by_runs_alone(self) -> Mask:
        """Rows whose calls are too few or unrecorded, but whose value in each run means something by itself."""
        if self._statistic in (*ADDITIVE, "mean"):
            return np.isnan(self._variance)
        is_percentile = fraction_of(self._statistic) not in (None, 0, 1)
        return np.isnan(self._variance) & ~self.recorded & (not is_percentile)


def _has_spread(side: Side) -> Mask:
    """Whether the input says how much a row's calls differ, given that there are several."""
    return np.asarray(side.recorded | (side.calls <= side.repeats) | ~np.isnan(side.value("std")))
