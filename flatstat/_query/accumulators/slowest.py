"""The few calls of each row with the greatest values, and where to find them in the trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple, Self

import numpy as np

from flatstat._model.arrays import Array, Ids, Ints
from flatstat._model.lazy import Lazy
from flatstat._model.options import Options
from flatstat._model.profile import Call
from flatstat._model.tracks import Rank, Track
from flatstat._native._core import RealSlowest, WholeSlowest
from flatstat._query.accumulators.base import Accumulator, Draft, Measured, state
from flatstat._query.needs import Demand

_Place = tuple[str, Rank, str]  # the file, the rank and the thread
_LEAST_WAITING = 1 << 14  # calls, before they are thinned out


class _Calls(NamedTuple):
    """Columns of equal length."""

    rows: Ids
    values: Array
    starts: Ints
    places: Array  # indices into `known`
    known: Sequence[_Place]


_NO_CALLS = _Calls(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), ())


def _ranked(labels: Sequence[Any]) -> Ints:
    """Numbers that are in the order of the labels."""
    numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
    return np.array([numbers[label] for label in labels], np.int64)


def _slowest(pieces: Sequence[_Calls], count: int) -> _Calls:
    """At most `count` calls of each row, in order of row. Ties go by file, rank, start and thread."""
    rows, values, starts = (np.concatenate([piece[at] for piece in pieces]) for at in range(3))
    firsts = np.cumsum([0, *(len(piece.known) for piece in pieces)])
    places = np.concatenate([piece.places + first for piece, first in zip(pieces, firsts, strict=False)])
    known = [place for piece in pieces for place in piece.known]
    ranks, threads = _ranked([each[:2] for each in known]), _ranked([each[2] for each in known])
    order = np.lexsort((threads[places], starts, ranks[places], -values, rows))
    turns = np.arange(len(order)) - rows[order].searchsorted(rows[order])
    kept = order[(turns < count) & (rows[order] >= 0)]
    used, places = np.unique(places[kept], return_inverse=True)
    return _Calls(rows[kept], values[kept], starts[kept], places, [known[at] for at in used.tolist()])


@dataclass(eq=False)
class SlowestCalls(Accumulator):
    name = "slowest"
    needs = (Demand.TRACKS,)
    count: int = 0
    _pieces: list[_Calls] = state(list)  # the first is in order of row, and has at most `count` calls of each
    _native: WholeSlowest | None = state(lambda: None)  # has the calls of the file that is being read
    _file: str = state(str)
    _tracks: Sequence[Track] = state(tuple)

    @classmethod
    def for_profile(cls, options: Options) -> Self | None:
        return cls(options.slowest) if options.slowest else None

    def add(self, spans: Measured, /) -> None:
        batch, rows, values = spans.batch, spans.rows, spans.values
        if not len(batch):
            return
        tracks = batch.vocabulary.tracks
        # Each file starts afresh, or a tie would go to whichever is read first.
        if (file := tracks[batch["track"][0]].file) != self._file or tracks is not self._tracks:
            self._end_file()
            self._file, self._tracks = file, tracks
        self._native = self._native or (RealSlowest if values.dtype.kind == "f" else WholeSlowest)(self.count)
        self._native.add(rows, values, batch["start"], batch["track"])

    def _end_file(self) -> None:
        if self._native:
            rows, values, starts, ids = self._native.calls()
            used, places = np.unique(ids, return_inverse=True)
            known = [(each.file, each.rank, each.thread_label) for each in map(self._tracks.__getitem__, used.tolist())]
            self._put(_Calls(rows, values, starts, places, known))
        self._native, self._tracks = None, ()

    def _put(self, calls: _Calls) -> None:
        self._pieces.append(calls)
        kept, *waiting = (len(piece.rows) + len(piece.known) + 1 for piece in self._pieces)
        if sum(waiting) > max(kept, _LEAST_WAITING):
            self._thin_out()

    def _thin_out(self) -> None:
        self._pieces = [_slowest(self._pieces, self.count)]

    def merge(self, rows: Ids, other: Self, /) -> None:
        for calls in other._pieces:
            self._pieces = self._pieces or [_NO_CALLS]
            self._put(calls._replace(rows=rows[calls.rows]))

    def close(self, size: int, /) -> None:
        self._end_file()
        if len(self._pieces) > 1:
            self._thin_out()

    def present(self, draft: Draft, /) -> None:
        calls = self._pieces[0] if self._pieces else _NO_CALLS
        bounds = calls.rows.searchsorted(np.arange(len(draft.keys) + 1)).tolist()
        columns = {"first": bounds[:-1], "end": bounds[1:], "scale": draft.scales}
        draft.details["slowest"] = Lazy(columns, partial(starmap, partial(_listed, calls, draft.numbers)))


def _listed(calls: _Calls, numbers: Mapping[Rank, int], first: int, end: int, scale: int) -> tuple[Call, ...]:
    """The calls from `first` up to `end`, the slowest first."""
    cells = zip(*(column[first:end].tolist() for column in (calls.values, calls.starts, calls.places)), strict=True)
    found = sorted((-value, *calls.known[at][:2], start, calls.known[at][2]) for value, start, at in cells)
    return tuple(Call(-value / scale, start, file, numbers[rank], thread) for value, file, rank, start, thread in found)
