"""Perfetto protobuf traces, as omnitrace, rocprofiler-systems, rocprofv3 and Chrome write them."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import IO

from flatstat._formats import producers
from flatstat._formats.format import Format, Found
from flatstat._formats.reading import Reading
from flatstat._formats.shared.arguments import native_keys
from flatstat._formats.shared.devices import with_devices
from flatstat._formats.shared.nesting import nest
from flatstat._formats.shared.protobuf import DELIMITED, VARINT, fields
from flatstat._formats.shared.samples import for_decoder, wants_samples
from flatstat._formats.shared.topics import TOPICS, report
from flatstat._io.ahead import ahead
from flatstat._io.buffer import Buffer
from flatstat._io.compression import Budget, DamagedError, codec_of, expand
from flatstat._io.sort import READ_AHEAD, ExternalSort
from flatstat._io.source import HEAD_BYTES, Source
from flatstat._model.arrays import Ints
from flatstat._model.batches import CORRELATION, Argument, Batch, OutOfOrderError
from flatstat._model.errors import FlatstatError
from flatstat._model.tracks import Track, label
from flatstat._native._core import PerfettoDecoder, looks_like_perfetto

MAX_EXPANDED_PACKET = 256 << 20
# ROCm writes each call of these categories as a begin followed by its end, though they may overlap on one track.
_PAIRED = (*producers.ROCM_KERNELS, *producers.ROCM_COPIES)
# The tag of a track's descriptor, the tag and length of a process or thread in it, and then that one's first field.
_PID = rb"(?s)\xe2\x03.{2,200}?[\x1a\x22][\x80-\xff]?[\x02-\x7f]\x08([\x80-\xff]{0,4}[\x00-\x7f])"
# It writes its API calls and ranges so too, and ranges may cross. But other writers nest slices of these categories.
_LIBRARIES = ("hip", "hsa", "marker", "rccl", "rocdecode", "rocjpeg")
_ADJACENT = ("openmp", *(f"{prefix}{library}_api" for prefix in ("", "rocm_") for library in _LIBRARIES))
# A packet's timestamp or sequence; an event, a trace's config or uuid, compressed packets, or a track's descriptor.
_SIGNS = {(8, VARINT), (10, VARINT), *((number, DELIMITED) for number in (11, 33, 89, 50, 60))}
_FLOW = Argument("id", "flow")  # the decoder keeps flows here until it knows whether the launches need them
_SMALL_FILE = 1 << 20  # sorted in memory at once, which costs less than the risk of reading it twice
_BLOCK = 1 << 15  # events


def recognise(source: Source) -> Found | None:
    """Many other protobufs are framed as a trace is. Without a sign of one, they would be read as an empty trace."""
    if not looks_like_perfetto(source.head):
        return None
    head, size = io.BytesIO(source.head), len(source.head)
    inner = (field for packet in fields(head, 0, size) for field in fields(head, packet.start, min(packet.end, size)))
    has_sign = any((field.number, field.wire_type) in _SIGNS for field in inner)
    has_sign |= size < HEAD_BYTES and next(fields(head, 0, size)).end > size  # cut before any sign, which is then said
    return Found() if has_sign or re.search(rf"({FORMAT.names})(\.gz|\.zst)?$", source.path) else None


def process_ids(source: Source) -> set[int]:
    """The numbers in the head that stand where the pid of a process's or a thread's descriptor would."""
    varints = re.findall(_PID, source.head)
    return {sum((byte & 0x7F) << 7 * index for index, byte in enumerate(varint)) for varint in varints}


def read(reading: Reading) -> Iterator[Batch]:
    return with_devices(_spans, reading)


def _spans(reading: Reading) -> Iterator[Batch]:
    """Streams while every track is in time order, which needs no disk. Otherwise all events are sorted first."""
    source, request = reading.source, reading.request
    decoder = _decoder(reading)
    is_small = source.size <= _SMALL_FILE and not source.compressed
    threaded = request.threads > 1 and source.is_file and not is_small
    blocks = _decode(decoder, reading)
    with ExternalSort() as sort:
        if not request.may_restart or not source.is_file or is_small:
            with contextlib.closing(ahead(blocks, threaded, READ_AHEAD)) as early:
                for block in early:
                    sort.add(block)
            blocks = sort.blocks()
        with contextlib.closing(nest(_resolve(blocks, decoder, reading), reading, False, threaded=threaded)) as batches:
            for batch in batches:
                yield batch.having({_FLOW: None})
    if decoder.revised():
        raise OutOfOrderError
    report(decoder.counts(), reading)


def _decoder(reading: Reading) -> PerfettoDecoder:
    keys = native_keys(reading)
    if CORRELATION in reading.arguments:
        column = reading.arguments.index(CORRELATION) + 1
        reading.arguments.insert(column, _FLOW)
        keys.insert(column, ("flow", ()))
    decoder = PerfettoDecoder(reading, keys, _PAIRED, _ADJACENT)
    if wants_samples(reading):
        decoder.read_samples(for_decoder(reading))
    return decoder


def _resolve(blocks: Iterator[Ints], decoder: PerfettoDecoder, reading: Reading) -> Iterator[Ints]:
    for block in blocks:
        decoder.resolve(block)
        reading.parts = decoder.parts()
        if reading.wants_tracks:
            for pid, process, tid, thread, name, part, scope in decoder.labels():
                reading.tracks.append(Track(label(process, pid), label(thread, tid), name, scope, part))
        yield block


def _decode(decoder: PerfettoDecoder, reading: Reading) -> Iterator[Ints]:
    with reading.source.open(reading.request.threads) as stream:
        yield from _feed(stream, decoder, reading, Budget(reading.source.name))
    decoder.finish()
    yield decoder.take()


def _feed(stream: IO[bytes], decoder: PerfettoDecoder, reading: Reading, budget: Budget | None) -> Iterator[Ints]:
    """Without a `budget`, `stream` is itself the content of compressed packets."""
    buffer = Buffer(stream)
    while not buffer.last:
        buffer.refill()
        while True:
            buffer.use(decoder.feed(buffer.data, buffer.last))
            if decoder.waiting >= _BLOCK:
                yield decoder.take()
            if not (payload := decoder.compressed()):
                break
            if budget and (packets := _expand(payload, reading, budget)):
                yield from _feed(packets, decoder, reading, None)
            else:
                reading.note(TOPICS["damaged_records"])


def _expand(payload: bytes, reading: Reading, budget: Budget) -> IO[bytes] | None:
    """The packets in `payload`, or None if it is damaged. None is used before all have passed the checksum."""
    packets, name, cuts = io.BytesIO(), reading.source.name, []
    try:
        for piece in expand(io.BytesIO(payload), codec_of(payload) or "zlib", name, lambda: cuts.append(True), budget):
            if packets.write(piece) and packets.tell() > MAX_EXPANDED_PACKET:
                raise FlatstatError(
                    f"{name}: a packet expands to more than {MAX_EXPANDED_PACKET >> 20} MiB, which is the limit"
                )
    except DamagedError:
        return None
    packets.seek(0)
    return None if cuts else packets


FORMAT = Format(
    "Perfetto protobuf",
    read,
    recognise,
    detail=60,
    producers=producers.ALL,
    process_ids=process_ids,
    names=r"\.(pftrace|perfetto-trace)|(trace|\d)[^/]*\.proto",
    is_perfetto_input=True,
    releases_gil=True,
)
