"""Stores a linked profile in the analysis database, in tables of flatstat's own."""

import contextlib
import datetime
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping

from flatstat._integrations.analysis_db.database import AnalysisDatabase, refuse_workload
from flatstat._io import sqlite
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.notices import Notice
from flatstat._model.profile import IMBALANCE_COLUMNS, FlatProfile, percentile_column

FORMAT_VERSION = 1
DEFAULT_LABEL = "default"

_STATISTICS = ("count", "total", "self", "outer_total", "percent", "mean", "std", "min", "max", "error")
_ROW_COLUMNS = {
    "kernel_uuid": "INTEGER REFERENCES compute_kernel (kernel_uuid) ON DELETE SET NULL",
    "link": "TEXT NOT NULL",
    "name": "TEXT",
    "category": "TEXT",
    **dict.fromkeys(_STATISTICS, "NUMERIC"),
    "unit": "TEXT",
    "estimated": "INTEGER",
    **dict.fromkeys(IMBALANCE_COLUMNS, "NUMERIC"),
}
_SCHEMA = (
    "CREATE TABLE flatstat_format (version INTEGER NOT NULL)",
    f"INSERT INTO flatstat_format VALUES ({FORMAT_VERSION})",
    """CREATE TABLE flatstat_profile (
    profile_id INTEGER PRIMARY KEY, label TEXT NOT NULL UNIQUE, written TEXT NOT NULL, inputs TEXT NOT NULL,
    metric TEXT NOT NULL, omitted_rows INTEGER NOT NULL, notices TEXT NOT NULL)""",
    f"""CREATE TABLE flatstat_row (
    row_id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL REFERENCES flatstat_profile (profile_id) ON DELETE CASCADE,
    keys TEXT NOT NULL, {", ".join(f"{name} {kind}" for name, kind in _ROW_COLUMNS.items())})""",
    """CREATE TABLE flatstat_percentile (
    row_id INTEGER NOT NULL REFERENCES flatstat_row (row_id) ON DELETE CASCADE, percentile REAL NOT NULL,
    value NUMERIC, PRIMARY KEY (row_id, percentile))""",
    """CREATE VIEW flatstat_kernel_view AS
    SELECT p.label, w.workload_id, w.name AS workload_name, w.sub_name, k.kernel_uuid, k.kernel_name, r.link, r.keys,
        p.metric, r.count, r.total, r.mean, q.percentile, q.value, r.error, r.estimated, r.unit
    FROM flatstat_profile AS p
    JOIN flatstat_row AS r ON r.profile_id = p.profile_id
    JOIN flatstat_percentile AS q ON q.row_id = r.row_id
    JOIN compute_kernel AS k ON k.kernel_uuid = r.kernel_uuid
    JOIN compute_workload AS w ON w.workload_id = k.workload_id""",
)


def check(path: str | os.PathLike[str]) -> None:
    """Raises what `write` would raise about the file, so that no long read is wasted. Changes nothing."""
    refuse_workload(path)
    with _prepared(path) as connection:
        connection.rollback()


def write(profile: FlatProfile, path: str | os.PathLike[str], label: str | None) -> Notice:
    """Replaces the result that has this label, in one transaction. The profile must be linked to this database."""
    if "link" not in profile.columns:
        raise UsageError("only a linked profile can be stored in an analysis database; add --link")
    if not profile.rows:
        raise FlatstatError(f"the profile has no rows, so {path} was left as it is")
    label = str(storable(label or DEFAULT_LABEL))
    with _prepared(path) as connection:
        _check_kernels(connection, profile, os.fspath(path))
        replaced = _delete(connection, label)
        _insert(connection, profile, label)
    rows = f"{len(profile.rows):,} {'row' if len(profile.rows) == 1 else 'rows'}"
    earlier = ", in place of the earlier result" if replaced else ""
    return Notice("stored", len(profile.rows), f"stored {rows} in {path} as {label!r}{earlier}")


def storable(value: object) -> object:
    """A cell as SQLite and MongoDB can hold it: integers of 64 bits, and text that is UTF-8."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return float(value) if isinstance(value, int) and abs(value) >= 2**63 else value


@contextlib.contextmanager
def _prepared(path: str | os.PathLike[str]) -> Iterator[sqlite3.Connection]:
    """A transaction in which flatstat's tables exist."""
    with sqlite.transaction(path) as connection:
        database = AnalysisDatabase(connection, os.fspath(path))
        if not database.has_kernel_table:
            raise FlatstatError(
                f"{path}: --write-db needs the table compute_kernel, which schema 1.0.0 lacks; use -o FILE.sqlite"
            )
        if "flatstat_format" not in database.tables:
            for statement in _SCHEMA:
                connection.execute(statement)
        (version,) = connection.execute("SELECT max(version) FROM flatstat_format").fetchone()
        if version != FORMAT_VERSION:
            raise FlatstatError(
                f"{path}: its flatstat_ tables are in format {version}, and this flatstat writes format "
                f"{FORMAT_VERSION}; upgrade flatstat"
            )
        yield connection


def _check_kernels(connection: sqlite3.Connection, profile: FlatProfile, path: str) -> None:
    """Checks that each linked id still names its kernel. Ids are row numbers, which change with each analysis."""
    names = dict(connection.execute("SELECT kernel_uuid, kernel_name FROM compute_kernel"))
    for row, detail in zip(profile.rows, profile.details, strict=True):
        if detail.linked and names.get(row["kernel_uuid"]) != detail.linked["kernel"]:
            raise FlatstatError(f"{path}: its kernels are not those that the profile was linked to; link it again")


def _delete(connection: sqlite3.Connection, label: str) -> bool:
    # Deletes all rows without a profile, not only ours: with foreign keys off, others may have left some behind.
    replaced = connection.execute("DELETE FROM flatstat_profile WHERE label = ?", (label,)).rowcount > 0
    connection.execute("DELETE FROM flatstat_row WHERE profile_id NOT IN (SELECT profile_id FROM flatstat_profile)")
    connection.execute("DELETE FROM flatstat_percentile WHERE row_id NOT IN (SELECT row_id FROM flatstat_row)")
    return replaced


def _insert(connection: sqlite3.Connection, profile: FlatProfile, label: str) -> None:
    about = {
        "label": label,
        "written": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "inputs": profile.title,
        "metric": profile.metric,
        "omitted_rows": profile.omitted,
        "notices": json.dumps([notice._asdict() for notice in profile.notices]),
    }
    profile_id = _add(connection, "flatstat_profile", about)
    percentiles = {percentile: percentile_column(percentile) for percentile in profile.percentiles}
    for row in profile.rows:
        keys = json.dumps({key: row[key] for key in profile.keys}, ensure_ascii=False)
        cells = {name: row.get(name) for name in _ROW_COLUMNS}
        row_id = _add(connection, "flatstat_row", {"profile_id": profile_id, "keys": keys, **cells})
        values = [(row_id, percentile, storable(row[column])) for percentile, column in percentiles.items()]
        connection.executemany("INSERT INTO flatstat_percentile VALUES (?, ?, ?)", values)


def _add(connection: sqlite3.Connection, table: str, cells: Mapping[str, object]) -> int | None:
    statement = f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({', '.join('?' * len(cells))})"
    return connection.execute(statement, [storable(value) for value in cells.values()]).lastrowid
