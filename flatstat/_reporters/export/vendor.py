"""CSV with the columns of rocprofv3's and nsys's statistics, for scripts that read those."""

import dataclasses
from typing import Any

from flatstat._model.errors import UsageError
from flatstat._model.profile import FlatProfile, Row
from flatstat._model.units import NANOSECONDS
from flatstat._reporters.export import delimited

_ROCPROF = {
    "Name": "name",
    "Calls": "count",
    "TotalDurationNs": "total",
    "AverageNs": "mean",
    "Percentage": "percent",
    "MinNs": "min",
    "MaxNs": "max",
    "StdDev": "std",
}
_NSYS = {
    "Time (%)": "percent",
    "Total Time (ns)": "total",
    "Instances": "count",
    "Avg (ns)": "mean",
    "Med (ns)": "p50",
    "Min (ns)": "min",
    "Max (ns)": "max",
    "StdDev (ns)": "std",
    "Name": "name",
}


def rocprof(profile: FlatProfile, *, on_terminal: bool = False) -> str:
    return delimited.lines(_records(profile, _ROCPROF, "rocprof"), on_terminal=on_terminal, quote_all_text=True)


def nsys(profile: FlatProfile, *, on_terminal: bool = False) -> str:
    if "p50" not in profile.columns:
        raise UsageError("--format nsys has a column for the median: include 50 in --percentiles")
    if any(row.get("estimated") for row in profile.rows):
        raise UsageError("--format nsys cannot mark a median as an estimate: drop --estimate, or use --format csv")
    return delimited.lines(_records(profile, _NSYS, "nsys"), on_terminal=on_terminal)


def _records(profile: FlatProfile, layout: dict[str, str], format: str) -> list[list[Any]]:
    if any(
        row.get("component") == "trace" for row in profile.rows
    ):  # timemory's counters of those calls have no column
        rows, omitted_rows = (
            [row for row in each if row["component"] == "trace"] for each in (profile.rows, profile.omitted_rows)
        )
        profile = dataclasses.replace(profile, rows=rows, omitted_rows=omitted_rows)
    others = sorted({str(row["unit"]) for row in profile.rows} - NANOSECONDS.keys())
    if others:
        raise UsageError(f"--format {format} holds only times, but some rows are in '{others[0]}'; use --format csv")
    rows = [_in_nanoseconds(row) for row in profile.rows]
    # Both tools give a share of the summed rows, unlike flatstat's own `percent`.
    omitted = (_in_nanoseconds(row) for row in profile.omitted_rows if row["unit"] in NANOSECONDS)
    whole = sum(row["total"] or 0 for row in (*rows, *omitted))
    for row, name in zip(rows, names(profile), strict=True):
        row["name"] = name
        row["percent"] = None if row["total"] is None else 100 * row["total"] / (whole or 1)
    return [list(layout), *([row[column] for column in layout.values()] for row in rows)]


def _in_nanoseconds(row: Row) -> Row:
    factor = NANOSECONDS[row["unit"]]
    times = {column: row.get(column) for column in ("total", "mean", "p50", "min", "max", "std")}
    if row["count"] == 1:
        times["std"] = 0.0
    converted = {column: None if value is None else value * factor for column, value in times.items()}
    for column in ("total", "min", "max"):  # scripts parse these as integers
        if (value := converted[column]) is not None:
            converted[column] = round(value)
    return {"count": row["count"], **converted}


def names(profile: FlatProfile) -> list[str]:
    """One label a row, for formats with a single key. Other keys follow only where rows would share a label."""
    first = "name" if "name" in profile.keys else profile.keys[0]
    namesakes: dict[object, list[Row]] = {}
    for row in profile.rows:
        namesakes.setdefault(row[first], []).append(row)
    telling = {
        name: [key for key in profile.keys if len({row[key] for row in rows}) > 1] for name, rows in namesakes.items()
    }
    return [
        _text(row[first]) + "".join(f" [{key}={_text(row[key])}]" for key in telling[row[first]])
        for row in profile.rows
    ]


def _text(value: object) -> str:
    return "" if value is None else str(value)
