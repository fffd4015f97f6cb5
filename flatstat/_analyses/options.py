"""The options of the analyses. Each is declared here or among the filters, for the command line and Python alike."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from flatstat._analyses import budgets
from flatstat._io.cpu_count import count_usable_cores
from flatstat._model.errors import UsageError
from flatstat._model.options import Option, Options, Path, Texts, as_given, choice, path, switch, texts, whole, words
from flatstat._model.units import NANOSECONDS
from flatstat._query import fields
from flatstat._query.filters import FilterKeywords, Selection
from flatstat._query.saved import MAX_SKETCH_SIZE, MIN_SKETCH_SIZE, SKETCH_SIZES

Inputs = Any  # a path, folder, glob, "@list", "-" or hatchet GraphFrame, or an iterable of these

DEFAULT_PERCENTILES = (1.0, 16.0, 50.0, 84.0, 99.0)
MAX_ARGUMENT_KEYS = 5
OWN_COLUMNS = ("start", "depth")  # of a call, besides its keys and metrics


def _percentiles(flag: str, value: Any) -> tuple[float, ...]:
    if value is None:
        flag, value = "FLATSTAT_PERCENTILES", os.environ.get("FLATSTAT_PERCENTILES", "").strip() or DEFAULT_PERCENTILES
    items = (
        re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    )
    found = []
    for item in items:
        try:
            number = float(item.lower().removeprefix("p").removesuffix("%") if isinstance(item, str) else item)
        except (TypeError, ValueError):
            number = math.nan
        if not 0 <= number <= 100:
            raise UsageError(f"{flag}: {item!r} is not a percentile; give numbers from 0 to 100, as in 50,99,99.9")
        found.append(abs(number))
    if not found:
        raise UsageError(f"{flag}: no percentile is given; give numbers from 0 to 100, as in 50,99,99.9")
    return tuple(dict.fromkeys(found))


def _keys(flag: str, value: Any) -> tuple[str, ...] | None:
    names = tuple(dict.fromkeys(map(fields.spelled, words(flag, value or None))))
    if value and (not names or sum(len(fields.key(name).arguments) for name in names) > MAX_ARGUMENT_KEYS):
        raise UsageError(f"{flag} takes at least one key, and at most {MAX_ARGUMENT_KEYS} that are arguments")
    return names or None


def _metric(flag: str, value: str | None) -> str | None:
    if value and not isinstance(value, str):
        raise UsageError(f"{flag} takes the name of one metric, not a {type(value).__name__}")
    return fields.spelled(value) if value and fields.metric(fields.spelled(value)) else None


def _columns(flag: str, value: Any) -> tuple[str, ...] | None:
    names = words(flag, value)
    if value is not None and value != () and not names:
        raise UsageError(f"{flag} takes at least one key or metric")
    return tuple(dict.fromkeys(map(fields.spelled, names))) or None


def _jobs(flag: str, value: Any) -> int:
    return whole(1)(flag, value) or count_usable_cores()


_MEASURE, _ACCURACY, _DATABASE, _READING = "What to measure", "Accuracy", "Analysis database", "Reading"
_PERCENTILES_HELP = "From 0 to 100, fractions too. Default: FLATSTAT_PERCENTILES, or 1,16,50,84,99."
_KEYS_HELP = f"Group by {', '.join(fields.KEYS)}. Default: name,category."
_METRICS_HELP = f"One of {', '.join(fields.METRICS)}. Default: duration."
_COLUMNS_HELP = (
    "Any keys and metrics, start and depth. arg:KEY is text, and metric:arg:KEY its number. `flatstat keys` lists them."
)
_ENGINE_HELP = "Use Perfetto's trace processor, which loads the whole trace and may be downloaded."
_SKETCH_HELP = "The default sketch bounds its error; a t-digest does not."
_SIZE_HELP = "Buckets for each row (4096), or centroids of a t-digest (1000)."
_UNIT_HELP = "One unit for all times. Default: scaled in a table, else ns."
_IMBALANCE_HELP = "Add the least, median and greatest total per rank, and the worst rank."
_BUDGET_HELP = (
    "Status 3 if a row that matches the name breaks the limit, or none matches, as in 'gemm:p99<500us'."
    " Any statistic, with <, <=, > or >=. Repeatable."
)
_ALLOW_LOSS_HELP = "The codes of the losses, such as unfinished_slices, despite which a budget or gate may pass."
_SORT_COLUMNS = ("count", "total", "self", "mean", "max", "name")


class ReadKeywords(FilterKeywords, total=False):
    """Which calls are read, and how. None stands for the default."""

    keep_going: Annotated[bool, Option(_READING, "", "Leave out unreadable files with a warning, and go on.", switch)]
    engine: Annotated[
        str | None,
        Option(_READING, "perfetto", _ENGINE_HELP, choice(("perfetto",)), words=["perfetto"]),
    ]


class CallsKeywords(ReadKeywords, total=False):
    columns: Annotated[
        Texts,
        Option(
            _MEASURE, "LIST", _COLUMNS_HELP, _columns, True, [*fields.plain(fields.KEYS | fields.METRICS), *OWN_COLUMNS]
        ),
    ]


class ScanKeywords(ReadKeywords, total=False):
    """Where the work is done."""

    jobs: Annotated[
        int | None, Option(_READING, "N", "Cores to use. Default: all that the process may use.", _jobs, short="-j")
    ]
    scheduler: Annotated[str | None, Option(_READING, "ADDRESS", "Read on Dask: an address or a scheduler file.", path)]
    client: Annotated[Any, Option("", "", "A distributed.Client to read on.", as_given)]


class ProfileKeywords(ScanKeywords, total=False):
    """What is measured, and how it is grouped."""

    percentiles: Annotated[
        str | float | Sequence[float] | None, Option(_MEASURE, "LIST", _PERCENTILES_HELP, _percentiles, short="-p")
    ]
    by: Annotated[Texts, Option(_MEASURE, "KEYS", _KEYS_HELP, _keys, True, fields.plain(fields.KEYS))]
    metric: Annotated[
        str | None, Option(_MEASURE, "METRIC", _METRICS_HELP, _metric, words=fields.plain(fields.METRICS))
    ]
    imbalance: Annotated[bool, Option(_MEASURE, "", _IMBALANCE_HELP, switch)]
    max_names: Annotated[
        int | None, Option("Names", "N", "Fold the names past N into [other]. Default: 100000.", whole(1))
    ]
    exact: Annotated[bool, Option(_ACCURACY, "", "Percentiles equal to numpy's, by reading the input again.", switch)]
    sketch: Annotated[
        str | None, Option(_ACCURACY, "default|tdigest", _SKETCH_HELP, choice(SKETCH_SIZES), words=SKETCH_SIZES)
    ]
    sketch_size: Annotated[int | None, Option(_ACCURACY, "N", _SIZE_HELP, whole(MIN_SKETCH_SIZE, MAX_SKETCH_SIZE))]
    estimate: Annotated[
        bool, Option(_ACCURACY, "", "Guess percentiles where the input holds only moments, as timemory does.", switch)
    ]
    link: Annotated[Path | None, Option(_DATABASE, "FILE", "Join kernels to rocprofiler-compute's database.", path)]
    db_metric: Annotated[
        Texts, Option(_DATABASE, "ID|NAME", "Add a metric that `flatstat metrics` lists. Repeatable.", texts, True)
    ]
    budget: Annotated[Texts, Option("Gates", "NAME:STAT<LIMIT", _BUDGET_HELP, budgets.parse, True)]
    allow_loss: Annotated[Texts, Option("Gates", "CODES", _ALLOW_LOSS_HELP, words, True)]
    slowest: Annotated[int | None, Option("Row", "N", "Calls to list. Default: 10.", whole(0))]
    sort: Annotated[
        str | None,
        Option("Output", "COLUMN", "Amounts descend and keys ascend. Default: total.", as_given, words=_SORT_COLUMNS),
    ]
    top: Annotated[int | None, Option("Output", "N", "Only the first N rows; 0 shows all.", whole(0))]
    unit: Annotated[
        str | None, Option("Output", "|".join(NANOSECONDS), _UNIT_HELP, choice(NANOSECONDS), words=NANOSECONDS)
    ]


class ShowKeywords(ProfileKeywords, total=False):
    name: Annotated[str, Option("Row", "REGEX", "The row to show. A whole name wins over a partial match.", as_given)]


_GATE_HELP = (
    "Status 3 if a row's count, total, self, mean, std, min, max or percentile rose by more than N%, beyond doubt."
    " A negative N limits a fall. Repeatable."
)
_UNSURE_HELP = "Also fail on rows that exceed a limit but are unsure or unjudged."
_POOL_HELP = "Gate count, total or self although one side adds up more recordings or ranks."
_LAST_HELP = "Only the base's last N runs, in the order of their names."


class CompareKeywords(ProfileKeywords, total=False):
    base_workload: Annotated[
        Texts, Option("Sides", "NAME", "The base's workload in an analysis database.", texts, True)
    ]
    new_workload: Annotated[Texts, Option("Sides", "NAME", "The new side's workload.", texts, True)]
    last: Annotated[int | None, Option("Sides", "N", _LAST_HELP, whole(1))]
    pool: Annotated[bool, Option("Sides", "", _POOL_HELP, switch)]
    fail_on: Annotated[Texts, Option("Gates", "STAT:N%", _GATE_HELP, as_given, True)]
    fail_unsure: Annotated[bool, Option("Gates", "", _UNSURE_HELP, switch)]


def parse(keywords: type, given: Mapping[str, Any], function: str) -> Options:
    """The checked options, with all filters together as `selection`."""
    options = Options(keywords, given, function)
    if given.get("db_metric") and not given.get("link"):
        raise UsageError("--db-metric needs --link")
    if given.get("fail_unsure") and not given.get("fail_on"):
        raise UsageError("--fail-unsure needs --fail-on")
    if given.get("scheduler") and given.get("client"):
        raise UsageError("give either a scheduler or a client, not both")
    return options.having(selection=Selection(options), rank_totals=None)
