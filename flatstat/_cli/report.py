"""`flatstat report`: what should I look at first?"""

import dataclasses
from typing import Any

import click

from flatstat._analyses.options import parse
from flatstat._analyses.report import ReportKeywords, report
from flatstat._cli.console import progress
from flatstat._cli.delivery import deliver
from flatstat._cli.options import Command, declared_options, option, table_options
from flatstat._reporters import outputs

_EXAMPLES = """
Examples:
  flatstat report run/
  flatstat report run/ -o run.html
  flatstat report trace.sqlite --step '^train$'
"""


@click.command("report", cls=Command, epilog=_EXAMPLES)
@declared_options(ReportKeywords)
@option("Output", "--top", type=click.IntRange(0), metavar="N", help="Only the first N findings; 0 shows all.")
@table_options
def command(
    inputs: tuple[str, ...], top: int | None, format: str | None, output: str | None, strict: bool, **keywords: Any
) -> int:
    """Ask every question that the inputs can answer, and say what stands out."""
    options, chosen = parse(ReportKeywords, keywords, "report"), outputs.choose_for_table(format, output)
    with progress():
        table = report(inputs, options, output, for_page=chosen == "html")
    return deliver(dataclasses.replace(table, rows=table.rows[: top or None]), chosen, output, top is not None, strict)
