"""The rows, columns and notices of a comparison."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from flatstat._analyses.diff import gates as gating
from flatstat._analyses.diff import likeness
from flatstat._analyses.diff.pairing import Entry, Line, first, pair, side_of_line
from flatstat._analyses.losses import describe_losses, find_decisive_losses
from flatstat._model.arrays import Floats, Mask
from flatstat._model.comparison import FAIL, VERDICTS, Columns, FlatComparison, Gate, Sides
from flatstat._model.errors import UsageError
from flatstat._model.notices import Notice, Notices, Topic, escape_template
from flatstat._model.profile import Distribution, FlatProfile, Row, percentile_column
from flatstat._model.units import NANOSECONDS
from flatstat._stats.compare import Change
from flatstat._stats.runs import ADDITIVE, MOMENTS, Run, Side

SINGLE_RUNS = Topic(
    "single_runs", "with one run a side, the intervals leave out drift between runs; repeat --base and --new to see it"
)
NO_GUARANTEE = Topic(
    "no_error_bound", "{n} {row has|rows have} percentiles with no guaranteed error, so the intervals are approximate"
)
NO_PERCENTILES = Topic("percentiles_not_compared", "{n} {row lacks|rows lack} recorded percentiles on one side or both")
INTERMITTENT = Topic("not_in_every_run", "{n} {row is|rows are} missing from some runs of a side")


def comparison(
    base: Sequence[FlatProfile],
    new: Sequence[FlatProfile],
    gates: Sequence[Gate] = (),
    *,
    percentiles: Iterable[float] | None = None,
    unit: str | None = None,
    top: int | None = None,
    fail_unsure: bool = False,
    allowed_losses: Collection[str] = (),
) -> FlatComparison:
    """Compares the runs of two sides. The gates see every row, whatever `top` is."""
    profiles, notices = [*base, *new], Notices()
    keys = _common_keys(profiles)
    has_levels = profiles[0].metric == "value"  # counters, whose sums only tell how many samples were taken
    if has_levels and (gate := next((gate for gate in gates if gate.statistic in ADDITIVE), None)):
        raise UsageError(f"--fail-on {gate}: counters are compared by level; gate their mean, max or a percentile")
    caveats = likeness.note_differences(base, new, notices)
    lines = pair(profiles, keys, unit or "ns", notices)
    runs = [_run([line[position] for line in lines]) for position in range(len(profiles))]
    sides = Side(runs[: len(base)]), Side(runs[len(base) :])
    statistics, shown = _statistics(base[0].percentiles if percentiles is None else percentiles, gates)
    changes = {statistic: Change(*sides, statistic) for statistic in statistics}

    groups = _groups(lines)
    names = [first(line[::-1]).row["name" if "name" in keys else keys[0]] for line in lines]
    outcome = gating.apply(gates, changes, sides, groups, names, notices, fail_unsure)
    failures = outcome.failures
    if mismatch := gating.incomparable(*sides, groups, keys):
        if gates:
            failures.insert(0, mismatch)
        else:
            notices.add(Topic("incomparable", escape_template(mismatch)))
    for gate in () if failures else gates:
        is_rise, metric = gate.threshold >= 0, base[0].metric
        losses = [
            loss
            for side, fails_on_rise in ((base, not is_rise), (new, is_rise))
            for run in side
            for loss in find_decisive_losses(run.notices, gate.statistic, metric, fails_on_rise, allowed_losses)
        ]
        failures += [describe_losses(str(gate), losses)] * bool(losses)
    _note_gaps(*sides, notices)

    table = _table(lines, keys, sides, changes)
    if has_levels:
        table |= dict.fromkeys(Columns.of("total"), [None] * len(lines))
        table["delta"] = _cells(changes["mean"].new - changes["mean"].base)
    if gates:
        table["gate"], table["reason"] = outcome.verdicts, outcome.reasons
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]

    order = sorted(
        range(len(rows)), key=lambda index: (_level_sort_key if has_levels else _sort_key)(rows[index], keys)
    )
    failed = {index for index in order if outcome.verdicts[index] == FAIL} | (
        outcome.doubtful if fail_unsure else set()
    )
    kept = [index for at, index in enumerate(order) if not top or at < top or index in failed]
    return FlatComparison(
        keys=keys,
        columns=tuple(table),
        rows=[rows[index] for index in kept],
        details=[_sides(lines[index], len(base), index in outcome.doubtful) for index in kept],
        notices=(
            *(Notice("gate_failed", 1, failure) for failure in failures),
            *notices.finish(),
            *_inherited(base, "base"),
            *_inherited(new, "new"),
        ),
        statistics=statistics,
        percentiles=shown,
        gates=tuple(gates),
        failures=tuple(failures),
        tally={verdict: count for verdict in VERDICTS[::-1] if (count := outcome.verdicts.count(verdict))},
        titles=(_title(base), _title(new)),
        runs=(len(base), len(new)),
        metric=base[0].metric,
        unit=unit,
        omitted=len(rows) - len(kept),
        selections=(likeness.selection_of(base), likeness.selection_of(new)),
        fail_unsure=fail_unsure,
        doubtful=len(outcome.doubtful),
        caveats=caveats,
        has_integer_totals=not has_levels and unit in (None, "ns") and all(run.value_type is int for run in profiles),
        input_paths=tuple(path for profile in profiles for path in profile.input_paths),
        pools_steps=any(profile.pools_steps for profile in profiles),
    )


def _common_keys(profiles: Sequence[FlatProfile]) -> tuple[str, ...]:
    model = next((profile for profile in profiles if profile.rows), profiles[0])
    for profile in profiles:
        if profile.omitted:
            raise UsageError(f"the profile of {profile.title} lacks rows that `top` left out, so it cannot be compared")
        if profile.metric != model.metric:
            raise UsageError(f"cannot compare the metric {model.metric} with {profile.metric}")
        if profile.rows and set(profile.keys) != set(model.keys):
            both = ",".join(dict.fromkeys((*model.keys, *profile.keys)))
            raise UsageError(
                f"{model.title} has rows by {','.join(model.keys)}, but {profile.title} by {','.join(profile.keys)};"
                f" group both alike, as with --by {both}"
            )
    return model.keys


def _run(entries: Sequence[Entry | None]) -> Run:
    return Run(
        [entry.row if entry else None for entry in entries],
        [entry.distribution() if entry else None for entry in entries],
    )


def _statistics(percentiles: Iterable[float], gates: Sequence[Gate]) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The statistics that get columns, in the order of a profile's, and the percentiles among them."""
    gated = {gate.statistic for gate in gates}
    shown = tuple(sorted({*percentiles, *(float(name[1:]) for name in gated - set(MOMENTS))}))
    wanted = {"count", "total", "mean", *gated}
    *before, last = MOMENTS
    names = *filter(wanted.__contains__, before), *map(percentile_column, shown), *({last} & wanted)
    return names, shown


def _groups(lines: Sequence[Line]) -> list[gating.Group]:
    """Other rows hold the time of overlays. So beside those they are in no group, and their absence hides nothing."""
    labels, sides = [], list(map(side_of_line, lines))
    has_work = bool(set(sides) - {"overlay"})
    for entry, side in zip(map(first, lines), sides, strict=True):
        unit = entry.row["unit"]
        what = entry.row.get("component") or (
            "time" if unit in NANOSECONDS else f"total in {unit}" if unit else "total"
        )
        labels.append("" if side == "overlay" and has_work else f"{side} {what}")
    return [gating.Group(label, np.array(labels) == label) for label in sorted(set(labels) - {""})]


def _note_gaps(base: Side, new: Side, notices: Notices) -> None:
    paired, runs = base.present & new.present, (*base.runs, *new.runs)
    if len(runs) == 2 and paired.any():
        notices.add(SINGLE_RUNS)
    unbounded = np.any([run.recorded & np.isnan(run.error) for run in runs], axis=0)
    notices.add(NO_GUARANTEE, int(np.count_nonzero(paired & unbounded)))
    notices.add(NO_PERCENTILES, int(np.count_nonzero(paired & ~(base.recorded & new.recorded))))
    patchy = [side.present & (side.repeats < len(side.runs)) for side in (base, new)]
    notices.add(INTERMITTENT, int(np.count_nonzero(patchy[0] | patchy[1])))


def _table(
    lines: Sequence[Line], keys: Sequence[str], sides: tuple[Side, Side], changes: Mapping[str, Change]
) -> dict[str, list[Any]]:
    """The values by column. A paired row shows the keys that it has on the new side."""
    table: dict[str, list[Any]] = {key: [first(line[::-1]).row[key] for line in lines] for key in keys}
    table["status"] = np.select([~sides[0].present, ~sides[1].present], ["added", "removed"], "both").tolist()
    table["delta"] = _cells(changes["total"].new - changes["total"].base)
    for statistic, change in changes.items():
        values = (change.base, change.new, *change.percent())
        table.update(zip(Columns.of(statistic), map(_cells, values), strict=True))
    if len(sides[0].runs) == len(sides[1].runs) == 1:
        _restore_integers(table, lines)
    table["unit"] = [first(line).row["unit"] for line in lines]
    table["note"] = _notes(changes, sides[0].present & sides[1].present)
    return table


def _notes(changes: Mapping[str, Change], paired: Mask) -> list[str | None]:
    """For each row, the statistics that have no interval and why, as in `p1, p99: too few calls`."""
    causes: list[dict[str, list[str]]] = [{} for _ in paired]
    for statistic, change in changes.items():
        for row in np.flatnonzero(paired & ~change.has_interval()).tolist():
            causes[row].setdefault(gating.obstacle(change, row, statistic), []).append(statistic)
    return ["; ".join(f"{', '.join(names)}: {cause}" for cause, names in row.items()) or None for row in causes]


def _cells(values: Floats) -> list[float | None]:
    return [value + 0.0 if math.isfinite(value) else None for value in values.tolist()]


def _restore_integers(table: dict[str, list[Any]], lines: Sequence[Line]) -> None:
    """A single run's counts and totals are given as its profile has them, which a float may not hold."""
    for statistic in ("count", "total"):
        for position, column in enumerate(Columns.of(statistic)[:2]):
            table[column] = [entry.row[statistic] if (entry := line[position]) else 0 for line in lines]
    totals = zip(table["total_base"], table["total_new"], strict=True)
    table["delta"] = [None if None in (before, after) else after - before for before, after in totals]


def _sort_key(row: Row, keys: Sequence[str]) -> tuple[Any, ...]:
    """Times come first, since values in different units have no order."""
    unit = "" if row["unit"] in NANOSECONDS else f"~{row['unit']}"
    return unit, -abs(row["delta"] or 0), -abs(row["total_new"] or 0), [str(row[key]) for key in keys]


def _level_sort_key(row: Row, keys: Sequence[str]) -> tuple[Any, ...]:
    """Counters have different units, so they go by the change of their mean relative to its greater side."""
    size = max(abs(row["mean_base"] or 0), abs(row["mean_new"] or 0))
    return -abs(row["delta"] or 0) / (size or 1), [str(row[key]) for key in keys]


def _sides(line: Line, base_runs: int, is_doubtful: bool) -> Sides:
    return Sides(
        partial(_pooled, line[:base_runs]), partial(_pooled, line[base_runs:]), side_of_line(line), is_doubtful
    )


def _pooled(entries: Line) -> Distribution | None:
    found = [entry.distribution() for entry in entries if entry]
    known = [each for each in found if each is not None]
    if not known or len(known) < len(found):
        return None
    values, indexes = np.unique(np.concatenate([each.values for each in known]), return_inverse=True)
    counts = np.zeros(len(values), np.int64)
    np.add.at(counts, indexes, np.concatenate([each.counts for each in known]))
    return Distribution(values, counts)


def _inherited(runs: Sequence[FlatProfile], side: str) -> Iterable[Notice]:
    for number, profile in enumerate(runs, 1):
        label = side if len(runs) == 1 else f"{side} run {number}"
        for notice in profile.notices:
            message = notice.message.removesuffix(", or guess with --estimate")  # guesses are not compared
            yield notice._replace(message=f"{label}: {message}")


def _title(runs: Sequence[FlatProfile]) -> str:
    more = len(runs) - 1
    return runs[0].title + (f" and {more} more {'run' if more == 1 else 'runs'}" if more else "")
