import gzip

import numpy as np
import pytest
from backports import zstd
from tracing import Trace, assert_describes, assert_same_rows, by_name, column, notices

import flatstat
from flatstat._formats import perfetto
from flatstat._io import sort
from flatstat._query import summary


@pytest.fixture
def small(tmp_path):
    trace = Trace().thread(1, name="main")
    trace.call("step", 0, 100, category="rocm_marker_api").call("_Z4gemmi", 10, 30, category="hip_api")
    trace.call("step", 50, 20, category="rocm_marker_api")
    trace.calls("_Z4gemmi", [10, 30], track=2, category="kernel_dispatch").calls(
        "copy", [60], track=3, category="memory_copy"
    )
    return trace.save(tmp_path / "small.proto")


def test_a_range_and_a_kernel_of_one_name_stay_apart_and_share_their_own_side(small):
    assert column("percent", small, by="name,category") == {
        ("step", "rocm_marker_api"): 70,
        ("_Z4gemmi", "hip_api"): 30,
        ("_Z4gemmi", "kernel_dispatch"): 40,
        ("copy", "memory_copy"): 60,
    }
    assert column("percent", small) == {"step": 70, "_Z4gemmi": None, "copy": 60}
    assert notices(small, by="name") == {"mixed_sides": 1}


def test_outer_total_counts_recursion_once(small):
    row = by_name(small)["step"]
    assert (row["total"], row["outer_total"], row["self"]) == (120, 100, 70)


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"include": r"^gemm\(int\)"}, {"_Z4gemmi": 70}),
        ({"include": ["copy", "step"], "exclude": "^c"}, {"step": 120}),
        ({"category": "HIP_API,memory_copy"}, {"_Z4gemmi": 30, "copy": 60}),
        ({"kind": ["kernel"]}, {"_Z4gemmi": 40}),
        ({"by": "kind"}, {"range": 120, "api": 30, "kernel": 40, "copy": 60}),
        ({"by": "track"}, {"main (1)": 150, "Track 2": 40, "Track 3": 60}),
        ({"by": "parent", "kind": "api,range"}, {"": 100, "step": 50}),
        ({"metric": "self", "kind": "range"}, {"step": 70}),
        ({"unit": "us", "kind": "copy"}, {"copy": 0.06}),
        ({"rename": ["step|copy=other", "oth=h"], "names": "base"}, {"her": 180, "gemm": 70}),
    ],
)
def test_choosing_and_grouping(small, keywords, expected):
    assert column("total", small, **keywords) == expected


def test_sorting_and_cutting(small):
    assert list(column("total", small)) == ["step", "_Z4gemmi", "copy"]
    assert list(column("total", small, sort="name")) == ["_Z4gemmi", "copy", "step"]
    assert list(column("total", small, sort="std")) == ["step", "_Z4gemmi", "copy"]  # nulls come last
    profile = flatstat.profile(small, sort="MIN", top=1)
    assert ([row["name"] for row in profile.rows], profile.omitted) == (["copy"], 3)


def test_an_empty_selection_says_so(small):
    assert notices(small, include="nothing") == {"none_selected": 1, "unmatched_filter": 1}


@pytest.mark.parametrize(
    "pack", [gzip.compress, zstd.compress, lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]) + bytes(9)]
)
def test_compression_is_recognised_from_the_content(samples, tmp_path, pack):
    (tmp_path / "x.csv").write_bytes(pack((samples / "trace.proto").read_bytes()))
    assert_same_rows(flatstat.profile(tmp_path / "x.csv"), flatstat.profile(samples / "trace.proto"))


def test_only_a_trace_out_of_order_needs_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(perfetto, "_SMALL_FILE", 0)
    monkeypatch.setattr(sort, "RUN_BYTES", 1000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    trace = Trace().calls("f", range(1, 300), start=10)
    assert_describes(by_name(trace.save(tmp_path / "t"))["f"], range(1, 300))

    trace.call("main", 0, 10**6).save(tmp_path / "t")
    with pytest.raises(flatstat.FlatstatError, match=r"absent.*set TMPDIR"):
        flatstat.profile(tmp_path / "t")
    (tmp_path / "absent").mkdir()
    assert column("self", tmp_path / "t") == {"f": sum(range(300)), "main": 10**6 - sum(range(300))}
    assert not list((tmp_path / "absent").iterdir())


def test_past_the_budget_the_remedies_are_named(samples, monkeypatch):
    monkeypatch.setattr(summary, "MAX_SKETCH_BYTES", 1000)
    with pytest.raises(flatstat.FlatstatError, match=r"--sketch-size, or --rename"):
        flatstat.profile(samples / "ranks")


@pytest.mark.parametrize("size", [8, 64, 4096])
@pytest.mark.parametrize("metric", ["duration", "arg:x"])
def test_exact_percentiles_equal_numpys(tmp_path, monkeypatch, size, metric):
    monkeypatch.setattr("flatstat._analyses.profile._INTERVAL_BUCKETS", 8)
    rng, wanted, values = np.random.default_rng(size), [0, 1, 16, 50, 84, 99.9, 100], {}
    for rank in range(2):
        trace = Trace()
        for track, name in enumerate("ab", 1):
            durations, numbers = rng.lognormal(15, 2, 4500).astype(int), rng.normal(0, 1, 4500)
            for start, duration, number in zip(np.cumsum(durations) - durations, durations, numbers, strict=True):
                trace.call(name, start, duration, track, x=float(number))
            values[name, rank] = durations if metric == "duration" else numbers
        trace.save(tmp_path / "run" / f"{'xy'[rank]}.proto")
    profile = flatstat.profile(
        tmp_path / "run", by="name,rank", metric=metric, percentiles=wanted, exact=True, sketch_size=size
    )
    assert len(profile.rows) == 4
    for row in profile.rows:
        assert [row[f"p{p}"] for p in wanted] == np.percentile(values[row["name"], row["rank"]], wanted).tolist()
        assert row["error"] == 0


def test_exact_notices_an_input_that_changes(tmp_path, monkeypatch):
    from flatstat._stats import exact

    path, values_at = Trace().calls("f", range(1000, 2000)).save(tmp_path / "t"), exact.values_at
    monkeypatch.setattr(
        exact, "values_at", lambda *given: Trace().calls("f", range(1500, 2000)).save(path) and values_at(*given)
    )
    with pytest.raises(flatstat.FlatstatError, match="changed while it was being read"):
        flatstat.profile(path, exact=True, sketch_size=8)
