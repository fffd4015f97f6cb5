"""Ascend's tables of kernels: kernel_details.csv of the PyTorch profiler, and op_summary*.csv of msprof."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import compress
from pathlib import Path

import numpy as np

from flatstat._formats.ascend_layout import find_run_directory, get_export_keys
from flatstat._formats.csv import table
from flatstat._formats.csv.microseconds import UNREADABLE, nanoseconds
from flatstat._formats.csv.numbers import NumberError, number
from flatstat._formats.csv.table import DAMAGED, Columns, Header, column_key
from flatstat._formats.format import File, Format, Found, Identity, stem_of
from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._formats.shared.steps import StepExtents
from flatstat._io.source import Source
from flatstat._model.arrays import Array, Ids, Ints, objects
from flatstat._model.batches import GROUP, SEQUENCE, Argument, Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track

COARSE = Topic(
    "rounded_starts",
    "{n} {file has|files have} starts that were rounded to 10 µs, as a spreadsheet does; durations are exact, but "
    "gaps and overlaps are not",
)

# The headings of each column, in the two files.
_HEADINGS = {
    "name": ("name", "op_name"),
    "start": ("start_time(us)", "task_start_time(us)"),
    "duration": ("duration(us)", "task_duration(us)"),
    "task_type": ("accelerator_core", "task_type"),
    "op_type": ("type", "op_type"),
    "device": ("device_id",),
    "stream": ("stream_id",),
    "step": ("step_id",),
    "blocks": ("block_dim", "block_num"),
    "input_types": ("input_data_types",),
}
_ESSENTIAL = ("name", "start", "duration", "task_type")
_COMMUNICATION = ("HCCL", "COMMUNICATION")
_NUMBERED = re.compile(r".*?__(\d+)_(\d+)(?:_\d+)?")  # hcom_allReduce__586_2_1 is call 2 of the group 586
_EXPORTS = re.compile(r"op_summary(_slice_\d+)?(?:_\d{14,})?")


def _roles(columns: Sequence[str] | set[str]) -> dict[str, str]:
    return {role: heading for role, headings in _HEADINGS.items() for heading in headings if heading in columns}


def _is_header(columns: set[str]) -> bool:
    """Lenient, so that a file that has lost a column is told which."""
    known = _roles(columns).keys()
    return "task_type" in known and len(known & {"name", "start", "duration"}) >= 2


def recognise(source: Source) -> Found | None:
    if not table.find_header(table.text_of(io.BytesIO(source.head)), _is_header):
        return None
    stem = "op_summary" if _EXPORTS.fullmatch(stem_of(source.path)) else None  # its slices are one recording
    return Found(_rank_of(find_run_directory(source.path)) if source.is_file else None, stem, group=stem)


def _rank_of(run: Path) -> int | None:
    stated = [re.fullmatch(r"profiler_info_(\d{1,9})\.json", path.name) for path in run.glob("profiler_info_*.json")]
    return int(stated[0][1]) if len(stated) == 1 and stated[0] else None


def identify(files: list[File]) -> Iterator[Identity]:
    return (Identity(get_export_keys(file.path)) for file in files)


def read(reading: Reading) -> Iterator[Batch]:
    return spans_of(_calls(reading), reading)


def _calls(reading: Reading) -> Iterator[Calls]:
    steps = StepExtents()
    for source in reading.source, *(file.open(reading.request.advance) for file in reading.files[1:]):
        with source.open() as stream:
            text = table.text_of(stream)
            header = table.find_header(text, _is_header)
            if header is None:
                raise FlatstatError(f"{source.name}: has no header of an Ascend CSV file")
            rows, damaged = _Rows(source.name, header, reading), partial(reading.note, DAMAGED, file=source.name)
            try:
                for chunk in table.chunks(text, header, rows.wanted, source.name, damaged, source.mark_cut):
                    yield rows.calls(chunk, damaged, steps)
            except NumberError as error:
                raise FlatstatError(f"{source.name}: {error}") from error
        reading.note(COARSE, rows.is_coarse, source.name)
        reading.source.cut_short |= source.cut_short
    yield from steps.calls(reading)


class _Rows:
    def __init__(self, file: str, header: Header, reading: Reading) -> None:
        self._file, self._separator, self._reading = file, header.separator, reading
        self._roles, self.is_coarse = _roles(header.columns), False
        for role in _ESSENTIAL:
            if role not in self._roles:
                raise FlatstatError(f"{file}: no {role} column; expected one of {', '.join(_HEADINGS[role])}")
        columns = {column: column for column in header.columns if column} | self._roles
        reading.vocabulary.presence.meet_keys(columns)
        keys = ((each, column_key(each.key)) for each in reading.arguments)
        self._arguments = {argument: columns[key] for argument, key in keys if key in columns}
        used = (*_ESSENTIAL, "op_type", "device", "stream", "step")
        self.wanted = sorted({*self._arguments.values(), *(self._roles[role] for role in used if role in self._roles)})

    def calls(self, chunk: Columns, damaged: Callable[[int], None], steps: StepExtents) -> Calls:
        start, duration = (nanoseconds(chunk[self._roles[role]], self._separator) for role in ("start", "duration"))
        sound = (start != UNREADABLE) & (duration != UNREADABLE) & np.array(self._cells(chunk, "name"), np.bool_)
        if not sound.all():
            damaged(int(np.count_nonzero(~sound)))
            chunk = {column: list(compress(cells, sound.tolist())) for column, cells in chunk.items()}
            start, duration = start[sound], duration[sound]
        self.is_coarse |= len(start) > 5 and start.min() > 10**18 and not (start % 10_000).any()
        if self._reading.wants_steps:
            _cover(steps, self._cells(chunk, "step"), start, start + duration)
        arguments = {argument: self._values(argument, chunk[column]) for argument, column in self._arguments.items()}
        for argument in {GROUP, SEQUENCE}.intersection(self._reading.arguments):
            numbered = map(_NUMBERED.fullmatch, self._cells(chunk, "name"))
            arguments[argument] = objects([match and match[1 if argument == GROUP else 2] for match in numbered])
        return Calls(
            self._ids(chunk, self._name, "name", "task_type", "op_type"),
            self._ids(chunk, self._category, "name", "task_type"),
            self._ids(chunk, self._track, "device", "stream", "task_type", "name"),
            *(start, start + duration, arguments),
        )

    def _cells(self, chunk: Columns, role: str) -> list[str]:
        size = len(chunk[self._roles["name"]])
        return list(map(cache(_plain), chunk[self._roles[role]])) if role in self._roles else [""] * size

    def _ids(self, chunk: Columns, resolve: Callable[..., int], *roles: str) -> Ids:
        return np.fromiter(map(cache(resolve), *(self._cells(chunk, role) for role in roles)), np.int32)

    def _values(self, argument: Argument, cells: Sequence[str]) -> Array:
        def value(cell: str) -> object:
            if argument.form == "text" or not (text := _plain(cell)):
                return _plain(cell).replace("\n", "") or None  # long shapes take several lines
            found = number(text, "," if re.fullmatch(r"\d+\.\d+", text) else self._separator)
            return None if found is None else float(found)

        return objects(list(map(cache(value), cells)))

    def _name(self, name: str, core: str, op_type: str) -> int:
        """Each collective has a name of its own, so it goes by its type, as in Ascend's databases."""
        is_collective = core.upper() in _COMMUNICATION and not name.endswith("AivKernel")
        return self._reading.name((op_type or name[: name.find("__") + 1] or name) if is_collective else name)

    def _category(self, name: str, core: str) -> int:
        if core.upper() not in _COMMUNICATION:
            return self._reading.category("kernel", "kernel")
        if name.endswith("AivKernel"):  # what a collective runs, and so the same time again
            return self._reading.category("communication_task", "overlay")
        return self._reading.category("collective", "comm")

    def _track(self, device: str, stream: str, core: str, name: str) -> int:
        """A file without the column has one device."""
        device = device or "0"
        lane = f"stream {stream}" if stream else "Collectives" if core.upper() in _COMMUNICATION else "kernels"
        return self._reading.track(Track(name=f"NPU {device} {lane}", device=device), name.endswith("AivKernel"))


def _plain(cell: str) -> str:
    """Shapes are quoted twice, and a cell without a value has N/A."""
    text = cell.replace("\xa0", " ").strip().strip('"')
    return "" if text.upper() == "N/A" else text


def _cover(steps: StepExtents, numbers: list[str], start: Ints, end: Ints) -> None:
    """The number is that of PyTorch's range around the step."""
    for step, first, last in zip(numbers, start.tolist(), end.tolist(), strict=True):
        if step:
            steps.cover(f"ProfilerStep#{step.removesuffix('.0')}", first, last)


FORMAT = Format("Ascend CSV", read, recognise, detail=25, ids=(), identify=identify, has_decimal_times=True)
