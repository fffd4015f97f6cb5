"""Decodes the pieces of one array of events on several threads.

Where an event begins is a guess. It is proved right when the piece before it has been decoded up to that very byte.
"""

import collections
import itertools
import os
import re
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor

from flatstat._native._core import ChromeDecoder

PIECE = 1 << 20  # bytes; they stay in the processor's cache from the read to the decoding
_REACH = 1 << 16  # from the nominal end of a piece, within which the next event must begin
_MAX_THREADS = 12  # more would only wait for the one thread that sorts
_BEFORE_EVENT = re.compile(rb'\}\s*,\s*(?=\{\s*"(?:ph|name|cat|pid|tid|ts|dur|args|id)"\s*:)')


class _Worker:
    def __init__(self, decoder: ChromeDecoder) -> None:
        self.decoder, self._buffer = decoder, bytearray(PIECE + _REACH)
        decoder.open_array()

    def decode(self, descriptor: int, offset: int, is_first: bool) -> int | None:
        """The position of the piece's end, or None if it holds anything but whole events."""
        buffer = self._buffer
        if os.preadv(descriptor, [buffer], offset) < len(buffer):
            return None
        opening, closing = (_BEFORE_EVENT.search(buffer, at, at + _REACH) for at in (0, PIECE))
        if not closing or not (opening or is_first):
            return None
        data = memoryview(buffer)[opening.end() if opening and not is_first else 0 : closing.end()]
        is_whole = self.decoder.feed(data, False) == len(data) and self.decoder.in_array and self.decoder.damage_at < 0
        return offset + closing.end() if is_whole else None


def decoded_pieces(
    descriptor: int, start: int, threads: int, new_decoder: Callable[[], ChromeDecoder]
) -> Generator[tuple[ChromeDecoder, int]]:
    """In order from `start`: a decoder that holds a piece, and where that ends. The caller must empty the decoder.

    It stops before the first piece that is not plain, as at damage or at the end of the array.
    """
    threads, offsets = min(threads, _MAX_THREADS), itertools.count(start, PIECE)
    pending: collections.deque[tuple[_Worker, Future[int | None]]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:

        def submit(worker: _Worker) -> None:
            offset = next(offsets)
            pending.append((worker, pool.submit(worker.decode, descriptor, offset, offset == start)))

        for _ in range(threads + 2):
            submit(_Worker(new_decoder()))
        while (end := pending[0][1].result()) is not None:
            worker, _ = pending.popleft()
            yield worker.decoder, end
            submit(worker)
