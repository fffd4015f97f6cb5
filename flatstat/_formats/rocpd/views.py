"""A rocpd database whose base tables have an unknown layout, read through the views that all schemas have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatstat._formats.reading import Reading
from flatstat._formats.rocpd.events import message, region_kind, stack_name
from flatstat._formats.rocpd.tables import UNREAD
from flatstat._formats.shared.calls import Calls
from flatstat._formats.shared.distinct import by_row, by_value
from flatstat._formats.sql.database import Database
from flatstat._formats.sql.selects import Expressions, Lookup, Select, TableReader, dimensions, note_unread
from flatstat._model.arrays import Ids, Ints
from flatstat._model.batches import CORRELATION
from flatstat._model.kinds import Kind
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track, label

DROPPED = Topic(
    "rocpd_views", "{n} {call is|calls are} missing from the database's views, and {was|were} left out", True
)

_VIEWS: dict[str, tuple[str, Kind | None]] = {  # the base table, and the kind if the category does not decide
    "kernels": ("rocpd_kernel_dispatch", "kernel"),
    "memory_copies": ("rocpd_memory_copy", "copy"),
    "regions": ("rocpd_region", None),
}
_ARGUMENTS: Expressions = {
    **{f"{size}_size": dimensions(f"t.{size}_{axis}" for axis in "xyz") for size in ("grid", "workgroup")},
    "device": "t.agent_absolute_index",
    "gpu": "t.agent_type_index",
    "queue": "t.queue_id",
    "stream": "t.stream_id",
    "bytes": "t.size",
}


def present(database: Database) -> bool:
    return any(map(database.has, _VIEWS))


def calls(database: Database, reading: Reading) -> Iterator[Calls]:
    views, reader = _Views(database, reading), TableReader(database, reading)
    needed = ("name", "category", "pid", "tid", "start", "end")
    yield from reader.calls([views.select(view) for view in _VIEWS if database.holds(view, *needed)])
    for view, (table, _) in _VIEWS.items():
        if database.has(table):
            reading.note(DROPPED, max(database.count(table) - reader.taken[view], 0))
    for table in (*UNREAD, "rocpd_pmc_event"):
        note_unread(database, reading, table)


class _Views:
    def __init__(self, database: Database, reading: Reading) -> None:
        self._database, self._reading = database, reading
        self._parts: dict[str | None, int] = {}  # by guid
        self._scopes: dict[tuple[int, int | None], int] = {}

    def select(self, view: str) -> Select:
        vocabulary, kind = self._reading.vocabulary, _VIEWS[view][1]
        guid, extdata, queue, stack, agent = (
            f"t.{column}" if self._database.has(view, column) else "NULL"
            for column in ("guid", "extdata", "queue_id", "stack_id", "agent_absolute_index")
        )
        categories = by_value(lambda text: self._reading.category(text or "", kind or region_kind(text or "")))
        parts = by_value(lambda key: self._parts.setdefault(key, len(self._parts)))

        def names(texts: NDArray[Any], sorts: NDArray[Any], data: NDArray[Any]) -> Ids:
            ranges = by_value(lambda sort: not kind and region_kind(sort or "") == "range")(sorts).astype(bool)
            texts = texts.copy()
            texts[ranges] = [message(each) or text for each, text in zip(data[ranges], texts[ranges], strict=True)]
            return by_value(vocabulary.name)(texts)

        def track(part: int, pid: int | None, lane: int | None, gpu: int | None, category: int) -> int:
            thread = "" if kind else label("", lane)
            name = label(view, lane) if kind else stack_name(thread, vocabulary.categories[category].text)
            scope = self._scopes.setdefault((part, pid), len(self._scopes))
            return self._reading.track(Track(label("", pid), thread, name, scope, part, device=label("", gpu)))

        def tracks(pids: Ints, lanes: Ints, gpus: Ints, guids: NDArray[Any], sorts: NDArray[Any]) -> Ids:
            return by_row(track)(parts(guids).astype(np.int64), pids, lanes, gpus, categories(sorts).astype(np.int64))

        return Select(
            *(view, "t.start", 't."end"', Lookup(names, texts=("t.name", "t.category", extdata))),
            category=Lookup(categories, texts=("t.category",)),
            track=Lookup(tracks, ("t.pid", queue if kind else "t.tid", agent), (guid, "t.category")),
            arguments=_ARGUMENTS,
            ids={CORRELATION: f"nullif({stack}, 0)"},
        )
