"""Takes chosen lines of an XPlane file through the native decoder."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import cast

from flatstat._formats.reading import Reading
from flatstat._formats.shared.streaming import may_stream
from flatstat._formats.xplane.meanings import FRAMES, MARK_SETS, Marks, Meaning, is_tpu, meaning_of
from flatstat._formats.xplane.outline import EVENT_NAME, Line, Outline, Plane
from flatstat._model.arrays import Ints
from flatstat._model.batches import CORRELATION, Argument, OutOfOrderError
from flatstat._native._core import XPlaneDecoder

_BYTES = 1 << 18  # stays in the processor's cache from the read to the decoding
_BLOCK = 1 << 15  # events
_SYNONYMS = {"bytes": ("size", "num_bytes"), "input_shapes": ("shape",)}


class Events:
    def __init__(self, outline: Outline, reading: Reading, advance: Callable[[int], None] = lambda size: None) -> None:
        self._outline, self._reading, self._advance = outline, reading, advance
        self._buffer = memoryview(bytearray(_BYTES))
        self.decoder = XPlaneDecoder(reading, [(each.form, _spellings(each)) for each in reading.arguments], Marks())

    def blocks(self, planes: Sequence[Plane], is_wanted: Callable[[Line, Meaning], bool]) -> Iterator[Ints]:
        decoder = self.decoder
        for plane in planes:
            lines = [(line, meaning) for line in plane.lines if is_wanted(line, meaning := meaning_of(plane, line))]
            decoder.open_plane(is_tpu(plane))  # there a name is a whole instruction
            for number, entry in self._outline.names(plane) if lines else ():
                (decoder.define_event if number == EVENT_NAME else decoder.define_stat)(entry)
            for line, meaning in lines:
                track = self._reading.track(meaning.track, line.start)
                decoder.open_line(track, line.timestamp, self._categories(meaning), meaning.arguments)
                yield from self._feed(line)
        yield self._take()

    def _categories(self, meaning: Meaning) -> list[int]:
        """The category for each set of marks."""
        category = self._reading.category
        ids = [(marks, category(text, kind, is_frame=text == FRAMES)) for marks, text, kind in meaning.categories]
        return [next(each for marks, each in ids if marks & own or not marks) for own in range(MARK_SETS)]

    def _feed(self, line: Line) -> Iterator[Ints]:
        at, file = line.start, cast(io.BufferedIOBase, self._outline.file)
        while at < line.end:
            file.seek(at)
            size = file.readinto(self._buffer[: line.end - at])
            if not size:  # the file has shrunk
                return self._reading.source.mark_cut()
            if not (used := self.decoder.feed(self._buffer[:size], size < len(self._buffer))):
                self._buffer = memoryview(bytearray(2 * size))  # the decoder sets the limit on an event
            at += used
            self._advance(used)
            if self.decoder.waiting >= _BLOCK:
                yield self._take()
        return None

    def _take(self) -> Ints:
        if self.decoder.has_late_parent and may_stream(self._reading):
            raise OutOfOrderError
        return self.decoder.take()


def _spellings(argument: Argument) -> tuple[str, ...]:
    if argument == CORRELATION:
        return ("correlation_id",)
    if argument.form == "number" and argument.key in ("grid_size", "workgroup_size"):
        return argument.key, f"{argument.key}*"  # the product of its axes
    return argument.key, *_SYNONYMS.get(argument.key, ())
