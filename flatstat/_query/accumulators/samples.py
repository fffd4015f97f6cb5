"""A bounded sample of the calls of a few rows, with each call's labels under many keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from flatstat._model.arrays import Array, Ids, Ints, objects
from flatstat._model.batches import Batch
from flatstat._native._core import Groups
from flatstat._query import fields
from flatstat._query.accumulators.base import Accumulator, Draft, Measured, state
from flatstat._query.named import Named
from flatstat._query.needs import Demand, Need
from flatstat._query.rows import Finishing, RowKey
from flatstat._stats import hashing

MAX_CALLS = 20_000  # of each row

# Columns of equal length: one for each key, and `lot`, `value`, `start` and `rank number`.
Calls = dict[str, Array]


def taken(calls: Calls, chosen: Array) -> Calls:
    return {name: column[chosen] for name, column in calls.items()}


def joined(pieces: Sequence[Calls]) -> Calls:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


class Sample:
    """Each call draws a lot, which is a hash of when and where it ran. The lowest lots are in the sample.

    So it is the same whoever reads what, and in every pass. The first call of each rank is kept besides.
    """

    def __init__(self) -> None:
        self._pieces: list[Calls] = []
        self._waiting = 0  # calls that have come since the last were dropped
        self._highest_lot = np.iinfo(np.int64).max
        self._first_starts: dict[int, int] = {}  # by rank

    def wanted(self, lots: Ints, starts: Ints, ranks: Ints) -> Array:
        """Which of these calls may end up in it."""
        is_wanted = lots <= self._highest_lot
        for index in _firsts(lots, starts, ranks).tolist():
            if starts[index] <= self._first_starts.get(rank := int(ranks[index]), starts[index]):
                self._first_starts[rank], is_wanted[index] = int(starts[index]), True
        return is_wanted

    def add(self, calls: Calls) -> None:
        self._pieces.append(calls)
        self._waiting += len(calls["lot"])
        if self._waiting > 2 * MAX_CALLS:
            self.calls()

    def calls(self) -> Calls:
        """Rank by rank, in order of time. Empty if there are none."""
        if self._waiting:
            calls = joined(self._pieces)
            lots, starts, ranks = calls["lot"], calls["start"], calls["rank number"]
            if len(lots) > MAX_CALLS:
                self._highest_lot = np.partition(lots, MAX_CALLS - 1)[MAX_CALLS - 1]
            kept = np.union1d(np.argsort(lots, kind="stable")[:MAX_CALLS], _firsts(lots, starts, ranks))
            self._pieces, self._waiting = [taken(calls, kept[np.lexsort((lots[kept], starts[kept], ranks[kept]))])], 0
        return self._pieces[0] if self._pieces else {}


def _firsts(lots: Ints, starts: Ints, ranks: Ints) -> Ints:
    if len(ranks) and (ranks == ranks[0]).all():
        earliest = np.flatnonzero(starts == starts.min())
        return earliest[[lots[earliest].argmin()]]
    order = np.lexsort((lots, starts, ranks))
    return order[np.unique(ranks[order], return_index=True)[1]]


@dataclass(eq=False, kw_only=True)
class Samples(Accumulator):
    """It finds the calls of its rows, and their values, by itself. So it fits a query with any other keys."""

    name = "samples"
    finishing: Finishing  # of the profile that the rows are from, whose keys include `name`
    rows: tuple[tuple[Any, ...], ...]  # the labels of each
    metric: str
    keys: tuple[str, ...]
    more_needs: tuple[Need, ...] = ()
    samples: dict[int, Sample] = state(dict)  # by position in `rows`
    _named: Named | None = state(lambda: None)
    _labels: dict[str, dict[int, Any]] = state(dict)  # by key and id, while one vocabulary is read

    @property
    def names(self) -> frozenset[str]:
        return frozenset(labels[self.finishing.by.index("name")] for labels in self.rows)

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        own = (need for name in (*self.finishing.by, *self.keys) for need in fields.key(name).needs)
        return Demand.TRACKS, Demand.ENDLESS_VALUES, *fields.metric(self.metric).needs, *own, *self.more_needs

    def add(self, spans: Measured, /) -> None:
        self._named, metric = self._named or Named(self.names), fields.metric(self.metric)
        batch = spans.batch.take(self._named.among(spans.batch) & (spans.rows >= 0))
        batch = batch.take(metric.present(batch)) if metric.present else batch
        if not len(batch):
            return
        used, track_at = np.unique(batch["track"], return_inverse=True)
        tracks = [batch.vocabulary.tracks[track] for track in used.tolist()]
        ranks = np.array([self.finishing.numbers[track.rank] for track in tracks])[track_at]
        places = np.array([hashing.of_text(f"{track.rank} {track.process} {track.thread_label}") for track in tracks])
        lots = hashing.of_columns(places[track_at], batch["start"], batch["duration"], batch["depth"])
        rows, values = self._rows_of(batch), metric.values(batch)
        for row in np.unique(rows[rows >= 0]).tolist():
            sample, own = self.samples.setdefault(row, Sample()), np.flatnonzero(rows == row)
            own = own[sample.wanted(lots[own], batch["start"][own], ranks[own])]
            chosen = batch.take(own)
            known = {"lot": lots[own], "value": values[own], "start": chosen["start"], "rank number": ranks[own]}
            sample.add(known | {key: self._labelled(key, chosen) for key in self.keys})

    def _rows_of(self, batch: Batch) -> Array:
        by = self.finishing.by
        ids = [ids(batch) for name in by if (ids := fields.key(name).ids)]
        groups, firsts = Groups(2 + len(ids)).look_up([batch["name"], batch["category"], *ids])
        examples = batch.take(firsts)
        keys = [RowKey(own, "", "", "") for own in zip(*(fields.labels(name, examples) for name in by), strict=True)]
        positions = {labels: position for position, labels in enumerate(self.rows)}
        finished = (
            [";".join(each) if type(each) is tuple else each for each in key.labels] for key in self.finishing(keys)
        )
        return np.array([positions.get(tuple(labels), -1) for labels in finished])[groups]

    def _labelled(self, name: str, batch: Batch) -> Array:
        key, known = fields.key(name), self._labels.setdefault(name, {})
        assert key.ids
        if len(known) > MAX_CALLS:
            known.clear()
        distinct, firsts, at = np.unique(key.ids(batch), return_index=True, return_inverse=True)
        if fresh := [index for index, each in enumerate(distinct.tolist()) if each not in known]:
            known.update(zip(distinct[fresh].tolist(), key.labels(batch.take(firsts[fresh])), strict=True))
        return objects([known[each] for each in distinct.tolist()])[at]

    def merge(self, rows: Ids, other: Self, /) -> None:
        for row, sample in other.samples.items():
            if calls := sample.calls():
                self.samples.setdefault(row, Sample()).add(calls)

    def close(self, size: int, /) -> None:
        self._named, self._labels = None, {}

    def present(self, draft: Draft, /) -> None:
        pass
