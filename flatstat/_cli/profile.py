"""The main command: `flatstat INPUT...`."""

import dataclasses
import glob
import os
from typing import Any

import click

from flatstat._analyses.options import ProfileKeywords, parse
from flatstat._analyses.profile import profile
from flatstat._cli.console import progress
from flatstat._cli.delivery import deliver
from flatstat._cli.options import PATH, Command, completing, declared_options, option
from flatstat._formats import registry
from flatstat._formats.format import File
from flatstat._model.errors import UsageError
from flatstat._model.subcommands import SUBCOMMANDS
from flatstat._reporters import outputs

_NEEDS_LINK = "--write-db needs --link, to name the analysis database"
_FORMAT_HELP = f"{', '.join(outputs.FORMATS)}."
_OUTPUT_HELP = "Write here, in the format of the extension; .flatstat saves a summary."
_EXAMPLES = """
Examples:
  flatstat trace.proto --percentiles 1,16,50,84,99
  flatstat run/ --kind kernel --imbalance -o profile.html
  flatstat report run/
  flatstat show run/ --name gemm
  flatstat diff before/ after/ --fail-on p99:10%

Commands, each with its own --help:
{commands}
""".format(commands="\n".join(f"  flatstat {name:<12}{purpose}" for name, purpose in SUBCOMMANDS.items()))
_CLOSING = """
Shell completion (or zsh_source, fish_source):
  eval "$(_FLATSTAT_COMPLETE=bash_source flatstat)"

Exit status: 0 done, 1 bad input or I/O, 2 bad usage, 3 a gate failed.
"""


def _complete_input(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    commands = [name for name in SUBCOMMANDS if typed and name.startswith(typed) and not context.params.get("inputs")]
    return commands if commands and not glob.glob(glob.escape(typed) + "*") else [CompletionItem(typed, type="file")]


@click.command(cls=Command, epilog=_EXAMPLES, closing=_CLOSING)
@click.argument("inputs", nargs=-1, metavar="INPUT...", shell_complete=_complete_input)
@declared_options(ProfileKeywords, "slowest")
@option("Analysis database", "--write-db", is_flag=True, help="Store the profile in the linked database.")
@option("Analysis database", "--label", metavar="TEXT", help="What to call it there; the same label is replaced.")
@option("Output", "--format", metavar="FORMAT", shell_complete=completing(outputs.FORMATS), help=_FORMAT_HELP)
@option("Output", "-o", "--output", type=PATH, metavar="FILE", help=_OUTPUT_HELP)
@option("Gates", "--strict", is_flag=True, help="Exit with status 3 if recorded data was lost.")
@click.version_option(package_name="flatstat", prog_name="flatstat")
def command(
    inputs: tuple[str, ...],
    write_db: bool,
    label: str | None,
    format: str | None,
    output: str | None,
    strict: bool,
    **keywords: Any,
) -> int:
    """Print a flat profile with percentiles. An INPUT is a trace, a profiler's database, a saved summary, a folder, a
    glob, @FILE for a list of these, or - for standard input.
    """
    if not inputs:
        raise UsageError("no input is given; try `flatstat trace.proto`, or `flatstat --help`")
    if label is not None and not write_db:
        raise UsageError("--label needs --write-db")
    if write_db and not keywords["link"]:  # the database is its own link
        if len(inputs) > 1 or not os.path.isfile(inputs[0]):
            raise UsageError(_NEEDS_LINK)
        keywords["link"] = inputs[0]
    options = parse(ProfileKeywords, keywords, "flatstat")
    chosen = outputs.choose(format, output)

    def check(files: list[File]) -> None:
        if write_db:
            _check_storable(files, options.link)

    with progress():
        result = profile(inputs, outputs.adjusted(options, chosen), output, check)
    if write_db:
        from flatstat._integrations.analysis_db import store

        result = dataclasses.replace(result, notices=(*result.notices, store.write(result, options.link, label)))
    return deliver(result, chosen, output, options.top is not None, strict)


def _check_storable(files: list[File], database: str) -> None:
    from flatstat._integrations.analysis_db import store

    if any(file.name == database and file.format is not registry.named("analysis_db") for file in files):
        raise UsageError(_NEEDS_LINK)
    store.check(database)
