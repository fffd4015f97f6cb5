import shutil

import pandas as pd
import pytest
from profiler_databases import EPOCH, alter, arguments, ascend, notices, table
from tracing import complete, save_json

import flatstat


@pytest.fixture
def path(tmp_path):
    return ascend(tmp_path / "ascend_pytorch_profiler.db")


def test_no_time_is_counted_twice(path):
    profile = flatstat.profile(path, by="name,category,kind")
    assert table(profile, "count", "total", "self") == {
        ("MatMulV2_1", "kernel", "kernel"): (2, 154, 154),  # one text under two ids
        ("MEMCPY_ASYNC", "memcpy", "copy"): (1, 20, 20),
        ("hcom_allReduce_", "collective", "comm"): (2, 240, 240),  # one of them has the type N/A
        ("launch", "node", "api"): (2, 20, 20),
        ("aclrtMemcpyAsync", "acl", "api"): (1, 40, 15),
        ("MemCopy", "runtime", "api"): (1, 25, 25),
        ("aten::mm", "op", "host"): (1, 90, 20),
        ("aclnnMm", "op", "host"): (1, 60, 50),
        ("HcclAllreduce", "op", "host"): (1, 30, 30),
        ("Enqueue", "queue", "host"): (1, 20, 20),
        ("train.py(7): step", "trace", "host"): (1, 600, 425),
        ("forward", "mstx", "range"): (1, 145, 55),
    }
    assert table(flatstat.profile(path, by="thread", kind="host,range"), "self") == {"77": 600}
    assert notices(profile)["ascend_tasks"] == 4
    assert notices(profile)["marks"] == 1


def test_times_stored_as_text_keep_every_digit(path):
    assert list(pd.concat(flatstat.read(path, include="aten::mm"))["start"]) == [EPOCH + 10]


def test_the_steps_of_collectives_are_read_on_request(path):
    steps = flatstat.profile(path, by="name,kind", category="communication_task")
    assert table(steps, "count", "total", "self") == {("Memcpy", "comm"): (2, 290, 290)}
    sizes = flatstat.profile(path, by="name", category="communication_task", metric="arg:bytes")
    assert table(sizes) == {"Memcpy": (2, 768)}


def test_the_device_side_of_a_range_is_read_on_request(path):
    rows = table(flatstat.profile(path, category=["mstx", "mstx_device"]), "total")
    assert rows == {("forward", "mstx"): 145, ("forward", "mstx_device"): 180}


def test_the_launch_chain_leads_from_a_task_to_its_operator(path):
    delays = flatstat.profile(path, by="name,launcher", metric="launch-delay", kind=["kernel", "comm"])
    assert table(delays) == {("MatMulV2_1", "aclnnMm"): (2, 100 + 210), ("hcom_allReduce_", "HcclAllreduce"): (1, 50)}


def test_without_pytorch_a_range_is_the_launcher(path):
    alter(path, "DROP TABLE PYTORCH_API; UPDATE MSTX_EVENTS SET globalTid = globalTid + 1, endNs = endNs + 100")
    assert table(flatstat.profile(path, by="launcher", kind="kernel")) == {"forward": (2, 154)}


def test_arguments(path):
    expected = {"op_type": ["MatMulV2"], "blocks": ["24", "8"], "blockDim": ["24", "8"], "stream": ["2"]}
    assert arguments(path, expected, kind="kernel") == expected
    assert table(flatstat.profile(path, by="arg:input_shapes", kind="kernel"))["2,3;3,4"] == (1, 101)
    sizes = flatstat.profile(path, by="name", metric="arg:bytes")
    assert table(sizes, "total") == {"MEMCPY_ASYNC": 4096, "hcom_allReduce_": 440}
    assert list(table(flatstat.profile(path, by="arg:input_shapes", include="aten::mm"))) == ["2,3;3,4"]


def test_the_rank_is_the_one_that_the_file_states(path):
    assert list(table(flatstat.profile(path, by="rank"))) == [3]


def test_a_mark_can_start_the_selection(path):
    assert list(table(flatstat.profile(path, by="name", start="ready", category="op"))) == ["HcclAllreduce"]


def test_a_task_that_a_graph_replays_counts_each_time(path):
    alter(path, "INSERT INTO TASK SELECT startNs + 999, endNs + 999, 1, 2, 1, 10, 77, 1 FROM TASK WHERE rowid = 1")
    assert table(flatstat.profile(path, by="name", kind="kernel")) == {"MatMulV2_1": (3, 255)}


def test_the_other_exports_of_a_run_are_not_added_to_it(tmp_path):
    folder = tmp_path / "worker_ascend_pt/ASCEND_PROFILER_OUTPUT"
    raw = tmp_path / "worker_ascend_pt/PROF_000001_20250109"
    folder.mkdir(parents=True)
    raw.mkdir()
    shutil.copy(ascend(folder / "ascend_pytorch_profiler_3.db"), raw / "msprof_20250109.db")
    [calls] = flatstat.read(raw, include="MatMul", kind="kernel")
    events = [
        complete(call.name, f"{call.start // 1000}.{call.start % 1000:03}", call.duration / 1000)
        for call in calls.itertuples()
    ]
    save_json(folder / "trace_view.json", events)
    (raw / "mindstudio_profiler_output").mkdir()
    shutil.copy(folder / "trace_view.json", raw / "mindstudio_profiler_output/msprof_20250109.json")
    assert table(flatstat.profile(raw, by="name", include="MatMul")) == {"MatMulV2_1": (2, 154)}
    assert table(flatstat.profile(tmp_path, by="name", include="MatMul")) == {"MatMulV2_1": (2, 154)}


def test_real_operator_types_agree_with_msprof_analyze(shared):
    folder = shared / "corpus/ascend/level2"
    expected = pd.read_csv(folder / "expected/ComputeOpSum_rank_stats_by_optype.csv")
    by = "arg:op_type,arg:task_type,rank"
    profile = flatstat.profile(sorted(folder.glob("*.db")), by=by, kind="kernel", percentiles=[25, 50, 75], unit="us")
    rows = table(profile, "count", "p25", "p50", "p75", "total")
    assert len(rows) == len(expected)
    for row in expected.to_dict("records"):
        wanted = [row[column] for column in ("Count", "Q1(Us)", "Median(Us)", "Q3(Us)", "Sum(Us)")]
        assert rows[row["OpType"], row["TaskType"], row["Rank"]] == pytest.approx(wanted, abs=0.01)


def test_every_real_kernel_and_collective_reaches_an_operator(shared):
    path = shared / "corpus/ascend/level2/ascend_pytorch_profiler_0.db"
    operators = table(flatstat.profile(path, by="name", category="op"))
    launchers = table(flatstat.profile(path, by="launcher", kind=["kernel", "comm"]), "count")
    assert sum(launchers.values()) == 187 + 4
    assert launchers.keys() <= operators.keys()
    assert table(flatstat.profile(path, by="kind", kind="copy")) == {"copy": (24, 913880)}


def test_an_early_real_schema_is_read(shared):
    rows = table(flatstat.profile(shared / "corpus/ascend/msprof_0.db", by="kind"), "count")
    assert rows == {"kernel": 11, "api": 4, "range": 13}


def test_a_category_is_asked_for_in_any_letter_case(path):
    assert table(flatstat.profile(path, by="name", category="Communication_Task")) == {"Memcpy": (2, 290)}


def test_a_range_that_another_thread_ends_encloses_nothing(path):
    alter(path, "ALTER TABLE MSTX_EVENTS ADD endGlobalTid; UPDATE MSTX_EVENTS SET endGlobalTid = globalTid")
    assert table(flatstat.profile(path, by="parent", include="aten::mm"), "count") == {"forward": 1}
    alter(path, "UPDATE MSTX_EVENTS SET endGlobalTid = globalTid + 1")
    assert table(flatstat.profile(path, by="parent", include="aten::mm"), "count") == {"": 1}


def test_ranks_that_share_a_database_are_counted_in_a_notice(path):
    assert "merged_ranks_ascend" not in notices(flatstat.profile(path))
    alter(path, "INSERT INTO RANK_DEVICE_MAP VALUES (4, 2)")
    assert notices(flatstat.profile(path))["merged_ranks_ascend"] == 2


@pytest.mark.parametrize("columns", [("inputShapes", "inputDtypes"), ("inputDtypes", "inputShapes")])
def test_an_operators_shapes_and_types_are_found_in_either_column(path, columns):
    alter(
        path,
        "ALTER TABLE PYTORCH_API ADD inputDtypes; "
        "INSERT INTO STRING_IDS VALUES (900, '2,3;\r\n3,4'), (901, 'float;\r\nint'); "
        "UPDATE PYTORCH_API SET {} = 900, {} = 901 WHERE inputShapes NOT NULL".format(*columns),
    )
    profile = flatstat.profile(path, by="arg:input_shapes,arg:input_types", include="aten::mm")
    assert list(table(profile)) == [("2,3;3,4", "float;int")]
