"""The anchor of an OTF2 archive, and the chunks and records of its other files."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError

MAX_CHUNK = 16 << 20  # as in the library
UNDEFINED = 2**64 - 1
CHUNK_START, CHUNK_HEADER = b"\x03\x42", 18
_END_OF_CHUNK, _END_OF_FILE = 0, 2
_ANCHOR = struct.Struct("<12xQQBB")


class Anchor(NamedTuple):
    event_chunk: int  # bytes
    definition_chunk: int


def anchor_of(source: Source) -> Anchor:
    def refusal(reason: str) -> FlatstatError:
        return FlatstatError(f"{source.name}: {reason}")

    if not source.is_file or source.compressed:
        raise refusal("an OTF2 archive is several files, so give its anchor as it was written, not piped or compressed")
    if not source.head.startswith(CHUNK_START):
        raise refusal("a big-endian OTF2 archive, which is not supported")
    if len(source.head) < _ANCHOR.size:
        raise refusal("the anchor of this OTF2 archive was cut short")
    *sizes, substrate, compression = _ANCHOR.unpack_from(source.head)
    if substrate == 2:
        raise refusal("an OTF2 archive in SION containers, which are not supported; set SCOREP_TRACING_USE_SION=false")
    if compression == 2:
        raise refusal("a compressed OTF2 archive, which is not supported")
    if (substrate, compression) != (1, 1) or not all(CHUNK_HEADER < size <= MAX_CHUNK for size in sizes):
        raise refusal("the anchor of this OTF2 archive is damaged, or of a variant that is not supported")
    return Anchor(*sizes)


class Record:
    """Reads the fields of one record. Newer versions append fields, so those past its end are `UNDEFINED`."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    @property
    def left(self) -> int:
        return len(self._data) - self._at

    def fixed(self, size: int = 1) -> int:
        self._at += size
        return int.from_bytes(self._data[self._at - size : self._at], "little") if self.left >= 0 else UNDEFINED

    def number(self) -> int:
        size = self.fixed()
        return self.fixed(size) if size <= 8 else UNDEFINED

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def listed(self, count: int) -> list[int]:
        """As `numbers`, for a count that the file gives."""
        return self.numbers(min(count, self.left))

    def text(self) -> str:
        return self._data[self._at :].partition(b"\0")[0].decode(errors="backslashreplace")


def definitions_in(path: str, name: str, anchor: Anchor) -> Iterator[tuple[int, Record]]:
    """The type and fields of each record. Without all of them, calls would get wrong names or times."""
    try:
        with open(path, "rb") as file:
            yield from _records(file, anchor.definition_chunk, name)
    except OSError as error:
        raise FlatstatError(f"{name}: cannot read these definitions of an OTF2 archive: {error.strerror}") from error


def _records(file: IO[bytes], chunk_size: int, name: str) -> Iterator[tuple[int, Record]]:
    while (chunk := file.read(chunk_size)).startswith(CHUNK_START):
        at = CHUNK_HEADER
        while at < len(chunk) and (sort := chunk[at]) != _END_OF_CHUNK:
            if sort == _END_OF_FILE:
                return
            size, at = int.from_bytes(chunk[at + 1 : at + 2]), at + 2
            if size == 255:
                size, at = int.from_bytes(chunk[at : at + 8], "little"), at + 8
            if (at := at + size) <= len(chunk):
                yield sort, Record(chunk[at - size : at])
        if at > len(chunk):
            break
    raise FlatstatError(f"{name}: these definitions of an OTF2 archive are cut short or damaged, so its names are lost")
