"""How long each rank was recorded, and over which steps."""

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from flatstat._model.arrays import Ids
from flatstat._model.names import STEP
from flatstat._model.tracks import Rank
from flatstat._model.vocabulary import Trait
from flatstat._native._core import running_max
from flatstat._query.accumulators.base import Accumulator, Draft, Measured, state
from flatstat._query.needs import Demand
from flatstat._query.stages.context import NEVER

Range = tuple[int, int]


def _widen(ranges: dict[Any, Range], key: Hashable, first: int, last: int) -> None:
    known = ranges.get(key, (first, last))
    ranges[key] = min(known[0], first), max(known[1], last)


@dataclass(eq=False)
class Coverage(Accumulator):
    """It holds nothing for each row, and so fits any query."""

    name = "coverage"
    needs = (Demand.TRACKS,)

    times: dict[tuple[Rank, Hashable], Range] = state(dict)  # by rank and scope: the first start and the last end
    steps: dict[Rank, Range] = state(dict)  # by rank: the least and the greatest number of a numbered step

    def add(self, spans: Measured, /) -> None:
        batch, vocabulary = spans.batch, spans.batch.vocabulary
        counts = ~batch.is_of(["overlay"])
        tracks, starts, durations = (
            batch[name] if counts.all() else batch[name][counts] for name in ("track", "start", "duration")
        )
        reach = np.full((2, len(vocabulary.tracks)), -NEVER)  # starts are negated, so that both rows are maxima
        running_max(tracks, -starts, reach[0])
        running_max(tracks, starts + durations, reach[1])
        for track_id in np.flatnonzero(reach[1] > -NEVER).tolist():
            track, (first, last) = vocabulary.tracks[track_id], reach[:, track_id].tolist()
            _widen(self.times, (track.rank, track.scope), -first, last)
        for at in np.flatnonzero(counts & (vocabulary.name_traits[batch["name"]] & Trait.STEP > 0)).tolist():
            if STEP.fullmatch(name := vocabulary.recorded(batch["name"][at])):
                number = int(name.rpartition("#")[2])
                _widen(self.steps, vocabulary.tracks[batch["track"][at]].rank, number, number)

    def merge(self, rows: Ids, other: Self, /) -> None:
        for own, others in (self.times, other.times), (self.steps, other.steps):
            for key, (first, last) in others.items():
                _widen(own, key, first, last)

    def present(self, draft: Draft, /) -> None:
        pass

    def length(self, among: Collection[Rank] = ()) -> int:
        """That of the median rank, of all unless some are given. The time between a rank's files does not count."""
        lengths, reached = Counter[Rank](), dict[Rank, int]()
        for (rank, _), (first, last) in sorted(self.times.items(), key=lambda entry: entry[1]):
            lengths[rank] += max(0, last - max(first, reached.get(rank, first)))
            reached[rank] = max(last, reached.get(rank, last))
        ordered = sorted(length for rank, length in lengths.items() if not among or rank in among)
        return ordered[len(ordered) // 2] if ordered else 0
