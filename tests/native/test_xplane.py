import gzip
import json

import numpy as np
import pandas as pd
import pytest
from tracing import column, complete
from xplanes import Space, training

import flatstat
from flatstat._formats import xplane


@pytest.fixture
def path(tmp_path):
    return training().save(tmp_path / "node_6003.xplane.pb")


def codes(*inputs, **options):
    return {notice.code for notice in flatstat.profile(*inputs, **options).notices}


def test_the_plane_tells_a_kernel_from_its_launch_and_derived_lines_are_left_out(path):
    assert column("total", path, by="name,kind,device,rank") == {
        ("gemm", "kernel", "3", 0): 80,
        ("MemcpyH2D", "copy", "3", 0): 5,
        ("gemm", "api", "", 0): 20,
        ("MemcpyH2D", "api", "", 0): 7,
        ("train", "host", "", 0): 180,
        ("$model.py:9 loss", "host", "", 0): 160,
        ("MatMul", "host", "", 0): 80,
    }
    assert codes(path) == {"derived_lines"}
    assert column("total", path, by="name,kind", category="xla ops") == {("gemm", "overlay"): 80}


def test_launches_and_arguments(path):
    assert column("total", path, kind="kernel", metric="launch-delay") == {"gemm": (1150 - 1020) + (1350 - 1120)}
    keys = "launcher,launcher-arg:input_shapes,arg:grid_size,arg:stream,arg:occupancy"
    shared = ("MatMul", "(float[8,8])", "(256,2,1)", "7")
    assert column("total", path, kind="kernel", by=keys) == {(*shared, "0.1"): 30, (*shared, ""): 50}
    assert column("max", path, kind="kernel", metric="arg:grid_size") == {"gemm": 512}
    assert column("total", path, kind="copy", metric="arg:bytes") == {"MemcpyH2D": 4096}


def test_the_hosts_markers_are_steps_unless_others_are_named(path):
    assert column("total", path, kind="kernel,copy", by="step") == {"train": 80, "": 5}
    assert column("total", path, kind="kernel,copy", by="step", step="MatMul") == {"MatMul": 80, "": 5}


def test_the_steps_of_a_gpu_reach_back_to_their_launches(tmp_path):
    space = training()
    for plane in space.message.planes:
        for entry in plane.stat_metadata:
            entry.value.name = entry.value.name.replace("step_num", "other")
    space.line("/device:GPU:3", "Steps", timestamp=1000).event("7", 150, 30, group_id=0).event("8", 350, 50, group_id=1)
    path = space.save(tmp_path / "tf.xplane.pb")
    assert column("total", path, kind="kernel", by="step") == {"7": 30, "8": 50}
    assert column("total", path, kind="kernel", by="step", step="train") == {"train": 80}


def test_a_tpu(tmp_path):
    space = Space().line("/device:TPU:0", "Steps").event("1", 0, 50).event("2", 50, 50)
    space.line("/device:TPU:0", "XLA Modules").event("jit_f", 0, 100)
    space.line("/device:TPU:0", "XLA Ops").event("%while.1 = while(...)", 10, 80, "while.1")
    space.event("%fusion.2 = f32[8] fusion(...)", 10.4, 20.2, "fusion.2", {"flops": 64})
    path = space.event("%fusion.2 = f32[8] fusion(...)", 60, 10, "fusion.2").save(tmp_path / "tpu.xplane.pb")
    assert column("total", path, by="name,kind") == {("fusion.2", "kernel"): 31, ("while.1", "overlay"): 80}
    assert column("total", path, by="step", kind="kernel", metric="arg:flops") == {"1": 64, "2": 64}


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_many_events_in_any_order_agree_with_numpy(tmp_path, monkeypatch, is_shuffled):
    random = np.random.default_rng(1)
    inner = random.integers(1, 900, 20_000)
    space = Space().line("/host:CPU", "main", timestamp=1_700_000_000 * 10**9).event("outer", 0, 0).event("inner", 0, 0)
    line = space.message.planes[0].lines[0]
    del line.events[:]
    calls = [(name, at * 1000, length + 50 - name) for at, length in enumerate(inner.tolist()) for name in (0, 3)]
    for name, start, length in random.permutation(calls).tolist() if is_shuffled else calls:
        line.events.add(metadata_id=name, offset_ps=start * 1000, duration_ps=length * 1000)
    path = space.save(tmp_path / "a.xplane.pb")
    monkeypatch.setattr(xplane, "_SMALL_FILE", 0)
    assert column("self", path, jobs=2) == {"outer": 3 * len(inner), "inner": (inner + 47).sum()}


def test_a_parent_that_follows_its_child(tmp_path):
    path = Space().line("/host:CPU", "main").event("inner", 5, 2).event("outer", 5, 9).save(tmp_path / "a.xplane.pb")
    assert column("self", path) == {"outer": 7, "inner": 2}


def test_compressed_through_a_pipe(path, run_json):
    packed = path.with_suffix(".gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    with packed.open("rb") as pipe:
        assert run_json("-", "--by", "name,step", stdin=pipe)["rows"] == run_json(path, "--by", "name,step")["rows"]


def test_json_exports_are_deduplicated(path):
    calls = pd.concat(flatstat.read(path))
    events = [complete(call.name, call.start / 1000, call.duration / 1000) for call in calls.itertuples()]
    for name in ("node_6003.trace.json.gz", "perfetto_trace.json.gz"):
        path.with_name(name).write_bytes(gzip.compress(json.dumps({"traceEvents": events, "name": name}).encode()))
    assert column("count", path.parent, by="rank") == {0: 12}


def test_port_in_file_name_is_not_a_rank(path):
    Space().line("/host:CPU", "main").event("more", 900, 1).save(path.with_name("other_6003.xplane.pb"))
    assert column("count", path.parent, by="rank") == {0: 12, 1: 1}


def test_a_cut_file_keeps_its_whole_planes_or_says_that_the_names_are_lost(path):
    whole, first = path.read_bytes(), training().message.planes[0].ByteSize() + 3
    for size in range(20, len(whole), 13):
        path.write_bytes(whole[:size])
        if size < first:
            with pytest.raises(flatstat.FlatstatError, match=r"node_6003.*cut short before the names"):
                flatstat.profile(path)
        elif size > first:
            assert column("total", path, by="kind") == {"kernel": 80, "copy": 5}
            assert "truncated" in codes(path)
    assert "lost_planes" in codes(path)


def test_what_is_not_understood_is_said(tmp_path):
    space = Space().line("/host:CPU", "main").event("a", 0, 5).event("backward", 6, -1)
    space.message.planes[0].lines[0].events.add(num_occurrences=3, duration_ps=9)
    space.message.planes[0].lines[0].events.add(metadata_id=77, offset_ps=9000)
    space.message.warnings.append("Already too many activity events, dropped 12")
    assert codes(space.save(tmp_path / "a.pb")) == {
        "negative_duration",
        "untimed",
        "undefined_names",
        "profiler_errors",
    }


def test_damage_gives_rows_or_an_error(path):
    whole, random, outcomes = path.read_bytes(), np.random.default_rng(2), set()
    for _ in range(60):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(18, len(whole), 2)] = random.integers(0, 256, 2)
        path.write_bytes(damaged.tobytes())
        try:
            outcomes |= codes(path, by="name,step,arg:grid_size")
        except flatstat.FlatstatError as error:
            outcomes.add(type(error))
    assert "damaged_records" in outcomes


def test_keys_lists_every_argument(path):
    listed = {row["key"]: row["calls"] for row in flatstat.keys(path).rows}
    assert (listed["arg:occupancy"], listed["arg:grid_size"], listed["arg:stream"]) == (1, 4, 3)  # and 2 launches


def test_show_finds_the_argument_behind_a_spread(tmp_path):
    space = Space()
    line = space.line("/host:CPU", "main", timestamp=0)
    for call in range(200):
        rows = 10 if call * call % 7 < 2 else 1
        line.event("embed", 10_000 * call, 100 * rows + call % 5, mode="train", rows=rows)
    shown = flatstat.show(space.save(tmp_path / "host.xplane.pb"), name="embed")
    assert shown.rows[0]["key"] == "arg:rows"
