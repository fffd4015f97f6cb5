"""Sorts the spans of many batches in bounded memory."""

from collections.abc import Callable, Generator, Iterator

import numpy as np

from flatstat._io.ahead import ahead
from flatstat._io.behind import Behind
from flatstat._io.sort import ExternalSort
from flatstat._model.arrays import Array, Ints, Mask
from flatstat._model.batches import Batch, concatenated
from flatstat._native._core import columns_of, records_of

_WORTH_A_THREAD = 50_000  # spans


class BatchSort(ExternalSort):
    """Takes batches that all have the same columns, and gives their spans back in the order of a key."""

    def __init__(self, threaded: bool = False) -> None:
        """If `threaded`, the copying, sorting and merging are done on a second core."""
        super().__init__()
        self._threaded, self._behind = threaded, Behind()
        self._count = 0

    def __exit__(self, *exception: object) -> None:
        self._behind.close()
        super().__exit__(*exception)

    def put(self, keys: Ints, batch: Batch, chosen: Mask | None = None) -> None:
        """Takes the `chosen` spans, or else all. The caller must not change the batch afterwards."""
        self._count += len(keys) if chosen is None else int(np.count_nonzero(chosen))
        self._behind.run(lambda: self._put(keys, batch, chosen), self._threaded and self._count > _WORTH_A_THREAD)

    def _put(self, keys: Ints, batch: Batch, chosen: Mask | None) -> None:
        self._vocabulary = batch.vocabulary
        # The widest first leaves no gaps. The order must not depend on that in which a format lists its columns.
        self._names = sorted(batch.columns, key=lambda name: (-batch[name].itemsize, str(name)))
        columns = [keys, *map(batch.__getitem__, self._names)]
        self._types = [column.dtype for column in columns]
        self.add(records_of(columns, np.arange(len(keys)) if chosen is None else np.flatnonzero(chosen)))

    def _batch_of(self, records: Ints) -> tuple[Ints, Batch]:
        parts = columns_of(records, [dtype.itemsize for dtype in self._types])
        keys, *columns = (part.view(dtype) for part, dtype in zip(parts, self._types, strict=True))
        return keys, Batch(self._vocabulary, dict(zip(self._names, columns, strict=True)))

    def in_whole_ties(self, second_key: Callable[[Batch], Array]) -> Iterator[tuple[Ints, Batch]]:
        """Like `batches`, but equal keys are never split among batches, and come in the order of a second key."""

        def ordered(batches: list[Batch]) -> tuple[Ints, Batch]:
            batch = concatenated(batches)
            if ((keys := batch["key"])[1:] == keys[:-1]).any():
                batch = batch.take(np.lexsort((second_key(batch), keys)))
            return keys, batch.having({"key": None})

        held: list[Batch] = []
        for keys, batch in self.batches():
            batch, last = batch.having({"key": keys}), int(keys.searchsorted(keys[-1]))
            if last or (held and held[-1]["key"][-1] != keys[0]):
                yield ordered([*held, batch.take(slice(last))])
                held = []
            held.append(batch.take(slice(last, None)))
        if held:
            yield ordered(held)

    def batches(self) -> Generator[tuple[Ints, Batch]]:
        self._behind.wait()
        return ahead(map(self._batch_of, self.blocks()), self._behind.has_thread, 2)
