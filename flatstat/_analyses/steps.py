"""Where did each step's time go?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from flatstat._analyses.asking import OF_A_PROFILE, ask, heading, session_of
from flatstat._analyses.commands import CommandBuilder
from flatstat._analyses.options import Inputs, ScanKeywords
from flatstat._model.arrays import Ints
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Notices, Topic
from flatstat._model.options import Options
from flatstat._model.step_table import KEYS, TIMES, Bottleneck, SlowStep, StepTable, device_totals
from flatstat._model.table import ColumnRows
from flatstat._model.tracks import Rank, numbered
from flatstat._query.accumulators.step_times import StepTimes
from flatstat._query.stages.steps import BACKLOG
from flatstat._query.summary import Summary

RECORD_WORK = (
    "record the GPU's kernels and copies too, as with ProfilerActivity.CUDA in PyTorch, rocprofv3 --sys-trace "
    "or nsys profile -t cuda,nvtx"
)
_TOPICS = {
    "work in no step": Topic("outside_steps", "{n} device {call is|calls are} in no step, and so in no row"),
    "steps without rows": Topic("steps_without_rows", "{n} {step has|steps have} no chosen device work, and so no row"),
    "skipped steps": Topic("skipped_first", "--skip-first left out {n} {step|steps}"),
    "ranks without steps": Topic(
        "no_steps",
        "{n} {rank has|ranks have} no steps, so the whole recording counts as one; --step REGEX names the ranges "
        "that are steps",
    ),
}
NO_WORK = Topic("no_device_work", "{n} {rank has|ranks have} no chosen device work, and so no rows")
SAME_NUMBER = Topic("shared_ranks", "{n} {input has|inputs have} the rank of another, so rows repeat; give one run")
_NOTABLE = 0.2  # of the devices' time
_SLOWEST = 5
_MESSAGES = {
    "idle": "The host cannot keep up: the device is idle for {} of the time.",
    "exposed_comm": "Communication is exposed: for {} of the time the device communicates and does not compute.",
    "exposed_copy": "Copies are exposed: for {} of the time the device only copies.",
    "other": "For {} of the time the device runs other work than that of the step, or than was chosen.",
    "compute": "The device is busy: it computes for {} of the time.",
}


class StepsKeywords(ScanKeywords, total=False):
    percentiles: Annotated[str | float | Sequence[float] | None, OF_A_PROFILE["percentiles"]]


def steps(inputs: Inputs, options: Options, output: str | None = None) -> StepTable:
    notices = Notices()
    with session_of(inputs, options, notices, "steps", output) as session:
        whole_steps = options.having(selection=options.selection.without(["skip_first"]))
        summary = ask(session, whole_steps, notices, StepTimes(skip_first=options.skip_first or 0))
    about = heading(session, options)
    if not summary.accumulators[StepTimes.name].counts["recordings with work"]:
        chosen = f" with {' '.join(about['selection'])}" if options.start or options.end or options.within else ""
        error = FlatstatError(f"{about['title']}: there is no device work{chosen}; {RECORD_WORK}")
        error.notices = notices.finish()
        raise error
    return table_of(summary, options.percentiles, notices, about, CommandBuilder(inputs, session.files, options))


def table_of(
    summary: Summary, percentiles: tuple[float, ...], notices: Notices, about: dict[str, Any], commands: CommandBuilder
) -> StepTable:
    times: StepTimes = summary.accumulators[StepTimes.name]
    numbers = numbered(summary.ranks)
    if times.counts["work in no step"] == notices.entries.get(BACKLOG, (0,))[0]:  # that notice says it all
        del times.counts["work in no step"]
    for name, topic in _TOPICS.items():
        notices.add(topic, times.counts[name])
    notices.add(NO_WORK, len(numbers) - len(times.ranks))
    notices.add(SAME_NUMBER, len(times.ranks) - len({numbers[rank] for rank in times.ranks}))
    arrays = _columns(times, numbers)
    return StepTable(
        keys=KEYS,
        columns=tuple(arrays),
        rows=ColumnRows(arrays, dict.fromkeys(("step", "device"), tuple(times.labels))),
        notices=notices.finish(),
        percentiles=percentiles,
        bottlenecks=tuple(_bottlenecks(arrays)),
        slowest=_slowest([each._replace(rank=numbers[each.rank]) for each in times.slow]),
        commands=_format_commands(commands, times.counts["recordings with launches"] > 0, len(numbers) > 1),
        **about,
    )


def _format_commands(builder: CommandBuilder, has_launches: bool, has_ranks: bool) -> dict[str, str | None]:
    """By part, the command that shows more of it."""
    by = "name,launcher" if has_launches else None
    return {
        "idle": builder.format_command(metric="gap", by=by),
        "exposed_comm": builder.format_command("stragglers") if has_ranks else None,
        "exposed_copy": builder.format_command(kind="copy", by=by),
        "compute": builder.format_command(kind="kernel"),
    }


def _columns(times: StepTimes, numbers: Mapping[Rank, int]) -> dict[str, Ints]:
    """Moves the ranks' rows into one array. Each rank is let go as it is copied, so they are not held twice."""
    table, filled = np.empty((len(KEYS) + len(TIMES), sum(len(own.steps) for own in times.ranks.values())), np.int64), 0
    for rank in sorted(times.ranks, key=lambda rank: (numbers[rank], rank)):
        own = times.ranks.pop(rank)
        part = table[:, filled : (filled := filled + len(own.steps))]
        part[0], part[1], part[2], part[3:] = numbers[rank], own.steps, own.devices, own.times
    return dict(zip((*KEYS, *TIMES), table, strict=True))


def _bottlenecks(arrays: Mapping[str, Ints]) -> Iterator[Bottleneck]:
    """Each part that wastes a notable share of the devices' time. If none does, the device is busy."""
    totals = device_totals(arrays)
    if whole := sum(totals.values()):
        wasting = [part for part in totals if part != "compute" and totals[part] >= _NOTABLE * whole]
        for part in sorted(wasting, key=lambda part: -totals[part]) or ["compute"]:
            yield Bottleneck(part, totals[part] / whole, _MESSAGES[part].format(f"{totals[part] / whole:.0%}"))


def _slowest(candidates: list[SlowStep]) -> tuple[SlowStep, ...]:
    """A step that is slow on one rank makes the others wait. It is shown on the rank that waited least in it."""
    by_name: dict[str, list[SlowStep]] = defaultdict(list)
    for each in candidates:
        by_name[each.step].append(each)
    chosen = []
    for ranks in by_name.values():
        greatest = max(each.excess for each in ranks)
        alike = (each for each in ranks if 2 * each.excess >= greatest)
        chosen.append(min(alike, key=lambda each: (each.parts["exposed_comm"], -each.excess, each.rank)))
    return tuple(sorted(chosen, key=lambda each: (-each.excess, each.step))[:_SLOWEST])
