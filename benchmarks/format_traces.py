"""Writes large XPlane files and OTF2 archives, and reads them as a Python program would without flatstat.

    python -m benchmarks.format_traces write|read xplane|otf2 PATH [EVENTS]

Each prints the count and the total of each name as JSON. The libraries write all but the events, which numpy lays out.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Totals = dict[str, list[int]]  # by name: the count, and the total in ns

_NAMES, _TRACKS, _CHUNK = 100, 4, 1 << 20


def _calls(count: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """The name, start and duration of each. They come in pairs, of which the second lies inside the first."""
    random = np.random.default_rng(seed)
    inner = random.integers(2200, 9000, count // 2)
    start = np.repeat(np.arange(count // 2) * 20_000, 2) + np.tile([0, 500], count // 2)
    return random.integers(1, _NAMES + 1, len(start)), start, np.column_stack([inner + 1500, inner]).ravel()


def _add(totals: Totals, names: NDArray[np.int64], durations: NDArray[np.int64]) -> None:
    for name, (count, total) in enumerate(zip(np.bincount(names), np.bincount(names, durations), strict=True)):
        if count:
            before = totals.get(f"call_{name}", [0, 0])
            totals[f"call_{name}"] = [before[0] + int(count), before[1] + int(total)]


def _rows(*pieces: Any) -> NDArray[np.uint8]:
    """Records of one width. A piece is bytes that all share, or a matrix with those of each."""
    size = next(len(piece) for piece in pieces if not isinstance(piece, bytes))
    shared = (np.tile(np.frombuffer(each, np.uint8), (size, 1)) if isinstance(each, bytes) else each for each in pieces)
    return np.hstack(list(shared))


def _varints(values: Any, width: int) -> NDArray[np.uint8]:
    columns = [
        (np.asarray(values) >> 7 * index & 127 | 128 * (index < width - 1)).astype(np.uint8) for index in range(width)
    ]
    return np.column_stack(columns)


def _delimited(number: int, size: int) -> bytes:
    return bytes([number << 3 | 2]) + _varints([size], 5).tobytes()


def write_xplane(path: Path, events: int) -> Totals:
    """Half are kernels, with four stats each. The others are on the host, and have one."""
    from benchmarks.xplane_schema import XSpace

    totals: Totals = {}
    with path.open("wb") as file:
        for is_gpu in (True, False):
            plane, lines = XSpace().planes.add(name="/device:GPU:0" if is_gpu else "/host:CPU"), []
            title = plane.SerializeToString()
            for track in range(_TRACKS // 2):
                name, start, duration = _calls(events // _TRACKS, track + 2 * is_gpu)
                _add(totals, name, duration)
                stats = [b"\x22\x07\x08\x01\x18", _varints(np.arange(len(name)) + track * len(name), 4)]
                stats += [b"".join(b"\x22\x04\x08%c\x38\x05" % stat for stat in (2, 3, 4))] * is_gpu
                times = b"\x10", _varints(start * 1000, 7), b"\x18", _varints(duration * 1000, 4)
                rows = _rows(b"\x22\0\x08", _varints(name, 1), *times, *stats)
                rows[:, 1] = rows.shape[1] - 2
                head = XSpace().planes.add().lines.add(id=track, name=f"Stream #{track}").SerializeToString()
                lines += [_delimited(3, len(head) + rows.size), head, rows.tobytes()]
            plane.ClearField("name")
            for key in range(1, _NAMES + 1):
                plane.event_metadata.add(key=key, value={"id": key, "name": f"call_{key}"})
            for key, text in enumerate(("correlation_id", "kernel_details", "hlo_op", "hlo_module", "text"), 1):
                plane.stat_metadata.add(key=key, value={"id": key, "name": text})
            pieces = [title, *lines, plane.SerializeToString()]
            file.writelines([_delimited(1, sum(map(len, pieces))), *pieces])
    return totals


def read_xplane(path: Path) -> Totals:
    """It tells kernels from other events, as it must, but finds no self times."""
    from benchmarks.xplane_schema import XSpace

    durations: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for plane in XSpace.FromString(path.read_bytes()).planes:
        names = {entry.key: entry.value.name for entry in plane.event_metadata}
        details = next(entry.key for entry in plane.stat_metadata if entry.value.name == "kernel_details")
        for line in plane.lines:
            for event in line.events:
                is_kernel = any(stat.metadata_id == details for stat in event.stats)
                durations[names[event.metadata_id], is_kernel].append(event.duration_ps // 1000)
    return _summed(durations)


def write_otf2(path: Path, events: int) -> Totals:
    """Four ranks, with a clock of 2 GHz. An enter and a leave are an event each."""
    import otf2

    with otf2.writer.open(str(path.parent), timer_resolution=2 * 10**9, chunk_size_events=_CHUNK) as archive:
        definitions, totals = archive.definitions, dict[str, list[int]]()
        regions = [definitions.region(f"call_{name}") for name in range(_NAMES + 1)]
        for rank in range(_TRACKS):
            group = definitions.location_group(f"MPI Rank {rank}", system_tree_parent=definitions.system_tree_node("n"))
            writer = archive.event_writer("Master thread", group=group)
            writer.enter(0, regions[0])
            writer._location._number_of_events_written = events // _TRACKS
    for rank in range(_TRACKS):
        name, start, duration = _calls(events // _TRACKS // 2, rank)
        _add(totals, name, duration)
        order = np.argsort(ticks := 2 * np.concatenate([start, start + duration]))
        sorts = np.repeat(np.array([12, 13], np.uint8), len(name))[order, None]
        times = ticks[order].view(np.uint8).reshape(-1, 8)
        rows = _rows(b"\x05", times, sorts, b"\x01", _varints(np.tile(name, 2)[order], 1))
        with (path.with_suffix("") / f"{rank}.evt").open("wb") as file:
            for first in range(0, len(rows), step := (_CHUNK - 32) // rows.shape[1]):
                last = min(first + step, len(rows))
                chunk = b"\x03\x42" + np.array([first + 1, last], "<u8").tobytes() + rows[first:last].tobytes()
                file.write(chunk + b"\x02\x01" if last == len(rows) else chunk.ljust(_CHUNK, b"\0"))
    return totals


def read_otf2(path: Path) -> Totals:
    import otf2

    durations: dict[tuple[str, bool], list[int]] = defaultdict(list)
    stacks: dict[Any, list[int]] = defaultdict(list)
    with otf2.reader.open(str(path)) as archive:
        for location, event in archive.events:
            if isinstance(event, otf2.events.Enter):
                stacks[location].append(event.time)
            else:
                durations[event.region.name, False].append((event.time - stacks[location].pop()) // 2)
    return _summed(durations)


def _summed(durations: dict[tuple[str, bool], list[int]]) -> Totals:
    totals: Totals = defaultdict(lambda: [0, 0])
    for (name, _), values in durations.items():
        np.percentile(values, (1, 16, 50, 84, 99))
        totals[name] = [totals[name][0] + len(values), totals[name][1] + sum(values)]
    return totals


if __name__ == "__main__":
    action, form, target, *size = sys.argv[1:]
    print(json.dumps(globals()[f"{action}_{form}"](Path(target), *map(int, size))))
