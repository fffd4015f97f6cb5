"""The fields of a protobuf message in a file, for the outline that needs no native speed."""

from collections.abc import Iterator
from typing import IO, NamedTuple

VARINT, DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_HEAD = 20  # a tag and a number


class Field(NamedTuple):
    number: int  # 0 for bytes that are no field, after which there are no more
    wire_type: int
    value: int  # of a varint
    start: int  # of its content
    end: int  # past the end of the message, if that was cut short


def fields(file: IO[bytes], start: int, end: int) -> Iterator[Field]:
    """Those of the message between two offsets. Their content is not read, and the caller may move in the file."""
    while start < end:
        file.seek(start)
        head = file.read(min(_LONGEST_HEAD, end - start))
        tag, size = _varint(head, 0)
        number, wire_type, value = tag >> 3, tag & 7, 0
        if wire_type in (VARINT, DELIMITED):
            value, size = _varint(head, size)
        if size > len(head):
            yield Field(number if len(head) < _LONGEST_HEAD else 0, wire_type, 0, end, end + 1)
            return
        if not number or wire_type not in (VARINT, DELIMITED, *_FIXED_BYTES):
            yield Field(0, wire_type, 0, start, end)
            return
        content = start + size
        start = content + (value if wire_type == DELIMITED else _FIXED_BYTES.get(wire_type, 0))
        yield Field(number, wire_type, value, content, start)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number, and where it ends. That is past `data` if it does not end there."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value % 2**64, at + index + 1
    return 0, len(data) + 1


def signed(value: int) -> int:
    return value - 2**64 if value >= 2**63 else value
