import numpy as np
import pytest

from flatstat._stats.estimate import estimate

LADDER = [0, 1, 16, 50, 84, 99, 99.9, 100]


def estimated(values, percentiles=LADDER):
    std = values.std(ddof=1) if len(values) > 1 else 0.0
    return estimate(len(values), values.mean(), std, values.min(), values.max(), percentiles)


@pytest.mark.parametrize("values", [[7], [3, 11], [2, 3, 100], [5] * 40, [0, 0, 0, 0, 9], [-4, -1, 8]])
def test_what_the_moments_determine_is_exact(values):
    assert estimated(np.array(values, float)) == pytest.approx(np.percentile(values, LADDER), abs=1e-6)


def test_log_normal_calls_above_a_floor_are_close():
    values = 1000 + np.random.default_rng(0).lognormal(5, 0.8, 100_000)
    assert estimated(values) == pytest.approx(np.percentile(values, LADDER), rel=0.03)


def test_one_slow_first_call_does_not_widen_the_fit():
    values = np.append(np.random.default_rng(0).normal(150, 6, 299), 48_000)
    assert estimated(values, [16, 50, 84]) == pytest.approx(np.percentile(values, [16, 50, 84]), rel=0.02)


def test_estimates_ascend_from_min_to_max_for_any_data():
    random = np.random.default_rng(1)
    for _ in range(300):
        values = random.standard_cauchy(random.integers(1, 60)).round() * 10.0 ** random.integers(-9, 12)
        result = estimated(values)
        assert result == sorted(result)
        assert (result[0], result[-1]) == (values.min(), values.max())
