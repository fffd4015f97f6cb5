import json

import pytest
from tracing import column

import flatstat
from flatstat._io import json_stream

KINDS = [
    {"kind": "NONE", "operations": []},
    {"kind": "HIP_RUNTIME_API_EXT", "operations": ["hipMemcpy", "hipLaunchKernel"]},
    {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_DEVICE_TO_HOST"]},
    {"kind": "MARKER_CORE_RANGE_API", "operations": ["roctxThreadRangeA"]},
]


def record(kind, operation, launch, start, end, **more):
    ids = {"thread_id": 7, "correlation_id": {"internal": launch, "external": 0}}
    return {"kind": kind, "operation": operation, **ids, "start_timestamp": start, "end_timestamp": end, **more}


def process(pid=7, traces_kernels=True):
    info = {
        "agent_id": {"handle": 901},
        "queue_id": {"handle": 1},
        "kernel_id": 8,
        "grid_size": {"x": 64, "y": 2, "z": 1},
    }
    dispatches = [record(0, 2, 2, start, start + 30, dispatch_info=info) for start in (190, 150)]
    sides = {"src_agent_id": {"handle": 901}, "dst_agent_id": {"handle": 900}}
    return {
        "metadata": {"pid": pid},
        "agents": [
            {"id": {"handle": 900}, "type": 1, "logical_node_id": 0, "gpu_index": -1},
            {"id": {"handle": 901}, "type": 2, "logical_node_id": 2, "gpu_index": 0},
        ],
        "strings": {"buffer_records": KINDS, "marker_api": [{"key": 1, "value": 'solve "é"'}]},
        "kernel_symbols": [{"kernel_id": key, "formatted_kernel_name": f"gemm{key}"} for key in (8, 9)],
        "callback_records": {"counter_collection": [{"dispatch_data": each, "records": []} for each in dispatches]},
        "buffer_records": {
            "kernel_dispatch": dispatches * traces_kernels,
            "hip_api": [
                record(1, 1, 2, 110, 120),
                record(1, 0, 3, 230, 260, args=[{"name": "sizeBytes", "value": "64"}]),
            ],
            "marker_api": [record(3, 0, 1, 100, 130)],
            "memory_copy": [record(2, 0, 3, 240, 250, bytes=64, **sides)],
            "memory_allocation": [record(0, 0, 4, 1, 2)],
        },
    }


def write(folder, *processes, **layout):
    path = folder / "7_results.json"
    path.write_text(json.dumps({"rocprofiler-sdk-tool": list(processes)}, **layout))
    return path


@pytest.mark.parametrize("traces_kernels", [True, False])
@pytest.mark.parametrize("piece", [1, 1 << 20])
def test_each_call_is_read_once_under_its_launch(tmp_path, monkeypatch, traces_kernels, piece):
    monkeypatch.setattr(json_stream, "_PIECE", piece)
    path = write(tmp_path, process(traces_kernels=traces_kernels), indent=2 if traces_kernels else None)
    assert column("self", path, by="path,kind,device") == {
        ('solve "é"', "range", ""): 20,
        ('solve "é";hipLaunchKernel', "api", ""): 10,
        ('solve "é";hipLaunchKernel;gemm8', "kernel", "2"): 60,
        ("hipMemcpy", "api", ""): 30,
        ("hipMemcpy;MEMORY_COPY_DEVICE_TO_HOST", "copy", "2"): 10,
    }
    assert [(notice.code, notice.count) for notice in flatstat.profile(path).notices] == [("unread_records", 1)]


def test_arguments_and_ranks(tmp_path):
    path = write(tmp_path, process(), process(8))
    keys = "rank,arg:grid_size,arg:gpu"
    assert column("count", path, kind="kernel", by=keys) == {(0, "(64,2,1)", "0"): 2, (1, "(64,2,1)", "0"): 2}
    assert column("max", path, metric="arg:grid_size") == {"gemm8": 128}
    assert column("max", path, metric="arg:sizeBytes") == {"hipMemcpy": 64}


def test_a_cut_file_gives_its_whole_records(tmp_path):
    path = write(tmp_path, process())
    text = path.read_text()
    path.write_text(text[: text.index("sizeBytes")])
    assert column("count", path) == {"gemm8": 2, "hipLaunchKernel": 1}
    assert [notice.code for notice in flatstat.profile(path).notices] == ["truncated"]
    path.write_text(text[: text.index("gemm9")])
    with pytest.raises(flatstat.FlatstatError, match=r"7_results\.json: .*cut short before its first call"):
        flatstat.profile(path)


def test_bad_records_are_counted_and_bad_documents_refused(tmp_path):
    bad = process()
    bad["buffer_records"]["hip_api"] += [5, record(1, 0, 9, "1", 2), record(1, 0, 9, 0, 0), record(1, 44, 9, 300, 301)]
    lost = {notice.code for notice in flatstat.profile(write(tmp_path, bad)).notices if notice.lost}
    assert lost == {"damaged_records", "invalid_events", "untimed", "undefined_names"}
    path = write(tmp_path, process())
    path.write_text(path.read_text().replace('"hip_api": [{', '"hip_api": [{{'))
    with pytest.raises(flatstat.FlatstatError, match="damaged JSON at character"):
        flatstat.profile(path)
    with pytest.raises(flatstat.FlatstatError, match="keys sorted"):
        flatstat.profile(write(tmp_path, process(), sort_keys=True))


def test_the_csv_files_of_the_same_process_are_left_out(tmp_path):
    write(tmp_path, process())
    (tmp_path / "7_kernel_trace.csv").write_text("Kernel_Name,Start_Timestamp,End_Timestamp\ngemm8,150,180\n")
    assert column("count", tmp_path, kind="kernel") == {"gemm8": 2}
