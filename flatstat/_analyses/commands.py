"""Builds the commands that results suggest. Each reads the same inputs and selects the same calls when pasted."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flatstat._analyses.options import CompareKeywords, Inputs
from flatstat._formats.format import File
from flatstat._model.lazy import column
from flatstat._model.names import base_name, demangle, printable, signature
from flatstat._model.options import Options, declared, flag
from flatstat._model.profile import FlatProfile, Row
from flatstat._model.shell import join_words
from flatstat._model.subcommands import SUBCOMMANDS
from flatstat._query.filters import FILTERS
from flatstat._session.discovery import list_inputs, natural_key

_MAX_LISTED_INPUTS = 4  # more are replaced by a glob, if one matches exactly these
_INHERITED_OPTIONS = (*FILTERS, "engine", "keep_going")


class CommandBuilder:
    def __init__(self, inputs: Inputs, files: Sequence[File], options: Options) -> None:
        self.options = options
        self._input_words = None if any(file.held is not None for file in files) else _list_input_words(inputs)

    def format_command(self, subcommand: str = "", **overrides: Any) -> str | None:
        """`overrides` are options by their Python names, which replace the inherited ones; None removes one.

        Returns None if an input was a pipe or an object, which no command can read again.
        """
        if self._input_words is None:
            return None
        inherited = {name: getattr(self.options, name) for name in _INHERITED_OPTIONS if name not in overrides}
        words = ["flatstat", *filter(None, [subcommand]), *self._input_words]
        return join_words([*words, *list_option_words(inherited | overrides)])


def list_option_words(values: Mapping[str, Any]) -> Iterator[str]:
    """The flags and arguments for options whose values are parsed, or as given in Python."""
    options = declared(CompareKeywords)
    for name, value in values.items():
        if value is None or value is False or (name in options and not options[name].group):
            continue
        if value is True:
            yield flag(name)
            continue
        items = value.items() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
        texts = ["=".join(item) if isinstance(item, tuple) else str(item) for item in items]
        is_repeated = name in options and options[name].repeatable
        for text in texts if is_repeated or not texts else [",".join(texts)]:
            yield from (flag(name), text)


def find_glob(paths: Sequence[str]) -> tuple[str, str] | None:
    """Returns a prefix and a suffix, if `PREFIX*SUFFIX` matches exactly `paths`."""
    prefix = os.path.commonprefix(paths)  # noqa: RUF071 (a glob splits inside a path component)
    suffix = os.path.commonprefix([path[len(prefix) :][::-1] for path in paths])[::-1]  # noqa: RUF071
    return (prefix, suffix) if set(glob.glob(f"{glob.escape(prefix)}*{glob.escape(suffix)}")) == set(paths) else None


def format_row_selector(row: Row, profile: FlatProfile) -> str:
    """The argument of `show --name` that selects `row`, even where other rows have its name."""
    if "category" in profile.keys and column(profile.rows, "name").count(row["name"]) > 1:
        return f"{demangle(row['name'])} [{row['category']}]"
    return format_name_pattern(row["name"], profile)


def format_name_pattern(name: str, profile: FlatProfile) -> str:
    """A short pattern for --include that matches no other name of the profile."""
    other_forms = {form for other in column(profile.rows, "name") if other != name for form in _list_forms(other)}
    base, full = _escape_pattern(base_name(name)), _escape_pattern(demangle(name))
    words = sorted(set(re.findall(r"[^\W\d]\w{7,}", demangle(name))), key=lambda word: (-len(word), word))
    short = _escape_pattern(base_name(name).rpartition("::")[2])
    with_templates = [_escape_pattern(parts.function)] if (parts := signature(demangle(name))) else []
    for pattern in short, base, f"^{base}$", *words[:16], *with_templates, f"^{full}$":
        search = re.compile(pattern).search
        # Filters also match the recorded names of steps, which end in any number.
        if (
            not re.fullmatch(r"[#\d]*", pattern)
            and any(map(search, _list_forms(name)))
            and not any(map(search, other_forms))
        ):
            return pattern
    return f"^{_escape_pattern(name)}$"


def _list_forms(name: str) -> tuple[str, str]:
    return name, demangle(name)


def _escape_pattern(text: str) -> str:
    """As `re.escape`, but it leaves spaces and hyphens readable, and escapes what a terminal would act on."""
    return printable(re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", text))


def _list_input_words(inputs: Inputs) -> list[str]:
    paths = list_inputs(inputs)
    if len(paths) > _MAX_LISTED_INPUTS and all(map(os.path.isfile, paths)) and (ends := find_glob(paths)):
        # flatstat expands a glob in natural order, and a rank without a number goes by its position.
        is_numbered = all(path.removeprefix(ends[0]).removesuffix(ends[1]).isdecimal() for path in paths)
        if is_numbered or paths == sorted(paths, key=natural_key):
            paths = ["*".join(map(glob.escape, ends))]
    return [f"./{path}" if path.startswith("-") or path in SUBCOMMANDS else path for path in paths]
