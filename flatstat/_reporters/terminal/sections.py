"""The parts of a profile whose rows can be compared with each other, and how many rows of each are shown."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from flatstat._model.kinds import side_of
from flatstat._model.lazy import column
from flatstat._model.profile import Detail, FlatProfile, Row
from flatstat._model.units import NANOSECONDS
from flatstat._reporters import wording

SIDES = ("device", "host", "host and device", "overlay", "counter")
_LEAST_ROWS = 3  # of a section, however many sections there are
OVERLAY_ROWS = 3  # at most, beside rows of work


class Section(NamedTuple):
    """Rows of one side, component and unit: those that share a base for `percent`."""

    side: str
    component: str
    unit: str
    shown: list[int]  # indices of the profile's rows
    hidden: int = 0

    def title(self, profile: FlatProfile) -> str:
        unit = unscaled_unit(self.unit, profile)
        return ", ".join(filter(None, (side_title(self.side), self.component, unit and f"in {unit}")))


def side_title(side: str) -> str:
    return wording.OVERLAY_TITLE if side == "overlay" else side.capitalize()


def unscaled_unit(unit: str | None, profile: FlatProfile) -> str:
    """The unit, unless each number is shown with its own."""
    return "" if unit in NANOSECONDS and not profile.unit else unit or ""


def measured(profile: FlatProfile, rows: Sequence[Row]) -> str:
    """The metric's name. Timemory's components go by `duration` even if they measure memory."""
    is_misnamed = profile.metric == "duration" and not set(column(rows, "unit")) <= NANOSECONDS.keys()
    return "value" if is_misnamed else profile.metric


def percent_base(profile: FlatProfile, side: str, rows: Sequence[Row]) -> str:
    """What the `percent` of these rows is a share of: `device time`, say."""
    is_time = profile.metric in ("duration", "self") and rows[0]["unit"] in NANOSECONDS
    is_nested = side == "host" and any(row["self"] is not None for row in rows)
    return f"{side} {'self ' if is_nested else ''}{'time' if is_time else 'total'}"


def side(detail: Detail) -> str:
    return side_of_kinds(detail.kinds)


@functools.cache
def side_of_kinds(kinds: frozenset[str]) -> str:
    """A row that mixes overlays with work goes with the work."""
    sides = set(map(side_of, kinds)) - {"overlay"}
    return "host and device" if len(sides) > 1 else min(sides, default="overlay" if kinds else "host")


def split(profile: FlatProfile, limit: int | None) -> list[Section]:
    """The sections, device first, with about `limit` rows among them. What one does not need goes to the others."""
    groups: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    components = column(profile.rows, "component") if "component" in profile.columns else [""] * len(profile.rows)
    sides = map(side_of_kinds, column(profile.details, "kinds"))
    for index, key in enumerate(zip(sides, components, column(profile.rows, "unit"), strict=True)):
        groups[key].append(index)
    left, sections = limit or len(profile.rows), []
    has_work = any(key[0] != "overlay" for key in groups)
    ordered = sorted(groups.items(), key=lambda group: (group[0][0] != "overlay", len(group[1])))
    for position, (key, rows) in enumerate(ordered):
        share = max(_LEAST_ROWS, left // (len(groups) - position))
        if limit is None:
            share = len(rows)
        elif key[0] == "overlay" and has_work:
            share = OVERLAY_ROWS
        if len(rows) <= share + 1:  # a single hidden row is shown, since saying so would take a line too
            share = len(rows)
        sections.append(Section(*key, rows[:share], len(rows) - share))
        left -= share
    return sorted(sections, key=lambda section: (SIDES.index(section.side), section.component, section.unit))
