"""`flatstat diff`: what changed between two runs, and a gate for CI."""

from typing import Any

import click

from flatstat._analyses.diff.sides import UNUSED_KEYWORDS, compare
from flatstat._analyses.options import CompareKeywords
from flatstat._cli.console import progress
from flatstat._cli.delivery import deliver
from flatstat._cli.options import PATH, Command, declared_options, option
from flatstat._formats.output_check import check_output
from flatstat._model.errors import UsageError
from flatstat._reporters import outputs

_EXAMPLES = """
Examples:
  flatstat diff before.proto after.proto
  flatstat diff before/ after/ --fail-on p99:10% -o report.html
  flatstat diff --base a1/ a2/ --new b1/ b2/ --fail-on p50:5%
  flatstat diff --base nights/*.flatstat --last 10 --new today/ --format github
  flatstat diff analysis.db --base-workload MI250 --new-workload MI300X
"""
_TOO_MANY_HINT = "; to pool files into one side, give their folder or a quoted glob"
_INPUT = click.Path(allow_dash=True, readable=False)


class _DiffCommand(Command):
    """--base and --new take all the words up to the next option, so that a shell's glob can name many runs."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        side, awaits_value = "", False
        options = [each for each in self.params if isinstance(each, click.Option)]
        with_value = {name for each in options if not each.is_flag for name in each.opts}
        for word in args:
            if awaits_value:
                awaits_value = False
            elif word.startswith("-") and word != "-":
                name = word.partition("=")[0]
                side, awaits_value = name if name in ("--base", "--new") else "", word in with_value
            elif side:
                spelled.append(side)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


@click.command("diff", cls=_DiffCommand, epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, type=_INPUT, metavar="[BASE NEW]")
@option("Sides", "--base", multiple=True, type=_INPUT, metavar="RUN...", help="The runs before the change.")
@option("Sides", "--new", multiple=True, type=_INPUT, metavar="RUN...", help="The runs after the change.")
@declared_options(CompareKeywords, *UNUSED_KEYWORDS)
@option("Gates", "--strict", is_flag=True, help="Status 3 if data was lost on either side.")
@option(
    "Output",
    "--format",
    type=click.Choice(outputs.COMPARISON_FORMATS, case_sensitive=False),
    help="By default, from -o. github is a comment for a pull request.",
)
@option("Output", "-o", "--output", type=PATH, metavar="FILE", help="Write to this file.")
def command(
    inputs: tuple[str, ...],
    base: tuple[str, ...],
    new: tuple[str, ...],
    strict: bool,
    format: str | None,
    output: str | None,
    **keywords: Any,
) -> int:
    """Compare two runs row by row, and fail on a regression."""
    if len(inputs) == 1 and keywords["base_workload"] and keywords["new_workload"]:
        inputs *= 2
    if len(inputs) == 2 and not (base or new):
        base, new = inputs[:1], inputs[1:]
    elif inputs or not (base and new):
        hint = _TOO_MANY_HINT if len(inputs) > 2 else ""
        raise UsageError(f"diff takes either BASE and NEW, or --base RUN... and --new RUN... for repeated runs{hint}")
    format = outputs.choose_for_comparison(format, output)
    check_output(output, (*base, *new))
    with progress():
        result = compare(base, new, keywords)
    return deliver(result, format, output, keywords["top"] is not None, strict)
