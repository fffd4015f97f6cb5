"""The statistics that merge exactly."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from flatstat._model.records import columns_of


class Moments(NamedTuple):
    """Sums of whole numbers are Python ints, which never wrap. None is unknown, and stays so in every merge."""

    calls: int | None
    total: float | None
    self_time: float | None
    outer_total: float | None
    low: float | None
    high: float | None
    squares: float | None  # the sum of squared deviations from the mean

    @property
    def mean(self) -> float | None:
        return mean_of(self.calls, self.total)

    @property
    def std(self) -> float | None:
        return std_of(self.calls, self.squares)

    def merged(self, other: "Moments") -> "Moments":
        n, total, self_time, outer, low, high, squares = self
        m, more_total, more_self, more_outer, more_low, more_high, more_squares = other
        if n and m and not (squares is None or more_squares is None or total is None or more_total is None):
            # Chan's formula. The gap between the means is found from the exact totals, so nothing cancels.
            gap = (total * m - more_total * n) / (n * m)
            squares += more_squares + gap * gap * (n * m / (n + m))
        else:
            squares = None
        return Moments(
            None if n is None or m is None else n + m,
            None if total is None or more_total is None else total + more_total,
            None if self_time is None or more_self is None else self_time + more_self,
            None if outer is None or more_outer is None else outer + more_outer,
            None if low is None or more_low is None else min(low, more_low),
            None if high is None or more_high is None else max(high, more_high),
            squares,
        )


class MomentColumns(NamedTuple):
    """The moments of many rows, as a list for each field."""

    calls: list[Any]
    total: list[Any]
    self_time: list[Any]
    outer_total: list[Any]
    low: list[Any]
    high: list[Any]
    squares: list[Any]

    @classmethod
    def of(cls, rows: Sequence[Moments]) -> "MomentColumns":
        return cls(*columns_of(Moments, rows))


UNKNOWN = Moments(None, None, None, None, None, None, None)


def mean_of(calls: int | None, total: float | None) -> float | None:
    return total / calls if calls and total is not None else None


def std_of(calls: int | None, squares: float | None) -> float | None:
    return math.sqrt(squares / (calls - 1)) if calls and calls > 1 and squares is not None else None


def of_value(value: float) -> Moments:
    return Moments(1, value, None, None, value, value, 0.0)
