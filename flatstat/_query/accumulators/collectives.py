"""Matches the calls of each collective across ranks, one rank at a time, without comparing their clocks."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from flatstat._model.arrays import Ids, Ints
from flatstat._model.batches import CORRELATION, GROUP, IN_COMMUNICATION, SEQUENCE
from flatstat._model.notices import Notices
from flatstat._model.tracks import Rank, StatedRanks
from flatstat._query.accumulators.base import state
from flatstat._query.accumulators.by_recording import ByRecording
from flatstat._query.accumulators.collective_calls import Calls, Collective, CollectiveCalls
from flatstat._query.needs import Demand
from flatstat._query.rows import RowKey

_UNSTATED = 1 << 62
_PORTIONS = 64

# The rows of `Matched.calls`. The last rank gives the first three, and the rank that waited longest the next four.
# A beat is the time since the previous call's end. It is the same on all ranks if their calls really end together.
SHORTEST, LAST, LAST_END, LONGEST, WAITER, WAITER_END, WAITER_SINCE, LEAST_BEAT, GREATEST_BEAT = range(9)


class Member(NamedTuple):
    calls: int
    totals: Ints  # of their durations, in each of their `portions`
    is_numbered: bool


class Matched(NamedTuple):
    """The calls of one collective that all its ranks so far have. In `calls`, a rank is its `code`."""

    ids: Ints
    calls: Ints
    members: dict[Rank, Member]

    def meet(self, other: "Matched") -> "Matched":
        """It may change `self`. On a tie the lower rank wins, so the order of meetings does not matter."""
        ids, one, two = self.ids, self.calls, other.calls
        if not np.array_equal(ids, other.ids):
            ids, own, others = np.intersect1d(ids, other.ids, assume_unique=True, return_indices=True)
            one, two = one[:, own], two[:, others]
        is_later = (two[SHORTEST] < one[SHORTEST]) | (two[SHORTEST] == one[SHORTEST]) & (two[LAST] < one[LAST])
        is_earlier = (two[LONGEST] > one[LONGEST]) | (two[LONGEST] == one[LONGEST]) & (two[WAITER] < one[WAITER])
        np.copyto(one[:LONGEST], two[:LONGEST], where=is_later)
        np.copyto(one[LONGEST:LEAST_BEAT], two[LONGEST:LEAST_BEAT], where=is_earlier)
        np.minimum(one[LEAST_BEAT], two[LEAST_BEAT], out=one[LEAST_BEAT])
        np.maximum(one[GREATEST_BEAT], two[GREATEST_BEAT], out=one[GREATEST_BEAT])
        self.members.update(other.members)
        return Matched(ids, one, self.members)


def portions(calls: int) -> Ints:
    """The first index of each of the few equal portions into which so many calls are split."""
    return np.arange(count := min(calls, _PORTIONS)) * calls // max(count, 1)


def portion_sums(values: Ints) -> Ints:
    return np.add.reduceat(values, portions(len(values)))


def code(rank: Rank, number: int | None) -> int:
    """Stands for a rank in an array. Ranks without a number come last, in the order in which they will get one."""
    return _UNSTATED | rank.recording << 24 | rank.part if number is None else number


@dataclass(eq=False)
class Collectives(ByRecording[CollectiveCalls]):
    """It holds a few numbers for each call of one rank, however many ranks there are.

    A member's totals are those of all its calls. Where only some of them are matched, a second pass with `wanted` gives
    the right totals.
    """

    name = "collectives"
    needs = (Demand.SPANS, Demand.WHOLE_RECORDINGS, Demand.TRACKS, CORRELATION, GROUP, SEQUENCE, IN_COMMUNICATION)

    wanted: Mapping[Collective, Ints] | None = None  # the ids of the calls to take
    numbers: Mapping[Rank, int] = field(default_factory=dict)  # of the ranks, where an earlier pass has settled them
    matched: dict[Collective, Matched] = state(dict)
    backlog: int = state(int)
    _pending: list[tuple[Rank, Collective, Calls]] = state(list)  # they wait until their ranks' numbers are known

    def begin(self) -> CollectiveCalls:
        return CollectiveCalls()

    def end(self, tally: CollectiveCalls, /) -> None:
        self._pending += [(Rank(tally.recording, part), key, calls) for part, key, calls in tally.calls()]
        self.backlog += tally.backlog

    def end_ranks(
        self, keys: list[RowKey], ranks: StatedRanks, tasks: Mapping[int, Hashable], notices: Notices
    ) -> None:
        while self._pending:
            rank, collective, (ids, is_numbered, starts, ends, since) = self._pending.pop()
            if self.wanted is not None:
                if collective not in self.wanted:
                    continue
                ids, starts, ends, since = np.stack([ids, starts, ends, since])[
                    :, np.isin(ids, self.wanted[collective])
                ]
            durations, beats = ends - starts, np.diff(ends, prepend=ends[:1])
            codes = np.full(len(ids), code(rank, self.numbers.get(rank, ranks[rank])))
            calls = np.stack([durations, codes, ends, durations, codes, ends, since, beats, beats])
            self._meet(
                [(collective, Matched(ids, calls, {rank: Member(len(ids), portion_sums(durations), is_numbered)}))]
            )

    def merge(self, rows: Ids, other: Self, /) -> None:
        self._meet(other.matched.items())
        self.backlog += other.backlog
        self._pending += other._pending

    def _meet(self, others: Iterable[tuple[Collective, Matched]]) -> None:
        for collective, other in others:
            known = self.matched.get(collective)
            self.matched[collective] = (
                known.meet(other) if known else Matched(other.ids, other.calls.copy(), dict(other.members))
            )
