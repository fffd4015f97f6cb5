"""A rocpd database of schema 3. As after `rocpd merge`, each rank has its own set of tables."""

import json

import profiler_databases
from routes.writers.labels import extent, labelled, numbered

CATEGORIES = {
    "range": "MARKER_CORE_RANGE_API",
    "host": "mpi",
    "api": "HIP_RUNTIME_API_EXT",
    "kernel": "KERNEL_DISPATCH",
    "copy": "MEMORY_COPY",
}
KEY = "id INTEGER PRIMARY KEY"
CALL = f"{KEY}, event_id, pid, start, end"
CPU = 9  # This is the host's id among the agents.


def write(stem, spans):
    spans = labelled(spans, CATEGORIES, "worker ({tid})", "GPU {device} queue 1")
    spans.loc[spans["kind"] == "copy", "thread"] = "Copies to GPU " + spans["device"]
    path = stem.with_suffix(".db")
    for rank, own in spans.groupby("rank"):
        tables = _tables(rank, own)
        profiler_databases.write(path, {f"rocpd_{name.replace('(', f'_r{rank}(')}": tables[name] for name in tables})
    return [path], spans


def _tables(rank, spans):
    strings = numbered([*spans["name"], *spans["category"], "roctxThreadRangeA"])
    events, regions, kernels, copies = [], [], [], []
    for number, span in enumerate(spans.itertuples(), 1):
        message = {"message": span.name} if span.kind == "range" else {}
        events.append((number, strings[span.category], span.correlation, json.dumps(message)))
        call = (number, number, 1, span.start, span.start + span.duration)
        if span.kind == "kernel":
            kernels.append((*call, strings[span.name], int(span.device), 1, *extent(span)))
        elif span.kind == "copy":
            copies.append((*call, strings[span.name], CPU, int(span.device), int(span.bytes)))
        else:
            regions.append((*call, strings["roctxThreadRangeA" if message else span.name], span.tid))
    agents = [(0, "GPU", 0, 0), (1, "GPU", 1, 1), (CPU, "CPU", CPU, 0)]
    return {
        f"metadata({KEY}, tag, value)": [(1, "schema_version", "3")],
        f"string({KEY}, string)": [(number, text) for text, number in strings.items()],
        f"info_process({KEY}, pid, command, environment)": [(1, 500 + rank, "app", json.dumps({"RANK": str(rank)}))],
        f"info_thread({KEY}, pid, tid, name)": [(tid, 1, tid, "worker") for tid in spans["tid"].unique().tolist()],
        f"info_agent({KEY}, type, logical_index, type_index)": agents,
        f"info_kernel_symbol({KEY}, kernel_name, display_name)": [(n, text, text) for text, n in strings.items()],
        f"event({KEY}, category_id, stack_id, extdata)": events,
        f"region({CALL}, name_id, tid)": regions,
        f"kernel_dispatch({CALL}, kernel_id, agent_id, queue_id, grid_size_x, grid_size_y, grid_size_z)": kernels,
        f"memory_copy({CALL}, name_id, src_agent_id, dst_agent_id, size)": copies,
    }
