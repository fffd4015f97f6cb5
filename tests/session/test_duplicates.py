"""Which files are one recording: copies, merges, conversions, counter passes, cycles and front ends."""

import gzip
import json
import shutil

import pytest
from profiler_databases import EPOCH, alter, rocpd
from tracing import Trace, by_name, column, complete, notices, save_json

import flatstat
from flatstat._session.duplicates import calls, file_bytes

KERNELS = "Guid,Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
COUNTERS = "GPU_ID,GUID,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"
MARKERS = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,GUID,Start_Timestamp,End_Timestamp\n"
SLOWNESS = {"a1": 1, "b2": 2, "c3": 4}  # so that the total of `gemm()`, 200 times their sum, tells which were read


@pytest.fixture(autouse=True)
def _in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def at(tmp_path):
    def at(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return tmp_path / name

    return at


def gemm():
    return column("count", ".")["gemm()"], column("total", ".")["gemm()"]


def database(path, *guids):
    for guid in guids:
        rocpd(path, guid, slow=SLOWNESS[guid])
        alter(path, f"UPDATE rocpd_info_process_{guid} SET pid = {4000 + SLOWNESS[guid]}")
    return path


def converted_csv(path, *guids):
    rows = (f"{g},KERNEL_DISPATCH,2,16,4243,gemm(),11,{EPOCH + 150},{EPOCH + 150 + 200 * SLOWNESS[g]}\n" for g in guids)
    path.write_text(KERNELS + "".join(rows))
    return path


def converted_trace(path, *guids, shift=0):
    trace = Trace()
    for slow in map(SLOWNESS.get, guids):
        trace.thread(slow, pid=4000 + slow)
        trace.call("gemm()", EPOCH + shift + 150, 200 * slow, slow, "kernel_dispatch")
    return trace.save(path)


@pytest.mark.parametrize("name", ["trace.proto", "wall_clock.json", "hydro_kernel_trace.csv", "analysis.db"])
@pytest.mark.parametrize("copy", ["backup/{}", "sent/to/me/{}", "sent/mine-{}", "Copy of {}"])
def test_a_copy_counts_once(samples, at, name, copy):
    shutil.copy(samples / name, at(name))
    shutil.copy(samples / name, at(copy.format(name)))
    assert column("count", ".") == column("count", name)
    [message] = (notice.message for notice in flatstat.profile(".").notices if notice.code == "files_duplicate")
    assert copy.format(name).rpartition("/")[2] in message


def test_a_compressed_copy_counts_once_but_not_another_run_of_that_name(at):
    first = save_json(at("trace.json"), [complete("f", 0, 1)]).read_bytes()
    at("sent/trace.json.gz").write_bytes(gzip.compress(first))
    assert column("count", ".") == {"f": 1}
    at("trace.json.gz").write_bytes(gzip.compress(first.replace(b'"ts": 0', b'"ts": 7')))
    assert column("count", ".") == {"f": 2}


def test_edited_copy_adds_only_the_call_that_differs(at):
    text = save_json(at("trace.json"), [complete("f", 10 * index, 1) for index in range(9000)]).read_text()
    at("backup/trace.json").write_text(text.replace('"ts": 50010, "dur": 1', '"ts": 50010, "dur": 2'))
    assert column("total", ".") == {"f": 9_002_000}


def test_equal_files_in_a_series_are_ranks_and_get_a_notice(samples, at):
    for node in "12":
        shutil.copy(samples / "trace.proto", at(f"node{node}/trace.proto"))
    assert notices(".")["files_overlap"] == 1 and len(column("count", ".", by="rank")) == 2


def test_copy_of_a_duplicate_is_left_out_too(samples, at):
    shutil.copy(samples / "trace.proto", at("perfetto-trace-0.proto"))
    for path in at("wall_clock-0.json"), at("sent/wall_clock-0.json"):
        shutil.copy(samples / "wall_clock.json", path)
    assert column("count", ".") == column("count", "perfetto-trace-0.proto")


def test_profile_of_other_calls_is_read_beside_a_trace(samples, at):
    Trace().call("f", 0, 5).save(at("perfetto-trace-0.proto"))
    shutil.copy(samples / "wall_clock.json", at("wall_clock-0.json"))
    counts = column("count", ".")
    assert (counts["f", "trace"], counts["compute_fluxes", "wall_clock"]) == (1, 300)


@pytest.mark.parametrize(
    "layout",
    [
        {"1_results.db": "a1", "2_results.db": "b2", "out/merged.db": "a1 b2", "node/3_results.db": "c3"},
        {"1_results.db": "a1", "out/merged.db": "a1 b2 c3"},
        {"1_results.db": "a1", "3_results.db": "c3", "out/merged.db": "a1 b2"},
        {"left.db": "a1 b2", "right.db": "b2 c3"},
        {"all.db": "a1 b2 c3", "run.rpdb/all.db": "c3 b2 a1"},
        {"1_results.db": "a1", "2_results.db": "b2", "3_results.db": "c3", "out/out_kernel_trace.csv": "a1 b2"},
        {"2_results.db": "b2", "out/out_kernel_trace.csv": "a1 b2 c3"},
        {"out_results.db": "a1", "out_kernel_trace.csv": "b2 c3"},
        {"x_kernel_trace.csv": "a1 b2", "y_kernel_trace.csv": "a1 c3"},
        {"1_results.db": "a1", "2_results.db": "b2", "3_results.db": "c3", "out/out_results.pftrace": "a1 b2"},
        {"1_results.db": "a1", "2_results.db": "b2 c3", "out/1.pftrace": "a1", "out/rest.pftrace": "b2 c3"},
        {"1_results.db": "a1", "out/merged.db": "a1 b2 c3", "out/out.pftrace": "a1", "out/out_kernel_trace.csv": "b2"},
    ],
)
def test_each_recording_of_rocpd_is_read_once(at, layout):
    for name, guids in layout.items():
        {"db": database, "csv": converted_csv, "pftrace": converted_trace}[name.split(".")[-1]](
            at(name), *guids.split()
        )
    assert gemm() == (3, 1400)
    assert sorted(column("total", ".", by="rank", include="gemm").values()) == [200, 400, 800]
    assert "files_overlap" not in notices(".")


def test_a_package_is_read_under_the_names_of_its_originals(at):
    for pid, guid in (101, "a1"), (102, "b2"):
        shutil.copy(database(at(f"{pid}_results.db"), guid), at(f"run.rpdb/{pid}_results.db"))
    assert column("total", ".", by="rank", include="gemm") == {101: 200, 102: 400}
    assert notices(".")["files_duplicate"] == 2


def test_a_later_run_with_the_same_guid_or_pid_is_no_repeat(at):
    database(at("monday/rocpd.db"), "a1")
    script = "UPDATE rocpd_{0}_a1 SET start = start + 9000, end = end + 9000;"
    alter(database(at("tuesday/rocpd.db"), "a1"), "".join(map(script.format, ("region", "kernel_dispatch"))))
    converted_trace(at("friday/out.pftrace"), "a1", shift=5000)
    assert gemm() == (3, 600) and "files_duplicate" not in notices(".")


def test_a_conversion_whose_head_names_no_process(at):
    database(at("1_results.db"), "a1")
    Trace().call("gemm()", EPOCH + 150, 200, category="kernel_dispatch").save(at("out/out_results.pftrace"))
    assert gemm() == (1, 200)


def test_an_excerpt_of_a_database_is_left_out(at):
    shutil.copy(database(at("whole/1_results.db"), "a1"), at("1_results.db"))
    alter(at("1_results.db"), "DELETE FROM rocpd_kernel_dispatch_a1 WHERE id = 2")
    assert column("count", ".", kind="kernel") == {"gemm()": 1, "fill.kd": 1}


def test_conversion_adds_only_the_calls_that_its_source_lacks(at):
    database(at("1_results.db"), "a1")
    converted_trace(at("out/out.pftrace"), "a1", "b2")
    assert gemm() == (2, 600)


def write_ranks(path, ranks):
    """Rank r has calls that take 2 ** r microseconds."""
    if path.suffix == ".proto":
        traces = (Trace().thread(r + 1, pid=r + 50).calls("f", [1000 << r] * 40, track=r + 1) for r in ranks)
        return path.write_bytes(b"".join(map(bytes, traces)))
    label = "[TP{:02}] 50" if "merged" in path.name else "5{}"
    events = [complete("f", 20 * index, 1 << r, pid=label.format(r)) for r in ranks for index in range(40)]
    return path.write_bytes(gzip.compress(json.dumps({"traceEvents": events}).encode()))


@pytest.mark.parametrize("ending", [".proto", ".trace.json.gz"])
@pytest.mark.parametrize("merge", ["merged", "out/merged-17.5"])
@pytest.mark.parametrize(
    ("beside", "merged"), [((0, 1, 2), (0, 1, 2)), ((0, 1, 2), (0, 1)), ((1,), (0, 1, 2)), ((0, 2), (0, 1))]
)
def test_a_merge_may_hold_more_or_fewer_ranks_than_lie_beside_it(at, ending, merge, beside, merged):
    for rank in beside:
        write_ranks(at(f"17.5-TP-{rank}{ending}"), [rank])
    write_ranks(at(merge + ending), merged)
    assert (column("count", "."), column("total", ".")) == ({"f": 120}, {"f": 280_000})
    assert "files_duplicate" in notices(".")


def test_sglang_merge_keeps_its_ranks(at):
    write_ranks(at("merged-17.5.trace.json.gz"), [1, 3])
    assert column("total", ".", by="rank") == {1: 80_000, 3: 320_000}


def test_a_merge_of_another_run_is_read(at):
    write_ranks(at("trace-0.proto"), [0])
    write_ranks(at("trace-1.proto"), [1])
    write_ranks(at("merged.proto"), [2])
    assert column("total", ".") == {"f": 280_000}


def test_ordinary_ranks_are_not_read_by_the_search(at, monkeypatch):
    monkeypatch.setattr(calls, "compare_calls", None)
    monkeypatch.setattr(file_bytes, "_hash_content", None)
    for rank in range(3):
        write_ranks(at(f"merge_sort-{rank}.proto"), [rank])
    assert column("count", ".") == {"f": 120}


@pytest.fixture
def workload(at):
    at("app/MI300X/sysinfo.csv").write_text("workload_name,command\napp,./app\n")
    return lambda name: at(f"app/MI300X/{name}")


def counters(path, guid):
    path.write_text(f"{COUNTERS}1,{guid},1,gemm(),1000,{1000 + 200 * SLOWNESS[guid]},SQ_WAVES,64\n")


@pytest.mark.parametrize("has_tables", [True, False])
@pytest.mark.parametrize("name", ["pmc_perf_{0}_20{0}.db", "pmc_perf_{0}.db", "out/pmc_perf_{0}/host/20{0}_results.db"])
def test_a_workload_with_a_database_for_each_pass(workload, has_tables, name):
    for turn, guid in enumerate(SLOWNESS):
        database(workload(name.format(turn)), guid)
        if has_tables:
            counters(workload(f"results_pmc_perf_{turn}.csv"), guid)
    assert gemm() == (1, 200)


def test_a_database_of_no_pass_is_read_in_a_workload(workload):
    counters(workload("results_pmc_perf_0.csv"), "a1")
    database(workload("mine_results.db"), "b2")
    assert gemm() == (2, 600)


def test_a_workload_with_markers_for_each_pass(workload):
    for name, guid in zip(("SQ_LEVEL_WAVES", "mine", "pmc_perf_0"), SLOWNESS, strict=True):
        counters(workload(f"results_{name}.csv"), guid)
        counters(workload(f"ml_api_trace_{name}_counter_collection.csv"), guid)
        marker = f"MARKER_CORE_RANGE_API,forward,7,7,1,{guid},0,{3000 * SLOWNESS[guid]}\n"
        workload(f"ml_api_trace_{name}_marker_api_trace.csv").write_text(MARKERS + marker)
    assert column("total", ".") == {"gemm()": 200, "forward": 3000}


def cycle(path, pid, start, duration, **more):
    events = [complete("gemm", start, duration, cat="kernel", pid=0)]
    return save_json(path, [{"cat": "cpu_op"} | complete("mm", start, 1, pid=pid), *events], **more)


@pytest.mark.parametrize("worker", ["node_410{}", "node{}_4100", "worker"])
def test_the_cycles_of_a_worker_are_one_rank(at, worker):
    for rank, turn in (0, 0), (0, 1), (1, 0), (1, 1):
        cycle(at(f"{worker.format(rank)}.17700000{turn}{rank}.pt.trace.json"), 4100 + rank, 9000 * turn, 1 + 2 * rank)
    row = by_name(".", imbalance=True)["gemm"]
    assert (row["count"], row["ranks"], row["rank_min"], row["rank_max"]) == (4, 2, 2000, 6000)


@pytest.mark.parametrize("is_stated", [True, False])
def test_a_front_end_is_no_rank_but_keeps_its_calls(at, is_stated):
    for rank in range(2):
        stated = {"distributedInfo": {"rank": rank}} if is_stated else {}
        cycle(at(f"tp{rank}_rank{rank}.1770000000000.pt.trace.json"), 4100 + rank, 0, 1 + 2 * rank, **stated)
    save_json(at("node_4000.async_llm.1770000000009.pt.trace.json"), [complete("add_request", 0, 9)])
    rows = by_name(".", imbalance=True)
    assert (rows["gemm"]["rank_min"], rows["gemm"]["imbalance"], rows["add_request"]["count"]) == (1000, 1.5, 1)
    assert notices(".")["front_ends"] == 1
    assert column("count", "node_4000.async_llm.1770000000009.pt.trace.json", by="rank") == {0: 1}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["wall_clock.json", "hydro_kernel_trace.csv", "events.json"])
def test_utf_16_is_named_and_not_passed_over(samples, at, name, encoding):
    other = save_json(at("other.json"), [complete("f", 0, 1)])
    at("notes.txt").write_text("\ufeffnotes", encoding)
    assert notices(".")["files_unrecognized"] == 1
    at(name).write_text("\ufeff" + (other if name == "events.json" else samples / name).read_text(), encoding)
    for given in name, ".":
        with pytest.raises(flatstat.FlatstatError, match=f"{name}: UTF-16"):
            flatstat.profile(given)
    with pytest.raises(flatstat.FlatstatError, match=r"notes\.txt: .*UTF-16"):
        flatstat.profile("@notes.txt")


def test_launches_of_graphs_and_hip_events_are_overlays(at):
    converted_csv(at("out_kernel_trace.csv"), "a1")
    place, times = "Agent_Id,Queue_Id,Thread_Id", "Correlation_Id,Start_Timestamp,End_Timestamp"
    span = f"{EPOCH},{EPOCH + 900}"
    at("out_graph_launch_trace.csv").write_text(
        f"Guid,Kind,{place},{times},Graph_Exec_Id,Kernel_Dispatch_Count\na1,Graph Launch,2,16,4243,11,{span},1,1\n"
    )
    at("out_hip_event_trace.csv").write_text(
        f"Guid,Kind,Operation,{place},Event_Handle,{times}\na1,HIP_EVENT,HIP_EVENT_WAIT,2,16,4243,4096,12,{span}\n"
    )
    at("out_spm_counter_collection_trace.csv").write_text(
        "Guid,Correlation_Id,Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Timestamp\na1,11,1,gemm(),X,1,5\n"
    )
    assert column("self", ".", by="name,kind,rank") == {
        ("gemm()", "kernel", 0): 200,
        ("Graph Launch", "overlay", 0): 900,
        ("HIP_EVENT_WAIT", "overlay", 0): 900,
    }


def test_the_tables_of_graphs_and_hip_events_are_counted(at):
    script = "CREATE TABLE rocpd_{}_a1 AS SELECT 1 AS id;"
    path = alter(database(at("1_results.db"), "a1"), script.format("graph_launch") + script.format("hip_event"))
    messages = " ".join(notice.message for notice in flatstat.profile(path).notices)
    assert "1 row of rocpd_graph_launch" in messages and "1 row of rocpd_hip_event" in messages
