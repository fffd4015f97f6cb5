"""Huawei Ascend databases, as written by msprof and by the Ascend PyTorch Profiler."""

from collections.abc import Iterator

from flatstat._formats.ascend_layout import get_export_keys
from flatstat._formats.format import File, Format, Found, Identity
from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._formats.shared.distinct import by_batch, by_row
from flatstat._formats.shared.thread_self import nest_with_thread_self
from flatstat._formats.sql.database import Database, listed, opened
from flatstat._formats.sql.selects import MARKS, Lookup, Select, TableReader, names_in
from flatstat._io.source import Source
from flatstat._model.arrays import MISSING, Ids, Ints
from flatstat._model.batches import CORRELATION, GROUP, OPERATOR_ID, QUEUED_BY, SEQUENCE, Batch
from flatstat._model.errors import CompanionFileError
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track, label
from flatstat._query.needs import Demand

# These repeat time that another row has, so they are read only when --category names them.
_STEPS, _DEVICE_RANGES = "communication_task", "mstx_device"

OTHER_TASKS = Topic(
    "ascend_tasks",
    "{n} device {task is a wait|tasks are waits}, {a marker|markers} or {a step|steps} of a collective, and "
    f"{{was|were}} left out; --category {_STEPS} shows the steps",
)

SEVERAL_RANKS = Topic("merged_ranks_ascend", "{n} ranks share a database and count as one; see --by arg:device")

_PRODUCT = "Ascend"
_SUMMARY_TABLES = ("StepTraceTime", "CommAnalyzerTime", "CommAnalyzerBandwidth", "CommAnalyzerMatrix")
_NO_ID = 2**32 - 1
_OPERATOR, _FRAME, _MSTX = 50001, 50003, 50004
_START_END = 2
_RANGES = f"1, {_START_END}"  # MSTX event types; the others are marks
_API_TYPES = {  # for a file that lacks its own table of them
    5000: "runtime",
    5500: "hccl",
    10000: "node",
    15000: "model",
    20000: "acl",
    _OPERATOR: "op",
    50002: "queue",
    _FRAME: "trace",
    _MSTX: "mstx",
}
_TIMES = ("t.startNs", "t.endNs")
_CONNECTION = f"nullif(t.connectionId, {_NO_ID})"
# The last number but one in a collective's own name.
_SEQUENCE = (
    "(SELECT CAST(substr(stem, length(rtrim(stem, {digits})) + 1) AS INTEGER) FROM "
    "(SELECT rtrim(rtrim(s.value, {digits}), '_') AS stem FROM {strings} s "
    "WHERE s.id = t.opName AND s.value GLOB '*_[0-9]*_[0-9]*_[0-9]*'))"
)
_KERNEL_TEXTS = {
    "op_type": "opType",
    "task_type": "taskType",
    "input_shapes": "inputShapes",
    "output_shapes": "outputShapes",
    **{side + what: side + what for side in ("input", "output") for what in ("Shapes", "DataTypes", "Formats")},
    "input_types": "inputDataTypes",
    "opType": "opType",
    "attrInfo": "attrInfo",
}
_COLLECTIVE_TEXTS = {
    "op_type": "opType",
    "group": "groupName",
    GROUP.key: "groupName",
    "algorithm": "algType",
    **{column: column for column in ("opName", "opType", "groupName", "algType")},
}
_ELEMENT_BYTES = {"INT128": 16, "BFP16": 2} | {
    f"{sort}{bits}": bits // 8 for sort in ("INT", "UINT", "FP") for bits in (8, 16, 32, 64)
}


def recognise(source: Source) -> Found | None:
    with opened(source, _PRODUCT) as database:
        if not any(map(database.has, ("STRING_IDS", "CANN_API", "COMPUTE_TASK_INFO", "PYTORCH_API"))):
            if any(map(database.has, _SUMMARY_TABLES)):
                remedy = "read the ascend_pytorch_profiler*.db beside it"
                raise CompanionFileError(f"{source.name}: Ascend's summaries, which hold no calls; {remedy}")
            return None
        database.require("STRING_IDS", "id", "value")
        ranks = _stated_ranks(database)
    return Found(rank=ranks[0] if len(ranks) == 1 else None)


def _stated_ranks(database: Database) -> list[int]:
    select = "SELECT DISTINCT CAST(rankId AS INTEGER) FROM RANK_DEVICE_MAP WHERE CAST(rankId AS INTEGER) >= 0"
    return [rank for (rank,) in database.rows(select)] if database.accepts(select) else []


def identify(files: list[File]) -> Iterator[Identity]:
    return (Identity(get_export_keys(file.path)) for file in files)


def read(reading: Reading) -> Iterator[Batch]:
    with opened(reading.source, _PRODUCT) as database:
        if len(ranks := _stated_ranks(database)) > 1:
            reading.note(SEVERAL_RANKS, len(ranks))
        tables = _Tables(database, reading)
        yield from (nest_with_thread_self if tables.has_several_stacks else spans_of)(tables.calls(), reading)


class _Tables:
    """One process. Its connection ids are unique, so all tracks have one scope."""

    def __init__(self, database: Database, reading: Reading) -> None:
        self._database, self._reading = database, reading
        self._category = reading.category
        self._asked = {word.lower() for word in reading.selection.category}
        self._strings = database.keyed("STRING_IDS", "id")
        self._names = names_in(database, reading, self._strings, "value")
        self._threads = by_row(self._thread)
        self._api_types = dict(_API_TYPES)
        if database.has("ENUM_API_TYPE", "id", "name"):
            self._api_types.update(
                database.rows("SELECT id, CAST(name AS TEXT) FROM ENUM_API_TYPE WHERE name NOT NULL")
            )
        self._has_operators = database.holds("PYTORCH_API", "startNs", "endNs", "type", "globalTid", "name")
        self._has_ranges = database.holds("MSTX_EVENTS", "startNs", "endNs", "eventType", "globalTid", "message")
        self.has_several_stacks = self._has_operators or self._has_ranges
        self._has_tasks = database.holds("TASK", "startNs", "endNs", "deviceId", "streamId", "globalTaskId", "taskType")

    def calls(self) -> Iterator[Calls]:
        reader = TableReader(self._database, self._reading)
        yield from reader.calls([*self._tasks(), *self._collectives(), *self._host_calls(), *self._ranges()])
        if self._has_tasks:
            self._reading.note(OTHER_TASKS, max(self._database.count("TASK") - reader.taken["TASK"], 0))

    def _tasks(self) -> Iterator[Select]:
        """`TASK` has the times of all that a device did. Other tables tell what each task was."""
        if not self._has_tasks:
            return
        database, claimed = self._database, []
        if database.holds("COMPUTE_TASK_INFO", "globalTaskId", "name"):
            claimed.append(database.keyed("COMPUTE_TASK_INFO", "globalTaskId"))
            yield self._kernels(claimed[-1])
        if database.holds("COMMUNICATION_TASK_INFO", "globalTaskId", "taskType"):
            wanted = _STEPS in self._asked
            steps = database.keyed("COMMUNICATION_TASK_INFO", "globalTaskId", "*" if wanted else "globalTaskId")
            if wanted:
                yield self._steps(steps)._replace(where=_in_none_of(claimed))
            claimed.append(steps)
        sorts = [key for (key,) in database.rows(f"SELECT id + 0 FROM {self._strings} WHERE value LIKE '%memcpy%'")]
        if sorts:
            yield self._copies()._replace(where=f"t.taskType IN ({listed(sorts)}) AND {_in_none_of(claimed)}")
        if self._has_ranges and _DEVICE_RANGES in self._asked:
            yield self._device_ranges()

    def _task_select(self, name: str, category: int, joins: str, arguments: dict[str, str], lane: str = "") -> Select:
        process = "t.globalPid" if self._database.has("TASK", "globalPid") else "NULL"

        def stream(pid: int | None = None, device: int | None = None, number: int | None = None, own: int = 0) -> int:
            track = Track(label("", pid), "", f"NPU {device} stream {number}", device=label("", device))
            return self._reading.track(track, (category, own))

        columns = (process, "t.deviceId", "t.streamId", *filter(None, [lane]))
        common = {"device": "t.deviceId", "stream": "t.streamId", "taskType": self._string("t.taskType")}
        return Select(
            *("TASK", *_TIMES, Lookup(self._names, (name,)), category),
            track=Lookup(by_row(stream), columns) if lane or self._reading.wants_tracks else stream(),
            joins=joins,
            arguments=common | arguments,
            ids={CORRELATION: self._connection("TASK")},
        )

    def _kernels(self, info: str) -> Select:
        own = {column: f"i.{column}" for column in self._database.columns("COMPUTE_TASK_INFO") if column.isidentifier()}
        blocks = own.get("blockNum") or own.get("blockDim") or "i.block_dim"
        arguments = own | {"blocks": blocks} | self._texts("i", _KERNEL_TEXTS)
        return self._task_select("i.name", self._category("kernel", "kernel"), _join(info), arguments)

    def _copies(self) -> Select:
        arguments = {}
        if self._reading.arguments and self._database.has("MEMCPY_INFO", "globalTaskId"):
            info = self._database.keyed("MEMCPY_INFO", "globalTaskId")
            for key, column in {"bytes": "size", "size": "size", "memcpyOperation": "memcpyOperation"}.items():
                arguments[key] = f"(SELECT i.{column} FROM {info} i WHERE i.globalTaskId = t.globalTaskId)"
        return self._task_select("t.taskType", self._category("memcpy", "copy"), "", arguments)

    def _steps(self, info: str) -> Select:
        columns = ("size", "planeId", "srcRank", "dstRank", "opId")
        arguments = {column: f"i.{column}" for column in columns} | {"bytes": "i.size"}
        arguments |= self._texts("i", {"group": "groupName", "groupName": "groupName", "opName": "name"})
        # The planes of a collective run side by side, though their tasks name one stream.
        plane = "i.planeId" if self._database.has("COMMUNICATION_TASK_INFO", "planeId") else "0"
        return self._task_select("i.taskType", self._category(_STEPS, "comm"), _join(info), arguments, plane)

    def _device_ranges(self) -> Select:
        self._database.require("MSTX_EVENTS", "connectionId")
        self._database.require("TASK", "connectionId")
        select = f"SELECT connectionId, message FROM MSTX_EVENTS WHERE eventType IN ({_RANGES})"
        joins = f"CROSS JOIN {self._database.copy_keyed(select, 'connectionId')} i ON i.connectionId = {_CONNECTION}"
        return self._task_select("i.message", self._category(_DEVICE_RANGES, "overlay"), joins, {}, "0")

    def _collectives(self) -> Iterator[Select]:
        database, table = self._database, "COMMUNICATION_OP"
        if not database.holds(table, "startNs", "endNs", "opName"):
            return
        typed = by_batch(self._operation_types, absent=-1)
        # A collective's own name ends in numbers that no other call has: hcom_allReduce__865_2_1.
        stems = names_in(database, self._reading, self._strings, "value", lambda n: n[: n.find("__") + 1] or n)

        def names(types: Ints, own_names: Ints) -> Ids:
            ids = typed(types)
            ids[ids < 0] = stems(own_names[ids < 0])
            return ids

        pid = database.value("SELECT globalPid FROM TASK LIMIT 1") if database.has("TASK", "globalPid") else None
        # Older schemas name no device for a collective. It is then that of the rank's tasks, if they have just one.
        select = "SELECT min(deviceId) FROM TASK GROUP BY '' HAVING min(deviceId) = max(deviceId)"
        is_needed = self._has_tasks and Demand.DEVICES in self._reading.request.needs
        only_device = database.value(select) if is_needed else None

        def group(name: int | None, device: int | None) -> int:
            text = f"Collectives {database.text(self._strings, 'value', MISSING if name is None else name)}".strip()
            text, device = (text, only_device) if device is None else (f"NPU {device} {text}", device)
            return self._reading.track(Track(label("", pid), "", text, device=label("", device)))

        op_type, *lane = (f"t.{c}" if database.has(table, c) else "NULL" for c in ("opType", "groupName", "deviceId"))
        sizes = " ".join(f"WHEN '{name}' THEN {size}" for name, size in _ELEMENT_BYTES.items())
        data_type = "(SELECT e.name FROM ENUM_HCCL_DATA_TYPE e WHERE e.id = t.dataType)"
        arguments = {"device": "t.deviceId", "dataType": data_type, "bytes": f"t.count * CASE {data_type} {sizes} END"}
        arguments[SEQUENCE.key] = _SEQUENCE.format(strings=self._strings, digits="'0123456789'")
        yield Select(
            *(table, *_TIMES, Lookup(names, (op_type, "t.opName")), self._category("collective", "comm")),
            track=Lookup(by_row(group), tuple(lane)),
            arguments=arguments | self._texts("t", _COLLECTIVE_TEXTS),
            ids={CORRELATION: self._connection(table)},
        )

    def _operation_types(self, keys: list[int]) -> Iterator[tuple[int, int]]:
        for key, text in self._database.texts(self._strings, "value", keys):
            if text and text != "N/A":  # what Level0 records for all
                yield key, self._reading.name(text)

    def _host_calls(self) -> Iterator[Select]:
        names, thread = Lookup(self._names, ("t.name",)), Lookup(self._threads, ("t.globalTid",))
        if self._database.holds("CANN_API", "startNs", "endNs", "type", "globalTid", "name"):
            sorts = Lookup(by_row(lambda sort: self._category(self._api_type(sort), "api")), ("t.type",))
            select = Select("CANN_API", *_TIMES, names, sorts, thread, ids={CORRELATION: self._connection("CANN_API")})
            yield self._with_operators(select)
        if self._database.holds("OSRT_API", "startNs", "endNs", "globalTid", "name"):
            yield Select("OSRT_API", *_TIMES, names, self._category("osrt", "host"), thread)
        if self._has_operators:
            sorts = Lookup(
                by_row(lambda sort: self._category(self._api_type(sort), "host", is_frame=sort == _FRAME)), ("t.type",)
            )
            # Operators, queue events and Python frames are three stacks, which overlap without nesting.
            stack = Lookup(self._threads, ("t.globalTid", "t.type"))
            arguments, ids = self._operator_texts(), {OPERATOR_ID: self._operator_id()}
            yield Select("PYTORCH_API", *_TIMES, names, sorts, stack, arguments=arguments, ids=ids)

    def _operator_texts(self) -> dict[str, str]:
        """torch_npu writes the shapes to inputDtypes and the types to inputShapes. Only types begin with a word."""
        shapes, types = columns = "inputShapes", "inputDtypes"
        select = f"SELECT 1 FROM PYTORCH_API t WHERE {self._string('t.inputShapes')} GLOB '[A-Za-z][A-Za-z]*' LIMIT 1"
        is_asked = any(each.form != "id" for each in self._reading.arguments)
        if is_asked and self._database.has("PYTORCH_API", *columns) and self._database.value(select):
            shapes, types = types, shapes
        return self._texts(
            "t", {"input_shapes": shapes, "input_types": types, "inputShapes": shapes, "inputDtypes": types}
        )

    def _operator_id(self) -> str | None:
        """An operator's connectionId is an id of `CONNECTION_IDS`, and not a connectionId of any other table."""
        is_linked = self._database.has("PYTORCH_API", "connectionId")
        return f"CASE WHEN t.type = {_OPERATOR} THEN t.connectionId END" if is_linked else None

    def _with_operators(self, select: Select) -> Select:
        """A launch runs on a queue's thread, so its operator is known only through `CONNECTION_IDS`."""
        is_wanted = QUEUED_BY in self._reading.arguments and select.ids[CORRELATION] and self._operator_id()
        if not (is_wanted and self._database.holds("CONNECTION_IDS", "id", "connectionId")):
            return select
        operators = self._database.copy_keyed(
            "SELECT c.connectionId AS id, c.id AS operator FROM CONNECTION_IDS c JOIN PYTORCH_API p "
            f"ON p.connectionId = c.id WHERE p.type = {_OPERATOR} ORDER BY 1, CAST(p.startNs AS INTEGER) DESC",
            "id",
        )
        joins = f"LEFT JOIN {operators} o ON o.id = t.connectionId"
        return select._replace(joins=joins, ids={**select.ids, QUEUED_BY: "o.operator"})

    def _ranges(self) -> Iterator[Select]:
        if not self._has_ranges:
            return
        stack = str(_OPERATOR) if self._has_operators else "NULL"  # what the ranges enclose: operators or CANN calls
        if self._database.has("MSTX_EVENTS", "endGlobalTid"):  # a range that another thread ends encloses nothing
            crosses = f"t.eventType = {_START_END} AND t.endGlobalTid NOT IN (t.globalTid, 0, {_NO_ID})"
            stack = f"CASE WHEN {crosses} THEN {_MSTX} ELSE {stack} END"
        ranges = Select(
            *("MSTX_EVENTS", *_TIMES, Lookup(self._names, ("t.message",)), self._category("mstx", "range")),
            track=Lookup(self._threads, ("t.globalTid", stack)),
            where=f"t.eventType IN ({_RANGES})",
            arguments={"domain": self._string("t.domainId")},
        )
        yield ranges
        marks = self._category("mstx_mark", "range", hidden=True)
        yield ranges._replace(end="t.startNs", category=marks, where=f"t.eventType NOT IN ({_RANGES})", notice=MARKS)

    def _thread(self, global_tid: int | None, stack: int | None = None) -> int:
        pid, tid = (None, None) if global_tid is None else divmod(global_tid, 1 << 32)
        name = f"{tid} {'CANN' if stack is None else self._api_type(stack)}"
        return self._reading.track(Track(label("", pid), label("", tid), name))

    def _api_type(self, number: int | None) -> str:
        return self._api_types.get(number or 0, label("", number))

    def _connection(self, table: str) -> str | None:
        return _CONNECTION if self._database.has(table, "connectionId") else None

    def _string(self, key: str) -> str:
        return f"(SELECT s.value FROM {self._strings} s WHERE s.id = {key})"

    def _texts(self, alias: str, columns: dict[str, str]) -> dict[str, str]:
        """Arguments that are keys of strings. Shapes are stored in quotes or over several lines."""
        strings = {key: self._string(f"{alias}.{column}") for key, column in columns.items()}
        lines = {
            key: f"replace(replace(trim({sql}, '\"'), char(13), ''), char(10), '')" for key, sql in strings.items()
        }
        return {key: f"nullif({sql}, 'N/A')" for key, sql in lines.items()}


def _join(info: str) -> str:
    return f"CROSS JOIN {info} i ON i.globalTaskId = t.globalTaskId"  # CROSS keeps TASK as the outer loop


def _in_none_of(tables: list[str]) -> str:
    tests = (f"NOT EXISTS (SELECT 1 FROM {table} x WHERE x.globalTaskId = t.globalTaskId)" for table in tables)
    return " AND ".join(tests) or "1"


FORMAT = Format(
    "Ascend msprof", read, recognise, detail=80, ids=(CORRELATION, OPERATOR_ID, QUEUED_BY), identify=identify
)
