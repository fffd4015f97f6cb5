"""rpd databases, as written by rocmProfileData. They are not rocpd, though their tables are named alike."""

import re
from collections.abc import Iterator

from flatstat._formats.format import Format, Found, stem_of
from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._formats.shared.distinct import by_row
from flatstat._formats.sql.database import Database, listed, opened
from flatstat._formats.sql.selects import Expressions, Lookup, Select, TableReader, dimensions, names_in
from flatstat._io.source import Source
from flatstat._model.batches import CORRELATION, Batch
from flatstat._model.kinds import Kind
from flatstat._model.tracks import Track, label

_PRODUCT = "rpd"
_TIMES = ("t.start", 't."end"')
_RANGE = "UserMarker"  # the name of every range; its text is among the arguments
# The first pattern that matches the type of an operation, or the name of a call, gives its category and kind.
_OPERATIONS: dict[str, tuple[str, Kind]] = {
    r"Copy\w+|FillBuffer|Mem(cpy|set)|MEMORY_COPY_\w+": ("memory_copy", "copy"),
    r"KernelExecution|Task|(Concurrent)?Kernel|KERNEL_DISPATCH\w*": ("kernel_dispatch", "kernel"),
    r".*": ("queue_operation", "overlay"),
}
_CALLS: dict[str, tuple[str, Kind]] = {
    r"(__)?(hip|cu|cuda)[A-Z]\w*": ("api", "api"),
    r".*Table::writeRows|hcc_activity_callback|rpdflush|BLOCKING|.*DataSource::buffer_callback": (
        "overhead",
        "overlay",
    ),
    r".*": ("range", "range"),
}
_PYTORCH_SUFFIX = re.compile(r", (?:stashed seq|seq|op_id) = -?\d+.*", re.DOTALL)


def recognise(source: Source) -> Found | None:
    with opened(source, _PRODUCT) as database:
        is_rpd = database.has("rocpd_op") and database.has("rocpd_api")
    return Found(stem=stem_of(source.path.removesuffix(".rpd"))) if is_rpd else None  # as its JSON export has it


def read(reading: Reading) -> Iterator[Batch]:
    with opened(reading.source, _PRODUCT) as database:
        yield from spans_of(_Tables(database, reading).calls(), reading)


class _Tables:
    """All processes of a run write one file, and each is a rank. The ids of calls are unique among them all."""

    def __init__(self, database: Database, reading: Reading) -> None:
        database.require("rocpd_string", "id", "string")
        database.require("rocpd_api", "id", "pid", "tid", "start", "end", "apiName_id", "args_id")
        database.require("rocpd_op", "id", "gpuId", "queueId", "start", "end", "description_id", "opType_id")
        database.require("rocpd_api_ops", "api_id", "op_id")
        self._database, self._reading, self._strings = database, reading, database.keyed("rocpd_string", "id")
        self._names = names_in(database, reading, self._strings, "string")
        pids = database.rows("SELECT DISTINCT CAST(pid AS INTEGER) FROM rocpd_api ORDER BY 1")
        self._parts = {pid: part for part, (pid,) in enumerate(pids)}
        reading.parts = max(len(self._parts), 1)

    def calls(self) -> Iterator[Calls]:
        return TableReader(self._database, self._reading).calls([*self._operations(), *self._host_calls()])

    def _sorts(
        self, table: str, column: str, meanings: dict[str, tuple[str, Kind]]
    ) -> dict[tuple[str, Kind], list[int]]:
        """For each meaning, the keys of the strings in this column that have it."""
        keys = [key for (key,) in self._database.rows(f"SELECT DISTINCT CAST({column} AS INTEGER) FROM {table}")]
        sorts: dict[tuple[str, Kind], list[int]] = {}
        for key in filter(lambda key: key is not None, keys):
            text = self._database.text(self._strings, "string", key)
            meaning = next(each for pattern, each in meanings.items() if re.fullmatch(pattern, text, re.DOTALL))
            sorts.setdefault((_RANGE, "range") if text == _RANGE else meaning, []).append(key)
        return sorts

    def _operations(self) -> Iterator[Select]:
        def queue(pid: int | None, gpu: int | None, number: int | None) -> int:
            track = Track(label("", pid), "", f"GPU {gpu} queue {number}", device=label("", gpu))
            return self._reading.track(track._replace(part=self._parts.get(pid, 0)))

        launches = self._database.copy_keyed("SELECT op_id, api_id FROM rocpd_api_ops", "op_id")
        joins = f"LEFT JOIN {launches} l ON l.op_id = t.id "
        joins += f"LEFT JOIN {self._database.keyed('rocpd_api', 'id')} a ON a.id = l.api_id"

        def of_launch(table: str, column: str) -> str:
            return f"(SELECT c.{column} FROM rocpd_{table}api c WHERE c.api_ptr_id = l.api_id)"

        # Whether `grid` counts blocks or threads depends on the function that launched it, so it is no `grid_size`.
        arguments: Expressions = {
            "device": "t.gpuId",
            "queue": "t.queueId",
            "bytes": of_launch("copy", "size"),
            "grid": dimensions(of_launch("kernel", f"grid{axis}") for axis in "XYZ"),
            "workgroup_size": dimensions(of_launch("kernel", f"workgroup{axis}") for axis in "XYZ"),
        }
        for (category, kind), keys in self._sorts("rocpd_op", "opType_id", _OPERATIONS).items():
            name = Lookup(self._names, ("t.description_id" if kind == "kernel" else "t.opType_id",))
            yield Select(
                *("rocpd_op", *_TIMES, name, self._reading.category(category, kind)),
                track=Lookup(by_row(queue), ("a.pid", "t.gpuId", "t.queueId")),
                joins=joins,
                where=f"t.opType_id IN ({listed(keys)})",
                arguments={**arguments, "stream": of_launch("kernel" if kind == "kernel" else "copy", "stream")},
                ids={CORRELATION: "l.api_id"},
            )

    def _host_calls(self) -> Iterator[Select]:
        database, reading = self._database, self._reading
        table = database.keyed("rocpd_ustring", "id") if database.has("rocpd_ustring") else self._strings  # schema 3
        texts = names_in(database, reading, table, "string", lambda text: _PYTORCH_SUFFIX.sub("", text))

        def thread(pid: int | None, tid: int | None, is_overlay: int) -> int:
            """The tracer's overhead is a stack of its own, so that it takes no self time from the calls."""
            return reading.track(Track(label("", pid), label("", tid), part=self._parts.get(pid, 0)), is_overlay)

        for (category, kind), keys in self._sorts("rocpd_api", "apiName_id", _CALLS).items():
            name = Lookup(texts, ("t.args_id",)) if category == _RANGE else Lookup(self._names, ("t.apiName_id",))
            yield Select(
                *("rocpd_api", *_TIMES, name, reading.category(category, kind)),
                track=Lookup(by_row(thread), ("t.pid", "t.tid", str(int(kind == "overlay")))),
                where=f"t.apiName_id IN ({listed(keys)})",
                ids={CORRELATION: "t.id"},
            )


FORMAT = Format(_PRODUCT, read, recognise, detail=85, names=r"\.rpd")
