"""The rows whose slow calls cost much, and fall into a peak of their own or have something in common."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from flatstat._analyses.commands import CommandBuilder, format_row_selector
from flatstat._analyses.report.findings import WORTH_TELLING, short
from flatstat._model.communication import waits_for_ranks
from flatstat._model.explanation import FIRST_CALL, Explanation
from flatstat._model.kinds import side_of
from flatstat._model.names import OTHER, STEP_ROWS
from flatstat._model.profile import FlatProfile, Row
from flatstat._model.report import Finding
from flatstat._reporters import scale, shape
from flatstat._reporters.terminal.show.causes import sentence

_CANDIDATES = 8
_FEWEST_CALLS = 5
_EXPLAINED = 0.5
# Such a call lasts as long as something else does, so its spread is that of the other.
_WAITS = re.compile(
    r"(?i:synchroni[sz]e|sleep|barrier|_local_scalar_dense)|(?<![A-Za-z])(?i:wait|join|lock|acquire|e?poll|select)|Wait"
)


class Spread(NamedTuple):
    row: int  # its index in the profile
    side: str
    least: float  # what its slow calls must cost to be a finding
    peaks: list[shape.Peak]


def _least(profile: FlatProfile, length: int) -> dict[str, float]:
    """By side: what a finding must be worth, on all ranks together.

    The host's calls may add up to more than the run, on many threads. Without a device they are all that is known of
    it, and the gaps between them are code that was not traced.
    """
    sums = Counter[str]()
    for row, detail in zip(profile.rows, profile.details, strict=True):
        if row["unit"] == "ns":
            sums[min(map(side_of, detail.kinds))] += row["self"] or row["total"] or 0
    run = length * profile.origin.ranks or max(sums.values(), default=0)
    wholes = {"device": run, "host": max(sums["host"], run if sums["device"] else 0)}
    return {side: max(WORTH_TELLING * whole, 1) for side, whole in wholes.items()}


def candidates(profile: FlatProfile, length: int) -> list[Spread]:
    """`length` is 0 where the input has only totals."""
    found, limits = [], _least(profile, length)
    for index, (row, detail) in enumerate(zip(profile.rows, profile.details, strict=True)):
        least = limits.get(side := min(map(side_of, detail.kinds)), math.inf)
        if (row["total"] or 0) < least or not _is_its_own(row, detail.kinds):
            continue
        if distribution := detail.distribution():
            above = np.maximum(distribution.values - shape.quantile(distribution, 1), 0)
            if (excess := float((above * distribution.counts).sum())) >= least:
                found.append((-excess, Spread(index, side, least, shape.peaks(distribution))))
    return [spread for _, spread in sorted(found)[:_CANDIDATES]]


def _is_its_own(row: Row, kinds: frozenset[str]) -> bool:
    """Whether a spread would be the row's own. A wrapper repeats that of the calls in it, and a wait that of others."""
    name = row["name"]
    if row["unit"] != "ns" or (row["count"] or 0) < _FEWEST_CALLS or name in (OTHER, *STEP_ROWS):
        return False
    is_waiting = any(waits_for_ranks(name, kind) or (side_of(kind) == "host" and _WAITS.search(name)) for kind in kinds)
    return not is_waiting and (row["self"] is None or 2 * row["self"] >= row["total"])


def _cost(cause: Row, calls: int) -> float:
    """What the calls of the slower labels take beyond those of the fastest. Medians keep a stray call out of it."""
    values: list[Row] = cause["values"]
    if cause["key"] == FIRST_CALL:
        return float(values[0]["total"] - values[0]["count"] * values[1]["median"])
    fastest, sampled = min(each["median"] for each in values), sum(each["count"] for each in values)
    return float(sum(each["count"] * (each["median"] - fastest) for each in values) * calls / sampled)


def findings(
    profile: FlatProfile, answers: Iterable[tuple[Spread, Explanation]], is_host_hidden: bool, commands: CommandBuilder
) -> Iterator[Finding]:
    """`is_host_hidden` says that the devices are never idle. The host's slow calls then merely wait for them."""
    for (index, side, least, peaks), explanation in answers:
        row, cause = profile.rows[index], next(iter(explanation.causes), None)
        is_first = bool(cause and cause["key"] == FIRST_CALL)
        if cause and (_cost(cause, row["count"]) < least or (cause["explained"] < _EXPLAINED and not is_first)):
            cause = None
        excess = row["count"] * sum(peak.share * (peak.value - peaks[0].value) for peak in peaks)
        peaks = peaks if excess >= least and not (cause and is_first) else []
        excess = _cost(cause, row["count"]) if cause and not peaks else excess
        if not (peaks or cause) or (side == "host" and is_host_hidden and not (cause and is_first)):
            continue
        calls = f"{short(row['name'])} ({row['count']:,} calls)"
        if len(peaks) == 2:
            low, high = (scale.duration(each.value) for each in peaks)
            message = f"{calls} has two peaks: {peaks[1].share:.0%} of its calls take {high}, and the rest {low}."
        elif len(peaks) > 2:
            low, high = scale.duration(peaks[0].value), scale.duration(peaks[-1].value)
            message = f"{calls} has {len(peaks)} peaks, from {low} to {high}."
        else:
            message = f"{calls} takes from {scale.duration(row['min'])} to {scale.duration(row['max'])}."
        message += f" {sentence(cause, scale.duration)}" if cause else ""
        more = commands.format_command("show", name=format_row_selector(row, profile))
        yield Finding("spread", row["name"], None, round(excess / profile.origin.ranks), message, more)
