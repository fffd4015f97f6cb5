"""Shows every batch to the vocabulary's `Presence`, before any other stage leaves spans out."""

from collections.abc import Iterable, Iterator

from flatstat._model.batches import Batch
from flatstat._query.stages.context import Context


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    for batch in batches:
        context.vocabulary.presence.meet(batch)
        yield batch
