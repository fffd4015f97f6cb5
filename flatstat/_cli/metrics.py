"""`flatstat metrics`"""

import functools
import itertools
import re
from dataclasses import dataclass

import click

from flatstat._cli.console import print_notices
from flatstat._cli.options import PATH, Command, option
from flatstat._formats.output_check import check_output
from flatstat._integrations.analysis_db.database import opened
from flatstat._integrations.analysis_db.metrics import WORKLOAD_METRICS, Catalogue
from flatstat._model.errors import UsageError
from flatstat._model.notices import Notice
from flatstat._model.profile import Row
from flatstat._reporters import outputs
from flatstat._reporters.terminal import screen

_FORMATS = ("table", *outputs.TABULAR_FORMATS)
_EPILOG = """
Examples:
  flatstat metrics analysis.db --include 'hit rate'
  flatstat metrics analysis.db --workload MI300X -o metrics.csv
"""


@dataclass(frozen=True)
class _Listing:
    rows: list[Row]
    notices: tuple[Notice, ...]
    input_paths = ()
    keys = ("workload", "architecture", "id")
    columns = (*keys, "name", "table", "sub_table", "unit", "headings", "description")
    schema = dict.fromkeys(columns, str)


@click.command("metrics", cls=Command, epilog=_EPILOG)
@click.argument("database", type=PATH)
@option("Selection", "--workload", multiple=True, metavar="NAME", help="Only this workload. Repeatable.")
@option(
    "Selection", "--include", multiple=True, metavar="REGEX", help="Only if the id, name or table matches, in any case."
)
@option("Output", "--format", type=click.Choice(_FORMATS, case_sensitive=False), help="By default, from -o.")
@option("Output", "-o", "--output", type=PATH, metavar="FILE", help="Write to this file.")
def command(
    database: str, workload: tuple[str, ...], include: tuple[str, ...], format: str | None, output: str | None
) -> None:
    """List the workloads of an analysis database and the metrics for --db-metric."""
    format = outputs.choose(format, output)
    if format not in _FORMATS:
        raise UsageError(f"metrics cannot be listed as {format}; choose from {', '.join(_FORMATS)}")
    check_output(output, [database])
    listing = _list(database, workload, include)
    if format == "table":
        outputs.write_table(functools.partial(_render, listing.rows), output)
    else:
        outputs.write(listing, format, output)
    print_notices(listing.notices)


def _list(path: str, workloads: tuple[str, ...], include: tuple[str, ...]) -> _Listing:
    try:
        patterns = [re.compile(text, re.IGNORECASE) for text in include or ("",)]
    except re.error as error:
        raise UsageError(f"--include {error.pattern!r} is not a regular expression: {error}") from error
    with opened(path) as database:
        chosen = {workload.id: workload for workload in database.choose(workloads)}
        catalogue = Catalogue(database, list(chosen.values()))
        headings = catalogue.headings()
    rows: list[Row] = [
        {
            "workload": chosen[metric.workload].label,
            "architecture": chosen[metric.workload].architecture,
            "id": metric.id,
            "name": metric.name,
            "table": metric.table,
            "sub_table": metric.sub_table,
            "unit": metric.unit,
            "headings": ", ".join(headings[metric]),
            "description": catalogue.descriptions[metric],
        }
        for metric in catalogue.metrics()
        if any(
            each.search(text) for each in patterns for text in (metric.id, metric.name, metric.table, metric.sub_table)
        )
    ]
    notices = [] if catalogue.per_kernel else [WORKLOAD_METRICS.notice()]
    listed = {row["workload"] for row in rows}
    if bare := [workload.label for workload in chosen.values() if workload.label not in listed]:
        notices.append(Notice("no_metrics", len(bare), f"no{' such' * bool(include)} metrics in {', '.join(bare)}"))
    return _Listing(rows, tuple(notices))


def _render(rows: list[Row], width: int, color: bool) -> str:
    """A section for each workload, and in it one for each of rocprofiler-compute's tables."""
    lines = []
    for (workload, architecture), group in itertools.groupby(rows, lambda row: (row["workload"], row["architecture"])):
        title = f"{workload} ({architecture})" if architecture else workload
        lines += [screen.styled(screen.legible(f"Workload {title}"), "bold", color), ""]
        for names, table in itertools.groupby(group, lambda row: (row["table"], row["sub_table"])):
            lines += screen.paragraph("/".join(filter(None, dict.fromkeys(names))), width, "cyan", color)
            lines += [*_render_table(list(table), width), ""]
    return "\n".join(lines)


def _render_table(rows: list[Row], width: int) -> list[str]:
    """Long lines wrap and are never cut, since their words are what --db-metric takes."""
    id_width = max(len(row["id"]) for row in rows)
    lines = []
    for row in rows:
        unit = f" [{row['unit']}]" if row["unit"] else ""
        text = f"  {row['id']:<{id_width}}  {row['name']}{unit}: {row['headings'] or 'no values'}"
        lines += screen.wrap(screen.legible(text), width, " " * min(id_width + 6, width // 2))
    return lines
