"""Decides, call by call, what each file of a group of candidates repeats of the files that are preferred to it."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from flatstat._formats.exclusion import Exclusion, Stream, hash_calls, index_streams
from flatstat._formats.format import File
from flatstat._io import temporary
from flatstat._io.sort import ExternalSort
from flatstat._model.arrays import GrowingIds, Ints, Mask, mapped
from flatstat._session.duplicates.candidates import CandidateGroup, get_preference, get_stated_rank
from flatstat._session.duplicates.decision import Decision
from flatstat._session.duplicates.join import (
    DURATION,
    NAME,
    RECORD_WIDTH,
    START,
    STREAM,
    Matches,
    StreamStatistics,
    Tolerance,
    match_records,
)
from flatstat._session.duplicates.reading import normalize_name, read_batches
from flatstat._session.progress import ProgressCallback
from flatstat._stats import hashing

MAX_EXCLUDED_CALLS = 1 << 22  # of one file, outside the streams that are excluded whole
_MIN_EVIDENCE = 4  # consecutive equal calls; fewer can be a coincidence
# Copies of a recording agree on every call in the time that both cover. A conversion may clip overlapping kernels.
_MIN_DENSITY, _MIN_CONVERTED_DENSITY = 0.99, 0.9
_COMPRESSION_RATIO = 10  # typical of traces
_MICROSECOND = 1000  # the coarsest resolution of any format


class _StoredCalls(NamedTuple):
    """The records of one file, which are decoded once and kept in a temporary file."""

    file: File
    streams: list[Stream]
    blocks: list[tuple[int, int]]  # offset and record count; the stream of an overlay is stored as its complement
    names: dict[int, Ints]  # by the hash of each name: the count and summed duration of its calls
    first_start: int
    last_start: int

    @property
    def call_count(self) -> int:
        return sum(count for _, count in self.blocks)

    def has_totals_of(self, other: "_StoredCalls") -> bool:
        """Whether each name has the count and, but for rounding, the summed duration that it has in `other`."""
        if self.call_count < _MIN_EVIDENCE or not self.names.keys() <= other.names.keys():
            return False
        totals, other_totals = (np.array([side.names[name] for name in self.names]).T for side in (self, other))
        return bool(
            (totals[0] == other_totals[0]).all()
            and (np.abs(totals[1] - other_totals[1]) <= np.sqrt(totals[0]) * _MICROSECOND).all()
        )

    @property
    def has_several_ranks(self) -> bool:
        return len({stream.part for stream in self.streams}) > 1


class _Overlap(NamedTuple):
    """The result of one join."""

    holders: list[_StoredCalls]  # those that share calls with the file
    contained: list[_StoredCalls]  # those of them whose calls the file holds all
    decision: Decision | None


def compare_calls(group: CandidateGroup, reads_counters: bool, advance: ProgressCallback) -> list[Decision]:
    with temporary.writing("compare the calls of files"), temporary.new_spooled_file() as store:
        return _GroupComparison(group, store, reads_counters, advance).decide_files()


class _GroupComparison:
    def __init__(
        self, group: CandidateGroup, store: IO[bytes], reads_counters: bool, advance: ProgressCallback
    ) -> None:
        self._group, self._store, self._reads_counters, self._advance = group, store, reads_counters, advance
        self._series_sizes = Counter(group.series.values())
        self._stored: dict[str, _StoredCalls] = {}
        self._kept = {file.path: file for file in group.files}  # those that have not been found to be duplicates
        self._decided: set[str] = set()
        self._damaged_paths: set[str] = set()
        self._decisions: dict[str, Decision] = {}

    def decide_files(self) -> list[Decision]:
        nominated = [file for file in self._group.files if self._group.candidates[file.path]]
        self._decided = self._kept.keys() - {file.path for file in nominated}
        for calls in sorted(map(self._load_calls, nominated), key=self._get_priority):
            if decision := self._decide_file(calls):
                self._record_decision(decision)
            self._decided.add(calls.file.path)
        return list(self._decisions.values())

    def _get_priority(self, calls: _StoredCalls) -> tuple[object, ...]:
        """The most detailed format comes first, and in it the files of single ranks, whose numbers are known."""
        file = calls.file
        is_alone = self._series_sizes[self._group.series[file.path]] == 1
        rank_order = calls.has_several_ranks, is_alone, get_stated_rank(file) is None
        size = file.size * (_COMPRESSION_RATIO if file.is_compressed else 1)  # a smaller copy lacks some arguments
        return -file.format.detail, rank_order, -calls.call_count, -size, get_preference(file)

    def _record_decision(self, decision: Decision) -> None:
        if decision.outcome == "duplicate":
            del self._kept[decision.path]
            if decision.path in self._damaged_paths:  # it is read for its loss, as the lost calls may be in no other
                decision = Decision(decision.path, "partial", Exclusion(frozenset(self._stored[decision.path].streams)))
        self._decisions[decision.path] = decision

    def _decide_file(self, calls: _StoredCalls) -> Decision | None:
        file, series = calls.file, self._group.series
        holders = self._decided & self._group.candidates[file.path]
        overlap = self._join_calls(calls, holders)
        is_resolved = overlap.decision and overlap.decision.outcome == "duplicate"
        if overlap.holders and not is_resolved:  # the head of a merge names only the first of its processes
            related = {series[holder.file.path] for holder in overlap.holders} - {series[file.path]}
            if more := {path for path in self._decided - holders if series[path] in related}:
                overlap = self._join_calls(calls, holders := holders | more)
        if overlap.decision and overlap.decision.outcome == "partial":
            # Reading a superset in place of the files that it holds keeps its nesting and its ranks whole.
            replaced = [holder.file.path for holder in overlap.contained if holder.file.format is file.format]
            if replaced and all(decision.outcome != "partial" for decision in self._decisions.values()):
                for path in replaced:
                    self._record_decision(Decision(path, "duplicate"))
                return self._join_calls(calls, holders).decision
        if overlap.decision is None:
            # An export with the same names and other times may be another run, or have its clock shifted.
            for other in (other for other in self._list_calls(holders) if other.file.format is not file.format):
                if other.file.stem == file.stem and calls.has_totals_of(other):
                    return Decision(file.path, "duplicate")
                is_export = other.file.path in self._group.exports[file.path] and other.names.keys() & calls.names
                if is_export or calls.has_totals_of(other):
                    return Decision(file.path, "undecided")
        return overlap.decision

    def _list_calls(self, paths: set[str]) -> list[_StoredCalls]:
        return [self._load_calls(self._kept[path]) for path in sorted(paths & self._kept.keys())]

    def _load_calls(self, file: File) -> _StoredCalls:
        if file.path not in self._stored:
            self._stored[file.path] = self._store_calls(file)
        return self._stored[file.path]

    def _store_calls(self, file: File) -> _StoredCalls:
        streams: dict[Stream, int] = {}
        name_hashes, blocks, names, starts = GrowingIds(), [], dict[int, Ints](), list[int]()
        for batch in read_batches(file, self._advance, self._reads_counters, self._damaged_paths):
            if not len(batch := batch.only(batch.is_of(["counter"])) if self._reads_counters else batch):
                continue
            vocabulary, (indices, batch_streams) = batch.vocabulary, index_streams(batch)
            texts = map(vocabulary.recorded, range(name_hashes.size, len(vocabulary.names)))
            name_hashes.extend([hashing.of_text(normalize_name(text)) >> 32 for text in texts])
            ids = np.array([streams.setdefault(stream, len(streams)) for stream in batch_streams])[indices]
            is_overlay = batch.where(lambda name, category: vocabulary.kind(name, category) == "overlay")  # noqa: B023
            columns = batch["start"], batch["duration"], name_hashes[batch["name"]], np.where(is_overlay, ~ids, ids)
            blocks.append((self._store.seek(0, os.SEEK_END), len(batch)))
            self._store.write(np.column_stack(columns).tobytes())
            hashes, groups = np.unique(columns[NAME], return_inverse=True)
            sums = np.column_stack([np.bincount(groups), np.bincount(groups, batch["duration"])]).astype(np.int64)
            names |= {
                name: name_sums + names.get(name, 0) for name, name_sums in zip(hashes.tolist(), sums, strict=True)
            }
            starts += int(batch["start"].min()), int(batch["start"].max())
        return _StoredCalls(file, list(streams), blocks, names, min(starts, default=0), max(starts, default=0))

    def _read_records(self, calls: _StoredCalls, first_stream: int, keeps_overlays: bool) -> Iterator[Ints]:
        for offset, count in calls.blocks:
            self._store.seek(offset)
            records = np.frombuffer(self._store.read(8 * RECORD_WIDTH * count), np.int64).reshape(count, -1)
            records = records.copy() if keeps_overlays else records[records[:, STREAM] >= 0]
            records[:, STREAM] = np.maximum(records[:, STREAM], ~records[:, STREAM]) + first_stream
            self._advance(0)
            yield records

    def _join_calls(self, calls: _StoredCalls, holder_paths: set[str]) -> _Overlap:
        reach = 2 * _MICROSECOND
        holders = [
            other
            for other in self._list_calls(holder_paths)
            if other.names.keys() & calls.names
            and other.first_start - reach <= calls.last_start
            and calls.first_start <= other.last_start + reach
        ]
        if not holders:
            return _Overlap([], [], None)
        is_conversion = any(other.file.format is not calls.file.format for other in holders)
        # A tool that rewrites JSON rounds its microseconds to a float64, which cannot hold a Unix time exactly.
        rounding = calls.last_start >> 51 if calls.file.format.has_decimal_times else 0
        shares_guid = any(calls.file.found.guids & other.file.found.guids for other in holders)
        # A few calls can agree within a microsecond by chance, so the conversion of so few must agree exactly.
        has_few_calls = min(calls.call_count, max(other.call_count for other in holders)) < _MIN_EVIDENCE
        tolerance = Tolerance(_MICROSECOND if is_conversion and not has_few_calls else rounding, is_conversion)
        min_evidence = 1 if shares_guid or (is_conversion and has_few_calls) else _MIN_EVIDENCE
        offsets = np.cumsum([0, *(len(side.streams) for side in (calls, *holders))]).tolist()
        with ExternalSort() as sort:
            for side, offset in zip((calls, *holders), offsets, strict=False):
                # Overlays repeat the time of other calls, and each format draws its own.
                for records in self._read_records(side, offset, keeps_overlays=not is_conversion):
                    sort.add(records)
            statistics = StreamStatistics(match_records(sort.blocks(), offsets[1], tolerance), offsets[-1])
            join = _Join(calls, holders, offsets, statistics, tolerance, min_evidence)
            with contextlib.closing(sort.blocks()) as blocks:
                return join.evaluate(match_records(blocks, offsets[1], tolerance))


class _Join(NamedTuple):
    calls: _StoredCalls
    holders: list[_StoredCalls]
    offsets: list[int]  # the first stream of `calls` and of each holder, and then the number of streams
    statistics: StreamStatistics
    tolerance: Tolerance
    min_evidence: int  # the matched calls that rule out a coincidence

    def evaluate(self, matches: Iterator[Matches]) -> _Overlap:
        """`matches` repeats the join, and is consumed only if some stream is shared in part."""
        path, own_count = self.calls.file.path, self.offsets[1]
        counts, matched = self.statistics.counts, self.statistics.matched
        is_shared = self._find_shared_streams()
        file_counts, file_matched = (np.add.reduceat(column, self.offsets[:-1]) for column in (counts, matched))
        smallest_count = file_counts[file_matched > 0].min(initial=2 * self.min_evidence)
        if matched[:own_count][is_shared].sum() < min(self.min_evidence, smallest_count):
            is_suspect = ((2 * file_matched >= file_counts) & (file_matched >= self.min_evidence)).any()
            return _Overlap([], [], Decision(path, "undecided") if is_suspect else None)
        if not self.tolerance.quantum:  # between files that share calls, an exact match is no coincidence
            is_shared = matched[:own_count] > 0
        is_held = np.array([self._is_held(stream) for stream in range(own_count)]) & is_shared
        entries = list(zip(self.holders, file_counts[1:], file_matched[1:], strict=True))
        holders = [holder for holder, count, matched_count in entries if matched_count >= min(count, self.min_evidence)]
        contained = [holder for holder, count, matched_count in entries if matched_count == count]
        if (is_held | (counts[:own_count] == 0)).all():
            return _Overlap(holders, contained, Decision(path, "duplicate"))
        if (call_hashes := self._collect_hashes(matches, is_shared & ~is_held)) is None:
            return _Overlap(holders, contained, Decision(path, "undecided"))
        streams = frozenset(self.calls.streams[index] for index in np.flatnonzero(is_held))
        is_one_rank = holders and not any(side.has_several_ranks for side in (self.calls, *holders))
        exclusion = Exclusion(streams, call_hashes, holder_path=holders[0].file.path if is_one_rank else None)
        return _Overlap(holders, contained, Decision(path, "partial", exclusion))

    def _find_shared_streams(self) -> Mask:
        """The file's streams whose matches are dense on either side. One side may be filtered, or cover less time."""
        statistics = self.statistics
        min_density = _MIN_CONVERTED_DENSITY if self.tolerance.ignores_names else _MIN_DENSITY
        has_evidence = statistics.matched >= np.clip(statistics.counts, 1, self.min_evidence)
        is_dense = (statistics.densities >= min_density) & has_evidence
        groups = [[stream, *statistics.partners[stream]] for stream in range(self.offsets[1])]
        # Where both sides go on with other calls, they are two runs that only begin or end alike.
        return np.array(
            [is_dense[streams].any() and not statistics.has_margins[:, streams].all(axis=1).any() for streams in groups]
        )

    def _is_held(self, stream: int) -> bool:
        """In a conversion, unmatched calls count as clipped ones if the source has room for them in count and time."""
        statistics, partners = self.statistics, list(self.statistics.partners[stream])
        count, matched, reach = statistics.counts[stream], statistics.matched[stream], 2 * self.tolerance.quantum
        if matched == count or not self.tolerance.ignores_names or 2 * matched < count:
            return bool(matched == count)
        return bool(
            count - matched <= (statistics.counts - statistics.matched)[partners].sum()
            and statistics.starts[partners].min() - reach <= statistics.starts[stream]
            and statistics.ends[stream] <= statistics.ends[partners].max() + reach
        )

    def _collect_hashes(self, matches: Iterator[Matches], is_partial: Mask) -> Ints | None:
        """The sorted `hash_calls` of the matched calls in these streams, or None if they cannot be excluded."""
        if self.statistics.matched[: len(is_partial)][is_partial].sum() > MAX_EXCLUDED_CALLS:
            return None
        is_selected, chunks = np.zeros(self.offsets[-1], np.bool_), [np.empty(0, np.int64)]
        is_selected[: len(is_partial)] = is_partial
        for records, partners in matches if is_partial.any() else ():
            is_own = is_selected[records[:, STREAM]]
            records, is_matched = records[is_own], partners[is_own] >= 0
            stream_hashes = np.array(
                mapped(lambda index: self.calls.streams[index].hash(), records[:, STREAM]), np.int64
            )
            hashes = hash_calls(stream_hashes, records[:, START], records[:, DURATION])
            if np.isin(hashes[~is_matched], hashes[is_matched]).any():  # the hash would exclude both calls
                return None
            chunks.append(hashes[is_matched])
        return np.unique(np.concatenate(chunks))
