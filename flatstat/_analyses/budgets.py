"""--budget: limits on a profile's rows, for where there is no base to compare with."""

import dataclasses
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from flatstat._analyses.losses import describe_losses, find_decisive_losses
from flatstat._analyses.statistics import column_of
from flatstat._model.budgets import PLAIN_NUMBERS, Budget, Ruling
from flatstat._model.errors import UsageError
from flatstat._model.lazy import column
from flatstat._model.names import OTHER, base_name, brief_name, demangle
from flatstat._model.notices import Notice, Topic
from flatstat._model.options import Options, texts
from flatstat._model.profile import IMBALANCE_COLUMNS, VALUE_COLUMNS, FlatProfile, Row
from flatstat._model.units import NANOSECONDS, parse_time
from flatstat._reporters import scale

CLOSE_CALL = Topic(
    "budget_close", "{n} {percentile lies|percentiles lie} within the sketch's error of a budget; see --exact"
)
_STATISTICS = (*PLAIN_NUMBERS, *VALUE_COLUMNS)
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# A C++ name has colons and angle brackets of its own, so the name takes all that it can.
_BUDGET = re.compile(
    r"(.+):\s*(\w[\w.]*)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([^\W\d]\S*|%|)\s*"
)
_EXAMPLES = 3


def parse(flag: str, value: Any) -> tuple[Budget, ...]:
    return tuple(_parse(flag, text) for text in dict.fromkeys(texts(flag, value)))


def _parse(flag: str, text: str) -> Budget:
    if not (match := _BUDGET.fullmatch(text)):
        raise UsageError(f"{flag} takes a name, a statistic and a limit, such as 'gemm:p99<500us', not '{text}'")
    pattern, word, relation, number, unit = match.groups()
    statistic, nanoseconds = column_of(word, _STATISTICS, f"{flag} {text}"), parse_time("1" + unit)
    if statistic in PLAIN_NUMBERS:
        if unit and (statistic, unit) != ("percent", "%"):
            raise UsageError(f"{flag} {text}: the limit of {statistic} is a number without a unit")
        unit = ""
    limit = float(Decimal(number) * (nanoseconds or 1))
    return Budget(text, pattern, statistic, relation, limit, "ns" if nanoseconds else unit)


def prepared(options: Options) -> Options:
    """The options with the percentiles that the budgets need. Refuses budgets that no row could answer."""
    percentiles = list(options.percentiles)
    for budget in options.budget:
        if "Step#" in budget.pattern and options.selection.pools_steps:
            raise UsageError(f"--budget {budget.text}: numbered steps are one row; add --names full to judge each")
        if "name" not in options.by:
            raise UsageError("--budget finds its rows by name, so --by must include name")
        if budget.statistic in IMBALANCE_COLUMNS and not options.imbalance:
            raise UsageError(f"--budget {budget.text} needs --imbalance")
        if budget.statistic not in _STATISTICS and (percentile := float(budget.statistic[1:])) not in percentiles:
            percentiles.insert(sum(each < percentile for each in percentiles), percentile)
    return options.having(percentiles=tuple(percentiles))


def judged(table: FlatProfile, options: Options, input_notices: Sequence[Notice]) -> FlatProfile:
    """`table`, which has all rows, with the verdicts of the budgets."""
    rulings: list[Ruling] = []
    failures: list[str] = []
    for budget in (budgets := options.budget):
        own = _rulings(budget, table)
        rulings += own
        own_failures = list(_failures(budget, own, table))
        is_upper_limit = budget.relation[0] == "<"
        losses = find_decisive_losses(
            input_notices,
            budget.statistic,
            table.metric,
            is_upper_limit,
            options.allow_loss,
            not _names_one_row(budget, table),
        )
        failures += own_failures or [describe_losses(budget.text, losses)] * bool(losses)
    notices = [Notice("gate_failed", 1, failure) for failure in failures]
    if close := [ruling.budget.text for ruling in rulings if _is_close(ruling)]:
        notices.append(CLOSE_CALL.notice(len(close), set(close)))
    return dataclasses.replace(
        table,
        budgets=tuple(budgets),
        rulings=tuple(rulings),
        failures=tuple(failures),
        notices=(*notices, *table.notices),
    )


def _names_one_row(budget: Budget, table: FlatProfile) -> bool:
    """Whether the pattern is the whole name of a row, which no other key divides."""
    names = {
        form
        for name in column(table.rows, "name")
        for form in (name, base_name(name), base_name(name).rpartition("::")[2])
    }
    return set(table.keys) <= {"name", "category"} and budget.pattern.removeprefix("^").removesuffix("$") in names


def _rulings(budget: Budget, table: FlatProfile) -> list[Ruling]:
    """The worst rows come first."""
    matches = _matcher(budget.pattern)
    named = [row for row in table.rows if matches(row["name"])]
    # timemory has rows in several units, and a budget is for those that its own unit fits.
    rows = [(row, limit) for row in named if (limit := _limit(budget, row)) is not None]
    if named and not rows:
        unit = named[0]["unit"]
        wanted = "a time with its unit, as in 500us" if unit in NANOSECONDS else f"a number of {unit or 'no unit'}"
        raise UsageError(f"--budget {budget.text}: the limit for these rows is {wanted}")
    rulings = []
    for row, limit in rows:
        is_guess = row.get("estimated") and budget.statistic not in _STATISTICS
        value = None if is_guess else row.get(budget.statistic)
        is_met = value is not None and _RELATIONS[budget.relation](value, limit)
        rulings.append(Ruling(budget, row, is_met, value))
    direction = -1 if budget.relation[0] == "<" else 1
    return sorted(rulings, key=lambda ruling: (ruling.is_met, direction * (ruling.value or 0), ruling.row["name"]))


def _matcher(pattern: str) -> Callable[[str], bool]:
    """A pattern counts as a regular expression and also as text, so that a C++ name can be pasted."""
    try:
        expression = re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        expression = re.compile(re.escape(pattern))
    return lambda name: any(pattern in form or expression.search(form) for form in (name, demangle(name)))


def _limit(budget: Budget, row: Row) -> float | None:
    """The limit in the row's unit, or None if it is in a unit of another sort."""
    if budget.statistic in PLAIN_NUMBERS:
        return budget.limit
    if row["unit"] in NANOSECONDS:
        is_time = budget.unit == "ns" or (budget.limit, budget.unit) == (0, "")
        return budget.limit / NANOSECONDS[row["unit"]] if is_time else None
    return budget.limit if budget.unit in ("", row["unit"]) else None


def _is_close(ruling: Ruling) -> bool:
    budget, row, _, value = ruling
    if budget.statistic in _STATISTICS or value is None or not row["error"]:
        return False
    return bool(abs(value - (_limit(budget, row) or 0)) <= abs(value) * row["error"])


def _failures(budget: Budget, rulings: list[Ruling], table: FlatProfile) -> Iterator[str]:
    if broken := [ruling for ruling in rulings if not ruling.is_met and ruling.value is not None]:
        verb = "exceeded" if budget.relation[0] == "<" else "missed"
        yield f"{budget.text} is {verb} by {_listed(broken, table.keys)}"
    if unknown := [ruling for ruling in rulings if ruling.value is None]:
        yield f"{budget.text} cannot be judged, as no {budget.statistic} is known for {_listed(unknown, table.keys)}"
    if any(row["name"] == OTHER for row in table.rows):
        yield f"{budget.text} cannot see the names in {OTHER}; raise --max-names, or narrow with --include"
    elif not rulings:
        yield f"{budget.text} matches no row"


def _listed(rulings: list[Ruling], keys: Sequence[str]) -> str:
    """As in `2 rows (gemm at 961us, scan at 612us)`."""
    examples = []
    for ruling in rulings[:_EXAMPLES]:
        row, value = ruling.row, scale.of_ruling(ruling)
        # The category is given only where the name would not tell which row is meant.
        is_shared = sum(other.row["name"] == row["name"] for other in rulings) > 1
        others = [f"{key} {brief_name(row[key])}" for key in keys if key != "name" and (is_shared or key != "category")]
        where = f" [{', '.join(others)}]" if others else ""
        examples.append(brief_name(row["name"]) + where + ("" if ruling.value is None else f" at {value}"))
    more = ", ..." * (len(rulings) > _EXAMPLES)
    return f"{len(rulings):,} {'row' if len(rulings) == 1 else 'rows'} ({', '.join(examples)}{more})"
