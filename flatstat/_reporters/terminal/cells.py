"""How each column of a profile reads in the terminal."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from flatstat._model.names import demangle
from flatstat._model.profile import VALUE_COLUMNS, Detail, Distribution, FlatProfile, Row, percentile_column
from flatstat._model.units import NANOSECONDS
from flatstat._reporters import scale, shape
from flatstat._reporters.terminal import layout, screen, sections
from flatstat._reporters.terminal.layout import Column
from flatstat._reporters.terminal.screen import Cell

FEW = "*"
ESTIMATE = "~"
HISTOGRAM = "histogram"
NUMBER = "#"

_MEANINGS = {FEW: "too few calls to trust this percentile", ESTIMATE: "estimated from the mean and std, not measured"}
_VISIBLE_ERROR = 0.001
_BINS = 12
_HEADERS = {"percent": "%", "outer_total": "outer", "worst_rank": "worst", "kernel_uuid": "uuid"}
_MAX_HEADER = 13
_IDENTIFIERS = ("rank", "worst_rank", "kernel_uuid")


def key_columns(profile: FlatProfile, shown: Sequence[int]) -> dict[str, Column]:
    """A column for each key of the rows at `shown`, and one that numbers them."""
    values = {key: [profile.rows[index][key] for index in shown] for key in profile.keys}
    if "name" in values and "category" in values:
        sides = [sections.side(profile.details[index]) for index in shown]
        labels = list(zip(sides, *(values[key] for key in values if key != "category"), strict=True))
        uses = Counter(labels)
        values["name"] = [
            f"{demangle(name)} [{category}]" if uses[label] > 1 else name
            for name, category, label in zip(values["name"], values["category"], labels, strict=True)
        ]
    if "file" in values and all(values["file"]):
        values["file"] = without_shared_folders(values["file"])
    values[NUMBER] = list(range(1, len(shown) + 1))
    return {key: _labels(key, each) for key, each in values.items()}


def without_shared_folders(paths: Sequence[str]) -> list[str]:
    folders = zip(*(path.split(os.sep)[:-1] for path in paths), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, folders)))
    return [path.split(os.sep, shared)[-1] for path in paths]


def _labels(key: str, values: Sequence[Any]) -> Column:
    header = screen.legible(key.removeprefix("arg:"))
    if key.startswith("time:"):
        return layout.fixed("time", moments(values))
    texts = [scale.MISSING if value is None else str(value) or '""' for value in values]
    if all(isinstance(value, int | None) for value in values):
        return layout.fixed(screen.cut(header, _MAX_HEADER), texts)
    return layout.flexible(header, texts, is_key=key != "category")


def moments(nanoseconds: Sequence[int | None]) -> list[str]:
    """The values of a `time:` key, exactly and in one unit, since rounding would make neighbours alike."""
    known = [value for value in nanoseconds if value is not None]
    greatest = max(map(abs, known), default=0)
    unit = next((unit for unit in ("s", "ms", "us") if greatest >= NANOSECONDS[unit] or not greatest), "ns")
    step = math.gcd(*known)
    decimals = next(count for count in itertools.count() if step * 10**count % NANOSECONDS[unit] == 0)
    return [
        scale.MISSING if value is None else f"{Decimal(value) / NANOSECONDS[unit]:.{decimals}f}{unit}"
        for value in nanoseconds
    ]


def value_column(name: str, rows: Sequence[Row], profile: FlatProfile) -> Column:
    header = _HEADERS.get(name) or screen.legible(name)
    if any(isinstance(row[name], str) for row in rows):
        return layout.flexible(header, [row[name] or scale.MISSING for row in rows])
    texts = [text(name, row, profile) for row in rows]
    return layout.fixed(header, [Cell(each, "dim" if each == scale.MISSING else "") for each in texts])


def text(name: str, row: Row, profile: FlatProfile) -> str:
    """One number of a row."""
    value: Any = row[name]
    if value is None:
        return scale.MISSING
    if name == "db_p50" and row["unit"] not in NANOSECONDS:  # a time, whatever the row measures
        return scale.quantity(value, profile.unit or "ns")
    if name in VALUE_COLUMNS or name == "db_p50":
        return quantity(value, row, profile)
    if name in _IDENTIFIERS:
        return str(value)
    if name == "percent":
        return scale.percent(value)
    if name == "imbalance":
        return f"{value:.2f}×"
    return scale.count(value) if isinstance(value, int) else scale.measure(value)


def quantity(value: float | None, row: Row, profile: FlatProfile) -> str:
    """A value in the row's unit, scaled unless --unit fixed it."""
    return scale.quantity(value, row["unit"], fixed=row["unit"] == profile.unit)


def percentile_cells(percentile: float, rows: Sequence[Row], profile: FlatProfile, *, tight: bool) -> Column:
    name = percentile_column(percentile)
    cells = []
    for row in rows:
        sign, shown = mark(percentile, row), quantity(row[name], row, profile)
        if sign and tight and row["unit"] != profile.unit:
            # The mark replaces a digit to save room, since a marked value is not that precise anyway.
            shown = scale.quantity(row[name], row["unit"], significant=2)
        cells.append(Cell(sign + shown, "dim" if sign == FEW or row[name] is None else ""))
    return layout.fixed(name, cells)


def mark(percentile: float, row: Row) -> str:
    """The sign that goes before a percentile that should not be taken at face value."""
    if row[percentile_column(percentile)] is None:
        return ""
    if row.get("estimated"):
        return ESTIMATE
    return FEW if row["count"] and shape.too_few(percentile, row["count"]) else ""


def percentile_notes(rows: Sequence[Row], profile: FlatProfile) -> list[str]:
    """Explains the marks in these rows, and any error that shows in three digits."""
    marks = {mark(percentile, row) for row in rows for percentile in profile.percentiles}
    notes = [f"{sign} {meaning}" for sign, meaning in _MEANINGS.items() if sign in marks]
    if (error := max(row["error"] or 0 for row in rows)) >= _VISIBLE_ERROR:
        notes.append(f"Percentiles are within {scale.digits(100 * error, 2)}% of their exact values.")
    return notes


def histogram_column(rows: Sequence[Row], details: Sequence[Detail]) -> Column | None:
    distributions = [
        detail.distribution() if (row["count"] or 0) >= shape.MIN_CALLS else None
        for row, detail in zip(rows, details, strict=True)
    ]
    cells = [Cell(sparkline(each) if each else "", "cyan") for each in distributions]
    return layout.fixed(HISTOGRAM, cells, "<") if any(distributions) else None


def sparkline(distribution: Distribution, bins: int = _BINS) -> str:
    """A histogram in one line."""
    blocks = " " + screen.LEVELS
    return "".join(blocks[math.ceil(len(screen.LEVELS) * height)] for height in shape.heights(distribution, bins))
