import gzip
import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest

import flatstat
from flatstat._formats import timemory
from flatstat._model.errors import CompanionFileError, FlatstatError

RUNS = (
    "flat list_only mpi mpi_collapsed mpi_ranks_only msec serial threads threads12 threads_collapsed timeline tree_only"
)


def rows(path, **keywords):
    return {row["name"]: row for row in flatstat.profile(path, **keywords).rows}


def codes(path):
    return {notice.code for notice in flatstat.profile(path).notices}


def row(prefix, depth, values, **stats):
    """A row of the list layout for calls of these values."""
    moments = {"sum": sum(values), "count": len(values), "min": min(values), "max": max(values)}
    moments["sqr"] = sum(value * value for value in values)
    entry = {"laps": len(values), "repr_data": sum(values)}
    return {"prefix": prefix, "depth": depth, "entry": entry, "stats": moments | stats}


@pytest.fixture
def write(tmp_path):
    def write(graph, name="wall_clock.json", key="wall_clock", top="timemory", **fields):
        component = {"unit_repr": "usec", "ranks": [{"rank": 0, "graph": graph}], **fields}
        (tmp_path / name).write_text(json.dumps({top: {key: component}}, sort_keys=True))
        return tmp_path / name

    return write


@pytest.fixture
def generated(shared):
    return shared / "corpus/timemory/generated"


def logged(folder):
    calls = pd.read_csv(folder / "calls.tsv", sep="\t")
    return calls.assign(name=calls["path"].str.split(";").str[-1])


def test_the_sample_agrees_with_its_trace(samples):
    traced, summed = rows(samples / "trace.proto"), rows(samples / "wall_clock.json")
    assert len(summed) == 9
    for name, got in summed.items():
        for column in ("count", "total", "self", "min", "max"):
            assert got[column] == traced[name][column], (name, column)
        assert got["std"] == pytest.approx(traced[name]["std"])
    assert summed["timestep"]["p50"] is None


@pytest.mark.parametrize("run_name", RUNS.split())
def test_moments_equal_the_log_of_calls(generated, run_name):
    got = rows(generated / run_name / "wall_clock.json")
    wanted = logged(generated / run_name).groupby("name")["duration_ns"].agg(["count", "sum", "min", "max", "std"])
    assert got.keys() == set(wanted.index)
    for name, (count, total, low, high, std) in wanted.iterrows():
        assert [got[name][column] for column in ("count", "total", "min", "max")] == [count, total, low, high]
        assert got[name]["std"] == (None if count == 1 else pytest.approx(std))


@pytest.mark.parametrize("run_name", [name for name in RUNS.split() if name != "flat"])
def test_self_time_subtracts_only_callees_on_the_same_thread(generated, run_name):
    calls = logged(generated / run_name)
    callees = calls[calls["name"] != "worker"]
    covered = callees.groupby(callees["path"].str.split(";").str[-2])["duration_ns"].sum()
    wanted = calls.groupby("name")["duration_ns"].sum().sub(covered, fill_value=0)
    assert {name: got["self"] for name, got in rows(generated / run_name / "wall_clock.json").items()} == dict(wanted)


@pytest.mark.parametrize("run_name", ["mpi", "mpi_collapsed", "mpi_ranks_only"])
def test_ranks_stay_apart(generated, run_name):
    profile = flatstat.profile(generated / run_name / "wall_clock.json", by="name,rank")
    wanted = logged(generated / run_name).groupby(["name", "rank"])["duration_ns"].sum()
    assert {(got["name"], got["rank"]): got["total"] for got in profile.rows} == dict(wanted)


def test_padded_thread_markers(generated):
    profile = flatstat.profile(generated / "threads12/wall_clock.json", by="thread")
    assert {got["thread"] for got in profile.rows} == {str(thread) for thread in range(len(profile.rows))}
    assert len(profile.rows) >= 12


def test_timeline_mode_gives_exact_percentiles(generated):
    got = rows(generated / "timeline/wall_clock.json")
    for name, durations in logged(generated / "timeline").groupby("name")["duration_ns"]:
        assert got[name]["p84"] == pytest.approx(np.percentile(durations, 84))


def test_flat_mode_has_no_self_time(generated, shared):
    for path in (generated / "flat/wall_clock.json", shared / "corpus/timemory/public/tutorial-trace-wall.tree.json"):
        assert {got["self"] for got in rows(path).values()} == {None}
        assert "flat_profile" in codes(path)


def test_line_tracer(shared):
    path = shared / "corpus/timemory/public/tutorial-trace-wall.tree.json"
    busiest = max(rows(path).values(), key=lambda got: got["count"])
    assert (busiest["count"], busiest["min"], busiest["p50"]) == (21892, None, None)
    assert max(got["total"] for got in rows(path).values()) < 1e9
    assert "unfinished_timers" in codes(path)


def test_components_and_units_stay_apart(generated):
    steps = {got["component"]: got for got in flatstat.profile(generated / "serial", include="^step$").rows}
    assert {component: got["unit"] for component, got in steps.items()} == {
        "wall_clock": "ns",
        "cpu_util": "%",
        "trip_count": "",
        "read_char": "MB",
        "read_char/read_rate": "MB/sec",
        "current_peak_rss/start peak rss": "MB",
        "current_peak_rss/stop peak rss": "MB",
    }
    assert (steps["read_char"]["total"], steps["read_char"]["min"]) == (0.010652, None)
    assert (steps["cpu_util"]["mean"], steps["cpu_util"]["self"]) == (pytest.approx(175.7815246), None)


def test_a_gpu_counter_belongs_to_a_kernel(shared):
    (got,) = flatstat.profile(next(shared.glob("corpus/timemory/public/rocprof-device-*.json")), kind="kernel").rows
    assert got["p50"] == pytest.approx(99.65956)


def test_the_pre_release_tree_is_refused(shared):
    with pytest.raises(FlatstatError, match="pre-release"):
        flatstat.profile(shared / "corpus/timemory/public/hatchet-prerelease-wall.tree.json")


def test_a_flame_graph_is_known_by_its_content(generated, tmp_path):
    with pytest.raises(CompanionFileError, match="flame graph"):
        flatstat.profile(shutil.copy(generated / "serial/wall_clock.flamegraph.json", tmp_path / "trace.json"))


def test_a_chrome_trace_with_sorted_keys_is_no_flame_graph(tmp_path):
    event = {"dur": 2.0, "name": "main", "ph": "X", "pid": 1, "tid": 0, "ts": 0.0}
    (tmp_path / "a.json").write_text(json.dumps({"traceEvents": [event]}))
    assert rows(tmp_path / "a.json")["main"]["total"] == 2000


@pytest.mark.parametrize("top", ["timemory", "omnitrace", "rocprofiler-systems"])
@pytest.mark.parametrize("key", ["metadata", "functions"])
def test_companions(tmp_path, top, key):
    (tmp_path / "a.json").write_text(json.dumps({top: {key: {"mpi": []}}}))
    with pytest.raises(CompanionFileError, match=f"{key} file"):
        flatstat.profile(tmp_path / "a.json")


def test_two_calls_are_recovered_in_a_later_product(write):
    path = write([row("|0>>> f", 0, [1, 3])], top="rocprofiler-systems", unit_repr="s")
    assert (rows(path)["f"]["p50"], rows(path)["f"]["std"]) == (2e9, pytest.approx(math.sqrt(2) * 1e9))


def test_timemory_3_0_has_no_component_key_and_no_stats(tmp_path):
    graph = [{"prefix": ">>> f", "depth": 0, "entry": {"laps": 4, "repr_data": 2.0}}]
    ranks = [{"rank": rank, "type": "wall", "unit_repr": "sec", "graph": graph} for rank in range(2)]
    (tmp_path / "wall.json").write_text(json.dumps({"timemory": {"ranks": ranks}}))
    got = rows(tmp_path / "wall.json")["f"]
    assert (got["count"], got["total"], got["min"], got["std"]) == (8, 4e9, None, None)


def test_arrays_of_counters(write):
    graph = [{"prefix": ">>> f", "depth": 0, "entry": {"laps": 2, "repr_data": [10, 30]}, "stats": {}}]
    path = write(graph, key="papi_array", type=["PAPI_TOT_CYC", "PAPI_TOT_INS"], unit_repr=["", ""])
    totals = {got["component"]: got["total"] for got in flatstat.profile(path).rows}
    assert totals == {"papi_array/PAPI_TOT_CYC": 10, "papi_array/PAPI_TOT_INS": 30}


def test_samples_are_not_calls(write):
    path = write([row(">>> f", 0, [10, 10])], key="sampling_wall_clock")
    got = rows(path, estimate=True)["f"]
    assert (got["total"], got["min"], got["p50"]) == (20_000, None, None)
    assert "sampled_profile" in codes(path)


def test_merged_threads_leave_self_time_unknown(write):
    path = write([row(">>> parallel", 0, [5]), row(">>> |_worker", 1, [4, 4])], thread_count=3)
    assert rows(path)["parallel"]["self"] is None
    assert "merged_threads" in codes(path)


def test_numbers_that_are_not_finite(write):
    path = write([row(">>> f", 0, [2, 2, 2], stddev=math.nan), row(">>> |_g", 1, [math.inf])])
    assert {name: (got["self"], got["std"]) for name, got in rows(path).items()} == {"f": (6000, 0)}
    assert "not_finite" in codes(path)


def test_each_file_is_a_process_and_both_layouts_count_once(write, tmp_path):
    for name in ("wall-0.json", "wall-0.tree.json", "wall-1.json"):
        write([row("|0>>> f", 0, [1, 2, 3])], name)
    assert {got["rank"]: got["count"] for got in flatstat.profile(tmp_path, by="rank").rows} == {0: 3, 1: 3}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:3000], "cut short"),
        (lambda text: text.replace('"laps"', '"spal"'), "lacks the key 'laps'"),
        (lambda text: text.replace('"depth": 1', '"depth": null'), "wrong type"),
        (lambda text: text.replace('"depth": 1', '"depth": 5000'), "deeper than 4,096"),
        (lambda text: text.replace('"graph": [', '"graph": ' + "[" * 100_000), "call tree is deeper"),
    ],
)
def test_damage_is_named(samples, tmp_path, damage, cause):
    (tmp_path / "a.json").write_text(damage((samples / "wall_clock.json").read_text()))
    with pytest.raises(FlatstatError, match=f"a.json: .*{cause}"):
        flatstat.profile(tmp_path / "a.json")


def test_the_size_limit_applies_after_decompression(samples, tmp_path, monkeypatch):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + (samples / "wall_clock.json").read_bytes()))
    assert rows(tmp_path / "a.gz") == rows(samples / "wall_clock.json")
    monkeypatch.setattr(timemory, "MAX_BYTES", 5000)
    with pytest.raises(FlatstatError, match="the limit"):
        flatstat.profile(tmp_path / "a.gz")


def test_exact_looks_again_at_a_timeline(write):
    values = np.random.default_rng(0).lognormal(3, 1, 300)
    path = write([row(">>> f", 0, [value]) for value in values.tolist()])
    got = rows(path, sketch_size=8, exact=True)["f"]
    assert [got["p16"], got["p84"]] == pytest.approx(np.percentile(values * 1000, [16, 84]), abs=1)


def test_the_copies_of_a_device_take_no_time_from_the_host(write):
    graph = [row(">>> main", 0, [100]), row(">>> |_hipMemcpyAsync", 1, [10]), row(">>> |_CopyHostToDevice", 1, [30])]
    graph += [row(">>> |_MEMORY_COPY_DEVICE_TO_HOST", 1, [20]), row(">>> |_FillBuffer", 1, [5])]
    found = rows(write([*graph, row(">>>   |_memset", 2, [4])]), by="name,kind")
    assert {name for name in found if found[name]["kind"] == "copy"} == {
        "CopyHostToDevice",
        "MEMORY_COPY_DEVICE_TO_HOST",
    }
    assert found["main"]["self"] == 85_000
