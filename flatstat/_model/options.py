"""How an option is declared, and the checks that many options share.

An option is one annotated keyword of a TypedDict. Its Python type, its flag, its help and its parser all stand there.
"""

import copy
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from flatstat._model.errors import UsageError

Path = str | os.PathLike[str]
Texts = str | Sequence[str] | None
Parser = Callable[[str, Any], Any]  # takes the flag, for messages, and the value, which is None if it was not given


class Option(NamedTuple):
    group: str  # its heading in --help; empty if only Python has it
    metavar: str  # empty for a switch
    help: str
    parse: Parser
    repeatable: bool = False
    words: Collection[str] = ()  # for the shell's completion
    short: str = ""


def declared(keywords: type) -> dict[str, Option]:
    return {name: hint.__metadata__[0] for name, hint in keywords.__annotations__.items()}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Options:
    """Checked options, as attributes. They have one form, whether they came from the command line or from Python."""

    def __init__(self, keywords: type, given: Mapping[str, Any], function: str = "") -> None:
        options = declared(keywords)
        if unknown := given.keys() - options.keys():
            raise TypeError(f"{function}() got an unexpected keyword argument {min(unknown)!r}")
        vars(self).update({name: option.parse(flag(name), given.get(name)) for name, option in options.items()})

    def having(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def __getattr__(self, name: str) -> Any:  # tells type checkers that the attributes are made at run time
        raise AttributeError(name)


def switch(flag: str, value: Any) -> bool:
    return bool(value)


def as_given(flag: str, value: Any) -> Any:
    return value


def path(flag: str, value: Any) -> str | None:
    return os.fspath(value) if value else None


def texts(flag: str, value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    return (str(value),) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(map(str, value))


def words(flag: str, value: Any) -> tuple[str, ...]:
    """Like `texts`, but each may be a list with commas."""
    return tuple(word.strip() for item in texts(flag, value) for word in item.split(",") if word.strip())


def pattern(flag: str, value: Any) -> Any:
    try:
        re.compile(value or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{flag} {value}: not a regular expression ({error})") from error
    return value


def each(parse: Parser, split: Parser = texts) -> Parser:
    return lambda flag, value: tuple(parse(flag, item) for item in split(flag, value))


def choice(choices: Collection[str], default: str | None = None) -> Parser:
    """Takes any letter case, and gives None for the `default`, so that naming it changes nothing."""

    def parse(flag: str, value: Any) -> str | None:
        word = None if value is None else str(value).lower().replace("µ", "u")
        if word is not None and word not in choices:
            raise UsageError(f"{flag} {value}: choose from {', '.join(choices)}")
        return None if word == default else word

    return parse


def whole(low: int, high: int = 2**31) -> Parser:
    def parse(flag: str, value: Any) -> int | None:
        if value is not None and not (hasattr(value, "__index__") and low <= value <= high):
            raise UsageError(f"{flag} {value}: give a whole number from {low} to {high:,}")
        return None if value is None else int(value)

    return parse
