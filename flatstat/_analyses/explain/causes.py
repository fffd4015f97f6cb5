"""From the sampled calls of one row to the rows that name its causes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flatstat._analyses.explain import candidates
from flatstat._analyses.explain.commands import CauseCommands
from flatstat._model.arrays import Floats, Ints, Mask
from flatstat._model.explanation import COLUMNS, FIRST_CALL, TIME, Explanation
from flatstat._model.names import OTHER
from flatstat._model.notices import Notices, Topic
from flatstat._model.profile import FlatProfile, Row, percentile_column
from flatstat._model.units import NANOSECONDS
from flatstat._model.values import PAST_THE_LIMIT_TEXT
from flatstat._query.accumulators.samples import Calls, taken
from flatstat._reporters import scale, shape
from flatstat._stats.causes import first_calls
from flatstat._stats.causes.fits import MANY_VALUES, Candidate
from flatstat._stats.causes.search import Cause, search

NO_CAUSE = Topic(
    "no_cause", "nothing that was recorded accounts for the spread; {n} {key varies|keys vary} and {was|were} tried"
)
TOO_FEW = Topic("no_cause", "{n} calls are too few to tell what accounts for their spread")
SAMPLED = Topic("sampled_calls", "the causes, their counts and their percentiles come from a sample of {n} calls")
ENDLESS = Topic(
    "untried_keys", "{n} {key was|keys were} not tried as a cause, since the arguments have too many values"
)
_MAX_VALUES = 50  # of a cause; the others are pooled


class _Key(NamedTuple):
    candidate: Candidate
    labels: list[str]  # by code


def explanation(
    calls: Calls, keys: Sequence[str], row: Row, profile: FlatProfile, commands: CauseCommands
) -> Explanation:
    notices, ranks = Notices(), calls["rank number"]
    notices.add(SAMPLED, len(ranks) * (len(ranks) < row["count"]))
    endless = [key for key in keys if ":" in key and PAST_THE_LIMIT_TEXT in calls[key].tolist()]
    notices.add(ENDLESS, len(endless), *endless)
    keys = [key for key in keys if key not in endless]
    divisor = NANOSECONDS[profile.unit] if profile.unit and row["unit"] == profile.unit else 1
    firsts = ranks.searchsorted(ranks)
    calls = calls | {"value": calls["value"] / divisor, "rank": ranks, TIME: calls["start"] - calls["start"][firsts]}
    is_first, rows = firsts == np.arange(len(ranks)), _Rows(row, profile, commands)
    causes = []
    if first_calls.stand_out(calls["value"][is_first], calls["value"][~is_first]):
        causes = rows.of_first_calls(calls["value"], is_first, _varying(calls, keys))
        calls = taken(calls, ~is_first)
    tried = _varying(calls, keys)
    tried[TIME] = _Key(Candidate(TIME, None, calls[TIME].astype(np.float64)), [])
    for cause in search(calls["value"], calls["rank number"], [key.candidate for key in tried.values()]):
        if not (cause.same_as and candidates.is_stand_in(cause.key)):
            causes.append(rows.of(cause, tried[cause.key], calls["value"]))
    if not causes and len(ranks) < shape.MIN_CALLS:
        notices.add(TOO_FEW, len(ranks))
    elif not causes:
        notices.add(NO_CAUSE, len(tried), *tried)
    return Explanation(causes, notices.finish())


def _varying(calls: Calls, keys: Sequence[str]) -> dict[str, _Key]:
    """The keys that have more than one label, the preferred ones first."""
    found = []
    for key in keys:
        codes, labels = candidates.coded(calls[key])
        if len(labels) > 1:
            numbers = candidates.numbers_of(labels) if ":" in key and len(labels) > MANY_VALUES else None
            found.append(
                _Key(Candidate(key, codes, None if numbers is None else numbers[codes]), list(map(str, labels)))
            )
    found.sort(key=lambda key: candidates.preference(key.candidate.key, len(key.labels)))
    return {key.candidate.key: key for key in found}


class _Rows:
    """Makes the rows of the causes for one row of a profile."""

    def __init__(self, row: Row, profile: FlatProfile, commands: CauseCommands) -> None:
        self._row, self._percentiles, self._commands = row, profile.percentiles, commands

    def of(self, cause: Cause, key: _Key, values: Floats) -> Row:
        by, numbers = cause.key, key.candidate.numbers
        if numbers is not None and cause.is_trend:
            members = [cause.groups == group for group in range(cause.groups.max() + 1)]
            listed = [self._value(_stretch(key, numbers, np.flatnonzero(own)), values[own]) for own in members]
            by = f"time:{_round_length(numbers.max() / 10)}" if cause.key == TIME else by
        else:
            listed = self._by_label(cause.groups, key.labels, values)
        cells = (
            cause.key,
            cause.explained,
            cause.same_as,
            cause.is_trend,
            self._commands.format_grouping(self._row, by),
            listed,
        )
        return dict(zip(COLUMNS, cells, strict=True))

    def of_first_calls(self, values: Floats, is_first: Mask, keys: dict[str, _Key]) -> list[Row]:
        """A key that has few labels, and some for the first calls alone, may be the real cause."""
        share = first_calls.share_of_variance(values[is_first], *map(self._row.__getitem__, ("count", "mean", "std")))
        listed = [self._value("first", values[is_first]), self._value("later", values[~is_first])]
        cells = FIRST_CALL, share, None, False, self._commands.format_skip_first(self._row), listed
        rows = [dict(zip(COLUMNS, cells, strict=True))]
        for name, key in keys.items():
            codes, has_few = key.candidate.codes, len(key.labels) <= min(MANY_VALUES, len(values) // 2)
            if codes is None or not has_few or candidates.is_stand_in(name):
                continue
            if not np.isin(codes[is_first], codes[~is_first]).any():
                rows.append(self.of(Cause(name, share, codes, False, FIRST_CALL), key, values))
        return rows

    def _by_label(self, codes: Ints, labels: list[str], values: Floats) -> list[Row]:
        """The slowest first. The labels with the least share, both of the calls and of their total, are pooled."""
        totals = np.bincount(codes, np.abs(values))
        shares = np.maximum(totals / totals.sum(), np.bincount(codes) / len(codes))
        kept = np.argsort(-shares, kind="stable")[:_MAX_VALUES]
        groups = sorted(((labels[code], values[codes == code]) for code in kept), key=lambda own: -np.median(own[1]))
        if len(labels) > len(kept):
            groups.append((OTHER, values[~np.isin(codes, kept)]))
        return [self._value(label, own) for label, own in groups]

    def _value(self, label: str, values: Floats) -> Row:
        percentiles = zip(
            map(percentile_column, self._percentiles), np.percentile(values, self._percentiles), strict=True
        )
        statistics = {"total": values.sum(), "median": np.median(values), **dict(percentiles)}
        return {"value": label, "count": len(values)} | {name: float(each) for name, each in statistics.items()}


def _stretch(key: _Key, numbers: Floats, members: Ints) -> str:
    ends = members[[numbers[members].argmin(), numbers[members].argmax()]]
    codes = key.candidate.codes
    low, high = map(scale.duration, numbers[ends]) if codes is None else (key.labels[code] for code in codes[ends])
    return low if low == high else f"{low} to {high}"


def _round_length(nanoseconds: float) -> str:
    """The next length of time below, of those that begin with 1, 2 or 5."""
    power = 10 ** int(math.log10(max(nanoseconds, 1)))
    length = power * next(digit for digit in (5, 2, 1) if digit * power <= max(nanoseconds, 1))
    unit = max((unit for unit, size in NANOSECONDS.items() if size <= length), key=NANOSECONDS.__getitem__)
    return f"{length // NANOSECONDS[unit]}{unit}"
