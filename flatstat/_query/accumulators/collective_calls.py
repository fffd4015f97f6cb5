"""Picks the calls of collectives out of one recording, and numbers them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import MISSING, GrowingIds, Ids, Ints, Mask
from flatstat._model.batches import CORRELATION, GROUP, IN_COMMUNICATION, MAX_ID, SEQUENCE, Batch, concatenated
from flatstat._model.communication import is_collective, is_mpi_collective
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._native._core import Groups
from flatstat._query.stages.context import parts_of
from flatstat._query.stages.launches import FirstLaunches

REPEATS = 1 << 16  # a call's id is its number times this, plus the number of earlier calls that have the same
_KEPT = ("name", "category", "track", "start", "duration", CORRELATION, GROUP, SEQUENCE, IN_COMMUNICATION)


class Collective(NamedTuple):
    name: str  # as recorded
    group: str
    shown: str


class Calls(NamedTuple):
    """One rank's calls of one collective."""

    ids: Ints  # ascending
    is_numbered: bool
    starts: Ints
    ends: Ints
    since: Ints  # the last end of a collective of the same group before each start, or MISSING


class CollectiveCalls:
    """Keeps the communication, and the few launches that PyTorch's ranges tell something about.

    The stage `launches` would tie those two as well, but at the price of sorting all launches and all work.
    """

    def __init__(self) -> None:
        self._pairs, self._communicates = Groups(2), GrowingIds()
        self._calls: list[Batch] = []
        self._launches: list[Ints] = []  # their keys, and the range around each
        self._first_launches = FirstLaunches()
        self.backlog = 0

    def add(self, batch: Batch, is_chosen: Mask, /) -> None:
        self._vocabulary = vocabulary = batch.vocabulary
        self.recording = vocabulary.tracks[batch["track"][0]].recording
        self._first_launches.add(batch)
        pairs, firsts = self._pairs.look_up([batch["name"], batch["category"]])
        self._communicates.extend(
            [
                vocabulary.is_communication(name, category) or is_mpi_collective(vocabulary.recorded(name))
                for name, category in zip(
                    batch["name"][firsts].tolist(), batch["category"][firsts].tolist(), strict=True
                )
            ]
        )
        batch = Batch(vocabulary, {name: batch[name] for name in _KEPT})
        self._calls.append(batch.take(np.flatnonzero(is_chosen & (self._communicates[pairs] > 0))))
        inside = batch.take(np.flatnonzero(batch[IN_COMMUNICATION] != MISSING))
        inside = inside.take(inside.is_of(["api"]) & (inside[CORRELATION] >= 0))
        self._launches.append(np.stack([_keys(inside), inside[IN_COMMUNICATION]]))

    def calls(self) -> Iterator[tuple[int, Collective, Calls]]:
        """Each part's calls of each collective. It also counts the backlog."""
        batch, vocabulary = concatenated(self._calls), self._vocabulary
        is_work, parts = batch.is_of(DEVICE_KINDS), parts_of(batch)
        is_backlog = is_work & self._first_launches.is_backlog(batch.track_ids("scope"), batch[CORRELATION])
        chosen = np.flatnonzero(self._are_collectives(batch, is_work))
        chosen = chosen[np.argsort(batch["start"][chosen], kind="stable")]
        self.backlog = int(np.count_nonzero(is_backlog[chosen]))
        all_ends = batch["start"] + batch["duration"]
        for of_group in _split(chosen, parts, batch[GROUP]):
            edges = np.append(MISSING, np.sort(all_ends[of_group]))  # backlog has no match, but ends together too
            for own in _split(of_group[~is_backlog[of_group]], batch["name"]):
                ids, is_numbered = _ids(batch[SEQUENCE][own])
                order = np.argsort(ids, kind="stable")
                starts, ends = batch["start"][own[order]], all_ends[own[order]]
                since = edges[edges.searchsorted(np.minimum(starts, ends - 1), "right") - 1]
                name, group = batch["name"][own[0]], batch[GROUP][own[0]]
                text = "" if group == MISSING else vocabulary.values[group]
                collective = Collective(vocabulary.recorded(name), text, vocabulary.names[name].shown)
                yield int(parts[own[0]]), collective, Calls(ids[order], is_numbered, starts, ends, since)

    def _are_collectives(self, batch: Batch, is_work: Mask) -> Mask:
        keys, ranges = np.concatenate(self._launches, axis=1)
        around = batch[IN_COMMUNICATION]
        if len(keys):
            order, wanted = np.argsort(keys, kind="stable"), _keys(batch)
            found = order[np.minimum(keys[order].searchsorted(wanted), len(keys) - 1)]
            around = np.where(is_work & (batch[CORRELATION] >= 0) & (keys[found] == wanted), ranges[found], around)
        columns, vocabulary = [batch["name"], batch["category"], around], self._vocabulary
        groups, firsts = Groups(3).look_up(columns)
        verdicts = (
            is_collective(vocabulary.recorded(name), vocabulary.kind(name, category), vocabulary.recorded(outer))
            for name, category, outer in zip(*(column[firsts].tolist() for column in columns), strict=True)
        )
        return np.take(np.fromiter(verdicts, np.bool_), groups)


def _keys(batch: Batch) -> Ints:
    """What a launch and its work have in common."""
    return batch.track_ids("scope").astype(np.int64) * MAX_ID + np.maximum(batch[CORRELATION], 0)


def _split(entries: Ints, *columns: Ids | Ints) -> list[Ints]:
    """The entries in groups that are equal in these columns, each in its order."""
    groups, firsts = Groups(len(columns)).look_up([column[entries] for column in columns])
    if len(firsts) < 2:
        return [entries] * len(firsts)
    return np.split(entries[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])


def _ids(sequence: Ints) -> tuple[Ints, bool]:
    """The ids of calls that are in order of time, and whether they come from recorded numbers."""
    numbers = sequence.view(np.float64)
    if (sequence != MISSING).all() and ((numbers >= 0) & (numbers < 1 << 46)).all():
        order, turns = np.argsort(numbers, kind="stable"), np.arange(len(numbers))
        repeats = np.empty_like(order)
        repeats[order] = turns - np.maximum.accumulate(turns * (np.diff(numbers[order], prepend=-1) > 0))
        if repeats.max() < REPEATS:
            return numbers.astype(np.int64) * REPEATS + repeats, True
    return np.arange(1, len(sequence) + 1) * REPEATS, False
