"""The options that choose calls and rename them."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, TypedDict

from flatstat._model.errors import UsageError
from flatstat._model.kinds import KINDS
from flatstat._model.names import base_name, pooled_name
from flatstat._model.options import Option, Options, Texts, choice, each, flag, pattern, texts, whole, words
from flatstat._model.shell import quote_word
from flatstat._model.units import parse_share, parse_time
from flatstat._query import stages
from flatstat._query.needs import Demand, Need


class Filter(NamedTuple):
    key: str = ""  # the key that it tests, if it can as well be applied to the rows of a summary
    needs: tuple[Need, ...] = ()
    reads_names: bool = True  # whether a renaming can change what it does


def _edge(flag: str, value: object) -> str | None:
    text = None if value is None else re.sub(r"^0+\.?0*$", "0s", str(value))
    if text and (re.fullmatch(r"[\d.]+|-[\d.]+\s*(%|[nuµm]?s)?", text) or (parse_share(text) or 0) > 1):
        raise UsageError(
            f"{flag} {text}: give a time from the start (2.5s), a percentage up to 100% or a marker's name"
        )
    return text or None


def _rules(flag: str, value: Any) -> tuple[tuple[str, str], ...]:
    """Pairs of a pattern and its replacement. A rule is split at its last `=`."""
    rules = list(value.items()) if isinstance(value, Mapping) else []
    for rule in () if isinstance(value, Mapping) else texts(flag, value):
        if not rule.rpartition("=")[0]:
            raise UsageError(f"{flag} {rule}: give REGEX=TEXT, as in 'step_\\d+=step'")
        rules.append(rule.rpartition("=")[::2])
    for regex, text in rules:
        try:
            re.sub(pattern(flag, regex), text, "")
        except (re.error, IndexError) as error:
            raise UsageError(f"{flag} {regex}={text}: {error}") from error
    return tuple(rules)


_CALLS, _NAMES, _FORMS = "Which calls", "Names", ("full", "base", "steps")
_FORMS_HELP = "base drops template and call arguments, which merges instances. full keeps numbered steps apart."
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_IN_WINDOW = Filter(needs=(Demand.SPANS, stages.WINDOW), reads_names=False)


class FilterKeywords(TypedDict, total=False):
    """Which calls are read, and under what names."""

    include: Annotated[
        Texts, Option(_CALLS, "REGEX", "Only names that match. Repeatable.", each(pattern), True), Filter("name")
    ]
    exclude: Annotated[
        Texts, Option(_CALLS, "REGEX", "No names that match. Repeatable.", each(pattern), True), Filter("name")
    ]
    category: Annotated[
        Texts,
        Option(_CALLS, "LIST", "Only these of the tracer's categories.", words, True),
        Filter("category", reads_names=False),
    ]
    kind: Annotated[
        Texts,
        Option(_CALLS, "LIST", f"Only these kinds: {', '.join(KINDS)}.", each(choice(KINDS), words), True, KINDS),
        Filter("kind", reads_names=False),
    ]
    rename: Annotated[
        Texts | Mapping[str, str],
        Option(_NAMES, "REGEX=TEXT", "Replace what matches, before grouping. Repeatable.", _rules, True),
        Filter("name", reads_names=False),
    ]
    names: Annotated[
        str | None,
        Option(_NAMES, "full|base", _FORMS_HELP, choice(_FORMS, "steps"), False, _FORMS[:2]),
        Filter("name"),
    ]
    start: Annotated[
        str | None,
        Option(_CALLS, "WHEN", "Only calls after a time (2.5s), a percentage (10%) or a named marker.", _edge),
        _IN_WINDOW,
    ]
    end: Annotated[
        str | None,
        Option(_CALLS, "WHEN", "Only calls before a time, a percentage or a named marker.", _edge),
        _IN_WINDOW,
    ]
    skip_first: Annotated[
        int | None,
        Option(_CALLS, "N", "Leave out the first N calls of each name on each rank.", whole(0)),
        Filter(needs=(Demand.SPANS, stages.SKIP_FIRST)),
    ]
    within: Annotated[
        str | None,
        Option(_CALLS, "REGEX", "Only calls under a range that matches, and the kernels that they launch.", pattern),
        Filter(needs=(stages.WITHIN,)),
    ]
    step: Annotated[
        str | None,
        Option("What to measure", "REGEX", "The host spans that are steps. Default: ProfilerStep#N.", pattern),
        Filter(),
    ]
    workload: Annotated[
        Texts,
        Option("Analysis database", "NAME", "Choose among the database's workloads. Repeatable.", texts, True),
        Filter("workload", reads_names=False),
    ]


FILTERS: dict[str, Filter] = {name: hint.__metadata__[1] for name, hint in FilterKeywords.__annotations__.items()}


class Selection(Options):
    """The values of all filters."""

    pools_steps: bool  # whether numbered steps share a row; filters also match their recorded names
    sets_overlays_apart = False  # whether the paths of overlays get a root of their own, which is no filter

    def __init__(self, options: Options) -> None:
        vars(self).update({name: getattr(options, name) for name in FILTERS})
        self.pools_steps = options.names != "full"
        self.names: str | None = "base" if options.names == "base" else None
        if "counter" in self.kind and set(self.kind) != {"counter"}:
            raise UsageError("--kind counter cannot go with other kinds: a sample has a value, and a call a duration")
        for measure in parse_time, parse_share:
            start, end = measure(self.start or ""), measure(self.end or "")
            if start is not None and end is not None and start >= end:
                raise UsageError(f"--start {self.start} is not before --end {self.end}")

    def without(self, names: Iterable[str]) -> "Selection":
        defaults = Options(FilterKeywords, {})
        return self.having(**{name: getattr(defaults, name) for name in names})

    def normalize_name(self, renamed: str) -> str:
        """The name of a row, given a recorded name after --rename."""
        name = base_name(renamed) if self.names else renamed
        return pooled_name(name) if self.pools_steps else name

    def described(self) -> dict[str, str]:
        """Each filter that is set, as it would be typed. Summaries store these texts, so they must not change."""
        described = {}
        for name in (name for name in FILTERS if getattr(self, name)):
            value = getattr(self, name)
            items = map("=".join, value) if name == "rename" else sorted(value) if isinstance(value, tuple) else [value]
            described[name] = " ".join(f"{flag(name)} {item!r}" for item in items)
        return described


def typed(described: str) -> str:
    """One of the texts of `Selection.described`, with the quotes that a shell needs in place of Python's."""

    def requoted(match: re.Match[str]) -> str:
        try:
            return quote_word(ast.literal_eval(match[0]))
        except (SyntaxError, ValueError):  # a summary may hold any text
            return match[0]

    return _QUOTED.sub(requoted, described)
