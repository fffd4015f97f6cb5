"""Percentiles guessed from moments, for inputs that hold no single calls."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist


def estimate(count: int, mean: float, std: float, low: float, high: float, percentiles: Sequence[float]) -> list[float]:
    """Ascends with the percentile, stays within `low` and `high`, and is exact for up to three calls.

    Two calls are known, the least and the greatest. They are taken out of the moments, so that one slow first
    call does not widen the fit. What the others exceed `low` by is taken to be log-normal.
    """
    if count <= 2 or low >= high:
        return [_between(low, high, percentile / 100) for percentile in percentiles]
    inner = count - 2
    inner_mean = mean + (2 * mean - low - high) / inner
    squares = (count - 1) * std**2 - (low - mean) ** 2 - (high - mean) ** 2 - inner * (inner_mean - mean) ** 2
    excess = _log_normal(inner_mean - low, max(squares, 0.0) / (inner - 1) if inner > 1 else 0.0)

    def call(position: int) -> float:
        if position == 0:
            return low
        return high if position >= count - 1 else min(low + excess((position - 0.5) / inner), high)

    positions = [divmod((count - 1) * percentile / 100, 1) for percentile in percentiles]
    return [_between(call(int(position)), call(int(position) + 1), share) for position, share in positions]


def _log_normal(mean: float, variance: float) -> Callable[[float], float]:
    """The quantile function of the log-normal distribution that has these moments."""
    if mean <= 0:
        return lambda _: 0.0
    sigma = math.sqrt(math.log1p(variance / mean / mean))
    return lambda share: mean * math.exp(sigma * (NormalDist().inv_cdf(share) - sigma / 2))


def _between(below: float, above: float, share: float) -> float:
    return above if share == 1 else min(below + (above - below) * share, above)
