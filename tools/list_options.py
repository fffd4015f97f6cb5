"""Writes the lists of commands and options in docs/commands.md from the commands themselves.

Run `python tools/list_options.py` after changing an option or its help. A test checks that the page is current.
"""

import importlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from flatstat._cli.options import Command
from flatstat._model.subcommands import SUBCOMMANDS

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
_GENERATED = re.compile(r"(?<=<!-- tools/list_options.py writes from here -->\n).*(?=<!-- to here -->)", re.DOTALL)
_MAIN = "profile"
_PURPOSES = {_MAIN: "the flat profile", **SUBCOMMANDS}

Takers = dict[tuple[str, str], list[str]]  # the commands that have an option, by how it is typed and what it means

# The commands and options that each part of the manual explains.
_EXPLAINED = {
    "terminal.md": "profile",
    "findings.md": "report",
    "steps.md": "steps",
    "stragglers.md": "stragglers",
    "show.md": "show --name --slowest",
    "calls.md": "keys",
    "calls.md#one-row-for-each-call": "calls --columns",
    "diff.md": "diff",
    "diff.md#the-two-sides": "--base --new --last --base-workload --new-workload",
    "diff.md#sides-that-are-not-alike": "--pool",
    "diff.md#gates": "--fail-on --fail-unsure",
    "diff.md#budgets": "--budget",
    "selecting.md#by-name-category-and-kind": "--include --exclude --category --kind",
    "selecting.md#by-time-and-nesting": "--start --end --skip-first --within",
    "selecting.md#steps": "--step",
    "selecting.md#keys": "--by",
    "selecting.md#metrics": "--metric",
    "selecting.md#names": "--rename --names --max-names",
    "statistics.md": "--percentiles --exact --sketch --sketch-size",
    "timemory.md#estimates": "--estimate",
    "many-files.md#folders-globs-and-lists": "--keep-going",
    "many-files.md#imbalance": "--imbalance",
    "many-files.md#cores": "--jobs",
    "many-files.md#dask": "--scheduler",
    "databases.md#the-perfetto-engine": "--engine",
    "link.md": "--link",
    "link.md#metrics": "metrics --db-metric",
    "link.md#workloads": "--workload",
    "link.md#storing-the-profile-in-the-database": "--write-db --label",
    "mongodb.md": "publish unpublish --uri --team --workload-dir --database",
    "outputs.md": "--format --output",
    "outputs.md#order-and-number-of-rows": "--sort --top",
    "notices.md": "--strict",
}
_PLACES = {word: place for place, words in _EXPLAINED.items() for word in words.split()}


def current(page: str) -> str:
    """The page with its generated part written anew."""
    lines = ["", "## Commands", "", "| Command | What it does |", "|---|---|"]
    groups: dict[str, Takers] = defaultdict(lambda: defaultdict(list))
    for name, purpose in _PURPOSES.items():
        command: Command = importlib.import_module(f"flatstat._cli.{name}").command
        context = click.Context(command, help_option_names=["-h", "--help"])
        usage = " ".join(["flatstat", *[name] * (name != _MAIN), *command.collect_usage_pieces(context)[1:]])
        lines.append(f"| {_linked(usage, name)} | {purpose[0].upper()}{purpose[1:]} |")
        for group, records in command.grouped_options(context).items():
            for record in records:
                groups[group][record].append(name)
    lines += "", "## Options", "", f"In the last column, `{_MAIN}` is flatstat without a command."
    for group, takers in groups.items():  # those of the main command come first
        names = list(dict.fromkeys(name for own in takers.values() for name in own))
        lines += "", f"### {group if _MAIN in names else 'Only for ' + ' and '.join(names)}", "", *_table(takers)
    return _GENERATED.sub(lambda _: "\n".join([*lines, "", ""]), page)


def _table(takers: Takers) -> Iterator[str]:
    """An option has a line for each of its meanings. A meaning of one command leads to that command's page."""
    yield from ("| Option | Meaning | Commands |", "|---|---|---|")
    flags = [_flag(typed) for typed, _ in takers]
    for (typed, meaning), names in sorted(takers.items(), key=lambda entry: flags.index(_flag(entry[0][0]))):
        is_own = names == ["metrics"] or (len(names) == 1 and names != [_MAIN] and flags.count(_flag(typed)) > 1)
        text = re.sub(r"([<>*])", r"\\\1", meaning.partition("  [")[0])  # without what click appends
        cells = _linked(typed, names[0] if is_own else _flag(typed)), text, _listed(names)
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _flag(typed: str) -> str:
    return next(word for word in typed.split() if word.startswith("--"))


def _linked(text: str, word: str) -> str:
    return f"[`{text}`]({_PLACES[word]})" if word in _PLACES else f"`{text}`"


def _listed(names: list[str]) -> str:
    others = [name for name in _PURPOSES if name not in names]
    if 2 * len(others) <= len(names):
        return f"All but {', '.join(others)}" if others else "All"
    return ", ".join(names)


if __name__ == "__main__":
    PAGE.write_text(current(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
