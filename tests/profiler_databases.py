"""Small databases with the layouts of rocpd, Ascend and Nsight Systems."""

import json
import sqlite3
from contextlib import closing

import flatstat

EPOCH = 1_736_414_119_600_000_001  # a double cannot hold it
NSIGHT_MACHINE = 1 << 48


def write(path, tables, script=""):
    """`tables` maps `NAME(COLUMNS)` to rows."""
    with closing(sqlite3.connect(path)) as connection:
        for definition, rows in tables.items():
            connection.execute(f"CREATE TABLE {definition}")
            for row in rows:
                connection.execute(f"INSERT INTO {definition.split('(')[0]} VALUES ({','.join('?' * len(row))})", row)
        connection.executescript(script)
        connection.commit()
    return path


def alter(path, script):
    return write(path, {}, script)


def table(profile, *columns):
    """The rows of a profile as {key or keys: value or values}; by default each has its count and total."""

    def cells(row, names):
        return row[names[0]] if len(names) == 1 else tuple(row[name] for name in names)

    rows = profile.to_dataframe().astype(object).where(lambda frame: frame.notna(), None).to_dict("records")
    return {cells(row, profile.keys): cells(row, columns or ("count", "total")) for row in rows}


def arguments(path, keys, **selection):
    """The values of each argument among the chosen calls."""
    return {key: list(table(flatstat.profile(path, by=f"arg:{key}", **selection))) for key in keys}


def notices(profile):
    return {notice.code: notice.count for notice in profile.notices}


def rocpd(path, guid="a1", schema=3, slow=1, environment=None, categories=None):
    """Adds one recording: a ROCTx range around two launches and a copy. Device work takes `slow` times as long."""
    strings = categories or ["KERNEL_DISPATCH", "MEMORY_COPY", "HIP_RUNTIME_API_EXT", "MARKER_CORE_RANGE_API"]
    strings = [*strings, "hipLaunchKernel", "hipMemcpy", "roctxThreadRangeA", "MEMORY_COPY_HOST_TO_DEVICE", "counter"]
    key = "id INTEGER PRIMARY KEY"
    # Rows: id, name, (pid, tid, agent, queue, stream), start, end, event, others.
    host, queue = (1, 1, None, None, None), (1, None, 2, 16, 3)
    regions = [
        (1, 5, host, 100, 120, 1),
        (2, 5, host, 200, 230, 2),
        (3, 6, host, 300, 400, 3),
        (4, 7, host, 0, 1000, 4),
    ]
    kernels = [
        (1, 1, queue, 150, 150 + 200 * slow, 5, 64, 2, 1, 1024, 4, 1),
        (2, 2, queue, 340, 340 + 5 * slow, 6, 64, 1, 1, 64, 1, 1),
    ]
    copies = [(1, 8, queue, 310, 310 + 70 * slow, 7, 0, 2, 4096)]
    events = [(1, 3, 11, "{}"), (2, 3, 12, "{}"), (3, 3, 13, "{}"), (4, 4, 10, json.dumps({"message": 'step "µ"'}))]
    events += [
        (5, 1, 11, "{}"),
        (6, 1, 12, "{}"),
        (7, 2, 13, "{}"),
        (8, 4, 14, '{"message": "ready"}'),
        (9, 9, 0, "{}"),
    ]
    tables = {
        f"metadata({key}, tag, value)": [(1, "schema_version", "3" if schema == 3 else "4.0.0")],
        f"string({key}, string)": enumerate(strings, 1),
        f"info_process({key}, pid, command, environment)": [(1, 4242, "./bin/app -n 2", json.dumps(environment or {}))],
        f"info_thread({key}, pid, tid, name)": [(1, 1, 4243, "main")],
        f"info_agent({key}, type, logical_index, type_index)": [(0, "CPU", 0, 0), (2, "GPU", 2, 0)],
        f"info_kernel_symbol({key}, kernel_name, display_name)": [(1, "_Z4gemmv.kd", "gemm()"), (2, "fill.kd", "")],
        f"event({key}, category_id, stack_id, extdata, correlation_id)": [(*event, 0) for event in events],
        f"arg({key}, event_id, name, value)": [(1, 3, "sizeBytes", "4096")],
        f"track({key}, pid, tid, agent_id, queue_id, stream_id, name_id)": [(1, *host, 4), (2, *queue, None)],
    }
    sizes = ", ".join(f"{size}_size_{axis}" for size in ("workgroup", "grid") for axis in "xyz")
    calls = {
        "region": ("name_id", "", regions),
        "kernel_dispatch": ("kernel_id", f", {sizes}", kernels),
        "memory_copy": ("name_id", ", src_agent_id, dst_agent_id, size", copies),
    }
    times = [500]
    for name, (name_column, others, rows) in calls.items():
        if schema == 3:
            columns = "pid, tid, agent_id, queue_id, stream_id, start BIGINT, end BIGINT"
            rows = [(i, n, *place, EPOCH + a, EPOCH + z, *rest) for i, n, place, a, z, *rest in rows]
        else:
            columns = "track_id, start_id, end_id"
            times += [time for row in rows for time in row[3:5]]
            rows = [(i, n, 1 + (at == queue), times.index(a), times.index(z), *rest) for i, n, at, a, z, *rest in rows]
        tables[f"{name}({key}, {name_column}, {columns}, event_id{others})"] = rows
    instant = EPOCH + 500 if schema == 3 else 0
    tables[f"sample({key}, track_id, timestamp{'' if schema == 3 else '_id'}, event_id)"] = [
        (1, 1, instant, 8),
        (2, 1, instant, 9),
    ]
    if schema == 4:
        tables[f"timestamp({key}, value)"] = [(i, EPOCH + time) for i, time in enumerate(times)]
        tables[f"info_category({key}, name)"] = enumerate(strings, 1)
        tables[f"string({key}, string)"] = list(enumerate(strings, 1))[4:]
    renamed = {f"rocpd_{name.replace('(', f'_{guid}(')[:-1]}, guid)": rows for name, rows in tables.items()}
    write(path, {name: [(*row, guid) for row in rows] for name, rows in renamed.items()})
    return _unite(path, [name.split("(")[0] for name in tables])


def _unite(path, names):
    with closing(sqlite3.connect(path)) as connection:
        for name in names:
            found = connection.execute("SELECT name FROM sqlite_master WHERE name GLOB ?", (f"rocpd_{name}_??",))
            union = " UNION ALL ".join(f"SELECT * FROM {each}" for (each,) in found.fetchall())
            connection.executescript(f"DROP VIEW IF EXISTS rocpd_{name}; CREATE VIEW rocpd_{name} AS {union}")
    return path


def ascend(path, rank=3):
    """An operator that launches two kernels through the queue's thread, a collective, a copy and a wait."""
    strings = ["N/A", "KERNEL_AICORE", "MEMCPY_ASYNC", "EVENT_WAIT", "SDMA", "MatMulV2_1", "MatMulV2", '"2,3;3,4"']
    strings += ["hcom_allReduce__865_0_1", "hcom_allReduce__865_1_1", "hcom_allReduce_", "Memcpy", "launch"]
    strings += ["aclrtMemcpyAsync", "MemCopy", "aten::mm", "aclnnMm", "Enqueue", "train.py(7): step", "HcclAllreduce"]
    strings += ["forward", "ready", "world", "MSTX"]
    s = {text: key for key, text in enumerate(strings)}
    main, worker, again = (77 << 32) + 77, (77 << 32) + 78, 1 << 28

    def timed(*rows, convert=int):
        return [(convert(EPOCH + start), convert(EPOCH + end), *rest) for start, end, *rest in rows]

    key = "INTEGER PRIMARY KEY"
    return write(
        path,
        {
            f"STRING_IDS(id {key}, value TEXT)": [*enumerate(strings), (again, "MatMulV2_1")],
            f"ENUM_API_TYPE(id {key}, name TEXT)": [(5000, "runtime"), (10000, "node"), (20000, "acl"), (50001, "op")],
            f"ENUM_HCCL_DATA_TYPE(id {key}, name TEXT)": [(4, "FP32")],
            "RANK_DEVICE_MAP(rankId, deviceId)": [(-1, 0), (rank, 1)],
            "TASK(startNs, endNs, deviceId, streamId, connectionId, globalTaskId, globalPid, taskType)": timed(
                (300, 401, 1, 2, 1, 10, 77, s["KERNEL_AICORE"]),
                (410, 463, 1, 2, 1, 11, 77, s["KERNEL_AICORE"]),
                (470, 490, 1, 2, 2, 12, 77, s["MEMCPY_ASYNC"]),
                (490, 900, 1, 2, 2**32 - 1, 13, 77, s["EVENT_WAIT"]),
                (600, 800, 1, 4, 4, 14, 77, s["SDMA"]),
                (610, 700, 1, 4, 4, 15, 77, s["MEMCPY_ASYNC"]),
                (290, 470, 1, 2, 99, 16, 77, s["MSTX"]),
            ),
            f"COMPUTE_TASK_INFO(globalTaskId {key}, name, opType, taskType, inputShapes, blockDim)": [
                (10, s["MatMulV2_1"], s["MatMulV2"], s["N/A"], s['"2,3;3,4"'], 24),
                (11, again, s["MatMulV2"], s["N/A"], s["N/A"], 8),
            ],
            "COMMUNICATION_TASK_INFO(globalTaskId, name, taskType, planeId, size)": [
                (14, s["hcom_allReduce__865_0_1"], s["Memcpy"], 0, 512),
                (15, s["hcom_allReduce__865_0_1"], s["Memcpy"], 1, 256),
                (15, s["hcom_allReduce__865_0_1"], s["Memcpy"], 1, 256),
            ],
            f"MEMCPY_INFO(globalTaskId {key}, size, memcpyOperation)": [(12, 4096, 1)],
            "COMMUNICATION_OP(startNs, endNs, connectionId, opName, opType, groupName, count, dataType)": timed(
                (600, 800, 4, s["hcom_allReduce__865_0_1"], s["hcom_allReduce_"], s["world"], 100, 4),
                (810, 850, 2**32 - 1, s["hcom_allReduce__865_1_1"], s["N/A"], s["world"], 10, 4),
            ),
            f"CANN_API(startNs, endNs, type, globalTid, connectionId {key}, name)": timed(
                (200, 210, 10000, worker, 1, s["launch"]),
                (220, 260, 20000, worker, 2, s["aclrtMemcpyAsync"]),
                (230, 255, 5000, worker, 3, s["MemCopy"]),
                (550, 560, 10000, worker, 4, s["launch"]),
            ),
            "PYTORCH_API(startNs TEXT, endNs TEXT, type, globalTid, connectionId, name, inputShapes)": timed(
                (10, 100, 50001, main, None, s["aten::mm"], s['"2,3;3,4"']),
                (20, 80, 50001, main, 4, s["aclnnMm"], None),
                (70, 90, 50002, main, 7, s["Enqueue"], None),
                (0, 600, 50003, main, None, s["train.py(7): step"], None),
                (500, 530, 50001, main, 1, s["HcclAllreduce"], None),
                convert=str,
            ),
            "CONNECTION_IDS(id, connectionId)": [(4, 1), (4, 9000), (1, 4), (7, 1)],
            "MSTX_EVENTS(startNs, endNs, eventType, message, globalTid, connectionId)": timed(
                (5, 150, 2, s["forward"], main, 99), (450, 0, 0, s["ready"], main, 98)
            ),
        },
    )


def nsight_id(pid, tid=0):
    return NSIGHT_MACHINE + (pid << 24) + tid


def nsight(path, pids=(500,)):
    """In each process, a range around a launch and a copy. All use the same correlation ids, and each is slower."""
    strings = ["gemm<float>(float *)", "gemm", "cudaLaunchKernel_v7000", "cudaMemcpy_v3020", "cuLaunchKernel"]
    strings += ["registered", "ioctl", "main", "MPI_Waitall"]
    kernels, copies, memsets, calls, ranges, system = [], [], [], [], [], []
    for n, pid in enumerate(pids, 1):
        process, thread = nsight_id(pid), nsight_id(pid, pid)
        kernels += [(200 * n, 300 * n, n - 1, 7, 1, process, 0, 1, 4, 2, 1, 128, 1, 1)]
        copies += [(410, 450, n - 1, 7, 2, process, 4096, 1)]
        memsets += [(460, 465, n - 1, 7, 0, process, 64)]
        calls += [(100, 150, 0, thread, 1, 2), (100, 150, 67, thread, 1, 2), (110, 140, 1, thread, 1, 4)]
        calls += [(400, 500, 0, thread, 2, 3)]
        system += [(420, 430, thread, 6)]
        operator = f"aten::mm, seq = 4, op_id = {n}, sizes = [[2, 3], [3, 4]], input_op_ids = [(0,0)]"
        ranges += [(90, 160, 59, operator, None, thread, None), (0, 1000, 59, None, 5, thread, None)]
        ranges += [(300, None, 34, "ready", None, thread, None), (1, None, 75, "domain", None, thread, None)]
    device = "start, end, deviceId, streamId, correlationId, globalPid"
    sizes = "gridX, gridY, gridZ, blockX, blockY, blockZ"
    return write(
        path,
        {
            "StringIds(id INTEGER PRIMARY KEY, value TEXT)": enumerate(strings),
            "ThreadNames(nameId, globalTid)": [(7, nsight_id(pid, pid)) for pid in pids],
            f"CUPTI_ACTIVITY_KIND_KERNEL({device}, demangledName, shortName, {sizes})": kernels,
            f"CUPTI_ACTIVITY_KIND_MEMCPY({device}, bytes, copyKind)": copies,
            f"CUPTI_ACTIVITY_KIND_MEMSET({device}, bytes)": memsets,
            "CUPTI_ACTIVITY_KIND_RUNTIME(start, end, eventClass, globalTid, correlationId, nameId)": calls,
            "NVTX_EVENTS(start, end, eventType, text, textId, globalTid, endGlobalTid)": ranges,
            "OSRT_API(start, end, globalTid, nameId)": system,
        },
    )
