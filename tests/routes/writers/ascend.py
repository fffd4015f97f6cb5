"""An Ascend database from msprof. Without PyTorch's operators, all the calls of a thread are one stack."""

import profiler_databases
from routes.writers.labels import labelled, numbered

CATEGORIES = {"range": "mstx", "host": "osrt", "api": "acl", "kernel": "kernel", "copy": "memcpy"}
PID, ACL, PUSHED_RANGE, NO_CONNECTION = 500, 20000, 1, 2**32 - 1


def write(stem, spans):
    # An Ascend kernel has no grid.
    spans = labelled(spans, CATEGORIES, "{tid}", "NPU {device} stream 7").assign(grid_size="")
    strings = numbered([*spans["name"], "KERNEL_AICORE"])
    tasks, rows = [], {kind: [] for kind in CATEGORIES}
    for task, span in enumerate(spans.itertuples()):
        times, name = (span.start, span.start + span.duration), strings[span.name]
        connection = span.correlation or NO_CONNECTION
        if span.device:
            task_type = name if span.kind == "copy" else strings["KERNEL_AICORE"]
            tasks.append((*times, int(span.device), 7, connection, task, PID, task_type))
            rows[span.kind].append((task, int(span.bytes) if span.kind == "copy" else name))
        else:
            cells = {"api": (ACL, connection), "range": (PUSHED_RANGE,), "host": ()}[span.kind]
            rows[span.kind].append((*times, (PID << 32) + span.tid, name, *cells))
    call = "startNs, endNs, globalTid"
    tables = {
        "STRING_IDS(id INTEGER PRIMARY KEY, value TEXT)": [(number, text) for text, number in strings.items()],
        "RANK_DEVICE_MAP(rankId, deviceId)": [(rank, 0) for rank in spans["rank"].unique().tolist()],
        "TASK(startNs, endNs, deviceId, streamId, connectionId, globalTaskId, globalPid, taskType)": tasks,
        "COMPUTE_TASK_INFO(globalTaskId INTEGER PRIMARY KEY, name)": rows["kernel"],
        "MEMCPY_INFO(globalTaskId INTEGER PRIMARY KEY, size)": rows["copy"],
        f"CANN_API({call}, name, type, connectionId)": rows["api"],
        f"MSTX_EVENTS({call}, message, eventType)": rows["range"],
        f"OSRT_API({call}, name)": rows["host"],
    }
    return [profiler_databases.write(stem.with_suffix(".db"), tables)], spans
