"""gzip, zlib and zstd streams, expanded a bounded piece at a time."""

import importlib
import sys
from collections.abc import Callable, Iterator
from typing import IO, Any

from flatstat._model.errors import FlatstatError

# Traces shrink to between a third and a fiftieth. Far beyond that, reading would only waste hours.
MAX_RATIO = 500
RATIO_APPLIES_FROM = 1 << 30

_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}  # the last is pzstd's
ARCHIVE_START = rb"(?s).{257}ustar|PK\x03\x04|\xfd7zXZ\0|BZh\d1AY&SY"  # tar, zip, xz and bzip2, which are not read
_INPUT_BYTES, _OUTPUT_BYTES = 1 << 16, 1 << 19


class DamagedError(FlatstatError):
    """Compressed data that fails its own checks. What came out of it cannot be trusted."""


class Budget:
    """Refuses a decompression bomb."""

    def __init__(self, name: str) -> None:
        self._name, self._packed, self._expanded = name, 0, 0

    def spend(self, packed: int, expanded: int) -> None:
        self._packed += packed
        self._expanded += expanded
        if self._expanded > max(RATIO_APPLIES_FROM, MAX_RATIO * self._packed):
            raise FlatstatError(
                f"{self._name}: expands to over {RATIO_APPLIES_FROM >> 30} GiB and over {MAX_RATIO} times its size, "
                "which is the limit; if it really is a trace, decompress it first"
            )


def codec_of(start: bytes) -> str | None:
    return next((codec for magic, codec in _MAGIC.items() if start.startswith(magic)), None)


def expand(stream: IO[bytes], codec: str, name: str, on_cut: Callable[[], None], budget: Budget) -> Iterator[bytes]:
    """The content of all members of `stream`.

    The libraries' file objects drop their last buffer when a stream is cut short; this keeps every byte.
    """
    make, errors = _library(codec)
    data = stream.read(_INPUT_BYTES)
    budget.spend(len(data), 0)
    while data:
        member = make()
        while not member.eof:
            try:
                piece = member.decompress(data, _OUTPUT_BYTES)
            except errors as error:
                if "memory" in str(error):
                    remedy = "decompress it first, or compress it with a smaller --long"
                    raise DamagedError(f"{name}: its {codec} window needs too much memory; {remedy}") from error
                raise DamagedError(f"{name}: its {codec} data is damaged ({error})") from error
            if piece:
                yield piece
            data = stream.read(_INPUT_BYTES) if member.needs_input and not member.eof else b""
            budget.spend(len(data), len(piece))
            if not (data or piece or member.eof):
                return on_cut()
        data = member.unused_data.lstrip(b"\0")  # tape drives and `dd` pad with zeros
        while not data and (data := stream.read(_INPUT_BYTES)):
            budget.spend(len(data), 0)
            data = data.lstrip(b"\0")
    return None


def zstd() -> Any:
    return importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _library(codec: str) -> tuple[Callable[[], Any], Any]:
    """What makes a decompressor, and the class of its errors."""
    if codec == "zstd":
        # This allows the window of `zstd --long=31`. Memory is used only as far as the content fills it.
        limit = zstd().DecompressionParameter.window_log_max
        return lambda: zstd().ZstdDecompressor(options={limit: limit.bounds()[1]}), zstd().ZstdError
    from isal import igzip_lib

    flag = igzip_lib.DECOMP_GZIP if codec == "gzip" else igzip_lib.DECOMP_ZLIB
    return lambda: igzip_lib.IgzipDecompressor(flag), igzip_lib.IsalError
