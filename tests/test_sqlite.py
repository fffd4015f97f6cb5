import contextlib
import shutil
import sqlite3

import pytest

from flatstat._io import sqlite
from flatstat._model.errors import FlatstatError


def create(path, mode="DELETE"):
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 'x');")
    return connection


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def rows(path):
    with sqlite.read_only(path) as connection:
        return connection.execute("SELECT * FROM t").fetchall()


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_reading_leaves_the_folder_as_it_was(tmp_path, mode):
    path = tmp_path / "a b?c#d%20.db"
    create(path, mode).close()
    before = contents(tmp_path)
    assert rows(path) == [(1, "x")]
    assert contents(tmp_path) == before


def test_rows_that_are_still_in_the_log_are_read(tmp_path):
    (copy := tmp_path / "copy").mkdir()
    with contextlib.closing(create(tmp_path / "a.db", "WAL")):
        assert rows(tmp_path / "a.db") == [(1, "x")]
        for name in ("a.db", "a.db-wal"):
            shutil.copy(tmp_path / name, copy)
    before = contents(copy)
    assert rows(copy / "a.db") == [(1, "x")]
    assert contents(copy) == before


def test_tables_columns_and_text_that_is_not_utf8(tmp_path):
    with contextlib.closing(create(tmp_path / "a.db")) as connection:
        connection.executescript("""CREATE VIEW "v""1" AS SELECT b FROM t; UPDATE t SET b = CAST(x'41ff' AS TEXT);""")
    with sqlite.read_only(tmp_path / "a.db") as connection:
        assert sqlite.tables(connection) == {"t", 'v"1'}
        assert [sqlite.columns(connection, name) for name in ("t", "none")] == [("a", "b"), ()]
        assert connection.execute("SELECT * FROM " + sqlite.quoted('v"1')).fetchall() == [("A\\xff",)]


@pytest.mark.parametrize(
    ("size", "message"), [(None, "No such file"), (0, "not an SQLite database"), (50, "damaged"), (5000, "damaged")]
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, size, message):
    create(tmp_path / "whole.db").close()
    if size is not None:
        (tmp_path / "bad.db").write_bytes((tmp_path / "whole.db").read_bytes()[:size])
    with pytest.raises(FlatstatError, match=rf"bad\.db: .*{message}"):
        rows(tmp_path / "bad.db")


def test_an_error_undoes_the_transaction(tmp_path):
    create(tmp_path / "a.db").close()
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), sqlite.transaction(tmp_path / "a.db") as connection:
        connection.execute("DROP TABLE t")
        raise KeyboardInterrupt
    assert contents(tmp_path) == before
