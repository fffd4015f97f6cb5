"""The gzipped protobuf of pprof. The numbers of the fields are those of `proto/profile.proto` in google/pprof."""

import functools
import gzip
from collections.abc import Iterable

from flatstat._model.errors import UsageError
from flatstat._model.names import printable
from flatstat._model.profile import FlatProfile
from flatstat._reporters.export.stacks import Stacks, stacks_of

_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING, _COMMENT, _DEFAULT_TYPE = 1, 2, 3, 4, 5, 6, 13, 14
_MILLIONTHS = 10**6  # its values are whole numbers


def render(profile: FlatProfile) -> bytes:
    """A sample has a value of each type: its calls, and for each tree its weight and that on each side."""
    strings, frames = {"": 0}, dict[str, int]()

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    trees = stacks_of(profile, "pprof") or [Stacks("self", "nanoseconds", [])]
    columns = [(tree, side, _factor(tree)) for tree in trees for side in (None, *tree.sides())]
    types = [("calls", "count")]
    types += [
        (side or tree.title, tree.unit if factor == 1 else f"millionths of {tree.unit}")
        for tree, side, factor in columns
    ]
    parts = [_message(_SAMPLE_TYPE, _number(1, text(name)), _number(2, text(unit))) for name, unit in types]
    location = functools.cache(lambda name: _varint(frames.setdefault(name, len(frames) + 1)))
    for tree in trees:
        for stack in tree.stacks:
            weights = (
                stack.weight * factor * (own is tree and side in (None, stack.side)) for own, side, factor in columns
            )
            values = _packed([stack.calls * (tree is trees[0]), *map(round, weights)])  # components share their calls
            parts.append(_message(_SAMPLE, _message(1, *map(location, reversed(stack.frames))), _message(2, values)))
    # The mapping says that the functions are known, or pprof would look for a program to take them from.
    parts.append(_message(_MAPPING, _number(1, 1), _number(5, text(printable(profile.title))), _number(7, True)))
    for name, key in frames.items():
        parts.append(_message(_LOCATION, _number(1, key), _number(2, 1), _message(4, _number(1, key))))
        parts.append(_message(_FUNCTION, _number(1, key), _number(2, text(name))))
    comments = (*profile.selection, *(notice.message for notice in profile.notices if notice.lost))
    parts += [_number(_COMMENT, text(printable(comment))) for comment in comments]
    parts.append(_number(_DEFAULT_TYPE, text(trees[0].title)))
    parts += [_message(_STRING, string.encode()) for string in strings]
    return gzip.compress(b"".join(parts), 6, mtime=0)


def _factor(tree: Stacks) -> int:
    return 1 if all(isinstance(stack.weight, int) for stack in tree.stacks) else _MILLIONTHS


def _packed(values: Iterable[int]) -> bytes:
    return b"".join(map(_varint, values))


def _varint(value: int) -> bytes:
    if value >= 2**63:
        raise UsageError(
            f"--format pprof cannot hold the sum {value:,}, which is beyond 64 bits; use --format speedscope"
        )
    groups = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def _message(field: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return _varint(field << 3 | 2) + _varint(len(content)) + content
