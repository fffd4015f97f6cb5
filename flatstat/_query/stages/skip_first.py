"""--skip-first: leaves out the earliest calls of each name, category and rank, though spans come in any order."""

from collections.abc import Iterable, Iterator

import numpy as np

from flatstat._model.arrays import MISSING, Ids, grown
from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.names import OTHER
from flatstat._model.notices import Topic
from flatstat._native._core import Groups, running_max, running_sum
from flatstat._query.stages.context import Context
from flatstat._query.stages.sorting import BatchSort

SKIPPED = Topic("skipped_first", "--skip-first left out {n} {call|calls}")


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    """A call that starts after the first `count` to come of its group goes on. The others wait on disk to be sorted."""
    count, groups = context.vocabulary.selection.skip_first, Groups(3)
    counts, latest = np.empty((2, 0), np.int64)  # by group: its calls, and the last start among the first ones

    def group_of(batch: Batch) -> Ids:
        names = batch.vocabulary.identities[batch["name"]]
        return groups.look_up([names, batch["category"], batch.track_ids("part")])[0]

    with BatchSort() as sort:
        for batch in batches:
            _check_names(batch, context)
            ids = group_of(batch)
            counts, latest = grown(counts, len(groups), 0), grown(latest, len(groups), MISSING)
            is_among_first = running_sum(ids, np.ones(len(ids), np.int64), counts) < count
            running_max(ids, np.where(is_among_first, batch["start"], MISSING), latest)
            is_early = batch["start"] <= latest[ids]
            sort.put(batch["start"][is_early], batch.take(is_early))
            yield batch.take(~is_early)
        seen = np.zeros(len(groups), np.int64)
        for _, batch in sort.in_whole_ties(lambda batch: -batch["duration"]):
            is_skipped = running_sum(group_of(batch), np.ones(len(batch), np.int64), seen) < count
            context.note(SKIPPED, batch.take(is_skipped))
            yield batch.take(~is_skipped)


def _check_names(batch: Batch, context: Context) -> None:
    """Refuses calls whose names the vocabulary has given up, since nothing tells which of them are the first."""
    vocabulary = context.vocabulary
    if vocabulary.cutoff is not None:
        names = np.unique(batch["name"][vocabulary.kept(batch)]).tolist()
        if any(vocabulary.names[name].shown == OTHER for name in names):
            raise FlatstatError(
                "--skip-first must tell all names apart, and there are more than a million, which is the limit; "
                "merge names with --rename '\\d+=N' or --names base, or raise --max-names above their number"
            )
