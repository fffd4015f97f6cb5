"""Makes the commands' options from their declarations, and lays them out in --help."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from flatstat._model.options import declared, flag
from flatstat._reporters.outputs import TABLE_FORMATS

Function = TypeVar("Function", bound=Callable[..., Any])

_GROUPS = (  # of options, in the order of --help
    *("Row", "Sides", "MongoDB", "Selection", "What to measure", "Which calls", "Names", "Output", "Gates"),
    *("Accuracy", "Analysis database", "Reading", "Other"),
)
PATH = click.Path(readable=False)  # flatstat reports an unreadable file itself, with its own message and status
_TYPES = {"N": int, "FILE": click.Path(), "ADDRESS": click.Path()}  # by metavar; the others are texts


class _GroupedOption(click.Option):
    def __init__(self, *arguments: Any, group: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.group = group


class Command(click.Command):
    """Its help opens with the `epilog`, which holds the examples. The options follow in groups, and then `closing`."""

    def __init__(self, *arguments: Any, closing: str = "", **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.context_settings["help_option_names"] = ["-h", "--help"]
        self.closing = closing

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        _write_as_it_is(self.epilog, formatter)
        self.format_options(ctx, formatter)
        _write_as_it_is(self.closing, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in self.grouped_options(ctx).items():
            with formatter.section(title):
                formatter.write_dl(records)

    def grouped_options(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        """How each option is typed and what it does, by group."""
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "Other"), []).append(record)
        return {title: groups[title] for title in sorted(groups, key=_GROUPS.index)}


def _write_as_it_is(text: str | None, formatter: click.HelpFormatter) -> None:
    if text:
        formatter.write("\n" + text.strip("\n") + "\n")


def option(group: str, *names: str, **keywords: Any) -> Callable[[Function], Function]:
    return click.option(*names, cls=_GroupedOption, group=group, **keywords)


def table_options(function: Function) -> Function:
    """Adds the inputs and the output options of a command whose result is a `Table`."""
    formats = TABLE_FORMATS
    for add in (
        option("Gates", "--strict", is_flag=True, help="Exit with status 3 if recorded data was lost."),
        option("Output", "-o", "--output", type=PATH, metavar="FILE", help="Write here, in the extension's format."),
        option(
            "Output", "--format", metavar="FORMAT", shell_complete=completing(formats), help=f"{', '.join(formats)}."
        ),
        click.argument(
            "inputs", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False), metavar="INPUT..."
        ),
    ):
        function = add(function)
    return function


def completing(words: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes the last item of a list with commas."""

    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        before, comma, last = typed.rpartition(",")
        return [before + comma + word for word in words if word.startswith(last)]

    return complete


def declared_options(keywords: type, *left_out: str) -> Callable[[Function], Function]:
    """Adds an option for each of an analysis's keywords."""

    def decorate(function: Function) -> Function:
        for name, each in reversed(declared(keywords).items()):
            if each.group and name not in left_out:
                settings = {"metavar": each.metavar, "multiple": each.repeatable, "type": _TYPES.get(each.metavar)}
                if each.metavar not in _TYPES:
                    settings["shell_complete"] = completing(each.words)
                names = filter(None, (each.short, flag(name)))
                add = option(each.group, *names, help=each.help, **settings if each.metavar else {"is_flag": True})
                function = add(function)
        return function

    return decorate
