"""Whether the first call of each rank is far slower than the rest. A lone one cannot be held out from a fit."""

import numpy as np

from flatstat._model.arrays import Floats
from flatstat._stats.causes import tails

MIN_OTHERS = 4
_FEW_OTHERS = 20
_RISK = 0.001


def stand_out(firsts: Floats, others: Floats) -> bool:
    """At least half of them must be three times the others' median, and twice as slow as chance would make them."""
    if len(others) < MIN_OTHERS:
        return False
    half = (len(firsts) + 1) // 2
    level = np.sort(firsts)[-half]
    if level <= 0 or level < 3 * np.median(np.abs(others)):
        return False
    rivals = np.mean(others >= level / (2 if len(others) >= _FEW_OTHERS else 5))
    return tails.of_binomial(half, len(firsts), float(rivals)) <= _RISK


def share_of_variance(firsts: Floats, calls: int, mean: float, std: float) -> float:
    """How much of all calls' variance lies between the first ones and the others."""
    between = len(firsts) * calls / (calls - len(firsts)) * (firsts.mean() - mean) ** 2
    return min(1.0, float(between / (std**2 * (calls - 1))))
