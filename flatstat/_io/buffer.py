"""The piece of a stream that a native decoder is working on."""

import io
from typing import IO, cast

_BYTES = 1 << 20  # stays in the processor's cache from the read to the decoding


class Buffer:
    """`data` is what has not been used yet, and `last` says whether the stream ends there."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = cast(io.BufferedIOBase, stream)
        self._buffer = memoryview(bytearray(1 << 16))
        self.data, self.last = self._buffer[:0], False

    def use(self, size: int) -> None:
        self.data = self.data[size:]

    def refill(self) -> None:
        """Reads more. The buffer grows until a record fits; the decoders set the limit on a record."""
        kept = len(self.data)
        if kept > len(self._buffer) // 2 or len(self._buffer) < _BYTES:
            self._buffer = memoryview(bytearray(2 * len(self._buffer)))
        self._buffer[:kept] = self.data
        filled = kept + self._stream.readinto(self._buffer[kept:])
        self.data, self.last = self._buffer[:filled], filled < len(self._buffer)
