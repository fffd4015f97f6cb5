"""The names in rocprofiler-compute's MongoDB layout, which its Grafana dashboards rely on."""

import csv
import io
import os
import re
from pathlib import Path

from flatstat._model.errors import FlatstatError, UsageError

REGISTRY_DATABASE, REGISTRY_COLLECTION = "workload_names", "names"
MAX_TEAM = 13

_RESERVED = ("admin", "local", "config", REGISTRY_DATABASE)
_MAX_NAME_BYTES = 63
_NOT_IN_NAMES = re.compile(r'[/\\. "$]')
_FIELDS = ("workload_name", "gpu_model")
_SYSINFO_CHARACTERS = 100_000  # a real file has about 1,000


def database_name(team: str | None, workload_dir: str | None, database: str | None) -> str:
    """The database that the options name, directly or as `rocprof-compute database --import` would."""
    if database is not None and (team or workload_dir):
        raise UsageError("give either --database, or --team and --workload-dir")
    if database is not None:
        return _checked(database)
    if not team or not workload_dir:
        raise UsageError("name the workload's database with --team and --workload-dir, or with --database")
    if len(team) > MAX_TEAM:
        raise UsageError(f"--team has {len(team)} characters, and rocprofiler-compute allows {MAX_TEAM}")
    return _checked("_".join(("rocprofiler-compute", team, *_identity(Path(workload_dir, "sysinfo.csv")))))


def _checked(name: str) -> str:
    if name.lower() in _RESERVED:
        raise UsageError(f"the database {name!r} is reserved; name the database of a workload")
    if not name.isprintable() or _NOT_IN_NAMES.search(name) or not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
        raise UsageError(
            f"{name!r} cannot name a MongoDB database, which takes 1 to {_MAX_NAME_BYTES} bytes and no space or "
            '/\\."$; choose another name with --database'
        )
    return name


def _identity(path: Path) -> list[str]:
    """The workload's name and GPU model, from the row under the header."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_SYSINFO_CHARACTERS)
    except OSError as error:
        raise FlatstatError(
            f"{os.fspath(path)}: {error.strerror}; --workload-dir is a folder such as workloads/NAME/MI300X"
        ) from error
    for separator in ",;\t|":
        table = ([cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=separator))
        rows = (row for row in table if any(row))
        for row in rows:
            header = [cell.lower().replace(" ", "_") for cell in row]
            if set(header) >= set(_FIELDS):
                record = dict(zip(header, next(rows, []), strict=False))
                if empty := [field for field in _FIELDS if not record.get(field)]:
                    raise FlatstatError(f"{path}: {empty[0]} is empty; name the database with --database")
                return [record[field] for field in _FIELDS]
    raise FlatstatError(
        f"{path}: found no columns workload_name and gpu_model in UTF-8 text; name the database with --database"
    )
