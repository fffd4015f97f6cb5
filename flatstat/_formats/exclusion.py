"""The calls that a file does not contribute, because another input holds them too."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import Array, Ids, Ints, Mask
from flatstat._model.batches import Batch
from flatstat._native._core import Groups
from flatstat._stats import hashing


class Stream(NamedTuple):
    """Identifies the calls of one process and category in a file, in any pass and under any options."""

    part: int | str  # the guid of its recording where the format has one, else `Track.part`
    process: str
    category: str
    kind: str

    def hash(self) -> int:
        return hashing.of_text(repr(self))


def index_streams(batch: Batch) -> tuple[Ids, list[Stream]]:
    """Returns an index for each span, and the stream at each index. The batch must have been read with its tracks."""
    indices, first_indices = Groups(2).look_up([batch["track"], batch["category"]])
    tracks = map(batch.vocabulary.tracks.__getitem__, batch["track"][first_indices].tolist())
    categories = map(batch.vocabulary.categories.__getitem__, batch["category"][first_indices].tolist())
    pairs = zip(tracks, categories, strict=True)
    return indices, [
        Stream(track.guid or track.part, track.process, category.text, category.kind) for track, category in pairs
    ]


def hash_calls(stream_hashes: Ints, starts: Array, durations: Array) -> Ints:
    return hashing.of_columns(stream_hashes, starts, durations)


@dataclass(frozen=True, eq=False)
class Exclusion:
    streams: frozenset[Stream] = frozenset()  # excluded whole
    call_hashes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # sorted
    is_held_total: Callable[[str, str], bool] | None = None  # for a file of totals; takes the component and the name
    holder_path: str | None = None  # of the file to whose recording the remaining calls belong

    def find_excluded(self, batch: Batch) -> Mask:
        if self.is_held_total:
            return np.array(
                [self.is_held_total(entry.component, entry.path[-1]) for entry in batch["recorded"]], np.bool_
            )
        indices, streams = index_streams(batch)
        is_excluded = np.array([stream in self.streams for stream in streams], np.bool_)[indices]
        if len(self.call_hashes):
            stream_hashes = np.array([stream.hash() for stream in streams], np.int64)[indices]
            hashes = hash_calls(stream_hashes, batch["start"], batch["duration"])
            is_excluded |= self.call_hashes.take(self.call_hashes.searchsorted(hashes), mode="clip") == hashes
        return is_excluded
