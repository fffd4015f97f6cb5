"""For each step and device: the time that it computed, communicated, copied and idled."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from flatstat._model.arrays import MISSING, Array, Ids, Ints, Mask, grown
from flatstat._model.batches import Batch
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.step_table import TIMES, SlowStep
from flatstat._model.steps import NO_STEP
from flatstat._model.tracks import Rank
from flatstat._native._core import Groups, running_max, running_sum
from flatstat._query import stages
from flatstat._query.accumulators.base import state
from flatstat._query.accumulators.by_recording import ByRecording
from flatstat._query.accumulators.step_growth import NameTimes
from flatstat._query.needs import Demand

# The rows of `_Tally.sums`. The last four are unions: of compute, of communication, of both, and of all work.
_CALLS, _FIRST_START, _FIRST_GAP, _FIRST_IDLE, _LAST_IDLE, _STEP, _TRACK, _COMPUTE, _COMM, _BOTH, _ALL = range(11)


class RankSteps(NamedTuple):
    """The rows of one rank, in order of time."""

    steps: Ints  # indices into the accumulator's `labels`
    devices: Ints  # likewise
    times: Ints  # a row for each of TIMES


def covered(groups: Ids, starts: Ints, ends: Ints, reached: Ints) -> Ints:
    """What each interval adds to the union of its group. They come in order of start, and `reached` is updated."""
    return np.maximum(ends - np.maximum(running_max(groups, ends, reached), starts), 0)


class _Tally:
    """The stage `gaps` gives device work in order of time, so a union needs only the latest end so far."""

    def __init__(self) -> None:
        self.groups = Groups(2)  # of a step and a device's timeline
        self.sums, self.reached = np.zeros((_ALL + 1, 0), np.int64), np.zeros((_ALL + 1, 0), np.int64)
        self.names = NameTimes()
        self.has_work = self.has_launches = False

    def add(self, batch: Batch, is_chosen: Mask, /) -> None:
        self.vocabulary, self.steps = batch.vocabulary, batch.vocabulary.steps
        is_work = batch.is_of(DEVICE_KINDS)
        self.has_work |= bool(is_work.any())
        self.names.add_spans(batch, is_chosen, is_work)
        if not (is_work & is_chosen).any():
            return
        work = batch if (is_work & is_chosen).all() else batch.take(is_work & is_chosen)
        self.has_launches = self.has_launches or bool((work["launch_start"] != MISSING).any())
        starts, ends = work["start"], work["start"] + work["duration"]
        groups, firsts = self.groups.look_up([work["step"], work.track_ids("timeline")])
        self.sums, self.reached = grown(self.sums, len(self.groups), 0), grown(self.reached, len(self.groups), MISSING)
        of_first = {
            _FIRST_START: "start",
            _FIRST_GAP: "gap",
            _FIRST_IDLE: "idle_so_far",
            _STEP: "step",
            _TRACK: "track",
        }
        for row, column in of_first.items():
            self.sums[row, groups[firsts]] = work[column][firsts]
        running_sum(groups, np.ones(len(groups), np.int64), self.sums[_CALLS])
        running_max(groups, work["idle_so_far"], self.sums[_LAST_IDLE])
        is_comm = work.where(self.vocabulary.is_communication)
        is_compute = work.is_of(["kernel"]) & ~is_comm
        members: dict[int, Array | slice] = {_COMPUTE: is_compute, _COMM: is_comm, _BOTH: is_compute | is_comm}
        for row, own in (members | {_ALL: slice(None)}).items():
            running_sum(groups[own], covered(groups[own], starts[own], ends[own], self.reached[row]), self.sums[row])

    def times(self) -> Ints:
        """A row for each of TIMES, and a column for each group."""
        sums, ends = self.sums[:, : len(self.groups)], self.reached[_ALL, : len(self.groups)]
        steps = self.steps[sums[_STEP]]
        span, idle = ends - sums[_FIRST_START], sums[_LAST_IDLE] - sums[_FIRST_IDLE]
        columns = {
            "duration": np.where(sums[_STEP] == NO_STEP, MISSING, steps["end"] - steps["start"]),
            "calls": sums[_CALLS],
            "span": span,
            "compute": sums[_COMPUTE],
            "comm": sums[_COMM],
            "exposed_comm": sums[_BOTH] - sums[_COMPUTE],
            "exposed_copy": sums[_ALL] - sums[_BOTH],
            "other": span - sums[_ALL] - idle,
            "idle": idle,
            "idle_before": sums[_FIRST_GAP],
        }
        return np.stack([columns[name] for name in TIMES])


@dataclass(eq=False)
class StepTimes(ByRecording[_Tally]):
    name = "step_times"
    needs = (
        *(Demand.SPANS, Demand.WHOLE_RECORDINGS, Demand.STEPS, Demand.WHOLE_STEPS),
        *(stages.STEPS, stages.GAPS),
    )

    skip_first: int = 0  # steps of each rank
    ranks: dict[Rank, RankSteps] = state(dict)
    labels: dict[str, int] = state(dict)  # of steps and devices, which most ranks share
    slow: list[SlowStep] = state(list)
    counts: Counter[str] = state(Counter)

    def begin(self) -> _Tally:
        return _Tally()

    def end(self, tally: _Tally, /) -> None:
        self.counts["recordings with work"] += tally.has_work
        self.counts["recordings with launches"] += tally.has_launches
        sums, times, tracks = tally.sums[:, : len(tally.groups)], tally.times(), tally.vocabulary.tracks
        track_ids, of_group = np.unique(sums[_TRACK], return_inverse=True)
        parts = np.array([tracks[track].part for track in track_ids], np.int64)[of_group]
        devices = [tracks[track].device for track in track_ids]
        in_order = sorted(set(devices), key=lambda device: (len(device), device))
        places = np.array([in_order.index(device) for device in devices], np.int64)[of_group]
        step_parts = np.array([tracks[track].part for track in tally.steps["track"][:-1].tolist()], np.int64)
        with tally.names:
            steps_by_part = _group_indices(step_parts)
            for part, groups in _group_indices(parts).items():
                rank = Rank(tracks[track_ids[0]].recording, part)
                groups = groups[np.lexsort((places[groups], sums[_STEP, groups]))]
                if (steps := steps_by_part.get(part)) is not None:
                    groups, names, own = self._in_steps(tally, rank, steps, groups, times)
                    own_places = places[groups]
                else:
                    own_places, own = _summed(places[groups], times[:, groups])
                    names = self._ids([""] * len(own_places))
                    self.counts["ranks without steps"] += 1
                self.ranks[rank] = RankSteps(names, self._ids(in_order)[own_places], own)

    def _in_steps(self, tally: _Tally, rank: Rank, steps: Ints, groups: Ints, times: Ints) -> tuple[Ints, Ints, Ints]:
        """Of a rank's groups, those that are in one of its steps, with the labels of those steps and their times."""
        labels = _distinct(map(tally.vocabulary.recorded, tally.steps["name"][steps].tolist()))
        of_group = tally.sums[_STEP, groups]
        is_inside, turns = np.isin(of_group, steps), steps.searchsorted(of_group)
        self.counts["work in no step"] += int(tally.sums[_CALLS, groups[~is_inside]].sum())
        self.counts["skipped steps"] += min(self.skip_first, len(steps))
        is_kept = is_inside & (turns >= self.skip_first)
        groups, turns = groups[is_kept], turns[is_kept]
        self.counts["steps without rows"] += len(steps[self.skip_first :]) - len(np.unique(turns))
        own = times[:, groups]
        self.slow += tally.names.slow_steps(rank, steps[turns], own, dict(zip(steps.tolist(), labels, strict=True)))
        return groups, self._ids(labels)[turns], own

    def _ids(self, labels: Iterable[str]) -> Ints:
        return np.array([self.labels.setdefault(label, len(self.labels)) for label in labels], np.int64)

    def merge(self, rows: Ids, other: Self, /) -> None:
        ids = self._ids(other.labels)
        self.ranks |= {
            rank: RankSteps(ids[own.steps], ids[own.devices], own.times) for rank, own in other.ranks.items()
        }
        self.slow += other.slow
        self.counts += other.counts


def _group_indices(keys: Ints) -> dict[int, Ints]:
    """The indices of each key. Both keys and indices ascend."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False))


def _distinct(names: Iterable[str]) -> list[str]:
    """`train`, `train#2`, `train#3`. A number is passed over if another step was recorded under that name."""
    labels = list(names)
    taken, turns = set(labels), dict[str, Iterator[int]]()
    for index, name in enumerate(labels):
        if name in turns:
            labels[index] = next(label for turn in turns[name] if (label := f"{name}#{turn}") not in taken)
        else:
            turns[name] = itertools.count(2)
    return labels


def _summed(devices: Ints, times: Ints) -> tuple[Ints, Ints]:
    """One column for each device, of a rank without steps. Each of its files has had a column of its own."""
    distinct, firsts = np.unique(devices, return_index=True)
    sums = np.add.reduceat(times, firsts, axis=1)
    for name in "duration", "idle_before":
        sums[TIMES.index(name)] = times[TIMES.index(name), firsts]
    return distinct, sums
