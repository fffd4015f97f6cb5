import itertools

import pytest
from scipy import stats

from flatstat._stats.causes import tails


def test_the_tails_are_scipys():
    for ratio, between, within in itertools.product([0, 0.5, 1, 1.05, 3, 40], [1, 2, 7, 300, 9000], [1, 8, 999, 11000]):
        expected = stats.f.sf(ratio, between, within)
        assert tails.of_variance_ratio(ratio, between, within) == pytest.approx(expected, rel=1e-6, abs=1e-250)
    for trials, chance in itertools.product([1, 2, 5, 64, 5000], [0, 0.001, 0.3, 0.5, 1]):
        half = (trials + 1) // 2
        expected = stats.binom.sf(half - 1, trials, chance)
        assert tails.of_binomial(half, trials, chance) == pytest.approx(expected, rel=1e-6, abs=1e-250)
