"""Adds the column `hold_time`: the nanoseconds from a counter's sample to the next one of its track, or else 0.

It drops the zeros that omnitrace and rocprofiler-systems write only to end the value before them.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from flatstat._model.arrays import Ids, Mask
from flatstat._model.batches import SAMPLE, Batch, concatenated
from flatstat._model.names import NO_NAME
from flatstat._model.notices import Topic
from flatstat._native._core import Groups
from flatstat._query.stages.context import Context
from flatstat._query.stages.sorting import BatchSort

CLOSING_ZEROS = Topic(
    "closing_zeros", "{n} {zero only ends|zeros only end} a track or a dispatch, and {is no sample|are no samples}"
)
_CLOSED_TRACK = re.compile(r"(CPU|Thread) .*\(S\)")  # ends with one 0
_DISPATCH_TRACK = re.compile(r"GPU \w+ \[\d+\]")  # has a value at the start of each dispatch, and 0 at its end


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    with BatchSort() as sort:
        sample_count, has_dispatches = 0, False
        for batch in batches:
            if (is_sample := batch.is_of(["counter"])).any():
                has_dispatches = has_dispatches or bool(_match_names(batch.only(is_sample), _DISPATCH_TRACK).any())
                sort.put(batch["start"], batch.having({"serial": sample_count + np.arange(len(batch))}), is_sample)
                sample_count, batch = sample_count + len(batch), batch.take(~is_sample)
            if len(batch):
                yield batch.having({"hold_time": np.zeros(len(batch), np.int64)})
        # rocprofiler-systems can lose the name of a dispatch's track.
        dispatch_track = re.compile(f"{_DISPATCH_TRACK.pattern}|{re.escape(NO_NAME)}")
        open_dispatches: dict[int, int] = {}
        for batch, is_last in _measure_hold_times(
            batch for _, batch in sort.in_whole_ties(lambda ties: ties["serial"])
        ):
            is_zero = batch[SAMPLE] == 0
            is_closing = is_zero & _match_names(batch, _CLOSED_TRACK) & is_last
            if has_dispatches and len(indices := np.flatnonzero(_match_names(batch, dispatch_track))):
                is_closing[indices] = _find_dispatch_ends(batch["series"][indices], is_zero[indices], open_dispatches)
            context.note(CLOSING_ZEROS, batch.take(is_closing))
            yield batch.having({"serial": None, "series": None}).take(~is_closing)


def _measure_hold_times(batches: Iterable[Batch]) -> Iterator[tuple[Batch, bool]]:
    """`batches` are in time order. Each result says whether it holds the last samples of the tracks."""
    groups, pending = Groups(4), list[Batch]()
    for batch in batches:
        columns = [batch.track_ids("timeline"), batch["stack"], batch["name"], batch["category"]]
        batch = concatenated([*pending, batch.having({"series": groups.look_up(columns)[0]})])
        batch = batch.take(np.argsort(batch["series"], kind="stable"))
        has_next = np.append(np.diff(batch["series"]) == 0, False)
        pending = [batch.take(~has_next)]
        batch = batch.having({"hold_time": np.diff(batch["start"], append=0)}).take(has_next)
        yield batch.take(np.argsort(batch["start"], kind="stable")), False
    for batch in pending:
        yield batch.having({"hold_time": np.zeros(len(batch), np.int64)}), True


def _match_names(batch: Batch, pattern: re.Pattern[str]) -> Mask:
    names, indices = np.unique(batch["name"], return_inverse=True)
    return np.array([bool(pattern.fullmatch(batch.vocabulary.recorded(name))) for name in names.tolist()], bool)[
        indices
    ]


def _find_dispatch_ends(series: Ids, is_zero: Mask, open_counts: dict[int, int]) -> list[bool]:
    """A 0 ends a dispatch if one is open, and is otherwise the measured value of a new one."""
    is_end = []
    for key, zero in zip(series.tolist(), is_zero.tolist(), strict=True):
        is_end.append(zero and open_counts.get(key, 0) > 0)
        open_counts[key] = open_counts.get(key, 0) + (-1 if is_end[-1] else 1)
    return is_end
