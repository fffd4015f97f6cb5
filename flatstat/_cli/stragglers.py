"""`flatstat stragglers`: which rank do the others wait for?"""

from typing import Any

import click

from flatstat._analyses.options import parse
from flatstat._analyses.stragglers import StragglersKeywords, stragglers
from flatstat._cli.console import progress
from flatstat._cli.delivery import deliver
from flatstat._cli.options import Command, declared_options, table_options
from flatstat._reporters import outputs

_EXAMPLES = """
Examples:
  flatstat stragglers run/
  flatstat stragglers run/ --by name,rank --include AllReduce
  flatstat stragglers run/ -o waits.json
"""


@click.command("stragglers", cls=Command, epilog=_EXAMPLES)
@declared_options(StragglersKeywords)
@table_options
def command(inputs: tuple[str, ...], format: str | None, output: str | None, strict: bool, **keywords: Any) -> int:
    """Match the collectives across ranks, and say which rank comes last to them and why."""
    options, chosen = parse(StragglersKeywords, keywords, "stragglers"), outputs.choose_for_table(format, output)
    with progress():
        table = stragglers(inputs, options, output)
    return deliver(table, chosen, output, options.top is not None, strict)
