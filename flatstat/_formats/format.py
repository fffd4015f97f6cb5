"""What a format is to the rest of flatstat, and a file whose format is known."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from flatstat._formats.producers import Producer
from flatstat._io.file_version import FileVersion
from flatstat._io.source import Source
from flatstat._model.batches import CORRELATION, Argument, Batch
from flatstat._model.errors import CompanionFileError
from flatstat._query.saved import Saved

if TYPE_CHECKING:
    from flatstat._formats.exclusion import Exclusion
    from flatstat._formats.reading import Reading

_EXTENSIONS = re.compile(
    r"(?<=.)(\.(gz|zst|proto|pb|pftrace|perfetto(-trace)?|pt|trace|tree|json|csv|db|sqlite3?|flatstat))+$",
    re.IGNORECASE,
)
_PRODUCTS = re.compile(r"^perfetto-trace-?|^rocpd-?(?=\d|$)|_results$")


class MemberFileError(CompanionFileError):
    """A file that is read through another one, as the events of an archive are through its anchor."""

    def __init__(self, message: str, whole: str) -> None:
        super().__init__(message)
        self.whole = whole  # the path of that other file


class Found(NamedTuple):
    """What a glance at a file tells."""

    rank: int | None = None  # if the file itself states it
    stem: str | None = None  # what the names of one recording's files have in common, if not what `stem_of` gives
    group: str | None = None  # the files of a recording that have the same group are read at once
    saved: Saved | None = None
    worker: Hashable = None  # the files of one folder that have the same worker are cycles of one recording
    cycle_id: str = ""  # differs between the cycles of a worker, which share no calls
    is_front_end: bool = False  # its process only serves the ranks, and is not one itself
    content: str = ""  # which of a recording's calls it has, where a producer splits them over several files
    guids: frozenset[str] = frozenset()  # the ids of its recordings that a glance shows, as `plain_guid` gives them
    is_named_by_rank: bool = True  # False if a bare number in its name is something else, such as a port
    member: Any = None  # which of the files that `Format.split` gave this is


class CounterPass(NamedTuple):
    """rocprofiler-compute runs a program once for each pass of counters, and each pass may leave files of its own."""

    group: Hashable  # equal for the files that hold the same calls of one workload
    priority: tuple[object, ...]  # equal within a pass; the pass that sorts first is read
    is_named: bool = True  # False if only the directory suggests a pass, so that the calls must confirm it


class Identity(NamedTuple):
    """What the name and directory of a file suggest about its recording. It only nominates files for a comparison."""

    export_keys: frozenset[Hashable] = frozenset()  # shared with the producer's other exports of the recording
    contents: frozenset[str] = frozenset()  # the types of calls that it holds; empty for any
    counter_pass: CounterPass | None = None
    process_name: str = ""  # where the producer names each file after its process


@dataclass(frozen=True, eq=False)
class Format:
    """All that is known about one format. Its functions are sent to workers, so none may be a lambda."""

    title: str  # for messages
    read: Callable[["Reading"], Iterator[Batch]]
    # None for another format. It raises `CompanionFileError` for a file of this producer that holds no calls.
    recognise: Callable[[Source], Found | None] | None = None
    detail: int = 0  # calls that several formats hold are read from the most detailed one
    producers: tuple[Producer, ...] = ()  # those whose categories its files may have
    ids: tuple[Argument, ...] = (CORRELATION,)  # the arguments of the form `id` that it can give
    # An `Identity` for each of these files of this format, from their names and directories.
    identify: Callable[[list["File"]], Iterable[Identity]] | None = None
    # Some of a file's pids and tids. Files that share one are candidates for duplicates.
    process_ids: Callable[[Source], set[int]] | None = None
    # The files that one file stands for, such as the members of an archive. Workers share them like any others.
    split: Callable[["File"], list["File"]] | None = None
    # The paths of the other files that `read` opens for this file. They are protected and watched like inputs.
    list_companions: Callable[["File"], Iterable[str]] | None = None
    names: str = ""  # a pattern for how its files' names end; such a file is damaged if it is not recognised
    holds_spans: bool = True  # False if it has only totals
    has_workloads: bool = False
    has_decimal_times: bool = False  # its times are decimal microseconds, which tools that rewrite it may round
    is_perfetto_input: bool = False  # --engine perfetto takes it over
    uses_workers: bool = True
    releases_gil: bool = False  # native code decodes it, so threads read several large files in parallel


class File(NamedTuple):
    name: str  # as the user gave it
    path: str  # absolute, since a worker may be in another folder; empty for an object
    format: Format
    found: Found = Found()
    size: int = 0
    is_named: bool = True  # the user named this very file, and not a folder or a glob
    held: Any = None  # what cannot be opened by its path: the `Source` of a pipe, or an object
    checksum: int = 0  # of the head of its content
    versions: tuple[tuple[str, FileVersion], ...] = ()  # of `path` and its companions, at discovery
    is_compressed: bool = False
    exclusion: "Exclusion | None" = None

    @property
    def stem(self) -> str:
        return stem_of(self.path) if self.found.stem is None else self.found.stem

    def open(self, advance: Callable[[int], None]) -> Source:
        return self.held or Source(self.path, advance, self.name)


def plain_guid(text: str) -> str:
    """One spelling for a guid, which has hyphens in a cell and underscores in the name of a table."""
    return re.sub(r"[\s_-]", "", text).lower()


def stem_of(path: str) -> str:
    """A file's name without its extensions and the words that producers add: `17` for perfetto-trace-17.proto.gz."""
    return _PRODUCTS.sub("", _EXTENSIONS.sub("", os.path.basename(path)))
