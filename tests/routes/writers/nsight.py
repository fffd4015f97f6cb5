"""The SQLite export of Nsight Systems. A report of several processes has a rank for each."""

import profiler_databases
from profiler_databases import nsight_id
from routes.recording import COPIES
from routes.writers.labels import extent, labelled, numbered

CATEGORIES = {"range": "nvtx", "host": "mpi", "api": "cuda_runtime", "kernel": "kernel", "copy": "memcpy"}
PUSHED_RANGE = 59


def write(stem, spans):
    spans = labelled(spans, CATEGORIES, "{tid}", "GPU {device} stream 7")
    strings, rows = numbered(spans["name"]), {kind: [] for kind in CATEGORIES}
    for span in spans.itertuples():
        place = (nsight_id(500 + span.rank, 0 if span.device else span.tid),)
        if span.kind == "kernel":
            cells = (int(span.device), 7, span.correlation, strings[span.name], *extent(span), 1, 1, 1)
        elif span.kind == "copy":
            cells = (int(span.device), 7, span.correlation, int(span.bytes), 1 + COPIES.index(span.name))
        elif span.kind == "api":
            cells = (0, span.correlation, strings[span.name])
        else:
            cells = (PUSHED_RANGE, span.name) if span.kind == "range" else (strings[span.name],)
        rows[span.kind].append((span.start, span.start + span.duration, *place, *cells))
    work, call = "start, end, globalPid, deviceId, streamId, correlationId", "start, end, globalTid"
    sizes = "gridX, gridY, gridZ, blockX, blockY, blockZ"
    tables = {
        "StringIds(id INTEGER PRIMARY KEY, value TEXT)": [(number, text) for text, number in strings.items()],
        "MPI_RANKS(globalTid, rank)": [(nsight_id(500 + rank, 11), rank) for rank in spans["rank"].unique().tolist()],
        f"CUPTI_ACTIVITY_KIND_KERNEL({work}, demangledName, {sizes})": rows["kernel"],
        f"CUPTI_ACTIVITY_KIND_MEMCPY({work}, bytes, copyKind)": rows["copy"],
        f"CUPTI_ACTIVITY_KIND_RUNTIME({call}, eventClass, correlationId, nameId)": rows["api"],
        f"NVTX_EVENTS({call}, eventType, text)": rows["range"],
        f"MPI_COLLECTIVES_EVENTS({call}, textId)": rows["host"],
    }
    return [profiler_databases.write(stem.with_suffix(".sqlite"), tables)], spans
