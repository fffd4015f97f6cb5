"""Turns the rows of one of ROCm's CSV files into calls."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress, starmap

import numpy as np

from flatstat._formats.csv.numbers import intervals
from flatstat._formats.csv.table import Columns, Header
from flatstat._formats.reading import Reading
from flatstat._formats.rocm_csv import neighbours
from flatstat._formats.rocm_csv.columns import (
    GRAPH_LAUNCH,
    HIP_EVENT,
    SPELLINGS,
    argument_columns,
    argument_keys,
    argument_values,
    bare_id,
    roles,
)
from flatstat._formats.rocpd.events import region_kind, stack_name
from flatstat._formats.shared.calls import Calls
from flatstat._formats.shared.devices import device_of_copy
from flatstat._formats.shared.distinct import by_batch
from flatstat._io.source import Source
from flatstat._model.arrays import Ids
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.kinds import Kind
from flatstat._model.tracks import Track

MAX_DISPATCHES = 1 << 22  # in a file with a row for each counter, whose repeats must be remembered

_TRACK_ROLES = ("guid", "process", "thread", "device", "direction", "source", "destination", "queue", "category")
_DISPATCH_ROLES = ("guid", "dispatch", "name", "grid_size", "workgroup_size", "lds")
# By the column that names the calls: their kind, and their category where no column gives one.
_CONTENT: dict[str, tuple[Kind, str]] = {
    "function": ("api", ""),
    "direction": ("copy", "memory_copy"),
    "operation": ("overlay", ""),  # an allocation, whose time the API call that made it holds too
}


class Rows:
    def __init__(self, source: Source, header: Header, reading: Reading, scopes: dict[str, int], hidden: bool) -> None:
        self._file, self._header, self._reading = source.name, header, reading
        self._scopes, self._hidden = scopes, hidden
        self._roles = roles(header.columns)
        for role in ("name", "start", "end"):
            if role not in self._roles:
                raise FlatstatError(f"{source.name}: no {role} column; expected one of {', '.join(SPELLINGS[role])}")
        self._kind, self._category = _CONTENT.get(self._roles["name"], ("kernel", "kernel_dispatch"))
        # A launch of a graph is also a call of the API, and a HIP event is a queue that waits.
        if self._kind != "api" and not {GRAPH_LAUNCH, HIP_EVENT}.isdisjoint(header.columns):
            self._kind, self._category = "overlay", ""
        self.on_host = self._kind == "api"
        self._workload = workload.label if (workload := neighbours.workload_of(source.path)) else ""
        if self._roles.get("device") == "gpu_id":  # in rocprofiler-compute's tables, a guid is one more counter run
            self._roles.pop("guid", None)
        self._seen: set[int] | None = set() if "counter" in self._roles else None
        if self._seen is not None and "dispatch" not in self._roles:
            raise FlatstatError(f"{source.name}: has a row for each counter, but no Dispatch_ID to group them by")
        self._arguments = [argument for argument in reading.arguments if argument_columns(argument, header)]
        if len(self._arguments) < len(reading.arguments):
            reading.vocabulary.presence.meet_keys(argument_keys(header))
        asked = {column for argument in self._arguments for column in argument_columns(argument, header)}
        if self._seen is not None and not asked.isdisjoint(("counter_name", "counter_value")):
            raise UsageError(
                f"{source.name}: flatstat keeps one row of each dispatch, so the counters are no arguments; "
                "add them from an analysis database with --link and --db-metric"
            )
        used = ("name", "start", "end", *_TRACK_ROLES, *(_DISPATCH_ROLES if "counter" in self._roles else ()))
        self.wanted = sorted(asked | {self._roles[role] for role in used if role in self._roles})

    def calls(self, chunk: Columns, damaged: Callable[[int], None]) -> Calls:
        if "" in chunk[self._roles["name"]]:  # such as a spreadsheet's row of totals; only a range can lack a name
            named = [bool(name) or self._is_range(text) for name, text in self._keys(chunk, ("name", "category"))]
            damaged(named.count(False))
            chunk = _chosen(chunk, named)
        if self._seen is not None:
            chunk = _chosen(chunk, self._first_of_dispatch(chunk, self._seen))
        start, end, sound = intervals(chunk[self._roles["start"]], chunk[self._roles["end"]], self._header.separator)
        if not sound.all():
            damaged(int(np.count_nonzero(~sound)))
            chunk, start, end = _chosen(chunk, sound.tolist()), start[sound], end[sound]
        arguments = {argument: argument_values(argument, chunk, self._header) for argument in self._arguments}
        return Calls(
            name=self._ids(chunk, ("name", "category"), self._name),
            category=self._ids(chunk, ("category",), self._category_id),
            track=self._ids(chunk, _TRACK_ROLES, self._track),
            start=start,
            end=end,
            arguments=arguments,
        )

    def on_own_tracks(self, calls: Calls) -> Calls:
        """The calls on tracks that name this file. They still nest with those of the same thread in other files."""
        reading, stacks = self._reading, np.asarray(calls.track)
        own = by_batch(lambda ids: ((at, reading.track(reading.tracks[at]._replace(file=self._file))) for at in ids))
        return calls._replace(track=own(stacks), stack=stacks)

    def _first_of_dispatch(self, chunk: Columns, seen: set[int]) -> list[bool]:
        """A dispatch has a row for each counter of each run. As in rocprofiler-compute, the first one times it."""
        first = []
        for key in map(hash, self._keys(chunk, _DISPATCH_ROLES)):
            first.append(key not in seen)
            seen.add(key)
        if len(seen) > MAX_DISPATCHES:
            raise FlatstatError(
                f"{self._file}: counters of more than {MAX_DISPATCHES:,} dispatches, which is the limit; "
                "give the run's kernel_trace.csv"
            )
        return first

    def _keys(self, chunk: Columns, key_roles: Sequence[str]) -> Iterator[tuple[str, ...]]:
        absent = [""] * len(chunk[self._roles["name"]])
        return zip(*(chunk[self._roles[role]] if role in self._roles else absent for role in key_roles), strict=True)

    def _ids(self, chunk: Columns, key_roles: Sequence[str], resolve: Callable[..., int]) -> Ids:
        return np.fromiter(starmap(cache(resolve), self._keys(chunk, key_roles)), np.int32)

    def _is_range(self, category: str) -> bool:
        return self.on_host and region_kind(category.strip()) == "range"

    def _name(self, text: str, category: str) -> int:
        """Padding and no-break spaces in a symbol come from editing. The text of a range is its author's."""
        return self._reading.name(text if self._is_range(category) else text.replace("\xa0", " ").strip())

    def _category_id(self, text: str) -> int:
        text = text.strip() or self._category
        kind = region_kind(text) if self.on_host and text else self._kind
        return self._reading.category(text, kind, self._hidden)

    def _track(self, *cells: str) -> int:
        guid, process, thread, device, direction, source, destination, queue, category = map(bare_id, cells)
        scope = self._scopes.setdefault(guid, len(self._scopes))  # a conversion of merged databases has several
        if self.on_host:
            stack = stack_name(thread, category)
            return self._reading.track(Track(process, thread, stack, scope, workload=self._workload))
        if self._kind == "copy":
            name = f"Copies to agent {destination}" if destination else "Copies"
            device = device_of_copy(direction, source, destination)
        else:
            name = f"Agent {device}".strip() + (f" queue {queue}" if queue else "")
            if self._kind == "overlay":  # on a track of its own, so that it takes no self time from kernels
                name = f"{name} {category}"
        return self._reading.track(Track(process, "", name, scope, workload=self._workload, device=device))


def _chosen(chunk: Columns, keep: list[bool]) -> Columns:
    return {column: list(compress(cells, keep)) for column, cells in chunk.items()}
