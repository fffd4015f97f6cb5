"""Ties device work to the API call that launched it, and adds the column `launch_start`.

From here on, work counts as inside its launch, and a launch as inside the operator that queued it. The two spans of
such a tie share an id but may lie anywhere in the input, so both are sorted by that id.

On demand it adds `anchor` and `anchor_track`, which say when and where the chain behind a span began: at
the operator that queued its launch, at its launch, or at the span itself. The anchor of backlog is `MISSING`.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from flatstat._model.arrays import MISSING, Array, Ints, Mask, grown
from flatstat._model.batches import (
    CORRELATION,
    FRAME,
    MAX_ID,
    OPERATOR,
    OPERATOR_ID,
    PARENT,
    QUEUED_BY,
    Batch,
    Enclosing,
    concatenated,
)
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._native._core import running_max
from flatstat._query.needs import Demand
from flatstat._query.stages.context import Context
from flatstat._query.stages.sites import LAUNCH_SITE, OPERATOR_SITE, OWN_SITE, Site
from flatstat._query.stages.sorting import BatchSort

Tied = tuple[Batch, Mask, Batch]  # inner spans, which of them have found their outer span, and those outer spans
Ends = tuple[Batch, Ints, Mask]  # spans, their ids, and which of them are the inner end of a tie


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    first = FirstLaunches()
    if Demand.ANCHORS in context.needs:
        batches = map(_anchored, batches)
    queued = (batch for batch, _, _ in _tie(batches, _queue_ends, OPERATOR_SITE, context))
    for batch, found, launches in _tie(queued, _launch_ends, LAUNCH_SITE, context):
        if batch.holds_spans:
            starts = np.broadcast_to(np.int64(MISSING), len(batch))
            if len(launches):
                starts = starts.copy()
                starts[found] = launches["start"]
            if "anchor" in batch.columns:
                first.add(batch)  # work with an id comes after all calls
                alone = np.flatnonzero(~found & batch.is_of(DEVICE_KINDS))
                is_backlog = first.is_backlog(batch.track_ids("scope")[alone], batch[CORRELATION][alone])
                batch["anchor"][alone[is_backlog]] = MISSING
            batch = batch.having({"launch_start": starts})
        yield batch


def _anchored(batch: Batch) -> Batch:
    if not batch.holds_spans:
        return batch
    # Only spans that have been sorted get other anchors, and the sort gives each column an array of its own.
    return batch.having({"anchor": batch["start"], "anchor_track": batch["track"]})


class FirstLaunches:
    """The least id of any API call, by scope. Work with a lower one was launched before the recording began."""

    def __init__(self) -> None:
        self._negated: Ints = np.empty(0, np.int64)

    def add(self, batch: Batch) -> None:
        ids, scopes = batch[CORRELATION], batch.track_ids("scope")
        self._negated = grown(self._negated, len(batch.vocabulary.track_groups("scope")[1]), -MAX_ID)
        calls = np.flatnonzero(batch.is_of(["api"]) & (ids >= 0))
        running_max(scopes[calls], -ids[calls], self._negated)

    def is_backlog(self, scopes: Array, ids: Ints) -> Mask:
        """Which work is, once all API calls have been added."""
        firsts: Ints = -self._negated[scopes]
        return (ids >= 0) & (ids < firsts) & (firsts < MAX_ID)


def _queue_ends(batch: Batch) -> Ends:
    is_queued = batch[QUEUED_BY] != MISSING
    ids = np.where(is_queued, batch[QUEUED_BY], batch[OPERATOR_ID])
    return batch.having({QUEUED_BY: None, OPERATOR_ID: None}), ids, is_queued


def _launch_ends(batch: Batch) -> Ends:
    is_call, is_work = batch.is_of(["api"]), batch.is_of(DEVICE_KINDS)
    for column in batch.columns:  # only a launch has a launcher, and passes it on
        if isinstance(column, Enclosing) and column.trait in (OPERATOR.trait, FRAME.trait):
            batch[column][~is_call] = MISSING
    if "path" in batch.columns:  # work hangs under its launch or under nothing, whatever is drawn around it
        batch["path"][is_work] = batch.vocabulary.paths.roots(batch["name"][is_work])
    return batch, np.where(is_call | is_work, batch[CORRELATION], MISSING), is_work


def _tie(batches: Iterable[Batch], ends: Callable[[Batch], Ends], site: Site, context: Context) -> Iterator[Tied]:
    """Gives each span once. Inner spans that have an id come last, since they must wait for the sort."""
    with BatchSort(context.threads > 1) as sort:
        for batch in batches:
            if batch.holds_spans:
                batch, ids, is_inner = ends(batch)
                if (has_id := (ids >= 0) & (ids < MAX_ID)).any():
                    keys = (batch.track_ids("scope").astype(np.int64) * MAX_ID + ids) << 1 | is_inner
                    sort.put(keys, batch, has_id)
                    batch = batch.take(~(has_id & is_inner))
            yield batch, np.zeros(len(batch), np.bool_), batch.take(np.arange(0))
        with contextlib.closing(sort.batches()) as blocks:
            yield from _matched(blocks, site)


def _matched(blocks: Iterable[tuple[Ints, Batch]], site: Site) -> Iterator[Tied]:
    """In `blocks`, the outer spans with an id come right before the inner spans with that id."""
    carried: list[Batch] = []  # the last outer span, whose inner spans may be in the next block
    for keys, batch in blocks:
        is_inner = keys & 1 == 1
        is_needed = ~is_inner & (np.diff(keys, append=keys[-1]) <= 1)
        inner, outer = batch.take(is_inner), batch.take(is_needed)
        outer = concatenated([*carried, outer.having({"key": keys[is_needed], "process": outer.track_ids("process")})])
        # A driver call inside a runtime call shares its id. The earlier one is the launch.
        if (np.diff(outer["key"]) == 0).any():
            order = np.lexsort((outer["start"], outer["key"]))
            firsts = np.flatnonzero(np.diff(outer["key"], prepend=-1))
            # In a file that was fused from several, two processes may use one id, and nothing tells whose the work is.
            processes, outer = outer["process"][order], outer.take(order[firsts])
            outer["process"][np.minimum.reduceat(processes, firsts) != np.maximum.reduceat(processes, firsts)] = -1
        wanted = keys[is_inner] - 1
        places = outer["key"].searchsorted(wanted)
        found = np.append(np.where(outer["process"] >= 0, outer["key"], -1), -1).take(places) == wanted
        around = outer.take(places[found])
        for column, values in _inherited(inner.only(found), around, site).items():
            inner[column][found] = values
        carried = [outer.take(slice(-1, None))]
        yield inner, found, around


def _inherited(inner: Batch, outer: Batch, site: Site) -> dict[Hashable, Array]:
    """The columns that change when each inner span counts as inside its outer one. A parent stays on its own track."""
    columns: dict[Hashable, Array] = {}
    for column in inner.columns:
        if isinstance(column, Enclosing) and column != PARENT:
            farther = np.where(outer[Enclosing(column.trait)] != MISSING, outer[column], inner[column])
            columns[column] = np.where(outer.has_trait(column.trait), outer[column.argument or "name"], farther)
    if site.start in inner.columns:
        columns |= {name: outer[name] for name in OPERATOR_SITE}
        columns |= {name: outer[own] for name, own in zip(site, OWN_SITE, strict=True)}
    columns |= {name: outer[name] for name in ("anchor", "anchor_track") if name in inner.columns}
    if "path" in inner.columns:
        columns["path"] = inner.vocabulary.paths.below(outer["path"], inner["name"])
    return columns
