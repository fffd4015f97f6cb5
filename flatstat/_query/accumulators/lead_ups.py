"""What a rank did in the lead-up to a collective: the stretch of time before it came."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from flatstat._model.arrays import MISSING, Ids, Ints
from flatstat._model.batches import FRAME, OPERATOR, PARENT, Batch, Enclosing
from flatstat._model.communication import is_mpi, waits_for_ranks
from flatstat._model.kinds import DEVICE_KINDS, side_of
from flatstat._model.step_table import BETWEEN_CALLS
from flatstat._model.straggler_table import Chain
from flatstat._model.tracks import Rank
from flatstat._model.vocabulary import Trait
from flatstat._native._core import Groups, running_max
from flatstat._query import stages
from flatstat._query.accumulators.base import Accumulator, Measured, state
from flatstat._query.accumulators.step_times import covered
from flatstat._query.needs import Demand
from flatstat._query.stages.context import NEVER

# Every span has the trait ANY. Unlike `PARENT`, this column is passed on along a tie, so device work gets its launch.
_LAUNCH = Enclosing(Trait.ANY | Trait.OPERATOR)


class Stretch(NamedTuple):
    rank: Rank
    start: int  # MISSING for the start of the recording
    end: int


class Spent(NamedTuple):
    """Calls of one name on one track."""

    name: str
    side: str  # device, host or communication
    track: int


@dataclass
class LeadUp:
    first: int = NEVER  # when the rank's first span starts
    busy: int = 0  # the union of its compute and copies
    working: int = 0  # the union of all its device work
    times: Counter[Spent] = field(default_factory=Counter)  # on the host, self time
    calls: Counter[Spent] = field(default_factory=Counter)
    idle: Counter[str] = field(default_factory=Counter)  # by link
    longest_idle: tuple[int, Chain | None] = (0, None)
    threads: set[int] = field(default_factory=set)  # the tracks from which a device or MPI is called
    has_work: bool = False
    is_queued: bool = False  # whether operators and their launches are on different threads
    pieces: int = 0  # of compute and copies that start in the stretch
    stalled_until: int = (
        MISSING  # the last end of communication, up to the stretch, that the device had stood still for
    )
    reached: Ints = field(default_factory=lambda: np.full((4, 1), MISSING))  # by the two unions, and for the stalls


@dataclass(eq=False)
class LeadUps(Accumulator):
    name = "lead_ups"
    needs = (
        *(Demand.SPANS, Demand.WHOLE_RECORDINGS, Demand.ANCHORS, PARENT, OPERATOR, FRAME, _LAUNCH),
        *(stages.TIES, stages.GAPS),
    )

    stretches: tuple[Stretch, ...] = ()
    found: dict[Stretch, LeadUp] = state(dict)

    def add(self, spans: Measured, /) -> None:
        batch = spans.batch.take((spans.rows >= 0) & ~spans.batch.is_of(["overlay"]))
        ranks, known = batch.vocabulary.track_groups("rank")
        for stretch in (stretch for stretch in self.stretches if stretch.rank in known):
            if len(own := batch.take(ranks[batch["track"]] == known[stretch.rank])):
                _add(self.found.setdefault(stretch, LeadUp()), stretch, own)

    def merge(self, rows: Ids, other: Self, /) -> None:
        self.found |= other.found


def _add(lead_up: LeadUp, stretch: Stretch, batch: Batch) -> None:
    is_work = batch.is_of(DEVICE_KINDS)
    lead_up.first = min(lead_up.first, int(batch["start"].min()))
    lead_up.has_work |= bool(is_work.any())
    is_launched = batch["launch_start"] != MISSING
    calls_out = batch.is_of(["api"]) | batch.where(lambda name, _: is_mpi(batch.vocabulary.recorded(name)))
    lead_up.threads.update(np.unique(batch["anchor_track"][is_launched]).tolist())
    lead_up.threads.update(np.unique(batch["track"][calls_out]).tolist())
    lead_up.is_queued |= bool((batch["anchor"] != batch["launch_start"])[is_launched].any())
    starts, ends = (
        np.clip(times, stretch.start, stretch.end) for times in (batch["start"], batch["start"] + batch["duration"])
    )
    _add_idle(lead_up, stretch, batch.take(is_work & is_launched), starts[is_work & is_launched])
    _add_stalls(lead_up, stretch, batch.take(is_work))
    inside = ends > starts
    batch, starts, ends, is_work = batch.take(inside), starts[inside], ends[inside], is_work[inside]
    is_comm = batch.where(batch.vocabulary.is_communication)
    unions = [
        int(covered(np.zeros(own.sum(), np.int32), starts[own], ends[own], reached).sum())
        for own, reached in zip((is_work & ~is_comm, is_work), lead_up.reached[:2], strict=True)
    ]
    lead_up.busy, lead_up.working = lead_up.busy + unions[0], lead_up.working + unions[1]
    lead_up.pieces += int(np.count_nonzero(is_work & ~is_comm & (batch["start"] >= stretch.start)))
    lead_up.times.update(_sums(batch, ends - starts))
    lead_up.calls.update(_sums(batch, np.ones_like(ends)))
    # For self time within the stretch, each host span takes its part of the stretch from its parent.
    inner = ~is_work & (batch[PARENT] != MISSING)
    lead_up.times.subtract(_sums(batch.having({"name": batch[PARENT]}).take(inner), (ends - starts)[inner]))


def _sums(batch: Batch, values: Ints) -> Mapping[Spent, int]:
    vocabulary, sums = batch.vocabulary, Counter[Spent]()
    columns = [batch["name"], batch["category"], batch["track"]]
    groups, firsts = Groups(3).look_up(columns)
    totals = np.bincount(groups, values).tolist()
    for name, category, track, total in zip(*(column[firsts].tolist() for column in columns), totals, strict=True):
        kind, shown = vocabulary.kind(name, category), vocabulary.names[name].shown
        side = side_of(kind)
        if waits_for_ranks(vocabulary.recorded(name), kind):
            side = "communication"
        elif side == "host" and vocabulary.names[name].traits & Trait.STEP:
            shown = BETWEEN_CALLS
        if side != "overlay":  # which a parent may be
            sums[Spent(shown, side, track)] += int(total)
    return sums


def _add_stalls(lead_up: LeadUp, stretch: Stretch, work: Batch) -> None:
    """The device has stood still for communication if that outlasts all other work, which goes on only afterwards."""
    is_comm, ends = work.where(work.vocabulary.is_communication), work["start"] + work["duration"]
    computed, communicated = (
        running_max(np.zeros(len(work), np.int32), np.where(own, ends, MISSING), reached)
        for own, reached in zip((~is_comm, is_comm), lead_up.reached[2:], strict=True)
    )
    resumes = ~is_comm & (computed < communicated) & (communicated <= np.minimum(work["start"], stretch.start))
    lead_up.stalled_until = int(communicated[resumes].max(initial=lead_up.stalled_until))


def _add_idle(lead_up: LeadUp, stretch: Stretch, work: Batch, until: Ints) -> None:
    """Splits the idle time before each piece of work at the call of its operator, and at its launch."""
    since = np.where(work["gap"] == MISSING, lead_up.first, work["start"] - np.maximum(work["gap"], 0))
    since = np.minimum(np.clip(since, stretch.start, stretch.end), until)
    launched = np.clip(work["launch_start"], since, until)
    called = np.clip(work["anchor"], since, launched)
    lead_up.idle.update(
        operator=int((called - since).sum()), launch=int((launched - called).sum()), start=int((until - launched).sum())
    )
    if len(work) and (until - since).max() > lead_up.longest_idle[0]:
        at = int((until - since).argmax())
        launcher = work[OPERATOR][at] if work[OPERATOR][at] != MISSING else work[FRAME][at]
        names = (
            "" if name == MISSING else work.vocabulary.names[name].shown
            for name in (launcher, work[_LAUNCH][at], work["name"][at])
        )
        lead_up.longest_idle = int(until[at] - since[at]), Chain(*names)
