"""Keeps batches for later, in bounded memory."""

import contextlib
import functools
import pickle
from collections.abc import Iterator
from typing import IO

import numpy as np

from flatstat._io import sort, temporary
from flatstat._io.ahead import ahead
from flatstat._io.behind import Behind
from flatstat._model.batches import Batch

_PURPOSE = "hold calls until their steps are known"


class Spool(contextlib.ExitStack):
    """Gives the batches back as they came. The first few stay in memory, so a small input needs no disk."""

    def __init__(self, threaded: bool = False) -> None:
        """If `threaded`, the file is written and read on a second core."""
        super().__init__()
        self._threaded, self._behind = threaded, Behind()
        self._held: list[Batch] = []
        self._room = 2 * sort.RUN_BYTES
        self._file: IO[bytes] | None = None
        self._written = 0

    def put(self, batch: Batch) -> None:
        """The caller must not change the batch afterwards."""
        columns = {name: each[:1].copy() if each.strides == (0,) else each for name, each in batch.columns.items()}
        self._room -= sum(column.nbytes for column in columns.values())
        if self._room >= 0 or not self._held:
            self._held.append(batch)
        elif len(batch):
            if not self._file:
                with temporary.writing(_PURPOSE):
                    self._file = temporary.new_file()
                self.callback(_close, self._file)
                self.callback(self._behind.close)
            self._behind.run(functools.partial(_write, (len(batch), columns), self._file), self._threaded)
            self._written += 1

    def batches(self) -> Iterator[Batch]:
        self._behind.wait()
        yield from self._held
        if file := self._file:
            file.seek(0)
            stored = (self._read(file) for _ in range(self._written))
            yield from self.enter_context(contextlib.closing(ahead(stored, self._threaded, 1)))

    def _read(self, file: IO[bytes]) -> Batch:
        size, columns = pickle.load(file)
        whole = {name: each if len(each) == size else np.broadcast_to(each, size) for name, each in columns.items()}
        return Batch(self._held[0].vocabulary, whole)


def _write(content: object, file: IO[bytes]) -> None:
    with temporary.writing(_PURPOSE):
        pickle.dump(content, file, pickle.HIGHEST_PROTOCOL)
        file.flush()


def _close(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing retries a write that has already failed
        file.close()
