"""Tails of two distributions. scipy has them, but importing it would double the time of `show` on a small trace."""

import math

_MAX_TERMS = 1000


def of_variance_ratio(ratio: float, between: int, within: int) -> float:
    """The chance that F, with these degrees of freedom, exceeds `ratio`."""
    return _incomplete_beta(within / 2, between / 2, within / (within + between * ratio))


def of_binomial(successes: int, trials: int, chance: float) -> float:
    """The chance of at least so many successes."""
    return _incomplete_beta(successes, trials - successes + 1, chance)


def _incomplete_beta(a: float, b: float, x: float) -> float:
    """Regularised, by its continued fraction, which converges quickly on the near side of the mean."""
    if x <= 0 or x >= 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _incomplete_beta(b, a, 1 - x)
    tail = 1.0
    for m in range(min(_MAX_TERMS, 20 + int(math.sqrt(a + b))), -1, -1):
        tail = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / tail
        tail = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / tail if m else tail
    scale = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x)
    return math.exp(scale) / (a * tail)
