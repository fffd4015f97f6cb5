"""Numbers for people to read: three significant digits and a unit that suits them."""

import math

from flatstat._model.budgets import PLAIN_NUMBERS, Ruling
from flatstat._model.units import NANOSECONDS

MISSING = "-"
_TIMES = (("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9))
_LONG_TIME = 9999.5e9  # in nanoseconds; from here on, hours
_PREFIXES = (("", 1.0), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12), ("P", 1e15))


def quantity(value: float | None, unit: str | None, *, fixed: bool = False, significant: int = 3) -> str:
    """`1.25ms` for a time, and `1.25M` for anything else, whose unit is the caller's to show.

    With `fixed`, the number stays in `unit` and has no suffix.
    """
    if value is None:
        return MISSING
    if fixed:
        return digits(value, significant)
    return duration(value * NANOSECONDS[unit], significant) if unit in NANOSECONDS else number(value, significant)


def of_ruling(ruling: Ruling) -> str:
    """The value that a budget found, with more digits where three would make it look like the limit."""
    budget, row, _, value = ruling
    if value is None:
        return MISSING
    if budget.statistic in PLAIN_NUMBERS:
        return f"{value:,}" if isinstance(value, int) else digits(value, 4)
    significant = 3
    while significant < 9 and quantity(value, row["unit"], significant=significant) == quantity(
        budget.limit, budget.unit, significant=significant
    ):
        significant += 1
    return quantity(value, row["unit"], significant=significant if significant < 9 else 3)


def duration(nanoseconds: float, significant: int = 3) -> str:
    """`870ns`, `12.5us`, `1.25s`, `3.50h`."""
    if abs(nanoseconds) >= _LONG_TIME:
        return number(nanoseconds / 3600e9, significant) + "h"
    return _scaled(nanoseconds, _TIMES, significant) if nanoseconds else "0"


def number(value: float, significant: int = 3) -> str:
    """`0.0125`, `12`, `1.25k`."""
    return f"{value:.2e}" if abs(value) >= 999.5e15 else _scaled(value, _PREFIXES, significant)


def measure(value: float) -> str:
    """A number in a unit that may have a prefix of its own, as GFLOP/s does: `1150`, but `1.15M`."""
    return f"{value:.0f}" if 100 <= abs(value) < 10**6 else number(value)


def count(value: int | None) -> str:
    """Exact below a million: `12,345`, then `1.23M`."""
    if value is None:
        return MISSING
    return f"{value:,}" if value < 10**6 else number(value)


def percent(value: float | None) -> str:
    """A share out of 100, without the sign. A small share is not shown as none."""
    if value is None:
        return MISSING
    return "<0.1" if 0 < value < 0.05 else "100" if 99.95 <= value <= 100 else f"{value:.1f}"


def digits(value: float, significant: int = 3) -> str:
    """At least so many significant digits, with an exponent only for the very small."""
    if value == 0:
        return "0"
    if abs(value) < 1e-4:
        return f"{value:.2e}"
    rounded = abs(float(f"{value:.{significant}g}"))  # 9.996 has the decimals of 10.0
    return f"{value:.{max(0, significant - 1 - math.floor(math.log10(rounded)))}f}"


def _scaled(value: float, steps: tuple[tuple[str, float], ...], significant: int) -> str:
    suffix, size = next((step for step in steps if abs(value) < 999.5 * step[1]), steps[-1])
    if size == 1 and value == int(value):
        return f"{int(value)}{suffix}"
    return digits(value / size, significant) + suffix
