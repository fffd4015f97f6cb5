"""XPlane files, as JAX and TensorFlow write them: one process, with a plane for its host and for each device."""

import contextlib
import os
import re
from collections.abc import Iterator

from flatstat._formats.format import File, Format, Found, Identity, stem_of
from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import spans_of
from flatstat._formats.shared.streaming import streamed
from flatstat._formats.shared.topics import TOPICS, report
from flatstat._formats.xplane.events import Events
from flatstat._formats.xplane.meanings import Meaning, meaning_of
from flatstat._formats.xplane.outline import Line, Outline
from flatstat._formats.xplane.steps import find_steps
from flatstat._io.ahead import ahead
from flatstat._io.source import Source
from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Topic

DERIVED = Topic(
    "derived_lines",
    "{n} {line repeats|lines repeat} the time of others or {holds|hold} no calls, and {was|were} left out; "
    "--category takes the name of one",
)
LOST_PLANES = Topic(
    "lost_planes", "{n} {plane has lost its|planes have lost their} names, and {was|were} left out", True
)
ERRORS = Topic("profiler_errors", "the profiler recorded {n} {error|errors}", True)
WARNINGS = Topic("profiler_warnings", "the profiler recorded {n} {warning|warnings}")

_DROPPED = re.compile(r"dropped|lost|exceed|truncat", re.IGNORECASE)
_SMALL_FILE = 1 << 20  # not worth a second thread
_SHOWN = 200  # characters of such a message


def recognise(source: Source) -> Found:
    """The registry has seen the name of a plane. The file is named after its host, whose digits are no rank."""
    return Found(stem=stem_of(source.path).removesuffix(".xplane"), is_named_by_rank=False)


def identify(files: list[File]) -> Iterator[Identity]:
    """JAX's export for the Perfetto UI has a fixed name. Its other export has the stem of the XPlane."""
    return (Identity(frozenset({("JAX", os.path.dirname(file.path))})) for file in files)


def read(reading: Reading) -> Iterator[Batch]:
    asked = {word.lower() for word in reading.selection.category}

    def is_wanted(line: Line, meaning: Meaning) -> bool:
        return meaning.role != "derived" or line.name.lower() in asked or "overlay" in reading.selection.kind

    with reading.source.open_seekable() as (file, advance):
        outline = Outline(file)
        _note_losses(outline, reading)
        left_out = [
            line.name
            for plane in outline.planes
            for line in plane.lines
            if not is_wanted(line, meaning_of(plane, line))
        ]
        reading.request.notices.add(DERIVED, len(left_out), *left_out)
        steps = find_steps(outline, reading) if reading.wants_steps else []
        events = Events(outline, reading, advance)
        is_threaded = reading.request.threads > 1 and reading.source.size > _SMALL_FILE
        with contextlib.closing(ahead(events.blocks(outline.planes, is_wanted), is_threaded)) as blocks:
            yield from streamed(blocks, reading, order_ties=True)
        report(events.decoder.counts(), reading)
        yield from spans_of(steps, reading)


def _note_losses(outline: Outline, reading: Reading) -> None:
    if (outline.is_cut or outline.damaged) and not outline.planes:
        state = "cut short" if outline.is_cut else "damaged"
        raise FlatstatError(
            f"{reading.source.name}: an XPlane that is {state} before the names of its events, which come after those"
        )
    reading.source.cut_short |= outline.is_cut
    reading.note(TOPICS["damaged_records"], outline.damaged)
    for name in outline.lost:
        reading.note(LOST_PLANES, 1, f"{name} in {reading.source.name}")
    for text in outline.errors + outline.warnings:
        is_loss = text in outline.errors or _DROPPED.search(text)
        reading.note(ERRORS if is_loss else WARNINGS, 1, f"{reading.source.name}: {text[:_SHOWN]}")


FORMAT = Format("XPlane", read, recognise, detail=55, identify=identify, names=r"\.xplane\.pb", releases_gil=True)
