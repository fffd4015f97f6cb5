import json

import pandas as pd
import pytest
from tracing import INSTANT, Trace, assert_describes, by_name, column, complete, notices, save_json

import flatstat
from flatstat._io import sort


@pytest.fixture
def run_folder(tmp_path):
    """Two ranks whose clocks differ. Steps take 100 ns, and the call in step i takes i + 1."""
    for rank, origin in enumerate([1000, 10**12]):
        trace = Trace().call("main", origin, 1000)
        for step in reversed(range(10)):
            trace.call("step", origin + 100 * step, 99, track=1 + step % 2).call(
                "f", origin + 100 * step + 1, step + 1, track=1 + step % 2
            )
        trace.event(INSTANT, origin + 300, "ready", track=3).save(tmp_path / "run" / f"rank{rank}.proto")
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("keywords", "steps"),
    [
        ({"start": "0.25us"}, range(3, 10)),
        ({"start": "20%", "end": "500ns"}, range(2, 5)),
        ({"start": "ready"}, range(3, 10)),
        ({"end": "ready"}, range(3)),
        ({"skip_first": 4}, range(4, 10)),
        ({"skip_first": 4, "start": "10%", "end": "70%"}, range(4, 7)),
        ({"within": "^main$"}, range(0, 10, 2)),
    ],
)
def test_a_call_is_in_or_out_whole_and_keeps_its_self_time(run_folder, keywords, steps):
    rows = by_name(run_folder, **keywords)
    assert_describes(rows["f"], [step + 1 for step in steps] * 2)
    assert rows["step"]["self"] == 2 * sum(98 - step for step in steps)
    assert "main" not in rows


def test_what_a_selection_cuts_is_counted(run_folder):
    assert notices(run_folder, start="250ns")["window_edge"] == 4
    assert notices(run_folder, skip_first=2)["skipped_first"] == 12


def test_a_missing_marker_is_an_error(run_folder):
    with pytest.raises(flatstat.FlatstatError, match=r"rank\d.proto: --start steady: no call has this name"):
        flatstat.profile(run_folder, start="steady")


def test_a_window_on_a_pipe(run, run_folder):
    with (run_folder / "rank0.proto").open("rb") as pipe:
        rows = json.loads(run("-", "--start", "50%", "--include", "^f$", "--format", "json", stdin=pipe).stdout)["rows"]
    assert_describes(rows[0], range(6, 11))


def test_drift_over_time_is_in_order_of_time(run_folder):
    assert list(column("max", run_folder, by="time:400ns", include="^f$").items()) == [(0, 4), (400, 8), (800, 10)]


def test_arguments_as_keys_and_as_the_metric(tmp_path):
    events = [
        complete("copy", index, 1, args={"bytes": size, "dims": [[1, size]]}) for index, size in enumerate([8, 8, "24"])
    ]
    path = save_json(tmp_path / "t.json", [*events, complete("copy", 5, 1), complete("other", 7, 1)])
    assert column("count", path, by="arg:dims", include="copy") == {"[[1,8]]": 2, '[[1,"24"]]': 1, "": 1}
    assert notices(path, by="arg:dims", include="copy") == {"no_argument": 1}
    (row,) = flatstat.profile(path, metric="arg:bytes").rows
    assert_describes(row, [8, 8, 24])
    assert (row["unit"], row["self"]) == ("bytes", None)
    assert notices(path, metric="arg:bytes", include="copy") == {"no_value": 1}


@pytest.fixture
def launches(tmp_path):
    """Two processes that use the same ids."""
    trace = Trace()
    for pid in 1, 2:
        trace.packet(track_descriptor={"uuid": pid, "process": {"pid": pid}})
        trace.packet(track_descriptor={"uuid": 20 + pid, "parent_uuid": pid, "name": "queue"})
        trace.thread(10 + pid, pid)
    for pid, operator, delay in (1, "forward", 500), (2, "backward", 700):
        for index in range(300):
            time = 100 * index
            trace.call(operator, time, 50, 10 + pid).call("launch", time + 10, 9, 10 + pid, "hip_api", corr_id=index)
            trace.call("driver", time + 12, 2, 10 + pid, "hsa_api", corr_id=index)
            trace.call("kernel", time + 10 + delay + index, 5, 20 + pid, "kernel_dispatch", corr_id=index)
    return trace.call("kernel", 10**6, 5, 21, "kernel_dispatch", corr_id=999).save(tmp_path / "t.proto")


def test_kernels_find_their_launch_within_their_process(launches, monkeypatch):
    monkeypatch.setattr(sort, "RUN_BYTES", 5000)
    monkeypatch.setattr(sort, "_BLOCK", 256)
    assert column("count", launches, by="launcher", kind="kernel") == {"forward": 300, "backward": 300, "": 1}
    profile = flatstat.profile(launches, metric="launch-delay", by="name,launcher")
    assert [row["launcher"] for row in profile.rows] == ["backward", "forward"]
    assert_describes(profile.rows[0], range(700, 1000))
    assert_describes(profile.rows[1], range(500, 800))
    assert {notice.code: notice.count for notice in profile.notices} == {"no_launch": 1}


def test_an_id_that_two_processes_use_in_fused_json_is_not_guessed(tmp_path):
    calls = [complete("launch", pid, 1, pid=pid, cat="cuda_runtime", args={"correlation": 1}) for pid in (100, 200)]
    path = save_json(tmp_path / "t", [*calls, complete("k", 210, 1, pid=0, cat="kernel", args={"correlation": 1})])
    assert notices(path, metric="launch-delay") == {"no_launch": 1, "none_selected": 1}


def test_a_sentinel_is_no_number(tmp_path):
    path = save_json(
        tmp_path / "t", [complete("f", time, 1, args={"v": v}) for time, v in enumerate([1e308, 1e308, 2])]
    )
    assert (column("total", path, metric="arg:v"), notices(path, metric="arg:v")) == ({"f": 2}, {"no_value": 2})


def test_within_follows_a_launch_to_its_kernel(launches):
    assert column("count", launches, within="back") == {"launch": 300, "driver": 300, "kernel": 300}


def test_launch_delays_of_a_real_pytorch_trace_agree_with_pandas(shared):
    import gzip

    path = shared / "corpus/json/kineto_cuda_h100_bert.json.gz"
    events = pd.json_normalize(json.loads(gzip.decompress(path.read_bytes()))["traceEvents"])
    calls = events[events.cat.isin(["cuda_runtime", "cuda_driver"])].groupby("args.correlation").ts.min()
    kernels = events[events.cat == "kernel"]
    delays = 1000 * (kernels.ts - kernels["args.correlation"].map(calls))
    (row,) = flatstat.profile(path, metric="launch-delay", by="kind", kind="kernel").rows
    assert (row["count"], row["p50"]) == (len(kernels), pytest.approx(delays.median(), abs=1))
