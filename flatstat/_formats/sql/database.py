"""A profiler's SQLite database: its tables, look-ups in them, and what to say of one that holds no calls."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from flatstat._io import sqlite, temporary
from flatstat._io.source import Source
from flatstat._io.sqlite import quoted
from flatstat._model.errors import FlatstatError, ForeignFileError

_COPY = "flatstat_copy_"
_LEAST_ROW_BYTES = 16
_BATCH_IDS = 512
_CACHE_KIB = 8 << 10


class SchemaError(FlatstatError):
    """A table or column that a format needs is not there."""


class Database:
    """An open database. Names of tables and columns match in any letter case, as they do in SQL."""

    def __init__(self, connection: sqlite3.Connection, name: str, product: str) -> None:
        self.name, self.product = name, product
        self.tables = sorted(sqlite.tables(connection))
        self._connection = connection
        self._copies = 0

    def rows(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, parameters)

    def check_pages(self, path: str) -> None:
        sqlite.check_pages(self._connection, path)

    def value(self, sql: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        return next(self.rows(sql, *parameters), (None,))[0]

    def count(self, table: str) -> int:
        return int(self.value(f"SELECT count(*) FROM {quoted(table)}"))

    def rough_count(self, table: str) -> int:
        """At once, if the row numbers can be those of a file of this size. Counting reads every page of the table."""
        ends = f"SELECT (SELECT max(t._rowid_) FROM {quoted(table)} t) - (SELECT min(t._rowid_) FROM {quoted(table)} t)"
        size = self.value("PRAGMA page_count") * self.value("PRAGMA page_size")
        reach = self.value(ends) if self.accepts(ends) else None
        return self.count(table) if reach is None or reach > size // _LEAST_ROW_BYTES else int(reach) + 1

    def columns(self, table: str) -> tuple[str, ...]:
        return sqlite.columns(self._connection, table)

    def has(self, table: str, *columns: str) -> bool:
        present = {column.lower() for column in self.columns(table)}
        return bool(present) and present >= {column.lower() for column in columns}

    def holds(self, table: str, *columns: str) -> bool:
        """Whether `table` is there and has rows. If it has, it must have `columns`."""
        if not self.has(table) or not self.value(f"SELECT 1 FROM {quoted(table)} LIMIT 1"):
            return False
        self.require(table, *columns)
        return True

    def require(self, table: str, *columns: str) -> None:
        if not self.has(table):
            raise SchemaError(f"{self.name}: this {self.product} database has no table {table}, which flatstat needs")
        if missing := [column for column in columns if not self.has(table, column)]:
            raise SchemaError(
                f"{self.name}: table {table} of this {self.product} database has no column {', '.join(missing)}; "
                f"it has {_some(self.columns(table), 12)}, and flatstat needs {', '.join(columns)}"
            )

    def accepts(self, select: str) -> bool:
        """Whether all the tables and columns that a query names are there."""
        try:
            self.rows(f"{select} LIMIT 0")
        except sqlite3.OperationalError as error:
            if str(error).startswith("no such"):
                return False
            raise
        return True

    def copy(self, select: str, *parameters: object) -> str:
        """The name of a new table that holds a query's result, in a temporary file that SQLite removes."""
        temporary.folder()  # refuses a TMPDIR that SQLite would pass over
        self._copies += 1
        name = f"{_COPY}{self._copies}"
        self.rows(f"CREATE TEMP TABLE {name} AS {select}", *parameters)
        return name

    def names_a_copy(self, sql: str) -> bool:
        return _COPY in sql

    def copy_keyed(self, select: str, key: str, *parameters: object) -> str:
        """As `copy`, but indexed by `key`, and with only the first row of each key."""
        name = self.copy(f"SELECT * FROM ({select}) LIMIT 0", *parameters)
        self.rows(f"CREATE UNIQUE INDEX temp.{name}_key ON {name} ({key})")
        self.rows(f"INSERT OR IGNORE INTO {name} {select}", *parameters)
        return name

    def keyed(self, table: str, key: str, columns: str = "*") -> str:
        """`table` in a form in which a join on `key` is quick and cannot repeat a call. The result is quoted."""
        primary = [name.lower() for (name,) in self.rows("SELECT name FROM pragma_table_info(?) WHERE pk", table)]
        if primary == [key.lower()]:
            return quoted(table)
        return self.copy_keyed(f"SELECT {columns} FROM {quoted(table)}", key)

    def with_rowid(self, table: str) -> str:
        """`table`, or a copy if it is a view or has no row numbers for another reason. The result is quoted."""
        is_view = self.value("SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE", table)
        if is_view or not self.accepts(f"SELECT t._rowid_ FROM {quoted(table)} t"):
            return self.copy(f"SELECT * FROM {quoted(table)}")
        return quoted(table)

    def texts(self, keyed_table: str, expression: str, ids: list[int]) -> Iterator[tuple[int, str | None]]:
        """The id and the value of `expression`, for each of `ids` that the table has."""
        # Passes the ids as parameters, in batches. The connection caches statements, and a list of ids is large.
        for first in range(0, len(ids), _BATCH_IDS):
            batch = ids[first : first + _BATCH_IDS]
            select = f"SELECT id, CAST({expression} AS TEXT) FROM {keyed_table}"
            yield from self.rows(f"{select} WHERE id IN ({','.join('?' * len(batch))})", *batch)

    def text(self, keyed_table: str, expression: str, key: int) -> str:
        return dict(self.texts(keyed_table, expression, [key])).get(key) or ""


def listed(numbers: Iterable[int]) -> str:
    """Whole numbers as the inside of an SQL list."""
    return ",".join(map(str, numbers))


@contextlib.contextmanager
def opened(source: Source, product: str) -> Iterator[Database]:
    """Opens `source` for reading. `product` names its kind in messages."""
    if source.compressed or not source.is_file:
        remedy = "decompress it first" if source.is_file else "give its path in place of a pipe"
        raise FlatstatError(f"{source.name}: an SQLite database can be read only from a plain file; {remedy}")
    with sqlite.read_only(source.path) as connection:
        connection.execute("PRAGMA temp_store = FILE")
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        connection.execute("BEGIN")  # all statements see one snapshot of a database that is being written
        yield Database(connection, source.name, product)


def unknown_database(source: Source, supported: str) -> ForeignFileError:
    """The error for a database that no format recognised."""
    with opened(source, "SQLite") as database:
        tables = [table for table in database.tables if not table.startswith("sqlite_")]
    found = f"of an unknown kind, with the tables {_some(tables, 6)}" if tables else "with no tables"
    return ForeignFileError(f"{source.name}: an SQLite database {found}; flatstat reads {supported} databases")


def _some(names: Sequence[str], most: int) -> str:
    shown = ", ".join(repr(name[:60])[1:-1] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
