"""Nsight Systems reports, as written by `nsys export --type sqlite`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatstat._formats.format import Format, Found
from flatstat._formats.nvtx_domains import qualified_text
from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._formats.shared.distinct import by_row, by_value
from flatstat._formats.sql.database import Database, opened
from flatstat._formats.sql.selects import MARKS, Forms, Lookup, Select, TableReader, dimensions, names_in, note_unread
from flatstat._io.source import Source
from flatstat._io.sqlite import quoted
from flatstat._model.arrays import Ids, Ints
from flatstat._model.batches import CORRELATION, Batch
from flatstat._model.kinds import Kind
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track, label

WHOLE_GRAPHS = Topic(
    "cuda_graphs",
    "{n} CUDA graph {launch was|launches were} recorded whole; to see the kernels, record with --cuda-graph-trace=node",
)

_PRODUCT = "Nsight Systems"
_CUPTI = "CUPTI_ACTIVITY_KIND_"
_ID_BITS = 24  # a globalTid is a machine, a process id and a thread id; a globalPid has 0 for the thread
_ID_MASK = (1 << _ID_BITS) - 1
_DRIVER, _BACKTRACE = 1, 67  # event classes; a backtrace row repeats a call
_RANGES, _MARKS = "59, 60, 70, 71", "34, 65"  # NVTX event types
_COPY_KINDS = (  # older exports have no table of them
    *("Unknown", "Host-to-Device", "Device-to-Host", "Host-to-Array", "Array-to-Host", "Array-to-Array"),
    *("Array-to-Device", "Device-to-Array", "Device-to-Device", "Host-to-Host", "Peer-to-Peer"),
    *("Unified Host-to-Device", "Unified Device-to-Host", "Unified Device-to-Device"),
)
_LIBRARIES: dict[str, tuple[str, Kind, str]] = {  # table: category, kind, column of the name
    "OSRT_API": ("osrt", "host", "nameId"),
    "CUBLAS_EVENTS": ("cublas", "api", "nameId"),
    "CUDNN_EVENTS": ("cudnn", "api", "nameId"),
    **{f"{_CUPTI}OPENACC_{part}": ("openacc", "host", "nameId") for part in ("DATA", "LAUNCH", "OTHER")},
    **{f"MPI_{part}_EVENTS": ("mpi", "host", "textId") for part in ("P2P", "COLLECTIVES", "START_WAIT", "OTHER")},
}
# Not work of the program's own: the device's view of waits that are API calls too, and the profiler's costs.
_NOT_CALLS = (f"{_CUPTI}SYNCHRONIZATION", f"{_CUPTI}OVERHEAD", "PROFILER_OVERHEAD")

_API_VERSION = re.compile(r"_v\d{4,}$")  # a release of CUDA, whereas _v2 is another function
_PYTORCH_SUFFIX = re.compile(r", (?:stashed seq|(?:seq = -?\d+, )?op_id) = -?\d+(?:, |$)")
_OLDER_SUFFIX = re.compile(r", seq = -?\d+(?:, |$)")  # removed only from operators: a user may write the same
_DEVICE_ARGUMENTS = {"device": "t.deviceId", "stream": "t.streamId", "context": "t.contextId"}
_KERNEL_ARGUMENTS = {
    "grid_size": dimensions(f"t.grid{axis} * t.block{axis}" for axis in "XYZ"),  # in threads, as ROCm counts it
    "workgroup_size": dimensions(f"t.block{axis}" for axis in "XYZ"),
    "grid": dimensions(f"t.grid{axis}" for axis in "XYZ"),
    "block": dimensions(f"t.block{axis}" for axis in "XYZ"),
}
_PAYLOAD = "coalesce(t.uint64Value, t.int64Value, t.doubleValue, t.uint32Value, t.int32Value, t.floatValue)"


def recognise(source: Source) -> Found | None:
    with opened(source, _PRODUCT) as database:
        if not any(map(database.has, ("StringIds", f"{_CUPTI}KERNEL", f"{_CUPTI}RUNTIME", "NVTX_EVENTS"))):
            return None
        database.require("StringIds", "id", "value")
        ranks = set(_stated_ranks(database).values())
        return Found(rank=ranks.pop() if len(ranks) == 1 else None)


def read(reading: Reading) -> Iterator[Batch]:
    with opened(reading.source, _PRODUCT) as database:
        yield from spans_of(_Report(database, reading).calls(), reading)


def _stated_ranks(database: Database) -> dict[int, int]:
    """The MPI rank of each process that has one."""
    ranks = {}
    if database.has("ThreadNames", "globalTid", "nameId"):
        named = "SELECT globalTid, value FROM ThreadNames JOIN StringIds s ON s.id = nameId"
        for thread, name in database.rows(f"{named} WHERE value LIKE 'MPI Rank %' AND typeof(globalTid) = 'integer'"):
            if match := re.fullmatch(r"MPI Rank (\d{1,9})", str(name)):
                ranks[thread >> _ID_BITS] = int(match[1])
    if database.has("MPI_RANKS", "globalTid", "rank"):
        select = f"SELECT globalTid >> {_ID_BITS}, CAST(rank AS INTEGER) FROM MPI_RANKS WHERE rank >= 0"
        ranks.update(database.rows(select))
    return ranks


class _Report:
    def __init__(self, database: Database, reading: Reading) -> None:
        self._database, self._reading = database, reading
        self._category = reading.category
        self._strings = database.keyed("StringIds", "id")
        self._names = names_in(database, reading, self._strings, "value")
        self._process_names = self._labels("PROCESSES", "globalPid", "name")
        self._thread_names = self._labels("ThreadNames", "globalTid", self._string("nameId"))
        self._scopes: dict[int, int] = {}  # by process
        self._gpu_processes: set[int] = set()
        self._threads = by_row(self._thread)

    def calls(self) -> Iterator[Calls]:
        selects = [*self._device_work(), *self._api_calls(), *self._ranges(), *self._library_calls()]
        yield from TableReader(self._database, self._reading).calls(selects)
        self._number_processes()
        known = {table.upper() for table in (*(select.table for select in selects), *_LIBRARIES, *_NOT_CALLS)}
        for table in self._database.tables:
            if table.upper() not in known and table.isupper() and self._database.has(table, "start", "end"):
                note_unread(self._database, self._reading, table)

    def _device_work(self) -> Iterator[Select]:
        name = self._reading.name
        lane = ("t.globalPid", "t.deviceId", "t.streamId") if self._reading.wants_tracks else ("t.globalPid",)
        streams = Lookup(by_row(self._stream), lane)

        def select(table: str, names: Lookup | int, category: str, kind: Kind, **arguments: str | Forms) -> Select:
            self._database.require(_CUPTI + table, "start", "end", "globalPid", "deviceId", "streamId")
            return Select(
                *(_CUPTI + table, "t.start", 't."end"', names, self._category(category, kind), streams),
                arguments={**_DEVICE_ARGUMENTS, **arguments},
                ids={CORRELATION: self._correlation(_CUPTI + table)},
            )

        if self._database.holds(f"{_CUPTI}KERNEL", "demangledName"):
            texts = {column: self._string(f"t.{column}") for column in ("demangledName", "shortName", "mangledName")}
            kernels = Lookup(self._names, ("t.demangledName",))
            yield select("KERNEL", kernels, "kernel", "kernel", **_KERNEL_ARGUMENTS, **texts)
        if self._database.holds(f"{_CUPTI}MEMCPY", "copyKind"):
            sides = {
                column: f"coalesce((SELECT label FROM ENUM_CUDA_MEM_KIND WHERE id = t.{column}), t.{column})"
                for column in ("srcKind", "dstKind")
            }
            copies = Lookup(by_row(lambda kind: name(_copy_name(kind))), ("t.copyKind",))
            yield select("MEMCPY", copies, "memcpy", "copy", **sides)
        if self._database.holds(f"{_CUPTI}MEMSET"):
            yield select("MEMSET", name("[CUDA memset]"), "memset", "copy")
        if self._database.holds(f"{_CUPTI}GRAPH_TRACE", "graphId"):
            graphs = Lookup(by_row(lambda graph: name(f"[CUDA graph {graph}]")), ("t.graphId",))
            yield select("GRAPH_TRACE", graphs, "graph", "kernel")._replace(notice=WHOLE_GRAPHS)

    def _api_calls(self) -> Iterator[Select]:
        names = names_in(self._database, self._reading, self._strings, "value", lambda n: _API_VERSION.sub("", n))
        table = f"{_CUPTI}RUNTIME"
        if self._database.holds(table, "start", "end", "globalTid", "nameId", "eventClass"):
            runtime, driver = self._category("cuda_runtime", "api"), self._category("cuda_driver", "api")
            yield Select(
                *(table, "t.start", 't."end"', Lookup(names, ("t.nameId",))),
                category=Lookup(by_row(lambda sort: driver if sort == _DRIVER else runtime), ("t.eventClass",)),
                track=Lookup(by_row(self._gpu_thread), ("t.globalTid",)),
                where=f"t.eventClass IS NOT {_BACKTRACE}",
                ids={CORRELATION: self._correlation(table)},
            )

    def _ranges(self) -> Iterator[Select]:
        table = "NVTX_EVENTS"
        if not self._database.holds(table, "start", "end", "eventType", "globalTid", "text"):
            return
        written = by_value(self._reading.name)
        registered = names_in(self._database, self._reading, self._strings, "value", _range_name)

        def names(keys: Ints, texts: NDArray[Any]) -> Ids:
            stems = np.array([text and _range_name(text) for text in texts.tolist()], object)
            return np.where(np.equal(texts, np.array(None)), registered(keys), written(stems))

        crosses = "t.endGlobalTid != t.globalTid" if self._database.has(table, "endGlobalTid") else "0"
        key = "t.textId" if self._database.has(table, "textId") else "NULL"
        text, is_range = f"ifnull(t.text, {self._string(key)})", f"t.eventType IN ({_RANGES})"
        ranges = Select(
            *(table, "t.start", 't."end"'),
            name=Lookup(names, (key,), ("t.text",)),
            category=self._category("nvtx", "range"),
            track=Lookup(self._threads, ("t.globalTid", f"ifnull({crosses}, 0)")),
            where=is_range,
            arguments={"input_shapes": _input_sizes(text), "payload": _PAYLOAD},
        )
        qualified = qualified_text(self._database, text, f"t.globalTid >> {_ID_BITS}", is_range)
        yield ranges._replace(name=Lookup(names, (key,), (f"ifnull({qualified}, t.text)",))) if qualified else ranges
        marks = self._category("nvtx_mark", "range", hidden=True)
        yield ranges._replace(end="t.start", category=marks, where=f"t.eventType IN ({_MARKS})", notice=MARKS)

    def _library_calls(self) -> Iterator[Select]:
        for table, (category, kind, column) in _LIBRARIES.items():
            if not self._database.has(table, "start", "end", "globalTid", column):
                note_unread(self._database, self._reading, table)
                continue
            if table == "MPI_START_WAIT_EVENTS":  # a row for each request that a call starts or waits for
                table = self._database.copy(f'SELECT DISTINCT start, "end", globalTid, {column} FROM {table}')
            names, threads = Lookup(self._names, (f"t.{column}",)), Lookup(self._threads, ("t.globalTid",))
            where = f"t.eventClass IS NOT {_BACKTRACE}" if self._database.has(table, "eventClass") else "1"
            yield Select(table, "t.start", 't."end"', names, self._category(category, kind), threads, where=where)

    def _string(self, key: str) -> str:
        return f"(SELECT s.value FROM {self._strings} s WHERE s.id = {key})"

    def _correlation(self, table: str) -> str | None:
        return "nullif(t.correlationId, 0)" if self._database.has(table, "correlationId") else None

    def _labels(self, table: str, key: str, name: str) -> dict[int, str]:
        select = f"SELECT {key}, ifnull(CAST({name} AS TEXT), '') FROM {quoted(table)}"
        return dict(self._database.rows(select)) if self._database.accepts(select) else {}

    def _process(self, global_id: int | None) -> Track:
        process = (global_id or 0) >> _ID_BITS
        name = label(self._process_names.get(process << _ID_BITS, ""), (process & _ID_MASK) or None)
        return Track(name, scope=self._scopes.setdefault(process, len(self._scopes)))

    def _stream(self, global_pid: int | None, device: int | None = None, stream: int | None = None) -> int:
        self._gpu_processes.add((global_pid or 0) >> _ID_BITS)
        return self._reading.track(
            self._process(global_pid)._replace(name=f"GPU {device} stream {stream}", device=label("", device))
        )

    def _thread(self, global_tid: int | None, crosses_threads: int = 0) -> int:
        thread = label(self._thread_names.get(global_tid or 0, ""), (global_tid or 0) & _ID_MASK or None)
        # A range that another thread ends is no part of this thread's stack.
        name = "NVTX ranges across threads" if crosses_threads else thread
        return self._reading.track(self._process(global_tid)._replace(thread=thread, name=name))

    def _gpu_thread(self, global_tid: int | None) -> int:
        self._gpu_processes.add((global_tid or 0) >> _ID_BITS)
        return self._thread(global_tid)

    def _number_processes(self) -> None:
        """Makes each worker a part of the file. Shells and data loaders are no ranks, and go with the first."""
        ranks = _stated_ranks(self._database)
        workers = self._scopes.keys() & (ranks.keys() or self._gpu_processes) or self._scopes.keys()
        ordered = sorted(workers, key=lambda process: (ranks.get(process, 0), process))
        parts: dict[object, int] = {self._scopes[process]: part for part, process in enumerate(ordered)}
        self._reading.tracks[:] = [track._replace(part=parts.get(track.scope, 0)) for track in self._reading.tracks]
        self._reading.parts = max(len(parts), 1)
        self._reading.numbers = {part: ranks.get(process) for part, process in enumerate(ordered)}


def _range_name(text: str) -> str:
    name = _PYTORCH_SUFFIX.split(text, maxsplit=1)[0]
    return _OLDER_SUFFIX.split(name, maxsplit=1)[0] if name.startswith("aten::") else name


def _input_sizes(text: str) -> str:
    """SQL for the sizes that PyTorch puts in the text of a range."""
    sizes = f"substr({text}, nullif(instr({text}, ', sizes = '), 0) + 10)"
    return f"substr({sizes}, 1, instr({sizes} || ', input_op_ids', ', input_op_ids') - 1)"


def _copy_name(kind: int | None) -> str:
    return f"[CUDA memcpy {_COPY_KINDS[kind] if kind is not None and 0 <= kind < len(_COPY_KINDS) else kind}]"


FORMAT = Format(
    _PRODUCT,
    read,
    recognise,
    detail=70,
)
