"""What the analysis database holds on a row's kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

from flatstat._reporters import roofs, scale
from flatstat._reporters.terminal import cells, layout
from flatstat._reporters.terminal.layout import Column
from flatstat._reporters.terminal.show.page import Page

_INSTRUCTIONS = 5
_UNLINKED = {
    "none": "Not linked: no kernel in the database has this name.",
    "ambiguous": "Not linked: this row may stand for more than one kernel of the database.",
}


def kernel(page: Page) -> None:
    row, linked = page.row, page.detail.linked
    if "link" not in row:
        return
    page.heading("In the analysis database")
    if not linked:
        page.say(_UNLINKED.get(row["link"], _UNLINKED["none"]))
        return
    facts = {"link": row["link"], "workload": linked["workload"], "architecture": linked["architecture"]}
    facts |= {name: cells.text(name, row, page.profile) for name in ("db_count", "db_p50") if row[name] is not None}
    page.facts({label: value for label, value in facts.items() if value})
    _metrics(page, linked["metrics"])
    _roofline(page, linked["ceilings"])
    _instructions(page, linked["instructions"][:_INSTRUCTIONS])


def _metrics(page: Page, metrics: Sequence[Mapping[str, Any]]) -> None:
    if metrics:
        page.heading("Metrics")
        values = [each["value"] for each in metrics]
        page.table(
            _texts("metric", [each["name"] for each in metrics]),
            _texts("value", values) if str in map(type, values) else layout.fixed("value", map(scale.measure, values)),
            _texts("unit", [each["unit"] for each in metrics]),
        )


def _roofline(page: Page, ceilings: roofs.Ceilings) -> None:
    gflops = page.row.get("gflops")
    page.heading("Roofline")
    if not gflops:
        page.say("The database records no floating-point work for this kernel.")
        return
    intensities = {level: page.row[f"ai_{level}"] for level in roofs.LEVELS if page.row.get(f"ai_{level}")}
    page.say(f"{scale.digits(gflops)} GFLOP/s. {roofs.verdict(page.row, ceilings)}")
    if intensities:
        limits = [roofs.of_memory(page.row, ceilings).get(level) for level in intensities]
        page.table(
            _texts("memory", [level.upper() for level in intensities]),
            layout.fixed("FLOP/byte", map(scale.measure, intensities.values())),
            layout.fixed("roof GFLOP/s", [scale.quantity(roof, None, fixed=True) for roof in limits]),
            layout.fixed("% of roof", [scale.percent(100 * gflops / roof if roof else None) for roof in limits]),
        )


def _instructions(page: Page, instructions: Sequence[Mapping[str, Any]]) -> None:
    page.heading("Hottest instructions")
    if not instructions:
        page.say("The database has no PC samples for this kernel.")
        return
    page.table(
        layout.fixed("samples", [scale.count(each["samples"]) for each in instructions]),
        *(_texts(name, [each[name] for each in instructions]) for name in ("source", "stall", "instruction")),
    )


def _texts(header: str, values: Sequence[object]) -> Column:
    return layout.flexible(header, [str(value) if value else scale.MISSING for value in values])
