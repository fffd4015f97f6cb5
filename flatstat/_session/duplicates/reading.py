"""Reads the calls of one file for a comparison, without the query's filters and renamings."""

import functools
import sys
from collections.abc import Iterator

import numpy as np

from flatstat._formats.format import File
from flatstat._formats.reading import Reading, Request
from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError, RunError
from flatstat._model.names import kernel_name, pooled_name
from flatstat._model.notices import Notices
from flatstat._model.options import Options
from flatstat._native._core import Groups, LimitError
from flatstat._query.filters import FilterKeywords, Selection
from flatstat._query.needs import Demand
from flatstat._query.selecting import SelectingVocabulary
from flatstat._session.duplicates.decision import CallTotals, NameTotals
from flatstat._session.progress import ProgressCallback

_DAMAGE_CODES = {"truncated", "damaged_records", "damaged_rows", "lost_planes"}


def read_batches(
    file: File, advance: ProgressCallback, reads_counters: bool = False, damaged_paths: set[str] | None = None
) -> Iterator[Batch]:
    """Adds the path to `damaged_paths` if a part of `file` is unreadable. The read for the query reports why."""
    selection = Selection(Options(FilterKeywords, {"names": "full", "kind": "counter" if reads_counters else None}))
    needs = Demand.TRACKS, Demand.WORKLOADS_APART, Demand.NO_COMPANIONS
    request = Request(needs, SelectingVocabulary(selection, sys.maxsize), Notices(), advance)
    try:
        for batch in file.format.read(reading := Reading([file], 0, request)):
            advance(0)
            yield batch.only(~batch.where_category(lambda category: category.hidden))
        is_damaged = reading.source.cut_short or any(topic.code in _DAMAGE_CODES for topic in request.notices.entries)
    except RunError:
        raise
    except (FlatstatError, LimitError):
        is_damaged = True
    if is_damaged and damaged_paths is not None:
        damaged_paths.add(file.path)


@functools.lru_cache(1 << 14)
def normalize_name(name: str) -> str:
    """One spelling for a name that formats mangle, space or suffix differently."""
    return "".join(kernel_name(pooled_name(name)).split())


def add_totals(totals: NameTotals, component: str, name: str, calls: int, duration: float) -> None:
    before = totals.get(key := (component, normalize_name(name)), CallTotals(0, 0))
    totals[key] = CallTotals(before.calls + calls, before.duration + duration)


def read_name_totals(file: File, advance: ProgressCallback) -> tuple[str, NameTotals]:
    """Returns the path of `file`, and the count and summed duration of the calls of each name."""
    totals: NameTotals = {}
    for batch in read_batches(file, advance):
        if not batch.holds_spans:
            for entry in batch["recorded"]:
                add_totals(totals, entry.component, entry.path[-1], entry.calls or 0, entry.total or 0)
            continue
        batch = batch.only(~batch.where_category(lambda category: category.sampled))
        groups, first_indices = Groups(1).look_up([batch["name"]])
        columns = batch["name"][first_indices], np.bincount(groups), np.bincount(groups, batch["duration"])
        for name, calls, duration in zip(*(column.tolist() for column in columns), strict=True):
            add_totals(totals, "trace", batch.vocabulary.recorded(name), calls, duration)
    return file.path, totals
