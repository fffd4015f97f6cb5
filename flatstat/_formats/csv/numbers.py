"""Numbers and timestamps in CSV cells. A spreadsheet may have spelled them anew, or rounded them beyond repair."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from flatstat._model.arrays import Ints, Mask

_LIMIT = 2**63 - 1
_SPREADSHEET_DIGITS = 15
_ENOUGH = 6  # so many timestamps all end in 0 by chance in one file of a million

_PLAIN = re.compile(r"[+-]?\d{1,40}(?:[.,]\d{0,40})?(?:[eE][+-]?\d{1,3})?")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,'\u2019 \xa0\u202f])\d{3}(?:\2\d{3}){0,12})(?:(?!\2)[.,](\d{0,40}))?")
_REMEDY = "as a spreadsheet does; use the profiler's own file"


class NumberError(Exception):
    """Cells whose value cannot be known. The message follows the file's name."""


def number(cell: str, separator: str) -> Decimal | None:
    """The value of a cell, with or without a decimal comma and grouped digits; None if it is no number."""
    text = cell.strip()
    plain, grouped = _PLAIN.fullmatch(text), _GROUPED.fullmatch(text)
    if plain and grouped:  # such as 1,024
        if separator != ",":
            raise NumberError(f"{text} may be a fraction or have grouped digits; save it without grouping")
        return Decimal(text.replace(",", ""))
    if grouped:
        return Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    return Decimal(text.replace(",", ".")) if plain else None


def intervals(starts: Sequence[str], ends: Sequence[str], separator: str) -> tuple[Ints, Ints, Mask]:
    """Start and end in whole nanoseconds, and which rows have both."""
    try:
        start, end = (np.fromiter(map(int, cells), np.int64, len(cells)) for cells in (starts, ends))
        sound = (start >= 0) & (end >= 0)
    except (ValueError, OverflowError):
        start, end, sound = _spelled_intervals(starts, ends, separator)
    _check_digits(start[sound], end[sound])
    return start, end, sound


def _spelled_intervals(starts: Sequence[str], ends: Sequence[str], separator: str) -> tuple[Ints, Ints, Mask]:
    """Means over several runs have fractions. The duration is rounded once, rather than at both its ends."""
    pairs = [(number(start, separator), number(end, separator)) for start, end in zip(starts, ends, strict=True)]
    _check_exponents([value for pair in pairs for value in pair if value])
    times = np.full((len(pairs), 2), -1, np.int64)
    for row, (start, end) in enumerate(pairs):
        if start is not None and end is not None and 0 <= start < _LIMIT - 1 and 0 <= end < _LIMIT - 1:
            times[row] = round(start), round(start) + round(end - start)
    return times[:, 0], times[:, 1], times[:, 0] >= 0


def _check_exponents(values: list[Decimal]) -> None:
    """rocprofiler-compute writes large means with an exponent too, but with every digit of a double."""
    coarse = [value for value in values if int(value.as_tuple().exponent) > 0]
    long_enough = (value for value in values if len(value.as_tuple().digits) > _SPREADSHEET_DIGITS)
    if coarse and not any(long_enough):
        raise NumberError(f"timestamps were rounded (to {coarse[0]}, for one), {_REMEDY}")


def _check_digits(start: Ints, end: Ints) -> None:
    """A spreadsheet keeps 15 digits of a number, and writes zeros for the others."""
    step = 10 ** max(len(str(start.max(initial=0))) - _SPREADSHEET_DIGITS, 0)
    if step == 1 or len(start) * 2 < _ENOUGH or (start % step).any() or (end % step).any():
        return
    # Timestamps that are rounder still were not cut to 15 digits, unless the calls have lost their length.
    if (start % (10 * step)).any() or (end % (10 * step)).any() or np.mean(start == end) > 0.5:
        raise NumberError(f"timestamps were rounded to {_SPREADSHEET_DIGITS} digits ({start[0]}, for one), {_REMEDY}")
