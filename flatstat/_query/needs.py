"""What a field, a filter or an accumulator needs of a scan. Each lists its needs, and the query gathers them."""

import enum
from collections.abc import Callable, Iterable
from typing import NamedTuple

from flatstat._model.batches import Argument, Enclosing


class Demand(enum.Enum):
    TRACKS = "the labels of the tracks, which some formats can otherwise spare themselves"
    DEVICES = "the devices of the tracks, which some formats can find only among the arguments"
    PATHS = "the column `path`, with the id of each entry's call path"
    STACKS = "the column `stack`, which is the same for the spans of one scope that nest in each other"
    ANCHORS = "the columns `anchor` and `anchor_track` of the stage `launches`"
    STEPS = "the columns `step` and `is_step` for all steps, and not only for those that --within matches"
    WHOLE_STEPS = "a window that takes or leaves each step with all that is in it"
    SPANS = "single calls, so that totals will not do"
    SURVEY = "an earlier scan that finds when each rank's recording starts and ends"
    WHOLE_RECORDINGS = "all files of a recording in one scan"
    WHOLE_RANKS = "all recordings of a rank in one task"
    WORKLOADS_APART = "rows that keep workloads apart"
    NO_COMPANIONS = "only the calls of the files themselves, without the enclosing ones from the files beside them"
    ENDLESS_VALUES = "one id for all values of arguments past the limit, in place of an error"


class Stage(NamedTuple):
    """A step between a recording's formats and the accumulators, which takes batches and gives batches."""

    module: str  # in `stages/`, where it is the function `run`; it is imported only when it is needed
    needs: tuple["Need", ...] = ()


class Only(NamedTuple):
    """For the stage `narrowing`: nothing in the query is about the calls of other names."""

    names: frozenset[str]
    has_device_work: bool


class Watched(NamedTuple):
    """For a survey of keys: only the names that pass need to have every call looked at."""

    test: Callable[[str], bool]


Need = Demand | Argument | Enclosing | Stage | Only | Watched


def closure(needs: Iterable[Need]) -> tuple[Need, ...]:
    """Each need once, with those of the stages among them."""
    nested = ((*closure(need.needs), need) if isinstance(need, Stage) else (need,) for need in needs)
    return tuple(dict.fromkeys(need for group in nested for need in group))
