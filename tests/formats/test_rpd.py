import pandas as pd
import pytest
from profiler_databases import alter, write
from tracing import column, complete, save_json

import flatstat

STRINGS = ["", "KernelExecution", "Task", "CopyHostToDevice", "gemm", "hipGraphLaunch", "hipMemcpy", "UserMarker"]
STRINGS += ["aten::mm, seq = 4, op_id = 7", "rpdflush"]
EMPTY, KERNEL, TASK, COPY, GEMM, GRAPH_LAUNCH, MEMCPY, MARKER, OPERATOR, FLUSH = range(len(STRINGS))


@pytest.fixture(params=[2, 3])
def path(tmp_path, request):
    """Two processes. Schema 3 keeps the texts of ranges in a table of their own."""
    operator = OPERATOR if request.param == 2 else 1
    tables = {
        "rocpd_metadata(id, tag, value)": [(1, "schema_version", request.param)],
        "rocpd_string(id INTEGER PRIMARY KEY, string)": list(enumerate(STRINGS)),
        'rocpd_api(id INTEGER PRIMARY KEY, pid, tid, start, "end", apiName_id, args_id)': [
            (1, 70, 70, 100, 200, MARKER, operator),
            (2, 70, 70, 110, 130, GRAPH_LAUNCH, EMPTY),
            (3, 70, 70, 140, 150, FLUSH, EMPTY),
            (4, 80, 80, 100, 190, MEMCPY, EMPTY),
        ],
        'rocpd_op(id INTEGER PRIMARY KEY, gpuId, queueId, start, "end", description_id, opType_id)': [
            (1, 2, 0, 140, 170, GEMM, KERNEL),
            (2, 2, 0, 170, 210, GEMM, TASK),
            (3, 3, 0, 120, 180, EMPTY, COPY),
        ],
        "rocpd_api_ops(api_id, op_id)": [(2, 1), (2, 2), (4, 3)],
        "rocpd_kernelapi(api_ptr_id INTEGER PRIMARY KEY, stream, gridX, gridY, gridZ)": [(2, "0x0", 8, 2, 1)],
        "rocpd_copyapi(api_ptr_id INTEGER PRIMARY KEY, size)": [(4, 4096)],
    }
    if request.param == 3:
        tables["rocpd_ustring(id INTEGER PRIMARY KEY, string)"] = [(1, STRINGS[OPERATOR])]
    return write(tmp_path / "trace.rpd", tables)


def test_kinds_ranks_devices_and_launches(path):
    assert column("self", path, by="path,kind,rank,device") == {
        ("aten::mm", "range", 0, ""): 80,
        ("aten::mm;hipGraphLaunch", "api", 0, ""): 20,
        ("aten::mm;hipGraphLaunch;gemm", "kernel", 0, "2"): 70,
        ("rpdflush", "overlay", 0, ""): 10,
        ("hipMemcpy", "api", 1, ""): 90,
        ("hipMemcpy;CopyHostToDevice", "copy", 1, "3"): 60,
    }
    assert column("total", path, metric="arg:bytes") == {"CopyHostToDevice": 4096}


def test_arguments_of_the_launch_and_the_export_beside_it(path):
    calls = pd.concat(flatstat.read(path, include="gemm")).itertuples()
    events = [
        complete(call.name, f"{call.start // 1000}.{call.start % 1000:03}", call.duration / 1000) for call in calls
    ]
    save_json(path.with_suffix(".json"), events)
    assert column("count", path.parent, include="gemm", by="arg:grid,arg:stream") == {("(8,2,1)", "0x0"): 2}


def test_a_missing_table_is_named(path):
    alter(path, "DROP TABLE rocpd_api_ops")
    with pytest.raises(flatstat.FlatstatError, match=r"trace\.rpd.*no table rocpd_api_ops"):
        flatstat.profile(path)
