"""`flatstat steps`: where did each step's time go?"""

from typing import Any

import click

from flatstat._analyses.options import parse
from flatstat._analyses.steps import StepsKeywords, steps
from flatstat._cli.console import progress
from flatstat._cli.delivery import deliver
from flatstat._cli.options import Command, declared_options, table_options
from flatstat._reporters import outputs

_EXAMPLES = """
Examples:
  flatstat steps run/
  flatstat steps report.sqlite --step '^train$' --skip-first 3
  flatstat steps run/ -o steps.csv

Here --skip-first N leaves out each rank's first N steps, and --start and --end
take whole steps.
"""


@click.command("steps", cls=Command, epilog=_EXAMPLES)
@declared_options(StepsKeywords)
@table_options
def command(inputs: tuple[str, ...], format: str | None, output: str | None, strict: bool, **keywords: Any) -> int:
    """Split each step's time on each device into compute, exposed communication, exposed copies and idle time."""
    options, chosen = parse(StepsKeywords, keywords, "steps"), outputs.choose_for_table(format, output)
    with progress():
        table = steps(inputs, options, output)
    return deliver(table, chosen, output, False, strict)
