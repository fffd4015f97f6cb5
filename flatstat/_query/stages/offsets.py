"""Adds the column `offset`: how long after its rank's earliest span each span starts."""

from collections.abc import Iterable, Iterator

import numpy as np

from flatstat._model.batches import Batch
from flatstat._query.stages.context import Context, parts_of


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    origins = np.array([extent.first for extent in context.extents], np.int64)
    return (batch.having({"offset": batch["start"] - origins[parts_of(batch)]}) for batch in batches)
