"""The results of comparing a file with the other inputs."""

from typing import Literal, NamedTuple

from flatstat._formats.exclusion import Exclusion


class Decision(NamedTuple):
    """A file without a decision shares no calls with the others."""

    path: str
    outcome: Literal["duplicate", "partial", "other_pass", "undecided"]
    exclusion: Exclusion | None = None  # for the outcome `partial`


class CallTotals(NamedTuple):
    calls: int
    duration: float


NameTotals = dict[tuple[str, str], CallTotals]  # by component and normalized name
