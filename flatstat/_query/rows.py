"""What identifies a row while it is accumulated, and what becomes of that in the finished table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import chain, compress, starmap
from operator import itemgetter
from typing import Any, NamedTuple

from flatstat._model.names import OTHER, Priority, names_past
from flatstat._model.paths import MAX_DEPTH, OVERLAYS, CallPath, folded
from flatstat._model.records import columns_of, records
from flatstat._model.tracks import Rank
from flatstat._query import fields


class RowKey(NamedTuple):
    """Kinds stay apart to the end, because shares are worked out for each side. Components and units always do."""

    labels: tuple[Any, ...]  # one for each key of --by
    kind: str
    component: str
    unit: str

    def without_kind(self) -> "RowKey":
        return RowKey(self.labels, "", self.component, self.unit)


def _labels_at(keys: list[RowKey], at: int) -> list[Any]:
    return list(map(itemgetter(at), map(itemgetter(0), keys)))


def _named_columns(by: tuple[str, ...], keys: list[RowKey], but: str = "") -> list[tuple[str, list[Any]]]:
    """Each key that holds names, with the labels under it."""
    return [(name, _labels_at(keys, at)) for at, name in enumerate(by) if name != but and fields.key(name).with_names]


def _names_among(key: str, labels: list[Any]) -> Iterator[str]:
    return chain.from_iterable(labels) if fields.key(key).type is tuple else filter(None, labels)


def _relabelled(key: str, labels: list[Any], new_names: Mapping[str, str]) -> list[Any]:
    if not (new_names and fields.key(key).with_names):
        return labels
    if fields.key(key).type is tuple:
        return [tuple(map(new_names.get, path, path)) for path in labels]
    return list(map(new_names.get, labels, labels))


def names_in(by: tuple[str, ...], keys: list[RowKey], but: str = "") -> dict[str, None]:
    """The names among the labels of these rows, except those under the key `but`.

    Unlike a set, a dict keeps them in the order in which they lie in memory, and so is quick to go through.
    """
    return dict.fromkeys(chain.from_iterable(starmap(_names_among, _named_columns(by, keys, but))))


def holding(by: tuple[str, ...], keys: list[RowKey], names: Set[str]) -> list[int]:
    """The rows that have one of these names among their labels."""
    rows: set[int] = set()
    for key, labels in _named_columns(by, keys) if names else ():
        are_paths = fields.key(key).type is tuple
        found = (not names.isdisjoint(path) for path in labels) if are_paths else map(names.__contains__, labels)
        rows.update(compress(range(len(keys)), found))
    return sorted(rows)


def renamed(by: tuple[str, ...], keys: list[RowKey], new_names: Mapping[str, str]) -> list[RowKey]:
    keys, rows = list(keys), holding(by, keys, new_names.keys())
    chosen = list(map(keys.__getitem__, rows))
    labels = zip(*(_relabelled(name, _labels_at(chosen, at), new_names) for at, name in enumerate(by)), strict=True)
    fresh = records(RowKey, zip(labels, *columns_of(RowKey, chosen)[1:], strict=True))
    for row, changed in zip(rows, fresh, strict=True):
        keys[row] = changed
    return keys


def paths_in(by: tuple[str, ...], keys: list[RowKey]) -> set[CallPath]:
    return {key.labels[by.index("path")] for key in keys} if "path" in by else set()


def _with_label(key: RowKey, at: int, label: object) -> RowKey:
    return RowKey((*key.labels[:at], label, *key.labels[at + 1 :]), *key[1:])


def setting_overlays_apart(by: tuple[str, ...]) -> Callable[[RowKey], RowKey]:
    """A function that puts overlays under a root of their own. A mirrored range has the path of the range itself."""
    at = by.index("path")
    return lambda key: _with_label(key, at, (OVERLAYS, *key.labels[at])) if key.kind == "overlay" else key


def with_paths_folded(by: tuple[str, ...], keys: list[RowKey], depth: int) -> list[RowKey]:
    """The keys with [other] for the part of a path below `depth`."""
    if "path" not in by:
        return keys
    keys, at = list(keys), by.index("path")
    for row, (labels, kind, component, unit) in enumerate(keys):
        if len(path := labels[at]) > depth and (len(path) > depth + 1 or path[-1] != OTHER):
            labels = (*labels[:at], folded(path, depth), *labels[at + 1 :])
            keys[row] = tuple.__new__(RowKey, (labels, kind, component, unit))  # as in `records`
    return keys


def with_names_folded(
    by: tuple[str, ...], keys: list[RowKey], names: Iterable[str], cutoff: Priority | None
) -> list[RowKey]:
    """The keys with [other] for those of their `names` that are past the cutoff."""
    new_names = dict.fromkeys(names_past(names, cutoff) if cutoff else (), OTHER)
    new_names.pop(OTHER, None)
    return renamed(by, keys, new_names) if new_names else keys


def limited(by: tuple[str, ...], keys: list[RowKey], cutoff: Priority | None, depth: int) -> list[RowKey]:
    keys = with_paths_folded(by, keys, depth)
    return with_names_folded(by, keys, names_in(by, keys), cutoff) if cutoff else keys


class Finishing(NamedTuple):
    """Gives a row its key in the finished table, where ranks are numbers and kinds are together."""

    by: tuple[str, ...]
    numbers: Mapping[Rank, int]
    cutoff: Priority | None
    depth: int = MAX_DEPTH

    def __call__(self, keys: list[RowKey]) -> list[RowKey]:
        keys = limited(self.by, keys, self.cutoff, self.depth)
        if "rank" in self.by:
            at = self.by.index("rank")
            keys = [_with_label(key, at, self.numbers[key.labels[at]]) for key in keys]
        return records(RowKey, [(labels, "", component, unit) for labels, _, component, unit in keys])
