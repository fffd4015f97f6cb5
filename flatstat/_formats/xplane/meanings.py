"""What the planes, lines and events of an XPlane file are."""

import re
from typing import Literal, NamedTuple

from flatstat._formats.xplane.outline import Line, Plane
from flatstat._model.kinds import Kind
from flatstat._model.tracks import Track, label

STEPS_LINE, FRAMES = "Steps", "python"
MARK_SETS = 64

# The marks that an event may have, by its name or by that of a stat.
_KERNEL, _COPY, _CORRELATED, _FRAME, _CONTROL_FLOW, _NAMED_AS_COPY = (1 << bit for bit in range(6))
_STAT_MARKS = {
    "kernel_details": _KERNEL,
    "memcpy_details": _COPY,
    "memset_details": _COPY,
    "correlation_id": _CORRELATED,
}
_EVENT_MARKS = {
    _FRAME: re.compile(r"\$"),
    _NAMED_AS_COPY: re.compile(r"Mem(cpy|set)"),
    _CONTROL_FLOW: re.compile(r"%?(while|conditional|call)(\.\d+)*( |$)"),  # on a TPU, these enclose operations
}
_DEVICE = re.compile(r"/device:([GT]PU):(\d+(?: SparseCore.*)?)")

Role = Literal["thread", "nvtx", "stream", "operations", "derived"]
# An event has the category and kind of the first entry whose marks it has any of, or else of the last.
_MEANINGS: dict[Role, tuple[tuple[int, str, Kind], ...]] = {
    "thread": ((_CORRELATED, "api", "api"), (_FRAME, FRAMES, "host"), (0, "host", "host")),
    "nvtx": ((0, "nvtx", "range"),),
    "stream": ((_KERNEL, "kernel", "kernel"), (_COPY | _NAMED_AS_COPY, "memcpy", "copy"), (0, "stream", "overlay")),
    "operations": ((_CONTROL_FLOW, "control_flow", "overlay"), (0, "xla_op", "kernel")),
}


class Marks:
    @staticmethod
    def of_event(name: str) -> int:
        return sum(mark for mark, pattern in _EVENT_MARKS.items() if pattern.match(name))

    @staticmethod
    def of_stat(name: str) -> int:
        return _STAT_MARKS.get(name.lower(), 0)


class Meaning(NamedTuple):
    """What a line is. A derived one repeats the time of others, or holds no calls."""

    role: Role
    track: Track
    categories: tuple[tuple[int, str, Kind], ...]
    arguments: list[tuple[str, str]]  # which all its events have


def is_tpu(plane: Plane) -> bool:
    return plane.name.startswith("/device:TPU:")


def meaning_of(plane: Plane, line: Line) -> Meaning:
    role: Role = "derived"
    track, arguments = Track(plane.name, "", line.name), []
    if device := _DEVICE.match(plane.name):
        track, arguments = track._replace(device=device[2]), [("device", device[2])]
        if line.name.startswith("Stream #"):
            role, arguments = "stream", [*arguments, ("stream", str(line.id))]
        elif is_tpu(plane) and line.name in ("XLA Ops", "Sparse Core Ops"):
            role = "operations"
    elif plane.name.startswith("/host:") and line.name != "_counters_":
        role = "nvtx" if "NVTX" in plane.name else "thread"
        thread = line.name if line.name.endswith(f"/{line.id}") else label(line.name, line.id)
        track = Track(plane.name, thread, thread)
    return Meaning(role, track, _MEANINGS.get(role, ((0, line.name, "overlay"),)), arguments)
