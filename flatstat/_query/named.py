"""Picks the entries of a few names out of batches."""

from collections.abc import Collection

import numpy as np

from flatstat._model.arrays import GrowingIds, Mask
from flatstat._model.batches import Batch


class Named:
    """Serves the batches of one vocabulary, and tests each of its names once."""

    def __init__(self, names: Collection[str]) -> None:
        self._names, self._is_wanted = names, GrowingIds()

    def among(self, batch: Batch) -> Mask:
        fresh = (name.shown for name in batch.vocabulary.names[self._is_wanted.size :])
        self._is_wanted.extend([name in self._names for name in fresh])
        return self._is_wanted[batch["name"]].astype(np.bool_)
