"""The dispatches in an analysis database of rocprofiler-compute."""

from collections.abc import Iterator, Sequence

import numpy as np

from flatstat._formats.format import Format, Found
from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._integrations.analysis_db.database import MARKS, AnalysisDatabase, Kernel, id_list, opened
from flatstat._io import sqlite
from flatstat._io.source import Source
from flatstat._model.batches import Batch
from flatstat._model.errors import UsageError
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track, label
from flatstat._model.workloads import Workload, listing
from flatstat._query.needs import Demand

_CHUNK_ROWS = 1 << 16
_MAX_TIME = 2**62  # so that a start and a duration add up within an int64

UNTIMED = Topic("untimed_dispatches", "{n} {dispatch has|dispatches have} no valid time and {was|were} left out", True)
ORPHANS = Topic(
    "orphan_dispatches", "{n} {dispatch belongs|dispatches belong} to no known kernel and {was|were} left out", True
)
ROUNDED = Topic("rounded_durations", "{n} fractional {duration was|durations were} rounded to whole nanoseconds")
NO_START = Topic(
    "no_timestamps",
    "{n} {dispatch has|dispatches have} a duration but no start, so --start, --end, --skip-first and --by time "
    "cannot pair {it|them}",
)
POOLED = Topic("pooled_workloads", "kernels of {n} workloads are pooled; --by workload keeps them apart")


def recognise(source: Source) -> Found | None:
    with sqlite.read_only(source.path) as connection:
        return Found() if sqlite.tables(connection) >= MARKS else None


def read(reading: Reading) -> Iterator[Batch]:
    return spans_of(_calls(reading), reading)


def _calls(reading: Reading) -> Iterator[Calls]:
    with opened(reading.source.path) as database:
        sqlite.check_pages(database.connection, reading.source.path)
        kernels = database.kernels(database.choose(reading.selection.workload))
        _check_pooling(database, kernels, reading)
        sound = f"abs(start + 0.0) < {_MAX_TIME} AND abs(duration + 0.0) < {_MAX_TIME}"
        cursor = database.connection.execute(
            f"""SELECT kernel, gpu, number, CAST(start AS INTEGER), CAST(round(duration) AS INTEGER),
                typeof(duration) = 'real' AND duration != round(duration)
            FROM {database.dispatches()} WHERE kernel IN {id_list(kernel.key for kernel in kernels)} AND {sound}"""
        )
        names = {kernel.key: reading.name(kernel.name) for kernel in kernels}
        workloads = {kernel.key: kernel.workload.label for kernel in kernels}
        reading.vocabulary.workloads |= {kernel.workload.label: kernel.workload for kernel in kernels}
        parts = {label: part for part, label in enumerate(dict.fromkeys(workloads.values()))}
        category = reading.category("kernel_dispatch", "kernel")
        (total,) = database.connection.execute("SELECT count(*) FROM compute_dispatch").fetchone()
        while rows := cursor.fetchmany(_CHUNK_ROWS):
            keys, gpus, numbers, starts, durations, fractional = zip(*rows, strict=True)
            pairs = list(zip(keys, gpus, strict=True))
            tracks = {pair: _track(reading, workloads[pair[0]], parts, pair[1]) for pair in dict.fromkeys(pairs)}
            start, given = np.array(starts, np.int64), {"device": gpus, "dispatch_id": numbers}
            reading.vocabulary.presence.meet_keys(given)
            reading.source.advance(reading.source.size * len(rows) // total)
            reading.note(ROUNDED, sum(fractional))
            yield Calls(
                name=np.array([names[key] for key in keys], np.int32),
                category=category,
                track=np.array([tracks[pair] for pair in pairs], np.int32),
                start=start,
                end=start + np.array(durations, np.int64),
                arguments={each: np.array(given[each.key], object) for each in reading.arguments if each.key in given},
            )
        _count_irregular(database, kernels, sound, reading)


def _track(reading: Reading, workload: str, parts: dict[str, int], gpu: object) -> int:
    """Each workload is a run of its own, with its own clock and first calls."""
    device = label("", gpu)
    return reading.track(Track(name=f"GPU {device}".strip(), part=parts[workload], workload=workload, device=device))


def _count_irregular(database: AnalysisDatabase, kernels: Sequence[Kernel], sound: str, reading: Reading) -> None:
    chosen = f"kernel IN {id_list(kernel.key for kernel in kernels)}"
    known = f"kernel IN {id_list(kernel.key for kernel in database.kernels(database.workloads))}"
    untimed, orphans, at_zero = database.connection.execute(
        f"""SELECT total({chosen} AND NOT coalesce({sound}, 0)), total(NOT coalesce({known}, 0)),
            total({chosen} AND start = 0) FROM {database.dispatches()}"""
    ).fetchone()
    reading.note(UNTIMED, int(untimed))
    reading.note(ORPHANS, int(orphans))
    reading.note(NO_START, int(at_zero) if at_zero > 1 else 0)


def _check_pooling(database: AnalysisDatabase, kernels: Sequence[Kernel], reading: Reading) -> None:
    """One row for a kernel on two GPUs would describe neither, so each such workload must be asked for by itself."""
    if Demand.WORKLOADS_APART in reading.request.needs:
        return
    first: dict[str, Workload] = {}
    sharing: dict[int, Workload] = {}
    for kernel in kernels:
        other = first.setdefault(kernel.name, kernel.workload)
        if other.id != kernel.workload.id:
            sharing |= {other.id: other, kernel.workload.id: kernel.workload}
    choices = [database.choose([text]) for text in reading.selection.workload]
    if sharing.keys() - {choice[0].id for choice in choices if len(choice) == 1}:
        raise UsageError(
            f"{reading.source.name}: several workloads have the same kernels; add --by name,workload, or choose "
            f"with --workload: {listing(sharing.values())}"
        )
    reading.note(POOLED, len(sharing))


FORMAT = Format("rocprofiler-compute analysis", read, recognise, detail=20, has_workloads=True)
