"""--within: keeps the calls that have a matching span around them, or around their launch."""

from collections.abc import Iterable, Iterator

from flatstat._model.arrays import MISSING
from flatstat._model.batches import WITHIN, Batch
from flatstat._query.stages.context import Context


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    return (batch.only(batch[WITHIN] != MISSING) for batch in batches)
