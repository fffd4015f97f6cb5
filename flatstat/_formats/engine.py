"""Slices from Perfetto's trace processor, for `--engine perfetto`. That program holds the whole trace in memory."""

import contextlib
import http.client
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatstat._formats import producers
from flatstat._formats.format import Format
from flatstat._formats.reading import Reading
from flatstat._formats.shared.arguments import spellings
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._formats.shared.devices import with_devices
from flatstat._formats.shared.distinct import by_row, by_value
from flatstat._formats.shared.samples import counter_category, samples_of, wants_samples
from flatstat._formats.shared.topics import TOPICS
from flatstat._io.extras import require
from flatstat._io.source import Source
from flatstat._model.arrays import MISSING
from flatstat._model.batches import CORRELATION, MAX_ID, Argument, Batch
from flatstat._model.errors import FlatstatError, ForeignFileError
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track, label
from flatstat._query.presence import MAX_TEXTS

ENGINE = Topic(
    "engine",
    "--engine perfetto ran the perfetto package's own trace processor, which it downloads on first use and which "
    "holds the whole trace in memory; TRACE_PROCESSOR names another",
)

_PAGE_SLICES = 1 << 16
_UPLOAD_BYTES = 1 << 20
_START_SECONDS = 120

_TRACKS = """
SELECT track.id, track.name, thread.name, thread.tid, process.name, process.pid, process.upid
FROM track
LEFT JOIN thread_track ON thread_track.id = track.id
LEFT JOIN thread_counter_track ON thread_counter_track.id = track.id
LEFT JOIN thread ON thread.utid = coalesce(thread_track.utid, thread_counter_track.utid)
LEFT JOIN process_track ON process_track.id = track.id
LEFT JOIN process_counter_track ON process_counter_track.id = track.id
LEFT JOIN process ON process.upid = coalesce(thread.upid, process_track.upid, process_counter_track.upid)
WHERE track.id IN (SELECT track_id FROM slice UNION SELECT id FROM counter_track)
"""
_FLOWS = """
SELECT slice_out, slice_in, earlier.category, later.category
FROM flow JOIN slice AS earlier ON earlier.id = slice_out JOIN slice AS later ON later.id = slice_in
ORDER BY later.ts, later.id
"""
_KEYS = f"SELECT DISTINCT flat_key FROM args JOIN slice USING (arg_set_id) ORDER BY 1 LIMIT {MAX_TEXTS}"
_LOSSES = "SELECT name, sum(value), severity FROM stats WHERE severity != 'info' AND value > 0 GROUP BY name"


def read(reading: Reading) -> Iterator[Batch]:
    return with_devices(_batches, reading)


def _batches(reading: Reading) -> Iterator[Batch]:
    with contextlib.ExitStack() as stack:
        engine = stack.enter_context(_loaded(reading))
        track_ids = _track_ids(engine, reading)
        if wants_samples(reading):
            yield from _samples(engine, reading, track_ids)
        else:
            reading.note(TOPICS["counter_samples"], _table(engine, "SELECT count(*) FROM counter")[0, 0])

        def calls() -> Iterator[Calls]:
            yield from _calls(engine, reading, track_ids)
            stack.close()  # frees the engine's memory before the calls are nested

        yield from spans_of(calls(), reading)


def _samples(engine: Any, reading: Reading, track_ids: dict[int, int]) -> Iterator[Batch]:
    counters = _table(engine, "SELECT id, name, unit FROM counter_track").tolist()
    names = by_row({key: reading.name(name) for key, name, _ in counters}.__getitem__)
    categories = by_row({key: counter_category(reading, "", unit or "") for key, _, unit in counters}.__getitem__)
    for first in range(0, _table(engine, "SELECT ifnull(max(id), -1) FROM counter")[0, 0] + 1, _PAGE_SLICES):
        in_page = f"id >= {first} AND id < {first + _PAGE_SLICES}"
        cells = _table(engine, f"SELECT track_id, ts, value FROM counter WHERE {in_page}")
        keys, times = cells[:, :2].astype(np.int64).T
        tracks = by_row(track_ids.__getitem__)(keys)
        yield samples_of(reading, names(keys), categories(keys), tracks, times, cells[:, 2].astype(np.float64))


def _calls(engine: Any, reading: Reading, track_ids: dict[int, int]) -> Iterator[Calls]:
    last = _table(engine, "SELECT ifnull(max(id), -1) FROM slice")[0, 0]
    by_flow = _launches_by_flow(engine, reading) if CORRELATION in reading.arguments else {}
    for first in range(0, last + 1, _PAGE_SLICES):
        yield from _page(engine, reading, track_ids, by_flow, first)
    if any(argument.form != "id" for argument in reading.arguments):
        keys = _table(engine, _KEYS).ravel().tolist()
        reading.vocabulary.presence.meet_keys(key.removeprefix("debug.").removeprefix("args.") for key in keys)
    reading.note(TOPICS["unfinished_slices"], _table(engine, "SELECT count(*) FROM slice WHERE dur < 0")[0, 0])
    for name, count, severity in _table(engine, _LOSSES).tolist():
        message = f"the trace processor reports {severity.replace('_', ' ')}: {name} = {{n}}"
        reading.note(Topic(f"engine_{severity}", message, severity == "data_loss"), count)


def _track_ids(engine: Any, reading: Reading) -> dict[int, int]:
    """The reading's id for each of the engine's tracks."""
    # In JSON, a kernel's "process" is its GPU, and the file has one series of launch ids.
    one_scope = len(_table(engine, "SELECT 1 FROM metadata WHERE name = 'trace_type' AND str_value = 'json'"))
    ids = {}
    for key, name, thread_name, tid, process_name, pid, upid in _table(engine, _TRACKS).tolist():
        thread = label(thread_name or "", tid)
        track = Track(label(process_name or "", pid), thread, name or thread, 0 if one_scope else upid or 0)
        ids[key] = reading.track(track, key)
    return ids


def _launches_by_flow(engine: Any, reading: Reading) -> dict[int, int]:
    """By slice, a launch id for each API call and its device work, if some call has only a flow to tie them."""
    launches: dict[int, int] = {}  # the call's slice, by that of the call or the work
    for earlier, later, *categories in _table(engine, _FLOWS).tolist():
        source, target = (producers.category_of(reading.format.producers, text or "").kind for text in categories)
        if target in DEVICE_KINDS and (source == "api" or earlier in launches):  # a flow runs on from work to work
            launches[later] = launches.setdefault(earlier, earlier)
    ends = "id IN (SELECT slice_out FROM flow UNION SELECT slice_in FROM flow)"
    ids = _table(engine, f"SELECT id, {_extract(CORRELATION)} FROM slice WHERE {ends}").tolist()
    if not any(slice_id in launches and own is None for slice_id, own in ids):
        return {}
    return {slice_id: MAX_ID // 2 + launch for slice_id, launch in launches.items()}


def _page(
    engine: Any, reading: Reading, track_ids: dict[int, int], by_flow: dict[int, int], first: int
) -> Iterator[Calls]:
    columns = ", ".join(["ts", "dur", "track_id", "name", "category", *map(_extract, reading.arguments), "id"])
    in_page = f"id >= {first} AND id < {first + _PAGE_SLICES}"
    cells = _table(engine, f"SELECT {columns} FROM slice WHERE {in_page} AND dur >= 0 ORDER BY id")
    if len(cells):
        start, duration, tracks = cells[:, :3].astype(np.int64).T
        arguments = {argument: _values(argument, cells[:, i]) for i, argument in enumerate(reading.arguments, 5)}
        if by_flow:
            annotated = zip(cells[:, -1].tolist(), arguments[CORRELATION].tolist(), strict=True)
            arguments[CORRELATION] = np.array([by_flow.get(*pair) for pair in annotated], np.int64)
        names = by_value(reading.name)(cells[:, 3])
        categories = by_value(lambda text: reading.category(text or ""))(cells[:, 4])
        yield Calls(names, categories, by_row(track_ids.__getitem__)(tracks), start, start + duration, arguments)


def _extract(argument: Argument) -> str:
    """SQL for an argument, which the trace processor files under a prefix that depends on the format."""
    keys = [key.replace("'", "''") for key in (*spellings(argument), *["correlation_id"] * (argument.form == "id"))]
    lookups = (f"extract_arg(arg_set_id, '{prefix}{key}')" for key in keys for prefix in ("debug.", "args.", ""))
    found = f"coalesce({', '.join(lookups)})"
    return f"{found} AS argument_{argument.form}_{argument.key.encode().hex()}"


def _values(argument: Argument, cells: NDArray[Any]) -> NDArray[Any]:
    if argument.form != "id":
        return cells
    ids = (int(text) if (text := str(cell)).isdecimal() else -1 for cell in cells.tolist())
    return np.array([each if 0 <= each < MAX_ID else MISSING for each in ids], np.int64)


def _table(engine: Any, sql: str) -> NDArray[Any]:
    result = engine.query(sql)
    return np.reshape(result.cells, (result.row_count, result.column_count))


@contextlib.contextmanager
def _loaded(reading: Reading) -> Iterator[Any]:
    """A trace processor that has read the source. It runs as a child process until the block ends."""
    package, name = require("perfetto.trace_processor", "perfetto", "--engine perfetto"), reading.source.name
    if not reading.source.head:
        raise ForeignFileError(f"{name}: empty file")
    try:
        with _started(package, _configuration(package, reading)) as engine:
            for block in _content(reading.source):
                if refusal := engine.http.parse(block).error:
                    raise package.TraceProcessorException(refusal)
            engine.http.notify_eof()
            yield engine
    except package.TraceProcessorException as error:
        cause = " ".join(str(error).split())[:300]
        if "Unknown trace type" in cause:
            raise ForeignFileError(f"{name}: not a format that Perfetto's trace processor reads") from error
        raise FlatstatError(f"{name}: Perfetto's trace processor failed: {cause}") from error
    except (OSError, http.client.HTTPException) as error:
        raise FlatstatError(
            f"{name}: Perfetto's trace processor stopped, perhaps for lack of memory: {error}"
        ) from error


def _started(package: Any, configuration: Any) -> Any:
    """Starts it in a thread, out of the reach of Ctrl-C, which would make the package leave it running for good."""
    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(package.TraceProcessor, config=configuration)
        try:
            return starting.result()
        except BaseException:
            if starting.exception() is None:
                starting.result().close()
            raise


def _configuration(package: Any, reading: Reading) -> Any:
    binary = os.environ.get("TRACE_PROCESSOR")
    if not binary:
        binary = _default_binary(package)
        reading.note(ENGINE)
    elif not (os.path.isfile(binary) and os.access(binary, os.X_OK)):
        raise FlatstatError(f"TRACE_PROCESSOR: {binary} is not the path of a program")
    # Without a full sort, events that come much later than their time are dropped.
    flags = ["--full-sort"]
    return package.TraceProcessorConfig(os.path.abspath(binary), load_timeout=_START_SECONDS, extra_flags=flags)


def _default_binary(package: Any) -> str:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # the package announces its download
            return str(package.api.PLATFORM_DELEGATE().get_shell_path(None))
    except Exception as error:  # the package raises the base class itself
        raise FlatstatError(
            "--engine perfetto could not download its trace processor; "
            "set TRACE_PROCESSOR to the path of a trace_processor_shell"
        ) from error


def _content(source: Source) -> Iterator[bytes]:
    with source.open() as stream:
        while block := stream.read(_UPLOAD_BYTES):
            yield block


# The engine is a process of its own that holds a whole trace, and only its parent can end it, so no worker starts one.
FORMAT = Format("Perfetto's engine", read, detail=50, producers=producers.ALL, uses_workers=False)
