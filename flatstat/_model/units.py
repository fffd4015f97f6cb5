"""Units of time, and times as users type them."""

import re
from decimal import Decimal

NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}  # in each unit of output
_TYPED = {**NANOSECONDS, "µs": 10**3, "min": 60 * 10**9, "h": 3600 * 10**9}


def parse_time(text: str) -> int | None:
    """The nanoseconds in a time such as `2.5s`, or None if `text` is not a time."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(\w+)\s*", text)
    if not match or match[2].lower() not in _TYPED:
        return None
    return round(Decimal(match[1]) * _TYPED[match[2].lower()])


def parse_share(text: str) -> float | None:
    """0.25 for `25%`, or None if `text` is not a percentage."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", text)
    return float(match[1]) / 100 if match else None
