"""rocprofv3's own JSON: for each process, tables of names and then arrays of records."""

import contextlib
import pickle
import re
from collections.abc import Iterator
from typing import IO, Any

from flatstat._formats import producers
from flatstat._formats.format import Format, Found
from flatstat._formats.reading import Reading
from flatstat._formats.rocprofv3_json.records import COPIES, KERNELS, MALFORMED, Process, Record
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._io import temporary
from flatstat._io.json_stream import CutShortError, JsonStream
from flatstat._io.source import Source
from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Topic

UNREAD = Topic(
    "unread_records",
    "{n} {record is|records are} no {call|calls} or {repeats one|repeat them}, and {was|were} not read",
)
NO_CALLS = Topic(
    "no_traces", "{n} {file has|files have} no calls; rocprofv3 records them with --kernel-trace or --runtime-trace"
)

_TABLES = {"agents", "strings", "kernel_symbols"}


def recognise(source: Source) -> Found:
    """The registry has seen the document's only key."""
    return Found()


def process_ids(source: Source) -> set[int]:
    return set(map(int, re.findall(rb'"pid"\s*:\s*(\d{1,18})', source.head)))


def read(reading: Reading) -> Iterator[Batch]:
    return spans_of(_calls(reading), reading)


def _calls(reading: Reading) -> Iterator[Calls]:
    name, count = reading.source.name, 0
    with reading.source.open() as stream:
        document = _Document(JsonStream(stream, name), reading)
        try:
            for calls in document.calls():
                count += len(calls.start)
                yield calls
        except CutShortError:
            if not count:
                raise FlatstatError(f"{name}: rocprofv3's JSON, cut short before its first call") from None
            reading.source.mark_cut()
        except MALFORMED as error:
            raise FlatstatError(f"{name}: not laid out as rocprofv3's JSON is ({error!r})") from error
    reading.note(NO_CALLS, not count)


class _Document:
    def __init__(self, json: JsonStream, reading: Reading) -> None:
        self._json, self._reading, self._is_cut = json, reading, False

    def calls(self) -> Iterator[Calls]:
        """Each process is a rank, also where documents were joined."""
        json, part = self._json, 0
        while not json.has_ended():
            for key in json.members():
                if key != "rocprofiler-sdk-tool":
                    json.skip()
                    continue
                for _ in json.items():
                    self._reading.parts = part + 1
                    yield from self._process(Process(self._reading, part))
                    part += 1

    def _process(self, process: Process) -> Iterator[Calls]:
        json, seen, has_kernels = self._json, set(), False
        with contextlib.ExitStack() as stack:
            counted: list[IO[bytes]] = []
            for key in json.members():
                seen.add(key)
                if key not in ("callback_records", "buffer_records"):
                    self._table(key, process)
                    continue
                if missing := _TABLES - seen:
                    raise FlatstatError(
                        f"{self._reading.source.name}: its {min(missing)} do not come before its records, as they do "
                        "where rocprofv3 writes them; were its keys sorted?"
                    )
                for array in json.members():
                    if array in (KERNELS, COPIES) or array.endswith("_api"):
                        for calls in process.calls(array, self._records()):
                            has_kernels |= array == KERNELS
                            yield calls
                    elif array == "counter_collection":
                        counted += _put_aside(process.calls(KERNELS, map(_dispatch, self._records())), stack)
                    else:
                        self._reading.note(UNREAD, json.skip(), array)
                    if self._is_cut:
                        yield from _taken_back([] if has_kernels else counted)
                        raise CutShortError
            # The records of counters repeat the dispatches, which are there only if they were traced too.
            yield from _taken_back([] if has_kernels else counted)

    def _records(self) -> Iterator[Record]:
        """Those of an array. They end quietly at a cut, so that the last chunk is not lost."""
        try:
            yield from self._json.values()
        except CutShortError:
            self._is_cut = True

    def _table(self, key: str, process: Process) -> None:
        json = self._json
        if key == "metadata":
            process.pid = str(json.load().get("pid", ""))
        elif key in ("agents", "kernel_symbols"):
            for entry in json.values():
                (process.add_agent if key == "agents" else process.add_symbol)(entry)
        elif key == "strings":
            for table in json.members():
                if table == "buffer_records":
                    process.kinds = json.load()
                elif table == "marker_api":
                    process.messages = self._texts()
                elif table == "correlation_id":
                    for _ in json.members():
                        process.regions |= self._texts()
                else:
                    json.skip()
        else:
            json.skip()

    def _texts(self) -> dict[int, str]:
        """There is one for each range, but few are distinct."""
        distinct: dict[str, str] = {}
        return {entry["key"]: distinct.setdefault(entry["value"], entry["value"]) for entry in self._json.values()}


def _dispatch(counted: Any) -> Any:
    return counted.get("dispatch_data") if isinstance(counted, dict) else None


def _put_aside(chunks: Iterator[Calls], stack: contextlib.ExitStack) -> list[IO[bytes]]:
    """A temporary file with the chunks, if there are any."""
    files: list[IO[bytes]] = []
    for calls in chunks:
        with temporary.writing("keep the dispatches of counters"):
            files = files or [stack.enter_context(temporary.new_file())]
            pickle.dump(calls, files[0])
            files[0].flush()
    return files


def _taken_back(files: list[IO[bytes]]) -> Iterator[Calls]:
    for file in files:
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            yield pickle.load(file)


FORMAT = Format(
    "rocprofv3 JSON",
    read,
    recognise,
    detail=70,
    producers=(producers.ROCM,),
    process_ids=process_ids,
    names=r"\d_results\.json",
)
