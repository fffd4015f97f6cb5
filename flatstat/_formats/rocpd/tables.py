"""The base tables of a rocpd database, in schemas 3 and 4. `rocpd merge` keeps a set of them for each of its inputs."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flatstat._formats.format import plain_guid
from flatstat._formats.reading import Reading
from flatstat._formats.rocpd import counters
from flatstat._formats.rocpd.events import message, region_kind, stack_name
from flatstat._formats.shared.distinct import by_batch, by_row
from flatstat._formats.shared.samples import wants_samples
from flatstat._formats.shared.topics import TOPICS
from flatstat._formats.sql.database import Database, listed
from flatstat._formats.sql.selects import Expressions, Lookup, Select, dimensions, names_in, note_unread
from flatstat._io.sqlite import json_object, quoted
from flatstat._model.arrays import MISSING, Ids, Ints
from flatstat._model.batches import CORRELATION, Batch
from flatstat._model.kinds import Kind
from flatstat._model.tracks import Track, label
from flatstat._query.needs import Demand
from flatstat._query.survey import KEY_SURVEY

_STACK_ID = "nullif(e.stack_id, 0)"  # the column `correlation_id` is the application's own number
# Allocations and launches of graphs are also calls of the API, which are read. A HIP event is a queue that waits.
UNREAD = ("rocpd_memory_allocate", "rocpd_graph_launch", "rocpd_hip_event")
_PROCESSES = "rocpd_info_process"
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID")


class Input(NamedTuple):
    """One recording in the file. Ids are unique only within it."""

    suffix: str  # of its tables
    guid: str | None  # set if it shares those tables with others
    rank: int | None
    identity: str  # its guid in any case, or else its suffix; empty if it has neither


def inputs(database: Database) -> list[Input]:
    """The recordings, in the order of their ranks where they state them, and else as they were merged."""
    select = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB ? ORDER BY rowid"
    found = []
    for table in [name for (name,) in database.rows(select, f"{_PROCESSES}*")] or [_PROCESSES]:
        guid, environment = (column if database.has(table, column) else "NULL" for column in ("guid", "environment"))
        select = f"SELECT CAST({guid} AS TEXT), CAST({environment} AS TEXT) FROM {quoted(table)}"
        ranks = {key: _rank(text) for key, text in database.rows(select)} if database.has(table) else {}
        suffix = table.removeprefix(_PROCESSES)
        for key, rank in (ranks or {"": None}).items():
            found.append(Input(suffix, key if len(ranks) > 1 else None, rank, plain_guid(key or suffix)))
    return sorted(found, key=lambda recording: recording.rank or 0)


def _rank(stored_environment: str | None) -> int | None:
    environment = json_object(stored_environment, strict=False)
    # All that a batch script starts inherits SLURM_PROCID=0, so it counts only in a step of several tasks.
    slurm = () if str(environment.get("SLURM_STEP_NUM_TASKS", 1)) == "1" else ("SLURM_PROCID",)
    values = (str(environment.get(name)) for name in (*_RANK_VARIABLES, *slurm))
    return next((int(value) for value in values if value.isdecimal() and len(value) < 10), None)


def contents(database: Database, reading: Reading) -> tuple[list[Select], Iterator[Batch]]:
    """How to select the calls, and the samples of counters, which are only counted unless they are wanted."""
    scopes: dict[tuple[int, int | None], int] = {}
    merged = inputs(database)
    recordings = [_Tables(database, reading, found, part, scopes) for part, found in enumerate(merged)]
    found = [select for recording in recordings for select in recording.selects()]
    reading.parts = len(recordings)
    reading.numbers = {part: recording.rank for part, recording in enumerate(merged)}
    for suffix in {recording.suffix for recording in recordings}:
        for table in UNREAD:
            note_unread(database, reading, table + suffix, table)
    return found, (batch for recording in recordings for batch in recording.samples())


class _Layout(NamedTuple):
    """How to reach the times of a table's rows and where they ran."""

    start: str
    end: str
    joins: str
    owner: str  # the alias that has pid, tid, agent_id, queue_id and stream_id


class _Tables:
    def __init__(
        self, database: Database, reading: Reading, found: Input, part: int, scopes: dict[tuple[int, int | None], int]
    ) -> None:
        self.suffix, self._guid, self._part, self._scopes = found.suffix, found.guid, part, scopes
        self._database, self._reading = database, reading
        self._table = functools.cache(self._own_table)
        self._keyed = functools.cache(lambda name: database.keyed(self._table(name), "id"))
        for name, *columns in (
            ("info_process", "id", "pid"),
            ("string", "id", "string"),
            ("event", "id", "category_id"),
        ):
            database.require(self._table(name), *columns)
        self._names = names_in(database, reading, self._keyed("string"), "string")
        self._categories = (self._keyed("string"), "string")
        if database.has(self._table("info_category")):
            database.require(self._table("info_category"), "id", "name")
            self._categories = (self._keyed("info_category"), "name")

    def selects(self) -> Iterator[Select]:
        holds, table = self._database.holds, self._table
        if not any(self._database.has(table(name)) for name in ("kernel_dispatch", "memory_copy", "region")):
            self._database.require(table("kernel_dispatch"))
        if holds(table("kernel_dispatch"), "kernel_id", "event_id"):
            yield self._kernels()
        if holds(table("memory_copy"), "name_id", "event_id"):
            yield self._copies()
        if holds(table("region"), "name_id", "event_id"):
            yield self._regions("region", self._layout("region", "pid", "tid"), "t.name_id")
        if holds(table("sample"), "track_id", "event_id"):
            yield self._instants()

    def samples(self) -> Iterator[Batch]:
        if wants_samples(self._reading):
            yield from counters.samples(self._database, self._reading, self._table, self._process)
        elif self._database.has(self._table("pmc_event")):
            self._reading.note(TOPICS["counter_samples"], self._database.count(self._table("pmc_event")))

    def _own_table(self, name: str) -> str:
        table = f"rocpd_{name}{self.suffix}"
        if self._guid is None or not self._database.has(table, "guid"):
            return table
        return self._database.copy(f"SELECT * FROM {quoted(table)} WHERE guid = ?", self._guid)

    def _layout(self, name: str, *needed: str) -> _Layout:
        table, joins = self._table(name), self._join("event", "e", "t.event_id")
        if not self._database.has(table, "start_id"):
            self._database.require(table, "start", "end", *needed)
            return _Layout("t.start", 't."end"', joins, "t")
        self._database.require(table, "start_id", "end_id", "track_id")
        joins += self._join("track", "k", "t.track_id", *needed)
        joins += self._join("timestamp", "a", "t.start_id", "value") + self._join("timestamp", "z", "t.end_id")
        return _Layout("a.value", "z.value", joins, "k")

    def _join(self, name: str, alias: str, key: str, *columns: str) -> str:
        """An outer join: a call counts though it lacks an event, a thread or a queue."""
        self._database.require(self._table(name), "id", *columns)
        return f" LEFT JOIN {self._keyed(name)} {alias} ON {alias}.id = {key}"

    def _of(self, name: str, column: str, key: str) -> str:
        """SQL for a column of the row of a table that has the id `key`."""
        if not self._database.has(self._table(name), "id"):
            return "NULL"
        return f"(SELECT x.{column} FROM {self._keyed(name)} x WHERE x.id = {key})"

    def _kernels(self) -> Select:
        symbols = "info_kernel_symbol"
        self._database.require(self._table(symbols), "id", "display_name", "kernel_name")
        shown = "ifnull(nullif(display_name, ''), kernel_name)"
        names = Lookup(names_in(self._database, self._reading, self._keyed(symbols), shown), ("t.kernel_id",))
        layout = self._layout("kernel_dispatch", "pid", "agent_id", "queue_id")
        agent = f"{layout.owner}.agent_id"
        arguments: Expressions = {
            **{size: dimensions(f"t.{size}_{axis}" for axis in "xyz") for size in ("grid_size", "workgroup_size")},
            "device": self._of("info_agent", "logical_index", agent),  # as rocprofv3 numbers agents in its CSV files
            "gpu": self._of("info_agent", "type_index", agent),
            "region": f"nullif({self._of('string', 'string', 't.region_name_id')}, '')",
            "lds_size": "t.group_segment_size",
            "scratch_size": "t.private_segment_size",
            "vgpr_count": self._of(symbols, "arch_vgpr_count", "t.kernel_id"),
            **{column: self._of(symbols, column, "t.kernel_id") for column in ("accum_vgpr_count", "sgpr_count")},
        }
        lane = (agent, f"{layout.owner}.queue_id")
        return self._device_select("kernel_dispatch", "kernel", layout, names, lane, arguments)

    def _copies(self) -> Select:
        layout = self._layout("memory_copy", "pid")

        def gpu(column: str) -> str:
            sides = (self._of("info_agent", column, f"t.{side}_agent_id AND x.type = 'GPU'") for side in ("dst", "src"))
            return f"coalesce({', '.join(sides)})"

        arguments = {
            "bytes": "t.size",
            "device": gpu("logical_index"),
            "gpu": gpu("type_index"),
            **{f"{s}_agent": self._of("info_agent", "logical_index", f"t.{s}_agent_id") for s in ("src", "dst")},
        }
        target = "t.dst_agent_id" if self._database.has(self._table("memory_copy"), "dst_agent_id") else "NULL"
        return self._device_select(
            "memory_copy", "copy", layout, Lookup(self._names, ("t.name_id",)), (target,), arguments
        )

    def _device_select(
        self, name: str, kind: Kind, layout: _Layout, names: Lookup, lane: tuple[str, ...], arguments: Expressions
    ) -> Select:
        def category(key: int | None) -> int:
            return self._reading.category(self._category_text(key) or name.upper(), kind)

        def track(pid: int | None, gpu: int | None = None, agent: int | None = None, queue: int | None = None) -> int:
            device = f"{self._info('info_agent', 'type', agent)} {self._info('info_agent', 'type_index', agent)}"
            text = f"{device} queue {queue}" if kind == "kernel" else f"Copies to {device}"
            return self._reading.track(self._process(pid)._replace(name=text.strip(), device=label("", gpu)))

        gpu, source = str(arguments["device"]), f"{quoted(self._table(name))} t {layout.joins}"
        if not (
            Demand.DEVICES in self._reading.request.needs and self._database.accepts(f"SELECT {gpu} FROM {source}")
        ):
            gpu = "NULL"
        columns = (f"{layout.owner}.pid", *((gpu, *lane) if self._reading.wants_tracks else ()))
        lanes = {key + end: f"{layout.owner}.{key}_id" for key in ("queue", "stream") for end in ("", "_id")}
        return Select(
            *(self._table(name), layout.start, layout.end, names, Lookup(by_row(category), ("e.category_id",))),
            track=Lookup(by_row(track), columns),
            joins=layout.joins,
            arguments={**self._event_arguments(layout), **lanes, **arguments},
            ids={CORRELATION: self._correlation()},
        )

    def _regions(self, name: str, layout: _Layout, name_id: str) -> Select:
        has_messages = self._database.has(self._table("event"), "extdata")
        is_range = by_row(lambda key: has_messages and region_kind(self._category_text(key)) == "range")
        messages = by_batch(self._messages, absent=-1)

        def names(keys: Ints, categories: Ints, events: Ints) -> Ids:
            # The name of a ROCTx range is only the operation, such as roctxThreadRangeA.
            ids, ranges = np.full(len(keys), -1, np.int32), is_range(categories).astype(bool)
            ids[ranges] = messages(events[ranges])
            ids[ids < 0] = self._names(keys[ids < 0])
            return ids

        def category(key: int | None) -> int:
            return self._reading.category(text := self._category_text(key), region_kind(text))

        return Select(
            *(self._table(name), layout.start, layout.end, Lookup(names, (name_id, "e.category_id", "t.event_id"))),
            category=Lookup(by_row(category), ("e.category_id",)),
            track=Lookup(by_row(self._thread), (f"{layout.owner}.pid", f"{layout.owner}.tid", "e.category_id")),
            joins=layout.joins,
            arguments=self._event_arguments(layout) | self._call_arguments(),
            ids={CORRELATION: self._correlation()},
        )

    def _instants(self) -> Select:
        """Marks, and calls too short for the clock. The table also holds readings of counters, which are no calls."""
        table, time = self._table("sample"), "t.timestamp"
        joins = self._join("event", "e", "t.event_id") + self._join("track", "k", "t.track_id", "pid", "tid", "name_id")
        if self._database.has(table, "timestamp_id"):
            time, joins = "a.value", joins + self._join("timestamp", "a", "t.timestamp_id", "value")
        else:
            self._database.require(table, "timestamp")
        sorts = self._database.rows(f"SELECT DISTINCT CAST(e.category_id AS INTEGER) FROM {quoted(table)} t {joins}")
        calls = [key for (key,) in sorts.fetchall() if region_kind(self._category_text(key)) != "host"]
        name_id = "t.name_id" if self._database.has(table, "name_id") else "k.name_id"
        select = self._regions("sample", _Layout(time, time, joins, "k"), name_id)
        return select._replace(where=f"e.category_id IN ({listed(calls)})")

    def _messages(self, events: list[int]) -> Iterator[tuple[int, int]]:
        named = functools.cache(lambda data: (text := message(data)) and self._reading.name(text))
        for event, extdata in self._database.texts(self._keyed("event"), "extdata", events):
            if name := named(extdata):
                yield event, name

    def _correlation(self) -> str | None:
        return _STACK_ID if self._database.has(self._table("event"), "stack_id") else None

    def _event_arguments(self, layout: _Layout) -> dict[str, str]:
        return {
            **{column: f"e.{column}" for column in ("stack_id", "parent_stack_id", "correlation_id")},
            "pid": self._of("info_process", "pid", f"{layout.owner}.pid"),
            "tid": self._of("info_thread", "tid", f"{layout.owner}.tid"),
        }

    def _call_arguments(self) -> dict[str, str]:
        """The recorded arguments of API calls, such as the `size` of hipMalloc."""
        table, found = self._table("arg"), {}
        if self._database.has(table, "event_id", "name", "value"):
            select = f"SELECT event_id, value FROM {quoted(table)} WHERE name = ? COLLATE NOCASE"
            for key in {argument.key for argument in self._reading.arguments if argument.form != "id"}:
                if self._database.count(values := self._database.copy_keyed(select, "event_id", key)):
                    found[key] = f"(SELECT x.value FROM {values} x WHERE x.event_id = t.event_id)"
            if KEY_SURVEY in self._reading.arguments:
                names = self._database.rows(f"SELECT DISTINCT CAST(name AS TEXT) FROM {quoted(table)}")
                self._reading.vocabulary.presence.meet_keys(name for (name,) in names.fetchall())
        return found

    def _category_text(self, key: int | None) -> str:
        return "" if key is None else self._database.text(*self._categories, key)

    def _info(self, name: str, column: str, key: int | None) -> str:
        known = self._database.has(self._table(name), "id", column)
        return self._database.text(self._keyed(name), column, MISSING if key is None else key) if known else ""

    def _process(self, key: int | None) -> Track:
        program = self._info("info_process", "command", key).partition(" ")[0].rpartition("/")[2]
        scope = self._scopes.setdefault((self._part, key), len(self._scopes))
        return Track(label(program, self._info("info_process", "pid", key) or key), scope=scope, part=self._part)

    def _thread(self, pid: int | None, tid: int | None, category: int | None) -> int:
        thread = label(self._info("info_thread", "name", tid), self._info("info_thread", "tid", tid) or tid)
        name = stack_name(thread, self._category_text(category))
        return self._reading.track(self._process(pid)._replace(thread=thread, name=name))
