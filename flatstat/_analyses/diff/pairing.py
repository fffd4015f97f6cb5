"""Which rows of several profiles stand for the same thing."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from flatstat._model.kinds import side_of
from flatstat._model.names import kernel_name
from flatstat._model.notices import Notices, Topic
from flatstat._model.profile import VALUE_COLUMNS, Detail, Distribution, FlatProfile, Row, percentile_column
from flatstat._model.units import NANOSECONDS

ACROSS_CATEGORIES = Topic(
    "paired_across_categories", "{n} {row was|rows were} paired by name and kind, since the categories differ"
)
ACROSS_LOCATIONS = Topic(
    "paired_across_places", "{n} {row was|rows were} paired although the line number or address in the name differs"
)
# As in `model.py(12): forward`, `run() [main.cpp:12]` and `<built-in method add of type object at 0x7f12>`.
_LOCATION = re.compile(r"(?<=\.py)\(\d+\)(?=:)|(\.\w+):\d+(?=[])])| at 0x[0-9a-f]+(?=>)")


class Entry(NamedTuple):
    """One row of one run, with its times in the comparison's unit."""

    row: Row
    detail: Detail
    factor: float  # by which the row's times were multiplied
    is_older: bool  # it comes from an older summary, in which an overlay has the kind `range` or `host`

    @property
    def side(self) -> str:
        """A row that mixes overlays with work goes with the work, and one that mixes host and device with the host."""
        sides = set(map(side_of, self.detail.kinds))
        return next((side for side in ("host", "device", "overlay", "counter") if side in sides), "device")

    def distribution(self) -> Distribution | None:
        found = self.detail.distribution()
        return found if found is None or self.factor == 1 else Distribution(found.values * self.factor, found.counts)


Line = list[Entry | None]  # one row in every run
_Identity = Callable[[Entry], Hashable]


def pair(profiles: Sequence[FlatProfile], keys: Sequence[str], time_unit: str, notices: Notices) -> list[Line]:
    """Every row of every profile stands in exactly one line."""
    identities = _identities(keys)
    lines: list[Line] = []
    for position, profile in enumerate(profiles):
        waiting = dict(enumerate(_entries(profile, time_unit)))
        vacant = {index: first(line) for index, line in enumerate(lines)}
        for identity, topic in identities:
            if not (waiting and vacant):
                break
            rows, candidates = _unique(waiting.items(), identity), _unique(vacant.items(), identity)
            for key in rows.keys() & candidates.keys():
                lines[candidates[key]][position] = waiting.pop(rows[key])
                del vacant[candidates[key]]
                if topic and sum(map(bool, lines[candidates[key]])) == 2:  # counts each line once
                    notices.add(topic)
        lines += ([entry if run == position else None for run in range(len(profiles))] for entry in waiting.values())
    return lines


def first(line: Iterable[Entry | None]) -> Entry:
    return next(entry for entry in line if entry)


def side_of_line(line: Line) -> str:
    """What one run knows to be an overlay is one, whatever an older summary calls it."""
    return "overlay" if any(entry.side == "overlay" for entry in line if entry) else first(line).side


def _identities(keys: Sequence[str]) -> list[tuple[_Identity, Topic | None]]:
    """Ever looser ways to tell rows apart. Each is tried on the rows that those before it left over."""
    plain = cache(lambda name: "".join(kernel_name(name).split()))  # demanglers differ in their spaces

    def exact(entry: Entry) -> Hashable:
        return entry.row["unit"], entry.detail.path, *(entry.row[key] for key in keys)

    def loose(entry: Entry, *ignored: str) -> Hashable:
        row = entry.row
        return row["unit"], *(plain(row[key]) if key == "name" else row[key] for key in keys if key not in ignored)

    def without_location(entry: Entry) -> Hashable:
        return _LOCATION.sub(r"\1", entry.row["name"]), loose(entry, "name")

    def as_overlay(*ignored: str) -> _Identity:
        def identity(entry: Entry) -> Hashable:
            may_be_one = entry.side == "overlay" or (entry.is_older and entry.detail.kinds <= {"range", "host"})
            return loose(entry, *ignored) if may_be_one else object()

        return identity

    identities: list[tuple[_Identity, Topic | None]] = [(exact, None), (loose, None)]
    if "kind" in keys and {"name", "category"} & set(keys):
        identities.append((as_overlay("kind"), None))
    if "name" in keys:
        identities.append((without_location, ACROSS_LOCATIONS))
    if "name" in keys and "category" in keys:
        identities.append((lambda entry: (loose(entry, "category"), entry.detail.kinds), ACROSS_CATEGORIES))
        identities.append((lambda entry: (loose(entry, "category"), entry.side), ACROSS_CATEGORIES))
        identities.append((as_overlay("category", "kind"), ACROSS_CATEGORIES))
    return identities


def _unique(entries: Iterable[tuple[int, Entry]], identity: _Identity) -> dict[Hashable, int]:
    """The index of each entry whose identity no other has. To pair one of several such rows would be a guess."""
    holders = defaultdict(list)
    for index, entry in entries:
        holders[identity(entry)].append(index)
    return {key: indexes[0] for key, indexes in holders.items() if len(indexes) == 1}


def _entries(profile: FlatProfile, time_unit: str) -> Iterable[Entry]:
    columns = (*VALUE_COLUMNS, *map(percentile_column, profile.percentiles))
    is_older = profile.origin.has_older_summary
    for row, detail in zip(profile.rows, profile.details, strict=True):
        if row.get("estimated"):  # drops estimated percentiles, whose change would look like a measured one
            row = {**row, **dict.fromkeys(map(percentile_column, profile.percentiles))}
        if detail.sketch_error is not None:  # --exact mends the percentiles, not the calls around them
            row = {**row, "error": detail.sketch_error}
        if row["unit"] == time_unit or row["unit"] not in NANOSECONDS:
            yield Entry(row, detail, 1, is_older)
        else:
            factor = NANOSECONDS[row["unit"]] / NANOSECONDS[time_unit]
            scaled = {column: row[column] * factor for column in columns if row.get(column) is not None}
            yield Entry({**row, **scaled, "unit": time_unit}, detail, factor, is_older)
