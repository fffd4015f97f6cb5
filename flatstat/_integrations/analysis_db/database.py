"""An analysis database of any schema, seen through the tables and columns that it has.

The version number does not fix the columns, and the views of 1.1.0 and 1.2.0 pool workloads and multiply counts.
So neither is used.
"""

import contextlib
import os
import shlex
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from flatstat._io import sqlite
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.workloads import Workload, chosen, listing

MARKS = frozenset({"compute_workload", "compute_dispatch"})  # tables that every schema has

# The stored names mislead: the first is a rate, and the others are arithmetic intensities.
ROOFLINE = {"gflops": "total_flops", "ai_l1": "l1_cache_data", "ai_l2": "l2_cache_data", "ai_hbm": "hbm_cache_data"}
_BANDWIDTHS = {"l1": "L1Bw", "l2": "L2Bw", "hbm": "HBMBw"}


class Kernel(NamedTuple):
    """One kernel name in one workload."""

    key: int  # the `kernel` column of `AnalysisDatabase.by_kernel`
    uuid: int | None  # None in schema 1.0.0, which has no kernel table
    workload: Workload
    name: str


class AnalysisDatabase:
    """Queries that are the same for every schema."""

    def __init__(self, connection: sqlite3.Connection, path: str) -> None:
        self.connection, self.path = connection, path
        self.tables = sqlite.tables(connection)
        if not self.tables >= MARKS:
            raise FlatstatError(
                f"{path}: not an analysis database, as it has no table {min(MARKS - self.tables)}; "
                "write one with: rocprof-compute analyze --output-format db"
            )
        self.require("compute_workload", "workload_id", "name")
        fields = self.fields("compute_workload", "name", "sub_name", "sys_info_extdata", "roofline_bench_extdata")
        records = connection.execute(f"SELECT workload_id, {fields} FROM compute_workload ORDER BY 1").fetchall()
        self.workloads = _workloads(records)
        self.has_kernel_table = "compute_kernel" in self.tables

    def columns(self, table: str) -> tuple[str, ...]:
        return sqlite.columns(self.connection, table)

    def first(self, *tables: str) -> str | None:
        """The name under which this schema has a table."""
        return next((table for table in tables if table in self.tables), None)

    def fields(self, table: str, *columns: str) -> str:
        """SQL that selects these columns, with NULL for those that the table lacks."""
        present = self.columns(table)
        return ", ".join(sqlite.quoted(column) if column in present else "NULL" for column in columns)

    def require(self, table: str, *columns: str) -> None:
        present = self.columns(table)
        if missing := [column for column in columns if column not in present]:
            raise FlatstatError(
                f"{self.path}: table {table} has no column {missing[0]} (it has {', '.join(present)}); "
                "flatstat reads analysis databases with the columns of schemas 1.0.0 to 3.0.0"
            )

    def choose(self, wanted: Sequence[str]) -> list[Workload]:
        """The workloads named by --workload, or all."""
        if unknown := [text for text in wanted if not chosen(self.workloads, [text])]:
            raise UsageError(f"{self.path}: no workload {unknown[0]!r}; it holds {listing(self.workloads)}")
        return chosen(self.workloads, wanted)

    def kernel_table(self) -> str:
        """SQL for a table of `kernel`, `workload_id` and `kernel_name`."""
        if self.has_kernel_table:
            self.require("compute_kernel", "kernel_uuid", "workload_id", "kernel_name")
            return "(SELECT kernel_uuid AS kernel, workload_id, kernel_name FROM compute_kernel)"
        self.require("compute_dispatch", "dispatch_uuid", "workload_id", "kernel_name")
        return "(SELECT min(dispatch_uuid) AS kernel, workload_id, kernel_name FROM compute_dispatch GROUP BY 2, 3)"

    def kernels(self, workloads: Iterable[Workload]) -> list[Kernel]:
        by_id = {workload.id: workload for workload in workloads}
        query = f"SELECT * FROM {self.kernel_table()} WHERE workload_id IN {id_list(by_id)} ORDER BY kernel"
        return [
            Kernel(key, key if self.has_kernel_table else None, by_id[workload], str(name or ""))
            for key, workload, name in self.connection.execute(query)
        ]

    def by_kernel(self, table: str) -> str:
        """SQL for `table` with a column `kernel`. Older schemas refer to a kernel by its workload and name."""
        present = self.columns(table)
        if "kernel_uuid" in present or "kernel_name" not in present:
            self.require(table, "kernel_uuid")
            return f"(SELECT kernel_uuid AS kernel, * FROM {table})"
        same = "k.workload_id = t.workload_id AND k.kernel_name IS t.kernel_name"
        return f"(SELECT k.kernel, t.* FROM {table} AS t LEFT JOIN {self.kernel_table()} AS k ON {same})"

    def dispatches(self) -> str:
        """SQL for a table of `kernel`, `start`, `duration`, `gpu` and `number`. Times may be fractional or NULL."""
        table = "compute_dispatch"
        present = self.columns(table)
        if "duration" in present and "start_timestamp" not in present:
            start, duration = "0", f"CASE WHEN {_is_number('duration')} THEN duration END"
        else:
            self.require(table, "start_timestamp", "end_timestamp")
            start, timed = "start_timestamp", f"{_is_number('start_timestamp')} AND {_is_number('end_timestamp')}"
            duration = f"CASE WHEN {timed} THEN end_timestamp - start_timestamp END"
        labels = f"{self.fields(table, 'gpu_id')} AS gpu, {self.fields(table, 'dispatch_id')} AS number"
        return f"(SELECT kernel, {start} AS start, {duration} AS duration, {labels} FROM {self.by_kernel(table)})"

    def timings(self, keys: Iterable[int]) -> dict[int, tuple[int, float | None]]:
        """The number of soundly timed dispatches of each kernel, and their median in nanoseconds."""
        query = f"""
            SELECT kernel, calls, avg(duration) FROM (
                SELECT kernel, duration, count(*) OVER (PARTITION BY kernel) AS calls,
                    row_number() OVER (PARTITION BY kernel ORDER BY duration) AS position
                FROM {self.dispatches()} WHERE kernel IN {id_list(keys)} AND duration >= 0
            ) WHERE position IN ((calls + 1) / 2, (calls + 2) / 2) GROUP BY kernel"""
        return {key: (calls, finite(median)) for key, calls, median in self.connection.execute(query)}

    def roofline(self, keys: Iterable[int]) -> dict[int, dict[str, float | None]]:
        table = self.first("compute_kernel_roofline_data", "compute_roofline_data")
        if table is None:
            return {}
        fields = self.fields(table, *ROOFLINE.values())
        query = f"SELECT kernel, {fields} FROM {self.by_kernel(table)} WHERE kernel IN {id_list(keys)}"
        return {
            key: dict(zip(ROOFLINE, map(finite, values), strict=True))
            for key, *values in self.connection.execute(query)
        }


def refuse_workload(path: str | os.PathLike[str]) -> None:
    """`rocprof-compute profile` leaves a folder of CSV files, which is easily taken for what the link needs."""
    name = os.fspath(path)
    if os.path.isdir(name):
        what, folder = "a folder", name
    elif name.lower().endswith((".csv", ".csv.gz")) and os.path.isfile(name):
        what, folder = "a CSV file", os.path.dirname(name) or "."
    else:
        return
    raise FlatstatError(
        f"{name}: {what}, not an analysis database; write one from a workload folder with: "
        f"rocprof-compute analyze --path {shlex.quote(folder)} --output-format db"
    )


@contextlib.contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[AnalysisDatabase]:
    refuse_workload(path)
    with sqlite.read_only(path) as connection:
        connection.execute("BEGIN")  # all queries see one state of the file
        yield AnalysisDatabase(connection, os.fspath(path))


def id_list(ids: Iterable[int]) -> str:
    """Ids as a list in SQL, which unlike parameters may be of any length. Whatever is not an integer is dropped."""
    return "(" + ", ".join(str(number) for number in ids if isinstance(number, int)) + ")"


def finite(value: object) -> float | None:
    """A stored number, or None for NULL, text, NaN and infinity."""
    return float(value) if isinstance(value, int | float) and abs(value) <= sys.float_info.max else None


def _workloads(records: Sequence[Sequence[Any]]) -> list[Workload]:
    """Workloads from their id, name, sub_name, system information and roofline benchmark."""
    labels = ["/".join(str(part) for part in record[1:3] if part) for record in records]
    uses = Counter(labels)
    return [
        Workload(
            id=number,
            label=label if label and uses[label] == 1 else f"{label}#{number}",
            name=str(name or ""),
            model=str(model or ""),
            architecture=str(sqlite.json_object(system).get("gpu_arch") or ""),
            ceilings=_ceilings(sqlite.json_object(benchmark)),
        )
        for label, (number, name, model, system, benchmark) in zip(labels, records, strict=True)
    ]


def _ceilings(benchmark: dict[str, Any]) -> dict[str, dict[str, float]]:
    measured = {key: rate for key, value in benchmark.items() if (rate := finite(value)) and rate > 0}
    return {
        "gflops": {key.removesuffix("Flops"): rate for key, rate in measured.items() if key.endswith("Flops")},
        "bandwidth": {level: measured[key] for level, key in _BANDWIDTHS.items() if key in measured},
    }


def _is_number(column: str) -> str:
    return f"typeof({column}) IN ('integer', 'real')"  # SQLite would take text for 0
