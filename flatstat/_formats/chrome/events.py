"""Turns the events of a Chrome JSON trace into batches."""

import contextlib
import re
from collections.abc import Iterator

import numpy as np

from flatstat._formats import producers
from flatstat._formats.chrome import pytorch
from flatstat._formats.chrome.decoding import Decoding
from flatstat._formats.reading import Reading
from flatstat._formats.shared.devices import with_devices
from flatstat._formats.shared.nesting import nest
from flatstat._formats.shared.topics import TOPICS, report
from flatstat._io.ahead import ahead
from flatstat._io.sort import READ_AHEAD, ExternalSort
from flatstat._io.source import HEAD_BYTES
from flatstat._model.arrays import Ids, Ints
from flatstat._model.batches import GROUP, Batch
from flatstat._model.tracks import Track, label
from flatstat._native._core import ChromeDecoder, fill_categories


def read(reading: Reading) -> Iterator[Batch]:
    return with_devices(_spans, reading)


def _spans(reading: Reading) -> Iterator[Batch]:
    """Events are always sorted, since most writers put children before their parents."""
    source, request = reading.source, reading.request
    has_grids, reading.has_serial_streams = pytorch.ask_for_grids(reading), True
    decoding = Decoding(reading)
    decoder, threaded = decoding.decoder, request.threads > 1 and source.is_file and source.size > HEAD_BYTES
    with ExternalSort() as sort:
        with contextlib.closing(ahead(decoding.blocks(), threaded, READ_AHEAD)) as early:
            for block in early:
                sort.add(block)
        by_track, in_threads = _read_tracks(decoder, reading), np.empty(0, np.int64)
        if has_grids and pytorch.has_grids_in_threads(reading):  # a kernel may come before its launch has ended
            in_threads = pytorch.launches_in_threads(nest(sort.blocks(), reading, decoder.has_complete, reports=False))
        blocks, threaded = _categorised(sort.blocks(), by_track), threaded and sort.is_large
        with contextlib.closing(nest(blocks, reading, decoder.has_complete, threaded=threaded)) as batches:
            for batch in pytorch.counting_launches(batches, reading):
                if GROUP in reading.arguments:
                    _fill_groups(batch, reading)
                yield pytorch.with_grid_sizes(batch, in_threads, reading) if has_grids else batch
    counts = decoder.counts()
    if damaged := counts.pop("damaged_records", 0):
        reading.note(TOPICS["damaged_records"], damaged, f"{source.name}, first at byte {decoding.first_damage}")
    report(counts, reading)


def _fill_groups(batch: Batch, reading: Reading) -> None:
    """Ascend draws the collectives of each group on a track that is named after it."""
    is_comm = batch.is_of(["comm"])
    for track in np.unique(batch["track"][is_comm]).tolist():
        if named := re.match(r"Group (\S+) Communication", batch.vocabulary.tracks[track].thread):
            batch[GROUP][is_comm & (batch["track"] == track)] = reading.value(named[1])


def _read_tracks(decoder: ChromeDecoder, reading: Reading) -> Ids:
    """The category of each track. rocprof, Ascend and JAX write none, but name a process after what it holds."""
    categories, labels = [], decoder.labels()
    parts = _number_merged_ranks([track[0] for track in labels], reading)
    for pid, process, tid, thread, name, part, scope in labels:
        categories.append(reading.vocabulary.category(producers.category_on(process, thread)))
        if reading.wants_tracks:
            track = Track(label(process, pid), label(thread, tid), name, scope, part)
            reading.tracks.append(track._replace(scope=parts.get(pid, 0), part=parts.get(pid, 0)) if parts else track)
    return np.array(categories, np.int32)


def _number_merged_ranks(pids: list[str], reading: Reading) -> dict[str, int]:
    """The part of each pid, if SGLang has merged its ranks and put a label such as [TP00-DP01] before each pid."""
    matches = {pid: match for pid in set(pids) if (match := re.match(r"\[TP(\d{1,7})[^]]*\]", pid))}
    if not matches or reading.parts > 1:
        return {}
    numbers = dict(sorted((match[0], int(match[1])) for match in matches.values()))
    is_unique = len(set(numbers.values())) == len(numbers)  # pipeline and data parallelism repeat the numbers
    reading.parts = len(numbers)
    reading.numbers = {part: number if is_unique else None for part, number in enumerate(numbers.values())}
    parts = {rank_label: part for part, rank_label in enumerate(numbers)}
    return {pid: parts[match[0]] for pid, match in matches.items()}


def _categorised(blocks: Iterator[Ints], by_track: Ids) -> Iterator[Ints]:
    for block in blocks:
        if by_track.any():
            fill_categories(block, by_track)
        yield block
