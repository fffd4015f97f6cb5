"""--fail-on: what each gate says of each row, and of the comparison as a whole."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flatstat._analyses.statistics import column_of
from flatstat._model.arrays import Floats, Mask
from flatstat._model.comparison import FAIL, PASS, UNJUDGED, UNSURE, VERDICTS, Gate
from flatstat._model.errors import UsageError
from flatstat._model.names import brief_name
from flatstat._model.notices import Notices, Topic
from flatstat._stats.compare import Change, Verdicts
from flatstat._stats.runs import ADDITIVE, MOMENTS, Side, fraction_of

_MOST_UNPAIRED = 0.5  # of either side's time, for the two to be comparable
_GATE = re.compile(r"(\w[\w.]*)\s*:\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*%")
_ADDED = Topic("gate_added", "{n} added {row has|rows have} no base to be judged against")


class Group(NamedTuple):
    """Rows whose values can be added: those in one unit, on one side."""

    label: str  # such as `device time`
    rows: Mask


class Outcome(NamedTuple):
    verdicts: list[str | None]  # of each row; None if no gate applies
    reasons: list[str | None]  # of each row that did not pass
    failures: list[str]
    doubtful: set[int]  # the rows that exceed a limit but are unsure or unjudged, and fail no other gate


def parse(texts: str | Iterable[str] | None) -> tuple[Gate, ...]:
    """Gates from texts such as `p99:10%`, each of which may list several with commas."""
    texts = [texts] if isinstance(texts, str) else texts or ()
    return tuple(dict.fromkeys(_parse(part.strip()) for text in texts for part in str(text).split(",")))


def _parse(text: str) -> Gate:
    match = _GATE.fullmatch(text.lower())
    if not match:
        raise UsageError(f"--fail-on takes a statistic and a percentage, such as p99:10%, not '{text}'")
    statistic, threshold = column_of(match[1], MOMENTS, f"--fail-on {text}"), float(match[2])
    if threshold <= -100 or (threshold == 0 and match[2][0] == "-"):
        raise UsageError(f"--fail-on {text}: a limit on a fall lies between -100% and 0%, exclusive")
    return Gate(statistic, threshold)


def incomparable(base: Side, new: Side, groups: Sequence[Group], keys: Sequence[str]) -> str | None:
    """Why the paired rows cannot speak for the two sides, if they cannot."""
    for label, side in (("new side", new), ("base", base)):
        if not all(run.present.any() for run in side.runs):
            return f"{'a run of ' if len(side.runs) > 1 else ''}the {label} has no calls"
    paired = base.present & new.present
    remedy = "pair rows with --rename or --names base" if set(keys) == {"name"} else "try --by name or --rename"
    if not paired.any():
        return f"the two sides have no row in common; {remedy}"
    for group in groups:
        if not (group.rows & base.present).any():
            continue  # the new side recorded more than the base did, which hides nothing
        if not (group.rows & new.present).any():
            return f"the new side has no {group.label} at all; if that is meant, narrow both sides with --kind"
        for label, side in (("base", base), ("new side", new)):
            if (share := _share(side, group, ~paired)) > _MOST_UNPAIRED:
                cause = f"{share:.0%} of the {label}'s {group.label} is in rows that the other side lacks"
                return f"{cause}; {remedy}, or narrow both sides with --kind or --include"
        # A run that broke off would pull down its side's mean totals, and hide a rise in the other runs.
        for label, side in (("base", base), ("new", new)):
            for number, run in enumerate(side.runs, 1):
                if (share := _share(side, group, ~run.present)) > _MOST_UNPAIRED:
                    return f"{label} run {number} lacks rows that hold {share:.0%} of its side's {group.label}"
    return None


def _share(side: Side, group: Group, rows: Mask) -> float:
    """The part of the side's time in the group that lies in `rows`."""
    weights = np.abs(_own_time(side)) * group.rows
    return float(weights[rows].sum() / (weights.sum() or 1))


def apply(
    gates: Sequence[Gate],
    changes: Mapping[str, Change],
    sides: tuple[Side, Side],
    groups: Sequence[Group],
    names: Sequence[object],
    notices: Notices,
    fail_unsure: bool = False,
) -> Outcome:
    found: list[list[tuple[str, str]]] = [[] for _ in sides[0].present]
    failures, doubtful = [], set()
    # Each pair of a row and a gate is a chance of a false alarm, so the verdicts allow for their number.
    tests = sum(int(np.count_nonzero(changes[gate.statistic].has_interval())) for gate in gates)
    for gate in gates:
        verdicts = changes[gate.statistic].judge(gate.threshold, max(tests, 1))
        failed, unsure, over = [], [], verdicts.over | _over_with_negatives(gate, changes[gate.statistic])
        for row, verdict, reason in _rulings(gate, verdicts, changes[gate.statistic], sides, groups):
            found[row].append((verdict, f"{gate.statistic}: {reason}"))
            if verdict in (UNSURE, UNJUDGED) and over[row]:
                unsure.append(row)
            if verdict == FAIL:
                failed.append(row)
            elif verdict == UNSURE:
                text = "{n} {row is|rows are} beyond the limit, but within the uncertainty"
                notices.add(Topic("gate_unsure", f"{gate}: {text}"))
            elif verdict == UNJUDGED and over[row]:
                text = "{n} {row is|rows are} beyond the limit, but could not be judged"
                notices.add(Topic("gate_unjudged_beyond", f"{gate}: {text}: {reason}"))
            elif verdict == UNJUDGED:
                notices.add(Topic("gate_unjudged", f"{gate}: {{n}} {{row was|rows were}} not judged: {reason}"))
        if failed:
            exceeded = Topic("", f"{gate} is exceeded by {{n}} {{row|rows}}")
            failures.append(exceeded.notice(len(failed), {brief_name(names[row]) for row in failed}).message)
        elif not verdicts.judged.any() and (sides[0].present & sides[1].present).any():  # else `incomparable` says why
            failures.append(f"{gate} could not be judged in any row")
        if unsure and fail_unsure:
            exceeded = Topic("", f"{gate} is exceeded by {{n}} unsure or unjudged {{row|rows}}")
            failures.append(exceeded.notice(len(unsure), {brief_name(names[row]) for row in unsure}).message)
        doubtful.update(unsure)
    if gates:
        notices.add(_ADDED, sum(not found[row] for row in np.flatnonzero(~sides[0].present)))
    worst = [min((verdict for verdict, _ in row), key=VERDICTS.index, default=None) for row in found]
    reasons = ["; ".join(reason for verdict, reason in row if verdict != PASS) or None for row in found]
    return Outcome(worst, reasons, failures, {row for row in doubtful if worst[row] != FAIL})


def _over_with_negatives(gate: Gate, change: Change) -> Mask:
    """Negative values have no ratio, but they can still move by more than the limit's share of the base."""
    moved = (change.new - change.base) * (-1 if gate.threshold < 0 else 1)
    return np.asarray(change.negative & (moved > np.abs(change.base * gate.threshold / 100)))


def _rulings(
    gate: Gate, verdicts: Verdicts, change: Change, sides: tuple[Side, Side], groups: Sequence[Group]
) -> Iterator[tuple[int, str, str]]:
    """Each row that the gate applies to, its verdict, and the reason."""
    limit = str(gate).partition(":")[2]
    multiplied = _multiplied(gate, *sides, groups, ~verdicts.judged & verdicts.over)
    for row in np.flatnonzero(sides[0].present & sides[1].present).tolist():
        if verdicts.failed[row]:
            yield row, FAIL, f"beyond {limit}"
        elif row in multiplied:
            yield row, FAIL, multiplied[row]
        elif not verdicts.judged[row]:
            yield row, UNJUDGED, obstacle(change, row, gate.statistic)
        elif verdicts.over[row]:
            yield row, UNSURE, f"beyond {limit}, but within the uncertainty"
        else:
            yield row, PASS, ""
    if gate.statistic in ADDITIVE:
        yield from _unpaired(gate, *sides, groups)


def obstacle(change: Change, row: int, statistic: str) -> str:
    """Why a row that both sides have cannot be judged."""
    if change.negative[row]:
        return "negative values"
    if not change.recorded[row] and (statistic == "std" or fraction_of(statistic) is not None):
        return "no percentiles recorded" if statistic[0] == "p" else "single calls not recorded"
    if statistic != "std" and np.isnan(change.base[row] + change.new[row]):
        return "not recorded"
    return "too few calls" if change.has_spread[row] else "spread of calls not recorded"


def _unpaired(gate: Gate, base: Side, new: Side, groups: Sequence[Group]) -> Iterator[tuple[int, str, str]]:
    """A row on one side only has no ratio of its own, but it still adds to a sum or takes from it."""
    added, removed = new.present & ~base.present, base.present & ~new.present
    if gate.threshold < 0:
        yield from ((row, FAIL, "removed") for row in np.flatnonzero(removed).tolist())
        return
    before, after = (
        np.nan_to_num(side.value("count")) if gate.statistic == "count" else _own_time(side) for side in (base, new)
    )
    for group in groups:
        whole = before[group.rows].sum()
        net = after[added & group.rows].sum() - before[removed & group.rows].sum()
        if whole > 0 and net > whole * gate.threshold / 100:
            what = "calls" if gate.statistic == "count" else group.label
            reason = f"added rows come to {net / whole:.0%} of the base's {what}"
            yield from ((row, FAIL, reason) for row in np.flatnonzero(added & group.rows).tolist())


def _multiplied(gate: Gate, base: Side, new: Side, groups: Sequence[Group], among: Mask) -> dict[int, str]:
    """A row that grew from a few calls to many has no interval, but its further calls weigh as an added row's do."""
    if gate.statistic not in ("total", "self") or gate.threshold < 0:
        return {}
    before, after = _own_time(base), _own_time(new)
    further = after * (1 - base.value("count") / np.fmax(new.value("count"), 1))
    gain, reasons = np.minimum(further, after - before), {}
    for group in groups:
        if (whole := before[group.rows].sum()) > 0:
            for row in np.flatnonzero(among & group.rows & (gain > whole * gate.threshold / 100)).tolist():
                reasons[row] = f"further calls come to {gain[row] / whole:.0%} of the base's {group.label}"
    return reasons


def _own_time(side: Side) -> Floats:
    """Self time where it is known, so that nested rows are not counted twice."""
    own = side.value("self")
    return np.asarray(np.nan_to_num(np.where(np.isnan(own), side.value("total"), own)))
