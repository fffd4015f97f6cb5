import numpy as np
import pytest
from made_profiles import calls, made
from scipy import stats

from flatstat._model.profile import Distribution
from flatstat._stats.compare import Change
from flatstat._stats.runs import Run, Side
from flatstat._stats.sampling import ranks


def side(*runs):
    """Each run is a list of rows, and each row an array of calls."""
    result = []
    for run in runs:
        profiles = [made(calls("", values), percentiles=()) for values in run]
        result.append(Run([each.rows[0] for each in profiles], [each.details[0].distribution() for each in profiles]))
    return Side(result)


@pytest.mark.parametrize("risk", [0.025, 1e-4])
@pytest.mark.parametrize("fraction", [0, 0.16, 0.5, 0.99, 1])
def test_ranks_have_about_the_risk_that_the_exact_test_gives(fraction, risk):
    n, m = np.array([[12, 12], [100, 100], [1000, 1000], [30, 5000], [5000, 30], [10**5, 10**5]], float).T
    i, j = ranks(n, m, fraction, risk)
    exact = stats.hypergeom.sf(i - 1, n + m, n, i + j - 1)
    assert (exact < 1.5 * risk).all()
    assert exact[-1] > 0.5 * risk


def test_three_calls_have_no_ranks():
    assert np.isnan(ranks(np.array([3.0]), np.array([3.0]), 0.5, 0.025)).all()


@pytest.mark.parametrize("percentile", [0, 0.1, 37.5, 99.9, 100])
def test_any_percentile_is_read_from_the_distribution_as_numpy_would(percentile):
    random = np.random.default_rng(0)
    rows = [random.integers(1, 50, size) for size in (1, 2, 7, 3000)]
    assert side(rows).value(f"p{percentile}") == pytest.approx([np.percentile(row, percentile) for row in rows])


def test_kurtosis_is_that_of_scipy():
    rows = [np.random.default_rng(seed).lognormal(8, 1, 500).astype(int) for seed in range(3)]
    assert side(rows).runs[0].kurtosis == pytest.approx([stats.kurtosis(row, fisher=False) for row in rows])


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("statistic", ["p50", "p99", "mean", "total", "self", "std", "max"])
def test_intervals_cover_the_true_change(statistic, runs):
    random = np.random.default_rng(1)

    def draw(factor):
        drift = random.lognormal(0, 0.03 * (runs > 1), (200, 1))
        return list((factor * drift * random.lognormal(10, 0.3, (200, 400))).astype(int))

    _, low, high = Change(*(side(*(draw(f) for _ in range(runs))) for f in (1, 1.3)), statistic).percent()
    assert np.mean((low <= 30) & (high >= 30)) >= 0.92
    assert np.median(high - low) < 80


def bucketed(values, error):
    counts = np.full(len(values), 10**6)
    row = {"count": counts.sum(), "min": values[0] / 2, "max": values[-1] * 2, "error": error}
    return Side([Run([row], [Distribution(np.array(values, float), counts)])])


def test_a_sketchs_error_widens_the_interval():
    change, low, high = Change(bucketed([50, 100, 200], 0.05), bucketed([50, 115, 200], 0.05), "p50").percent()
    assert change[0] == pytest.approx(15)
    assert low[0] <= (115 / 1.05 / (100 / 0.95) - 1) * 100 < 5
    assert high[0] >= (115 / 0.95 / (100 / 1.05) - 1) * 100


def test_a_sketch_without_a_guarantee_is_bounded_by_its_next_values():
    _, low, high = Change(bucketed([90, 100, 110], None), bucketed([99, 110, 135], None), "p50").percent()
    assert (low[0], high[0]) == pytest.approx((-10, 50))
