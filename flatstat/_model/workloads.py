"""Workloads of rocprofiler-compute, and which of them --workload chooses."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

NO_ID = -1  # of a workload that is known only by its folder


class Workload(NamedTuple):
    """One profiled run of a program on one model of GPU."""

    label: str  # name/model, followed by #id if a database has two such
    name: str
    model: str
    architecture: str = ""
    id: int = NO_ID  # in its database
    ceilings: Mapping[str, Mapping[str, float]] | None = None  # of its roofline

    def answers_to(self, text: str) -> bool:
        spellings = (self.label, self.name, self.model, self.architecture, f"{self.name}/{self.model}")
        return text.casefold() in (spelling.casefold() for spelling in spellings if spelling)


def chosen(workloads: Collection[Workload], choices: Sequence[str]) -> list[Workload]:
    """Those that any of `choices` stands for, or all if there is no choice.

    Among workloads without ids a number is no choice, because it is meant for the database of --link.
    """
    has_ids = any(workload.id != NO_ID for workload in workloads)
    matches = [_matching(workloads, text.strip().rstrip("/")) for text in choices if has_ids or not text.isdecimal()]
    return [workload for workload in workloads if not matches or any(workload in match for match in matches)]


def _matching(workloads: Collection[Workload], text: str) -> list[Workload]:
    return (
        [workload for workload in workloads if workload.label == text]
        or [workload for workload in workloads if workload.answers_to(text)]
        or [workload for workload in workloads if str(workload.id) == text]
    )


def listing(workloads: Iterable[Workload]) -> str:
    named = (f"{each.label} ({each.architecture})" if each.architecture else each.label for each in workloads)
    return ", ".join(named) or "none"
