"""Batches from formats that hold the totals of each call path, and no single calls."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._model.arrays import MISSING, Array, objects
from flatstat._model.batches import Batch
from flatstat._model.kinds import Category, Kind
from flatstat._model.tracks import Track
from flatstat._model.vocabulary import Trait
from flatstat._stats.moments import Moments


class PathTotals(NamedTuple):
    """The moments of all calls along one call path. Times are in nanoseconds, and None is unknown."""

    path: tuple[str, ...]  # from the root; the last item is the name
    component: str
    unit: str  # "ns" for every time
    calls: int | None
    total: float | None
    self_time: float | None = None
    min: float | None = None
    max: float | None = None
    std: float | None = None  # divisor n-1; 0 for one call
    category: str = ""
    kind: Kind = "host"
    rank: int | None = None  # None leaves it to the file's name or position
    process: str = ""
    thread: str = ""
    per_call: bool = True  # False where min and max are not the values of calls, as with stack samples


def batch_of(entries: Sequence[PathTotals], reading: Reading) -> Batch:
    vocabulary = reading.vocabulary
    ids = {text: vocabulary.name(text) for text in dict.fromkeys(text for entry in entries for text in entry.path)}
    paths = [[ids[text] for text in entry.path] for entry in entries]
    identities, traits = vocabulary.identities.array.tolist(), (vocabulary.name_traits.array | Trait.ANY).tolist()
    categories = (Category(each.category, each.kind, component=each.component, unit=each.unit) for each in entries)
    reading.numbers |= {entry.rank or 0: entry.rank for entry in entries}
    is_outermost = (identities[path[-1]] not in map(identities.__getitem__, path[:-1]) for path in paths)
    columns: dict[Hashable, Array] = {
        "name": np.array([path[-1] for path in paths], np.int32),
        "category": np.array(list(map(vocabulary.category, categories)), np.int32),
        "track": np.array([reading.track(Track(e.process, e.thread, part=e.rank or 0)) for e in entries], np.int32),
        "duration": objects(list(map(_duration, entries, is_outermost))),
        "self": objects(list(map(_self_time, entries))),
        "per_call": np.array([entry.per_call for entry in entries], np.bool_),
        "recorded": objects(entries),
    }
    for column in reading.enclosing:
        found = (next((name for name in path[-2::-1] if traits[name] & column.trait), MISSING) for path in paths)
        columns[column] = np.fromiter(found, np.int64)
    if reading.wants_paths:
        columns["path"] = np.full(len(paths), MISSING)
        for depth in range(max(map(len, paths), default=0)):
            deep = [index for index, path in enumerate(paths) if len(path) > depth]
            names = np.array([paths[index][depth] for index in deep])
            columns["path"][deep] = vocabulary.paths.below(columns["path"][deep], names)
    return reading.batch(columns)


def _duration(entry: PathTotals, is_outermost: bool) -> Moments:
    squares = entry.std**2 * (entry.calls - 1) if entry.calls and entry.std is not None else None
    outer_total = entry.total if is_outermost or entry.total is None else 0
    return Moments(entry.calls, entry.total, entry.self_time, outer_total, entry.min, entry.max, squares)


def _self_time(entry: PathTotals) -> Moments:
    """Only the sum of the self times is recorded, so their spread is known only where there was one call."""
    only = entry.self_time if entry.calls == 1 else None
    return Moments(entry.calls, entry.self_time, entry.self_time, None, only, only, None if only is None else 0.0)
