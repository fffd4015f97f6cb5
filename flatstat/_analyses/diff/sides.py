"""Reads the runs of both sides of a comparison, and compares them."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from flatstat._analyses.diff import advice, likeness
from flatstat._analyses.options import CompareKeywords, Inputs, parse
from flatstat._analyses.profile import profile
from flatstat._model.comparison import FlatComparison, Gate
from flatstat._model.errors import UsageError
from flatstat._model.notices import Topic
from flatstat._model.options import Options
from flatstat._model.profile import FlatProfile
from flatstat._session.discovery import list_runs, natural_key
from flatstat._stats.runs import ADDITIVE, MOMENTS

UNUSED_KEYWORDS = ("sort", "estimate", "imbalance", "slowest", "link", "db_metric", "budget")  # of a profile
EARLIER_RUNS = Topic("earlier_runs", "--last left out {n} earlier base {run|runs}")
# The other keywords affect reading.
_OF_THE_RESULT = (
    "percentiles",
    "unit",
    "top",
    "fail_on",
    "fail_unsure",
    "pool",
    "allow_loss",
    "last",
    "base_workload",
    "new_workload",
)


def compare(base: Inputs, new: Inputs, keywords: Mapping[str, Any]) -> FlatComparison:
    """A run that is a finished profile is taken as it is, and the others are grouped and measured like it."""
    from flatstat._analyses.diff import assemble, gates

    given = {name: value for name, value in keywords.items() if not (isinstance(value, tuple | None) and not value)}
    if unused := [name for name in UNUSED_KEYWORDS if given.get(name)]:
        raise UsageError(f"{unused[0]} does not apply to a comparison")
    options = parse(CompareKeywords, keywords, "compare")
    limits = gates.parse(options.fail_on)
    earlier, latest = _split(_runs(base, "base"), options)
    sides = latest, _runs(new, "new")
    finished = [run for side in sides for run in side if isinstance(run, FlatProfile)]
    for_reading = [name for name, value in given.items() if name not in _OF_THE_RESULT and value]
    if options.names != "base" and all(run.pools_steps == options.selection.pools_steps for run in finished):
        for_reading = [name for name in for_reading if name != "names"]
    if for_reading and len(finished) == len(sides[0]) + len(sides[1]):
        raise UsageError(f"{for_reading[0]} cannot change a finished Profile; give it to flatstat.profile")
    if finished:
        model = finished[0]
        given = {"by": model.keys, "metric": model.metric, "percentiles": model.percentiles, "unit": model.unit} | given
        given.setdefault("names", None if model.pools_steps else "full")
    options = parse(CompareKeywords, given, "compare")
    if "counter" in options.selection.kind:  # a counter's distribution is coarser than its sketch
        gated = {float(gate.statistic[1:]) for gate in limits if gate.statistic not in MOMENTS}
        given["percentiles"] = sorted({*options.percentiles, *gated})
    workloads = options.base_workload, options.new_workload
    before, after = (
        [_profile(run, given, workload) for run in side] for side, workload in zip(sides, workloads, strict=True)
    )
    # The key `component` joins only the runs that have several, such as those with timemory's counters beside a trace.
    if keys := next((run.keys for run in (*before, *after) if "component" in run.keys), None):
        for side, workload, profiles in zip(sides, workloads, (before, after), strict=True):
            for index in (index for index, run in enumerate(profiles) if "component" not in run.keys):
                profiles[index] = _profile(side[index], given | {"by": keys}, workload)
    if not options.pool:
        if options.last and not earlier:
            _check_last(before, after, options.last)
        _check_sums(limits, list(zip(sides[0], before, strict=True)), list(zip(sides[1], after, strict=True)), keywords)
    shown = {"percentiles": options.percentiles, "unit": options.unit, "top": options.top}
    result = assemble.comparison(
        before, after, limits, fail_unsure=options.fail_unsure, allowed_losses=options.allow_loss, **shown
    )
    notices = [EARLIER_RUNS.notice(len(earlier))] if earlier else []
    unread = (os.fspath(run).removeprefix("@") for run in earlier if isinstance(run, str | os.PathLike))
    return dataclasses.replace(result, notices=(*result.notices, *notices), input_paths=(*result.input_paths, *unread))


def _check_sums(limits: Sequence[Gate], base: advice.Side, new: advice.Side, keywords: Mapping[str, Any]) -> None:
    """Refuses a gate on a sum if one run adds up more recordings or ranks than another. A list pools on purpose."""
    runs = likeness.labelled([run for _, run in base], [run for _, run in new])
    lists = (label for label, (given, _) in zip(runs, (*base, *new), strict=True) if isinstance(given, list | tuple))
    gate = next((gate for gate in limits if gate.statistic in ADDITIVE), None)
    if gate and (pair := likeness.unequal(runs, frozenset(lists))):
        problem = f"{likeness.contrast(runs, *pair)}, so {gate} would compare unlike sums"
        raise UsageError(f"{problem}. {advice.format_advice(base, new, keywords)}")


def _split(runs: list[Any], options: Options) -> tuple[list[Any], list[Any]]:
    """The runs that --last leaves out, and those that it keeps. Night 9 comes before night 10."""
    if not options.last:
        return [], runs
    if len(runs) == 1 and isinstance(runs[0], str) and re.search(r"[*?[]", runs[0]) and not os.path.exists(runs[0]):
        raise UsageError("--last chooses among repeated runs, and a quoted glob is one run; give it to --base unquoted")
    if all(isinstance(run, str | os.PathLike) for run in runs):
        paths, runs = sorted(map(os.fspath, runs), key=natural_key), []
        for path in paths:
            inner_runs = list_runs(path, options) if len(paths) == 1 and os.path.isdir(path) else []
            runs += [files[0] if len(files) == 1 else files for files in inner_runs] if len(inner_runs) > 1 else [path]
    return runs[: -options.last], runs[-options.last :]


def _check_last(base: Sequence[FlatProfile], new: Sequence[FlatProfile], last: int) -> None:
    """Refuses a base that pools more recordings than the new side, since --last cannot tell its runs apart."""
    runs = likeness.labelled(base, new)
    if len(base) == 1 and (pair := likeness.unequal(runs)) and runs[pair[0]] is base[0]:
        remedy = "give each run to --base, as in --base nights/*, or add --pool"
        raise UsageError(f"--last {last} finds one run in the base, but {likeness.contrast(runs, *pair)}; {remedy}")


def _runs(side: Inputs, label: str) -> list[Any]:
    runs = list(side) if isinstance(side, list | tuple) else [side]
    if not runs:
        raise UsageError(f"the {label} side has no runs")
    seen = set()
    for run in runs:
        identity = os.path.realpath(run) if isinstance(run, str | os.PathLike) else id(run)
        if identity in seen:  # it would agree with itself, and make the spread between runs look small
            name = run.title if isinstance(run, FlatProfile) else run
            raise UsageError(f"the {label} side has one run twice: {name}")
        seen.add(identity)
    return runs


def _profile(run: Inputs, given: dict[str, Any], workload: tuple[str, ...]) -> FlatProfile:
    if isinstance(run, FlatProfile):
        if workload:
            raise UsageError("a workload cannot be chosen from a finished Profile")
        return run
    own = given | {"top": None, "workload": workload or given.get("workload")}
    result = profile(run, parse(CompareKeywords, own, "compare"))
    return dataclasses.replace(result, title=f"{result.title} ({', '.join(workload)})") if workload else result
