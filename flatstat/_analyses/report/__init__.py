"""What should I look at first? It asks every question that the input can answer, in as few readings as it can."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

from flatstat._analyses import steps, stragglers
from flatstat._analyses.asking import OF_A_PROFILE, heading, query_of
from flatstat._analyses.commands import CommandBuilder
from flatstat._analyses.explain import Inquiry
from flatstat._analyses.options import Inputs, ProfileKeywords, ScanKeywords
from flatstat._analyses.profile import Profiled, profile, profiled
from flatstat._analyses.report import findings, spreads
from flatstat._analyses.stragglers.matching import NoAnswerError
from flatstat._model.communication import is_communication, is_mpi_collective
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.notices import Notice, Notices
from flatstat._model.options import Options, Path
from flatstat._model.profile import FlatProfile
from flatstat._model.report import Finding, Question, ReportTable
from flatstat._model.step_table import StepTable
from flatstat._model.straggler_table import StragglerTable
from flatstat._query.accumulators.argument_keys import ArgumentKeys
from flatstat._query.accumulators.base import Accumulator
from flatstat._query.accumulators.collectives import Collectives
from flatstat._query.accumulators.coverage import Coverage
from flatstat._query.accumulators.step_times import StepTimes
from flatstat._query.stages.steps import BACKLOG, BY_OWN_START
from flatstat._query.summary import Summary
from flatstat._reporters import outputs

_RECORD: dict[Question, str] = {
    "steps": f"to see where the devices' time goes, {steps.RECORD_WORK}",
    "stragglers": "to see which rank is late, record every rank with its calls of NCCL, RCCL, HCCL or MPI",
    "spread": "this input holds only totals; for steps, late ranks and the causes of slow calls, record a trace",
    "tree": "for a call tree, record a trace with the host's calls, and give it as a file",
    "counters": "for power, memory and the like, record counters, as with ROCPROFSYS_USE_PROCESS_SAMPLING=ON",
}
_VIEWS: tuple[Question, ...] = ("tree", "counters")


class ReportKeywords(ScanKeywords, total=False):
    percentiles: Annotated[str | float | Sequence[float] | None, OF_A_PROFILE["percentiles"]]
    link: Annotated[Path | None, OF_A_PROFILE["link"]]


def report(inputs: Inputs, given: Options, output: str | None = None, for_page: bool = False) -> ReportTable:
    """The first reading is the profile. It tells which questions are worth a second, which they then share."""
    if "counter" in given.selection.kind:
        raise UsageError("report looks at calls; for counters, use flatstat --kind counter")
    options = Options(ProfileKeywords, {}).having(**vars(given))

    more = ArgumentKeys(_watches_nothing), Coverage()
    first = profiled(
        inputs, outputs.adjusted(options, "html") if for_page else options, output, more=more, rereads_calls=True
    )
    has_calls = all(file.format.holds_spans and not file.found.saved for file in first.session.files)
    length = first.summary.accumulators[Coverage.name].length() if has_calls else 0
    spread = spreads.candidates(first.table, length)
    commands = CommandBuilder(inputs, first.session.files, options)
    inquiry = Inquiry(first, [each.row for each in spread], commands)
    with first.session:
        answers = _Answers(first, options, inquiry.samples, has_calls, commands)
    explained = list(zip(spread, inquiry.answer(answers.shared), strict=True))
    found = [
        *findings.of_steps(answers.steps, first.table, length, commands),
        *findings.of_stragglers(answers.stragglers, commands),
        *spreads.findings(first.table, explained, findings.is_never_idle(answers.steps), commands),
    ]
    found = [*findings.of_losses(first.table, commands), *sorted(found, key=lambda each: -(each.time or 0))]
    table = ReportTable(
        keys=Finding._fields[:3],
        columns=Finding._fields,
        rows=[each._asdict() for each in found],
        notices=first.table.notices + answers.notices(),
        title=first.table.title,
        selection=first.table.selection,
        input_paths=first.table.input_paths,
        length=length or None,
        profile=first.table,
        steps=answers.steps,
        stragglers=answers.stragglers,
        unanswered=answers.unanswered,
        explanations={each.row: explanation for each, explanation in explained},
    )
    return _with_views(table, first, inputs, options, output) if for_page else table


def _watches_nothing(name: str) -> bool:
    return False


class _Answers:
    """Those of the second reading."""

    def __init__(
        self,
        first: Profiled,
        options: Options,
        samples: Sequence[Accumulator],
        has_calls: bool,
        commands: CommandBuilder,
    ) -> None:
        table, session, selection = first.table, first.session, first.summary.query.selection
        pairs = {
            (row["name"], kind) for row, detail in zip(table.rows, table.details, strict=True) for kind in detail.kinds
        }
        has_work = has_calls and any(kind in DEVICE_KINDS for _, kind in pairs)
        communicates = any(is_communication(name, kind) or is_mpi_collective(name) for name, kind in pairs)
        has_ranks = len(first.summary.ranks) > 1
        of_steps: list[Accumulator] = [StepTimes(skip_first=options.skip_first or 0)] * has_work
        of_waits = [Collectives(), Coverage()] * (has_calls and communicates and has_ranks)
        is_apart = options.skip_first or options.start or options.end  # steps are chosen whole, and calls singly
        together = [*samples, *of_waits, *([] if is_apart else of_steps)]
        self.shared: Summary | None = session.run(query_of(selection, *together)) if together else None
        self.steps: StepTable | None = None
        self.stragglers: StragglerTable | None = None
        self.unanswered: dict[Question, str] = {key: text for key, text in _RECORD.items() if key not in _VIEWS}
        if has_calls:
            del self.unanswered["spread"]
        if has_work:
            own = self.shared
            if is_apart or not own:
                own = session.run(query_of(selection.without(["skip_first"]), *of_steps))
            notices = Notices()
            notices.entries = {
                topic: own.notices.entries[topic] for topic in own.notices.entries.keys() & {BACKLOG, BY_OWN_START}
            }
            self.steps = steps.table_of(own, options.percentiles, notices, heading(session, options), commands)
            del self.unanswered["steps"]
        if of_waits and self.shared:
            try:
                self.stragglers = stragglers.table_of(session, self.shared, options.having(by=("rank",)), Notices())
                del self.unanswered["stragglers"]
            except NoAnswerError as error:
                self.unanswered["stragglers"] = f"no rank can be called late: {error}"
        # A run on one device is not told to record its other ranks.
        is_missed = {"spread": True, "steps": has_calls, "stragglers": has_calls and (communicates or has_ranks)}
        self._missed = [text for question, text in self.unanswered.items() if is_missed.get(question)]

    def notices(self) -> tuple[Notice, ...]:
        own = (notice for table in (self.steps, self.stragglers) if table for notice in table.notices)
        return *own, *(Notice("unanswered", 1, text) for text in self._missed)


def _with_views(
    table: ReportTable, first: Profiled, inputs: Inputs, options: Options, output: str | None
) -> ReportTable:
    """Adds the call tree and the counters, which only a page shows."""

    def view(wanted: Options) -> FlatProfile | None:
        if any(file.held is not None and file.path for file in first.session.files):
            return None
        try:
            found = profile(inputs, wanted.having(link=None), output)
        except FlatstatError:  # as for a summary that was saved under other keys
            return None
        return found.for_people() if found.rows else None

    tree, counters = view(options.having(by=("path",))), None
    if any(notice.code == "counter_samples" for notice in table.notices):
        every_counter = options.selection.without(["include", "exclude", "category", "skip_first", "within"])
        counters = view(options.having(selection=every_counter.having(kind=("counter",))))
    unanswered = dict(table.unanswered)
    unanswered |= {key: _RECORD[key] for key, found in zip(_VIEWS, (tree, counters), strict=True) if found is None}
    return dataclasses.replace(table, tree=tree, counters=counters, unanswered=unanswered)
