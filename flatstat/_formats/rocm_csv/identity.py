"""What tells whether a ROCm CSV file may repeat the calls of another input."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import IO

from flatstat._formats.csv import table
from flatstat._formats.format import CounterPass, File, Identity, plain_guid
from flatstat._formats.rocm_csv import neighbours
from flatstat._formats.rocm_csv.columns import is_header, roles
from flatstat._formats.rocpd import passes
from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError

WORKLOAD_TABLE = "table of a workload"  # a value of `Found.content`
# The types of calls in the files of each content, where those are not the content itself.
_CONTENTS = {
    **dict.fromkeys(
        (WORKLOAD_TABLE, "kernel_trace", "counter_collection", "kernel_name", "kernelname"), (passes.KERNELS,)
    ),
    neighbours.ALL_HOST_CALLS: neighbours.HOST_TRACES,
}


def first_guids(source: Source) -> frozenset[str]:
    """Those of the first rows, and of the conversion's `agent_info`."""
    found: set[str] = set()
    with contextlib.suppress(FlatstatError):
        found.update(guid for guid, _ in _cells(io.BytesIO(source.head), source.name, "guid", "start"))
        found |= neighbours.converted_guids(source.path)
    return frozenset(filter(None, map(plain_guid, found)))


def identify(files: list[File]) -> Iterator[Identity]:
    finder = passes.PassFinder(files)
    for file in files:
        content = file.found.content
        contents = frozenset(_CONTENTS.get(content, [content]))
        counter_pass = finder.find_pass(file.path, passes.KERNELS if passes.KERNELS in contents else content)
        if passes.KERNELS in contents:
            counter_pass = _find_table_pass(file, finder) or counter_pass or _suspect_pass(file)
        is_known = content in _CONTENTS or neighbours.prefix_and_content(file.path)
        yield Identity(contents=contents if is_known else frozenset(), counter_pass=counter_pass)


def _find_table_pass(file: File, finder: passes.PassFinder) -> CounterPass | None:
    """Every table of a workload lists the same dispatches, each from another run of the application."""
    directory, name = os.path.split(file.path)
    stem = name.partition(".")[0]
    if neighbours.prefix_and_content(file.path):
        return None
    if neighbours.workload_of(file.path):
        is_table = stem == "timestamps" or stem.startswith("pmc_") or finder.is_named_after_pass(file.path)
    else:  # rocprof's results_0.csv and results_1.csv, in contrast, are two ranks, and have other columns
        is_table = file.found.content == WORKLOAD_TABLE and stem.startswith(("results_", "pmc_perf"))
        is_table = is_table and "dispatch_id" in _read_columns(file.path)
    priority = 0, stem != "pmc_perf", stem != "timestamps", stem
    return CounterPass((directory, passes.KERNELS), priority) if is_table else None


def _suspect_pass(file: File) -> CounterPass | None:
    """A pass may leave its raw files in the workload's directory under any name, but so may the user."""
    group = os.path.dirname(file.path), passes.KERNELS
    return CounterPass(group, (2, file.path), is_named=False) if neighbours.workload_of(file.path) else None


def _read_columns(path: str) -> list[str]:
    header = table.find_header(table.text_of(io.BytesIO(Source(path).head)), is_header)
    return header.columns if header else []


def process_ids(source: Source) -> set[int]:
    cells = (cell for role in ("process", "thread") for cell, _ in _cells(io.BytesIO(source.head), "", role, "start"))
    return {int(cell) for cell in set(cells) if cell.isdecimal() and len(cell) < 19}


def _cells(stream: IO[bytes], file: str, *wanted_roles: str) -> Iterator[tuple[str, ...]]:
    text = table.text_of(stream)
    if (header := table.find_header(text, is_header)) and (known := roles(header.columns)).keys() >= {*wanted_roles}:
        columns = [known[role] for role in wanted_roles]
        for chunk in table.chunks(text, header, columns, file, lambda _: None):
            yield from zip(*(chunk[column] for column in columns), strict=True)
