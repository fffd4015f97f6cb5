"""Adds the column `device_time`: for a host span, the summed durations of the work launched by it or inside it.

Each piece of work leaves a credit at the site of its launch. Host spans and credits are sorted by time together, so
that a span's value is the sum of the credits of its stack from itself up to its end. A step has the work that is in
it, whichever thread launched that.
"""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from flatstat._model.arrays import MISSING, Array, Ints
from flatstat._model.batches import Batch, concatenated
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._query.stages.context import Context
from flatstat._query.stages.sites import LAUNCH_SITE, OPERATOR_SITE, OWN_SITE
from flatstat._query.stages.sorting import BatchSort

_SUMS = ("device_time", "launched")  # the second counts the work, since work of length 0 still gives a span a value


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    steps: list[Batch] = []
    by_step = np.zeros((2, 1), np.int64)
    with BatchSort() as sort:
        for sited in batches:
            is_work, is_step = sited.is_of(DEVICE_KINDS), sited["is_step"]
            zeros = {name: np.zeros(len(sited), np.int64) for name in _SUMS}
            batch = sited.having({**dict.fromkeys((*LAUNCH_SITE, *OPERATOR_SITE)), **zeros})
            is_host = ~is_work & ~is_step & ~batch.is_of(["overlay"])
            waits = is_host & context.vocabulary.kept(batch, or_sampled=True)
            sort.put(batch["start"][waits], batch.take(waits))
            for site in LAUNCH_SITE, OPERATOR_SITE:
                has_site = is_work & (sited[site.start] != MISSING)
                credits = batch.take(has_site)
                columns: dict[Hashable, Array] = {"device_time": credits["duration"]}
                columns["launched"] = np.ones(len(credits), np.int64)
                for own, name in zip(OWN_SITE, site, strict=True):
                    columns[own] = sited[name][has_site].astype(credits[own].dtype)
                sort.put(columns["start"], credits.having(columns))
            if len(context.vocabulary.steps) > by_step.shape[1] and (batch["step"] >= 0).any():
                by_step = np.zeros((2, len(context.vocabulary.steps)), np.int64)
            np.add.at(by_step[0], batch["step"][is_work], batch["duration"][is_work])
            np.add.at(by_step[1], batch["step"][is_work], 1)
            steps += [batch.take(is_step)] * bool(is_step.any())
            yield _finished(batch.take(~waits & ~is_step))
        yield from map(_finished, _summed(sort.in_whole_ties(lambda batch: 2 * batch["order"] + batch["launched"])))
    for batch in steps:
        yield _finished(batch.having(dict(zip(_SUMS, by_step[:, batch["step"]], strict=True))))


def _summed(blocks: Iterable[tuple[Ints, Batch]]) -> Iterator[Batch]:
    """The spans among the blocks, each with its sums. Those that outlast a block are carried to the next."""
    carried: Batch | None = None
    for starts, block in blocks:
        size, is_credit = len(block), block["launched"] > 0
        spans, firsts = block.take(~is_credit), np.flatnonzero(~is_credit)
        lasts = starts.searchsorted(spans["start"] + spans["duration"])
        # A span of length 0 holds no time, but its own credits follow it directly.
        own_ends = np.flatnonzero(np.append(block["order"][1:] != block["order"][:-1], True)) + 1
        lasts = np.maximum(lasts, own_ends[own_ends.searchsorted(firsts, "right")])
        if carried is not None:
            firsts = np.append(np.zeros(len(carried), np.int64), firsts)
            lasts = np.append(starts.searchsorted(carried["start"] + carried["duration"]), lasts)
            spans = concatenated([carried, spans])
        # With the credits ordered by stack and position, those of each span are one stretch.
        positions = np.flatnonzero(is_credit)
        positions = positions[np.argsort(block["stack"][positions], kind="stable")]
        keys = block["stack"][positions].astype(np.int64) * (size + 1) + positions
        lows, highs = (keys.searchsorted(spans["stack"].astype(np.int64) * (size + 1) + at) for at in (firsts, lasts))
        for name in _SUMS:
            sums = np.append(0, np.cumsum(block[name][positions]))
            spans[name][:] += sums[highs] - sums[lows]
        is_open = spans["start"] + spans["duration"] > starts[-1]
        carried = spans.take(is_open)
        yield spans.take(~is_open)
    if carried is not None:
        yield carried


def _finished(batch: Batch) -> Batch:
    values = np.where(batch["launched"] > 0, batch["device_time"], MISSING)
    return batch.having({"device_time": values, "launched": None, "stack": None, "order": None})
