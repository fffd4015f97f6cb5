"""Writes large traces and their right answers: `python -m benchmarks.traces FOLDER RECIPE`, with the recipe as JSON.

Each track runs steps of nine calls. Durations are log-normal, with a second peak for every third name. Packets are
laid out as the Perfetto SDK does, with interned names and a timestamp annotation, in 48 bytes each.
`benchmarks.producers` lays the same calls out as real profilers do.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb

from benchmarks import producers
from benchmarks.measure import PERCENTILES, Recipe
from benchmarks.producers import packets, varints

Ints = NDArray[np.int64]
_EPOCH, _CALLS, _STRETCH = 10**15, 9, 20_000


def _stretches(recipe: Recipe) -> Iterator[tuple[int, Ints, Ints]]:
    """A track, and for each of some steps its names and its timestamps: the step's begin, its calls', and its end."""
    rng, clocks = np.random.default_rng(recipe.seed), [_EPOCH] * recipe.tracks
    steps = max(1, min(_STRETCH, recipe.slices // recipe.tracks) // (_CALLS + 1))
    for turn in range(recipe.slices // (steps * (_CALLS + 1))):
        track = turn % recipe.tracks
        names = (recipe.names ** rng.random((steps, _CALLS))).astype(np.int64)  # a few names make most calls
        if recipe.distinct:
            names = 1 + turn * names.size + np.arange(names.size).reshape(names.shape)
        gaps = rng.integers(50, 500, (steps, 2 * _CALLS + 2))
        second_peak = np.where((names % 3 == 0) & (rng.random(names.shape) < 0.16), 30, 1)
        gaps[:, 2:-1:2] = 1 + 800 * (1 + names % 23) * second_peak * rng.lognormal(0, 0.5, names.shape)
        times = clocks[track] + gaps.cumsum().reshape(gaps.shape)
        clocks[track] = int(times[-1, -1])
        yield track, np.c_[np.zeros(steps, np.int64), names], times


def _name(number: int, recipe: Recipe) -> str:
    if recipe.distinct and number:
        return f"aten::view, op_id = {number * 0x9E3779B1 % 2**32:010}"
    return f"void hydro::stage_{number}<double, 3>(double*, int)" if number else "step"


def _packets(track: int, names: Ints, times: Ints, recipe: Recipe) -> bytes:
    is_begin = np.array([True] + [True, False] * _CALLS + [False])
    iids = np.zeros_like(times)
    iids[:, is_begin] = names + 1
    stamps, kinds = varints(times, 8), varints(np.broadcast_to(2 - is_begin, times.shape), 1)
    parts: list[Any] = [
        *([0x0A, 0, 0x40], stamps, [0x68, 2, 0x5A, 0x9A, 0x80, 0x80, 0]),  # timestamp, flags, and an event of 26 bytes:
        *([0x48], kinds, [0x50], varints(iids, 4), [0x18, 1]),  # type, name and category
        *([0x22, 0x8C, 0x80, 0x80, 0, 0x08, 0x81, 0, 0x18], stamps),  # an annotation
        *([0x50], varints(track + 1, 3)),  # the sequence
    ]
    rows = packets(parts, times.shape)
    if recipe.order == "rocprofsys":
        return np.concatenate([rows, producers.samples(track, times)], axis=2).tobytes()
    if (
        recipe.order == "late"
    ):  # all calls, and then the steps around them, as rocprofv3 writes one domain after another
        return rows[:, 1:-1].tobytes() + rows[:, [0, -1]].tobytes()
    return rows.tobytes()


def _preamble(track: int, names: Ints, known: set[int], recipe: Recipe) -> bytes:
    trace = pb.Trace()
    packet = trace.packet.add(trusted_packet_sequence_id=track + 1)
    if not known:
        packet.sequence_flags = 1
        packet.trace_packet_defaults.track_event_defaults.track_uuid = packet.track_descriptor.uuid = track + 1
        packet.track_descriptor.thread.pid, packet.track_descriptor.thread.tid = 1, track + 1
        packet.interned_data.event_categories.add(iid=1, name="hip_api" if recipe.order == "rocprofv3" else "host")
        for iid, key in enumerate(producers.ANNOTATIONS, 1):
            packet.interned_data.debug_annotation_names.add(iid=iid, name=key)
        if recipe.order == "rocprofsys":
            counter = {"uuid": producers.COUNTERS + track, "name": f"Power [{track}]", "counter": {}}
            trace.packet.add(trusted_packet_sequence_id=track + 1, track_descriptor=counter)
    fresh = set(np.unique(names).tolist()) - known
    for number in sorted(fresh):
        packet.interned_data.event_names.add(iid=number + 1, name=_name(number, recipe))
    known |= {0} if recipe.distinct else fresh
    return bytes(trace.SerializeToString())


def _events(track: int, names: Ints, starts: Ints, durations: Ints, recipe: Recipe) -> bytes:
    """As PyTorch writes them, children first."""
    columns = (column[:, ::-1].ravel().tolist() for column in (names, starts, durations))
    return "".join(
        f'  {{\n    "ph": "X", "cat": "cpu_op", "name": "{_name(name, recipe)}", "pid": 1, "tid": {track + 1},\n'
        f'    "ts": {(start - _EPOCH) / 1000:.3f}, "dur": {duration / 1000:.3f},\n'
        f'    "args": {{\n      "External id": {name}, "Sequence number": {duration}, '
        f'"Input Dims": [[8, 512], []]\n    }}\n  }},\n'
        for name, start, duration in zip(*columns, strict=True)
    ).encode()


def write(file: IO[bytes], recipe: Recipe) -> dict[str, Any]:
    """Returns the count and total of all slices, and the percentiles of the steps."""
    known: list[set[int]] = [set() for _ in range(recipe.tracks)]
    count, total, steps, is_json = 0, 0, [], recipe.order in ("json", "pytorch")
    file.write(b'{"traceEvents": [\n' if is_json else b"")
    for track, names, times in _stretches(recipe):
        starts, ends = np.c_[times[:, 0], times[:, 1:-1:2]], np.c_[times[:, -1], times[:, 2:-1:2]]
        if recipe.order == "json":
            file.write(_events(track, names, starts, ends - starts, recipe))
        elif recipe.order == "pytorch":
            file.write(producers.pytorch(track, names, starts, ends - starts, count))
        elif recipe.order == "rocprofv3":
            file.write(_preamble(track, names, known[track], recipe) + producers.rocprofv3(track, names, starts, ends))
        else:
            file.write(_preamble(track, names, known[track], recipe) + _packets(track, names, times, recipe))
        count, total = count + names.size, total + int((ends - starts).sum())
        steps.append((ends - starts)[:, 0])
    if is_json:
        file.write(b"{}]}")
    if recipe.order == "last":  # one instant from before all else
        instant = {"timestamp": 1, "trusted_packet_sequence_id": 1, "track_event": {"type": 3, "name": "start"}}
        count += 1
        file.write(pb.Trace(packet=[instant]).SerializeToString())
    return {"count": count, "total": total, "step": np.percentile(np.concatenate(steps), PERCENTILES).tolist()}


def main(path: Path, recipe: Recipe) -> None:
    truths = []
    for rank in range(recipe.files):
        with (path / f"trace-{rank}").open("wb") as file:
            truths.append(write(file, recipe._replace(seed=rank)))
    truth = truths[0] if recipe.files == 1 else {key: sum(each[key] for each in truths) for key in ("count", "total")}
    path.with_suffix(".truth").write_text(json.dumps(truth))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Recipe(*json.loads(sys.argv[2])))
