"""Spans from formats that list whole calls, such as databases and CSV files."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flatstat._formats.reading import Reading
from flatstat._formats.shared.nesting import nest
from flatstat._formats.shared.topics import TOPICS
from flatstat._io.sort import ExternalSort
from flatstat._model.arrays import MISSING, Ids, Ints
from flatstat._model.batches import Argument, Batch
from flatstat._native._core import complete_events

BACKWARD = TOPICS["negative_duration"]


class Calls(NamedTuple):
    """A bounded chunk of whole calls, in any order. A single id stands for all calls of the chunk."""

    name: Ids | int  # from `Reading.name`
    category: Ids | int  # from `Reading.category`
    track: Ids | int  # from `Reading.track`; the calls of one track nest by time
    start: Ints
    end: Ints
    # Those of `Reading.arguments` that these calls have. A text or a number may be any values, with None where a
    # call has none, and an id is an int64 or `MISSING`.
    arguments: Mapping[Argument, NDArray[Any]] | None = None
    stack: Ids | None = None  # with `shares_stacks`: the track on which each call nests, in place of its own


def spans_of(chunks: Iterable[Calls], reading: Reading, shares_stacks: bool = False) -> Iterator[Batch]:
    """Orders the calls in bounded memory and nests them, which gives their depth, self time and enclosing spans."""
    with ExternalSort() as sort:
        for calls in chunks:
            sort.add(encode_events(calls, reading, shares_stacks))
        threaded = reading.request.threads > 1 and sort.is_large
        yield from nest(sort.blocks(), reading, order_ties=True, carried=["track"] * shares_stacks, threaded=threaded)


def encode_events(calls: Calls, reading: Reading, shares_stacks: bool) -> Ints:
    """With `shares_stacks`, an event is on the track `calls.stack`, and its last column is its own track."""
    given, duration = calls.arguments or {}, calls.end - calls.start
    sound = (calls.end >= calls.start) & (duration >= 0)
    reading.note(BACKWARD, len(sound) - int(np.count_nonzero(sound)))

    def column(values: Any, dtype: type) -> NDArray[Any]:
        return np.broadcast_to(np.asarray(values, dtype), len(sound))

    extra: list[Any] = [_encode(each, given[each], reading) if each in given else MISSING for each in reading.arguments]
    extra += [calls.track] * shares_stacks
    ids = (calls.name, calls.category, calls.stack if shares_stacks else calls.track)
    names, categories, tracks = (column(each, np.int32) for each in ids)
    events = complete_events(names, categories, tracks, calls.start, duration, [column(e, np.int64) for e in extra])
    return events if sound.all() else events[sound]


def _encode(argument: Argument, values: NDArray[Any], reading: Reading) -> Ints:
    import pandas as pd

    if argument.form == "text":
        codes, distinct = pd.factorize(values)
        ids = [reading.value(value) for value in distinct.tolist()]
        return np.array([*ids, MISSING], np.int64)[codes]
    if argument.form == "number":
        numbers = np.asarray(pd.to_numeric(values, errors="coerce"), np.float64)
        return np.where(np.isfinite(numbers), (numbers + 0.0).view(np.int64), MISSING)
    return values
