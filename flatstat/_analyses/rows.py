"""Turns a summary into the rows of a profile."""

import copy
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count, repeat
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from flatstat._model.arrays import Ids, mapped, objects
from flatstat._model.kinds import KINDS, side_of
from flatstat._model.lazy import Lazy
from flatstat._model.names import OTHER
from flatstat._model.notices import Notices, Topic
from flatstat._model.options import Options
from flatstat._model.paths import MAX_DEPTH
from flatstat._model.profile import Detail, FlatProfile, Row, percentile_column
from flatstat._model.records import columns_of, records
from flatstat._model.tracks import Rank, numbered
from flatstat._model.units import NANOSECONDS
from flatstat._query import fields
from flatstat._query.accumulators.base import Draft
from flatstat._query.accumulators.moments import RowMoments
from flatstat._query.accumulators.rank_totals import SHARED_RANKS
from flatstat._query.rows import Finishing, RowKey, holding
from flatstat._query.summary import Summary
from flatstat._stats.moments import UNKNOWN, MomentColumns
from flatstat._stats.percentiles import ExactValues

TOO_MANY_NAMES = Topic(
    "too_many_names",
    "{n} {call is|calls are} in the row [other], as there are more names than --max-names; merge names with "
    "--rename '\\d+=N' or --names base",
)
TOO_MANY_IN_PATHS = Topic(
    "too_many_names",
    "{n} {call has|calls have} [other] for a name in {its|their} path, as there are more names or paths than "
    "--max-names; merge names with --rename '\\d+=N' or --names base",
)
TOO_DEEP = Topic(
    "deep_paths", f"{{n}} {{call is|calls are}} folded into [other], as a path has at most {MAX_DEPTH} levels"
)
MIXED = Topic(
    "mixed_sides",
    "{n} {row mixes|rows mix} device time, host time or overlays, and {has|have} no percent; add kind to --by",
)
_BEFORE_PERCENTILES = ("count", "total", "self", "outer_total", "percent", "mean", "std", "min")


def table_of(
    summary: Summary,
    options: Options,
    notices: Notices,
    exact: ExactValues | None,
    only: Callable[[str], bool] | None = None,
) -> FlatProfile:
    """The rows are in no particular order, and the profile has no notices yet: they are added to `notices`.

    If any row's name passes `only`, the other rows are left out, but still count in the shares.
    """
    by, numbers = summary.query.by, numbered(summary.ranks)
    finished, moves = _finished(summary, numbers)
    moments = summary.accumulators[RowMoments.name].columns()
    kinds, shares = _sides(summary.keys, moments, moves, len(finished.keys))
    others = _other_rows(summary, finished, moves, notices)
    notices.add(MIXED, mixed_rows(kinds))
    has_components = len(set(map(attrgetter("component"), finished.keys))) > 1
    if only and "name" in by:
        at = by.index("name")
        if chosen := [row for row, key in enumerate(finished.keys) if only(key[0][at])]:
            finished.keep(chosen)
            kinds, shares = [kinds[row] for row in chosen], [shares[row] for row in chosen]
            others = {place for place, row in enumerate(chosen) if row in others}
    if len(keys := finished.keys) < len(summary.keys):
        moments = finished.accumulators[RowMoments.name].columns()
    labels, _, components, units = columns_of(RowKey, keys)
    scale = NANOSECONDS[options.unit] if options.unit else 1
    scales = [scale if unit == "ns" else 1 for unit in units] if scale > 1 else [1] * len(keys)
    columns: dict[str, list[Any]] = {name: list(map(itemgetter(at), labels)) for at, name in enumerate(by)}
    paths = columns.get("path", [()] * len(keys))
    if "path" in by:
        columns["path"] = list(map(";".join, paths))
    if has_components:
        columns["component"] = components
    key_columns = tuple(columns)
    usual = (*_BEFORE_PERCENTILES, *map(percentile_column, options.percentiles), "max", "error")
    columns |= {name: [] for name in usual}  # this settles their order, and any others follow `unit`
    columns["percent"] = shares if fields.metric(summary.query.metric).adds_up else [None] * len(keys)
    columns["unit"] = [options.unit if unit == "ns" else unit for unit in units] if scale > 1 else units
    details: dict[str, Sequence[Any]] = {"kinds": kinds, "path": paths}
    draft = Draft(keys, moments, options, numbers, notices, scales, others, exact, columns, details)
    for accumulator in finished.accumulators.values():
        accumulator.present(draft)
    notices.add(SHARED_RANKS, (len(numbers) - len(set(numbers.values()))) * ("rank" in by))
    rows = Lazy(columns, functools.partial(_dicts, tuple(columns)))
    cells = {name: details.get(name) or [Detail._field_defaults.get(name)] * len(keys) for name in Detail._fields}
    about = Lazy(cells, functools.partial(records, Detail))
    return FlatProfile(
        key_columns, tuple(columns), rows, about, (), options.percentiles, options.metric, unit=options.unit
    )


def _dicts(names: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> Iterable[Row]:
    return map(dict, map(zip, repeat(names), rows))


def _finished(summary: Summary, numbers: Mapping[Rank, int]) -> tuple[Summary, Ids]:
    """A copy with the rows of the table, and the row that each of the summary's own has become."""
    finished, by, keys = copy.copy(summary), summary.query.by, summary.keys  # the summary itself may yet be saved
    if summary.is_limited and "rank" not in by and len(set(map(itemgetter(0), keys))) == len(keys):
        return finished, np.arange(len(keys), dtype=np.int32)
    cutoff = None if summary.is_limited else summary.cutoff
    return finished, finished.regroup(Finishing(by, numbers, cutoff, summary.depth)(keys))


def _other_rows(summary: Summary, finished: Summary, moves: Ids, notices: Notices) -> set[int]:
    """The finished rows that hold calls that were folded into [other]. Those calls are counted in notices."""
    by, moments = summary.query.by, finished.accumulators[RowMoments.name].values
    at = by.index("path") if "path" in by else None
    deep = set() if at is None else {row for row, key in enumerate(finished.keys) if len(key[0][at]) > summary.depth}
    named = set(moves[holding(by, summary.keys, {OTHER})].tolist()) if summary.cutoff else set()
    too_deep = TOO_DEEP if summary.depth == MAX_DEPTH else _too_many_paths(summary.depth)
    for topic, rows in (too_deep, deep), (TOO_MANY_NAMES if at is None else TOO_MANY_IN_PATHS, named - deep):
        notices.add(topic, sum((moments[row] or UNKNOWN).calls or 0 for row in rows))
    return deep | named


def mixed_rows(kinds: Iterable[frozenset[str]]) -> int:
    return sum(rows for own, rows in Counter(kinds).items() if len(set(map(side_of, own))) > 1)


def _too_many_paths(depth: int) -> Topic:
    folded = f"{{n}} {{call|calls}} below level {depth} {{is|are}} folded into [other]"
    return Topic("deep_paths", f"{folded}, as there are more paths than --max-names; raise it, or choose with --within")


def _sides(
    keys: list[RowKey], moments: MomentColumns, moves: Ids, size: int
) -> tuple[list[frozenset[str]], list[float | None]]:
    """For each finished row: its kinds, and its share in percent of its side, host or device, in its own unit.

    `moves` has the finished row of each key. The arrays hold Python's numbers, whose sums are exact.
    """
    sorts: dict[tuple[str, str, str], int] = defaultdict(count().__next__)  # by kind, component and unit
    sort_of = np.fromiter(map(sorts.__getitem__, map(itemgetter(1, 2, 3), keys)), np.int32, len(keys))
    sides: dict[tuple[str, str, str], int] = defaultdict(count().__next__)
    side_of_key = np.array([sides[side_of(kind), *rest] for kind, *rest in sorts], np.int32)[sort_of]  # type: ignore[index]
    bits = np.zeros(size, np.int32)  # one for each of `KINDS`
    np.bitwise_or.at(bits, moves, np.array([1 << KINDS.index(kind) for kind, _, _ in sorts], np.int32)[sort_of])
    kinds = mapped(lambda own: frozenset(kind for at, kind in enumerate(KINDS) if own >> at & 1), bits)
    shares, is_taken = np.full(size, None), np.zeros(size, np.bool_)
    self_times, totals = objects(moments.self_time), objects(moments.total)
    members = np.split(side_of_key.argsort(kind="stable"), np.bincount(side_of_key).cumsum())
    for (side, _, unit), indices in zip(sides, members, strict=False):
        rows, places = np.unique(moves[indices], return_inverse=True)
        amounts = next((each[indices] for each in (self_times, totals) if None not in each[indices].tolist()), None)
        if amounts is not None and side != "overlay" and unit != "%":
            parts = np.zeros(len(rows), object)
            np.add.at(parts, places, amounts)
            if (whole := sum(parts.tolist())) > 0 and min(parts.tolist()) >= 0:
                shares[rows] = [100 * part / whole for part in parts.tolist()]
        shares[rows[is_taken[rows]]], is_taken[rows] = None, True
    return kinds, shares.tolist()
