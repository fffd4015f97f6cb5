"""The definitions of an OTF2 archive: its global ones, and how the ids and the clock of a location map to those."""

import functools
import os
import re
from collections import Counter
from typing import NamedTuple

from flatstat._formats.otf2.records import UNDEFINED, Anchor, Record, definitions_in
from flatstat._formats.shared.protobuf import signed
from flatstat._model.errors import FlatstatError

MAX_DEFINITIONS = 1 << 24

# The types of global definitions, and of those of a location.
_CLOCK, _STRING, _ATTRIBUTE, _LOCATION_GROUP, _LOCATION, _REGION, _GROUP = 5, 10, 11, 13, 14, 15, 18
_COMMUNICATOR, _PARAMETER, _CONTEXT = 22, 23, 34
_MAPPING, _CLOCK_OFFSET = 5, 6
_ACCELERATOR = 2  # as the type of a location, and of a group of them
_ALL_RANKS, _SELF, _MPI = 4, 6, 4  # two types of groups, and a paradigm


class Location(NamedTuple):
    name: int
    is_gpu: bool
    events: int
    group: int


class LocationGroup(NamedTuple):
    name: int
    is_gpu: bool
    creator: int


class Region(NamedTuple):
    name: int
    role: int
    paradigm: int


class Definitions:
    """Each table is by global id, and a name in it is the id of a string."""

    def __init__(self, path: str, name: str, anchor: Anchor) -> None:
        self.ticks_per_second = self.first_tick = 0
        self.strings: dict[int, str] = {}
        self.attributes: dict[int, int] = {}
        self.parameters: dict[int, int] = {}
        self.contexts: dict[int, int] = {}  # their regions
        self.regions: dict[int, Region] = {}
        self.locations: dict[int, Location] = {}
        self.groups: dict[int, LocationGroup] = {}
        self._communicators: dict[int, tuple[int, int]] = {}  # the name and the group
        self._groups_of_one: set[int] = set()
        self._main_locations: list[int] = []  # by MPI rank
        for count, (sort, record) in enumerate(definitions_in(path, name, anchor)):
            if count == MAX_DEFINITIONS:
                raise FlatstatError(f"{name}: more than {MAX_DEFINITIONS:,} definitions, which is the limit")
            self._add(sort, record)
        if self.ticks_per_second in (0, UNDEFINED):
            raise FlatstatError(f"{name}: these definitions of an OTF2 archive do not say how fast its clock is")

    def _add(self, sort: int, record: Record) -> None:
        key = record.number()
        if sort == _STRING:
            self.strings[key] = record.text()
        elif sort == _CLOCK:
            self.ticks_per_second, self.first_tick = key, record.number() % UNDEFINED
        elif sort == _REGION:
            name, _description, _obsolete = record.number(), record.number(), record.fixed()
            record.numbers(4)  # its file, lines and symbol
            self.regions[key] = Region(name, record.fixed(), record.fixed())
        elif sort == _LOCATION:
            self.locations[key] = Location(record.number(), record.fixed() == _ACCELERATOR, *record.numbers(2))
        elif sort == _LOCATION_GROUP:
            self.groups[key] = LocationGroup(record.number(), record.fixed() == _ACCELERATOR, record.numbers(2)[1])
        elif sort == _GROUP:
            _name, _obsolete, members = record.number(), record.fixed(), record.listed(record.number())
            if (kind := record.fixed()) == _SELF:
                self._groups_of_one.add(key)
            elif (kind, record.fixed()) == (_ALL_RANKS, _MPI):
                self._main_locations = members
        elif sort == _COMMUNICATOR:
            self._communicators[key] = record.number(), record.number()
        elif sort in (_ATTRIBUTE, _PARAMETER, _CONTEXT):
            {_ATTRIBUTE: self.attributes, _PARAMETER: self.parameters, _CONTEXT: self.contexts}[sort][key] = (
                record.number()
            )

    def text(self, key: int | None) -> str:
        return "" if key is None else self.strings.get(key, "")

    def process_of(self, location: Location) -> int:
        """The id of a group. A GPU's own group names its process; rocprofv3's does not, but it has only one."""
        group = self.groups.get(location.group)
        if group and group.is_gpu and group.creator in self.groups:
            return group.creator
        return self._processes[0] if group and group.is_gpu and len(self._processes) == 1 else location.group

    @functools.cached_property
    def _processes(self) -> list[int]:
        return [key for key, group in self.groups.items() if not group.is_gpu]

    def ranks(self) -> dict[int, int | None]:
        """By process. Without MPI they go by their order, and a lone one has no number."""
        processes = sorted({self.process_of(location) for location in self.locations.values()})
        mains = ((self.locations.get(key), rank) for rank, key in enumerate(self._main_locations))
        stated = {self.process_of(location): rank for location, rank in mains if location}
        if len(processes) == 1 and not stated:
            return {processes[0]: None}
        others = (process for process in processes if process not in stated)
        return {**stated, **{process: rank for rank, process in enumerate(others, len(self._main_locations))}}

    def device_of(self, location: Location) -> str:
        """Score-P names a stream `CUDA[0:7]`, after its device and itself."""
        number = re.search(r"\[(\d+):|GPU[- ]?(\d+)", self.text(location.name))
        return "" if not location.is_gpu else number[1] or number[2] if number else str(location.group)

    def communicator(self, key: int, process: str) -> str:
        """A text that is the same only for the ranks that share it. Names may be empty or repeat."""
        name, group = self._communicators.get(key, (UNDEFINED, UNDEFINED))
        text = self.text(name)
        text = text if text and self._communicator_names[text] == 1 else f"{text or 'communicator'} ({key})"
        return f"{text} of {process}" if group in self._groups_of_one else text

    @functools.cached_property
    def _communicator_names(self) -> Counter[str]:
        return Counter(self.text(name) for name, _ in self._communicators.values())


def global_definitions(base: str, name: str, anchor: Anchor) -> Definitions:
    """Those of `base`.def. All locations need them, so a process keeps the last ones."""
    path = f"{base}.def"
    status = os.stat(path) if os.path.exists(path) else None
    return _remembered(path, f"{name}.def", anchor, status and (status.st_size, status.st_ctime_ns))


@functools.lru_cache(2)
def _remembered(path: str, name: str, anchor: Anchor, version: object) -> Definitions:
    return Definitions(path, name, anchor)


class LocalDefinitions:
    def __init__(self) -> None:
        self.offsets: list[tuple[int, int]] = []  # of the clock: a time, and the ticks to add then
        self._mappings: dict[int, dict[int, int]] = {}

    def read(self, path: str, name: str, anchor: Anchor) -> None:
        for sort, record in definitions_in(path, name, anchor):
            if sort == _MAPPING:
                mapped, count, has_pairs = record.fixed(), record.number(), record.fixed() == 1
                ids = record.listed(count * (1 + has_pairs))
                self._mappings[mapped] = dict(zip(ids[::2], ids[1::2], strict=False) if has_pairs else enumerate(ids))
            elif sort == _CLOCK_OFFSET:
                self.offsets.append((record.fixed(8), signed(record.number())))

    def global_id(self, sort: int, local_id: int) -> int:
        return self._mappings.get(sort, {}).get(local_id, local_id)
