"""`flatstat show`: one row's distribution, what its slow calls have in common, and what is known of its kernel."""

import dataclasses
from typing import Any

import click

from flatstat._analyses.options import ShowKeywords, parse
from flatstat._analyses.show import show, written_as
from flatstat._cli.console import progress
from flatstat._cli.delivery import deliver
from flatstat._cli.options import Command, declared_options, table_options
from flatstat._reporters import outputs

_EXAMPLES = """
Examples:
  flatstat show trace.proto --name gemm
  flatstat show run/ --name '^MPI_Wait' --slowest 25
  flatstat show trace.proto --name gemm --format json
  flatstat show trace.proto --name gemm -o gemm.html
  flatstat show trace.proto --name gemm --link analysis.db
"""


@click.command("show", cls=Command, epilog=_EXAMPLES)
@declared_options(ShowKeywords, "top", "imbalance", "budget", "allow_loss")
@table_options
def command(inputs: tuple[str, ...], format: str | None, output: str | None, strict: bool, **keywords: Any) -> int:
    """Show one row's histogram, percentiles, ranks and slowest calls, and what its slow calls have in common."""
    options, chosen = parse(ShowKeywords, keywords, "show"), outputs.choose_for_table(format, output)
    with progress():
        shown = written_as(show(inputs, options, output), chosen)
    if chosen in ("table", "html"):  # these have the explanation's notices in their text
        shown = dataclasses.replace(shown, notices=shown.matches.notices)
    return deliver(shown, chosen, output, False, strict)
