"""Opening and inspecting other programs' SQLite databases."""

import contextlib
import json
import os
import sqlite3
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flatstat._io import temporary
from flatstat._model.errors import FlatstatError

LOCK_SECONDS = 3.0  # how long to wait for another program's lock

_MAGIC = b"SQLite format 3\0"
_PAGE_SIZE = slice(16, 18)  # of the header
RESERVED_BYTES_OFFSET = 20  # where the header says how many bytes of each page are not SQLite's
_WAL_FLAG = slice(19, 20)  # 2 where the database keeps a write-ahead log
_CAUSES = {
    "SQLITE_BUSY": "the database is locked by another program; try again when that has finished",
    "SQLITE_CORRUPT": "the database is damaged or cut short",
    "SQLITE_NOTADB": "the database is damaged or cut short",
    "SQLITE_FULL": "the disk is full",
    "SQLITE_IOERR_WRITE": "a write failed; the disk may be full, or a quota reached",
    "SQLITE_READONLY": "the database is read-only",
    "SQLITE_READONLY_DIRECTORY": "the database's folder is read-only, and SQLite needs a journal there",
    "SQLITE_READONLY_ROLLBACK": "a write to the database was interrupted; keep its -journal file, and let SQLite "
    "undo the write by opening it once with write access: sqlite3 FILE 'PRAGMA quick_check'",
}


@contextlib.contextmanager
def read_only(path: str | os.PathLike[str]) -> Iterator[sqlite3.Connection]:
    """A connection that changes nothing and leaves no file beside the database."""
    with _explained(path):
        file = Path(path).resolve()
        logged = _header(path)[_WAL_FLAG] == b"\2"
        # SQLite gives a database in WAL mode a log and an index to it, even for a reader, unless told otherwise.
        if logged and not os.path.exists(f"{file}-wal"):
            connection = _connect(file, "immutable=1")
        elif logged and not os.path.exists(f"{file}-shm"):
            connection = _connect(file, "mode=ro&vfs=unix-none")
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the index in memory
        else:
            connection = _connect(file, "mode=ro")
        with contextlib.closing(connection):
            try:
                yield connection
            except sqlite3.Error as error:
                # All that a reader writes is SQLite's own temporary files.
                if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
                    raise temporary.failure(f"read {path}", error) from error
                raise


@contextlib.contextmanager
def transaction(path: str | os.PathLike[str]) -> Iterator[sqlite3.Connection]:
    """A connection to an existing database, whose changes are kept only if the block ends without an error."""
    with _explained(path):
        _header(path)
        if not os.stat(path).st_mode & 0o222:  # checked here, as the superuser could write regardless
            raise FlatstatError(f"{path}: {_CAUSES['SQLITE_READONLY']}")
        with contextlib.closing(_connect(Path(path).resolve(), "mode=rw")) as connection:
            connection.execute("PRAGMA cache_spill = OFF")  # a kill before the commit then changes nothing
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()


def check_pages(connection: sqlite3.Connection, path: str | os.PathLike[str]) -> None:
    """Raises if a page of a table lies in another page's position, which a SELECT would read without an error.

    SQLite's own check takes several times as long, so it runs only on the tables that fail the native one.
    """
    from flatstat._native._core import StoredTable

    real_path = os.path.realpath(path)
    roots = connection.execute(
        "SELECT name, rootpage FROM sqlite_master WHERE type = 'table' AND rootpage > 1"
    ).fetchall()
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    has_log = os.path.exists(f"{real_path}-wal")  # it has newer pages than the file
    with open(real_path, "rb") as file:
        layout = file.fileno(), page_size, os.pread(file.fileno(), 1, RESERVED_BYTES_OFFSET)[0]
        suspects = [name for name, root in roots if has_log or not StoredTable(*layout, root, []).is_ordered()]
    for name in suspects:
        if connection.execute(f"PRAGMA quick_check({quoted(name)})").fetchone() != ("ok",):
            raise FlatstatError(f"{path}: {_CAUSES['SQLITE_CORRUPT']} (table {name})")


def tables(connection: sqlite3.Connection) -> set[str]:
    """The names of the tables and views."""
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")}


def columns(connection: sqlite3.Connection, table: str) -> tuple[str, ...]:
    """The columns of a table or view, in order; none if there is no such table."""
    return tuple(name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,)))


def quoted(name: str) -> str:
    """`name` as an identifier in SQL."""
    return '"' + name.replace('"', '""') + '"'


def json_object(cell: object, strict: bool = True) -> dict[str, Any]:
    """The object in a JSON cell, or an empty one. Writers leave bare NaN there, which SQLite itself cannot parse."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(cell, str | bytes) and isinstance(parsed := json.loads(cell, strict=strict), dict):
            return parsed
    return {}


def _header(path: str | os.PathLike[str]) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise FlatstatError(f"{path}: an SQLite database must be a file, not a folder or a pipe")
        with open(path, "rb") as file:
            header = file.read(100)
    except OSError as error:
        raise FlatstatError(f"{path}: {error.strerror or error}") from error
    if not header.startswith(_MAGIC):
        raise FlatstatError(f"{path}: not an SQLite database (if it is a compressed one, decompress it first)")
    # SQLite itself reads the missing part of a last page as zeros, which makes rows of nulls.
    page_size = int.from_bytes(header[_PAGE_SIZE])
    whole_pages = page_size > 0 and status.st_size % (65536 if page_size == 1 else page_size) == 0
    if not whole_pages and not os.path.exists(f"{Path(path).resolve()}-journal"):  # SQLite can repair from that
        raise FlatstatError(f"{path}: {_CAUSES['SQLITE_CORRUPT']}")
    return header


def _connect(file: Path, parameters: str) -> sqlite3.Connection:
    # A reader is a generator, which one thread may start and another finish.
    connection = sqlite3.connect(
        f"{file.as_uri()}?{parameters}", uri=True, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.text_factory = lambda data: data.decode(errors="backslashreplace")
    return connection


@contextlib.contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        cause = _CAUSES.get(code) or _CAUSES.get("_".join(code.split("_")[:2])) or f"SQLite reports: {error}"
        raise FlatstatError(f"{path}: {cause}") from error
