"""Where the planes and lines of an XPlane file lie. A plane has its names after its events, so it is read in jumps."""

import io
from collections.abc import Iterator
from typing import IO, NamedTuple

from flatstat._formats.shared.protobuf import DELIMITED, VARINT, Field, fields, signed
from flatstat._model.errors import FlatstatError

MAX_ENTRY = 256 << 20  # bytes
MAX_LINES = 1 << 21
_MAX_TEXT = 4096

# The numbers of the fields, in XLA's xplane.proto.
_PLANE, _ERROR, _WARNING = 1, 2, 3
_NAME, _LINE, EVENT_NAME, STAT_NAME, _STAT = 2, 3, 4, 5, 6
_ID, _TIMESTAMP, _EVENT = 1, 3, 4


class Line(NamedTuple):
    id: int
    name: str
    timestamp: int
    start: int  # where its first event lies in the file
    end: int


class Plane(NamedTuple):
    name: str
    lines: list[Line]  # those that have events
    start: int
    end: int


class Outline:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.planes: list[Plane] = []  # those that have events, and their names
        self.lost: list[str] = []  # the planes that have events, but not their names
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.is_cut, self.damaged, self._lines = False, 0, 0
        size = file.seek(0, io.SEEK_END)
        for field in fields(file, 0, size):
            self.is_cut = field.end > size
            self.damaged += not field.number
            if field.wire_type == DELIMITED and field.number == _PLANE:
                self._add_plane(field.start, min(field.end, size))
            elif field.wire_type == DELIMITED and field.number in (_ERROR, _WARNING):
                (self.errors if field.number == _ERROR else self.warnings).append(self._text(field))

    def names(self, plane: Plane) -> Iterator[tuple[int, bytes]]:
        """The entries of its two maps of names, each with `EVENT_NAME` or `STAT_NAME`."""
        for field in fields(self.file, plane.start, plane.end):
            if field.wire_type == DELIMITED and field.number in (EVENT_NAME, STAT_NAME) and field.end <= plane.end:
                if field.value > MAX_ENTRY:
                    raise FlatstatError(f"a name's entry has more than {MAX_ENTRY >> 20} MiB, which is the limit")
                self.file.seek(field.start)
                yield field.number, self.file.read(field.value)

    def _add_plane(self, start: int, end: int) -> None:
        name, lines, is_whole, has_names = "", [], not self.is_cut, False
        for field in fields(self.file, start, end):
            has_names |= field.number == _STAT  # the plane's own stats come last
            if not field.number or (field.end > end and not self.is_cut):
                self.damaged, is_whole = self.damaged + 1, False
            elif field.wire_type == DELIMITED and field.number == _NAME:
                name = self._text(field)
            elif field.wire_type == DELIMITED and field.number == _LINE:
                lines += self._line(field.start, min(field.end, end))
        if lines and (is_whole or has_names):
            self.planes.append(Plane(name, lines, start, end))
        elif lines:
            self.lost.append(name)

    def _line(self, start: int, end: int) -> list[Line]:
        """None if it has no events. Writers put all else that matters before those."""
        line = Line(0, "", 0, start, end)
        for field in fields(self.file, start, end):
            if field.number == _EVENT:
                if (count := self._lines + 1) > MAX_LINES:
                    raise FlatstatError(f"more than {MAX_LINES:,} lines, which is the limit")
                self._lines = count
                return [line]
            self.damaged += not field.number or (field.end > end and not self.is_cut)
            if (field.number, field.wire_type) == (_ID, VARINT):
                line = line._replace(id=signed(field.value))
            elif (field.number, field.wire_type) == (_TIMESTAMP, VARINT):
                line = line._replace(timestamp=signed(field.value))
            elif (field.number, field.wire_type) == (_NAME, DELIMITED):
                line = line._replace(name=self._text(field))
            line = line._replace(start=field.end)
        return []

    def _text(self, field: Field) -> str:
        self.file.seek(field.start)
        return self.file.read(min(field.value, _MAX_TEXT)).decode(errors="backslashreplace")
