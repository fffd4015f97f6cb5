"""A profile of counters for the terminal. Each row has its own unit, and no total, as samples seldom add up."""

import re
from collections import Counter
from collections.abc import Sequence

from flatstat._model.profile import FlatProfile, Row, percentile_column
from flatstat._model.units import NANOSECONDS
from flatstat._reporters import scale, wording
from flatstat._reporters.terminal import cells, layout, screen
from flatstat._reporters.terminal.layout import ANY
from flatstat._reporters.terminal.screen import Cell, paragraph

_SCREENFUL = 32  # rows
_LEAST_KEY = 13


def render(profile: FlatProfile, width: int, color: bool, all_rows: bool = False) -> str:
    width, shown = max(width, screen.MIN_WIDTH), range(len(profile.rows)) if all_rows else _screenful(profile)
    rows = [profile.rows[index] for index in shown]
    title = ": ".join(filter(None, (profile.title, f"value over time, sorted by {profile.sort}")))
    lines = [line for text in (title, *wording.chosen(profile)) for line in paragraph(text, width)]
    keys = [key for key in profile.keys if key != "category" or "name" not in profile.keys]
    columns = {key: column for key, column in cells.key_columns(profile, shown).items() if key in keys}
    if any(units := [_unit(row, profile) for row in rows]):
        columns["unit"] = layout.fixed("unit", [screen.cut(screen.legible(unit), 12) for unit in units], "<")
    columns["count"] = cells.value_column("count", rows, profile)
    percentiles = {percentile_column(each): each for each in profile.percentiles}
    for name in dict.fromkeys(("mean", "std", "min", *percentiles, "max", *{profile.sort} & {"total"})):
        marks = [cells.mark(percentiles[name], row) if name in percentiles else "" for row in rows]
        texts = (mark + _value(row[name], row, profile) for mark, row in zip(marks, rows, strict=True))
        columns[name] = layout.fixed(name, [Cell(text, "dim" if text[0] == cells.FEW else "") for text in texts])
    if bars := cells.histogram_column(rows, [profile.details[index] for index in shown]):
        columns[cells.HISTOGRAM] = bars
    needed = [name for name in columns if name in ("unit", "count", profile.sort, *percentiles) and name not in keys]
    least = {key: columns[key].granted(max(_LEAST_KEY, width // 3 // len(keys))) for key in keys}
    wishes = [
        *(*((key, 32) for key in keys), ("max", ANY), ("mean", ANY), ("min", ANY), *((key, 48) for key in keys)),
        *((cells.HISTOGRAM, ANY), ("std", ANY), *((key, ANY) for key in keys)),
    ]
    gap = 2 if width >= 110 else 1
    tables = layout.bands(columns, least, needed, width, gap)
    for table in tables:
        widths = layout.grant(columns, table, wishes if len(tables) == 1 else [(key, ANY) for key in keys], width, gap)
        lines += ["", *layout.draw(columns, widths, gap, color, width)]
    notes = [note.replace("calls", "samples") for note in cells.percentile_notes(rows, profile)]
    if left_out := len(profile.rows) + profile.omitted - len(rows):
        notes.append(f"{left_out:,} of {left_out + len(rows):,} rows left out; --top 0 shows all.")
    return "\n".join([*lines, "", *(line for note in notes for line in paragraph(note, width, "dim", color))]) + "\n"


def _screenful(profile: FlatProfile) -> Sequence[int]:
    """Counters whose names differ only in numbers take turns, or those of a hundred cores would crowd out a GPU's."""
    seen, turns = Counter[str](), []
    for row in profile.rows:
        seen[family := re.sub(r"\d+", "", row.get("name", ""))] += 1
        turns.append(seen[family])
    return sorted(sorted(range(len(turns)), key=turns.__getitem__)[:_SCREENFUL])


def _unit(row: Row, profile: FlatProfile) -> str:
    """A scaled time carries its unit itself."""
    return "time" if row["unit"] in NANOSECONDS and row["unit"] != profile.unit else row["unit"] or ""


def _value(value: float | None, row: Row, profile: FlatProfile) -> str:
    """A unit may have a prefix of its own, as MHz does, and then a second one would confuse."""
    is_plain = value is None or row["unit"] in (*NANOSECONDS, "bytes")
    return cells.quantity(value, row, profile) if is_plain else scale.measure(value or 0)
