"""Spans from formats in which a thread has several stacks, whose calls overlap without nesting."""

from collections.abc import Iterable, Iterator

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls, encode_events
from flatstat._formats.shared.nesting import nest
from flatstat._formats.shared.topics import report
from flatstat._io.sort import ExternalSort
from flatstat._model.arrays import GrowingIds, Ints
from flatstat._model.batches import Batch
from flatstat._native._core import Nester, complete_events

_DROPPED_EVENTS = ("too_deep", "invalid_events", "untimed")


def nest_with_thread_self(chunks: Iterable[Calls], reading: Reading) -> Iterator[Batch]:
    """As `spans_of`, but each instant of a thread is self time of only one call, whatever its stack.

    The calls are nested twice: by thread for their self times, and then by track for their depth and ancestors.
    """
    thread_ids, first_tracks = GrowingIds(), dict[object, int]()
    with ExternalSort() as by_track:
        with ExternalSort() as by_thread:
            for calls in chunks:
                for index, track in enumerate(reading.tracks[thread_ids.size :], thread_ids.size):
                    thread = (track.process, track.thread) if track.thread else index
                    thread_ids.extend([first_tracks.setdefault(thread, index)])
                by_thread.add(encode_events(calls._replace(stack=thread_ids[np.asarray(calls.track)]), reading, True))
            for events in _append_self_times(by_thread.blocks(), reading):
                by_track.add(events)
        yield from nest(by_track.blocks(), reading, order_ties=True, carried=["self"])


def _append_self_times(blocks: Iterable[Ints], reading: Reading) -> Iterator[Ints]:
    """Moves each event to the track in its last column, and replaces that column with its self time."""
    nester = Nester(len(reading.arguments) + 1, [], None, True)

    def take_events() -> Ints:
        spans, (*arguments, tracks) = nester.take()
        ids = spans["name"], spans["category"], tracks.astype(np.int32)
        return complete_events(*ids, spans["start"], spans["duration"], [*arguments, spans["self"]])

    for block in blocks:
        nester.feed(block, reading.vocabulary.native_traits())
        yield take_events()
    nester.finish(reading.vocabulary.native_traits())
    yield take_events()
    report({code: count for code, count in nester.counts().items() if code in _DROPPED_EVENTS}, reading)
