"""The base of accumulators that answer a question about each recording, and have no use for rows."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from flatstat._model.arrays import Mask
from flatstat._model.batches import Batch
from flatstat._query.accumulators.base import Accumulator, Measured, state


class Tally(Protocol):
    """What is kept while one recording is read."""

    def add(self, batch: Batch, is_chosen: Mask, /) -> None:
        """`is_chosen` says which spans pass the filters."""


Own = TypeVar("Own", bound=Tally)


@dataclass(eq=False)
class ByRecording(Accumulator, Generic[Own]):
    """Recordings come one after another, so only the current one needs a tally. It must need `WHOLE_RECORDINGS`."""

    _current: tuple[int, Own] | None = state(lambda: None)

    def begin(self) -> Own:
        raise NotImplementedError

    def end(self, tally: Own, /) -> None:
        """Keeps what the answer needs of a recording that is complete, in a form that can be pickled."""
        raise NotImplementedError

    def add(self, spans: Measured, /) -> None:
        if len(batch := spans.batch):
            recording = batch.vocabulary.tracks[batch["track"][0]].recording
            if self._current is None or self._current[0] != recording:
                self.close(0)
                self._current = recording, self.begin()
            self._current[1].add(batch, spans.rows >= 0)

    def close(self, size: int, /) -> None:
        current, self._current = self._current, None
        if current:
            self.end(current[1])
