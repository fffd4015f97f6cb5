"""Where each step's time went: what the analysis `steps` produces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from flatstat._model.arrays import Ints
from flatstat._model.table import ColumnRows, Table

KEYS = ("rank", "step", "device")
PARTS = ("compute", "exposed_comm", "exposed_copy", "other", "idle")  # these add up to the span
TIMES = ("duration", "calls", "span", "compute", "comm", *PARTS[1:], "idle_before")
BETWEEN_CALLS = "(between calls)"  # stands for the self time of a step, whose own name differs from step to step


class Growth(NamedTuple):
    """The calls of one name in a slow step. On the host, their time is self time."""

    name: str
    side: str  # device, host or, among the causes of a straggler, communication
    time: int
    usual_time: int  # the median of the other steps
    calls: int
    usual_calls: int


class SlowStep(NamedTuple):
    rank: Any  # a `Rank` while inputs are read, and then its number
    step: str
    length: int  # its duration, or where that is longer, its span with the idle time before it
    usual_length: int
    parts: Mapping[str, int]  # by how much each part, and `idle_before`, exceeds its median
    grew: tuple[Growth, ...]

    @property
    def excess(self) -> int:
        return self.length - self.usual_length


class Bottleneck(NamedTuple):
    part: str  # one of PARTS
    share: float  # of the devices' time
    message: str


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StepTable(Table):
    view: ClassVar[str] = "steps"

    rows: ColumnRows
    percentiles: tuple[float, ...]
    bottlenecks: tuple[Bottleneck, ...]  # the greatest first
    slowest: tuple[SlowStep, ...]  # likewise
    commands: Mapping[str, str | None] = field(default_factory=dict)  # by part: the command that shows more of it

    def beside_rows(self) -> Mapping[str, Sequence[Any]]:
        slowest = [each._asdict() | {"grew": [row._asdict() for row in each.grew]} for each in self.slowest]
        return {"bottlenecks": [each._asdict() for each in self.bottlenecks], "slowest": slowest}


def device_times(columns: Mapping[str, Ints]) -> dict[str, Ints]:
    """The parts of each row, with the idle time before a step counted as its own."""
    return {part: columns[part] for part in PARTS} | {"idle": columns["idle"] + np.maximum(columns["idle_before"], 0)}


def device_totals(columns: Mapping[str, Ints]) -> dict[str, float]:
    """The sums of `device_times` over all rows."""
    return {part: float(values.sum(dtype=np.float64)) for part, values in device_times(columns).items()}
