"""ROCm's CSV files: rocprofv3's traces, rocprof's results.csv, and the workloads of rocprofiler-compute."""

import io
import re
from collections.abc import Callable, Generator, Iterator
from functools import partial

from flatstat._formats import producers
from flatstat._formats.csv import table
from flatstat._formats.csv.numbers import NumberError
from flatstat._formats.csv.table import DAMAGED, Header
from flatstat._formats.format import Format, Found
from flatstat._formats.reading import Reading
from flatstat._formats.rocm_csv import identity, neighbours
from flatstat._formats.rocm_csv.columns import (
    companion,
    is_header,
    roles,
)
from flatstat._formats.rocm_csv.rows import Rows
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._formats.shared.topics import TOPICS
from flatstat._io.source import HEAD_BYTES, Source
from flatstat._model.batches import CORRELATION, Batch
from flatstat._model.errors import CompanionFileError, FlatstatError, StatisticsFileError
from flatstat._model.notices import Topic
from flatstat._model.workloads import chosen
from flatstat._query.needs import Demand

OTHER_WORKLOAD = Topic("other_workloads", "{n} {file is|files are} of another --workload and {was|were} left out")


def recognise(source: Source) -> Found | None:
    header = _glance(source)
    if header is None:
        return None
    known = roles(header.columns)
    if {"timestamp", "counter_name"} <= set(header.columns) and known.keys().isdisjoint(("start", "end")):
        raise CompanionFileError(f"{source.name}: holds samples of counters, not calls; give a *_trace.csv")
    if content := companion(set(header.columns)):
        error_type = StatisticsFileError if content == "statistics" else CompanionFileError
        raise error_type(f"{source.name}: holds {content}, not calls; give a *_trace.csv, results.csv or pmc_perf.csv")
    # In a wide table the timestamps may stand beyond the head.
    if known.keys().isdisjoint(("start", "end", "category")) and (header.whole or len(source.head) < HEAD_BYTES):
        raise CompanionFileError(
            f"{source.name}: lists kernels without Start_Timestamp and End_Timestamp (or BeginNs and EndNs, "
            "which rocprof records with --timestamp on)"
        )
    named = neighbours.prefix_and_content(source.path)
    is_of_a_workload = known.get("device") == "gpu_id"  # there a guid is one more run for counters
    guids = identity.first_guids(source) if "guid" in known and not is_of_a_workload else frozenset()
    if not named:
        return Found(content=identity.WORKLOAD_TABLE if is_of_a_workload else known.get("name", ""), guids=guids)
    # rocprofv3 splits a thread's calls over several files, and keeps kernels apart from their launches.
    group = re.sub(r"\.(gz|zst)$", "", source.path).rpartition(named[1])[2]
    return Found(stem=named[0], group=group, content=named[1], guids=guids)


def _glance(source: Source) -> Header | None:
    return table.find_header(table.text_of(io.BytesIO(source.head)), is_header)


def read(reading: Reading) -> Iterator[Batch]:
    sources = [reading.source, *(file.open(reading.request.advance) for file in reading.files[1:])]
    if workload := neighbours.workload_of(sources[0].path):
        if not chosen([workload], reading.selection.workload):
            for source in sources:
                reading.note(OTHER_WORKLOAD, 1, source.name)
            reading.parts = 0  # or it would count as an idle rank
            return
        reading.vocabulary.workloads[workload.label] = workload
    shares_stacks = reading.wants_tracks and len(sources) > 1  # a track names its file, but a thread spans several
    yield from spans_of(_all_calls(sources, reading, shares_stacks), reading, shares_stacks)
    for source in sources[1:]:
        reading.note(TOPICS["truncated"], source.cut_short, source.name)


def _all_calls(sources: list[Source], reading: Reading, shares_stacks: bool) -> Iterator[Calls]:
    """The host calls in the files beside them are read too if they may enclose or launch calls, but make no rows."""
    scopes: dict[str, int] = {}
    on_host = {}
    for source in sources:
        on_host[source.path] = yield from _calls(source, reading, scopes, shares_stacks, hidden=False)
    needs_launches = CORRELATION in reading.arguments and not all(on_host.values())
    if Demand.NO_COMPANIONS in reading.request.needs:
        on_host.clear()
    siblings = (neighbours.host_siblings(path) for path in on_host if on_host[path] or needs_launches)
    for path in sorted({path for paths in siblings for path in paths} - on_host.keys()):
        if (sibling := Source(path)).head:
            yield from _calls(sibling, reading, scopes, shares_stacks, hidden=True)
    if needs_launches:
        _check_one_process(reading)
    if any(scopes):
        _number_recordings(reading, scopes)


def _check_one_process(reading: Reading) -> None:
    """Each process counts its launches from 1, and a kernel's row does not say whose it is."""
    processes = {(track.scope, track.process) for track in reading.tracks if track.thread}
    if len(processes) > len({scope for scope, _ in processes}):
        raise FlatstatError(
            f"{reading.source.name}: the API calls beside it are those of several processes, whose correlation ids "
            "repeat, so launches cannot be matched; give each process's own files"
        )


def _number_recordings(reading: Reading, scopes: dict[str, int]) -> None:
    """Gives a guid the same rank in each file of a conversion, whatever the order of rows and whichever it lacks."""
    guids = sorted(scopes.keys() | neighbours.converted_guids(reading.source.path))
    parts: dict[object, int] = {scopes[guid]: part for part, guid in enumerate(guids) if guid in scopes}
    reading.tracks[:] = [
        track._replace(part=parts[track.scope], guid=guids[parts[track.scope]]) for track in reading.tracks
    ]
    reading.parts = len(guids)


def _calls(
    source: Source, reading: Reading, scopes: dict[str, int], shares_stacks: bool, hidden: bool
) -> Generator[Calls, None, bool]:
    """Yields the calls of one file, and returns whether they ran on host threads."""
    with source.open() as stream:
        text = table.text_of(stream)
        header = table.find_header(text, is_header)
        if header is None:
            raise FlatstatError(f"{source.name}: has no header of a ROCm CSV file")
        rows = Rows(source, header, reading, scopes, hidden)
        # A sibling's damage is counted where it is an input itself.
        damaged: Callable[[int], None] = (
            (lambda _: None) if hidden else partial(reading.note, DAMAGED, file=source.name)
        )
        try:
            for chunk in table.chunks(text, header, rows.wanted, source.name, damaged, source.mark_cut):
                calls = rows.calls(chunk, damaged)
                yield rows.on_own_tracks(calls) if shares_stacks else calls
        except NumberError as error:
            raise FlatstatError(f"{source.name}: {error}") from error
    return rows.on_host


FORMAT = Format(
    "ROCm CSV",
    read,
    recognise,
    detail=40,
    producers=(producers.ROCM,),
    identify=identity.identify,
    process_ids=identity.process_ids,
    list_companions=neighbours.list_companions,
    has_workloads=True,
)
