"""Applies each kind of comparison in turn, the cheapest first, so that few files remain for the others."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from flatstat._formats.format import File, Identity
from flatstat._model.notices import Notices, Topic
from flatstat._session.duplicates.candidates import CandidateIndex, identify_files
from flatstat._session.duplicates.decision import Decision, NameTotals
from flatstat._session.duplicates.file_bytes import compare_bytes
from flatstat._session.progress import Meter, ProgressCallback, watched
from flatstat._session.tasks import needs_processes

_TOPICS = {
    "duplicate": Topic(
        "files_duplicate", "{n} {file repeats|files repeat} the calls of other inputs and {was|were} left out"
    ),
    "partial": Topic(
        "files_partly_duplicate", "{n} {file repeats|files repeat} some calls of other inputs, which count once"
    ),
    "other_pass": Topic(
        "files_other_passes", "{n} {file is|files are} of another counter pass of a workload and {was|were} left out"
    ),
    "undecided": Topic(
        "files_overlap",
        "{n} {file|files} may repeat calls of other inputs, but the content cannot decide, so all calls were "
        "counted; name only the files to read",
        lost=True,
    ),
}
_MIN_PARALLEL_BYTES = 8 << 20

Result = TypeVar("Result")


def resolve_duplicates(inputs: list[File], notices: Notices, worker_count: int, reads_counters: bool) -> list[File]:
    """Returns the inputs to read, in order. One that repeats only some calls of others has an `exclusion`."""
    files = {file.path: file for file in inputs if file.held is None}
    if len(files) < 2:
        return inputs
    identities = identify_files(list(files.values()))
    decided: dict[str, list[File]] = {outcome: [] for outcome in _TOPICS}

    def apply_decisions(decisions: Iterable[Decision]) -> None:
        for path, outcome, exclusion in list(decisions):
            decided[outcome].append(files[path])
            if outcome == "partial":
                files[path] = files[path]._replace(exclusion=exclusion)
            elif outcome != "undecided":
                del files[path]

    apply_decisions(compare_bytes(list(files.values()), identities))
    apply_decisions(_select_counter_passes(list(files.values()), identities, worker_count))
    if groups := CandidateIndex(list(files.values()), identities).find_groups():
        from flatstat._session.duplicates.calls import compare_calls

        jobs = [functools.partial(compare_calls, group, reads_counters) for group in groups]
        for decisions in _run_comparisons(jobs, [file for group in groups for file in group.files], worker_count):
            apply_decisions(decisions)
    if not all(file.format.holds_spans for file in files.values()):
        from flatstat._session.duplicates.totals import compare_totals

        apply_decisions(compare_totals(list(files.values()), functools.partial(_count_names, worker_count)))

    kept_names = {os.path.basename(file.name) for file in files.values()}
    for outcome, members in decided.items():
        members = [file for file in members if (file.path in files) == (outcome in ("partial", "undecided"))]
        # The directory is given where a file that is read has the same base name.
        names = {
            file.name if file.path not in files and name in kept_names else name
            for file in members
            for name in [os.path.basename(file.name)]
        }
        notices.add(_TOPICS[outcome], len({file.path for file in members}), *names)
    return [files.get(file.path, file) for file in inputs if file.held is not None or file.path in files]


def _select_counter_passes(files: list[File], identities: Mapping[str, Identity], worker_count: int) -> list[Decision]:
    """Each pass of a workload runs the same calls again, at other times, so only the preferred one is read."""
    passes = [(file, counter_pass) for file in files if (counter_pass := identities[file.path].counter_pass)]
    selected = {}
    for file, counter_pass in sorted(passes, key=lambda entry: entry[1].priority, reverse=True):
        if counter_pass.is_named:
            selected[counter_pass.group] = file, counter_pass.priority
    others = [
        (file, counter_pass)
        for file, counter_pass in passes
        if counter_pass.group in selected and counter_pass.priority != selected[counter_pass.group][1]
    ]
    unnamed = {
        file.path: (file, selected[counter_pass.group][0]) for file, counter_pass in others if not counter_pass.is_named
    }
    counts = _count_names(worker_count, [file for pair in unnamed.values() for file in pair]) if unnamed else {}

    def has_same_calls(file: File, other: File) -> bool:
        counts_by_name, other_counts = (
            {name: totals.calls for name, totals in counts[side.path].items()} for side in (file, other)
        )
        return bool(counts_by_name) and counts_by_name == other_counts

    return [
        Decision(file.path, "other_pass")
        for file, counter_pass in others
        if counter_pass.is_named or has_same_calls(*unnamed[file.path])
    ]


def _count_names(worker_count: int, files: Sequence[File]) -> dict[str, NameTotals]:
    from flatstat._session.duplicates.reading import read_name_totals

    distinct = list({file.path: file for file in files}.values())
    jobs = [functools.partial(read_name_totals, file) for file in distinct]
    return dict(_run_comparisons(jobs, distinct, worker_count))


def _run_comparisons(
    jobs: Sequence[Callable[[ProgressCallback], Result]], files: list[File], worker_count: int
) -> list[Result]:
    from flatstat._session.executor import run_jobs

    if not jobs:
        return []
    meter, size = watched.get() or Meter(), sum(file.size for file in files)
    meter.begin(size)
    if size < _MIN_PARALLEL_BYTES or not all(file.format.uses_workers for file in files):
        worker_count = 1
    use_processes = needs_processes(files, min(worker_count, len(jobs)))
    with contextlib.closing(run_jobs(jobs, worker_count, meter.advance, use_processes)) as results:
        return list(results)
