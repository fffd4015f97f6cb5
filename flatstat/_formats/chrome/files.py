"""Recognises Chrome JSON, and tells which of its files belong together."""

import os
import re
from collections.abc import Hashable, Iterator

from flatstat._formats.ascend_layout import get_export_keys
from flatstat._formats.format import File, Found, Identity
from flatstat._io.buffer import Buffer
from flatstat._io.source import HEAD_BYTES, Source
from flatstat._model.errors import ForeignFileError

_START = rb"(?:\xef\xbb\xbf)?\s*"
ARRAY = rb"(?:^" + _START + rb"\[)(?=\s*(?:[{\]]|$))"
MEMBER = rb'"traceEvents"\s*:\s*\['
RANK = rb'"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*"?(\d{1,9})\D'
OVERLAP = 1024  # bytes kept between buffers, for a pattern that straddles them

# PyTorch's tensorboard_trace_handler writes WORKER.TIME.pt.trace.json at the end of each cycle.
_CYCLE = re.compile(r"(.+)\.\d{10,}\.pt\.trace\.json(\.gz|\.zst)?")
_MERGED_PID = rb'"pid"\s*:\s*"\[TP\d'  # SGLang puts a label such as [TP00-DP01] before each pid
_KOKKOS_NAME = re.compile(r"(.+-\d+)-\d+\.json(\.gz|\.zst)?")  # HOST-PID-RANK; every pid in the file is the rank
_TRACE_ID = rb'"trace_id"\s*:\s*"([\w-]{8,64})"'  # PyTorch draws one for each cycle
_HOST_PID = rb'"cat"\s*:\s*"(?:cpu_op|user_annotation|python_function|cuda_runtime)"[^{}]*?"pid"\s*:\s*"?(\d+)'


def recognise(source: Source) -> Found | None:
    head = source.head
    if re.match(ARRAY, head):
        return Found() if re.search(rb'"ph"\s*:', head) or _holds_nothing(head) else None
    if not re.match(_START + rb'\{\s*(?:"|$)', head):
        return None
    is_whole = len(head) < HEAD_BYTES
    if not re.search(MEMBER, head) and (is_whole or (source.is_file and not _has_events_later(source))):
        raise no_events(source)
    rank = None if re.search(_MERGED_PID, head) else re.search(RANK, head)
    cycle = _CYCLE.fullmatch(os.path.basename(source.path))
    return Found(
        int(rank[1]) if rank else None,
        worker=_worker(cycle[1], head) if cycle else None,
        is_front_end=bool(cycle and cycle[1].endswith(".async_llm")),  # vLLM's, which uses no GPU
        cycle_id=match[1].decode() if (match := re.search(_TRACE_ID, head)) else "",
    )


def _worker(name: str, head: bytes) -> Hashable:
    """The default name is HOST_PID. A program may give all its processes one name, so the pid is checked too."""
    pid = None if re.search(r"_\d{3,}$", name) else re.search(_HOST_PID, head)
    return name, pid and pid[1]


def process_ids(source: Source) -> set[int]:
    return set(map(int, re.findall(rb'"[pt]id"\s*:\s*"?(\d{1,18})', source.head)))


def _holds_nothing(head: bytes) -> bool:
    """An empty array, or one that was cut inside its first event."""
    return bool(re.fullmatch(_START + rb"\[(\s*\]\s*|[^}\]]*)", head))


def _has_events_later(source: Source) -> bool:
    with Source(source.path).open() as stream:
        buffer = Buffer(stream)
        while not buffer.last and not re.search(MEMBER, buffer.data):
            buffer.use(max(0, len(buffer.data) - OVERLAP))
            buffer.refill()
        return bool(re.search(MEMBER, buffer.data))


def no_events(source: Source) -> ForeignFileError:
    return ForeignFileError(f'{source.name}: JSON without a "traceEvents" array, so not a Chrome trace')


def identify(files: list[File]) -> Iterator[Identity]:
    for file in files:
        directory, name = os.path.split(file.path)
        if re.match(r"trace_view\.json|msprof.*\.json", name):
            yield Identity(get_export_keys(file.path))
        elif name.startswith("perfetto_trace.json"):  # JAX's second export, which the other files do not announce
            yield Identity(frozenset({("JAX", directory)}))
        else:
            yield Identity(process_name=match[1] if (match := _KOKKOS_NAME.fullmatch(name)) else "")
