"""The samples of counters, against numpy and Perfetto's trace processor."""

import os
import re

import numpy as np
import pytest
from profiler_databases import EPOCH, alter, rocpd
from tracing import BEGIN, END, Trace, by_name, column, complete, notices, save_json

import flatstat
from flatstat._io import sort

WATTS = np.random.default_rng(0).normal(300, 40, 50)
PROTOBUF = {  # the unit of each counter, its values in time order, and the nanoseconds that each but the last held
    "power": ("W", WATTS, [10] * 49),
    "memory": ("bytes", [-1024, 2048, 0], [10, 10]),
    "faults": ("count", [3, 7, 5], [10, 10]),  # the sum starts again with the sequence's state
    "thread_time": ("ns", [4000, 9000], [890]),
}
JSON = {
    "memory used": ("", [10, -4, 70.5], [1000, 1000]),
    "memory free": ("", [90, 1000], [2000]),
    "load id: 7 cpu": ("", [0.25], []),
}


def protobuf(path):
    trace = Trace()
    trace.packet(sequence_flags=1, trace_packet_defaults={"track_event_defaults": {"extra_counter_track_uuids": [5]}})
    trace.thread(1)
    for uuid, name, counter in [
        (2, "power", {"unit_name": "W"}),
        (3, "memory", {"unit": 3, "unit_multiplier": 1024}),
        (4, "faults", {"unit": 2, "is_incremental": True}),
        (5, None, {"type": 1, "unit_multiplier": 1000, "is_incremental": True}),
    ]:
        trace.packet(track_descriptor={"uuid": uuid, "parent_uuid": 1, "name": name, "counter": counter})

    def sample(uuid, time, value, **more):
        field = "counter_value" if isinstance(value, int) else "double_counter_value"
        trace.packet(timestamp=time, track_event={"type": 4, "track_uuid": uuid, field: value}, **more)

    for kind, time, value in (BEGIN, 10, 4), (END, 900, 5):
        event = {"type": kind, "track_uuid": 1, "name": "work", "extra_counter_values": [value]}
        trace.packet(timestamp=time, track_event=event)
    for index, value in enumerate(WATTS.tolist()):
        sample(2, 100 + 10 * index, value)
    for uuid, time, value in (3, 50, 2), (3, 40, -1), (3, 60, 0), (4, 20, 3), (4, 30, 4):
        sample(uuid, time, value)
    sample(4, 40, 5, sequence_flags=1)
    return trace.save(path / "trace.pftrace")


def counter(name, time, values, **more):
    return {"ph": "C", "name": name, "pid": 1, "tid": 1, "ts": time, "args": values, **more}


def chrome(path):
    samples = [counter("memory", 0, {"used": 10, "free": 90}), counter("memory", 2, {"used": "70.5", "free": 1e3})]
    samples += [counter("memory", 1, {"used": -4}), counter("load", 1, {"cpu": 0.25}, id="7")]
    return save_json(path / "trace.json", [complete("work", 0, 9), *samples])


@pytest.mark.parametrize("engine", [None, "perfetto"])
@pytest.mark.parametrize(("write", "expected"), [(protobuf, PROTOBUF), (chrome, JSON)])
def test_each_counter_is_a_row_in_its_own_unit(tmp_path, write, expected, engine):
    if engine and not os.environ.get("TRACE_PROCESSOR"):
        pytest.skip("TRACE_PROCESSOR is not set")
    path = write(tmp_path)
    rows = by_name(path, kind="counter", engine=engine)
    assert rows.keys() == expected.keys()
    for name, (unit, values, times) in expected.items():
        actual = [rows[name][each] for each in ("count", "min", "mean", "p16", "p99", "max")]
        mean = np.average(values[:-1], weights=times) if times else values[0]
        percentiles = np.percentile(np.repeat(values, [*times, 1]), [16, 99, 100])
        assert actual == pytest.approx([len(values), min(values), mean, *percentiles])
        assert [rows[name][each] for each in ("unit", "self", "percent")] == [unit, None, None]
    assert list(by_name(path, engine=engine)) == ["work"]
    assert notices(path, engine=engine) == {"counter_samples": sum(len(values) for _, values, _ in expected.values())}


def test_what_is_no_sample_is_counted(tmp_path):
    events = [counter("c", 0, {"a": 1, "b": "high", "c": None, "d": "NaN"}), counter("c", None, {"a": 2})]
    path = save_json(tmp_path / "t.json", events)
    assert column("count", path, kind="counter") == {"c a": 1}
    assert notices(path, kind="counter") == {"invalid_samples": 3, "no_value": 1}


def test_samples_share_the_time_and_the_steps_of_the_calls(tmp_path):
    steps = [complete(f"ProfilerStep#{n}", 1000 * n, 1000, cat="user_annotation") for n in (1, 2)]
    samples = [counter("power", time, {"W": time}) for time in (500, 1100, 1200, 2100)]
    path = save_json(tmp_path / "t.json", steps + samples)
    assert column("max", path, kind="counter", by="step") == {"": 500, "ProfilerStep#1": 1200, "ProfilerStep#2": 2100}
    assert column("count", path, kind="counter", by="time:1ms") == {-1_000_000: 1, 0: 2, 1_000_000: 1}
    assert column("min", path, kind="counter", start="50%") == {"power W": 1200}  # it holds at the window's start
    assert column("min", path, kind="counter", within="Step#1") == {"power W": 1100}
    assert column("min", path, kind="counter", skip_first=2, by="path") == {"power W": 1200}
    alone = save_json(tmp_path / "alone.json", samples)
    assert column("min", alone, kind="counter", start="50%") == {"power W": 1200}


def test_counters_are_saved_compared_and_drawn(tmp_path, run):
    path = protobuf(tmp_path)
    profile = flatstat.profile(path, kind="counter")
    profile.write(tmp_path / "saved.flatstat")
    assert by_name(tmp_path / "saved.flatstat")["power"] == pytest.approx(by_name(path, kind="counter")["power"])
    (line,) = [line.split() for line in repr(profile).splitlines() if line.startswith("power")]
    assert line[:4] == ["power", "W", "50", f"{WATTS[:-1].mean():.0f}"]
    assert "power" in run("diff", path, tmp_path / "saved.flatstat", "--kind", "counter", "--top", 0).stdout


def test_many_cores_do_not_crowd_out_a_gpu(tmp_path):
    events = [counter(f"CPU {core}", 0, {"MHz": 2400}) for core in range(99)] + [counter("GPU", 0, {"W": 70})]
    text = repr(flatstat.profile(save_json(tmp_path / "t.json", events), kind="counter"))
    assert text.index("CPU 2 ") < text.index("CPU 10 ") < text.index("GPU W") < text.index("68 of 100 rows left out")


@pytest.mark.parametrize(
    "keywords", [{"kind": "counter,kernel"}, {"kind": "counter", "metric": "self"}, {"metric": "value"}]
)
def test_values_and_durations_are_never_mixed(tmp_path, keywords):
    with pytest.raises(flatstat.UsageError, match="--kind counter"):
        flatstat.profile(chrome(tmp_path), **keywords)


def test_an_input_without_counters_says_what_to_record(samples):
    profile = flatstat.profile(samples / "analysis.db", kind="counter")
    assert not profile.rows
    assert any("no counter was found" in notice.message for notice in profile.notices)


@pytest.mark.parametrize("schema", [3, 4])
def test_rocpd_has_a_row_for_each_counter_of_each_gpu(tmp_path, schema):
    """As rocprofiler-systems writes them, several values and samples share one event. Event 5 is a dispatch."""
    time = EPOCH + 500 if schema == 3 else 0
    script = f"""
        CREATE TABLE rocpd_info_pmc_a1 (id INTEGER PRIMARY KEY, pid, agent_id, name, units);
        CREATE TABLE rocpd_pmc_event_a1 (id INTEGER PRIMARY KEY, event_id, pmc_id, value);
        INSERT INTO rocpd_info_agent_a1 VALUES (3, 'GPU', 3, 1, 'a1');
        INSERT INTO rocpd_info_pmc_a1 VALUES (1, 1, 2, 'power', 'W'), (2, 1, 3, 'power', 'W'), (3, 1, 0, 'rss', 'MB');
        INSERT INTO rocpd_sample_a1 VALUES (3, 1, {time}, 9, 'a1'), (4, 1, {time}, 10, 'a1');
        INSERT INTO rocpd_pmc_event_a1 (event_id, pmc_id, value)
            VALUES (9, 1, 100), (9, 2, 30), (9, 3, 1.5), (10, 1, 200), (5, 1, 7);
    """
    path = alter(rocpd(tmp_path / "rocpd.db", schema=schema), script)
    rows = by_name(path, kind="counter", by="name,device")
    assert {name: (row["device"], row["unit"], row["count"], row["p50"]) for name, row in rows.items()} == {
        "power [0]": ("2", "W", 2, 150),
        "power [1]": ("3", "W", 1, 30),
        "rss": ("", "MB", 1, 1.5),
    }
    assert notices(path, kind="counter")["unread_counters"] == 1
    assert notices(path)["counter_samples"] == 5


def write_series(path, name, samples):
    """`samples` are pairs of a time in nanoseconds and a value."""
    trace = Trace()
    trace.packet(sequence_flags=1, track_descriptor={"uuid": 2, "name": name, "counter": {}})
    for time, value in samples:
        trace.packet(timestamp=time, track_event={"type": 4, "track_uuid": 2, "double_counter_value": value})
    return trace.save(path)


@pytest.mark.parametrize("keywords", [{}, {"exact": True, "sketch_size": 16}])
def test_statistics_weigh_each_sample_by_its_hold_time(tmp_path, monkeypatch, keywords):
    monkeypatch.setattr(sort, "RUN_BYTES", 4000)
    rng, levels = np.random.default_rng(1), []
    for rank in range(2):
        values, times = rng.normal(rank, 3, 300), np.cumsum(rng.integers(1, 500, 300))
        write_series(
            tmp_path / f"rank{rank}.proto", "level", [(times[index], values[index]) for index in rng.permutation(300)]
        )
        levels += [np.repeat(values[:-1], np.diff(times)), values[-1:]]
    row, held = by_name(tmp_path, kind="counter", **keywords)["level"], np.concatenate(levels[::2])
    assert [row["count"], row["mean"], row["std"]] == pytest.approx([600, held.mean(), held.std()])
    assert [row["p1"], row["p50"], row["p84"]] == pytest.approx(np.percentile(np.concatenate(levels), [1, 50, 84]))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("CPU Memory Usage (S)", [8, 0, 4, 0], (3, 0, 4)),
        ("GPU Busy [0] (S)", [8, 0, 4, 0], (4, 0, 4)),
        ("GPU VALUBusy [0]", [8, 0, 4, 0], (2, 4, 6)),
        ("GPU VALUBusy [0]", [8, 0, 0, 0], (2, 0, 4)),  # the second dispatch measured 0
        ("GPU VALUBusy [0]", [8, 4, 0, 0], (2, 4, 6)),  # the dispatches overlap
    ],
)
def test_closing_zero_is_not_a_sample(tmp_path, name, values, expected):
    path = write_series(tmp_path / "t.proto", name, zip(range(1000, 5000, 1000), values, strict=True))
    row = by_name(path, kind="counter")[name]
    assert (row["count"], row["min"], row["mean"]) == expected


def test_comparison_of_counters_compares_levels(tmp_path):
    base = write_series(tmp_path / "base.proto", "memory", [(1000 * index, 100) for index in range(400)])
    new = write_series(tmp_path / "new.proto", "memory", [(1000 * index, 150) for index in range(100)])
    result = flatstat.compare(base, new, kind="counter", fail_on="p75:10%")
    assert (result.rows[0]["delta"], result.rows[0]["total_change"], result.passed) == (50, None, False)
    with pytest.raises(flatstat.UsageError, match="by level"):
        flatstat.compare(base, new, kind="counter", fail_on="total:10%")


@pytest.mark.parametrize("format", ["table", "github"])
def test_comparison_of_counters_shows_the_means(tmp_path, run, format):
    base, new = (write_series(tmp_path / f"{value}.proto", "memory", [(0, value), (9, 1)]) for value in (120, 180))
    text = run("diff", base, new, "--kind", "counter", "--format", format).stdout
    assert re.search(r"memory.*120.*180", text) and "total" not in text


def test_window_weighs_only_the_time_inside_it(tmp_path):
    path = write_series(tmp_path / "t.proto", "power", [(1000, 300), (10_000, 50), (20_000, 70), (21_000, 70)])
    assert column("mean", path, kind="counter", start="8us", end="12us") == {"power": (300 + 3 * 50) / 4}
