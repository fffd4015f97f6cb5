"""How the keys, values, changes and intervals of a comparison read."""

import math
from collections.abc import Iterable, Sequence

from flatstat._model.comparison import Columns, FlatComparison
from flatstat._model.lazy import column
from flatstat._model.profile import Row
from flatstat._model.units import NANOSECONDS
from flatstat._reporters import scale
from flatstat._reporters.terminal.cells import moments
from flatstat._reporters.terminal.screen import Cell, Style
from flatstat._reporters.terminal.sections import OVERLAY_ROWS

_SAME, _UNKNOWN = "~", "?"
_MEANINGS = {
    _SAME: "could be chance: the 95% interval includes no change",
    _UNKNOWN: "no interval: too few calls to judge, or calls not recorded",
}


def key_texts(key: str, rows: Sequence[Row]) -> list[str]:
    values = column(rows, key)
    if key.startswith("time:"):
        return moments(values)
    return [scale.MISSING if each is None else str(each) for each in values]


def first_and_failed(comparison: FlatComparison, rows: Sequence[Row], limit: int) -> list[Row]:
    """The first `limit` rows, and any later ones that failed a gate."""
    failed = set(map(id, comparison.failed_rows()))
    return [row for index, row in enumerate(rows) if index < limit or id(row) in failed]


def by_side(comparison: FlatComparison, status: str, limit: int | None) -> dict[str, list[Row]]:
    """The first rows of each side. Each has a share, or nested host calls would crowd out the kernels."""
    sides: dict[str, list[Row]] = {"device": [], "host": [], "overlay": [], "counter": []}
    for row, detail in zip(comparison.rows, comparison.details, strict=True):
        if row["status"] == status:
            sides[detail.side].append(row)
    if limit is not None:
        for_device = min(len(sides["device"]), limit - min(len(sides["host"]), limit // 2))
        for_overlay = min(OVERLAY_ROWS, limit // 2) if sides["device"] or sides["host"] else limit
        shares = {"device": for_device, "host": limit - for_device, "overlay": for_overlay, "counter": limit}
        sides = {side: first_and_failed(comparison, rows, shares[side]) for side, rows in sides.items()}
    return {side: rows for side, rows in sides.items() if rows}


def value(comparison: FlatComparison, row: Row, statistic: str, column: str) -> str:
    number = row[column]
    if statistic == "count":
        return scale.count(int(number)) if number is not None and number % 1 == 0 else scale.quantity(number, None)
    return scale.quantity(number, row["unit"], fixed=row["unit"] == comparison.unit)


def delta(comparison: FlatComparison, row: Row) -> str:
    return "+" * ((row["delta"] or 0) > 0) + value(comparison, row, "total", "delta")


def direction(row: Row, statistic: str) -> int:
    """1 or -1 if the whole interval lies on that side of no change, else 0."""
    columns = Columns.of(statistic)
    low, high = row[columns.low], row[columns.high]
    return int(low is not None and low > 0) - int(high is not None and high < 0)


def style(row: Row, statistic: str) -> Style:
    sign = direction(row, statistic)
    if statistic == "count" or row["unit"] not in NANOSECONDS:  # more is not always worse
        return "" if sign else "dim"
    return "red" if sign > 0 else "green" if sign < 0 else "dim"


def brief(row: Row, statistic: str) -> Cell:
    columns = Columns.of(statistic)
    change = row[columns.change]
    if change is None:
        return Cell("from 0" if row[columns.base] == 0 and row[columns.new] else scale.MISSING, "dim")
    if row[columns.low] is None:
        return Cell(percent(change) + _UNKNOWN, "dim")
    return Cell(percent(change) + _SAME * bool(change and not direction(row, statistic)), style(row, statistic))


def mark_notes(cells: Iterable[Cell]) -> list[str]:
    """Explains the marks that `brief` put in these cells."""
    marks = {cell.text[-1:] for cell in cells}
    return [f"{mark} {meaning}" for mark, meaning in _MEANINGS.items() if mark in marks]


def interval(row: Row, statistic: str) -> Cell:
    columns = Columns.of(statistic)
    low, high = row[columns.low], row[columns.high]
    if low is None:
        return Cell("" if row[columns.change] is None else "cannot be judged", "dim")
    if high is not None and math.isclose(low, high):
        return Cell("exact", "dim")
    return Cell(f"{percent(low, precise=True)} to {'any' if high is None else percent(high, precise=True)}")


def percent(change: float | None, *, precise: bool = False) -> str:
    if change is None:
        return scale.MISSING
    if change >= 900:
        return f"×{scale.number(1 + change / 100)}"
    return "0%" if change == 0 else f"{change:+.{int(abs(change) < 9.95 or (precise and change < 100))}f}%"
