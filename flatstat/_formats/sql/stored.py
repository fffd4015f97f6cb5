"""Answers the simplest selects straight from a database's file, which is several times as fast as asking SQLite.

Such a select has only columns of whole numbers, joins on row numbers, and at most one test of a column.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flatstat._formats.sql.database import Database
from flatstat._io.sqlite import RESERVED_BYTES_OFFSET
from flatstat._model.arrays import MISSING, Ints
from flatstat._native._core import StoredTable

_COLUMN = r'\w+\.(?:\w+|"\w+")'
_NUMBER = r"-?\d{1,18}"
_EXPRESSION = re.compile(rf"NULL|({_COLUMN})|nullif\(({_COLUMN}), ({_NUMBER})\)")
_JOIN = re.compile(rf'\s*(LEFT|CROSS) JOIN ("[^"]+") (\w+) ON (\3\.\w+) = ({_COLUMN})\s*')
_WHERE = re.compile(rf"1|({_COLUMN}) (?:IS NOT ({_NUMBER})|IN \(({_NUMBER}(?:, ?{_NUMBER})*)\))")
_ROWID = -1

_Column = tuple[str, int]  # the alias of its table, and its position there or `_ROWID`


class _NotSimpleError(Exception):
    pass


class _Table(NamedTuple):
    root: int  # its first page
    positions: dict[str, int]  # of its columns, by their names in lower case


class _Join(NamedTuple):
    key: _Column
    is_outer: bool


class StoredSelect(contextlib.ExitStack):
    """`table` is quoted, and goes by the alias `t`."""

    def __init__(self, database: Database, path: str, table: str, joins: str, where: str) -> None:
        super().__init__()
        self._database, self._path, self._sql = database, os.path.realpath(path), (table, joins, where)
        self._tables: dict[str, _Table] = {}  # by alias, as are the next two
        self._joins: dict[str, _Join] = {}
        self._wanted: dict[str, list[int]] = {"t": []}
        self._expressions: list[tuple[_Column | None, int | None]] = []  # each with the number that stands for null
        self._test: tuple[_Column, list[int], bool] | None = None  # numbers, and whether they are the ones left out

    def pages(self, expressions: list[str], first: int, rows: int) -> Iterator[tuple[list[Ints], int | None]]:
        """The columns of each page from the row number `first` on, and the number to go on from, or None at the end.

        They stop short at the first value that is no whole number, and there are none unless the select is simple.
        They may be drawn in another thread.
        """
        try:
            self._parse(expressions)
        except _NotSimpleError:
            return iter(())
        file = self.enter_context(open(self._path, "rb")).fileno()  # noqa: SIM115
        # While a statement is unfinished, SQLite holds a lock that keeps writers out.
        self.callback(self._database.rows("SELECT 1 FROM sqlite_master").close)
        layout = file, self._database.value("PRAGMA page_size"), os.pread(file, 1, RESERVED_BYTES_OFFSET)[0]
        readers = {alias: StoredTable(*layout, self._tables[alias].root, own) for alias, own in self._wanted.items()}
        return self._pages(readers, first, rows)

    def _parse(self, expressions: list[str]) -> None:
        table, joins, where = self._sql
        if os.path.exists(f"{self._path}-wal") or _JOIN.sub("", joins).strip():  # the log has newer pages than the file
            raise _NotSimpleError
        self._tables["t"] = self._table(table)
        for sort, joined, alias, own_key, key in _JOIN.findall(joins):
            self._tables[alias], self._wanted[alias] = self._table(joined), []
            self._joins[alias] = _Join(self._column(key), sort == "LEFT")
            if self._column(own_key) != (alias, _ROWID):
                raise _NotSimpleError
        for sql in expressions:
            plain, nullable, null = _matched(_EXPRESSION, sql)
            column = plain or nullable
            self._expressions.append((self._column(column) if column else None, int(null) if null else None))
        tested, unwanted, listed = _matched(_WHERE, where)
        if tested:
            self._test = self._column(tested), list(map(int, (unwanted or listed).split(","))), bool(unwanted)

    def _table(self, quoted: str) -> _Table:
        database, name = self._database, quoted[1:-1]
        select = "SELECT rootpage FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
        root = database.value(select, name) if quoted[0] == '"' else None  # else it is a temporary copy
        columns = database.rows("SELECT name, pk, hidden FROM pragma_table_xinfo(?)", name).fetchall()
        if not root or any(is_generated for _, _, is_generated in columns):
            raise _NotSimpleError
        # A primary key is another name for the row number, unless it has an index of its own.
        has_index = database.value("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", name)
        return _Table(
            root, {own.lower(): _ROWID if pk and not has_index else at for at, (own, pk, _) in enumerate(columns)}
        )

    def _column(self, sql: str) -> _Column:
        alias, _, name = sql.replace('"', "").partition(".")
        if alias not in self._tables or (position := self._tables[alias].positions.get(name.lower())) is None:
            raise _NotSimpleError
        if position != _ROWID and position not in self._wanted[alias]:
            self._wanted[alias].append(position)
        return alias, position

    def _pages(
        self, readers: dict[str, StoredTable], first: int | None, rows: int
    ) -> Iterator[tuple[list[Ints], int | None]]:
        while first is not None and (own := readers["t"].scan(first, rows)) is not None:
            found = {"t": own}
            for alias, join in self._joins.items():
                if (joined := readers[alias].look_up(self._values(found, join.key))) is None:
                    return
                found[alias] = joined
            first = int(own[0, -1]) + 1 if own.shape[1] == rows else None
            yield self._selected(found), first

    def _values(self, found: dict[str, Ints], column: _Column) -> Ints:
        alias, position = column
        values: Ints = found[alias][[_ROWID, *self._wanted[alias]].index(position)]
        return values

    def _selected(self, found: dict[str, Ints]) -> list[Ints]:
        is_kept = np.ones(found["t"].shape[1], np.bool_)
        for alias in (alias for alias, join in self._joins.items() if not join.is_outer):
            is_kept &= found[alias][0] != MISSING
        if self._test:
            tested, numbers, are_left_out = self._test
            is_kept &= np.isin(self._values(found, tested), numbers, invert=are_left_out)
        columns = []
        for column, null in self._expressions:
            values = self._values(found, column) if column else np.full(len(is_kept), MISSING)
            columns.append(values if null is None else np.where(values == null, MISSING, values))
        return columns if is_kept.all() else [values[is_kept] for values in columns]


def _matched(pattern: re.Pattern[str], sql: str) -> tuple[str, ...]:
    if not (match := pattern.fullmatch(sql)):
        raise _NotSimpleError
    return match.groups("")
