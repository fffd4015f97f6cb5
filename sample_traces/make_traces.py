"""Writes the sample traces: python sample_traces/make_traces.py [FOLDER]"""

import csv
import gzip
import io
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb
from simulation import BOOT_TIME, KERNELS, WORKGROUP, Call, Size, simulate

PID = 41200
SLOW_RANK = 2

_MONOTONIC, _BOOTTIME = 3, 6
_CLEARED, _NEEDS_STATE = 1, 2  # sequence flags
_SERVICE, _HOST, _GPU = 1, 2, 3  # sequences


def perfetto_trace(calls: list[Call], pid: int) -> bytes:
    """As rocprofiler-systems writes it: host slices on the thread's default track, then the GPU's."""
    trace = pb.Trace()
    _add_preamble(trace)
    process, thread, queue, copies = (pid * 4 + index for index in range(4))
    host, gpu = _Sequence(trace, _HOST, thread), _Sequence(trace, _GPU, queue)
    host.describe(uuid=process, process={"pid": pid, "process_name": "hydro"})
    host.describe(uuid=thread, parent_uuid=process, thread={"pid": pid, "tid": pid, "thread_name": "hydro"})
    gpu.describe(uuid=queue, parent_uuid=process, name="GPU Kernel Dispatch [0] Queue 1")
    gpu.describe(uuid=copies, parent_uuid=process, name="GPU Memory Copy to Agent [0] Thread 0")

    on_host = [call for call in calls if not call.on_gpu]
    edges = [(call.start, call) for call in on_host] + [(call.end, call) for call in on_host if call.end > call.start]
    for time, call in sorted(edges, key=lambda edge: edge[0]):
        if time == call.start:
            host.begin(call, call.name, {"corr_id": call.correlation} if call.correlation else {})
        else:
            host.end(call)
    for call in calls:
        if call.grid:
            sizes = {"grid_size": _text(call.grid), "workgroup_size": _text(WORKGROUP)}
            gpu.begin(call, f"{call.name} [clone .kd]", {"corr_id": call.correlation, "queue": 1, **sizes})
            gpu.end(call)
        elif call.copied:
            gpu.begin(call, call.name, {"corr_id": call.correlation, "bytes": call.copied}, track_uuid=copies)
            gpu.end(call, track_uuid=copies)
    return bytes(trace.SerializeToString())


def _add_preamble(trace: Any) -> None:
    clocks = [{"clock_id": _BOOTTIME, "timestamp": BOOT_TIME}, {"clock_id": _MONOTONIC, "timestamp": BOOT_TIME - 512}]
    config = {"buffers": [{"size_kb": 1024000}], "data_sources": [{"config": {"name": "track_event"}}]}
    snapshot = {"clocks": clocks, "primary_trace_clock": _BOOTTIME}
    trace.packet.add(trusted_packet_sequence_id=_SERVICE, clock_snapshot=snapshot)
    trace.packet.add(trusted_packet_sequence_id=_SERVICE, trace_config=config)


def _text(size: Size) -> str:
    return "({},{},{})".format(*size)


class _Sequence:
    """The packets of one writer thread, which interns each string where it first uses it."""

    def __init__(self, trace: Any, sequence: int, default_track: int) -> None:
        self._trace, self._sequence = trace, sequence
        self._interned: dict[str, dict[str, int]] = defaultdict(dict)
        defaults = {"timestamp_clock_id": _BOOTTIME, "track_event_defaults": {"track_uuid": default_track}}
        self._packet(sequence_flags=_CLEARED, previous_packet_dropped=1, trace_packet_defaults=defaults)

    def describe(self, **descriptor: object) -> None:
        self._packet(track_descriptor=descriptor)

    def begin(self, call: Call, name: str, annotations: dict[str, Any], **fields: int) -> None:
        kind = pb.TrackEvent.TYPE_SLICE_BEGIN if call.end > call.start else pb.TrackEvent.TYPE_INSTANT
        packet = self._packet(timestamp=call.start, sequence_flags=_NEEDS_STATE, track_event={"type": kind, **fields})
        event = packet.track_event
        event.name_iid = self._intern(packet, "event_names", name)
        event.category_iids.append(self._intern(packet, "event_categories", call.category))
        for key, value in annotations.items():
            typed = {"string_value" if isinstance(value, str) else "uint_value": value}
            event.debug_annotations.add(name_iid=self._intern(packet, "debug_annotation_names", key), **typed)

    def end(self, call: Call, **fields: int) -> None:
        event = {"type": pb.TrackEvent.TYPE_SLICE_END, **fields}
        self._packet(timestamp=call.end, sequence_flags=_NEEDS_STATE, track_event=event)

    def _packet(self, **fields: object) -> Any:
        return self._trace.packet.add(trusted_packet_sequence_id=self._sequence, **fields)

    def _intern(self, packet: Any, table: str, text: str) -> int:
        known = self._interned[table]
        if text not in known:
            known[text] = len(known) + 1
            getattr(packet.interned_data, table).add(iid=known[text], name=text)
        return known[text]


def pytorch_trace(calls: list[Call]) -> bytes:
    """As the PyTorch profiler on ROCm would write the run, were the solver a model with custom operators."""
    events: list[dict[str, object]] = [
        {"ph": "M", "name": "process_name", "pid": PID, "tid": 0, "args": {"name": "python"}},
        {"ph": "M", "name": "process_name", "pid": 0, "tid": 0, "args": {"name": "GPU 0"}},
        {"ph": "M", "name": "thread_name", "pid": 0, "tid": 7, "args": {"name": "stream 7"}},
        *(_pytorch_event(call) for call in calls if call.name not in ("main", "warm_up", "warm-up done")),
    ]
    lines = ",\n".join(json.dumps(event) for event in events)
    return f'{{"schemaVersion": 1, "displayTimeUnit": "ms", "traceEvents": [\n{lines}\n]}}\n'.encode()


def _pytorch_event(call: Call) -> dict[str, object]:
    name, category = {
        "host": (f"hydro::{call.name}", "cpu_op"),
        "rocm_marker_api": (call.name, "user_annotation"),
        "rocm_hip_api": (call.name, "cuda_runtime"),
        "rocm_kernel_dispatch": (call.name, "kernel"),
        "rocm_memory_copy": ("Memcpy HtoD" if "HOST_TO" in call.name else "Memcpy DtoH", "gpu_memcpy"),
    }[call.category]
    arguments: dict[str, object] = {"device": 0, "stream": 7} if call.on_gpu else {}
    if call.correlation:
        arguments["correlation"] = call.correlation
    if call.grid:
        arguments["grid"] = call.grid
    if call.copied:
        arguments["bytes"] = call.copied
    pid, tid = (0, 7) if call.on_gpu else (PID, PID)
    times = {"ts": call.start / 1000, "dur": (call.end - call.start) / 1000}
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **times, "args": arguments}


def kernel_csv(calls: list[Call]) -> bytes:
    """As `rocprofv3 --kernel-trace --output-format csv` writes it."""
    rows = [
        {
            "Kind": "KERNEL_DISPATCH",
            "Agent_Id": "Agent 2",
            "Queue_Id": 1,
            "Stream_Id": 0,
            "Thread_Id": PID,
            "Dispatch_Id": dispatch,
            "Kernel_Id": KERNELS.index(call.name) + 1,
            "Kernel_Name": call.name,
            "Correlation_Id": call.correlation,
            "Start_Timestamp": call.start,
            "End_Timestamp": call.end,
            "LDS_Block_Size": 0,
            "Scratch_Size": 0,
            "VGPR_Count": 64,
            "Accum_VGPR_Count": 0,
            "SGPR_Count": 32,
            **{f"Workgroup_Size_{axis}": size for axis, size in zip("XYZ", WORKGROUP, strict=True)},
            **{f"Grid_Size_{axis}": size for axis, size in zip("XYZ", call.grid or (), strict=True)},
        }
        for dispatch, call in enumerate((call for call in calls if call.grid), 1)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def wall_clock(calls: list[Call]) -> bytes:
    """The host calls in timemory's list layout: one row of moments for each call path, parents first."""
    durations: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for call in calls:
        if not call.on_gpu and call.end > call.start:
            durations[call.path].append(call.end - call.start)
    first_seen = {path: index for index, path in enumerate(durations)}
    ordered = sorted(durations, key=lambda path: [first_seen[path[: depth + 1]] for depth in range(len(path))])
    graph = [_timemory_row(path, durations[path]) for path in ordered]
    component = {
        "type": "wall_clock",
        "description": "Real-clock timer (i.e. wall-clock timer)",
        "unit_value": 10**9,
        "unit_repr": "sec",
        "thread_count": 1,
        "num_ranks": 1,
        "ranks": [{"rank": 0, "graph_size": len(graph), "graph": graph}],
    }
    return json.dumps({"timemory": {"wall_clock": component}}, indent=1).encode() + b"\n"


def _timemory_row(path: tuple[str, ...], durations: list[int]) -> dict[str, object]:
    depth, count, total = len(path) - 1, len(durations), sum(durations)
    indent = "  " * (depth - 1) + "|_" if depth else ""
    stats = {
        "sum": total / 1e9,
        "count": count,
        "min": min(durations) / 1e9,
        "max": max(durations) / 1e9,
        "sqr": sum(duration**2 for duration in durations) / 1e18,
        "mean": total / count / 1e9,
        "stddev": round(statistics.stdev(durations) / 1e9, 16) if count > 1 else 0.0,
    }
    entry = {"laps": count, "value": total, "accum": total, "repr_data": total / 1e9, "repr_display": total / 1e9}
    return {"prefix": f"|0>>> {indent}{path[-1]}", "depth": depth, "entry": entry, "stats": stats}


def main_run() -> list[Call]:
    """The run behind trace.proto and wall_clock.json."""
    return simulate(seed=1, steps=300)


def contents() -> dict[str, bytes]:
    """Every sample by its path, before compression."""
    run = main_run()
    files = {
        "trace.proto": perfetto_trace(run, PID),
        "wall_clock.json": wall_clock(run),
        "fixed.proto.gz": perfetto_trace(simulate(seed=2, steps=300, fixed=True), PID + 100),
        "pytorch.json": pytorch_trace(simulate(seed=3, steps=25)),
        "hydro_kernel_trace.csv": kernel_csv(simulate(seed=4, steps=50)),
    }
    for rank in range(4):
        calls = simulate(seed=10 + rank, steps=100, slowdown=1.6 if rank == SLOW_RANK else 1.0)
        files[f"ranks/perfetto-trace-{rank}.proto.gz"] = perfetto_trace(calls, PID + 200 + rank)
    return files


def main(folder: Path) -> None:
    for name, content in contents().items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
