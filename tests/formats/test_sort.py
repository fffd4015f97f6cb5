import numpy as np
import pytest

from flatstat._io import sort
from flatstat._model.batches import Batch
from flatstat._native._core import columns_of, records_of

KEYS = {
    "random": lambda rng, n: rng.integers(0, 10**12, n),
    "ties": lambda rng, n: rng.integers(0, 5, n),
    "equal": lambda rng, n: np.zeros(n, np.int64),
    "descending": lambda rng, n: np.arange(n)[::-1],
    "a few runs": lambda rng, n: np.arange(n) % (n // 5 + 1) // 3,
    "all of int64": lambda rng, n: rng.integers(-(2**63), 2**63 - 1, n),
}


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize(("size", "run_bytes"), [(0, 100), (1, 100), (5000, 1 << 20), (5000, 500), (200_000, 100_000)])
def test_equals_numpys_stable_sort(monkeypatch, name, size, run_bytes):
    monkeypatch.setattr(sort, "RUN_BYTES", run_bytes)
    records = np.c_[KEYS[name](np.random.default_rng(0), size), np.arange(size)]
    with sort.ExternalSort() as sorter:
        for piece in np.array_split(records, 7):
            sorter.add(piece)
        found = np.concatenate([records[:0], *sorter.blocks()])
    assert np.array_equal(found, records[np.argsort(records[:, 0], kind="stable")])


def test_words_of_any_width_come_back_from_disk(monkeypatch):
    monkeypatch.setattr(sort, "RUN_BYTES", 50_000)
    rng = np.random.default_rng(0)
    records = np.column_stack([rng.integers(0, 2**bits, 3000) ^ -(2**63 - 5) for bits in (20, *range(0, 64, 4))])
    records[2000:] = records[-1]  # so that a run has nothing to store
    with sort.ExternalSort() as sorter:
        sorter.add(records)
        assert np.array_equal(np.concatenate(list(sorter.blocks())), records[np.argsort(records[:, 0], kind="stable")])


def test_columns_of_any_type_and_stride_become_records_and_come_back():
    rng = np.random.default_rng(0)
    columns = [rng.integers(0, 2**63, 2000)[::2], np.broadcast_to(np.int64(-5), 1000), rng.random(1000)[::-1]]
    columns += [rng.integers(0, 2**15, 1000).astype(kind) for kind in (np.int32, np.int16, np.bool_)]
    chosen = rng.integers(0, 1000, 700)
    parts = columns_of(records_of(columns, chosen), [column.itemsize for column in columns])
    for part, column in zip(parts, columns, strict=True):
        assert np.array_equal(part.view(column.dtype), column[chosen])
    with pytest.raises(ValueError, match="wrong shape"):
        records_of(columns, np.array([1000]))


@pytest.mark.parametrize("size", [0, 1, 129, 10_000])
def test_a_batch_takes_the_entries_that_numpy_does(size):
    rng = np.random.default_rng(size)
    columns = {"name": rng.integers(0, 99, 2 * size, np.int32)[::2], "reversed": rng.random(size)[::-1]}
    columns |= {"repeated": np.broadcast_to(np.int64(-5), size), "alias": columns["name"]}
    columns |= {kind: rng.integers(0, 9, size).astype(kind) for kind in (np.int64, np.int16, np.bool_, object)}
    batch = Batch(None, columns)
    for chosen in rng.random(size) < 0.8, np.zeros(size, np.bool_), rng.integers(0, size or 1, 2 * size, np.int32):
        taken = batch.take(chosen)
        for name, column in columns.items():
            np.testing.assert_array_equal(taken[name], column[chosen], strict=True)
    with pytest.raises(ValueError, match="wrong shape"):
        Batch(None, {"name": columns["name"]}).take(np.array([size]))
