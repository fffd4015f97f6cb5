"""Which rank the others wait for, and why: what the analysis `stragglers` produces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from flatstat._model.arrays import Ints
from flatstat._model.step_table import Growth
from flatstat._model.table import Table

Reason = Literal["device", "host", "communication", "before the recording", "unclear"]
# Where the device lost time, along the chain behind its work: before the operator was called, from there to the
# launch, from there to the start of the work, and while the work ran. Only Ascend records the first two apart.
LINKS = ("operator", "launch", "start", "task")


class Chain(NamedTuple):
    """The names behind a piece of device work. One that was not recorded is empty."""

    operator: str
    launch: str
    task: str


class Cause(NamedTuple):
    """Why a rank came late to one call. All times are the late rank's less those of the rank that waited longest."""

    name: str
    group: str
    call: int  # its recorded sequence number, or else its position among the collective's calls, from 1
    rank: int
    waiter: int
    wait: int
    start: int  # of the call on the late rank, by that rank's clock
    reason: Reason
    message: str
    times: Mapping[str, int]  # busy, communicating, idle and unrecorded, which add up to the wait
    link: str | None  # the one of LINKS at which most was lost, if the launches were recorded
    links: Mapping[str, int]
    chain: Chain | None  # of the work that ended the late rank's longest idle time
    rows: tuple[Growth, ...]  # their `usual_time` is that of the rank that waited


class Blame(NamedTuple):
    rank: int
    caused: int  # in calls whose match is sure
    share: float  # of the length of a rank's recording
    message: str


class WaitMap(NamedTuple):
    """How long each rank waited in one collective, over the course of the run."""

    name: str
    group: str
    calls: int
    doubtful: int  # of those calls
    ranks: list[int]
    firsts: Ints  # the calls are split into a few portions, and this is the number of the first call of each
    waited: Ints  # a row for each rank, and a column for each portion


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StragglerTable(Table):
    view: ClassVar[str] = "stragglers"

    ranks: int
    matched: int  # calls, each counted once for all its ranks
    late: tuple[Blame, ...]  # the ranks that stand out, the costliest first
    conclusion: str
    causes: tuple[Cause, ...]
    maps: tuple[WaitMap, ...]
    omitted: int = 0  # rows that --top left out

    def beside_rows(self) -> Mapping[str, Sequence[Any]]:
        causes = [
            each._asdict() | {"chain": each.chain and each.chain._asdict(), "rows": list(map(_row, each.rows))}
            for each in self.causes
        ]
        return {"late": [each._asdict() for each in self.late], "causes": causes}


def _row(growth: Growth) -> dict[str, Any]:
    return {name.replace("usual", "waiter"): value for name, value in growth._asdict().items()}
