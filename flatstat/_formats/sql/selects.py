"""Turns a format's descriptions of its tables into chunks of calls."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls
from flatstat._formats.shared.distinct import by_batch
from flatstat._formats.sql.database import Database
from flatstat._formats.sql.pages import PAGE_ROWS, Columns, Fetch, pages
from flatstat._io.sqlite import quoted
from flatstat._model.arrays import MISSING, Ids, Ints
from flatstat._model.batches import Argument
from flatstat._model.notices import Topic, escape_template

UNTIMED = Topic("untimed", "{n} {call has|calls have} no start or no end time, and {was|were} left out", True)
MARKS = Topic("marks", "{n} {mark has|marks have} no duration and no row; --start and --end can name a mark")


class Lookup(NamedTuple):
    """Where a call's name, category or track comes from. `resolve` gets a column for each SQL expression."""

    resolve: Callable[..., Ids]
    integers: tuple[str, ...] = ()  # as int64, with `MISSING` for null
    texts: tuple[str, ...] = ()  # as str or None, after the integers; several times slower


class Forms(NamedTuple):
    """The SQL for an argument that is one thing to group by and another to measure."""

    text: str
    number: str


Expressions = Mapping[str, str | Forms]


class Select(NamedTuple):
    """One sort of call. In the SQL expressions, `table` goes by the alias `t`."""

    table: str
    start: str
    end: str
    name: Lookup | int
    category: Lookup | int
    track: Lookup | int
    joins: str = ""  # on unique keys only: see `Database.keyed`
    where: str = "1"
    # By key. They go before the table's own columns, and are offered only if all that they name exists.
    arguments: Expressions = MappingProxyType({})
    ids: Mapping[Argument, str | None] = MappingProxyType({})  # the arguments of that form; None if the table lacks one
    notice: Topic | None = None  # counts the calls


def dimensions(axes: Iterable[str]) -> Forms:
    """A size in three dimensions, as the traces of rocprofiler-systems spell it, or as the product."""
    x, y, z = axes
    return Forms(f"'(' || ({x}) || ',' || ({y}) || ',' || ({z}) || ')'", f"({x}) * ({y}) * ({z})")


def names_in(
    database: Database, reading: Reading, keyed_table: str, expression: str, tidy: Callable[[str], str] = str
) -> Callable[[Ints], Ids]:
    """Resolves keys of a table of strings to the ids of names."""

    def resolve(keys: list[int]) -> Iterator[tuple[int, int]]:
        for key, text in database.texts(keyed_table, expression, keys):
            yield key, reading.name(tidy(text or ""))

    return by_batch(resolve)


def note_unread(database: Database, reading: Reading, table: str, shown: str = "") -> None:
    """Counts the rows of a table of timed events that no select reads."""
    if database.has(table):
        name = escape_template(shown or table)
        message = f"{{n}} {{row|rows}} of {name}, which flatstat does not read, {{was|were}} left out"
        reading.note(Topic("unread_table", message), database.count(table))


class TableReader:
    """Runs a format's selects. `taken` counts the rows that they selected from each table."""

    def __init__(self, database: Database, reading: Reading) -> None:
        self.taken: Counter[str] = Counter()
        self._database, self._reading = database, reading

    def calls(self, selects: Sequence[Select]) -> Iterator[Calls]:
        self._database.check_pages(self._reading.source.path)
        sizes = [self._database.rough_count(select.table) for select in selects]
        bytes_a_row = self._reading.source.size / max(sum(sizes), 1)
        offered = [self._offered(select) for select in selects]
        for select, size, arguments in zip(selects, sizes, offered, strict=True):
            for index, calls in enumerate(self._read(select, arguments)):
                self._reading.source.advance(int(min(PAGE_ROWS, size - index * PAGE_ROWS) * bytes_a_row))
                if calls:
                    yield calls

    def _offered(self, select: Select) -> dict[Argument, str]:
        """The expression for each requested argument that the select's rows have."""
        own = {column.lower(): f"t.{quoted(column)}" for column in self._database.columns(select.table)}
        named = {key.lower(): expression for key, expression in select.arguments.items()}
        source, offered = f"{quoted(select.table)} t {select.joins}", {}
        for argument in (argument for argument in self._reading.arguments if argument.form != "id"):
            key = argument.key.lower()
            sql = named.get(key)
            if isinstance(sql, Forms):
                sql = sql.number if argument.form == "number" else sql.text
            if sql and self._database.accepts(f"SELECT {sql} FROM {source}"):
                offered[argument] = sql
            elif key in own:
                offered[argument] = own[key]
            else:
                self._reading.vocabulary.presence.meet_keys([*select.arguments, *self._database.columns(select.table)])
        return offered

    def _read(self, select: Select, arguments: dict[Argument, str]) -> Iterator[Calls | None]:
        select = select._replace(ids={each: sql for each, sql in select.ids.items() if each in self._reading.arguments})
        lookups = [each for each in (select.name, select.category, select.track) if isinstance(each, Lookup)]
        keys = [*(sql for each in lookups for sql in each.integers), *filter(None, select.ids.values())]
        integers = {_time(sql): sql for sql in (select.start, select.end)} | {_integer(sql): sql for sql in keys}
        values = [*(_text(sql) for each in lookups for sql in each.texts), *arguments.values()]
        table = self._database.with_rowid(select.table)
        fetch = Fetch(table, select.joins, select.where, integers, list(dict.fromkeys(values)))
        for columns in pages(self._database, self._reading, fetch):
            yield self._calls(select, arguments, columns) if columns else None

    def _calls(self, select: Select, offered: dict[Argument, str], columns: Columns) -> Calls | None:
        timed = (columns[_time(select.start)] != MISSING) & (columns[_time(select.end)] != MISSING)
        self.taken[select.table] += len(timed)
        if select.notice:
            self._reading.note(select.notice, len(timed))
        if not timed.all():
            self._reading.note(UNTIMED, int(np.count_nonzero(~timed)))
            if not timed.any():
                return None
            columns = {sql: column[timed] for sql, column in columns.items()}
        arguments = {argument: columns[sql] for argument, sql in offered.items()}
        arguments |= {argument: columns[_integer(sql)] for argument, sql in select.ids.items() if sql}
        name, category, track = (_resolve(lookup, columns) for lookup in (select.name, select.category, select.track))
        return Calls(name, category, track, columns[_time(select.start)], columns[_time(select.end)], arguments)


def _resolve(lookup: Lookup | int, columns: Columns) -> Ids | int:
    if isinstance(lookup, int):
        return lookup
    return lookup.resolve(*(columns[sql] for sql in (*map(_integer, lookup.integers), *map(_text, lookup.texts))))


def _integer(sql: str) -> str:
    return f"ifnull(CAST({sql} AS INTEGER), {MISSING})"


def _time(sql: str) -> str:
    """Some writers store times as text. A bare cast would turn text that is no number into the time 0."""
    return f"CASE WHEN CAST({sql} AS NUMERIC) = {sql} THEN CAST({sql} AS INTEGER) ELSE {MISSING} END"


def _text(sql: str) -> str:
    return f"CAST({sql} AS TEXT)"
