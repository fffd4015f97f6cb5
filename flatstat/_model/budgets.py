"""A limit on a statistic of a profile's rows, and what became of it."""

from typing import Any, NamedTuple

PLAIN_NUMBERS = ("count", "percent", "ranks", "imbalance")  # the statistics that do not have the row's unit


class Budget(NamedTuple):
    text: str  # as it was typed, such as `flux_kernel:p99<500us`
    pattern: str  # for the names of the rows
    statistic: str  # a column of a profile
    relation: str  # `<`, `<=`, `>` or `>=`
    limit: float
    unit: str  # of the limit: `ns` for any time, and empty for a bare number


class Ruling(NamedTuple):
    """What one budget found in one row."""

    budget: Budget
    row: dict[str, Any]
    is_met: bool
    value: float | None  # in the row's unit; None if the input does not record it
