"""Finds a rank's slowest steps, and the names whose time grew in them."""

import bisect
import functools
from collections.abc import Iterator, Mapping

import numpy as np

from flatstat._io.sort import ExternalSort
from flatstat._model.arrays import Ints, Mask
from flatstat._model.batches import Batch
from flatstat._model.step_table import BETWEEN_CALLS, PARTS, TIMES, Growth, SlowStep
from flatstat._model.steps import NO_STEP
from flatstat._model.tracks import Rank
from flatstat._native._core import Groups, running_sum
from flatstat._query.stages.context import parts_of

_SLOW = 1.1  # times the median
_SLOWEST = 5  # steps of each rank
_CANDIDATES = 200  # names, of those with the most time in a slow step
_COMPARED = 2001  # other steps, evenly spread, over which a name's median is taken
_LISTED = 3  # names of each side
_WORTH_LISTING = 0.05  # of the step's excess


class _PartCursor:
    """Reads sorted records once, for parts that are requested in ascending order."""

    def __init__(self, blocks: Iterator[Ints]) -> None:
        self._blocks, self._block = blocks, np.empty((0, 4), np.int64)

    def read_records(self, part: int, steps: Ints) -> Iterator[Ints]:
        """The records of these steps, with the step alone in the first column."""
        while True:
            first, end = (bisect.bisect_left(self._block[:, 0], each << 32) for each in (part, part + 1))
            records = self._block[first:end].copy()
            records[:, 0] -= part << 32
            yield records[np.isin(records[:, 0], steps)]
            if end < len(self._block) or (block := next(self._blocks, None)) is None:
                return
            self._block = block


class NameTimes(ExternalSort):
    """The time of each name in each step. It waits on disk, since only the end tells which steps are slow.

    Here a name is twice its id, plus 1 on a device. The step's own self time is under id 0. Records are sorted
    by part and step, and `slow_steps` must be called for the parts in ascending order.
    """

    def add_spans(self, batch: Batch, is_chosen: Mask, is_work: Mask) -> None:
        self._vocabulary = batch.vocabulary
        steps = np.where(is_chosen, batch["step"], NO_STEP)
        if steps.max() != NO_STEP:
            names = np.where(batch["is_step"], 0, batch.vocabulary.identities[batch["name"]]) * 2 + is_work
            groups, firsts = Groups(1).look_up([steps.astype(np.int64) << 32 | names])
            times = np.zeros(len(firsts), np.int64)
            running_sum(groups, np.where(is_work, batch["duration"], batch["self"]), times)
            keys = (parts_of(batch)[firsts].astype(np.int64) << 32) + steps[firsts]
            self.add(np.column_stack([keys, names[firsts], times, np.bincount(groups)]))

    def slow_steps(self, rank: Rank, steps: Ints, times: Ints, labels: Mapping[int, str]) -> Iterator[SlowStep]:
        """`times` has a column for each of a rank's rows, and `steps` their steps. A step goes by its longest row."""
        columns = {name: np.maximum(row, 0) for name, row in zip(TIMES, times, strict=True)}
        lengths = np.maximum(columns["duration"], columns["span"] + columns["idle_before"])
        order = np.lexsort((-lengths, steps))
        steps, firsts = np.unique(steps[order], return_index=True)
        rows = order[firsts]
        if len(rows) < 2:
            return
        lengths = lengths[rows]
        slow = np.argsort(-lengths, kind="stable")[:_SLOWEST]
        slow = slow[lengths[slow] > _SLOW * _median(lengths)]
        if not len(slow):
            return
        compared = np.union1d(slow, np.linspace(0, len(steps) - 1, min(len(steps), _COMPARED)).round().astype(np.int64))
        names, totals = self._totals(rank.part, steps[slow], steps[compared])
        for at in slow.tolist():
            others, own = np.delete(rows, at), int(compared.searchsorted(at))
            parts = {
                name: int(columns[name][rows[at]] - _median(columns[name][others])) for name in (*PARTS, "idle_before")
            }
            step = SlowStep(rank, labels[steps[at]], int(lengths[at]), int(_median(np.delete(lengths, at))), parts, ())
            yield step._replace(
                grew=self._grown(names, totals[..., own], _median(np.delete(totals, own, 2)), step.excess)
            )

    @functools.cached_property
    def _cursors(self) -> tuple[_PartCursor, _PartCursor]:
        return _PartCursor(self.blocks()), _PartCursor(self.blocks())

    def _totals(self, part: int, slow: Ints, compared: Ints) -> tuple[Ints, Ints]:
        """The names that matter in the slow steps, and an array by time or calls, by name and by compared step."""
        in_slow = np.zeros((len(slow), 2 * len(self._vocabulary.names)), np.int64)
        for records in self._cursors[0].read_records(part, slow):
            np.add.at(in_slow, (np.sort(slow).searchsorted(records[:, 0]), records[:, 1]), records[:, 2])
        least = np.maximum(np.sort(in_slow)[:, -min(_CANDIDATES, in_slow.shape[1]), None], 1)
        names = np.flatnonzero((in_slow >= least).any(axis=0))
        totals = np.zeros((2, len(names), len(compared)), np.int64)
        for records in self._cursors[1].read_records(part, compared):
            steps, own_names, *amounts = records[np.isin(records[:, 1], names)].T
            cells = names.searchsorted(own_names) * len(compared) + compared.searchsorted(steps)
            for total, amount in zip(totals, amounts, strict=True):
                np.add.at(total.reshape(-1), cells, amount)
        return names, totals

    def _grown(self, names: Ints, own: Ints, usual: Ints, excess: int) -> tuple[Growth, ...]:
        grown = []
        for at in np.flatnonzero(own[0] - usual[0] >= _WORTH_LISTING * excess).tolist():
            name, is_work = divmod(int(names[at]), 2)
            shown = self._vocabulary.names[name].shown if name or is_work else BETWEEN_CALLS
            numbers = map(int, (own[0, at], usual[0, at], own[1, at], usual[1, at]))
            grown.append(Growth(shown, "device" if is_work else "host", *numbers))
        grown.sort(key=lambda each: (each.usual_time - each.time, each.name))
        return tuple(
            each for side in ("device", "host") for each in [row for row in grown if row.side == side][:_LISTED]
        )


def _median(values: Ints) -> Ints:
    """Along the last axis. Of two middle values it is the lower, so that one slow step of two stands out."""
    return np.sort(values)[..., (values.shape[-1] - 1) // 2]
