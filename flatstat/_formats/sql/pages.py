"""Fetches the columns of a select as arrays, a bounded page of rows at a time."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flatstat._formats.reading import Reading
from flatstat._formats.sql.database import Database, opened
from flatstat._formats.sql.stored import StoredSelect
from flatstat._io.ahead import ahead
from flatstat._model.errors import FlatstatError

PAGE_ROWS = 1 << 15
_MAX_THREADS = 4  # more would only wait for the sort

Columns = dict[str, NDArray[Any]]  # by SQL expression; empty if the page has no chosen row


class Fetch(NamedTuple):
    table: str  # whose row numbers make the pages; in the SQL it goes by the alias `t`
    joins: str
    where: str
    integers: dict[str, str]  # expressions that are never null, each with the one that it makes a whole number of
    values: list[str]  # expressions of any type

    @property
    def source(self) -> str:
        """What follows FROM. Its two parameters are a page's first and last row number."""
        return f"{self.table} t NOT INDEXED {self.joins} WHERE t._rowid_ BETWEEN ? AND ? AND ({self.where})"


def pages(database: Database, reading: Reading, fetch: Fetch) -> Iterator[Columns]:
    """In the order of the rows. As far as they are plain whole numbers, they are read without SQLite's interpreter."""
    first = database.value(f"SELECT min(_rowid_) FROM {fetch.table}")
    if not fetch.values and first is not None:
        with StoredSelect(database, reading.source.path, fetch.table, fetch.joins, fetch.where) as stored:
            found = stored.pages(list(fetch.integers.values()), first, PAGE_ROWS)
            with contextlib.closing(ahead(found, reading.request.threads > 1)) as early:
                for columns, after in early:
                    first = after  # SQLite goes on from where these stop
                    yield dict(zip(fetch.integers, columns, strict=True)) if len(columns[0]) else {}
    yield from _interpreted(database, reading, fetch, list(_bounds(database, fetch.table, first)))


def _interpreted(
    database: Database, reading: Reading, fetch: Fetch, bounds: list[tuple[int, int]]
) -> Iterator[Columns]:
    threads = min(reading.request.threads, _MAX_THREADS, len(bounds))
    # Python values are made under the interpreter's lock, and a temporary table belongs to one connection.
    # Further connections would also see other snapshots of a write-ahead log.
    has_log = os.path.exists(f"{os.path.realpath(reading.source.path)}-wal")
    if threads < 2 or fetch.values or has_log or database.names_a_copy(fetch.source):
        yield from (_columns(database, fetch, page) for page in bounds)
        return
    with contextlib.ExitStack() as stack:
        others = [stack.enter_context(opened(reading.source, database.product)) for _ in range(threads)]
        pool = stack.enter_context(ThreadPoolExecutor(threads))
        pending: deque[Future[Columns]] = deque()
        for index, page in enumerate(bounds):
            # Waits for the oldest page first, because the next one reuses its connection.
            done = [pending.popleft().result()] if len(pending) == threads else []
            pending.append(pool.submit(_columns, others[index % threads], fetch, page))
            yield from done
        yield from (future.result() for future in pending)


def _bounds(database: Database, table: str, first: int | None) -> Iterator[tuple[int, int]]:
    step = f"SELECT _rowid_ FROM {table} WHERE _rowid_ >= ? ORDER BY _rowid_ LIMIT 1 OFFSET {PAGE_ROWS}"
    while first is not None:
        after = database.value(step, first)
        if after is not None and after <= first:
            raise FlatstatError(f"{database.name}: the database is damaged or cut short")
        yield first, 2**63 - 1 if after is None else after - 1
        first = after


def _columns(database: Database, fetch: Fetch, page: tuple[int, int]) -> Columns:
    if not fetch.values:
        # A column as one string, parsed by numpy, comes faster than a Python object for each cell.
        joined = ", ".join(f"group_concat({sql})" for sql in fetch.integers)
        texts = database.rows(f"SELECT {joined} FROM {fetch.source}", *page).fetchone()
        columns = zip(fetch.integers, texts, strict=True)
        return {sql: np.fromstring(text, np.int64, sep=",") for sql, text in columns if text}
    selected = [*fetch.integers, *fetch.values]
    rows = database.rows(f"SELECT {', '.join(selected)} FROM {fetch.source}", *page).fetchall()
    cells = zip(selected, zip(*rows, strict=True), strict=False)
    return {sql: np.array(column, np.int64 if sql in fetch.integers else object) for sql, column in cells}
