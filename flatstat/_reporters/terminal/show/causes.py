"""What the slow calls have in common, in words and as a small table for each cause."""

from collections.abc import Callable, Sequence

from flatstat._model.explanation import FIRST_CALL, TIME, Explanation
from flatstat._model.names import OTHER
from flatstat._model.profile import Row, percentile_column
from flatstat._reporters import shape
from flatstat._reporters.terminal import cells, layout, screen, sections
from flatstat._reporters.terminal.commands import wrap_command
from flatstat._reporters.terminal.shorten import shorten
from flatstat._reporters.terminal.show.page import Page

_LINES = 8  # of a cause's table
_LABEL_WIDTH = 60  # in a sentence
_LABEL_ROOM = 16  # that percentiles must leave in a table


def section(page: Page, explanation: Explanation) -> None:
    metric = sections.measured(page.profile, [page.row])
    is_time = metric in ("duration", "self")
    page.heading(f"What the {'slow calls' if is_time else f'calls with a great {metric}'} have in common")
    leads = [cause for cause in explanation.causes if not cause["same_as"]]
    scope = "of the spread"
    for position, cause in enumerate(leads):
        page.lines += [""] * bool(position)
        alike = [each["key"] for each in explanation.causes if each["same_as"] == cause["key"]]
        page.say(sentence(cause, page.quantity, scope, "takes" if is_time else "has") + _alike(alike), "yellow")
        scope = "of the later calls' spread" if cause["key"] == FIRST_CALL else "more"
        if cause["key"] != FIRST_CALL:
            _table(page, cause)
        if cause["command"]:
            page.lines += (
                screen.styled(line, "dim", page.color) for line in wrap_command(cause["command"], page.width)
            )
    if leads and leads[0]["key"] != FIRST_CALL and sum(cause["explained"] for cause in leads) < 0.5:
        page.lines.append("")
        page.say("Nothing that was recorded accounts for the rest, which is most of it.")
    for notice in explanation.notices:
        page.say(f"{notice.message[0].upper()}{notice.message[1:]}.", "dim" if leads else "")


def sentence(cause: Row, quantity: Callable[[float], str], scope: str = "of the spread", verb: str = "takes") -> str:
    """A cause in one sentence, with the medians of its slowest and its fastest label."""
    share = "over 99%" if cause["explained"] > 0.995 else "under 1%" if cause["explained"] < 0.005 else ""
    opening = f"accounts for {share or format(cause['explained'], '.0%')} {scope}"
    pooled = [each for each in cause["values"] if each["value"] == OTHER and each not in _listed(cause)]
    values = sorted(_listed(cause) + pooled, key=lambda each: each["median"])
    if len(repeated := [each for each in values if each["count"] > 1]) > 1:  # a lone call is no evidence
        values = repeated
    slow, fast = values[-1], values[0]
    high, low = quantity(slow["median"]), quantity(fast["median"])
    if cause["key"] == FIRST_CALL:
        subject = "The first call" if cause["values"][0]["count"] == 1 else "The first call of each rank"
        return f"{subject} {opening}: it {verb} {high}, the later ones {low}."
    if cause["key"] == TIME:
        when = [f"{'from' if ' to ' in each['value'] else 'at'} {each['value']}" for each in (slow, fast)]
        return f"Time since the first call {opening}: {when[0]} a call {verb} {high}, and {when[1]} it {verb} {low}."
    labels = shorten([_label(slow), _label(fast)], _LABEL_WIDTH)
    low = f"{verb} {low}" if _label(fast)[-1].isdigit() else low  # or two numbers would run together
    return f"{cause['key']} {opening}: {labels[_label(slow)]} {verb} {high}, {labels[_label(fast)]} {low}."


def _alike(keys: Sequence[str]) -> str:
    if not keys:
        return ""
    *most, last = keys
    return (
        f" So do {', '.join(most)} and {last}, which say the same."
        if most
        else f" So does {last}, which says the same."
    )


def _label(value: Row) -> str:
    return {"": "(none)", OTHER: "any other"}.get(value["value"], str(value["value"]))


def _listed(cause: Row) -> list[Row]:
    """The labels with the greatest share of the calls, or of their total, in their own order."""
    values: list[Row] = cause["values"]
    if len(values) <= _LINES + 1:
        return values
    calls, total = sum(each["count"] for each in values), sum(abs(each["total"]) for each in values) or 1
    own = [each for each in values if each["value"] != OTHER]
    kept = sorted(own, key=lambda each: -max(each["count"] / calls, abs(each["total"]) / total))[:_LINES]
    return [each for each in own if each in kept]


def _table(page: Page, cause: Row) -> None:
    values = _listed(cause)
    columns = [layout.fixed("count", [f"{each['count']:,}" for each in values])]
    for percentile in sorted(page.profile.percentiles):
        name = percentile_column(percentile)
        marks = [cells.FEW * shape.too_few(percentile, each["count"]) * (percentile != 50) for each in values]
        texts = [mark + page.quantity(each[name]) for mark, each in zip(marks, values, strict=True)]
        columns.append(layout.fixed(name, texts))
    while len(columns) > 2 and sum(column.width + 2 for column in columns) > page.room - _LABEL_ROOM:
        del columns[1]  # the low percentiles go first
    header = screen.legible(cause["key"].rpartition("arg:")[2])
    header += " " * (header == "count")  # the columns of a table go by their headers
    page.table(layout.flexible(header, list(map(_label, values)), is_key=True), *columns)
    if hidden := sum(each["count"] for each in cause["values"]) - sum(each["count"] for each in values):
        page.say(f"and {hidden:,} calls with other values", "dim")
    if any(cell.text.startswith(cells.FEW) for column in columns for cell in column.cells):
        page.say(f"{cells.FEW} too few calls to trust this percentile", "dim")
