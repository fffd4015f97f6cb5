"""Walks through a JSON document that is too large to load, and loads only the values that are asked for."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from flatstat._model.errors import FlatstatError

MAX_VALUE = 64 << 20  # characters
_PIECE = 1 << 20
_LONGEST_TOKEN = 32  # but for a string; an error so near the end may only want more text
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
ESCAPE_IN_JSON = "flatstat.escape_in_json"  # an error handler: as `backslashreplace`, but valid inside a JSON string


def _escape_in_json(error: UnicodeError) -> tuple[str, int]:
    text, end = codecs.backslashreplace_errors(error)
    return str(text).replace("\\", "\\\\"), end


codecs.register_error(ESCAPE_IN_JSON, _escape_in_json)


class CutShortError(Exception):
    """The text ends before the document does."""


class JsonStream:
    """`members` and `items` stop before each value, which the caller must then load, skip or enter."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream = io.TextIOWrapper(stream, "utf-8-sig", ESCAPE_IN_JSON, newline="")
        self._name, self._decode = name, json.JSONDecoder(strict=False).raw_decode
        self._text, self._at, self._passed = "", 0, 0

    def members(self) -> Iterator[str]:
        """The keys of an object."""
        for _ in self._entries("{", "}"):
            if not isinstance(key := self.load(), str):
                raise self._damage("expecting a key", self._at)
            self._take(":")
            yield key

    def items(self) -> Iterator[None]:
        return self._entries("[", "]")

    def values(self) -> Iterator[Any]:
        """The items of an array, loaded."""
        return (self.load() for _ in self.items())

    def load(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
                if len(self._text) - end > _LONGEST_TOKEN or not self._refill():  # a number may go on
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and len(self._text) - error.pos > _LONGEST_TOKEN:
                    raise self._damage(error.msg.lower(), error.pos) from None
                if not self._refill():
                    raise CutShortError from None
            except (RecursionError, ValueError):
                raise self._damage("a value is nested too deeply, or has too many digits", self._at) from None

    def skip(self, depth: int = 2) -> int:
        """Passes a value, of which only what lies `depth` levels down is loaded. Returns how many entries it has."""
        opening = self.peek()
        if not depth or opening not in "[{":
            self.load()
            return 0
        count = 0
        for _ in self.items() if opening == "[" else self.members():
            self.skip(depth - 1 if opening == "{" else 0)
            count += 1
        return count

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._refill():
                raise CutShortError
        self._at = found.start()
        return found[0]

    def has_ended(self) -> bool:
        try:
            return not self.peek()
        except CutShortError:
            return True

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._take(",")
                yield
        self._at += 1

    def _take(self, wanted: str) -> None:
        if self.peek() != wanted:
            raise self._damage(f"expecting {wanted!r}", self._at)
        self._at += 1

    def _refill(self) -> bool:
        kept = len(self._text) - self._at
        if kept > MAX_VALUE:
            raise FlatstatError(
                f"{self._name}: a JSON value has more than {MAX_VALUE:,} characters, which is the limit"
            )
        if more := self._stream.read(max(_PIECE, kept)):
            self._text, self._at, self._passed = self._text[self._at :] + more, 0, self._passed + self._at
            if "\0" in more:  # a zeroed block can join two strings, which leaves valid JSON
                raise self._damage("a NUL character", self._text.index("\0"))
        return bool(more)

    def _damage(self, cause: str, at: int) -> FlatstatError:
        return FlatstatError(f"{self._name}: damaged JSON at character {self._passed + at:,}: {cause}")
