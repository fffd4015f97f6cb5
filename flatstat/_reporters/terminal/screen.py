"""Text on a terminal: its width, its colour, and cells that line up."""

import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from flatstat._model.errors import FlatstatError
from flatstat._model.names import printable

ELLIPSIS = "…"
LEVELS = "▁▂▃▄▅▆▇█"
MIN_WIDTH = 40

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_ASCII = str.maketrans(ELLIPSIS + LEVELS + "▏▎▍▌▋▊▉─×±–▒▚·", "~" + "_.,:=+%#" + "|||####" + "-x~-=+.")


class Cell(NamedTuple):
    text: str
    style: Style = ""


def width() -> int:
    """The columns of the terminal, or COLUMNS, or 80."""
    return max(MIN_WIDTH, shutil.get_terminal_size().columns)


def has_color() -> bool:
    """Whether standard output should be coloured."""
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def styled(text: str, style: Style, color: bool = True) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if color and style and text else text


def legible(text: str) -> str:
    """Text from a trace, with escapes for control characters and for what standard output cannot encode."""
    return printable(text).translate(_drawing()).encode(_encoding(), "backslashreplace").decode(_encoding())


def length(text: str) -> int:
    """The columns that printable text takes."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def head(text: str, room: int) -> str:
    """The longest start of `text` that fits."""
    used = 0
    for index, char in enumerate(text):
        used += _columns(char)
        if used > room:
            return text[:index]
    return text


def tail(text: str, room: int) -> str:
    """The longest end of `text` that fits."""
    return head(text[::-1], room)[::-1]


def cut(text: str, room: int) -> str:
    """`text`, ending in an ellipsis if it does not fit."""
    return text if length(text) <= room else head(text, room - 1) + ELLIPSIS


def without_middle(text: str, room: int) -> str:
    """Both ends of `text` if it does not fit, or only its start where they would be mere letters."""
    if length(text) <= room or room < 8:
        return cut(text, room)
    start = head(text, room // 2)
    return start + ELLIPSIS + tail(text, room - 1 - length(start))


def wrap(text: str, room: int, indent: str = "") -> list[str]:
    """Lines that fit, broken at spaces where there are any. Lines after the first begin with `indent`."""
    lines = []
    for line in textwrap.wrap(text, room, subsequent_indent=indent, break_on_hyphens=False):
        while length(line) > room:  # textwrap counts a wide character as one column
            lines.append(head(line, room))
            line = indent + line[len(lines[-1]) :]
        lines.append(line)
    return lines


def paragraph(text: str, room: int, style: Style = "", color: bool = False) -> list[str]:
    """Any text as lines that are ready to print."""
    return [styled(line, style, color) for line in wrap(legible(text), room)]


def column_widths(rows: Iterable[Sequence[Cell]]) -> list[int]:
    return [max(length(cell.text) for cell in column) for column in zip(*rows, strict=True)]


def aligned(rows: Sequence[Sequence[Cell]], alignment: str, color: bool, gap: int = 2) -> list[str]:
    """Rows as lines, with each column as wide as its widest cell. `alignment` has a `<` or a `>` for each column."""
    widths, lines = column_widths(rows), []
    for row in rows:
        parts = []
        for cell, room, side in zip(row, widths, alignment, strict=True):
            text, padding = styled(cell.text, cell.style, color), " " * (room - length(cell.text))
            parts.append(text + padding if side == "<" else padding + text)
        lines.append((" " * gap).join(parts).rstrip(" "))
    return lines


def show(text: str) -> None:
    """Writes a report to standard output, drawn in ASCII unless that is UTF-8."""
    write_bytes(text.translate(_drawing()).encode(_encoding(), "replace"))


def write_bytes(data: bytes) -> None:
    """Writes to standard output. A full disk is an error now, and not when the interpreter exits."""
    try:
        sys.stdout.flush()
        remaining = memoryview(data)
        while remaining:  # with PYTHONUNBUFFERED, one call may write only a part
            remaining = remaining[sys.stdout.buffer.write(remaining) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # the reader has had enough, as with `| head`
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail again
        raise FlatstatError(f"cannot write to standard output: {error.strerror}") from error


def _encoding() -> str:
    return sys.stdout.encoding or "utf-8"


def _drawing() -> dict[int, int]:
    return {} if _encoding().lower().startswith("utf") else _ASCII


def _columns(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me"):
        return int(char == "\ufe0f")  # this one widens the symbol before it into an emoji
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1
