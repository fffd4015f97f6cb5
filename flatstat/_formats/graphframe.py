"""A hatchet GraphFrame as an input: one that flatstat made, or one from any of hatchet's readers."""

import math
import numbers
import re
from collections.abc import Iterator, Mapping
from typing import Any

from flatstat._formats import producers
from flatstat._formats.format import Format
from flatstat._formats.reading import Reading
from flatstat._formats.shared.totals import PathTotals, batch_of
from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.kinds import KINDS
from flatstat._model.names import NO_NAME
from flatstat._model.notices import Notices, Topic
from flatstat._model.units import NANOSECONDS

NO_UNIT = Topic("unknown_unit", "hatchet records no unit, so the values of {n} {row are|rows are} given as they stand")
NO_VALUE = Topic("empty_nodes", "{n} GraphFrame {row holds|rows hold} no value and {was|were} left out")
NEGATIVE = Topic("negative_self", "{n} GraphFrame {row has|rows have} a negative exclusive time, which counts as 0")

_INCLUSIVE = " (inc)"
_STATISTIC = re.compile(r"(?i)^(min|max|variance|stddev|std)\b#?")
_SUMS = (
    "sum",
    "Total time",
    "sum#sum#time.duration",
    "sum#time.duration",
    "Avg time/rank",
)  # the last is the mean of the ranks
_COUNTS = ("count", "calls", "Calls", "laps", "numcalls", "visits")  # as hatchet's readers name them

Record = Mapping[Any, Any]


def read(reading: Reading) -> Iterator[Batch]:
    """One entry for each row of the frame. What the frame does not hold, such as a count, stays None."""
    graphframe = reading.files[0].held
    frame = graphframe.dataframe
    levels = [level for level in frame.index.names if level not in frame.columns]
    records = frame.reset_index(levels).to_dict("records")
    is_own = {"count", "total", "self", "unit"} <= set(frame.columns)
    paths = _paths(graphframe.graph, has_groups=is_own)
    if is_own:
        # In a call tree, a node whose calls were not selected holds nothing.
        own = [
            record
            for record in records
            if any(_number(record[name]) is not None for name in ("count", "total", "self"))
        ]
        yield batch_of([_own_row(record, paths[record["node"]]) for record in own], reading)
    else:
        yield batch_of(list(_foreign_rows(graphframe, records, paths, reading.request.notices)), reading)


def _paths(graph: Any, has_groups: bool) -> dict[Any, tuple[str, ...]]:
    """A path to each node. In a graph that is no tree a node has several, and the first is taken."""
    paths: dict[Any, tuple[str, ...]] = {}
    pending: list[tuple[Any, tuple[str, ...]]] = [(root, ()) for root in reversed(graph.roots)]
    while pending:
        node, above = pending.pop()
        if node not in paths:
            is_group = node.frame.get("type") == "group" and has_groups  # such as `rank=3`, which is no call
            paths[node] = above if is_group else (*above, _frame_name(node.frame))
            pending += [(child, paths[node]) for child in reversed(node.children)]
    return paths


def _frame_name(frame: Any) -> str:
    """HPCToolkit's loops and statements have a location instead of a name."""
    location = f"{frame.get('file')}:{frame.get('line')}" if frame.get("file") else NO_NAME
    return str(frame.get("name") or location)


def _own_row(record: Record, path: tuple[str, ...]) -> PathTotals:
    """A row of `Profile.to_graphframe`, whose columns are those of the profile."""
    unit = _text(record["unit"])
    total, own, low, high, std = (
        None if (value := _number(record.get(column))) is None else value * NANOSECONDS.get(unit, 1)
        for column in ("total", "self", "min", "max", "std")
    )
    calls, category = _count(record["count"]), _text(record.get("category"))
    kind = next(
        (kind for kind in KINDS if kind == record.get("kind")), producers.category_of(producers.ALL, category).kind
    )
    return PathTotals(
        (*path[:-1], _plain_name(path[-1], record)),
        _text(record.get("component")),
        "ns" if unit in NANOSECONDS else unit,
        *(calls, total, own, low, high, 0.0 if calls == 1 and low is not None else std),
        category,
        kind,
        **_where(record),
        per_call=low is not None,
    )


def _plain_name(label: str, record: Record) -> str:
    """Without the ` [key=value]` endings that told rows of one name apart."""
    endings = [f" [{column}={_text(value)}]" for column, value in record.items()]
    while ending := next((ending for ending in endings if label.endswith(ending)), None):
        label = label.removesuffix(ending)
    return label


def _foreign_rows(
    graphframe: Any, records: list[Record], paths: dict[Any, tuple[str, ...]], notices: Notices
) -> Iterator[PathTotals]:
    """Columns such as `min` mean something else in each of hatchet's readers, so only totals and counts are taken."""
    exclusive, inclusive = _metric(graphframe)
    columns = graphframe.dataframe.columns
    counter = next((column for column in _COUNTS if column in columns), None)
    if inclusive not in columns:
        records = _with_inclusive(records, exclusive, inclusive, graphframe.graph.is_tree())
    for record in records:
        own, total = _number(record.get(exclusive)), _number(record.get(inclusive))
        if own is None and total is None:
            notices.add(NO_VALUE)
            continue
        notices.add(NO_UNIT, 1, f"column {exclusive if exclusive in columns else inclusive}")
        notices.add(NEGATIVE, own is not None and own < 0)
        calls, own = _count(record.get(counter)), None if own is None else max(own, 0.0)
        # From timemory, hatchet counts the calls of one thread but sums those of all. The mean tells how many.
        if calls and total and inclusive.startswith("sum.") and (mean := _number(record.get("mean" + inclusive[3:]))):
            calls = max(calls, round(total / mean))
        yield PathTotals(paths[record["node"]], exclusive, "", calls, total, own, **_where(record), per_call=False)


def _metric(graphframe: Any) -> tuple[str, str]:
    """The exclusive and the inclusive column of the frame's default metric. One of them may be absent.

    hatchet's Caliper readers make the first column the default, which is often a minimum. That is never a total.
    """
    columns = set(graphframe.dataframe.columns)
    default = str(graphframe.default_metric)
    is_statistic = bool(_STATISTIC.search(default))
    sums = [_STATISTIC.sub(r"sum#", default)] if is_statistic and "#" in default else []
    for metric in (*[default] * (not is_statistic), "time", *sums, *_SUMS):
        base = metric.removesuffix(_INCLUSIVE).removesuffix(".inc")
        inclusive = f"{base}.inc" if f"{base}.inc" in columns else base + _INCLUSIVE
        if base == "Total time" and f"{base} (exc)" in columns:
            return f"{base} (exc)", base
        if base in columns or inclusive in columns:
            only_inclusive = inclusive not in columns and (base in graphframe.inc_metrics or "inclusive#" in base)
            return (f"{base} (exc)", base) if only_inclusive else (base, inclusive)
    listed = ", ".join(sorted(map(str, columns)))
    problem = (
        f"its default_metric {default!r} is a minimum, maximum or spread"
        if is_statistic
        else f"it has no column {default!r}"
    )
    raise FlatstatError(f"the GraphFrame has no total time: {problem}; set default_metric to one of {listed}")


def _with_inclusive(records: list[Record], exclusive: str, inclusive: str, is_tree: bool) -> list[Record]:
    """Adds each value to the node's ancestors. Only in a tree is it known whose time a callee's is."""
    totals: dict[tuple[Any, ...], float] = {}
    for record in records if is_tree else ():
        node, where, own = record["node"], tuple(_where(record).values()), _number(record[exclusive])
        while node is not None and own is not None:
            totals[node, where] = totals.get((node, where), 0.0) + own
            node = node.parents[0] if node.parents else None
    return [{**record, inclusive: totals.get((record["node"], tuple(_where(record).values())))} for record in records]


def _where(record: Record) -> dict[str, Any]:
    rank = _number(record.get("rank"))
    process, thread = _text(record.get("process")), _text(record.get("thread"))
    return {"rank": None if rank is None else int(rank), "process": process, "thread": thread}


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, numbers.Real) and math.isfinite(value) else None


def _count(value: object) -> int | None:
    """A count that was averaged over ranks, or filled in with 0, is no count of calls."""
    number = _number(value)
    return int(number) if number and number > 0 and number.is_integer() else None


def _text(value: object) -> str:
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


FORMAT = Format("GraphFrame", read, holds_spans=False, uses_workers=False)
