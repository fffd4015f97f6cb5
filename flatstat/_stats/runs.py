"""The runs that a comparison sets side by side, as arrays with one entry a row. NaN is unknown."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from flatstat._model.arrays import Floats, Ints, Mask
from flatstat._model.profile import Distribution, Row

ADDITIVE = ("count", "total", "self")  # zero, rather than unknown, in a run that lacks the row
MOMENTS = (*ADDITIVE, "mean", "std", "min", "max")


def fraction_of(statistic: str) -> float | None:
    """The share of calls below a statistic that is defined by order, such as 0.99 for `p99`; else None."""
    if statistic in MOMENTS:
        return {"min": 0.0, "max": 1.0}.get(statistic)
    return float(statistic[1:]) / 100


class Run:
    """One run. All runs of a comparison list the same rows, with None for those that they lack."""

    def __init__(self, rows: Sequence[Row | None], distributions: Sequence[Distribution | None]) -> None:
        self._rows = rows
        self._columns: dict[str, Floats] = {}
        self.present: Mask = np.array([row is not None for row in rows], bool)
        self.recorded: Mask = np.array([each is not None and len(each.values) > 0 for each in distributions], bool)
        # All distributions end to end, so that one search finds a call in every row.
        known = [each for each in distributions if each is not None and len(each.values)]
        self._values = np.concatenate([np.empty(0), *(each.values for each in known)])
        self._ends = np.concatenate([np.empty(0, np.int64), *(each.counts for each in known)]).cumsum()
        sizes = np.array([len(each.values) for each in known], np.int64)
        self._last = sizes.cumsum() - 1
        self._first = self._last - sizes + 1
        self._calls = np.diff(self._ends[self._last], prepend=0)
        self.error = np.array([row["error"] if row else None for row in rows], float)

    def value(self, statistic: str) -> Floats:
        """A statistic of each row. A percentile that the rows lack is read from their distributions."""
        if statistic not in self._columns:
            values = np.array([row.get(statistic) if row else None for row in self._rows], float)
            if statistic in ADDITIVE:
                values[~self.present] = 0
            elif statistic not in MOMENTS and np.isnan(values[self.recorded]).any():
                values = np.where(np.isnan(values), self._percentile(statistic), values)
            self._columns[statistic] = values
        return self._columns[statistic]

    def bound(self, position: Floats, direction: int) -> Floats:
        """The most (direction 1) or least (-1) that the call at each row's `position`, from 0, can have taken."""
        index, error = self._index(position), self.error[self.recorded]
        # A sketch with no guarantee holds averages of neighbouring calls, so the next average is the bound.
        index = index + direction * np.isnan(error)
        values = self._values[np.clip(index, self._first, self._last)]
        values = values + direction * np.abs(values) * np.nan_to_num(error / (1 - error))
        beyond = (index < self._first) | (index > self._last)
        values = self._by_row(np.where(beyond, direction * np.inf, values))
        return np.clip(values, self.value("min"), self.value("max"))

    @cached_property
    def kurtosis(self) -> Floats:
        """The fourth standardised moment of each row; 1, the least possible, where all calls are alike."""
        if not len(self._values):
            return self._by_row(np.empty(0))
        counts, sizes = np.diff(self._ends, prepend=0), self._last - self._first + 1

        def mean(values: Floats) -> Floats:
            return np.asarray(np.add.reduceat(values * counts, self._first) / self._calls)

        squares = (self._values - np.repeat(mean(self._values), sizes)) ** 2
        return self._by_row(np.where(sizes > 1, mean(squares**2) / np.maximum(mean(squares) ** 2, 1e-300), 1.0))

    def _percentile(self, statistic: str) -> Floats:
        position = (self.value("count") - 1) * (fraction_of(statistic) or 0.0)
        below, above = (self._by_row(self._values[self._index(at)]) for at in (np.floor(position), np.ceil(position)))
        return np.clip(below + (above - below) * (position % 1), self.value("min"), self.value("max"))

    def _index(self, position: Floats) -> Ints:
        inside = np.clip(np.nan_to_num(position[self.recorded]), 0, self._calls - 1).astype(np.int64)
        return np.asarray(np.searchsorted(self._ends, self._ends[self._last] - self._calls + inside, side="right"))

    def _by_row(self, of_recorded: Floats) -> Floats:
        values = np.full(len(self._rows), np.nan)
        values[self.recorded] = of_recorded
        return values


class Side:
    """One run, or several repeats of it. Each statistic of a side is the mean of its runs' values."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self._present = np.array([run.present for run in runs])
        self.present: Mask = np.asarray(self._present.any(axis=0))
        self.repeats: Floats = self._present.sum(axis=0).astype(float)  # the runs that have each row
        self.calls: Floats = self.per_run("count").sum(axis=0)
        self.recorded: Mask = np.array([run.recorded | ~run.present for run in runs]).all(axis=0) & self.present

    def per_run(self, statistic: str) -> Floats:
        """One line for each run, one column for each row."""
        return np.array([run.value(statistic) for run in self.runs])

    def value(self, statistic: str) -> Floats:
        values = self.per_run(statistic)
        return np.asarray(values.mean(axis=0)) if statistic in ADDITIVE else self.average(values)

    def average(self, per_run: Floats | Sequence[Floats]) -> Floats:
        """The mean over the runs that have each row."""
        sums = np.where(self._present, per_run, 0).sum(axis=0)
        return np.where(self.present, sums / np.maximum(self.repeats, 1), np.nan)
