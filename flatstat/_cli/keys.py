"""`flatstat keys`: what an input can be grouped and measured by."""

from typing import Any

import click

from flatstat._analyses.keys import keys
from flatstat._analyses.options import ScanKeywords, parse
from flatstat._cli.console import progress
from flatstat._cli.delivery import deliver
from flatstat._cli.options import Command, declared_options, table_options
from flatstat._reporters import outputs

_EXAMPLES = """
Examples:
  flatstat keys trace.json
  flatstat keys trace.json --include gemm
"""


@click.command("keys", cls=Command, epilog=_EXAMPLES)
@declared_options(ScanKeywords)
@table_options
def command(inputs: tuple[str, ...], format: str | None, output: str | None, strict: bool, **keywords: Any) -> int:
    """List what --by and --metric can take for these inputs, and how many calls have each."""
    options, chosen = parse(ScanKeywords, keywords, "keys"), outputs.choose_for_table(format, output)
    with progress():
        table = keys(inputs, options, output)
    return deliver(table, chosen, output, True, strict)
