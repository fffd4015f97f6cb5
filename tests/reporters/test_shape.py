import numpy as np
import pytest
from made_profiles import distribution, two_peaks

from flatstat._reporters import shape

ONE_PEAK = {
    "normal": lambda rng, n: rng.normal(1e5, 2e4, n),
    "log-normal": lambda rng, n: rng.lognormal(10, 1.5, n),
    "exponential": lambda rng, n: rng.exponential(1e4, n).round(),
    "uniform": lambda rng, n: rng.uniform(1e3, 1e5, n),
    "pareto": lambda rng, n: 1e3 * (1 + rng.pareto(1.5, n)),
    "coarse clock": lambda rng, n: 1000 * rng.lognormal(0.7, 0.6, n).round(),
    "both signs": lambda rng, n: rng.normal(0, 1e3, n),
}


@pytest.mark.parametrize("log", [None, False, True])
@pytest.mark.parametrize("kind", ONE_PEAK)
def test_histogram_counts_as_numpy_does(kind, log):
    values = ONE_PEAK[kind](np.random.default_rng(0), 1000)
    bins = shape.histogram(distribution(values), 20, log)
    assert bins.counts.tolist() == np.histogram(values, bins.edges)[0].tolist()
    assert bins.counts.sum() == 1000


def test_the_scale_suits_the_values():
    assert [shape.histogram(distribution(each), 4).log for each in ([5, 9], [0, 1, 500], [-1, 1, 500], [3])] == [
        *(False, True, False, False)
    ]


@pytest.mark.parametrize("kind", ONE_PEAK)
def test_one_peak_is_seldom_taken_for_two(kind):
    rng = np.random.default_rng(1)
    found = [len(shape.peaks(distribution(ONE_PEAK[kind](rng, n)))) for n in (25, 100, 1000, 10_000) * 25]
    assert sum(count > 1 for count in found) <= 2


@pytest.mark.parametrize("size", [60, 1000, 100_000])
def test_two_peaks_are_found(size):
    values = two_peaks(size=size)
    low, high = shape.peaks(distribution(values))
    assert (low.value, high.value) == pytest.approx((100_000, 900_000), rel=0.03)
    assert high.share == pytest.approx(np.mean(values > 300_000), abs=0.001)


def test_peaks_of_constant_calls_and_three_peaks():
    assert shape.peaks(distribution([100] * 90 + [150] * 10)) == [(100, 0.9), (150, 0.1)]
    values = np.random.default_rng(0).lognormal(np.repeat([8, 9, 12], 300), 0.1)
    assert len(shape.peaks(distribution(values))) == 3


def test_a_stray_call_is_no_peak():
    assert len(shape.peaks(distribution([*np.random.default_rng(0).normal(1e5, 1e3, 300), 1e8]))) == 1


def test_skew():
    rng = np.random.default_rng(0)
    tail = rng.lognormal(10, 1, 1000)
    cases = [tail, 3e5 - tail.clip(0, 3e5), rng.normal(1e5, 1e4, 1000), [7] * 50, tail[:5]]
    assert [shape.skew(distribution(values)) for values in cases] == [1, -1, 0, 0, 0]


def test_quantile_agrees_with_numpy():
    values = two_peaks(size=77)
    for percentile in (0, 0.1, 50, 84, 100):
        assert shape.quantile(distribution(values), percentile) == pytest.approx(np.percentile(values, percentile))


@pytest.mark.parametrize(("percentile", "enough"), [(99, 100), (1, 100), (99.9, 1000), (50, 2), (84, 7)])
def test_too_few_calls(percentile, enough):
    assert shape.too_few(percentile, enough - 1)
    assert not shape.too_few(percentile, enough)
