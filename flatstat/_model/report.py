"""What to look at first: what the analysis `report` produces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from flatstat._model.explanation import Explanation
from flatstat._model.profile import FlatProfile
from flatstat._model.schema import Schema
from flatstat._model.step_table import StepTable
from flatstat._model.straggler_table import StragglerTable
from flatstat._model.table import Table

Question = Literal["steps", "stragglers", "spread", "tree", "counters"]


class Finding(NamedTuple):
    """A row of the report."""

    finding: Literal["loss", "idle", "exposed-comm", "exposed-copy", "straggler", "slow-step", "spread"]
    name: str | None  # of the step, or of the profile's row
    rank: int | None
    time: int | None  # at stake, for one rank; unknown for a loss
    message: str
    command: str | None  # shows more; None if an input was a pipe


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ReportTable(Table):
    """Its rows are findings. The answers behind them are None where the input cannot give them."""

    view: ClassVar[str] = "report"
    column_types: ClassVar[Schema] = {"message": str, "command": str}

    length: int | None  # of a typical rank's recording
    profile: FlatProfile
    steps: StepTable | None
    stragglers: StragglerTable | None
    unanswered: Mapping[Question, str]  # what to record, for each question that the input cannot answer
    explanations: Mapping[int, Explanation] = field(default_factory=dict)  # of uneven rows, by their index in `profile`
    # Only a page shows these two, and each takes a reading of its own.
    tree: FlatProfile | None = None  # the profile by path
    counters: FlatProfile | None = None
