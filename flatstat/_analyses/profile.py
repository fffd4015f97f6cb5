"""The flat profile."""

import copy
import dataclasses
import functools
import os
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from flatstat._analyses import budgets
from flatstat._analyses.options import Inputs
from flatstat._analyses.origin import origin_of
from flatstat._analyses.regrouped import regrouped
from flatstat._analyses.rows import MIXED, mixed_rows, table_of
from flatstat._formats.format import File
from flatstat._model.arrays import Floats, Ints
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.lazy import column, taken
from flatstat._model.notices import Notices, Topic
from flatstat._model.options import Options
from flatstat._model.profile import FlatProfile, Origin
from flatstat._model.tracks import numbered
from flatstat._query import accumulators, fields, saved
from flatstat._query.accumulators.base import Accumulator
from flatstat._query.accumulators.rank_totals import SHARED_RANKS
from flatstat._query.filters import typed
from flatstat._query.needs import Demand
from flatstat._query.query import Query
from flatstat._query.rows import Finishing, setting_overlays_apart
from flatstat._query.selecting import DEFAULT_MAX_NAMES
from flatstat._query.summary import Summary
from flatstat._session.session import Session, open_session
from flatstat._stats import exact
from flatstat._stats.sketches import Packed

EMPTY = Topic("no_spans", "the input holds no finished calls")
FRACTIONS = Topic("low_percentiles", "percentiles run from 0 to 100, so these lie near the minimum; the median is 50")
NONE_SELECTED = Topic("none_selected", "no call is left after the selection")
NO_COUNTERS = Topic(
    "none_selected",
    "no counter was found; flatstat reads those of Perfetto traces, JSON's C events and rocpd, which "
    "rocprofiler-systems records with ROCPROFSYS_USE_PROCESS_SAMPLING=ON",
)
TOP = Topic("top", "--top left out {n} {row|rows}")
_DEFAULTS = {"by": ("name", "category"), "metric": "duration", "sketch": "default", "max_names": DEFAULT_MAX_NAMES}
_INTERVAL_BUCKETS = 1 << 14  # at least; --exact looks into few intervals, and larger sketches of them save passes


def profile(
    inputs: Inputs, options: Options, output: str | None = None, check: Callable[[list[File]], None] | None = None
) -> FlatProfile:
    """A search passes over an earlier summary at `output`. `check` may refuse the files before they are read."""
    return profiled(inputs, options, output, check).table


class Profiled(NamedTuple):
    """A profile, with what an analysis needs to ask more of the same inputs. The session may be entered again."""

    table: FlatProfile
    session: Session
    summary: Summary


def profiled(
    inputs: Inputs,
    options: Options,
    output: str | None = None,
    check: Callable[[list[File]], None] | None = None,
    more: tuple[Accumulator, ...] = (),
    only: Callable[[str], bool] | None = None,
    rereads_calls: bool = False,
) -> Profiled:
    """As `profile`. `more` are filled in the same pass, each in place of the profile's own that has its name.

    `only` tests names, and must fail for [other]. Rows that fail have no percentiles, and are left out unless all do.
    It cannot be used with --exact. `rereads_calls` prepares the session for further passes over single calls.
    """
    notices = Notices()
    needs = Query(options.selection, options.by or (), options.metric or "duration").needs()
    needs_calls = rereads_calls or Demand.SPANS in needs or "counter" in options.selection.kind
    session = open_session(inputs, options, notices, output, needs_calls)
    files = session.files
    if check:
        check(files)
    options, filters = _settled(files, options)
    options = budgets.prepared(options)
    wanted = filter(None, (each.for_profile(options) for each in accumulators.OF_A_PROFILE))
    if only and "name" in options.by:
        from flatstat._query.accumulators.of_matches import SketchesOfMatches

        more += (
            SketchesOfMatches(
                options.sketch,
                options.sketch_size,
                options.metric == "value",
                matcher=only,
                position=options.by.index("name"),
            ),
        )
    query = Query(options.selection, options.by, options.metric, (*wanted, *more), options.max_names)
    _check(files, query, options)
    if rereads_calls:
        session.keep_pipes()
    with session:
        summary = session.run(query)
        origin = origin_of(session, summary)
        for topic in [topic for topic in notices.entries if topic.lost]:  # a saved summary must keep these
            count, examples = notices.entries.pop(topic)
            summary.notices.add(topic, count, *examples)
        notices.merge(summary.notices)
        if not (options.imbalance or options.rank_totals == "shown" or "rank" in options.by):
            notices.entries.pop(SHARED_RANKS, None)
        reread = functools.partial(_reread, session, summary)
        table = table_of(
            summary, options, notices, functools.partial(exact.values_at, reread) if options.exact else None, only
        )
    notices.add(FRACTIONS, 0.5 <= max(options.percentiles) < 1)
    reasons = [*filters, *[f"--metric {options.metric}"] * bool(fields.metric(options.metric).present)]
    if options.metric == "value" and len(filters) == 1:
        notices.add(NO_COUNTERS, not table.rows)
    else:
        notices.add(NONE_SELECTED if reasons else EMPTY, not table.rows, *reasons)
    table = dataclasses.replace(
        table,
        title=_title(files),
        save=functools.partial(_save, summary, filters, files, origin),
        selection=tuple(map(typed, filters)),
        origin=origin,
        value_type=_get_value_type(files, summary, options),
        input_paths=session.input_paths,
        pools_steps=options.selection.pools_steps,
    )
    if options.link:
        from flatstat._integrations.analysis_db import join

        table = join.link(table, options.link, options.workload, options.db_metric)
    return Profiled(_finished(table, summary, options.having(client=None), notices), session, summary)


def _finished(table: FlatProfile, summary: Summary, options: Options, notices: Notices) -> FlatProfile:
    """Applies the budgets to all rows, and then orders them."""
    if options.budget:
        table = budgets.judged(table, options, notices.finish())
    has_overlays = table.is_tree and any("overlay" in detail.kinds for detail in table.details)
    is_pending = has_overlays and not options.selection.sets_overlays_apart
    apart = functools.partial(_overlays_apart, table, summary, options, notices) if is_pending else None
    return dataclasses.replace(_ordered(table, options, notices), overlays_apart=apart)


def _overlays_apart(table: FlatProfile, summary: Summary, options: Options, notices: Notices) -> FlatProfile:
    table, notices = regrouped(table, summary, options, setting_overlays_apart(options.by)), copy.deepcopy(notices)
    notices.entries.pop(MIXED, None)
    notices.add(MIXED, mixed_rows(detail.kinds for detail in table.details))
    return _ordered(table, options, notices)


def _get_value_type(files: list[File], summary: Summary, options: Options) -> type:
    """int where the metric counts nanoseconds of single calls. A summary keeps the components of its inputs."""
    has_calls = all(file.format.holds_spans or file.found.saved for file in files)
    if any(file.found.saved for file in files):
        has_calls = has_calls and all(key.component == "trace" for key in summary.keys)
    return int if has_calls and fields.metric(options.metric).unit == "ns" and options.unit in (None, "ns") else float


def _settled(files: list[File], options: Options) -> tuple[Options, tuple[str, ...]]:
    """The options with what saved summaries and defaults add to them, and all filters that choose the calls."""
    summaries = {file.name: file.found.saved for file in files if file.found.saved}
    given = {name: value for name in saved.Settings._fields if (value := getattr(options, name))}
    if "counter" in options.selection.kind:
        if given.setdefault("metric", "value") != "value":
            raise UsageError(f"--metric {options.metric} is for calls; --kind counter measures the samples' values")
        if given.get("sketch") == "tdigest" and len(summaries) < len(files):
            raise UsageError("a t-digest cannot weigh a counter's samples by time; remove --sketch tdigest")
    elif options.metric == "value" and len(summaries) < len(files):
        raise UsageError("--metric value is that of a counter's samples, and needs --kind counter")
    known: dict[str, Any] = _DEFAULTS | saved.inherited(list(summaries.values()), given)
    settings = saved.Settings(**{"sketch_size": saved.SKETCH_SIZES[known["sketch"]], **known})
    for name, header in summaries.items():
        saved.check(name, header, settings, options.selection, bool(options.link))
    filters = saved.common_filters({file.name: file.found.saved for file in files}, options.selection)
    return options.having(**settings._asdict()), filters


def _check(files: list[File], query: Query, options: Options) -> None:
    """Refuses whatever can be refused before a long read."""
    if options.exact and options.sketch == "tdigest":
        raise UsageError("--exact builds on the default sketch, and cannot be used with a t-digest")
    if options.exact and (pipes := [file.name for file in files if file.held is not None and file.path]):
        problem = "--exact reads its input twice, and a pipe cannot be read twice"
        raise FlatstatError(f"{pipes[0]}: {problem}; save it to a file")
    if options.imbalance and options.metric == "value":
        raise UsageError("--imbalance compares totals, which samples do not have; compare ranks with --by name,rank")
    if options.imbalance and "rank" in options.by:
        raise UsageError("--imbalance compares the ranks within each row, so it cannot be used with --by rank")
    if options.workload and not options.link and not any(file.format.has_workloads for file in files):
        raise UsageError("--workload chooses within an analysis database or workload folders, and there is none")
    if options.link:
        from flatstat._integrations.analysis_db import join

        if "name" not in options.by:
            raise UsageError("--link matches kernels by name, so --by must include name")
        join.check(options.link, options.workload, options.db_metric)
    elif options.sort:
        _sort_column(options.sort, (*table_of(Summary(query), options, Notices(), None).columns, "component"))


def _reread(session: Session, summary: Summary, rows: Ints, lows: Floats, highs: Floats) -> Packed:
    """For --exact: a sketch of each interval, given the finished row that it belongs to and its bounds."""
    from flatstat._query.accumulators.intervals import Intervals

    if names := [file.name for file in session.files if file.found.saved]:
        raise FlatstatError(f"{names[0]}: --exact must read the calls twice, and a saved summary does not hold them")
    finishing = Finishing(summary.query.by, numbered(summary.ranks), summary.cutoff, summary.depth)
    keys = list(dict.fromkeys(finishing(summary.keys)))
    spans = zip(*np.unique(rows, return_index=True, return_counts=True), strict=True)
    intervals = {keys[row]: range(first, first + count) for row, first, count in spans}
    size = max(summary.accumulators[Intervals.name].size, _INTERVAL_BUCKETS)
    is_weighted = summary.query.metric == "value"
    wanted = Intervals(
        size=size, is_weighted=is_weighted, finishing=finishing, intervals=intervals, lows=lows, highs=highs
    )
    packed: Packed = session.run(summary.query._replace(accumulators=(wanted,))).accumulators[wanted.name].packed
    return packed


def _save(summary: Summary, filters: tuple[str, ...], files: list[File], origin: Origin, path: str) -> None:
    from flatstat._formats.summary.saving import save

    save(summary, filters, files, None if origin.has_older_summary else origin.recordings, path)


def _ordered(table: FlatProfile, options: Options, notices: Notices) -> FlatProfile:
    """Sorted, and cut to --top. Amounts descend, keys and texts ascend, and nulls come last."""
    over_time = next((name for name in options.by if fields.key(name).type is int), None)
    usual = table.keys[0] if table.metric == "value" else "total"  # counters in different units have no order
    if usual == "total" and not options.sort and table.rows and set(column(table.rows, usual)) == {None}:
        usual = "self"  # in a call graph that is no tree, inclusive times are undefined
    by, rows = _sort_column(options.sort or over_time or usual, table.columns), table.rows
    cells = column(rows, by)
    if table.metric == "value" and by == "name":
        cells = list(map(_numbers_padded, cells))
    repeats = Counter(cells)  # the keys settle ties, and are slow to compare
    is_tied = np.fromiter(map(repeats.__getitem__, cells), np.int64, len(cells)) > 1
    tied = np.flatnonzero(is_tied).tolist()
    for key in reversed((*table.keys, "unit")):  # each sort is stable, so the first key counts most
        tied.sort(key=column(rows, key).__getitem__)
    order = [*np.flatnonzero(~is_tied).tolist(), *tied]
    known = [index for index in order if cells[index] is not None] if None in repeats else order
    is_amount = by not in table.keys and not any(isinstance(cells[index], str) for index in known[:1])
    known.sort(key=cells.__getitem__, reverse=is_amount)
    order = known + [index for index in order if cells[index] is None] if None in repeats else known
    order, cut = order[: options.top or len(rows)], order[options.top or len(rows) :]
    notices = copy.deepcopy(notices)  # a table with overlays apart leaves out other rows
    notices.add(TOP, len(cut))
    return dataclasses.replace(
        table,
        rows=taken(rows, order),
        details=taken(table.details, order),
        notices=notices.finish() + table.notices,
        sort=by,
        omitted=len(cut),
        omitted_rows=taken(rows, cut),
        omitted_details=taken(table.details, cut),
        omitted_device=sum(bool(kinds & DEVICE_KINDS) for kinds in column(taken(table.details, cut), "kinds")),
    )


def _numbers_padded(name: str) -> str:
    """Sorts the counter of core 2 before that of core 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _sort_column(wanted: str, columns: tuple[str, ...]) -> str:
    for name in sorted(columns, key=lambda name: name != wanted):
        if name.lower() == wanted.lower():
            return name
    raise UsageError(f"--sort {wanted}: no such column; choose from {', '.join(dict.fromkeys(columns))}")


def _title(files: list[File]) -> str:
    # The members of an archive lie in a folder that is named after its anchor, which is the file that users know.
    anchors = {os.path.dirname(file.name) + os.path.splitext(file.path)[1] for file in files if file.found.member}
    names = [*sorted(anchors), *(file.name for file in files if not file.found.member)]
    if len(names) == 1:
        return names[0]
    common = os.path.dirname(names[0])
    while not all(name.startswith(common + os.sep) for name in names) and os.path.dirname(common) != common:
        common = os.path.dirname(common)
    return f"{len(names):,} files" + (f" in {common}" if common.strip(os.sep) else "")
