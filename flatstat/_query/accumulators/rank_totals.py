"""Each rank's total in each row, for --imbalance."""

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress, count
from operator import attrgetter, itemgetter
from typing import Any, Self

import numpy as np

from flatstat._model.arrays import Ids, mapped
from flatstat._model.communication import waits_for_ranks
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Notices, Topic
from flatstat._model.options import Options
from flatstat._model.profile import IMBALANCE_COLUMNS
from flatstat._model.tracks import Rank, StatedRanks
from flatstat._native._core import Groups, WholeMoments
from flatstat._query.accumulators.base import Accumulator, ByRow, Draft, Measured, state
from flatstat._query.accumulators.moments import RowMoments, native_moments
from flatstat._query.accumulators.sketches import RowSketches
from flatstat._query.needs import Demand
from flatstat._query.rows import RowKey
from flatstat._stats.moments import UNKNOWN, MomentColumns, of_value

ALL_PARTS = -1  # the part of a track that stands for all ranks of a saved summary together

SHARED_RANKS = Topic(
    "shared_ranks", "{n} {input has|inputs have} the rank of another and {is|are} pooled with it; see --by file"
)
SPLIT_RANKS = Topic(
    "split_ranks",
    "there is no imbalance, as {n} {rank is|ranks are} split among summaries or joined files; read each run alone",
)
NO_IMBALANCE = Topic(
    "no_imbalance", "{n} {row has|rows have} no imbalance, because the ranks' totals for {it|them} are not known"
)
WAITING = Topic(
    "imbalance_of_waits",
    "in communication the greatest total is that of the rank that waited, not of the one that was late; "
    "see flatstat stragglers",
)

_Total = tuple[float, int, Rank]  # a rank's negated total, its stated number or 0, and the rank


class _Greatest(ByRow[_Total]):
    """The greatest total of each row. Of equal ones, that of the lowest rank."""

    def combine(self, one: _Total, other: _Total, /) -> _Total:
        return min(one, other)


@dataclass(eq=False)
class RankTotals(Accumulator):
    """While a rank is read it has a sum for each row. Once it has ended, each sum is one value in a sketch.

    So memory does not grow with the ranks. The price is that two rows with ended ranks cannot become one, since it
    is no longer known which of their totals belong together. Rows that differ only in kind will become one, so
    their sums are added when the rank ends, and the first such row takes the value.
    """

    name = "rank_totals"
    needs = (Demand.TRACKS, Demand.WHOLE_RECORDINGS, Demand.WHOLE_RANKS)
    is_required: bool = False  # a summary that lacks them is then an error
    is_complete: bool = state(lambda: True)
    moments: RowMoments = state(RowMoments)
    sketches: RowSketches = state(RowSketches)
    greatest: _Greatest = state(_Greatest)
    ended: set[Rank] = state(set)
    repeats: set[Rank] = state(set)  # ranks with the number of another, whose totals they were added to
    profiled: set[Rank] = state(set)  # ranks of timemory, whose rows are never those of a trace with their number
    _sums: dict[tuple[int, Rank], float | None] = state(dict)  # by row and rank
    _spans: tuple[Groups, WholeMoments, list[tuple[int, Rank]]] | None = state(lambda: None)

    @classmethod
    def for_profile(cls, options: Options) -> Self | None:
        is_wanted = (options.imbalance or options.rank_totals) and "rank" not in options.by
        return cls(options.imbalance) if is_wanted else None

    def add(self, spans: Measured, /) -> None:
        """Each pair of a row and a rank is a row of moments of its own."""
        groups, sums, pairs = self._spans = self._spans or (Groups(2), native_moments(spans), [])
        ids, firsts = groups.look_up([spans.rows, spans.batch.track_ids("rank")])
        ranks = mapped(lambda track: spans.batch.vocabulary.tracks[track].rank, spans.batch["track"][firsts])
        pairs += zip(spans.rows[firsts].tolist(), ranks, strict=True)
        sums.add(ids, spans.values, spans.batch["self"], spans.batch["outermost"])

    def add_totals(self, totals: Measured, /) -> None:
        tracks = totals.batch.vocabulary.tracks
        if tracks[-1].part != ALL_PARTS:
            ranks = [tracks[track].rank for track in totals.batch["track"]]
            self.profiled.update(compress(ranks, totals.batch.where_category(lambda own: own.component != "trace")))
            pairs = zip(totals.rows.tolist(), ranks, strict=True)
            self._add_sums(zip(pairs, (moments.total for moments in totals.values), strict=True))
        elif saved := totals.batch.saved.get(self.name):
            self._add_saved(totals, *saved)
        elif self.is_required:
            raise FlatstatError("holds no totals by rank; save it with --imbalance or --by rank")
        else:
            self.is_complete = False

    def _add_sums(self, sums: Iterable[tuple[tuple[int, Rank], float | None]]) -> None:
        for pair, total in sums:
            if pair[0] >= 0:
                known = self._sums.get(pair, 0)
                self._sums[pair] = None if known is None or total is None else known + total

    def _add_saved(self, totals: Measured, saved: Self, sources: list[int]) -> None:
        """`sources` has each entry's row in `saved`, or -1. A row holds only if it moves whole and meets no other."""
        moves = list(zip(sources, totals.rows.tolist(), strict=True))
        targets: dict[int, set[RowKey | None]] = defaultdict(set)
        for source, row in moves:
            targets[source].add(totals.keys[row].without_kind() if row >= 0 else None)
        arrivals = Counter(target for group in targets.values() for target in group)
        rows = np.full(len(saved.moments.values), -1, np.int32)
        for source, row in moves:
            if source >= 0 and len(targets[source]) == 1 and arrivals[next(iter(targets[source]))] == 1:
                rows[source] = row
            else:
                self.moments.put([row], [UNKNOWN])
        self.merge(rows, saved)

    def merge(self, rows: Ids, other: Self, /) -> None:
        self.moments.merge(rows, other.moments)
        self.sketches.merge(rows, other.sketches)
        self.greatest.merge(rows, other.greatest)
        self._add_sums(((int(rows[row]), rank), total) for (row, rank), total in other._sums.items())
        self.ended |= other.ended
        self.repeats |= other.repeats
        self.profiled |= other.profiled
        self.is_complete &= other.is_complete

    def end_ranks(
        self, keys: list[RowKey], ranks: StatedRanks, tasks: Mapping[int, Hashable], notices: Notices
    ) -> None:
        """Ranks of one task that state the same number are one rank."""
        firsts: dict[Hashable, Rank] = {}
        same = {
            rank: rank if ranks[rank] is None else firsts.setdefault((tasks[rank.recording], ranks[rank]), rank)
            for rank in sorted(ranks.keys() - self.ended)
        }
        repeats = {rank for rank in same if same[rank] != rank}
        notices.add(SHARED_RANKS, len(repeats))
        self.ended, self.repeats = self.ended | same.keys(), self.repeats | repeats
        first_rows: dict[Hashable, int] = {}
        takers = list(map(first_rows.setdefault, map(attrgetter("labels", "component", "unit"), keys), count()))
        if repeats or len(first_rows) < len(keys):
            sums, self._sums = self._sums, {}
            self._add_sums(((takers[row], same[rank]), total) for (row, rank), total in sums.items())
        sums, self._sums = self._sums, {}
        rows, values = [row for row, _ in sums], [total or 0 for total in sums.values()]
        self.moments.put(rows, [UNKNOWN if total is None else of_value(total) for total in sums.values()])
        self.sketches.add_values(np.array(rows, np.int32), np.array(values, np.float64))
        self.greatest.put(
            rows, ((-value, ranks[rank] or 0, rank) for value, (_, rank) in zip(values, sums, strict=True))
        )

    def close(self, size: int, /) -> None:
        if self._spans:
            (_, sums, pairs), self._spans = self._spans, None
            self._add_sums(zip(pairs, map(itemgetter(1), sums.rows()), strict=True))
        for part in self.moments, self.sketches, self.greatest:
            part.close(size)

    def memory(self) -> int:
        return self.sketches.memory()

    def present(self, draft: Draft, /) -> None:
        ranks = [(number, rank in self.profiled) for rank, number in draft.numbers.items() if rank not in self.repeats]
        numbers, split = {number for number, _ in ranks}, len(ranks) - len(set(ranks))
        is_shown = self.is_complete and (self.is_required or draft.options.rank_totals == "shown")
        is_wanted = self.is_complete and not split and (is_shown or len(numbers) > 1)
        cells = self._cells(draft, len(numbers)) if is_wanted else {}
        nothing = [None] * (1 + len(IMBALANCE_COLUMNS))
        rows = [cells.get(row, nothing) for row in range(len(draft.keys))]
        draft.details["rank_totals"] = [row[0] for row in rows]
        if is_shown:
            draft.columns |= {name: [row[at] for row in rows] for at, name in enumerate(IMBALANCE_COLUMNS, 1)}
            for name in ("rank_min", "rank_max"):
                draft.columns[name] = draft.scaled(draft.columns[name])
            draft.notices.add(SPLIT_RANKS, split)
            draft.notices.add(WAITING, self.is_required and len(numbers) > 1 and _has_communication(draft, cells))
            draft.notices.add(NO_IMBALANCE, self.is_required and not split and len(rows) - len(cells))

    def _cells(self, draft: Draft, all_ranks: int) -> dict[int, list[Any]]:
        """By row: its totals' distribution, and then its columns. A rank that never made the call counts with 0."""
        moments, recorded = self.moments.rows(), []
        cells: dict[int, list[Any]] = {}
        percentiles = self.sketches.percentiles(MomentColumns.of(moments))
        ranks_of: dict[str, int] = defaultdict(int)  # by component, since a rank may have recorded only some
        for key, own in zip(draft.keys, moments, strict=True):
            ranks_of[key.component] = max(ranks_of[key.component], own.calls or 0)
        for row, (present, total, _, _, low, high, _) in enumerate(moments):
            greatest = self.greatest.values[row]
            if present is None or total is None or low is None or high is None or not greatest or row in draft.others:
                continue
            ranks = max(all_ranks if len(ranks_of) == 1 else ranks_of[draft.keys[row].component], present)
            totals = functools.partial(percentiles.distribution, row, draft.scales[row], ranks - present)
            if percentiles.is_recorded[row]:
                recorded.append((row, draft.scales[row], ranks - present))
            low, imbalance = min(low, 0) if present < ranks else low, high * ranks / total if total > 0 else None
            cells[row] = [totals, present, low, None, high, imbalance, draft.numbers[greatest[-1]]]
        medians = percentiles.medians(*np.array(recorded).T).tolist() if recorded else []
        for (row, _, _), median in zip(recorded, medians, strict=True):
            cells[row][1 + IMBALANCE_COLUMNS.index("rank_median")] = median
        return cells


def _has_communication(draft: Draft, rows: Iterable[int]) -> bool:
    names, kinds = draft.columns.get("name") or [""] * len(draft.keys), draft.details["kinds"]
    return any(waits_for_ranks(names[row], kind) for row in rows for kind in kinds[row])
