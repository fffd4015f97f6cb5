import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from profiler_databases import alter, arguments, notices, nsight, nsight_id, table, write

import flatstat

GEMM = "gemm<float>(float *)"
THREAD = nsight_id(500, 500)


@pytest.fixture
def path(tmp_path):
    return nsight(tmp_path / "report.sqlite")


def test_every_sort_of_call_has_its_kind_and_self_time(path):
    profile = flatstat.profile(path, by="name,category,kind")
    assert table(profile, "count", "total", "self") == {
        (GEMM, "kernel", "kernel"): (1, 100, 100),
        ("[CUDA memcpy Host-to-Device]", "memcpy", "copy"): (1, 40, 40),
        ("[CUDA memset]", "memset", "copy"): (1, 5, 5),
        ("cudaLaunchKernel", "cuda_runtime", "api"): (1, 50, 20),  # without its backtrace row
        ("cuLaunchKernel", "cuda_driver", "api"): (1, 30, 30),
        ("cudaMemcpy", "cuda_runtime", "api"): (1, 100, 90),
        ("ioctl", "osrt", "host"): (1, 10, 10),
        ("aten::mm", "nvtx", "range"): (1, 70, 20),
        ("registered", "nvtx", "range"): (1, 1000, 830),
    }
    assert notices(profile)["marks"] == 1


def test_labels(path):
    spans = pd.concat(flatstat.read(path)).set_index("name")
    assert list(spans.loc["ioctl", ["process", "thread"]]) == ["500", "main (500)"]
    assert list(spans.loc[GEMM, ["process", "track"]]) == ["500", "GPU 0 stream 7"]


def test_launches_are_matched_within_a_process(tmp_path):
    path = nsight(tmp_path / "two.sqlite", pids=(600, 500))
    alter(path, f"UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = start - 5 WHERE globalTid = {THREAD}")
    delays = flatstat.profile(path, by="process,rank,launcher", metric="launch-delay", kind="kernel")
    assert table(delays, "total") == {("500", 0, "aten::mm"): 305, ("600", 1, "aten::mm"): 100}


def test_a_shell_in_the_report_is_no_rank(tmp_path):
    path = nsight(tmp_path / "two.sqlite", pids=(500, 600))
    alter(path, f"INSERT INTO OSRT_API VALUES (0, 9, {nsight_id(400, 400)}, 6)")
    assert table(flatstat.profile(path, by="process,rank", category="osrt"), "total") == {
        ("400", 0): 9,
        ("500", 0): 10,
        ("600", 1): 10,
    }


def test_stated_ranks_are_used(path, tmp_path):
    alter(path, "UPDATE StringIds SET value = 'MPI Rank 12' WHERE value = 'main'")
    assert list(table(flatstat.profile(path, by="rank"))) == [12]
    two = nsight(tmp_path / "two.sqlite", pids=(500, 600))
    write(two, {"MPI_RANKS(globalTid, rank)": [(THREAD, 1), (nsight_id(600, 600), 0)]})
    assert set(table(flatstat.profile(two, by="process,rank"))) == {("500", 1), ("600", 0)}


def test_arguments(path):
    expected = {"grid_size": ["(512,2,1)"], "workgroup_size": ["(128,1,1)"], "grid": ["(4,2,1)"], "gridX": ["4"]}
    expected |= {"device": ["0"], "stream": ["7"], "shortName": ["gemm"]}
    assert arguments(path, expected, kind="kernel") == expected
    assert table(flatstat.profile(path, by="category", metric="arg:bytes"), "total") == {"memcpy": 4096, "memset": 64}
    assert list(table(flatstat.profile(path, by="arg:input_shapes", include="aten"))) == ["[[2, 3], [3, 4]]"]


def test_only_the_suffix_of_pytorch_is_removed(path):
    texts = ["aten::view, op_id = 314290", "decode, seq = 128", "my op_id = 4"]
    alter(path, "DELETE FROM NVTX_EVENTS")
    for text in texts:
        alter(path, f"INSERT INTO NVTX_EVENTS VALUES (0, 1, 60, '{text}', NULL, {THREAD}, NULL)")
    assert set(table(flatstat.profile(path, by="name", kind="range"))) == {"aten::view", *texts[1:]}


def test_a_range_that_never_ended_is_counted_as_lost(path):
    profile = flatstat.profile(alter(path, "UPDATE NVTX_EVENTS SET end = NULL WHERE textId = 5"), kind="range")
    assert list(table(profile)) == [("aten::mm", "nvtx")]
    assert [notice.count for notice in profile.notices if notice.lost] == [1]


def test_a_range_may_begin_before_the_session(path):
    alter(path, "UPDATE NVTX_EVENTS SET start = -500 WHERE textId = 5")
    spans = pd.concat(flatstat.read(path)).set_index("name")
    assert list(spans.loc["registered", ["start", "duration", "self"]]) == [-500, 1500, 1330]
    assert spans.loc[GEMM, "start"] == 200
    delays = flatstat.profile(path, by="launcher", metric="launch-delay", start="600ns")
    assert table(delays, "total") == {"aten::mm": 100, "registered": 10}


def test_a_range_that_another_thread_ends_encloses_nothing(path):
    alter(path, "UPDATE NVTX_EVENTS SET eventType = 60, endGlobalTid = globalTid + 1 WHERE textId = 5")
    assert table(flatstat.profile(path, by="name", include="registered"), "self") == {"registered": 1000}


def test_a_mark_can_start_the_selection(path):
    assert list(table(flatstat.profile(path, by="name", start="ready", kind="api"))) == ["cudaMemcpy"]


def test_graphs_and_mpi_are_read_and_other_timed_tables_are_named(path):
    graphs = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, deviceId, streamId, globalPid, graphId)"
    waits = [(600, 700, THREAD, 8, request) for request in range(3)]
    tables = {"MPI_START_WAIT_EVENTS(start, end, globalTid, textId, requestHandle)": waits}
    write(path, {graphs: [(500, 900, 0, 7, nsight_id(500), 2)], "VULKAN_API(start, end)": [(1, 2)], **tables})
    profile = flatstat.profile(path, by="name", category=["graph", "mpi"])
    assert table(profile) == {"[CUDA graph 2]": (1, 400), "MPI_Waitall": (1, 100)}
    assert notices(profile)["cuda_graphs"] == 1
    assert [n.count for n in profile.notices if "VULKAN_API" in n.message] == [1]


def test_a_real_report_of_two_processes_agrees_with_sql(shared):
    path = shared / "corpus/nsys/h100-2gpu.sqlite"
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        kernels, calls, ranges = (
            pd.read_sql(f"SELECT * FROM {name}", connection)
            for name in ("CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS")
        )
    calls["globalPid"] = calls["globalTid"] // 2**24 * 2**24
    launches = kernels.merge(calls, on=["globalPid", "correlationId"], suffixes=("_kernel", ""))
    launchers = []
    for call in launches.itertuples():
        around = ranges.globalTid.to_numpy() == call.globalTid
        around &= (ranges.start.to_numpy() <= call.start) & (ranges.end.to_numpy() >= call.end)
        innermost = max(around.nonzero()[0], key=ranges.start.to_numpy().__getitem__, default=None)
        launchers.append(None if innermost is None else ranges.text[innermost].split(", op_id")[0])
    expected = (launches.start_kernel - launches.start).groupby(pd.Series(launchers)).sum().to_dict()
    delays = table(flatstat.profile(path, by="launcher", metric="launch-delay", kind="kernel"), "total")
    assert {name: delays[name] for name in expected} == expected
    assert sum(delays.values()) == (launches.start_kernel - launches.start).sum()
    totals = table(flatstat.profile(path, by="category"))
    assert (totals["memcpy"], totals["cuda_runtime"]) == ((904, 1880842214), (5796, 1799142046))
    assert totals["nvtx"][0] == 16782


@pytest.mark.parametrize("suffix", [", seq = 7", ", stashed seq = 7", ", op_id = 9", ", seq = 7, op_id = 9"])
@pytest.mark.parametrize("cells", ["text = (SELECT value FROM StringIds WHERE id = 99)", "text = NULL, textId = 99"])
def test_each_suffix_of_pytorch_is_removed_wherever_the_text_is(path, suffix, cells):
    alter(path, f"INSERT INTO StringIds VALUES (99, 'aten::add{suffix}, sizes = [[2]]')")
    alter(path, f"UPDATE NVTX_EVENTS SET {cells} WHERE start = 90")
    profile = flatstat.profile(path, by="name,arg:input_shapes", include="aten")
    assert table(profile) == {("aten::add", "[[2]]"): (1, 70)}


def test_only_the_cuda_release_is_dropped_from_a_name(path):
    alter(path, "UPDATE StringIds SET value = 'cuCtxCreate_v3' WHERE value = 'cuLaunchKernel'")
    alter(path, "UPDATE StringIds SET value = 'cudaGetDeviceProperties_v2_v12000' WHERE value = 'cudaMemcpy_v3020'")
    names = {"cudaLaunchKernel", "cuCtxCreate_v3", "cudaGetDeviceProperties_v2"}
    assert set(table(flatstat.profile(path, by="name", kind="api"))) == names


def test_a_domain_is_shown_only_where_two_share_a_text(path):
    other = nsight_id(600, 600)  # this process numbers the same domains the other way round
    domains = [(THREAD, 1, "io"), (THREAD, 2, "solver"), (other, 1, "solver"), (other, 2, "io")]
    ranges = [(THREAD, 1, "step"), (other, 2, "step"), (THREAD, 2, "step"), (THREAD, 0, "step"), (THREAD, 3, "step")]
    ranges += [(THREAD, 1, "read"), (other, 2, "read"), (THREAD, 2, "registered"), (THREAD, 1, None)]
    rows = [(0, None, 75, *domain, None) for domain in domains]
    rows += [(10 * n, 10 * n + 5, 59, *each, None if each[2] else 5) for n, each in enumerate(ranges)]
    alter(path, "DROP TABLE NVTX_EVENTS")
    write(path, {"NVTX_EVENTS(start, end, eventType, globalTid, domainId, text, textId)": rows})
    counts = {"io:step": 2, "solver:step": 1, "step": 1, "domain 3:step": 1, "read": 2}
    counts |= {"io:registered": 1, "solver:registered": 1}
    assert table(flatstat.profile(path, by="name", kind="range"), "count") == counts
