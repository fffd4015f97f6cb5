"""The page of `flatstat report`: the findings, and a view for each answer behind them."""

from collections.abc import Iterator
from typing import NamedTuple

from flatstat._model.names import printable
from flatstat._model.notices import Notice
from flatstat._model.profile import Row
from flatstat._model.report import ReportTable
from flatstat._reporters import scale
from flatstat._reporters.html import causes, rows, steps, waits
from flatstat._reporters.html.view import Json, View

_QUESTIONS = {"steps": "Steps", "stragglers": "Waits", "spread": "Spread", "tree": "Call tree", "counters": "Counters"}
_FINDINGS = {  # the title, and the view that has the evidence
    "loss": ("Lost data", "notices"),
    "idle": ("Idle devices", "steps"),
    "exposed-comm": ("Exposed communication", "steps"),
    "exposed-copy": ("Exposed copies", "steps"),
    "straggler": ("A late rank", "waits"),
    "slow-step": ("A slow step", "steps"),
    "spread": ("Uneven calls", "profile"),
}


class Finding(NamedTuple):
    """A finding as the page shows it."""

    title: str
    message: str
    command: str
    stake: str
    view: str
    evidence: Json  # what the view is to point out


def views(report: ReportTable) -> Iterator[View]:
    profile = report.profile
    featured = {at: causes.of_row(profile, profile.rows[at], each) for at, each in report.explanations.items()}
    yield rows.of_profile(profile, featured=featured, is_brief=True)
    if report.steps:
        yield steps.of_steps(report.steps)
    if report.stragglers:
        yield waits.of_stragglers(report.stragglers)
    if report.tree and report.tree.rows:
        yield rows.of_profile(report.tree.for_people(), "tree", _QUESTIONS["tree"], is_brief=True)
    if report.counters and report.counters.rows:
        yield rows.of_profile(report.counters, "counters", _QUESTIONS["counters"], is_brief=True)


def findings(report: ReportTable) -> Iterator[Finding]:
    for row in report.rows:
        title, view = _FINDINGS[row["finding"]]
        stake = "" if row["time"] is None else scale.duration(row["time"])
        evidence = {"name": row["name"] and printable(row["name"]), "rank": row["rank"], "row": _row_of(report, row)}
        yield Finding(title, row["message"], row["command"], stake, view, evidence)


def notices(report: ReportTable) -> list[Notice]:
    """With those of the tree and the counters, and without those that another part of the page answers."""
    answered = ("unanswered", "counter_samples") if report.counters else ("unanswered",)
    found = {notice.message: notice for notice in report.notices if notice.code not in answered}
    told = {notice.code for notice in report.notices}
    for view in filter(None, (report.tree, report.counters)):
        found |= {notice.message: notice for notice in view.notices if notice.code not in told}
    return list(found.values())


def unanswered(report: ReportTable) -> list[tuple[str, str]]:
    """The title of each view that is left out, and what to record for it."""
    return [(_QUESTIONS[question], remedy) for question, remedy in report.unanswered.items()]


def _row_of(report: ReportTable, finding: Row) -> int | None:
    """The index of the profile's row that a finding is about."""
    if finding["finding"] != "spread":
        return None
    return next((at for at in report.explanations if report.profile.rows[at]["name"] == finding["name"]), None)
