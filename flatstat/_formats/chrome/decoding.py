"""Finds the arrays of events in a Chrome JSON trace, and has them decoded."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import IO, Any

from flatstat._formats import producers
from flatstat._formats.chrome.files import ARRAY, MEMBER, OVERLAP, RANK, no_events
from flatstat._formats.reading import Reading
from flatstat._formats.shared.arguments import native_keys
from flatstat._formats.shared.samples import for_decoder, wants_samples
from flatstat._io.buffer import Buffer
from flatstat._model.arrays import Ints
from flatstat._model.notices import Topic
from flatstat._native._core import ChromeDecoder

UNCLOSED = Topic("unclosed_array", "{n} {file has|files have} no closing bracket, which this format allows")
STRAY = Topic("stray_events", "{n} {file has|files have} events outside the array of events, which were not read", True)
SYSTEM = Topic(
    "system_trace", "{n} {file holds|files hold} ftrace text that was not read; --engine perfetto reads it", True
)

_BLOCK = 1 << 15  # events
_WORTH_SHARING = 16 << 20  # bytes
_MANY_TEXTS = 50_000  # past these, threads would only stand in line for their ids, and each keep a copy


class _Buffer(Buffer):
    position = 0  # of `data` in the content, after any decompression

    def use(self, size: int) -> None:
        super().use(size)
        self.position += size


class Decoding:
    """One pass over a file. The middle of a large one is decoded in pieces, on several cores."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.decoder = self._new_decoder(lambda function: function)
        self.first_damage: int | None = None  # the position of the first damaged event

    def _new_decoder(self, guarded: Callable[[Callable[..., Any]], Callable[..., Any]]) -> ChromeDecoder:
        reading = self._reading
        texts: Any = SimpleNamespace(
            name=guarded(lambda text: reading.name(producers.without_call_number(text))),
            **{name: guarded(getattr(reading, name)) for name in ("category", "value", "key")},
            name_table=reading.name_table,
            survey=SimpleNamespace(tell=guarded(reading.survey.tell), watches=guarded(reading.survey.watches)),
        )
        decoder = ChromeDecoder(texts, native_keys(reading))
        if wants_samples(reading):
            decoder.read_samples(guarded(for_decoder(reading)))
        return decoder

    def blocks(self) -> Iterator[Ints]:
        reading, decoder, source = self._reading, self.decoder, self._reading.source
        is_bare, arrays, topics = bool(re.match(ARRAY, source.head)), 0, set[Topic]()
        ranks = _DocumentRanks()
        may_share = reading.request.threads > 1 and not source.compressed and source.size > _WORTH_SHARING
        with contextlib.ExitStack() as stack:
            if may_share:
                stream, advance = stack.enter_context(source.open_seekable())
            else:
                stream, advance = stack.enter_context(source.open(reading.request.threads)), lambda size: None
            buffer, told = _Buffer(stream), 0
            while not buffer.last:
                buffer.refill()
                while decoder.in_array or _find_array(buffer, is_bare, ranks, topics):
                    if not decoder.in_array:
                        decoder.open_array()
                        ranks.open_array()
                        arrays += 1
                    used = decoder.feed(buffer.data, buffer.last)
                    if decoder.damage_at >= 0 and self.first_damage is None:
                        self.first_damage = buffer.position + decoder.damage_at
                    buffer.use(used)
                    if decoder.in_array:
                        break
                if may_share and decoder.in_array and arrays == 1 and self.first_damage is None and not buffer.last:
                    may_share, position = False, buffer.position
                    for position in self._pieces(stream, buffer.position):
                        advance(position - told)
                        told = position
                        if decoder.waiting >= _BLOCK:
                            yield decoder.take()
                    stream.seek(position)
                    buffer = _Buffer(stream)
                    buffer.position = position
                advance(buffer.position + len(buffer.data) - told)
                told = buffer.position + len(buffer.data)
                if decoder.waiting >= _BLOCK or buffer.last:
                    yield decoder.take()
        if not arrays:
            raise no_events(source)
        reading.parts, reading.numbers = arrays, dict(enumerate(ranks.list_ranks()))
        source.cut_short |= decoder.in_array and not is_bare
        reading.note(UNCLOSED, decoder.in_array and is_bare and "truncated" not in decoder.counts())
        for topic in topics:
            reading.note(topic)

    def _pieces(self, file: IO[bytes], start: int) -> Iterator[int]:
        """Hands the decoder one piece after another, and yields the position that it has reached."""
        from flatstat._formats.chrome.pieces import decoded_pieces

        lock, asked = threading.Lock(), 0

        def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any) -> Any:
                nonlocal asked
                with lock:
                    asked += 1
                    return function(*arguments)

            return call

        pieces = decoded_pieces(file.fileno(), start, self._reading.request.threads, lambda: self._new_decoder(guarded))
        with contextlib.closing(pieces):
            for decoder, end in pieces:
                self.decoder.adopt(decoder)
                yield end
                if asked + len(self._reading.name_table) > _MANY_TEXTS:
                    return


class _DocumentRanks:
    """The rank that each of the concatenated documents states, before or after its array of events."""

    def __init__(self) -> None:
        self._document, self._position = 0, 0
        self._ranks: dict[int, int] = {}  # by document
        self._array_documents: list[int] = []

    def scan_text(self, text: memoryview, position: int) -> None:
        """`text` lies outside the arrays, at `position`. It may repeat the end of the text before it."""
        for match in re.finditer(RANK + rb"|\}\s*(?:\xef\xbb\xbf)?\s*\{", text):
            if position + match.end() > self._position:
                if match[1]:
                    self._ranks[self._document] = int(match[1])
                else:
                    self._document += 1
        self._position = position + len(text)

    def open_array(self) -> None:
        self._array_documents.append(self._document)

    def list_ranks(self) -> list[int | None]:
        return [self._ranks.get(document) for document in self._array_documents]


def _find_array(buffer: _Buffer, is_bare: bool, ranks: _DocumentRanks, topics: set[Topic]) -> bool:
    """Moves past the opening of the next array of events, noting what matters on the way."""
    opening = re.search(ARRAY if is_bare else MEMBER, buffer.data)
    around = buffer.data[: opening.start()] if opening else buffer.data
    ranks.scan_text(around, buffer.position)
    for topic, pattern in (STRAY, rb'"ph"\s*:\s*"[XBEbe]"'), (SYSTEM, rb'"systemTraceEvents"\s*:\s*"[^"]'):
        if re.search(pattern, around):
            topics.add(topic)
    buffer.use(opening.end() if opening else max(0, len(buffer.data) - OVERLAP))
    return bool(opening)
