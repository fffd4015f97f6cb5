import contextlib
import json
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from analysis_databases import COPY, GEMM, VERSIONS, Kernel, Workload, build, execute, query, traced

from flatstat._integrations.analysis_db import store
from flatstat._integrations.analysis_db.join import link
from flatstat._io import sqlite
from flatstat._model.errors import FlatstatError, UsageError

TESTS = Path(__file__).parents[1]
VIEW = "SELECT label, kernel_name, percentile, value FROM flatstat_kernel_view ORDER BY 1, 2, 3"


def write(path, *names, label=None, **cells):
    return store.write(link(traced(*names, **cells), path, (), ()), path, label)


def dump(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


@pytest.fixture
def path(tmp_path):
    """A database that already holds a result."""
    write(build(tmp_path / "a.db"), GEMM)
    return tmp_path / "a.db"


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_only_our_tables_are_added(tmp_path, version):
    path = build(tmp_path / "a.db", version=version)
    before = dump(path)
    assert write(path, GEMM, "unlinked").message == f"stored 2 rows in {path} as 'default'"
    assert [line for line in dump(path) if "flatstat_" not in line] == before
    assert query(path, VIEW) == [("default", GEMM, 50, 10.5), ("default", GEMM, 99.9, 20)]
    assert query(path, "SELECT name, link, kernel_uuid FROM flatstat_row") == [
        (GEMM, "exact", 1),
        ("unlinked", "none", None),
    ]
    assert ("compute_kernel", "kernel_uuid") in query(
        path, 'SELECT "table", "to" FROM pragma_foreign_key_list(\'flatstat_row\')'
    )
    assert query(path, "PRAGMA foreign_key_check") == []
    assert list(tmp_path.iterdir()) == [path]


def test_a_label_is_replaced_and_others_are_kept(path):
    label = "x'); DROP TABLE compute_kernel; --"
    write(path, GEMM, COPY, label=label)
    assert "in place of the earlier" in write(path, COPY, label=label).message
    assert [row[:2] for row in query(path, VIEW)] == [("default", GEMM)] * 2 + [(label, COPY)] * 2
    assert query(path, "SELECT count(*) FROM flatstat_percentile") == [(4,)]


def test_keys_huge_totals_and_stray_bytes_are_stored(path):
    write(path, GEMM, keys=("name", "file", "rank"), file="caf\udce9", rank=3, total=2**70)
    ((keys, total),) = query(path, "SELECT keys, total FROM flatstat_row")
    assert (json.loads(keys), total) == ({"name": GEMM, "file": "caf\udce9", "rank": 3}, 2.0**70)


def test_format_1_is_read_and_extended(tmp_path):
    path = build(tmp_path / "a.db")
    execute(path, (TESTS / "fixtures/write_db_v1.sql").read_text())
    write(path, COPY, label="new")
    assert query(path, VIEW) == [
        ("default", GEMM, 50, 10.5),
        ("default", GEMM, 99.9, 20),
        ("new", COPY, 50, 10.5),
        ("new", COPY, 99.9, 20),
    ]


def test_what_is_written_has_the_layout_of_its_version(path, tmp_path):
    execute(tmp_path / "old.db", (TESTS / f"fixtures/write_db_v{store.FORMAT_VERSION}.sql").read_text())
    layout = "SELECT sql FROM sqlite_master WHERE name LIKE 'flatstat%' ORDER BY name"
    assert query(path, layout) == query(tmp_path / "old.db", layout)


def test_a_newer_format_is_left_alone(path):
    execute(path, "UPDATE flatstat_format SET version = 2")
    with pytest.raises(FlatstatError, match=r"format 2.*upgrade"):
        write(path, GEMM)


def test_a_profile_of_another_database_or_of_none_is_refused(path, tmp_path):
    other = build(tmp_path / "other.db", [Workload([Kernel(COPY)])])
    with pytest.raises(FlatstatError, match="link it again"):
        store.write(link(traced(COPY), other, (), ()), path, None)
    with pytest.raises(UsageError, match="add --link"):
        store.write(traced(COPY), path, None)


def test_check_changes_nothing_and_refuses_early(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.01)
    path = build(tmp_path / "a.db")
    before = path.read_bytes()
    store.check(path)
    with contextlib.closing(sqlite3.connect(path)) as other, pytest.raises(FlatstatError, match="locked by another"):
        other.execute("BEGIN IMMEDIATE")
        store.check(path)
    path.chmod(0o444)
    with pytest.raises(FlatstatError, match=r"a\.db: the database is read-only"):
        store.check(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    with pytest.raises(FlatstatError, match=r"schema 1\.0\.0 lacks"):
        store.check(build(tmp_path / "old.db", version="1.0.0"))


def test_a_reader_that_blocks_the_commit(path, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.01)
    before = path.read_bytes()
    with contextlib.closing(sqlite3.connect(path)) as other, pytest.raises(FlatstatError, match="locked by another"):
        other.execute("BEGIN").execute("SELECT * FROM compute_kernel").fetchall()
        write(path, COPY)
    assert path.read_bytes() == before


_WRITER = """
import os, resource, signal, sys
from analysis_databases import traced
from flatstat._integrations.analysis_db import join
from flatstat._integrations.analysis_db import store
from flatstat._io import sqlite
path = sys.argv[1]
profile = join.link(traced(*(f"kernel_{{n}}" * 20 for n in range(3000))), path, (), ())
insert = store._insert
def stop_before_commit(number):
    store._insert = lambda *arguments: (insert(*arguments), os.kill(os.getpid(), number))
def limit_files():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path) + 100_000,) * 2)
signal.signal(signal.SIGINT, signal.default_int_handler)
{fault}
store.write(profile, path, None)
"""


def write_with(fault, path):
    command = [sys.executable, "-c", _WRITER.format(fault=fault), path]
    return subprocess.run(command, cwd=TESTS, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize(
    ("fault", "last_words"), [("limit_files()", "the disk may be full"), ("stop_before_commit(2)", "KeyboardInterrupt")]
)
def test_a_full_disk_or_ctrl_c_leaves_the_file_as_it_was(path, fault, last_words):
    before = path.read_bytes()
    assert last_words in write_with(fault, path).stderr.splitlines()[-1]
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_kill_before_the_commit_leaves_the_file_as_it_was(path):
    before = path.read_bytes()
    assert write_with("stop_before_commit(9)", path).returncode == -signal.SIGKILL
    assert path.read_bytes() == before
    write(path, COPY)
    assert list(path.parent.iterdir()) == [path]


def test_a_kill_within_the_commit_is_never_read_and_is_undone(path):
    before = path.read_bytes()
    # With its default action, the signal for a file that grows too large kills the writer between two pages.
    assert (
        write_with("limit_files(); signal.signal(signal.SIGXFSZ, signal.SIG_DFL)", path).returncode == -signal.SIGXFSZ
    )
    assert path.read_bytes() != before
    with pytest.raises(FlatstatError, match="a write to the database was interrupted"):
        link(traced(GEMM), path, (), ())
    store.check(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
