"""Where calls ran: tracks, and the ranks that they belong to."""

import itertools
from collections.abc import Hashable, Mapping
from typing import NamedTuple


class Rank(NamedTuple):
    """Identifies a rank while inputs are read. Its number may depend on files that other workers are reading."""

    recording: int  # the position of its recording among all
    part: int  # its position within that recording


StatedRanks = dict[Rank, int | None]  # each rank's number, if its file or the name of that file states one


class Track(NamedTuple):
    """A thread, a device's queue or another timeline. A text is empty where the input has none."""

    process: str = ""
    thread: str = ""
    name: str = ""
    scope: Hashable = 0  # launch ids are unique among the tracks of one scope
    part: int = 0  # which of the ranks in the file, if several were joined
    workload: str = ""
    device: str = ""  # the producer's number for the GPU; empty on the host
    file: str = ""
    recording: int = 0
    guid: str = ""  # of its recording, where `part` depends on which files are read together

    @property
    def rank(self) -> Rank:
        return Rank(self.recording, self.part)

    @property
    def timeline(self) -> Hashable:
        """The same for all queues of a device. Between two files of a rank, what it did may be unrecorded."""
        return self.scope, self.part, self.device

    @property
    def thread_label(self) -> str:
        """On a device, the queue stands in for the thread."""
        return self.thread or self.name

    @property
    def track_label(self) -> str:
        """A track without a name of its own goes by that of its thread or process."""
        return self.name or self.thread or self.process


def label(name: str, number: object) -> str:
    """How a process or thread is shown: `worker (4242)`, or whichever of the two is known."""
    if number is None or str(number) in ("", name):
        return name
    return f"{name} ({number})" if name else str(number)


def numbered(ranks: Mapping[Rank, int | None]) -> dict[Rank, int]:
    """Ranks without a stated number take, in the order of the inputs, the numbers that are still free."""
    stated = set(ranks.values())
    free = (number for number in itertools.count() if number not in stated)
    return {rank: next(free) if number is None else number for rank, number in sorted(ranks.items())}
