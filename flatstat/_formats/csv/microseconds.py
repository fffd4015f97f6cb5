"""Decimal microseconds in CSV cells, as exact nanoseconds. A double cannot hold a Unix time so finely."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from flatstat._formats.csv.numbers import NumberError, number
from flatstat._model.arrays import Ints

UNREADABLE = -1
_LIMIT = 2**62  # so that a start and a duration can be added
_AS_WRITTEN = re.compile(r"(\d{1,16})(?:\.(\d{0,3}))?\s*", re.ASCII)
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # a fraction, or grouped digits
_FRACTION = re.compile(r"\d([.,])(?:\d{1,2}|\d{4,})$|(?:^0|\d{4}|[.,' ]\d{3})([.,])\d{3}$")


def nanoseconds(cells: Sequence[str], separator: str) -> Ints:
    """`UNREADABLE` for a cell that is no time."""
    matches = list(map(_AS_WRITTEN.fullmatch, cells))
    if all(matches):
        values = [int(match[1] + (match[2] or "").ljust(3, "0")) for match in matches if match]
    else:
        texts = [unicodedata.normalize("NFKC", cell).strip() for cell in cells]
        marks = {match[1] or match[2] for match in map(_FRACTION.search, texts) if match}
        values = [_spelled(text, marks, separator) for text in texts]
    return np.array([value if 0 <= value < _LIMIT else UNREADABLE for value in values], np.int64)


def _spelled(text: str, marks: set[str], separator: str) -> int:
    """The cells whose decimal mark is beyond doubt have `marks`, and tell what 1,024 is."""
    value: Decimal | None
    if either := _EITHER.fullmatch(text):
        if len(marks) > 1 or (not marks and either[1] == separator):
            raise NumberError(f"{text} may be a fraction or have grouped digits; save it without grouping")
        value = Decimal(text.replace(either[1], "." if marks <= {either[1]} else ""))
    else:
        value = number(text, separator)
    if value is not None and value > 10**12 and int(value.as_tuple().exponent) > 1:
        raise NumberError(
            f"times were rounded (to {text}, for one), as a spreadsheet does; use the profiler's own file"
        )
    return UNREADABLE if value is None else round(value * 1000)
