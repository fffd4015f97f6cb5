"""The one check that an output replaces neither an input nor a recording."""

import contextlib
import os
import sys
from collections.abc import Iterable

from flatstat._formats import registry
from flatstat._io.files import check_writable, is_stream
from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError, ForeignFileError, UsageError

_MAX_EMPTY_OUTPUT_BYTES = 4  # such as the `[]` of an empty profile in hatchet's format


def check_output(path: str | None, input_paths: Iterable[str] = ()) -> None:
    """Raises unless `path` may be written. Among `input_paths`, "-" stands for standard input."""
    if path is None or path == "-":
        return
    if os.path.isfile(path) and not is_stream(path):
        status = os.stat(path)
        for input_path in input_paths:
            with contextlib.suppress(OSError, ValueError):
                other = os.fstat(sys.stdin.fileno()) if input_path == "-" else os.stat(input_path)
                if os.path.samestat(status, other):
                    break
        else:
            input_path = ""
        if input_path:
            raise UsageError(f"cannot write {path}: it is also an input")
        if status.st_size > _MAX_EMPTY_OUTPUT_BYTES and (description := _describe_recording(path)):
            raise FlatstatError(
                f"cannot write {path}: it is {description}, which -o would replace; choose another name"
            )
    check_writable(path)


def _describe_recording(path: str) -> str | None:
    """What the file at `path` is, if a profiler has written it."""
    try:
        source = Source(path)
        if registry.is_own_output(source):
            return None
        if source.head.startswith(b"SQLite format 3\0"):
            return "another program's database (--link and --write-db add to an analysis database)"
        return f"a recording ({registry.recognise(source)[0].title})"
    except ForeignFileError as error:
        return "a profiler's file" if error.is_recorded_data else None
    except FlatstatError:
        return "a file that cannot be read, and may be a recording"
