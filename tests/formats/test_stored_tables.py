"""Reading a database's pages gives what SQLite gives, or stops and leaves the rest to it."""

import contextlib
import sqlite3

import numpy as np
import pytest
from profiler_databases import alter, ascend, nsight, rocpd

import flatstat
from flatstat._formats.sql import stored
from flatstat._formats.sql.database import Database
from flatstat._model.arrays import MISSING

EXPRESSIONS = ["t.id", "t.a", 't."end"', "j.b", "nullif(t.kind, 1)", "NULL"]
JOIN = 'LEFT JOIN "other" j ON j.id = t.link'


def make(path, page_size=512, rows=3000):
    """Numbers of every width, texts that overflow their page, and gaps where rows were deleted."""
    random = np.random.default_rng(page_size)
    numbers = (random.integers(-(2**63) + 1, 2**63, rows) >> random.integers(0, 64, rows)).tolist()
    ids = (random.choice(4 * rows, rows, replace=False) - rows).tolist()
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"PRAGMA page_size = {page_size}")
        connection.execute('CREATE TABLE calls (guid, a, id INTEGER PRIMARY KEY, "end" TEXT, kind, link, tail)')
        connection.execute("CREATE TABLE other (id INTEGER PRIMARY KEY, b)")
        for at, (key, number) in enumerate(zip(ids, numbers, strict=True)):
            cells = (
                "g" * (at % 9),
                number if at % 7 else None,
                key,
                number,
                at % 4 or None,
                ids[at // 2] if at % 5 else None,
            )
            connection.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", (*cells, "x" * (at % 50 == 0) * at))
        connection.execute("INSERT INTO other SELECT id, a / 3 FROM calls WHERE id % 3")
        connection.execute("DELETE FROM calls WHERE id % 1000 BETWEEN 100 AND 400")
    return path


def from_pages(path, joins=JOIN, where="1"):
    """The rows, and the row number from which SQLite would have to go on."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        rows, rest = [], -(2**62)
        with stored.StoredSelect(Database(connection, "", ""), path, '"calls"', joins, where) as select:
            for columns, after in select.pages(EXPRESSIONS, rest, 97):
                rows, rest = rows + list(zip(*(column.tolist() for column in columns), strict=True)), after
        return rows, rest


def from_sqlite(path, joins=JOIN, where="1"):
    selected = ", ".join(f"ifnull(CAST({sql} AS INTEGER), {MISSING})" for sql in EXPRESSIONS)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"SELECT {selected} FROM calls t {joins} WHERE {where} ORDER BY t.id").fetchall()


@pytest.mark.parametrize("page_size", [1024, 4096, 65536])
def test_as_sqlite_reads_them(tmp_path, page_size):
    path = make(tmp_path / "t.db", page_size)
    for joins in JOIN, JOIN.replace("LEFT", "CROSS"):
        for where in "1", "t.kind IS NOT 2", "t.kind IN (1,3)":
            assert from_pages(path, joins, where) == (from_sqlite(path, joins, where), None)


@pytest.mark.parametrize("value", ["1.5", "'soon'", "' 7'", "x'31'", "'99999999999999999999'"])
def test_they_stop_before_any_other_value(tmp_path, value):
    path = make(tmp_path / "t.db", rows=500)
    alter(path, f"UPDATE calls SET a = {value} WHERE id = (SELECT max(id) FROM calls)")
    rows, rest = from_pages(path)
    assert rows and rows == from_sqlite(path, where=f"t.id < {rest}")


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE other RENAME b TO c; ALTER TABLE other ADD b DEFAULT 5",
        "DROP TABLE other; CREATE TABLE other (id INTEGER PRIMARY KEY, c AS (id + 1), b)",
        "DROP TABLE other; CREATE TABLE other (id INTEGER PRIMARY KEY, b) WITHOUT ROWID",
        "DROP TABLE other; CREATE TABLE other (id INT PRIMARY KEY, b)",
        "DROP TABLE other; CREATE TABLE other (id INTEGER PRIMARY KEY DESC, b)",
        "DROP TABLE other; CREATE VIEW other AS SELECT id, a AS b FROM calls",
        "PRAGMA journal_mode = WAL",
    ],
)
def test_other_layouts_are_left_to_sqlite(tmp_path, change):
    path = make(tmp_path / "t.db", rows=200)
    alter(path, change)
    assert from_pages(path) == ([], -(2**62))


def test_damage_never_crashes(tmp_path):
    path, random = make(tmp_path / "t.db", rows=300), np.random.default_rng(0)
    sound, expected, outcomes = np.fromfile(path, np.uint8), from_sqlite(path), set()
    for _ in range(150):
        damaged = sound.copy()
        damaged[random.integers(512, len(sound), 3)] = random.integers(0, 256, 3)
        damaged.tofile(path)
        rows, rest = from_pages(path)
        outcomes.add("stopped" if rest is not None else "same" if rows == expected else "other numbers")
    assert outcomes >= {"stopped", "same"}


@pytest.mark.parametrize("build", [rocpd, ascend, nsight])
def test_a_profile_is_the_same_either_way(tmp_path, monkeypatch, build):
    path, keywords = build(tmp_path / "t.db"), {"by": "name,launcher,track"}
    pages, used = stored.StoredSelect._selected, []
    monkeypatch.setattr(stored.StoredSelect, "_selected", lambda *given: used.append(1) or pages(*given))
    direct = flatstat.profile(path, **keywords)
    monkeypatch.setattr(stored.StoredSelect, "pages", lambda *given: iter(()))
    asked = flatstat.profile(path, **keywords)
    assert used and (direct.rows, direct.notices) == (asked.rows, asked.notices)
