"""Leaves out the spans of other names than a query's `Only` has, before the later stages spend time on them."""

from collections.abc import Iterable, Iterator

from flatstat._model.arrays import MISSING
from flatstat._model.batches import OPERATOR_ID, Batch
from flatstat._model.vocabulary import Trait
from flatstat._query import stages
from flatstat._query.named import Named
from flatstat._query.needs import Only
from flatstat._query.stages.context import Context


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    """What a wanted span may be tied to stays: steps, and for device work the launches and their operators.

    It runs again once the launches have been tied, and then lets those go too.
    """
    if stages.GAPS in context.needs or stages.DEVICE_TIME in context.needs:  # these add up the work of all names
        yield from batches
        return
    only = next(need for need in context.needs if isinstance(need, Only))
    named = Named(only.names)
    for batch in batches:
        stays = named.among(batch) | batch.has_trait(Trait.STEP)
        if only.has_device_work and "launch_start" not in batch.columns:
            stays |= batch.is_of(["api"])
        if OPERATOR_ID in batch.columns:
            stays |= batch[OPERATOR_ID] != MISSING
        yield batch.take(stays)
