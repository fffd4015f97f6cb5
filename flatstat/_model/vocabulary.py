"""The tables behind the integer ids in a batch."""

import threading
from collections.abc import Hashable
from itertools import repeat
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from flatstat._model.arrays import MISSING, GrowingIds, Ids
from flatstat._model.communication import is_communication
from flatstat._model.errors import FlatstatError
from flatstat._model.kinds import Category, Kind
from flatstat._model.names import NO_NAME, OTHER, Priority
from flatstat._model.paths import Paths
from flatstat._model.records import records
from flatstat._model.steps import NO_STEPS
from flatstat._model.tracks import Track
from flatstat._model.values import Values
from flatstat._model.workloads import Workload
from flatstat._native import _core

MAX_CATEGORIES = 1 << 20
_MAX_TEXTS = 1 << 13
_NAMES_AHEAD = 1 << 10


class Trait:
    """Bits that say what a span is to the spans inside it. A span has those of its name and of its category."""

    LEAF, OVERLAY, FRAME = _core.LEAF, _core.OVERLAY, _core.FRAME  # the nester knows what these mean
    ANY = 1 << 8
    OPERATOR = 1 << 9  # it is neither an API call nor a Python frame, so it is the first choice for a launcher
    WITHIN = 1 << 10  # it matches --within
    STEP = 1 << 11  # it matches --step, and so may be a step, which all threads of its process work for
    START = 1 << 12  # it is the marker of --start
    END = 1 << 13  # it is the marker of --end
    COMMUNICATION = 1 << 14  # it is a collective of MPI, or a range in which PyTorch calls NCCL


_ROLES = {"kernel": Trait.LEAF, "copy": Trait.LEAF, "overlay": Trait.OVERLAY, "api": 0}


class Name(NamedTuple):
    """A call's name, and what the options make of it."""

    shown: str  # after --rename and --names
    original: str | None  # None if this entry stands for many names
    selected: bool = True  # it passes --include and --exclude
    traits: int = 0


_OTHER = Name(OTHER, None)


class Vocabulary:
    """Ids for names, categories, tracks, paths and the values of arguments. Id 0 is the absent name or category."""

    renames = False  # whether a name may be shown differently than it was recorded

    def __init__(self, name_table: _core.NameTable) -> None:
        self.name_table = name_table  # gives out the ids of names, to decoders too; the lists below catch up with it
        self.categories: list[Category] = []
        self.tracks: list[Track] = []
        self.values = Values()
        self.paths = Paths()
        self.steps = NO_STEPS  # those of the recording that is being read, once all are known
        self.workloads: dict[str, Workload] = {}  # by the label that tracks have
        self.category_traits = GrowingIds()
        self._names: list[Name] = []
        self._identities, self._name_traits = GrowingIds(), GrowingIds()
        self._catching_up = threading.Lock()
        self._name_ids: dict[Name, int] = {}  # of those that are not plain
        self._text_ids: dict[str | None, int] = {}  # a cache, since many files repeat the same names
        self._first_shown: dict[str, int] = {}
        self._category_ids: dict[Category, int] = {}
        self._track_ids: dict[Track, int] = {}
        self._track_groups: dict[str, tuple[GrowingIds, dict[Hashable, int]]] = {}
        self.name(NO_NAME)
        self.category(Category("", "host"))

    @property
    def names(self) -> list[Name]:
        if len(self._names) < len(self.name_table):
            self._catch_up()
        return self._names

    @property
    def identities(self) -> GrowingIds:
        """By name: the first name that is shown alike."""
        self._catch_up()
        return self._identities

    @property
    def name_traits(self) -> GrowingIds:
        self._catch_up()
        return self._name_traits

    @property
    def cutoff(self) -> Priority | None:
        """Names of this priority and above have become [other]."""
        return self.name_table.cutoff

    def describe(self, text: str) -> Name:
        """What becomes of a recorded name. A query's vocabulary applies its options here."""
        return Name(text, text)

    def name(self, text: str | None) -> int:
        if (known := self._text_ids.get(text)) is not None:
            return known
        if (index := self.name_table.plain_id(text or NO_NAME)) is None:
            name = self.describe(text or NO_NAME)
            if (index := self._name_ids.get(name)) is None:
                index = self._name_ids[name] = self._catch_up(name)
        if len(self._text_ids) < _MAX_TEXTS:
            self._text_ids[text] = index
        return index

    def _catch_up(self, described: Name | None = None) -> int:
        """Takes in the plain names that have got an id, and then `described`. Gives the id of that."""
        with self._catching_up:
            names, (texts, lost) = self._names, self.name_table.take_news(described is not None)
            index = len(names) + len(texts)
            if index >= (size := self._identities.size):  # a plain name is its own identity, and has no traits
                self._identities.extend(np.arange(size, index + _NAMES_AHEAD, dtype=np.int32))
                self._name_traits.extend(np.zeros(index + _NAMES_AHEAD - size, np.int32))
            if texts:
                plain = iter(records(Name, [(text, text, True, 0) for text in texts if text]))
                names += [next(plain) if text else _OTHER for text in texts]
            for each in lost:
                names[each] = _OTHER
            if described:
                self._identities.array[index] = self._first_shown.setdefault(described.shown, index)
                self._name_traits.array[index] = described.traits
                names.append(described)
        return index

    def with_others_as_one(self, name_ids: Ids) -> Ids:
        """The ids, with -1 for each plain name that has become [other]."""
        is_other = map(is_, map(self.names.__getitem__, name_ids.tolist()), repeat(_OTHER))
        return np.where(np.fromiter(is_other, np.bool_, len(name_ids)), np.int32(-1), name_ids)

    def category(self, category: Category) -> int:
        index = self._category_ids.setdefault(category, len(self.categories))
        if index == len(self.categories):
            if index == MAX_CATEGORIES:
                raise FlatstatError(f"more than {MAX_CATEGORIES:,} distinct categories, which is the limit")
            self.categories.append(category)
            role = Trait.FRAME if category.is_frame else _ROLES.get(category.kind, Trait.OPERATOR)
            self.category_traits.extend([Trait.ANY | role])
        return index

    def kind(self, name_id: int, category_id: int) -> Kind:
        return self.categories[category_id].kind_of(self.recorded(name_id))

    def recorded(self, name_id: int) -> str:
        """A name as it was recorded, as far as that is still known. `MISSING` gives an empty text."""
        return "" if name_id == MISSING else (name := self.names[name_id]).original or name.shown

    def is_communication(self, name_id: int, category_id: int) -> bool:
        return is_communication(self.recorded(name_id), self.kind(name_id, category_id))

    def track(self, track: Track) -> int:
        index = self._track_ids.setdefault(track, len(self.tracks))
        if index == len(self.tracks):
            self.tracks.append(track)
        return index

    def track_groups(self, attribute: str) -> tuple[GrowingIds, dict[Any, int]]:
        """A number for each track, which is the same where `attribute` is, and the number of each of its values."""
        groups, known = self._track_groups.setdefault(attribute, (GrowingIds(), {}))
        groups.extend([known.setdefault(getattr(track, attribute), len(known)) for track in self.tracks[groups.size :]])
        return groups, known

    def native_traits(self) -> tuple[Ids, Ids, Ids]:
        return self.identities.array, self.name_traits.array, self.category_traits.array
