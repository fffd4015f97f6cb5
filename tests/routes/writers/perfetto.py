"""Perfetto's protobuf, as rocprofiler-systems writes it. Ranks are joined by concatenation."""

import gzip

from routes.writers.labels import labelled
from tracing import BEGIN, END, Trace

CATEGORIES = {
    "range": "rocm_marker_api",
    "host": "mpi",
    "api": "rocm_hip_api",
    "kernel": "rocm_kernel_dispatch",
    "copy": "rocm_memory_copy",
}
PROCESS, FIRST_QUEUE = 1, 100  # These are the uuids of tracks. A thread's uuid is its tid.


def write(stem, spans, compressed=False, in_order=True):
    spans = labelled(spans, CATEGORIES, "worker ({tid})", "Queue {device}")
    content = b"".join(bytes(_trace(500 + rank, own, in_order)) for rank, own in spans.groupby("rank"))
    path = stem.with_suffix(".proto.gz" if compressed else ".proto")
    path.write_bytes(gzip.compress(content) if compressed else content)
    return [path], spans


def _trace(pid, spans, in_order):
    trace = Trace()
    trace.packet(trace_config={"duration_ms": 1})
    trace.packet(track_descriptor={"uuid": PROCESS, "process": {"pid": pid}})
    for tid in spans["tid"].unique().tolist():
        trace.thread(tid, pid, name="worker")
    for device in 0, 1:
        trace.packet(track_descriptor={"uuid": FIRST_QUEUE + device, "parent_uuid": PROCESS, "name": f"Queue {device}"})
    events = []
    for span in spans.itertuples():
        track = FIRST_QUEUE + int(span.device) if span.device else span.tid
        arguments = {"corr_id": span.correlation, "grid_size": span.grid_size, "device": span.device}
        arguments["bytes"] = span.bytes and int(span.bytes)
        given = {key: value for key, value in arguments.items() if value}
        events.append({"kind": BEGIN, "time": span.start, "track": track, "name": span.name, "category": span.category})
        events[-1].update(given)
        events.append({"kind": END, "time": span.start + span.duration, "track": track})
    for event in sorted(events, key=lambda event: event["time"]) if in_order else events:
        trace.event(**event)
    return trace
