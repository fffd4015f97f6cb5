"""A finished flat profile: what the analysis `profile` produces and the reporters see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from flatstat._model.arrays import Floats, Ints
from flatstat._model.budgets import Budget, Ruling
from flatstat._model.kinds import Kind
from flatstat._model.notices import Notice
from flatstat._model.paths import CallPath
from flatstat._model.schema import Schema, build_schema

Row = dict[str, Any]  # a column's value is a str, int, float, bool or None, and never NaN

# With the percentiles, these are the columns whose values are in the row's `unit`.
VALUE_COLUMNS = ("total", "self", "outer_total", "mean", "std", "min", "max", "rank_min", "rank_median", "rank_max")
IMBALANCE_COLUMNS = ("ranks", "rank_min", "rank_median", "rank_max", "imbalance", "worst_rank")
_COLUMN_TYPES: dict[str, type] = {
    **dict.fromkeys(("count", "ranks", "worst_rank", "kernel_uuid", "db_count"), int),
    **dict.fromkeys(("unit", "link", "workload", "hot_source", "hot_stall"), str),
    "estimated": bool,
}


def percentile_column(percentile: float) -> str:
    """`p50` for 50, `p99.9` for 99.9."""
    return "p" + np.format_float_positional(float(percentile), trim="-")


class Distribution(NamedTuple):
    """A row's values as its sketch holds them, ascending, in the row's unit."""

    values: Floats
    counts: Ints

    def at(self, positions: Ints) -> Floats:
        """The values at these positions, from 0, among all calls in ascending order."""
        return self.values[np.searchsorted(np.cumsum(self.counts), positions, side="right")]


class Call(NamedTuple):
    """One call, with what is needed to find it in the trace."""

    value: float  # in the row's unit
    start: int  # the trace's own timestamp, in nanoseconds
    file: str
    rank: int
    thread: str  # the track, for a call on a device


class Detail(NamedTuple):
    """What is known of a row besides its columns."""

    kinds: frozenset[Kind]
    distribution: Callable[[], Distribution | None]  # gives None where the calls were not recorded
    kernels: tuple[str, ...] = ()  # original names of the row's device spans; two stand for two or more
    rank_totals: Callable[[], Distribution | None] | None = None  # with --imbalance
    slowest: Sequence[Call] = ()  # slowest first; filled only on request
    sketch_error: float | None = None  # the bound on `distribution`'s values; under --exact, `error` is smaller
    linked: Mapping[str, Any] | None = None  # with --link: what the database holds on the row's kernel
    path: CallPath = ()  # with --by path: its names, which the joined text does not tell if one holds a semicolon


class Origin(NamedTuple):
    """What a profile adds up. Counts and totals of two profiles can be compared only if they add up as much."""

    recordings: int = 1  # each rank of each trace is one
    ranks: int = 1
    workloads: int = 1
    files: tuple[str, ...] = ()  # as the user named them
    sources: frozenset[str] = frozenset()  # the fingerprints of the traces, those behind summaries too
    has_older_summary: bool = False  # which does not count its recordings, so each of its traces is taken for one


@dataclass(frozen=True, repr=False, eq=False)
class FlatProfile:
    """Rows in the order asked for. `details[i]` belongs to `rows[i]`."""

    keys: tuple[str, ...]  # the columns that identify a row
    columns: tuple[str, ...]  # all columns in order, keys first
    rows: Sequence[Row]
    details: Sequence[Detail]
    notices: tuple[Notice, ...]
    percentiles: tuple[float, ...]
    metric: str = "duration"
    sort: str = "total"  # the column that orders the rows
    unit: str | None = None  # --unit, if given: times are then in this unit and a table does not rescale them
    omitted: int = 0  # rows that --top left out
    omitted_rows: Sequence[Row] = ()  # a call tree counts these in the weights of their ancestors
    omitted_details: Sequence[Detail] = ()
    omitted_device: int = 0  # those of them with device time
    title: str = ""  # names the inputs in a few words
    save: Callable[[str], None] | None = None  # writes the summary behind the rows to a path
    selection: tuple[str, ...] = ()  # the options that chose and renamed the calls, as they would be typed
    input_paths: tuple[str, ...] = ()  # the files that were read or named, which no output may replace
    origin: Origin = field(default_factory=Origin)
    pools_steps: bool = True  # False under --names full
    # With --by path, if a row has overlays: the profile for people, in which those are under a root of their own.
    overlays_apart: "Callable[[], FlatProfile] | None" = None
    budgets: tuple[Budget, ...] = ()
    rulings: tuple[Ruling, ...] = ()  # for every row that a budget matches, those left out by --top too
    failures: tuple[str, ...] = ()  # why budgets failed, a sentence each

    value_type: type = float  # of totals and extremes: int if they are whole nanoseconds of single calls

    @property
    def schema(self) -> Schema:
        sums = {"duration": ("total", "self", "outer_total"), "self": ("total", "self")}.get(self.metric, ("total",))
        exact_columns = dict.fromkeys((*sums, "min", "max", "rank_min", "rank_max"), self.value_type)
        return build_schema(self.keys, self.columns, _COLUMN_TYPES | exact_columns)

    @property
    def view(self) -> str:
        """The module in `_reporters/terminal/` whose `render` draws it."""
        if self.rows and self.metric == "value":
            return "counters"
        return "tree" if self.is_tree else "table"

    @property
    def is_tree(self) -> bool:
        """Whether reports draw the rows as a call tree. The columns of --link need a flat table."""
        return bool(self.rows) and "path" in self.keys and "link" not in self.columns and self.metric != "value"

    @property
    def passed(self) -> bool | None:
        """Whether every budget was met; None if none was set."""
        return not self.failures if self.budgets else None

    @property
    def verdict(self) -> str:
        """What the budgets found, in a sentence; empty if none was set."""
        if self.failures or not self.budgets:
            return f"Failed: {'; '.join(self.failures)}." if self.failures else ""
        rows = len({id(ruling.row) for ruling in self.rulings})
        return f"Passed {', '.join(each.text for each in self.budgets)} ({rows:,} {'row' if rows == 1 else 'rows'})."

    def for_people(self) -> "FlatProfile":
        """The profile as a table or a report shows it, with overlays apart."""
        return self.overlays_apart() if self.overlays_apart else self
