"""Turns the records of one process in rocprofv3's JSON into calls."""

import functools
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._formats.rocpd.events import region_kind
from flatstat._formats.shared.calls import Calls
from flatstat._formats.shared.topics import TOPICS
from flatstat._model.arrays import MISSING, objects
from flatstat._model.batches import CORRELATION, MAX_ID, Argument
from flatstat._model.tracks import Track, label

KERNELS, COPIES, MARKERS = "kernel_dispatch", "memory_copy", "marker_api"
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError)  # what a record of another shape raises

_CHUNK = 1 << 12
_REGISTERS = {"vgpr_count": "arch_vgpr_count", "accum_vgpr_count": "accum_vgpr_count", "sgpr_count": "sgpr_count"}
_RENAMED = {
    "stream": "stream_id",
    "queue": "queue_id",
    "lds_size": "group_segment_size",
    "scratch_size": "private_segment_size",
}

Record = dict[str, Any]


class Process:
    """The numbers in a record differ between versions, so each is looked up in the tables that precede the records."""

    def __init__(self, reading: Reading, part: int) -> None:
        self._reading, self._part, self.pid = reading, part, ""
        self.kinds: list[Record] = []
        self.messages: dict[int, str] = {}  # of ranges and marks, by their correlation id
        self.regions: dict[int, str] = {}  # by the external correlation id, with --kernel-rename
        self._agents: dict[int, tuple[Any, Any]] = {}  # of GPUs, by handle: the number among all, and among GPUs
        self._symbols: dict[int, tuple[str, dict[str, int]]] = {}
        self._track, self._category = functools.cache(self._new_track), functools.cache(self._new_category)

    def add_agent(self, agent: Record) -> None:
        if agent.get("type") != 1:  # a CPU
            number = agent.get("logical_node_id", agent.get("node_id"))
            self._agents[agent["id"]["handle"]] = number, agent.get("gpu_index")

    def add_symbol(self, symbol: Record) -> None:
        registers = {key: symbol[own] for key, own in _REGISTERS.items() if own in symbol}
        self._symbols[symbol["kernel_id"]] = symbol.get("formatted_kernel_name") or symbol["kernel_name"], registers

    def calls(self, array: str, records: Iterable[Record]) -> Iterator[Calls]:
        rows = filter(None, (self._checked_row(array, record) for record in records))
        while chunk := list(islice(rows, _CHUNK)):
            name, category, track, start, end, *values = zip(*chunk, strict=True)
            arguments = {
                argument: np.array(column, np.int64) if argument == CORRELATION else objects(column)
                for argument, column in zip(self._reading.arguments, values, strict=True)
            }
            yield Calls(
                *(np.array(name, np.int32), np.array(category, np.int32), np.array(track, np.int32)),
                *(np.array(start, np.int64), np.array(end, np.int64), arguments),
            )

    def _checked_row(self, array: str, record: Record) -> tuple[Any, ...] | None:
        try:
            start, end = record["start_timestamp"], record["end_timestamp"]
            if not (type(start) is type(end) is int and 0 <= start < 2**63 and 0 <= end < 2**63):
                self._reading.note(TOPICS["invalid_events"])
            elif not (start and end):
                self._reading.note(TOPICS["untimed"])
            else:
                return *self._ids(array, record), start, end, *self._arguments(array, record)
        except MALFORMED:
            self._reading.note(TOPICS["damaged_records"])
        return None

    def _ids(self, array: str, record: Record) -> tuple[int, int, int]:
        """Those of its name, category and track."""
        if array == KERNELS:
            info = record["dispatch_info"]
            name = self._symbols.get(info["kernel_id"], (None,))[0]
            track = self._track(array, self._agent(array, record), info["queue_id"]["handle"])
        else:
            name = self.messages.get(record["correlation_id"]["internal"]) if array == MARKERS else None
            if name is None and 0 <= record["operation"] < len(operations := self.kinds[record["kind"]]["operations"]):
                name = operations[record["operation"]]
            track = self._track(array, self._agent(array, record), None if array == COPIES else record["thread_id"])
        if name is None:
            self._reading.note(TOPICS["undefined_names"])
        return self._reading.name(name and str(name)), self._category(array, record.get("kind")), track

    def _agent(self, array: str, record: Record) -> int | None:
        """The handle of the GPU that does the work. A copy has the one that it goes to, or else comes from."""
        if array == COPIES:
            handles = (record[side]["handle"] for side in ("dst_agent_id", "src_agent_id"))
            return next(filter(self._agents.__contains__, handles), None)
        return record["dispatch_info"]["agent_id"]["handle"] if array == KERNELS else None

    def _new_category(self, array: str, kind: int | None) -> int:
        if array in (KERNELS, COPIES):
            return self._reading.category(array.upper(), "kernel" if array == KERNELS else "copy")
        text = str(self.kinds[kind or 0]["kind"])
        return self._reading.category(text, region_kind(text))

    def _new_track(self, array: str, agent: int | None, lane: int | None) -> int:
        track = Track(self.pid, label("", lane), label("", lane), self._part, self._part)
        if array in (KERNELS, COPIES):
            device = "" if agent is None else label("", self._agents.get(agent, (agent,))[0])
            name = (
                f"Agent {device} queue {lane}"
                if array == KERNELS
                else f"Copies of agent {device}"
                if device
                else "Copies"
            )
            track = track._replace(thread="", name=name, device=device)
        return self._reading.track(track)

    def _arguments(self, array: str, record: Record) -> list[Any]:
        if not (wanted := self._reading.arguments):
            return []
        launch = record["correlation_id"]["internal"]
        known: Record = {}
        if wanted != [CORRELATION]:
            known = self._values(array, record)
            if any(each.form != "id" and each.key not in known for each in wanted):
                self._offer(tuple(known))
        launch = int(launch) if 0 < launch < MAX_ID else MISSING
        return [launch if each == CORRELATION else _spelled(known.get(each.key), each) for each in wanted]

    @functools.cached_property
    def _offer(self) -> Any:
        return functools.lru_cache(1024)(self._reading.vocabulary.presence.meet_keys)

    def _values(self, array: str, record: Record) -> Record:
        """All its arguments, under the keys that rocpd databases give them too."""
        given = record.get("args")
        known = {each["name"]: each.get("value") for each in given} if isinstance(given, list) else dict(given or {})
        known |= record.get("dispatch_info", {}) | {key: record[key] for key in ("bytes", "stream_id") if key in record}
        known |= {key: known[own] for key, own in _RENAMED.items() if own in known}
        if (agent := self._agent(array, record)) is not None and agent in self._agents:
            known["device"], known["gpu"] = self._agents[agent]
        if array == KERNELS:
            known |= self._symbols.get(known["kernel_id"], ("", {}))[1]
            external = record["correlation_id"].get("external")
            known["region"] = self.regions.get(external) if isinstance(external, int) else None
        return known


def _spelled(value: Any, argument: Argument) -> Any:
    """A size with axes is the text `(x,y,z)`, or the number x·y·z."""
    if isinstance(value, dict) and "x" in value:
        axes = [value[axis] for axis in "xyz"]
        return f"({','.join(map(str, axes))})" if argument.form == "text" else math.prod(map(float, axes))
    value = value.get("handle") if isinstance(value, dict) else value
    return None if isinstance(value, list | dict) else value
