"""Finds the step that each span is in: all that starts during a step is, on any thread of its process.

Autograd, for one, works for a step from a thread of its own. Device work goes by its launch, for which the stage
`launches` has added `anchor` and `anchor_track`. This stage adds `step`, an index into the vocabulary's steps, and
`is_step`. Where --within matches a step, what is in that step counts as within it.
"""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from flatstat._model.arrays import MISSING, GrowingIds, Ids, Mask
from flatstat._model.batches import WITHIN, Batch, OutOfOrderError, concatenated
from flatstat._model.errors import FlatstatError
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.notices import Topic
from flatstat._model.steps import MAX_STEPS, NO_STEP, NO_STEPS, STEP_TYPE
from flatstat._model.vocabulary import Trait, Vocabulary
from flatstat._query.needs import Demand
from flatstat._query.stages.context import Context
from flatstat._query.stages.spool import Spool

BACKLOG = Topic(
    "backlog", "{n} device {call was|calls were} launched before the recording began, and {is|are} in no step"
)
BY_OWN_START = Topic(
    "step_by_start", "{n} device {call has|calls have} no known launch, so {its|their} own start decides the step"
)
_INDEX_MASK = 2**32 - 1


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    """A step ends after most of its calls, so those that may belong to one wait on disk until all steps are known."""
    vocabulary, wants_all = context.vocabulary, Demand.STEPS in context.needs
    traits = Trait.STEP if wants_all else Trait.STEP | Trait.WITHIN
    candidates: list[Batch] = []
    count = 0
    passed: set[int] = set()  # the tracks of calls that went on before the name of any step had been met
    vocabulary.steps = NO_STEPS
    with Spool(context.threads > 1) as waiting:
        for batch in batches:
            if not batch.holds_spans:
                yield batch
                continue
            if not (vocabulary.name_traits.array & traits == traits).any():
                passed.update(np.flatnonzero(np.bincount(batch["track"])).tolist())
                yield _in_no_step(batch)
                continue
            is_work, is_overlay = batch.is_of(DEVICE_KINDS), batch.is_of(["overlay"])
            is_candidate = (vocabulary.name_traits[batch["name"]] & traits == traits) & ~is_work & ~is_overlay
            if is_candidate.any():
                is_candidate &= ~batch.where_category(lambda category: category.sampled)
                candidates.append(batch.take(is_candidate))
                if (count := count + len(candidates[-1])) > MAX_STEPS:
                    raise FlatstatError(f"more than {MAX_STEPS:,} spans match --step, which is the limit")
            waits = vocabulary.kept(batch, or_sampled=True)
            waits = (waits | is_work if wants_all else waits & (batch[WITHIN] == MISSING)) & ~is_candidate & ~is_overlay
            waiting.put(batch.only(waits))
            yield _in_no_step(batch.take(~waits & ~is_candidate))
        steps = _Steps(vocabulary)
        if count:
            settled = steps.settle(concatenated(candidates))
            if (steps.get_process_ids(np.array(list(passed), np.int32)) >= 0).any():
                raise OutOfOrderError  # only a streamed file meets names so late, and a sorted one has them all at once
            yield settled
        for batch in waiting.batches():
            batch, has_steps = steps.place(batch)
            if wants_all:
                unlaunched = batch.take(has_steps & batch.is_of(DEVICE_KINDS) & (batch["launch_start"] == MISSING))
                context.note(BACKLOG, unlaunched.take(unlaunched["anchor"] == MISSING))
                context.note(BY_OWN_START, unlaunched.take(unlaunched["anchor"] != MISSING))
            yield batch


def _in_no_step(batch: Batch) -> Batch:
    return batch.having({"step": np.full(len(batch), NO_STEP, np.int32), "is_step": np.zeros(len(batch), np.bool_)})


class _Steps:
    """The steps of each process of a recording."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._process_ids: dict[Hashable, dict[str, int]] = {}  # by scope and process, for those that have steps
        self._track_processes = GrowingIds()
        self._keys = np.empty(0, np.int64)  # ascending: the process id of each step in the high half, and its index

    def settle(self, candidates: Batch) -> Batch:
        """Makes steps of the candidates that start inside no other step, and gives all back with their columns."""
        candidates = candidates.take(np.lexsort((candidates["depth"], -candidates["duration"], candidates["start"])))
        is_step = np.zeros(len(candidates), np.bool_)
        steps: list[tuple[int, int, int, int]] = []
        indices: dict[tuple[Hashable, str], list[int]] = {}
        columns = (candidates[name].tolist() for name in ("start", "duration", "name", "track"))
        for at, (start, duration, name, track_id) in enumerate(zip(*columns, strict=True)):
            track = self._vocabulary.tracks[track_id]
            own = indices.setdefault((track.scope, track.process), [])
            if not own or start >= steps[own[-1]][1]:
                own.append(len(steps))
                steps.append((start, start + duration, name, track_id))
                is_step[at] = True
        self._vocabulary.steps = np.append(np.array(steps, STEP_TYPE), NO_STEPS)
        for process_id, (scope, process) in enumerate(indices):
            self._process_ids.setdefault(scope, {})[process] = process_id
        self._keys = np.concatenate([np.array(own) | index << 32 for index, own in enumerate(indices.values())])
        inner = self.place(candidates.take(~is_step))[0]
        outer = {"step": np.arange(len(steps), dtype=np.int32), "is_step": is_step[is_step]}
        return concatenated([candidates.take(is_step).having(outer), inner])

    def get_process_ids(self, track_ids: Ids) -> Ids:
        """-1 for a track whose process has no steps.

        Ascend's threads, and GPUs, have processes of their own, so those count only if several have steps.
        """
        process_ids = []
        for track in self._vocabulary.tracks[self._track_processes.size :]:
            in_scope = self._process_ids.get(track.scope, {})
            process_ids.append(in_scope.get(track.process if len(in_scope) > 1 else next(iter(in_scope), ""), -1))
        self._track_processes.extend(process_ids)
        return self._track_processes[track_ids]

    def place(self, batch: Batch) -> tuple[Batch, Mask]:
        """The batch with its columns, and which of its spans are of a process that has steps."""
        batch, steps, times = _in_no_step(batch), self._vocabulary.steps, batch["anchor"]
        process_ids = self.get_process_ids(batch["anchor_track"])
        has_steps, latest = process_ids >= 0, steps["start"][:-1].searchsorted(times, "right") - 1
        if len(self._keys) and self._keys[-1] >> 32:  # several processes have steps
            keys = self._keys[self._keys.searchsorted((process_ids.astype(np.int64) << 32) + latest, "right") - 1]
            is_own = (keys >> 32 == process_ids) & (keys & _INDEX_MASK <= latest)
            latest = np.where(is_own, keys & _INDEX_MASK, NO_STEP)
        batch["step"][:] = np.where(has_steps & (times < steps["end"][latest]), latest, NO_STEP)
        if WITHIN in batch.columns:
            entries = np.flatnonzero((batch["step"] != NO_STEP) & (batch[WITHIN] == MISSING))
            names = steps["name"][batch["step"][entries]]
            batch[WITHIN][entries] = np.where(self._vocabulary.name_traits[names] & Trait.WITHIN, names, MISSING)
        return batch, has_steps
