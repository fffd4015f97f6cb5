"""What a worker does: it takes tasks, and gives one summary."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flatstat._formats.format import File
from flatstat._model.batches import Batch, OutOfOrderError
from flatstat._query.grouping import accumulate
from flatstat._query.summary import Summary
from flatstat._session.progress import ProgressCallback, Tally
from flatstat._session.recording import Findings, Recording, Scan, UnreadableError, blaming

Task = list[Recording]  # what must be read by one worker: a piece of a recording, a whole one, or all of one rank

_SMALL_TASK = 1 << 20  # bytes
_BUNDLE = 128  # tasks
_MIN_THREADED_FILE_BYTES = 4 << 20
_MAX_THREADS = 4  # the Python work between native calls holds the GIL


class Outcome(NamedTuple):
    summary: Summary
    findings: list[tuple[int, Findings]]  # with the position of their recording


class _TooManyNamesError(Exception):
    """Which names survive in a bundle would depend on which files happen to be in it."""


def list_files(tasks: Iterable[Task]) -> list[File]:
    return [file for task in tasks for recording in task for file in recording.files]


def merged(outcomes: Iterable[Outcome]) -> Outcome:
    """Adds the others to the first."""
    others = iter(outcomes)
    summary, findings = next(others)
    for other in others:
        summary.merge(other.summary)
        findings += other.findings
    return Outcome(summary.close(), findings)


def summarise(tasks: list[Task], scan: Scan) -> Outcome:
    """Small tasks are read in bundles, because making and merging their rows costs more than reading their calls."""
    runs = itertools.groupby(tasks, _is_small)
    bundles = (bundle for is_small, run in runs for bundle in _pieces(list(run), _BUNDLE if is_small else 1))
    return merged(outcome for bundle in bundles for outcome in _read_bundle(bundle, scan))


def summarise_job(tasks: list[Task], scan: Scan, advance: ProgressCallback) -> Outcome:
    return summarise(tasks, scan._replace(advance=advance))


def needs_processes(files: list[File], worker_count: int) -> bool:
    """Whether `worker_count` threads would contend for the GIL while they read `files`."""
    is_native = all(file.format.releases_gil for file in files)
    mean_size = sum(file.size for file in files) / len(files)
    return not is_native or mean_size < _MIN_THREADED_FILE_BYTES or worker_count > _MAX_THREADS


def _is_small(task: Task) -> bool:
    files = list_files([task])
    return sum(file.size for file in files) <= _SMALL_TASK and not any(f.held or f.found.saved for f in files)


def _pieces(tasks: list[Task], size: int) -> Iterator[list[Task]]:
    return (tasks[first : first + size] for first in range(0, len(tasks), size))


def _read_bundle(bundle: list[Task], scan: Scan) -> Iterator[Outcome]:
    """Reads the tasks into one summary. If any of them needs special care, each is read on its own."""
    if len(bundle) > 1:
        tally = Tally(scan.advance)
        with contextlib.suppress(OutOfOrderError, UnreadableError, _TooManyNamesError):
            yield _ended(_read(list(itertools.chain(*bundle)), scan._replace(advance=tally)), bundle)
            return
        tally.undo()
    for task in bundle:
        yield _ended(merged(each.retrying(functools.partial(_read, [each]), scan) for each in task), [task])


def _ended(outcome: Outcome, tasks: list[Task]) -> Outcome:
    outcome.summary.end_ranks({recording.position: index for index, task in enumerate(tasks) for recording in task})
    return outcome


def _read(recordings: list[Recording], scan: Scan) -> Outcome:
    request = scan.request(recordings[0])

    def batches() -> Iterator[Batch]:
        for recording in recordings:
            yield from recording.batches(scan, request)
            if len(recordings) > 1 and request.vocabulary.is_full:
                raise _TooManyNamesError

    with blaming(recordings[0].readable() or recordings[0].files):
        summary = accumulate(batches(), scan.query, request.vocabulary, request.notices)
    summary.ranks = {rank: number for recording in recordings for rank, number in recording.ranks().items()}
    summary.notices, summary.workloads = request.notices, request.vocabulary.workloads
    return Outcome(summary, [(recording.position, recording.findings) for recording in recordings])
