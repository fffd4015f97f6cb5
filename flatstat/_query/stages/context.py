"""What a stage is given besides its batches."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import Ids, grown
from flatstat._model.batches import Batch
from flatstat._model.notices import Notices, Topic
from flatstat._model.vocabulary import Trait
from flatstat._native._core import running_max
from flatstat._query.needs import Need
from flatstat._query.selecting import SelectingVocabulary

NEVER = 2**63 - 1


class Extent(NamedTuple):
    """When a rank's spans, and the markers of --start and --end among them, first start and last end."""

    first: int
    last: int
    start_marker: int  # NEVER if there is none
    end_marker: int  # -NEVER if there is none


class Context(NamedTuple):
    vocabulary: SelectingVocabulary
    notices: Notices
    extents: list[Extent]  # by part; filled only for stages that need a survey
    needs: tuple[Need, ...]
    threads: int = 1

    def note(self, topic: Topic, batch: Batch) -> None:
        """Counts a notice for those of the spans that the filters keep, since the others are of no concern."""
        if len(batch):
            self.notices.add(topic, int(np.count_nonzero(self.vocabulary.kept(batch))))


def parts_of(batch: Batch) -> Ids:
    """The part of its recording that each span is in."""
    groups, parts = batch.vocabulary.track_groups("part")
    return np.take(np.array(list(parts), np.int32), groups[batch["track"]])


def survey(batches: Iterable[Batch]) -> list[Extent]:
    """The extent of each part of a recording. Samples count only where there are no calls, so both share a window."""
    greatest = np.empty((6, 0), np.int64)  # starts are negated, so that all rows are maxima
    for batch in (batch for batch in batches if batch.holds_spans):
        first_row = 4 if batch.take(slice(1)).is_of(["counter"]).any() else 0  # a format gives samples by themselves
        parts, starts, ends = parts_of(batch), -batch["start"], batch["start"] + batch["duration"]
        greatest = grown(greatest, int(parts.max(initial=-1)) + 1, -NEVER)  # a spare part is like one without spans
        opens, closes = batch.has_trait(Trait.START), batch.has_trait(Trait.END)
        wanted = (parts, starts), (parts, ends), (parts[opens], starts[opens]), (parts[closes], ends[closes])
        for maxima, (owners, times) in zip(greatest[first_row:], wanted, strict=False):
            running_max(owners, times, maxima)
    greatest[:2] = np.where(greatest[0] == -NEVER, greatest[4:], greatest[:2])
    return [Extent(-first, last, -start, end) for first, last, start, end in greatest[:4].T.tolist()]
