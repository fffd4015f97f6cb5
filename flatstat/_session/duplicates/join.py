"""Joins the calls of one file with those of others by time, in bounded memory.

A record is a row of `RECORD_WIDTH` int64 values. A stream is the calls of one process and category in one file.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import MISSING, Ints, Mask
from flatstat._native._core import running_max, running_sum
from flatstat._stats import hashing

START, DURATION, NAME, STREAM = range(RECORD_WIDTH := 4)  # NAME is a hash of the normalized name


class Tolerance(NamedTuple):
    """Calls of one name match if their starts and durations, in units of `quantum` ns, differ by at most 1."""

    quantum: int  # 0 requires equal times
    ignores_names: bool  # calls with equal times match whatever their names, which formats may spell differently


class Matches(NamedTuple):
    """A block of records in order of start."""

    records: Ints
    partners: Ints  # for each record, the stream of the record on the other side that matches it, or -1


def match_records(blocks: Iterable[Ints], own_stream_count: int, tolerance: Tolerance) -> Iterator[Matches]:
    """`blocks` are sorted by start. The streams below `own_stream_count` are one side, and the rest the other."""
    margin, context = 2 * tolerance.quantum + 1, np.empty((0, RECORD_WIDTH), np.int64)
    done_count = 0  # leading records of `context` that have been yielded
    for block in itertools.chain(blocks, [None]):
        records = context if block is None else np.concatenate([context, block])
        if not len(records):
            continue
        # The records near the end may match those of the next block, so they wait.
        starts = records[:, START]
        end = len(records) if block is None else int(starts.searchsorted(starts[-1] - margin))
        if end > done_count:
            partners = _find_partners(records, records[:, STREAM] < own_stream_count, tolerance)
            yield Matches(records[done_count:end], partners[done_count:end])
        kept = min(end, int(starts.searchsorted(starts[-1] - 2 * margin)))
        context, done_count = records[kept:], max(end, done_count) - kept


def _find_partners(records: Ints, is_own: Mask, tolerance: Tolerance) -> Ints:
    starts, durations, names, streams = records.T
    partners = np.full(len(records), -1)
    sides = np.flatnonzero(is_own), np.flatnonzero(~is_own)
    keys = hashing.of_columns(starts, durations, np.zeros_like(names) if tolerance.ignores_names else names)
    # Equal calls pair off one to one, since a merge may hold the same call for each of two ranks.
    for side in sides:
        keys[side] += _count_occurrences(keys[side])
    for indices, other_indices in sides, sides[::-1]:
        partners[indices] = _look_up(keys[indices], keys[other_indices], streams[other_indices])
    if tolerance.quantum:
        unmatched = [side[partners[side] < 0] for side in sides]
        columns = starts // tolerance.quantum, durations // tolerance.quantum, names
        for indices, other_indices in unmatched, unmatched[::-1]:
            other_keys = hashing.of_columns(*(column[other_indices] for column in columns))
            for start_step, duration_step in itertools.product((0, -1, 1), repeat=2):
                indices = indices[partners[indices] < 0]
                probes = hashing.of_columns(
                    columns[0][indices] + start_step, columns[1][indices] + duration_step, names[indices]
                )
                partners[indices] = _look_up(probes, other_keys, streams[other_indices])
    return partners


def _count_occurrences(keys: Ints) -> Ints:
    """For each key, the number of equal keys before it."""
    order = np.argsort(keys, kind="stable")
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return counts


def _look_up(probes: Ints, keys: Ints, values: Ints) -> Ints:
    """The value of each probe among `keys`, or -1."""
    if not len(keys) or not len(probes):
        return np.full(len(probes), -1)
    order = np.argsort(keys)
    indices = order[np.minimum(keys[order].searchsorted(probes), len(keys) - 1)]
    return np.where(keys[indices] == probes, values[indices], -1)


class StreamStatistics:
    """How the records of each stream have matched. The arrays are by stream."""

    def __init__(self, matches: Iterable[Matches], stream_count: int) -> None:
        self.counts, self.matched = np.zeros((2, stream_count), np.int64)
        negated_starts, self.ends, negated_firsts, lasts = np.full((4, stream_count), MISSING + 1)
        self.partners: list[set[int]] = [set() for _ in range(stream_count)]
        for records, partners in matches:
            streams, is_matched = records[:, STREAM].astype(np.int32), partners >= 0
            indices = running_sum(streams, np.ones(len(streams), np.int64), self.counts)
            running_sum(streams, is_matched.astype(np.int64), self.matched)
            running_max(streams, -records[:, START], negated_starts)
            running_max(streams, records[:, START] + records[:, DURATION], self.ends)
            running_max(streams[is_matched], -indices[is_matched], negated_firsts)
            running_max(streams[is_matched], indices[is_matched], lasts)
            for pair in np.unique(records[is_matched, STREAM] * stream_count + partners[is_matched]).tolist():
                self.partners[pair // stream_count].add(pair % stream_count)
        self.starts = -negated_starts
        # Whether more than a hundredth of a stream's records lie before its first match, and after its last.
        self.has_margins = np.stack([-negated_firsts, self.counts - 1 - lasts]) > self.counts / 100
        # The share of matched records from a stream's first match to its last.
        self.densities = self.matched / np.where(self.matched > 0, lasts + negated_firsts + 1, 1)
