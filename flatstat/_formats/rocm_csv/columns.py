"""Which columns of ROCm's CSV files hold what, in the spellings of all their producers."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatstat._formats.csv.numbers import number
from flatstat._formats.csv.table import Columns, Header, column_key
from flatstat._model.arrays import MISSING
from flatstat._model.batches import Argument

# rocprofv3 first, then rocprofiler-compute, then rocprof and omniperf.
SPELLINGS = {
    "name": ("kernel_name", "kernelname", "function", "direction", "operation"),
    "start": ("start_timestamp", "beginns", "begin_ns"),
    "end": ("end_timestamp", "endns", "end_ns"),
    "category": ("kind", "domain"),
    "process": ("process_id", "pid"),
    "thread": ("thread_id", "tid"),
    "device": ("agent_id", "gpu_id"),
    "direction": ("direction",),
    "source": ("source_agent_id",),
    "destination": ("destination_agent_id",),
    "queue": ("queue_id",),
    "stream": ("stream_id",),
    "dispatch": ("dispatch_id", "index"),
    "correlation": ("correlation_id",),
    "grid_size": ("grid_size", "grd"),
    "workgroup_size": ("workgroup_size", "wgr"),
    "lds": ("lds_per_workgroup", "lds_block_size", "lds"),
    "bytes": ("bytes", "size", "allocation_size"),
    "guid": ("guid",),
    "counter": ("counter_name",),
}
GRAPH_LAUNCH, HIP_EVENT = "kernel_dispatch_count", "event_handle"  # columns that only those files have
_COMMON_KEYS = ("grid_size", "workgroup_size", "device", "queue", "stream", "bytes")
_COMPANIONS = {
    "statistics": ({"name", "calls", "totaldurationns"}, {"count", "sum(ns)", "mean(ns)"}),
    "a description of the machine": ({"node_id", "agent_type"}, {"workload_name", "command"}),
    "roofline ceilings": ({"device", "hbmbw"},),
}


def roles(columns: Sequence[str] | set[str]) -> dict[str, str]:
    """The column that plays each role of `SPELLINGS`, where there is one."""
    known = {role: found[0] for role, names in SPELLINGS.items() if (found := [n for n in names if n in columns])}
    if "name" not in known and "category" in known and GRAPH_LAUNCH in columns:
        known["name"] = known["category"]  # the launch of a graph has no name but its kind
    return known


def companion(columns: set[str]) -> str | None:
    """What a file holds, if its columns are those of one without calls."""
    return next((content for content, signs in _COMPANIONS.items() if any(sign <= columns for sign in signs)), None)


def is_header(columns: set[str]) -> bool:
    """Lenient, so that a file that has lost a column is told which."""
    known = roles(columns).keys()
    timed = not known.isdisjoint(("start", "end"))
    numbered = not known.isdisjoint(("dispatch", "correlation"))
    kernels = not columns.isdisjoint(("kernel_name", "kernelname"))
    calls = "name" in known and {"category", "correlation"} <= known
    return (timed and (numbered or "name" in known)) or (kernels and numbered) or calls or bool(companion(columns))


def bare_id(cell: str) -> str:
    """`4` for both `4` and the newer `Agent 4`."""
    return cell.strip().removeprefix("Agent ")


def argument_columns(argument: Argument, header: Header) -> list[str]:
    """The columns that make up an argument: none if the file lacks it, and three for a size with axes."""
    key, known = column_key(argument.key), roles(header.columns)
    if argument.form == "id":
        return [known[key]] if key in known else []
    if key in header.columns:
        return [key]
    if key in _COMMON_KEYS and key in known:
        return [known[key]]
    axes = [f"{key}_{axis}" for axis in "xyz"]
    return axes if set(axes) <= set(header.columns) else []


def argument_keys(header: Header) -> list[str]:
    """The keys that `argument_columns` finds in this file."""
    sizes = (column.removesuffix("_x") for column in header.columns if column.endswith("_x"))
    return [*header.columns, *sizes, *(key for key in _COMMON_KEYS if key in roles(header.columns))]


def argument_values(argument: Argument, chunk: Columns, header: Header) -> NDArray[Any]:
    """A size with axes is the text `(x,y,z)`, as in the traces of rocprofiler-systems, or the number x·y·z."""

    def text(*cells: str) -> str | None:
        parts = [bare_id(cell) if column_key(argument.key) == "device" else cell.strip() for cell in cells]
        return f"({','.join(parts)})" if len(parts) > 1 else parts[0] or None

    def product(*cells: str) -> float:
        values = [number(bare_id(cell), header.separator) for cell in cells]
        return math.prod(math.nan if value is None else float(value) for value in values)

    def launch_id(cell: str) -> int:
        value = int(cell) if cell.isdecimal() and len(cell) < 19 else number(cell, header.separator)
        return int(value) if value and 0 < value < -MISSING else MISSING

    forms: dict[str, tuple[Callable[..., object], type]] = {
        "text": (cache(text), object),
        "number": (cache(product), np.float64),
        "id": (launch_id, np.int64),
    }
    convert, dtype = forms[argument.form]
    return np.array(list(map(convert, *(chunk[column] for column in argument_columns(argument, header)))), dtype)
