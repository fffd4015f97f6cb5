"""Quotes words for a shell, so that a printed command runs as pasted and holds no control characters."""

import os
import re
import shlex
from collections.abc import Iterable

# A word as `quote_word` writes it: in ANSI-C quotes, or in any sequence of single and double quotes.
_WORD = re.compile(r"""\$'((?:[^'\\]|\\.)*)'|(?:'[^']*'|"[^"]*"|[^ '"])+""")


def quote_word(word: str) -> str:
    """Other than printable characters become byte escapes in `$'...'`, which bash, zsh and POSIX.1-2024 expand."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = (char if char.isprintable() and char not in "'\\" else _escape_character(char) for char in word)
    return f"$'{''.join(escaped)}'"


def join_words(words: Iterable[str]) -> str:
    return " ".join(map(quote_word, words))


def split_command(command: str) -> list[str]:
    """The inverse of `join_words`."""
    return [shlex.split(word[0])[0] if word[1] is None else _unescape(word[1]) for word in _WORD.finditer(command)]


def _escape_character(char: str) -> str:
    is_stray_byte = "\udc80" <= char <= "\udcff"  # of a file name that is not UTF-8
    return "".join(f"\\{byte:03o}" for byte in char.encode(errors="surrogateescape" if is_stray_byte else "replace"))


def _unescape(text: str) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), text.encode()))
