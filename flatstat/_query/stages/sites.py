"""Gives each span a site, by which the stage `device_time` finds it again among the spans that it nests with."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import MISSING, Array
from flatstat._model.batches import Batch
from flatstat._native._core import Groups
from flatstat._query.stages.context import Context


class Site(NamedTuple):
    """The names of three columns. Sorted by them, a span comes before all that is inside it."""

    stack: str
    start: str
    order: str  # the depth, and then a number that no other span has


OWN_SITE = Site("stack", "start", "order")
# The stage `launches` fills these: for device work the site of its launch, and that of the operator which queued it.
LAUNCH_SITE = Site("launch_stack", "launch_time", "launch_order")
OPERATOR_SITE = Site("operator_stack", "operator_time", "operator_order")
DEPTH_SHIFT = 48


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    stacks, count = Groups(2), 0
    for batch in batches:
        columns: dict[Hashable, Array] = {name: np.full(len(batch), MISSING) for name in (*LAUNCH_SITE, *OPERATOR_SITE)}
        columns["stack"] = stacks.look_up([batch.track_ids("scope"), batch["stack"]])[0]
        columns["order"] = batch["depth"].astype(np.int64) << DEPTH_SHIFT | np.arange(count, count + len(batch))
        count += len(batch)
        yield batch.having(columns)
