import statistics

import numpy as np
import pytest

from flatstat._native._core import RealMoments, WholeMoments
from flatstat._stats.moments import MomentColumns, Moments
from flatstat._stats.percentiles import Percentiles
from flatstat._stats.sketches import Packed, builder

PERCENTILES = [0, 0.1, 1, 16, 33.3, 50, 84, 99, 99.99, 100]
SHAPES = {
    "log-normal": lambda rng, n: rng.lognormal(9, 2, n).astype(np.int64),
    "two peaks": lambda rng, n: (np.where(rng.random(n) < 0.84, 1e4, 1e7) * rng.normal(1, 0.05, n)).astype(np.int64),
    "narrow and large": lambda rng, n: 10**15 + rng.integers(0, 50_000, n),
    "with zeros": lambda rng, n: rng.integers(0, 2, n) * rng.integers(0, 10**6, n),
    "few values": lambda rng, n: rng.integers(0, 5, n),
    "all magnitudes": lambda rng, n: 2.0 ** rng.uniform(-300, 300, n),
    "negative": lambda rng, n: -rng.pareto(1, n),
    "both signs": lambda rng, n: rng.normal(0, 1, n),
}


def row_of(values, sketch="default", size=4096):
    """The moments and the sketch of one row."""
    rows = np.zeros(len(values), np.int32)
    moments, sketches = RealMoments() if values.dtype == float else WholeMoments(), builder(sketch, size)
    moments.add(rows, values, np.zeros(len(values), np.int64), np.ones(len(values), bool))
    sketches.add(rows, values)
    return Moments(*moments.rows()[0]), Packed(*sketches.drain(1))


def merged(pieces, rng, sketch, size):
    """The row of all pieces, merged in a random tree."""
    rows = [row_of(piece, sketch, size) for piece in pieces]
    while len(rows) > 1:
        (one, its_sketch), (other, other_sketch) = (rows.pop(rng.integers(len(rows))) for _ in range(2))
        sketches = builder(sketch, size)
        for packed in its_sketch, other_sketch:
            sketches.merge(np.zeros(1, np.int32), *packed)
        rows.append((one.merged(other), Packed(*sketches.drain(1))))
    return rows[0]


@pytest.mark.parametrize("size", [8, 100, 4096])
@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_within_its_error_of_numpy_for_any_order_split_and_merge(seed, name, size):
    rng = np.random.default_rng(seed)
    values = SHAPES[name](rng, [1, 2, 90, 4096, 4097, 30_000][seed])
    pieces = [
        piece for piece in np.split(rng.permutation(values), np.sort(rng.integers(len(values), size=6))) if len(piece)
    ]
    moments, packed = merged(pieces, rng, "default", size)
    percentiles = Percentiles(packed, MomentColumns.of([moments]), "default", size)

    assert all(map(np.array_equal, packed, row_of(values, size=size)[1]))
    assert len(packed.keys) <= size
    found, expected = percentiles.values(PERCENTILES)[0].tolist(), np.percentile(values, PERCENTILES)
    [error] = percentiles.errors()
    if len(np.unique(values)) <= size:
        assert (error, found) == (0, expected.tolist())
    elif error is None:
        assert name == "both signs" or size == 8
    else:
        assert error > 0 and np.all(np.abs(found - expected) <= np.abs(expected) * (error + 1e-15))
    assert (moments.calls, moments.low, moments.high) == (len(values), values.min(), values.max())
    if values.dtype != float:
        assert moments.total == sum(values.tolist())
    if len(values) > 1:
        assert moments.std == pytest.approx(np.std(values - values[0], ddof=1), rel=1e-9)


def test_sums_do_not_wrap():
    values = np.full(1000, 2**62 + 1)
    moments = row_of(values)[0]
    for _ in range(17):
        moments = moments.merged(moments)
    assert (moments.total, moments.high, moments.std) == (1000 * 2**17 * (2**62 + 1), 2**62 + 1, 0)


@pytest.mark.parametrize("reach", [3, 2**40, 2**63])
@pytest.mark.parametrize("middle", [0, -(2**62), 2**62])
def test_the_variance_of_whole_numbers_is_exact(middle, reach):
    rng = np.random.default_rng(0)
    values = rng.integers(max(middle - reach, 1 - 2**63), min(middle + reach, 2**63), 500)
    assert row_of(values)[0].std == pytest.approx(statistics.stdev(values.tolist()), rel=1e-15)


def test_a_tdigest_is_close_on_smooth_data_and_claims_no_bound():
    rng = np.random.default_rng(0)
    values = rng.lognormal(9, 1, 100_000)
    moments, packed = merged(np.split(values, 10), rng, "tdigest", 1000)
    percentiles = Percentiles(packed, MomentColumns.of([moments]), "tdigest", 1000)
    wanted = [0, 1, 16, 50, 84, 99, 100]
    assert percentiles.values(wanted)[0] == pytest.approx(np.percentile(values, wanted), rel=0.01)
    assert percentiles.errors() == [None]


@pytest.mark.parametrize("size", [100, 4096])
@pytest.mark.parametrize("name", SHAPES)
def test_a_busy_sketch_has_the_buckets_that_numpy_counts(name, size):
    """Its list of waiting values fills many times, and for a while with one value only."""
    rng = np.random.default_rng(1)
    values = SHAPES[name](rng, 100_000)
    values = np.concatenate([values, np.full(70_000, np.sort(values)[50_000]), values[:1000]])
    packed = row_of(values, size=size)[1]
    magnitudes = np.abs(values.astype(float)).view(np.int64)

    def keys(shift):
        return np.unique(np.sign(values).astype(np.int64) * ((magnitudes >> shift) + 1), return_counts=True)

    shift = int(packed.shifts[0])
    assert all(map(np.array_equal, (packed.keys, packed.counts), keys(shift)))
    assert shift == 0 or len(keys(shift - 1)[0]) > size


@pytest.mark.parametrize("zeros", [0, 1, 2, 3, 4, 9])
@pytest.mark.parametrize("values", [[5], [-5], [-7, -2, 4], [-3, 0, 1, 8], [2, 6, 6, 9]])
def test_the_median_with_zeros_for_absent_ranks(values, zeros):
    moments, packed = row_of(np.array(values))
    percentiles, expected = (
        Percentiles(packed, MomentColumns.of([moments]), "default", 4096),
        np.array(values + [0] * zeros) / 10,
    )
    assert percentiles.medians(*np.array([[0], [10], [zeros]])).tolist() == [np.median(expected)]
    assert np.repeat(*percentiles.distribution(0, 10, zeros)).tolist() == sorted(expected)
