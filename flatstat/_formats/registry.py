"""The list of all formats, and the recognition of a file's format from its content."""

import codecs
import copy
import importlib
import re
from collections.abc import Iterator
from typing import cast

from flatstat._formats.format import Format, Found
from flatstat._io.compression import ARCHIVE_START
from flatstat._io.source import HEAD_BYTES, Source
from flatstat._model.errors import CompanionFileError, FlatstatError, ForeignFileError, StatisticsFileError

_SQLITE = rb"SQLite format 3\0"
APPLICATION_ID = b"flat"  # marks flatstat's own SQLite output, at bytes 68 to 71 of the header
_VARINT = rb"[\x80-\xff]{0,9}[\0-\x7f]"
# The module that has each format's `FORMAT`, and a pattern for how its files start. They are tried in this order,
# and a module is imported only when its turn comes. JSON comes before protobuf, whose first byte is a newline.
_MODULES = {
    "summary": b"flatstat summary ",
    "rpd": _SQLITE,
    "rocpd": _SQLITE,
    "analysis_db": _SQLITE,
    "ascend": _SQLITE,
    "nsight": _SQLITE,
    "xplane": rb"\n%b(\x08%b)?\x12[\x01-\x7f](/\w+:|Task Environment|#Chip|Host CPUs|Syscalls)" % (_VARINT, _VARINT),
    "otf2": rb"\x03[\x42\x23]",
    "rocprofv3_json": rb'(\xef\xbb\xbf)?\s*\{\s*"rocprofiler-sdk-tool"',
    "timemory": b"",
    "chrome": b"",
    "perfetto": b"",
    "rocm_csv": b"",
    "ascend_csv": b"",
}


def named(module: str) -> Format:
    """Also gives the two formats that no content leads to: `engine` and `graphframe`."""
    return cast(Format, importlib.import_module(f"flatstat._formats.{module}").FORMAT)


def recognise(source: Source) -> tuple[Format, Found]:
    """The source's format, and what a glance tells. Raises `ForeignFileError` if there is none."""
    if not source.head:
        reason = "its compressed data was cut short before any content" if source.cut_short else "empty file"
        raise ForeignFileError(f"{source.name}: {reason}")
    try:
        return _built_in(source)
    except CompanionFileError:
        raise
    except ForeignFileError as error:
        # Plug-ins are looked for only now, so that they cost nothing where no file needs one.
        from flatstat._formats import foreign, plugins

        if format := plugins.recognise(source):
            return format, Found()
        raise foreign.explained(source) or error from None


def _built_in(source: Source) -> tuple[Format, Found]:
    if source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise _wrong_encoding(source)
    if re.match(ARCHIVE_START, source.head):  # the members of a tar archive would pass for one damaged file
        raise ForeignFileError(f"{source.name}: an archive")
    if is_own_output(source) and not is_summary(source):
        remedy = "to read a profile again, save it with -o NAME.flatstat"
        raise StatisticsFileError(f"{source.name}: a table that flatstat wrote; {remedy}")
    signature = next((start for start in _MODULES.values() if start and re.match(start, source.head)), b"")
    for format in _formats(signature):
        if format.recognise and (found := format.recognise(source)) is not None:
            return format, found
    if signature == _SQLITE:
        from flatstat._formats.sql.database import unknown_database

        raise unknown_database(source, _titles(_formats(_SQLITE)))
    titles = _titles(named(module) for module, start in _MODULES.items() if start != _SQLITE and module != "summary")
    raise ForeignFileError(
        f"{source.name}: not a format that flatstat reads ({titles}, or a profiler's SQLite database); "
        "for others, try --engine perfetto"
    )


def _titles(formats: Iterator[Format]) -> str:
    return ", ".join(format.title for format in sorted(formats, key=lambda format: -format.detail))


def _wrong_encoding(source: Source) -> FlatstatError:
    """A search may pass over other text in this encoding, but not over a trace."""
    message = f"{source.name}: UTF-16 text; save it as UTF-8, as `iconv -f UTF-16 -t UTF-8` does"
    converted = copy.copy(source)
    converted.head, converted.is_file = source.head.decode("utf-16", "replace").encode(), False
    try:
        _built_in(converted)
    except ForeignFileError:
        # The events of a JSON object may begin beyond the head.
        if not (len(source.head) == HEAD_BYTES and converted.head.lstrip().startswith(b"{")):
            return ForeignFileError(message)
    return FlatstatError(message)


def is_summary(source: Source) -> bool:
    return source.head.startswith(_MODULES["summary"])


def is_own_output(source: Source) -> bool:
    """Whether it is a summary, or flatstat's JSON or SQLite output. Its other outputs carry no signature."""
    is_database = re.match(_SQLITE, source.head) and source.head[68:72] == APPLICATION_ID
    return bool(is_database or re.match(rb'\{"schema": \d+, "rows": \[', source.head) or is_summary(source))


def is_named_like_a_trace(path: str) -> bool:
    patterns = (format.names for format in map(named, _MODULES) if format.names)
    return any(re.search(rf"({pattern})(\.gz|\.zst)?$", path) for pattern in patterns)


def _formats(signature: bytes) -> Iterator[Format]:
    return (named(module) for module, start in _MODULES.items() if start == signature)
