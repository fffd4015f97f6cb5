"""OTF2 archives, as Score-P writes them: NAME.otf2, NAME.def, and in NAME/ two files for each location."""

import os
import weakref
from collections.abc import Iterator

from flatstat._formats.format import File, Format, Found, MemberFileError, stem_of
from flatstat._formats.otf2.definitions import Definitions, LocalDefinitions, global_definitions
from flatstat._formats.otf2.location import Meanings
from flatstat._formats.otf2.records import CHUNK_HEADER, CHUNK_START, UNDEFINED, Anchor, anchor_of
from flatstat._formats.reading import Reading
from flatstat._formats.shared.streaming import streamed
from flatstat._formats.shared.topics import TOPICS
from flatstat._io.source import Source
from flatstat._model.arrays import Ints
from flatstat._model.batches import GROUP, Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Topic
from flatstat._model.vocabulary import Vocabulary
from flatstat._native._core import Otf2Decoder

MISSING_EVENTS = Topic("missing_event_files", "{n} event {file is|files are} missing from an OTF2 archive", True)
MISSING_MAPS = Topic(
    "missing_definitions",
    "{n} {location was|locations were} left out, as the file that maps {its|their} ids to names is missing",
    True,
)
MISCOUNTED = Topic(
    "event_count", "{n} event {file holds|files hold} another number of events than the definitions state", True
)
_LOSSES = {"unknown_events": "{n} {event is|events are} of a type that flatstat does not know, and {was|were} skipped"}
_REMARKS = {
    "metric_events": "{n} {event holds|events hold} values of counters, which flatstat does not read from OTF2",
    "context_samples": "{n} stack {sample is|samples are} no {call|calls}, and {was|were} not read",
    "buffer_flushes": "the tracer stopped {n} {time|times} to write its buffer, which lengthens the calls around; "
    "raise SCOREP_TOTAL_MEMORY",
    "task_switches": "threads switched tasks {n} {time|times}; a region of a suspended task includes that pause",
}
_TOPICS = TOPICS | {code: Topic(code, text, code in _LOSSES) for code, text in (_LOSSES | _REMARKS).items()}

_introduced: "weakref.WeakKeyDictionary[Vocabulary, Definitions]" = weakref.WeakKeyDictionary()


def recognise(source: Source) -> Found | None:
    if source.head[2:7] == b"OTF2\0":
        anchor_of(source)
        return Found(stem=stem_of(_base(source.path)))
    if not source.path.endswith((".def", ".evt")):
        return None
    is_global = source.path.endswith(".def") and not os.path.basename(_base(source.path)).isdecimal()
    anchor = f"{_base(source.path) if is_global else os.path.dirname(os.path.abspath(source.path))}.otf2"
    raise MemberFileError(f"{source.name}: one file of an OTF2 archive; give its anchor, {anchor}", anchor)


def _base(path: str) -> str:
    return os.path.splitext(path)[0]


def split(anchor: File) -> list[File]:
    """A file for each location that the definitions list. It has the name of its events, and the anchor's path."""
    base, name = _base(anchor.path), _base(anchor.name)
    known = global_definitions(base, name, anchor_of(Source(anchor.path, name=anchor.name)))
    ranks, files, present = known.ranks(), [], set(os.listdir(base) if os.path.isdir(base) else ())
    if not any(f"{key}.evt" in present for key in known.locations):
        raise FlatstatError(f"{anchor.name}: the event files of this OTF2 archive are missing from {name}{os.sep}")
    # Writers need not make a location's own definitions. But where others have theirs, it has lost them.
    has_maps = any(f"{key}.def" in present for key in known.locations)
    for key, location in known.locations.items():
        process, path = known.process_of(location), os.path.join(base, f"{key}.evt")
        found = anchor.found._replace(rank=ranks[process], worker=(base, process), member=(key, has_maps))
        size = os.path.getsize(path) if os.path.isfile(path) else 0
        files.append(anchor._replace(name=os.path.join(name, f"{key}.evt"), found=found, size=size))
    return sorted(files, key=lambda file: file.found.rank or 0)


def list_companions(file: File) -> list[str]:
    """The global definitions, and for a location its events and local definitions."""
    base = _base(file.path)
    suffixes = (".evt", ".def") if file.found.member else ()
    return [f"{base}.def", *(os.path.join(base, f"{file.found.member[0]}{suffix}") for suffix in suffixes)]


def read(reading: Reading) -> Iterator[Batch]:
    own, anchor = reading.files[0], anchor_of(reading.source)
    for file in [own] if own.found.member else split(own):  # a comparison with other files reads it whole
        (key, has_maps), base, name = file.found.member, _base(file.path), _base(file.name)
        known, local = global_definitions(base, os.path.dirname(name), anchor), LocalDefinitions()
        location, path = known.locations[key], os.path.join(base, str(key))
        if not os.path.exists(f"{path}.evt"):
            reading.note(MISSING_EVENTS, location.events > 0, file.name)
            continue
        if os.path.exists(f"{path}.def"):
            local.read(f"{path}.def", f"{name}.def", anchor)
        elif has_maps and location.events:
            reading.note(MISSING_MAPS, 1, f"{name}.def")
            continue
        _introduce_names(known, reading)
        keys = [(each.form, ("communicator" if each == GROUP else each.key,)) for each in reading.arguments]
        meanings = Meanings(location, known, local, reading)
        decoder = Otf2Decoder(reading, keys, meanings, known.ticks_per_second, known.first_tick, local.offsets)
        source = Source(f"{path}.evt", reading.request.advance, file.name)
        yield from streamed(_blocks(source, anchor, decoder, reading), reading, order_ties=False)
        for code, count in decoder.counts().items():
            reading.note(_TOPICS[code], count, file.name)
        if decoder.state == "file ended" and location.events not in (decoder.records, 0, UNDEFINED):
            reading.note(MISCOUNTED, 1, f"{file.name}: {decoder.records:,} for {location.events:,}")


def _introduce_names(known: Definitions, reading: Reading) -> None:
    """A step on one location holds the calls of the others, so its name must be known before any of those."""
    if reading.wants_steps and _introduced.get(reading.vocabulary) is not known:
        _introduced[reading.vocabulary] = known
        for region in known.regions.values():
            reading.name(known.text(region.name))


def _blocks(source: Source, anchor: Anchor, decoder: Otf2Decoder, reading: Reading) -> Iterator[Ints]:
    """Damage costs the rest of its chunk."""
    with source.open() as stream:
        while decoder.state != "file ended" and (chunk := stream.read(anchor.event_chunk)):
            is_sound = chunk.startswith(CHUNK_START)
            rest = memoryview(chunk)[CHUNK_HEADER:]
            while is_sound:
                rest = rest[decoder.feed(rest) :]
                if decoder.state != "in chunk":
                    break
                yield decoder.take()
            is_damaged = not is_sound or (decoder.state == "broken" and len(chunk) == anchor.event_chunk)
            reading.note(TOPICS["damaged_records"], is_damaged, source.name)
    reading.note(TOPICS["truncated"], decoder.state != "file ended", source.name)
    decoder.finish()
    yield decoder.take()


FORMAT = Format(
    "OTF2",
    read,
    recognise,
    detail=35,
    ids=(),
    split=split,
    list_companions=list_companions,
    names=r"\.otf2",
    releases_gil=True,
)
