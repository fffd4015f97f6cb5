"""Fitting columns into a terminal's width."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from flatstat._reporters.terminal import screen
from flatstat._reporters.terminal.screen import Cell
from flatstat._reporters.terminal.shorten import natural_width, readable, shorten

ANY = 10_000  # a width that asks for all that a column can use
_INDENT = 2  # at least, before a long key that is not the first

Widths = dict[str, int]  # of the columns that are shown
Wishes = Sequence[tuple[str, int]]  # columns, and widths for them, the most wanted first


class Column(NamedTuple):
    """A header and its cells. A flexible column holds text from a trace, which is shortened to fit."""

    header: str
    cells: list[Cell]
    width: int  # the width that it needs, or that a flexible column would like
    side: str = ">"
    flexible: bool = False
    is_key: bool = False  # it says which row this is, so a text that cannot be read when cut gets a line of its own

    def granted(self, width: int) -> int:
        """The width that the column takes when it is offered `width`."""
        return min(width, self.width) if self.flexible else self.width

    def fitted(self, width: int) -> list[Cell]:
        if not self.flexible:
            return self.cells
        short = shorten((cell.text for cell in self.cells), width)
        return [Cell(short[cell.text], cell.style) for cell in self.cells]


class _Place(NamedTuple):
    """Where a column stands on the line."""

    left: int
    width: int
    side: str


def fixed(header: str, contents: Iterable[Cell | str], side: str = ">") -> Column:
    cells = [Cell(each) if isinstance(each, str) else each for each in contents]
    return Column(header, cells, max(screen.length(cell.text) for cell in [Cell(header), *cells]), side)


def flexible(header: str, texts: Sequence[str], *, is_key: bool = False) -> Column:
    width = max(screen.length(header), natural_width(texts))
    return Column(header, [Cell(text) for text in texts], width, "<", flexible=True, is_key=is_key)


def used(widths: Widths, gap: int) -> int:
    return sum(widths.values()) + gap * (len(widths) - 1)


def grant(columns: Mapping[str, Column], widths: Widths, wishes: Wishes, room: int, gap: int) -> Widths:
    """Adds to `widths` each wish that still fits. A column that is already there grows as far as it can."""
    widths = dict(widths)
    for name, wish in wishes:
        if name in columns:
            spare, wanted = room - used(widths, gap), columns[name].granted(wish)
            if name in widths:
                widths[name] += max(0, min(wanted - widths[name], spare))
            elif wanted + gap <= spare:
                widths[name] = wanted
    return widths


def bands(columns: Mapping[str, Column], keys: Widths, needed: Sequence[str], room: int, gap: int) -> list[Widths]:
    """Shares columns that must be shown among as few tables as can hold them. Each table repeats the keys."""
    tables = [dict(keys)]
    for name in needed:
        if len(tables[-1]) > len(keys) and used(tables[-1], gap) + gap + columns[name].width > room:
            tables.append(dict(keys))
        tables[-1][name] = columns[name].width
    return tables


def draw(columns: Mapping[str, Column], widths: Widths, gap: int, color: bool, room: int = 0) -> list[str]:
    """The header line, then the lines of the rows, with the columns in the order of `columns`."""
    return [line for row in draw_rows(columns, widths, gap, color, room) for line in row]


def draw_rows(columns: Mapping[str, Column], widths: Widths, gap: int, color: bool, room: int = 0) -> list[list[str]]:
    """The lines of the header and of each row.

    A key that cannot be read in its column runs on, as far as `room` or the table's width, and its row goes on below.
    """
    shown = [(column, widths[name]) for name, column in columns.items() if name in widths]
    room = max(room, used(widths, gap))
    cells, places, left = [], [], 0
    for position, (column, width) in enumerate(shown):
        shares_its_line = any(later.is_key for later, _ in shown[position + 1 :])
        longer = [(room - left) // 2] * shares_its_line + [room - left, room - _INDENT]
        own = _keys(column, [width, *(each for each in longer if each > width)]) if column.is_key else None
        cells.append([Cell(screen.cut(column.header, width), "bold"), *(own or column.fitted(width))])
        needed = max(screen.length(cell.text) for cell in cells[-1])
        places.append(_Place(left, min(needed, width) if column.is_key else needed, column.side))
        left += places[-1].width + gap
    return [_lines(row, places, gap, color, room) for row in zip(*cells, strict=True)]


def _keys(column: Column, widths: Sequence[int]) -> list[Cell]:
    short = readable((cell.text for cell in column.cells), widths)
    return [Cell(short[cell.text], cell.style) for cell in column.cells]


def _lines(row: Sequence[Cell], places: Sequence[_Place], gap: int, color: bool, room: int) -> list[str]:
    """A cell whose place is taken goes on the next line, unless it is itself too long for its place, and fits."""
    lines, end = [""], 0
    for cell, (left, width, side) in zip(row, places, strict=True):
        if size := screen.length(cell.text):
            start = left + width - size if side == ">" else min(left, max(0, room - size))
            if end and min(start, left) < end + gap:
                if size > width and end + _INDENT + size <= room:
                    start = end + _INDENT
                else:
                    lines.append("")
                    end = 0
            lines[-1] += " " * (start - end) + screen.styled(cell.text, cell.style, color)
            end = start + size
    return [line.rstrip(" ") for line in lines]
