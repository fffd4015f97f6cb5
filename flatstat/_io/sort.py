"""A stable sort of more records than fit in memory."""

import contextlib
import os
from collections.abc import Generator, Iterator
from typing import IO, Literal, NamedTuple, Self

import numpy as np

from flatstat._io import temporary
from flatstat._model.arrays import Array, Ints
from flatstat._native._core import Packing, return_freed_memory, stable_order

RUN_BYTES = 4 << 20  # a larger run would leave the processor's cache while it is sorted
_HELD_RUNS = 4  # so many stay in memory, and a small input needs no disk
_MANY_RUNS = 256  # from here on they are larger, since each costs memory and time in the merge
READ_AHEAD = 12  # blocks, so that a decoder on another core goes on while a run is sorted and written
_PAGE = 256  # records
_BLOCK = 1 << 15  # records


class _Run(NamedTuple):
    place: Array | int  # its packed records, or their offset in the file
    size: int  # records
    packing: Packing
    page_keys: Ints  # the first key of each page

    def read(self, file: IO[bytes] | None, first: int, records: Ints) -> None:
        """Fills `records` with those from the index `first`."""
        stride = self.packing.stride
        if isinstance(self.place, int) and file:
            packed = np.empty(len(records) * stride + self.packing.slack, np.uint8)
            os.preadv(file.fileno(), [packed.data], self.place + first * stride)
        else:
            packed = np.asarray(self.place)[first * stride :]
        self.packing.unpack(packed, records)


def _in_order(records: Ints) -> Generator[Ints]:
    order = stable_order(records[:, 0])
    for first in range(0, len(order), _BLOCK):
        yield records.take(order[first : first + _BLOCK], axis=0)


class ExternalSort:
    """Sorts the rows of int64 matrices by their first column.

    Sorted runs go to one temporary file without a name, so that nothing is left behind however the process ends.
    """

    def __init__(self) -> None:
        self._buffer: Ints = np.empty((0, 1), np.int64)
        self._filled = 0
        self._file: IO[bytes] | None = None
        self._runs: list[_Run] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # closing retries a write that has already failed
                self._file.close()

    @property
    def is_large(self) -> bool:
        return bool(self._runs)

    def add(self, records: Ints) -> None:
        if not len(self._buffer):
            self._buffer = np.empty((max(1, RUN_BYTES // (8 * records.shape[1])), records.shape[1]), np.int64)
        while len(records):
            if self._filled == len(self._buffer):
                self._spill()
                if len(self._runs) == _MANY_RUNS:
                    self._buffer = np.empty((4 * len(self._buffer), records.shape[1]), np.int64)
            size = min(len(records), len(self._buffer) - self._filled)
            self._buffer[self._filled : self._filled + size], records = records[:size], records[size:]
            self._filled += size

    def blocks(self) -> Generator[Ints]:
        """All records in order, a bounded block at a time. May be called again, but `add` may not."""
        if not self._runs:
            return _in_order(self._buffer[: self._filled])
        if self._filled:
            self._spill()
            self._buffer = self._buffer[:0].copy()
            return_freed_memory()  # the blocks that were read ahead have been freed by now
        return self._merged()

    def _spill(self) -> None:
        records = self._buffer[: self._filled]
        order, packing = stable_order(records[:, 0]), Packing(records)
        place: Array | int
        if len(self._runs) < _HELD_RUNS:
            place = np.pad(packing.pack(records, order), (0, packing.slack))
        else:
            with temporary.writing("sort the events"):
                self._file = self._file or temporary.new_file()
                place = self._file.tell()
                for first in range(0, len(order), _BLOCK):
                    self._file.write(packing.pack(records, order[first : first + _BLOCK]).data)
                self._file.flush()
        self._runs.append(_Run(place, len(records), packing, records[order[::_PAGE], 0]))
        self._filled = 0

    def _merged(self) -> Generator[Ints]:
        """Each round takes all that precedes a boundary page, so that only the runs which overlap it are touched."""
        sizes = np.array([run.size for run in self._runs])
        done, reach = np.zeros((2, len(sizes)), np.int64)  # for each run: what was yielded, and what may be due
        for key, boundary_run, pages in self._boundaries():
            reach = np.minimum(reach + _PAGE * pages, sizes)
            due = np.flatnonzero(done < reach).tolist()
            records = np.empty((int((reach - done).sum()), self._buffer.shape[1]), np.int64)
            filled = 0
            for run in due:
                piece = records[filled : filled + reach[run] - done[run]]
                self._runs[run].read(self._file, int(done[run]), piece)
                # Equal keys come in the order of their runs.
                side: Literal["left", "right"] = "right" if run <= boundary_run else "left"
                size = len(piece) if key is None else int(piece[:, 0].searchsorted(key, side))
                done[run] += size
                filled += size
            yield from _in_order(records[:filled])

    def _boundaries(self) -> Iterator[tuple[int | None, int, Ints]]:
        """The key and run of each boundary page, and how many pages of each run lie between it and the one before."""
        runs = len(self._runs)
        keys = np.concatenate([run.page_keys for run in self._runs])
        order = np.argsort(keys, kind="stable")
        ends = np.cumsum([len(run.page_keys) for run in self._runs])
        step = max(2 * _BLOCK // _PAGE, runs)
        for first in range(0, len(order), step):
            owners = ends.searchsorted(order[first : first + step + 1], "right")
            key = int(keys[order[first + step]]) if len(owners) > step else None
            yield key, int(owners[-1]), np.bincount(owners[:step], minlength=runs)
