"""Times the SQLite readers beside `pandas.read_sql` and `groupby().quantile()` of the same rows.

    python -m benchmarks.databases [--rows N] [--names N] [FORMAT...]

Half of each database's rows are kernels, and half the API calls that launched them. pandas gets its quickest
form of the job: two integer columns, with names looked up after grouping. It finds no self times. Each side runs
in a process of its own, start-up included. The status is 1 if the answers differ or flatstat needs 300 MB.
"""

import argparse
import json
import math
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import FLATSTAT, timed

MAX_MB = 300

_PANDAS = """
import json, sqlite3, sys
import pandas as pd
connection, rows = sqlite3.connect(sys.argv[1]), []
for calls, names in json.loads(sys.argv[2]):
    groups = pd.read_sql(calls, connection).groupby("name")["duration"]
    table = groups.quantile([0.01, 0.16, 0.5, 0.84, 0.99]).unstack().add_prefix("q").join(groups.agg(["count", "sum"]))
    rows += table.rename(dict(connection.execute(names))).reset_index().to_dict("records")
print(json.dumps(rows))
"""

# Launch i: a call of 2 to 6 microseconds on one of four threads, and a kernel of up to 66 on one of four streams.
_LAUNCHES = """
CREATE TEMP VIEW launches AS
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {launches})
SELECT i, i % 4 AS lane, {epoch} + i * 20000 AS start, 2000 + i * 7919 % 4001 AS call, 1 + i % 10 AS api,
    1000 + (i * 104729 % 251) * (i * 15485863 % 257) AS kernel, 11 + i * 31337 % {names} AS symbol FROM n;
CREATE TEMP VIEW strings AS
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10 + {names})
SELECT i, CASE WHEN i <= 10 THEN 'launch_' || i ELSE 'void kernel<float, ' || i || '>(float*, int)' END AS text FROM n;
"""


class Format(NamedTuple):
    epoch: int
    script: str
    queries: tuple[tuple[str, str], ...]  # for pandas: the calls, and their names


FORMATS = {
    "rocpd": Format(
        10**15,
        """
        CREATE TABLE rocpd_metadata AS SELECT 'schema_version' AS tag, '3' AS value;
        CREATE TABLE rocpd_info_process (id INTEGER PRIMARY KEY, pid);
        INSERT INTO rocpd_info_process VALUES (21, 21);
        CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string);
        INSERT INTO rocpd_string SELECT * FROM strings WHERE i <= 10;
        INSERT INTO rocpd_string VALUES (11, 'KERNEL_DISPATCH'), (12, 'HIP_RUNTIME_API_EXT');
        CREATE TABLE rocpd_info_kernel_symbol (id INTEGER PRIMARY KEY, kernel_name, display_name);
        INSERT INTO rocpd_info_kernel_symbol SELECT i, text, text FROM strings;
        CREATE TABLE rocpd_event (id INTEGER PRIMARY KEY, guid DEFAULT {guid}, category_id, stack_id, extdata);
        INSERT INTO rocpd_event SELECT i, {guid}, 12, i, '{{}}' FROM launches;
        INSERT INTO rocpd_event SELECT i + {launches}, {guid}, 11, i, '{{}}' FROM launches;
        CREATE TABLE rocpd_region AS SELECT {guid} AS guid, 21 AS pid, 21 + lane AS tid, start, start + call AS "end",
            api AS name_id, i AS event_id FROM launches;
        CREATE TABLE rocpd_kernel_dispatch AS SELECT {guid} AS guid, 21 AS pid, 21 + lane AS tid, 2 AS agent_id,
            symbol AS kernel_id, lane AS queue_id, lane AS stream_id, start + 9000 AS start,
            start + 9000 + kernel AS "end", i + {launches} AS event_id FROM launches;
        """,
        (
            ('SELECT name_id AS name, "end" - start AS duration FROM rocpd_region', "SELECT * FROM rocpd_string"),
            (
                'SELECT kernel_id AS name, "end" - start AS duration FROM rocpd_kernel_dispatch',
                "SELECT id, display_name FROM rocpd_info_kernel_symbol",
            ),
        ),
    ),
    "ascend": Format(
        1736 * 10**15,
        """
        CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);
        INSERT INTO STRING_IDS SELECT * FROM strings;
        INSERT INTO STRING_IDS VALUES (0, 'KERNEL_AICORE'), (-1, 'MEMCPY_ASYNC');
        CREATE TABLE CANN_API AS SELECT start AS startNs, start + call AS endNs, 10000 AS type,
            (3217657 << 32) + 3217657 + lane AS globalTid, i AS connectionId, api AS name FROM launches;
        CREATE TABLE TASK AS SELECT start + 9000 AS startNs, start + 9000 + kernel AS endNs, 0 AS deviceId,
            i AS connectionId, i AS globalTaskId, 3217657 AS globalPid, 0 AS taskType, lane AS streamId FROM launches;
        CREATE TABLE COMPUTE_TASK_INFO (name, globalTaskId INTEGER PRIMARY KEY);
        INSERT INTO COMPUTE_TASK_INFO SELECT symbol, i FROM launches;
        """,
        (
            ("SELECT name, endNs - startNs AS duration FROM CANN_API", "SELECT * FROM STRING_IDS"),
            (
                "SELECT name, endNs - startNs AS duration FROM TASK JOIN COMPUTE_TASK_INFO USING (globalTaskId)",
                "SELECT * FROM STRING_IDS",
            ),
        ),
    ),
    "nsight": Format(
        0,
        """
        CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
        INSERT INTO StringIds SELECT * FROM strings;
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT start, start + call AS "end", 0 AS eventClass,
            281476838981632 + lane AS globalTid, i AS correlationId, api AS nameId FROM launches;
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT start + 9000 AS start, start + 9000 + kernel AS "end",
            0 AS deviceId, lane AS streamId, i AS correlationId, 281476838981632 AS globalPid,
            symbol AS demangledName FROM launches;
        """,
        tuple(
            (f'SELECT {name} AS name, "end" - start AS duration FROM {table}', "SELECT * FROM StringIds")
            for table, name in {
                "CUPTI_ACTIVITY_KIND_RUNTIME": "nameId",
                "CUPTI_ACTIVITY_KIND_KERNEL": "demangledName",
            }.items()
        ),
    ),
}


def build(path: Path, form: Format, rows: int, names: int) -> None:
    script = (_LAUNCHES + form.script).format(launches=rows // 2, names=names, epoch=form.epoch, guid=repr("0" * 36))
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {script}")


def agree(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> bool:
    expected = {row["name"]: row for row in theirs}
    return len(ours) == len(expected) and all(
        (row["count"], row["total"]) == (other["count"], other["sum"])
        and all(math.isclose(row[f"p{p}"], other[f"q{p / 100}"], rel_tol=row["error"] + 1e-9) for p in (1, 50, 99))
        for row in ours
        for other in [expected[row["name"]]]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=f"any of {', '.join(FORMATS)}; by default all")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--names", type=int, default=200, help="distinct kernels")
    options = parser.parse_args()
    if unknown := set(options.formats) - FORMATS.keys():
        parser.error(f"no format {min(unknown)}")
    passed = True
    print(f"{options.rows:,} rows   flatstat s     MB   pandas s     MB   pandas/flatstat   answers")
    for name in options.formats or FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.db")
            build(path, FORMATS[name], options.rows, options.names)
            ours = timed([FLATSTAT, path, "--percentiles", "1,16,50,84,99", "--format", "json"])
            theirs = timed([sys.executable, "-c", _PANDAS, path, json.dumps(FORMATS[name].queries)])
        right = agree(json.loads(ours.output)["rows"], json.loads(theirs.output))
        passed &= right and ours.megabytes < MAX_MB
        figures = "".join(f"{run.seconds:11.2f}{run.megabytes:7.0f}" for run in (ours, theirs))
        print(f"{name:16}{figures}{theirs.seconds / ours.seconds:18.2f}   {'agree' if right else 'DIFFER'}")
    return not passed


if __name__ == "__main__":
    sys.exit(main())
