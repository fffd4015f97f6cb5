"""Puts device work in order of time, and finds out how long its device had been idle.

It adds the column `gap`, which is `MISSING` for a device's first work and for all other spans, and `idle_so_far`, the
sum of that device's gaps up to and with this one.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from flatstat._model.arrays import MISSING, grown
from flatstat._model.batches import Batch
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._native._core import running_max, running_sum
from flatstat._query.stages.context import Context
from flatstat._query.stages.sorting import BatchSort


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    with BatchSort() as sort:
        for batch in batches:
            if (is_work := batch.is_of(DEVICE_KINDS)).any():
                sort.put(batch["start"], batch, is_work)
                batch = batch.take(~is_work)
            absent = np.full(len(batch), MISSING)
            yield batch.having({"gap": absent, "idle_so_far": absent})
        busy_until, idle = np.empty((2, 0), np.int64)
        for starts, work in sort.in_whole_ties(lambda batch: -batch["duration"]):
            timelines = work.track_ids("timeline")
            busy_until, idle = grown(busy_until, timelines.max() + 1, MISSING), grown(idle, timelines.max() + 1, 0)
            before = running_max(timelines, starts + work["duration"], busy_until)
            gaps = np.where(before == MISSING, 0, starts - np.minimum(before, starts))
            so_far = running_sum(timelines, gaps, idle) + gaps
            yield work.having({"gap": np.where(before == MISSING, MISSING, gaps), "idle_so_far": so_far})
