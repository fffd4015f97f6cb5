"""The arguments that an input has, as keys to ask for."""

from collections.abc import Iterable

from flatstat._formats.shared.arguments import common_names

MAX_AT_ONCE = 20  # in one pass; with what the stages and formats add, this fills the native decoders' 32 columns


def spelled(recorded: Iterable[str]) -> list[str]:
    """Each recorded key by its common name, once."""
    return sorted({name for key in recorded if key for name in common_names(key)})


def in_passes(keys: Iterable[str]) -> list[tuple[str, ...]]:
    """Shares `arg:` and `launcher-arg:` keys among as few passes as can read them. One argument serves both."""
    by_argument: dict[str, list[str]] = {}
    for key in keys:
        by_argument.setdefault(key.partition(":")[2], []).append(key)
    groups = list(by_argument.values())
    firsts = range(0, len(groups), MAX_AT_ONCE)
    return [tuple(key for group in groups[first : first + MAX_AT_ONCE] for key in group) for first in firsts]
