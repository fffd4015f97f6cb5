"""Counts the device work whose launch the stage `launches` has not found."""

from collections.abc import Iterable, Iterator

from flatstat._model.arrays import MISSING
from flatstat._model.batches import Batch
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.notices import Topic
from flatstat._query.stages.context import Context

UNLAUNCHED = Topic("no_launch", "{n} device {call has|calls have} no known launch, and so no launcher, delay or range")


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    for batch in batches:
        if batch.holds_spans:
            context.note(UNLAUNCHED, batch.take(batch.is_of(DEVICE_KINDS) & (batch["launch_start"] == MISSING)))
        yield batch
