"""Batches, which are what every format yields, and the columns that a query can ask them to have."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from flatstat._model.arrays import Array, Ids, Ints, Mask, among
from flatstat._model.kinds import Category, Kind
from flatstat._model.vocabulary import Trait, Vocabulary
from flatstat._native._core import Groups, entries_at


class Argument(NamedTuple):
    """A column of int64 that a format fills from what it recorded of each call, and with `MISSING` otherwise.

    A `text` is the id of a value in the vocabulary, and a `number` the bits of a float64. Their `key` is the
    user's. An `id` has a meaning to flatstat, and each format finds it in its own way.
    """

    form: Literal["text", "number", "id"]
    key: str


class Enclosing(NamedTuple):
    """A column with the name, or an argument, of the nearest enclosing span that has this trait, or `MISSING`."""

    trait: int
    argument: Argument | None = None


CORRELATION = Argument("id", "correlation")  # shared by a launch and the device work that it launched
# Where another thread makes the launches, each operator has an id, and a launch has that of its operator.
OPERATOR_ID, QUEUED_BY = Argument("id", "operator"), Argument("id", "queued by")
MAX_ID = 1 << 42
SAMPLE = Argument("id", "sample")  # of a counter: the bits of a float64

PARENT, WITHIN = Enclosing(Trait.ANY), Enclosing(Trait.WITHIN)
OPERATOR, FRAME = Enclosing(Trait.OPERATOR), Enclosing(Trait.FRAME)  # the launcher is the first, or else the second
# What tells the calls of a collective apart: the ranks that take part, and the call's number among theirs.
GROUP, SEQUENCE = Argument("text", "collective group"), Argument("number", "collective number")
IN_COMMUNICATION = Enclosing(Trait.COMMUNICATION)


class OutOfOrderError(Exception):
    """The batches so far are void, and the recording must be read again with all its events sorted first."""


@dataclass(frozen=True)
class Batch:
    """A bounded number of entries, in no particular order, as columns of equal length.

    Every batch has the columns `name`, `category` and `track`, which hold ids of the vocabulary, and those that
    the query asked for. An entry is either one span or the totals of many calls. Spans also have `start`,
    `duration`, `self`, `depth` and `outermost`. For totals, the column of a metric holds `Moments`. A saved summary
    gives these as `saved values`, and its labels under each key as `("saved", key)`.
    """

    vocabulary: Vocabulary
    columns: Mapping[Hashable, Array]
    saved: Mapping[str, Any] = field(default_factory=dict)  # from a saved summary: its accumulators, by name

    def __getitem__(self, column: Hashable) -> Array:
        return self.columns[column]

    def __len__(self) -> int:
        return len(self["name"])

    @property
    def holds_spans(self) -> bool:
        return "start" in self.columns

    def take(self, chosen: Mask | Ints | slice) -> "Batch":
        """The chosen entries. An index must not be negative."""
        if isinstance(chosen, np.ndarray):
            indices: Array = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen
            distinct = {id(column): column for column in self.columns.values()}  # one array may have two names
            taken = _taken(distinct, indices)
            return Batch(self.vocabulary, {name: taken[id(column)] for name, column in self.columns.items()})
        return Batch(self.vocabulary, {name: column[chosen] for name, column in self.columns.items()})

    def only(self, chosen: Mask) -> "Batch":
        """As `take`, but where all are chosen it makes no copy."""
        return self if chosen.all() else self.take(chosen)

    def having(self, columns: Mapping[Any, Array | None]) -> "Batch":
        """The batch with these columns added or replaced, and without those that are given as None."""
        merged = {**self.columns, **columns}
        return replace(self, columns={name: column for name, column in merged.items() if column is not None})

    def has_trait(self, trait: int) -> Mask:
        traits = self.vocabulary.name_traits[self["name"]] | self.vocabulary.category_traits[self["category"]]
        return (traits & trait).astype(np.bool_)

    def is_of(self, kinds: Collection[Kind | str]) -> Mask:
        """Which entries have a category of one of these kinds."""
        return self.where_category(lambda category: category.kind in kinds)

    def where_category(self, test: Callable[[Category], bool]) -> Mask:
        categories = self.vocabulary.categories[:]
        return among(self["category"], [at for at, category in enumerate(categories) if test(category)])

    def where(self, test: Callable[[int, int], bool]) -> Mask:
        """Which entries pass a test of the ids of their name and category. It is called once for each pair."""
        groups, firsts = Groups(2).look_up([self["name"], self["category"]])
        passed = map(test, self["name"][firsts].tolist(), self["category"][firsts].tolist())
        return np.take(np.fromiter(passed, np.bool_), groups)

    def track_ids(self, attribute: str) -> Ids:
        """Small numbers that are equal where this attribute of the entries' tracks is."""
        groups, values = self.vocabulary.track_groups(attribute)
        return np.broadcast_to(np.int32(0), len(self)) if len(values) == 1 else groups[self["track"]]


def _taken(columns: Mapping[int, Array], indices: Ints) -> dict[int, Array]:
    """Numbers are copied in one native call: numpy would wait for Python's lock again after each column."""
    taken, numbers = {}, {}
    for key, column in columns.items():
        if column.strides == (0,) and len(indices) <= len(column):  # one repeated value takes no memory, and stays so
            taken[key] = column[: len(indices)]
        elif column.dtype.kind in "biuf":
            numbers[key] = column
        else:
            taken[key] = column.take(indices)
    copies = entries_at(list(numbers.values()), indices)
    return taken | {key: copy.view(column.dtype) for (key, column), copy in zip(numbers.items(), copies, strict=True)}


def concatenated(batches: Sequence[Batch]) -> Batch:
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0].columns}
    return Batch(batches[0].vocabulary, columns)
