"""Batches of the samples of counters."""

from collections.abc import Callable, Hashable

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._model.arrays import MISSING, Array, Ints
from flatstat._model.batches import SAMPLE, Batch
from flatstat._model.kinds import Category
from flatstat._native._core import samples_among
from flatstat._query.needs import Demand


def wants_samples(reading: Reading) -> bool:
    return "counter" in reading.selection.kind


def counter_category(reading: Reading, text: str, unit: str) -> int:
    return reading.vocabulary.category(Category(text, "counter", unit=unit))


def for_decoder(reading: Reading) -> Callable[[str], int]:
    """What a native decoder's `read_samples` takes."""

    def category(joined: str) -> int:
        unit, _, text = joined.partition("\0")
        return counter_category(reading, text, unit)

    return category


def without_samples(events: Ints, reading: Reading) -> tuple[Ints, Batch]:
    """The events that can be nested, and a batch of the others."""
    indices, names, categories, tracks, times, bits = samples_among(events).T
    return np.delete(events, indices, 0), samples_of(reading, names, categories, tracks, times, bits.view(np.float64))


def samples_of(reading: Reading, names: Array, categories: Array, tracks: Array, times: Array, values: Array) -> Batch:
    """A sample is a span that takes no time and lies inside no other. So it has all the columns that spans have."""
    size = len(times)
    columns: dict[Hashable, Array] = {
        "start": times.astype(np.int64),
        "duration": np.zeros(size, np.int64),
        "self": np.zeros(size, np.int64),
        "name": names.astype(np.int32),
        "category": categories.astype(np.int32),
        "track": tracks.astype(np.int32),
        "depth": np.zeros(size, np.int16),
        "outermost": np.ones(size, np.bool_),
    }
    if SAMPLE in reading.request.needs:
        columns[SAMPLE] = (values + 0.0).view(np.int64)  # the bits of -0.0 would read as missing
    if Demand.STACKS in reading.request.needs:
        columns["stack"] = columns["track"]
    columns |= {column: np.full(size, MISSING) for column in (*reading.arguments, *reading.enclosing)}
    if reading.wants_paths:
        columns["path"] = reading.vocabulary.paths.roots(columns["name"])
    return reading.batch(columns)
