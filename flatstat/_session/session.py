"""A session holds recordings, and runs queries on them: in this process, on this machine's cores or on Dask."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Self

from flatstat._formats.format import File
from flatstat._io.file_version import read_file_version
from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError, RunError, UsageError
from flatstat._model.notices import Notices, Topic
from flatstat._model.options import Options
from flatstat._model.tracks import Rank, numbered
from flatstat._native._core import return_freed_memory
from flatstat._query.grouping import SAMPLES
from flatstat._query.needs import Demand
from flatstat._query.query import Query
from flatstat._query.summary import Summary
from flatstat._session.assembly import assemble_recordings
from flatstat._session.discovery import discover_files
from flatstat._session.progress import Meter, watched
from flatstat._session.recording import UNREADABLE, Recording, Scan, UnreadableError
from flatstat._session.tasks import Outcome, Task, list_files, merged, needs_processes, summarise, summarise_job

ABANDONED = Topic(
    "abandoned_files", "{n} {file|files} of the same rank as an unreadable one may have been read only in part", True
)
_FILE_COST = 200_000  # opening a file and merging its rows takes about as long as reading so many bytes
_MIN_PARALLEL_BYTES = 8 << 20
_SHARES_PER_JOB = 4
_CLUSTER_SHARES = 1024


def open_session(
    inputs: Iterable[Any], options: Options, notices: Notices, output: str | None = None, needs_calls: bool = False
) -> "Session":
    """Discovers the inputs, as `discover_files` does. The session must be entered before it runs a query."""
    files, input_paths = discover_files(inputs, options, notices, output, needs_calls)
    return Session(files, input_paths, assemble_recordings(files, notices), options)


class Session(contextlib.ExitStack):
    def __init__(
        self, files: list[File], input_paths: tuple[str, ...], recordings: list[Recording], options: Options
    ) -> None:
        super().__init__()
        self.files, self.input_paths, self.recordings = files, input_paths, recordings
        self._keep_going, self._jobs = options.keep_going, getattr(options, "jobs", 1)
        self._scheduler, self._client = getattr(options, "scheduler", None), getattr(options, "client", None)
        self._has_results = False

    def keep_pipes(self) -> None:
        """Copies the pipes among the inputs to temporary files, for an analysis that takes several passes."""
        for recording in self.recordings:
            recording.keep_pipes()

    def __enter__(self) -> Self:
        if self._scheduler:
            from flatstat._session.cluster import connect_client

            self._client = self.enter_context(connect_client(self._scheduler))
        return self

    def run(self, query: Query, only: Collection[int] | None = None) -> Summary:
        """`only` has the positions of the recordings to read, unless all are."""
        meter, tasks = watched.get() or Meter(), self._tasks(query)
        tasks = [task for task in tasks if only is None or task[0].position in only]
        is_surveyed = all(recording.findings.extents for recording in self.recordings)
        size = sum(file.size for file in list_files(tasks))
        while True:
            meter.begin(size * (1 + (Demand.SURVEY in query.needs() and not is_surveyed)))
            try:
                summary, findings = self._summarise(tasks, Scan(query, self._keep_going, meter.advance), meter)
            except FlatstatError:
                if self._exclude_modified_files():  # a modification can look like damage
                    continue
                raise
            for position, learnt in findings:  # workers have learnt these about their own copies
                self.recordings[position].findings.update(learnt)
            if not self._exclude_modified_files():
                break
        self._has_results = True
        return_freed_memory()
        if not summary.ranks and UNREADABLE in summary.notices.entries:
            raise FlatstatError(f"no input could be read; for one, {summary.notices.entries[UNREADABLE][1][0]}")
        return summary

    def batches(self, query: Query, notices: Notices) -> Iterator[tuple[Batch, dict[Rank, int]]]:
        """The entries that the filters keep, with the numbers of their ranks. They are read in this process."""
        meter = watched.get() or Meter()
        meter.begin(sum(file.size for file in self.files) * (1 + (Demand.SURVEY in query.needs())))
        scan = Scan(query, self._keep_going, meter.advance)
        pieces = [piece for task in self._tasks(query) for piece in task]
        for piece in pieces if len(pieces) > 1 else ():
            piece.keep_pipes()
        numbers: dict[Rank, int] = {}
        for piece in pieces:
            self._exclude_modified_files([piece], may_exclude=True)
            for batch in _final_batches(piece, scan, notices):
                self._exclude_modified_files([piece], may_exclude=False)
                if not (ranks := piece.ranks()).keys() <= numbers.keys():
                    if None in ranks.values():  # it takes a free number, and only reading the others tells which are
                        for other in (other for other in pieces if other is not piece and not other.ranks()):
                            other.surveyed(scan)
                        ranks = {rank: number for each in pieces for rank, number in each.ranks().items()}
                    numbers |= numbered(ranks)
                yield batch, numbers

    def _exclude_modified_files(self, recordings: list[Recording] | None = None, may_exclude: bool = True) -> bool:
        """Marks the files that changed since discovery as unreadable, and returns whether there were any.

        Raises instead without --keep-going, or once a result has been built on the earlier content.
        """
        has_excluded = False
        for recording in recordings or self.recordings:
            for file in recording.readable():
                if path := next((path for path, version in file.versions if read_file_version(path) != version), None):
                    name = file.name if path == file.path else path
                    message = f"{name}: changed while it was being read; try again once it is complete"
                    if not (self._keep_going and may_exclude) or self._has_results:
                        raise RunError(message)
                    recording.findings.unreadable[file.name], has_excluded = message, True
        return has_excluded

    def _tasks(self, query: Query) -> list[Task]:
        needs = query.needs()
        if Demand.WHOLE_RECORDINGS not in needs:
            return [[piece] for recording in self.recordings for piece in recording.pieces()]
        tasks: dict[object, Task] = {}
        for recording in self.recordings:
            number = recording.files[0].found.rank if Demand.WHOLE_RANKS in needs else None
            tasks.setdefault(recording.position if number is None else ("rank", number), []).append(recording)
        return list(tasks.values())

    def _summarise(self, tasks: list[Task], scan: Scan, meter: Meter) -> Outcome:
        held = [file.name for file in self.files if file.held is not None]
        if self._client is not None:
            from flatstat._session import cluster

            if held:
                raise UsageError(f"{held[0]}: Dask's workers read only files")
            return cluster.run_partitions(_shares(tasks, _CLUSTER_SHARES), scan, self._client, meter)
        stays_here = held or not all(file.format.uses_workers for file in self.files)
        if self._jobs == 1 or len(tasks) == 1 or stays_here or sum(map(_cost, tasks)) < _MIN_PARALLEL_BYTES:
            return summarise(tasks, scan._replace(threads=self._jobs))
        from flatstat._session.executor import run_jobs

        shares = _shares(tasks, self._jobs * _SHARES_PER_JOB)
        scan = scan._replace(threads=max(1, self._jobs // len(shares)), advance=Meter().advance)
        jobs = [functools.partial(summarise_job, share, scan) for share in shares]
        use_processes = needs_processes(list_files(tasks), min(self._jobs, len(jobs)))
        with contextlib.closing(run_jobs(jobs, self._jobs, meter.advance, use_processes)) as outcomes:
            return merged(outcomes)


def _final_batches(recording: Recording, scan: Scan, notices: Notices) -> Iterator[Batch]:
    """A batch that is out cannot be taken back. So no file is started again, unless nothing is out yet."""
    has_yielded = False
    while not has_yielded:
        request = scan.request(recording)._replace(may_restart=False)
        try:
            for batch in recording.batches(scan, request):
                kept = request.vocabulary.kept(batch)
                request.notices.add(SAMPLES, int((request.vocabulary.kept(batch, or_sampled=True) & ~kept).sum()))
                if kept.any():
                    has_yielded = True
                    yield batch.take(kept)
            return notices.merge(request.notices)
        except UnreadableError as error:
            recording.leave_out(error, scan)
            if has_yielded:
                notices.add(UNREADABLE, 1, str(error))
                notices.add(ABANDONED, len(recording.readable()), *(file.name for file in recording.readable()))
    return None


def _cost(task: Task) -> int:
    return sum(file.size + _FILE_COST for recording in task for file in recording.files)


def _shares(tasks: list[Task], count: int) -> list[list[Task]]:
    """About `count` shares of like cost, the largest tasks first so that none is left running alone at the end."""
    goal, cost = sum(map(_cost, tasks)) / count, 0
    shares: list[list[Task]] = []
    for task in sorted(tasks, key=_cost, reverse=True):
        if not shares or cost + _cost(task) / 2 > goal:
            shares.append([])
            cost = 0
        shares[-1].append(task)
        cost += _cost(task)
    return shares
