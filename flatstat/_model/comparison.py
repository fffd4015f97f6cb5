"""A finished comparison of two sides: what `diff` produces and the reporters see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from flatstat._model.notices import Notice, Topic
from flatstat._model.profile import Distribution, Row
from flatstat._model.schema import Schema, build_schema

# The values of the `gate` column. With several gates a row gets the first of these that any gate gave it.
FAIL, UNSURE, UNJUDGED, PASS = VERDICTS = ("fail", "unsure", "unjudged", "pass")
_DOUBTFUL = Topic(
    "", "{n} unsure or unjudged {row exceeds|rows exceed} a limit; --fail-unsure would fail on {it|them}."
)


class Gate(NamedTuple):
    """A limit on the change of one statistic in every row."""

    statistic: str  # a column of a profile, such as `total` or `p99.9`
    threshold: float  # in percent; a negative one limits a fall

    def __str__(self) -> str:
        return f"{self.statistic}:{np.format_float_positional(self.threshold, trim='-')}%"


class Columns(NamedTuple):
    """The names of one statistic's columns. The last three hold percentages."""

    base: str
    new: str
    change: str
    low: str
    high: str

    @classmethod
    def of(cls, statistic: str) -> "Columns":
        return cls._make(f"{statistic}_{field}" for field in cls._fields)


class Sides(NamedTuple):
    """A row's calls on each side, with repeated runs pooled. Each gives None where there are none to show."""

    base: Callable[[], Distribution | None]
    new: Callable[[], Distribution | None]
    side: str  # `device`, `host` or `overlay`
    is_doubtful: bool = False  # it exceeds a gate's limit, but is unsure or unjudged, and fails no other gate


@dataclass(frozen=True, repr=False, eq=False)
class FlatComparison:
    """Rows by the time gained or lost, greatest first. `details[i]` belongs to `rows[i]`."""

    view: ClassVar[str] = "diff_table"

    keys: tuple[str, ...]  # the columns that identify a row
    columns: tuple[str, ...]  # all columns in order, keys first
    rows: list[Row]
    details: list[Sides]
    notices: tuple[Notice, ...]
    statistics: tuple[str, ...]  # each has the five `Columns`
    percentiles: tuple[float, ...]  # those among `statistics`, ascending
    gates: tuple[Gate, ...]
    failures: tuple[str, ...]  # why the gates failed, a sentence each; empty if they passed or none was set
    tally: Mapping[str, int]  # how many rows got each verdict, those left out by --top too
    titles: tuple[str, str]  # name the base and the new side in a few words
    runs: tuple[int, int]
    metric: str = "duration"
    unit: str | None = None  # --unit, if given: times are then in this unit and a table does not rescale them
    omitted: int = 0  # rows that --top left out
    selections: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # the options that chose each side's calls
    fail_unsure: bool = False
    doubtful: int = 0  # the rows that are doubtful, those left out by --top too
    caveats: tuple[str, ...] = ()  # how the sides differ in other ways than their speed, a sentence each
    pools_steps: bool = False
    input_paths: tuple[str, ...] = ()  # the files that were read or named, which no output may replace

    has_integer_totals: bool = False  # the totals of each run are whole nanoseconds

    @property
    def schema(self) -> Schema:
        """The counts and totals of repeated runs are means."""
        types: dict[str, type] = dict.fromkeys(("status", "unit", "note", "gate", "reason"), str)
        if self.runs == (1, 1):
            totals = ("delta", "total_base", "total_new") if self.has_integer_totals else ()
            types |= dict.fromkeys(("count_base", "count_new", *totals), int)
        return build_schema(self.keys, self.columns, types)

    @property
    def main_statistic(self) -> str:
        """The statistic whose difference is `delta`. A counter's sum only tells how often it was sampled."""
        return "mean" if self.metric == "value" else "total"

    @property
    def shown_statistics(self) -> tuple[str, ...]:
        return tuple(name for name in self.statistics if name != "total" or name == self.main_statistic)

    @property
    def main_columns(self) -> tuple[str, str]:
        return Columns.of(self.main_statistic)[:2]

    def failed_rows(self) -> list[Row]:
        """The rows that made a gate fail."""
        pairs = zip(self.rows, self.details, strict=True)
        return [row for row, sides in pairs if row.get("gate") == FAIL or (self.fail_unsure and sides.is_doubtful)]

    @property
    def passed(self) -> bool | None:
        """Whether every gate passed; None if no gate was set."""
        return not self.failures if self.gates else None

    @property
    def verdict(self) -> str:
        """What the gates found, and what to keep in mind about it; empty if none was set."""
        if not (self.failures or self.gates):
            return ""
        tally = ", ".join(f"{count:,} {verdict}" for verdict, count in self.tally.items())
        passed = f"Passed {', '.join(map(str, self.gates))} (rows: {tally})."
        sentences = [f"Failed: {'; '.join(self.failures)}." if self.failures else passed]
        if self.doubtful and not self.fail_unsure:
            sentences.append(_DOUBTFUL.notice(self.doubtful).message)
        return " ".join([*sentences, *self.caveats])
