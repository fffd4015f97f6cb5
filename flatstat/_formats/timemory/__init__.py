"""timemory JSON, as omnitrace and rocprofiler-systems write it too: moments for each call path, and no calls."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from flatstat._formats.format import Format, Found
from flatstat._formats.reading import Reading
from flatstat._formats.shared.totals import batch_of
from flatstat._io.json_stream import ESCAPE_IN_JSON
from flatstat._io.source import Source
from flatstat._model.batches import Batch
from flatstat._model.errors import CompanionFileError, FlatstatError

MAX_BYTES = 512 << 20  # the document is parsed whole
_BATCH = 1 << 14

_START = rb'(?:\xef\xbb\xbf)?\s*\{\s*"'
_TOP = re.compile(_START + rb'([^"]*)"\s*:\s*\{\s*(?:"([^"]*)")?')
_PRODUCTS = (b"timemory", b"omnitrace", b"rocprofiler-systems", b"rocprof-sys", b"rocprofsys")
_LAYOUT = re.compile(rb'"(?:ranks|graph|mpi|upc|upcxx)"\s*:\s*\[')
# The writer's own order of keys, and the space that it leaves of the first row's ">>> ".
_FLAME_GRAPH = re.compile(
    _START + rb'traceEvents"\s*:\s*\[\s*\{\s*"dur"\s*:[^,]+,\s*"name"\s*:\s*" (?:[^"\\]|\\.)*",'
    rb'\s*"ph"\s*:\s*"X",\s*"pid"\s*:\s*\d+,\s*"tid"\s*:\s*\d+,\s*"ts"\s*:\s*0(?:\.0)?\s*\}'
)


def recognise(source: Source) -> Found | None:
    if _FLAME_GRAPH.match(source.head):
        raise CompanionFileError(
            f"{source.name}: a timemory flame graph, whose events are totals and not calls; "
            "give the profile beside it, such as wall_clock.json"
        )
    top = _TOP.match(source.head)
    if not top:
        return None
    product, first_key = top[1] in _PRODUCTS, (top[2] or b"").decode(errors="replace")
    has_rows = first_key not in ("metadata", "functions") and _LAYOUT.search(source.head)
    if has_rows and (product or b'"unit_repr"' in source.head):
        return Found(stem=_stem(source.path, first_key), content=first_key.lower())
    if product:
        content = f"{first_key} file" if first_key in ("metadata", "functions") else "file without call paths"
        raise CompanionFileError(
            f"{source.name}: a {content} of {top[1].decode()}, not a profile; give one such as wall_clock.json"
        )
    return None


def _stem(path: str, component: str) -> str | None:
    """What the files of one process share. They are named `[prefix]<component>[-<pid or rank>].json`."""
    stem = os.path.basename(path).partition(".")[0]
    if suffix := re.search(r"-(\d+)$", stem):
        return suffix[1]
    # timemory 3.2 names the file of WALL_CLOCK `wall`.
    ending = re.search(rf"{re.escape(component.lower().removesuffix('_clock'))}(_clock)?$", stem, re.IGNORECASE)
    return stem[: ending.start()].rstrip("-_") if ending else None


def read(reading: Reading) -> Iterator[Batch]:
    from flatstat._formats.timemory.layouts import LayoutError
    from flatstat._formats.timemory.values import call_paths

    name, paths = reading.source.name, call_paths(_load(reading.source), reading)
    try:
        while batch := list(islice(paths, _BATCH)):
            yield batch_of(batch, reading)
    except LayoutError as error:
        raise FlatstatError(f"{name}: {error}") from error
    except KeyError as error:
        raise FlatstatError(f"{name}: damaged timemory JSON: a row lacks the key {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise FlatstatError(f"{name}: damaged timemory JSON: a value has the wrong type or size ({error})") from error


def _load(source: Source) -> Any:
    import json

    try:
        if "\0" in (text := _text(source)):  # a zeroed block can join two strings, which leaves valid JSON
            raise ValueError("it holds a NUL character")
        return json.loads(text, strict=False)
    except RecursionError as error:
        raise FlatstatError(
            f"{source.name}: the call tree is deeper than about 450, which is the limit; record with TREE_OUTPUT=OFF"
        ) from error
    except ValueError as error:
        raise FlatstatError(f"{source.name}: timemory JSON that is damaged or cut short: {error}") from error


def _text(source: Source) -> str:
    content = bytearray()
    if source.size <= MAX_BYTES:
        with source.open() as stream:
            while len(content) <= MAX_BYTES and (block := stream.read(1 << 20)):
                content += block
    if max(source.size, len(content)) > MAX_BYTES:
        raise FlatstatError(
            f"{source.name}: timemory JSON above {MAX_BYTES >> 20} MiB, which is the limit; "
            "record with TREE_OUTPUT=OFF, or give the run's Perfetto trace"
        )
    return content.decode("utf-8-sig", errors=ESCAPE_IN_JSON)


FORMAT = Format("timemory JSON", read, recognise, detail=10, holds_spans=False)
