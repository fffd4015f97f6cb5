"""A recording: the data of one process or rank, in one file or several."""

import contextlib
import importlib
import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from flatstat._formats.format import File
from flatstat._formats.reading import Reading, Request
from flatstat._formats.shared.topics import TOPICS
from flatstat._model.batches import Batch, OutOfOrderError
from flatstat._model.errors import FlatstatError, RunError, UsageError
from flatstat._model.notices import Notices, Topic
from flatstat._model.tracks import Rank, StatedRanks
from flatstat._native._core import LimitError
from flatstat._query import saved, stages
from flatstat._query.needs import Demand, Need
from flatstat._query.query import Query
from flatstat._query.selecting import SelectingVocabulary
from flatstat._query.stages.context import Context, Extent, parts_of, survey
from flatstat._session.progress import Tally

if TYPE_CHECKING:
    from flatstat._formats.exclusion import Exclusion

UNREADABLE = Topic("unreadable_files", "{n} unreadable {file was|files were} left out", True)
Result = TypeVar("Result")


class UnreadableError(FlatstatError):
    """A file has failed. The other files can do without it."""

    def __init__(self, message: str, file: str = "") -> None:
        super().__init__(message)
        self.file = file


@contextlib.contextmanager
def blaming(files: Sequence[File]) -> Iterator[None]:
    """Makes sure that a failure names one of the files."""
    try:
        yield
    except (UsageError, RunError, UnreadableError):
        raise
    except (FlatstatError, LimitError) as error:
        if named := next((file.name for file in files if file.name in str(error)), None):
            raise UnreadableError(str(error), named) from error
        raise UnreadableError(f"{files[0].name}: {error}", files[0].name) from error


class Scan(NamedTuple):
    """A pass over recordings, for a query."""

    query: Query
    keep_going: bool
    advance: Callable[[int], None]  # is told how many more bytes have been read, or with a minus must be read again
    threads: int = 1

    def request(self, first: "Recording", needs: tuple[Need, ...] | None = None) -> Request:
        """Starts a new vocabulary. A saved summary has been through the stages, and some of the filters."""
        selection, needs = self.query.selection, self.query.needs() if needs is None else needs
        if header := first.files[0].found.saved:
            selection, needs = saved.pending(selection, header), (Demand.TRACKS,)
        vocabulary = SelectingVocabulary(selection, self.query.max_names)
        return Request(needs, vocabulary, Notices(), self.advance, self.threads, may_restart=True)


@dataclass
class Findings:
    """What scans have learnt about a recording, so that no later one has to find it out again."""

    is_unordered: bool = False
    unreadable: dict[str, str] = field(default_factory=dict)  # the error, by the name of the file
    ranks: dict[str, StatedRanks] = field(default_factory=dict)  # likewise
    extents: dict[str, list[Extent]] = field(default_factory=dict)  # by the selection, which decides the markers

    def update(self, other: "Findings") -> None:
        self.is_unordered |= other.is_unordered
        self.unreadable |= other.unreadable
        self.ranks |= other.ranks
        self.extents |= other.extents


@dataclass
class Recording:
    """Its files share a clock, and so a window and their first calls."""

    position: int
    files: list[File]
    findings: Findings = field(default_factory=Findings)
    first_rank: int | None = None  # among several runs: the number of its first rank, for the ranks that state none

    def pieces(self) -> list["Recording"]:
        """The recording in the smallest pieces that can be read apart. They share its findings."""
        groups: dict[object, list[File]] = {}
        for index, file in enumerate(self.files):
            groups.setdefault(index if file.found.group is None else file.found.group, []).append(file)
        return [Recording(self.position, files, self.findings, self.first_rank) for files in groups.values()]

    def readable(self) -> list[File]:
        return [file for file in self.files if file.name not in self.findings.unreadable]

    def ranks(self) -> StatedRanks:
        """The ranks of the files that have been read so far."""
        known = self.findings.ranks
        stated = [entry for file in self.readable() for entry in known.get(file.name, {}).items()]
        return dict(stated) | {rank: number for rank, number in stated if number is not None}

    def batches(self, scan: Scan, request: Request) -> Generator[Batch]:
        """Its batches, once they have been through the stages that the request needs."""
        totals = [file for file in self.readable() if not (file.format.holds_spans or file.found.saved)]
        for option, needs in scan.query.needs_by_option().items() if totals else ():
            if Demand.SPANS in needs:
                problem = f"holds totals by call path and no single calls, which {option} needs"
                raise UnreadableError(f"{totals[0].name}: {problem}", totals[0].name)
        extents = self.surveyed(scan) if Demand.SURVEY in request.needs else []
        context = Context(request.vocabulary, request.notices, extents, request.needs, request.threads)
        with contextlib.ExitStack() as stack, blaming(self.readable() or self.files):
            batches = stack.enter_context(contextlib.closing(self._read(request)))
            for stage in filter(request.needs.__contains__, stages.ORDER):
                run = importlib.import_module(f"{stages.__name__}.{stage.module}").run
                batches = stack.enter_context(contextlib.closing(run(batches, context)))
            try:
                for batch in batches:
                    request.advance(0)  # raises if the job has been cancelled
                    yield batch
            except OutOfOrderError:  # of a format or a stage; in a bundle, nobody else can tell whose it is
                self.findings.is_unordered = True
                raise
        for file in self.files:
            if error := self.findings.unreadable.get(file.name):
                request.notices.add(UNREADABLE, 1, error)

    def surveyed(self, scan: Scan) -> list[Extent]:
        """The extent of each of its ranks. The first call reads the recording, and so learns its ranks too."""
        needs = (Demand.TRACKS, *{Demand.WORKLOADS_APART}.intersection(scan.query.needs()))

        def attempt(scan: Scan) -> list[Extent]:
            with contextlib.closing(self._read(scan.request(self, needs))) as batches:
                return survey(batches)

        key = str((scan.query.selection.described(), [file.name for file in self.files]))
        if key not in self.findings.extents:
            self.keep_pipes()
            self.findings.extents[key] = self.retrying(attempt, scan)
        return self.findings.extents[key]

    def keep_pipes(self) -> None:
        for file in self.readable():
            if file.held is not None and file.path:
                with blaming([file]):
                    file.held.keep()

    def retrying(self, attempt: Callable[[Scan], Result], scan: Scan) -> Result:
        """Starts again if a file turns out not to be in time order, or fails and may be left out."""
        while True:
            tally = Tally(scan.advance)
            try:
                return attempt(scan._replace(advance=tally))
            except OutOfOrderError:
                self.findings.is_unordered = True
                tally.undo()
            except UnreadableError as error:
                self.leave_out(error, scan)
                tally.undo()

    def leave_out(self, error: UnreadableError, scan: Scan) -> None:
        if not scan.keep_going or error.file in self.findings.unreadable:
            raise error
        self.findings.unreadable[error.file] = str(error)

    def _read(self, request: Request) -> Generator[Batch]:
        request = request._replace(may_restart=request.may_restart and not self.findings.is_unordered)
        for files in filter(None, (piece.readable() for piece in self.pieces())):
            exclusions = {file.name: file.exclusion for file in files if file.exclusion}
            needs = (*request.needs, Demand.TRACKS) if exclusions else request.needs
            reading = Reading(files, self.position, request._replace(needs=needs))
            used_parts: set[int] | None = set() if exclusions else None  # a rank that is excluded whole does not exist
            with blaming(files):
                for batch in files[0].format.read(reading):
                    if used_parts is not None:
                        batch = _apply_exclusions(batch, exclusions)
                        used_parts.update(np.unique(parts_of(batch)).tolist())
                    self._note_ranks(reading, used_parts)
                    if used_parts is None or len(batch):
                        yield batch
            self._note_ranks(reading, used_parts)
            reading.note(TOPICS["truncated"], bool(files[0].path) and reading.source.cut_short)

    def _note_ranks(self, reading: Reading, used_parts: set[int] | None) -> None:
        """A lone rank without a number takes that of its file. Several go by their position."""
        numbers: Mapping[int, int | None] = reading.numbers or dict.fromkeys(range(reading.parts))
        if numbers == {0: None}:
            numbers = {0: reading.files[0].found.rank}
        elif self.first_rank is not None and set(numbers.values()) == {None}:
            numbers = dict(zip(numbers, itertools.count(self.first_rank)))
        parts = numbers.keys() if used_parts is None else numbers.keys() & used_parts
        ranks = {Rank(self.position, part): numbers[part] for part in parts}
        self.findings.ranks |= dict.fromkeys((file.name for file in reading.files), ranks)


def _apply_exclusions(batch: Batch, exclusions: Mapping[str, "Exclusion"]) -> Batch:
    """Drops the calls that other inputs hold. `exclusions` is by the name of the file."""
    file_ids, ids_by_name = batch.track_ids("file"), batch.vocabulary.track_groups("file")[1]
    is_excluded = np.zeros(len(batch), np.bool_)
    for name, exclusion in exclusions.items():
        if len(indices := np.flatnonzero(file_ids == ids_by_name.get(name, -1))):
            is_excluded[indices] = exclusion.find_excluded(batch.take(indices))
    return batch.only(~is_excluded)
