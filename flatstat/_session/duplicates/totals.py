"""Compares the files that hold totals and no single calls, timemory profiles and summaries, with the other inputs."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import cast

from flatstat._formats.exclusion import Exclusion
from flatstat._formats.format import File
from flatstat._formats.summary.loading import load
from flatstat._formats.summary.sources import Sources, get_sources
from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError
from flatstat._query.saved import Saved
from flatstat._session.duplicates.candidates import get_preference, get_stated_rank
from flatstat._session.duplicates.decision import CallTotals, Decision, NameTotals
from flatstat._session.duplicates.reading import add_totals, normalize_name

# The components of timemory that measure what a trace does. Its other components, such as counters, repeat nothing.
_ELAPSED_TIME_COMPONENTS = ("wall_clock", "wall", "roctracer")
_MAX_TIME_RATIO = 2

CountNames = Callable[[Sequence[File]], Mapping[str, NameTotals]]  # reads these files; the result is by path


def compare_totals(files: list[File], count_names: CountNames) -> Iterator[Decision]:
    summaries = [file for file in files if file.found.saved]
    recordings = [file for file in files if not file.found.saved]
    decisions = list(_compare_profiles(recordings, count_names))
    yield from decisions
    removed = {decision.path for decision in decisions if decision.outcome == "duplicate"}
    if summaries:
        yield from _compare_summaries(summaries, [file for file in recordings if file.path not in removed], count_names)


def _compare_profiles(files: list[File], count_names: CountNames) -> Iterator[Decision]:
    """rocprofiler-systems profiles the run that it traces, and timemory 3.2 writes each component in two layouts."""
    profiles: dict[tuple[str, str, str], list[File]] = defaultdict(list)
    traces: dict[str, dict[str, list[File]]] = defaultdict(lambda: defaultdict(list))  # by directory and stem
    for file in sorted(files, key=get_preference):
        if file.format.holds_spans:
            traces[os.path.dirname(file.path)][file.stem].append(file)
        else:
            profiles[os.path.dirname(file.path), file.stem, file.found.content].append(file)
    holders: dict[str, list[File]] = {}
    for (directory, stem, component), (profile, *_) in profiles.items():
        if component in _ELAPSED_TIME_COMPONENTS:
            # Under MPI, rank 0 writes the profile of all ranks.
            stems = list(traces[directory]) if stem in ("", "0") else [stem]
            holders[profile.path] = [trace for trace_stem in stems for trace in traces[directory][trace_stem]]
    compared = [group for group in profiles.values() if len(group) > 1 or holders.get(group[0].path)]
    totals = count_names([file for group in compared for file in (*group, *holders.get(group[0].path, ()))])
    for profile, *other_layouts in compared:
        profiled, pooled = (
            totals[profile.path],
            _pool_totals(totals[file.path] for file in holders.get(profile.path, ())),
        )
        for other in other_layouts:
            is_equal = _holds_equal_totals(
                profiled, totals[other.path], error_per_call=1
            )  # the layouts round differently
            yield Decision(other.path, "duplicate" if is_equal and totals[other.path] else "undecided")
        held = {
            key for key in profiled if profiled[key].calls <= pooled.get(("trace", key[1]), CallTotals(-1, 0)).calls
        }
        # The profile times a call with the tracer's overhead, so only a large difference shows another run.
        traced = sum(
            profiled[key].calls * entry.duration / entry.calls
            for key in held
            if (entry := pooled["trace", key[1]]).calls
        )
        if not traced / _MAX_TIME_RATIO <= sum(profiled[key].duration for key in held) <= traced * _MAX_TIME_RATIO:
            continue
        if held and len(held) == len(profiled):
            yield Decision(profile.path, "duplicate")
        elif held and 2 * len(held) >= len(profiled):
            yield Decision(profile.path, "partial", Exclusion(is_held_total=_HeldTotals(frozenset(held))))


class _HeldTotals:
    def __init__(self, keys: frozenset[tuple[str, str]]) -> None:
        self._keys = keys

    def __call__(self, component: str, name: str) -> bool:
        return (component, normalize_name(name)) in self._keys


def _compare_summaries(summaries: list[File], traces: list[File], count_names: CountNames) -> Iterator[Decision]:
    """A summary lists its sources. Where those are not the traces at hand, its rows are compared with their calls."""
    sources = {file.path: get_sources([file]) for file in (*summaries, *traces)}
    traced = Sources.unite(sources[file.path] for file in traces)
    # Summaries with other filters or metrics hold other values of the same traces, and the query refuses to merge them.
    seen_by_options: dict[object, Sources] = defaultdict(lambda: Sources.unite([]))
    remaining = {file.path: file for file in traces}
    totals: dict[str, NameTotals] = {}
    for summary in sorted(summaries, key=lambda file: (-len(sources[file.path].paths), get_preference(file))):
        summary_sources, saved = sources[summary.path], cast(Saved, summary.found.saved)
        seen = seen_by_options[saved.selection, saved.settings.metric]
        if summary_sources.is_within(traced) or summary_sources.is_within(seen):
            yield Decision(summary.path, "duplicate")
            continue
        if summary_sources.overlaps(seen) or (summary_sources.overlaps(traced) and saved.selection):
            yield Decision(summary.path, "undecided")
        elif summary_sources.overlaps(traced):
            for path in [path for path in remaining if sources[path].is_within(summary_sources)]:
                yield Decision(remaining.pop(path).path, "duplicate")
            traced = Sources.unite(sources[path] for path in remaining)
        else:
            has_any_rank = None in saved.ranks
            holders = [
                file for file in remaining.values() if has_any_rank or get_stated_rank(file) in (None, *saved.ranks)
            ]
            totals |= count_names([file for file in holders if file.path not in totals])
            if holders and (decision := _compare_rows(summary, [totals[file.path] for file in holders])):
                yield decision
                if decision.outcome == "duplicate":
                    continue
            elif not (summary_sources.heads.isdisjoint(seen.heads) and summary_sources.heads.isdisjoint(traced.heads)):
                yield Decision(summary.path, "undecided")
        seen.update(summary_sources)


def _compare_rows(summary: File, trace_totals: list[NameTotals]) -> Decision | None:
    saved, saved_totals = cast(Saved, summary.found.saved), NameTotals()
    try:
        content = load(Source(summary.path, name=summary.name), 0)
    except FlatstatError:  # it is reported when it is read for the query
        return None
    by = saved.settings.by
    for key, moments in zip(content.keys, content.moments, strict=True):
        name = key.labels[by.index("name")] if "name" in by else ""
        add_totals(saved_totals, key.component, name, moments.calls or 0, moments.total or 0)
    options = [*trace_totals, _pool_totals(trace_totals)]
    if "name" not in by:
        options = [_pool_totals({(key[0], ""): value} for key, value in totals.items()) for totals in options]
    if saved_totals and any(_holds_equal_totals(totals, saved_totals) for totals in options):
        return Decision(summary.path, "duplicate")
    # Unless a summary identifies its sources by content, only equal rows can show that they were these traces.
    if saved.contents or saved_totals.keys().isdisjoint(options[-1]):
        return None
    is_derived = bool(saved.selection) or saved.settings.metric != "duration"
    may_hold_trace = len(saved.sources) > 1 and any(
        totals and all(value.calls <= saved_totals.get(key, CallTotals(0, 0)).calls for key, value in totals.items())
        for totals in options
    )
    return Decision(summary.path, "undecided") if is_derived or may_hold_trace else None


def _pool_totals(parts: Iterable[NameTotals]) -> NameTotals:
    pooled: NameTotals = {}
    for totals in parts:
        for (component, name), (calls, duration) in totals.items():
            add_totals(pooled, component, name, calls, duration)
    return pooled


def _holds_equal_totals(holder: NameTotals, totals: NameTotals, error_per_call: int = 0) -> bool:
    """Whether `holder` has each entry of `totals`."""
    return all(
        key in holder
        and holder[key].calls == calls
        and math.isclose(holder[key].duration, duration, abs_tol=error_per_call * calls)
        for key, (calls, duration) in totals.items()
    )
