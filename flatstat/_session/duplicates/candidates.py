"""Nominates, without reading their calls, the files that may share calls. The ranks of one run are not."""

import contextlib
import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, cast

from flatstat._formats.format import File, Identity, stem_of
from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError
from flatstat._session.assembly import MIN_PROCESS_ID, parse_rank_label

_MAX_HOLDERS = 32  # a token that more files have, such as the pid of GPU 0, identifies nothing
_MAX_WILDCARDS = 8  # files that are compared with any number of others
_MAX_EXCERPTS = 3  # more files of a series with one pid are ranks in containers
_MIN_DISTINCTIVE_PID = 300  # Linux reserves smaller ones, which the ranks in containers and their streams share
_MERGE_WORDS = re.compile(r"(?i)(?<![a-z])(merged?|combined|joined|concat(enated)?|all$|all.?ranks)(?![a-z])")
_COPY_WORDS = re.compile(r"\(\d+\)|(?<![a-z])(copy|backup|bak|old|orig)(?![a-z])|~$", re.IGNORECASE)


class CandidateGroup(NamedTuple):
    """Files that are connected by nominations. The mappings are by path."""

    files: list[File]
    candidates: Mapping[str, set[str]]  # symmetric
    exports: Mapping[str, set[str]]  # those candidates whose names suggest an export of the same recording
    series: Mapping[str, Hashable]


def identify_files(files: list[File]) -> dict[str, Identity]:
    identities = dict.fromkeys((file.path for file in files), Identity())
    for format in {file.format for file in files}:
        if format.identify:
            members = [file for file in files if file.format is format]
            identities.update(zip((file.path for file in members), format.identify(members), strict=True))
    return identities


def get_series(file: File) -> Hashable:
    """Equal for files whose paths differ only in numbers and single letters, as those of ranks and cycles do."""
    return file.format, _mask_numbers(file.path)


def is_same_series(file: File, other: File) -> bool:
    """Also true for base names that differ only in numbers, whatever their directories are called."""
    if get_series(file) == get_series(other):
        return True
    names = {os.path.basename(file.path), os.path.basename(other.path)}
    return len(set(map(_mask_numbers, names))) < len(names)


@functools.lru_cache(64)
def _mask_numbers(path: str) -> str:
    return re.sub(r"\d+|(?<![A-Za-z])[A-Za-z](?![A-Za-z])", "#", path)


def get_preference(file: File) -> tuple[object, ...]:
    """A sort key that puts the profiler's own file before its copies."""
    is_compressed = file.path.endswith((".gz", ".zst"))
    return not file.is_named, file.path.count(os.sep), len(_COPY_WORDS.findall(file.path)), is_compressed, file.path


def get_stated_rank(file: File) -> int | None:
    return parse_rank_label(file.path) if file.found.rank is None else file.found.rank


def _read_process_ids(file: File) -> set[int]:
    """The pids and tids in the head of `file`. The numbers of devices and streams count only if there are no others."""
    numbers: set[int] = set()
    with contextlib.suppress(FlatstatError):  # an unreadable file is reported when its calls are read
        numbers = file.format.process_ids(Source(file.path)) if file.format.process_ids else numbers
    return {number for number in numbers if number >= MIN_PROCESS_ID} or numbers


class CandidateIndex:
    """Two files are candidates if they have a token in common, and nothing shows them to be distinct."""

    def __init__(self, files: list[File], identities: Mapping[str, Identity]) -> None:
        self._files = {file.path: file for file in files if file.format.holds_spans}
        self._identities = identities
        self._series = {path: get_series(file) for path, file in self._files.items()}
        self._members: dict[Hashable, list[str]] = defaultdict(list)
        for path, series in self._series.items():
            self._members[series].append(path)
        self._process_ids: dict[str, set[int]] = {}
        self._candidates: dict[str, set[str]] = defaultdict(set)
        self._exports: dict[str, set[str]] = defaultdict(set)

    def find_groups(self) -> list[CandidateGroup]:
        if len(self._members) > 1 or len(self._files) <= _MAX_HOLDERS:
            self._process_ids = {path: _read_process_ids(file) for path, file in self._files.items()}
        holders: dict[tuple[Hashable, ...], list[str]] = defaultdict(list)
        for path, file in self._files.items():
            for token in self._list_tokens(file):
                holders[token].append(path)
        for token, paths in holders.items():
            is_weak = token[0] == "process" and (
                cast(int, token[1]) < _MIN_DISTINCTIVE_PID or len(paths) > _MAX_EXCERPTS
            )
            for path, other in itertools.product(self._select_wildcards(paths), paths):
                self._nominate(path, other, "any" if is_weak else token[0])
        if len(self._members) > 1:
            for path, other in itertools.product(self._select_wildcards(list(self._files)), self._files):
                if self._has_incomparable_pids(path, other):
                    self._nominate(path, other, "any")
            merges = [path for path in self._files if self._is_alone(path) and _MERGE_WORDS.search(stem_of(path))]
            for path, other in itertools.product(merges if len(merges) <= _MAX_WILDCARDS else (), self._files):
                self._nominate(path, other, "merge")
        return list(self._connect_groups())

    def _list_tokens(self, file: File) -> Iterator[tuple[Hashable, ...]]:
        yield from (("guid", guid) for guid in file.found.guids)
        yield from (("export", key) for key in self._identities[file.path].export_keys)
        yield "export", os.path.dirname(file.path), file.stem
        if (rank := get_stated_rank(file)) is not None:
            yield "rank", rank
        yield from (("process", number) for number in self._process_ids.get(file.path, ()))

    def _is_alone(self, path: str) -> bool:
        return len(self._members[self._series[path]]) == 1

    def _select_wildcards(self, paths: list[str]) -> list[str]:
        """Those of `paths` that may each be compared with all, without a quadratic number of comparisons."""
        if len(paths) <= _MAX_HOLDERS:
            return paths
        alone = list(filter(self._is_alone, paths))
        return alone if len(alone) <= _MAX_WILDCARDS else []

    def _has_incomparable_pids(self, path: str, other_path: str) -> bool:
        """A conversion numbers the processes anew, and the head of an excerpt may name only devices, or nothing."""
        ids, other_ids = self._process_ids[path], self._process_ids[other_path]
        if self._files[path].format is not self._files[other_path].format or not (ids and other_ids):
            return True
        return (max(ids) < MIN_PROCESS_ID) != (max(other_ids) < MIN_PROCESS_ID)

    def _nominate(self, path: str, other_path: str, reason: Hashable) -> None:
        """`reason` is the type of the shared token, or "merge", or "any", which does not hold within a series."""
        file, other = self._files[path], self._files[other_path]
        if path == other_path or self._are_distinct(file, other, trusts_ranks=reason != "merge"):
            return
        if is_same_series(file, other):
            is_cycle = file.found.cycle_id != other.found.cycle_id or (file.found.worker and file.stem != other.stem)
            is_equal = (file.checksum, file.size) == (other.checksum, other.size)  # the bytes have decided these
            if is_cycle or reason == "any" or (reason == "process" and is_equal):
                return
        for one, two in (path, other_path), (other_path, path):
            self._candidates[one].add(two)
            own_ids, other_ids = self._process_ids.get(one), self._process_ids.get(two)
            if reason == "export" and not (own_ids and other_ids and own_ids.isdisjoint(other_ids)):
                self._exports[one].add(two)

    def _are_distinct(self, file: File, other: File, trusts_ranks: bool) -> bool:
        """The head of a merge states only the first of its ranks."""
        contents, other_contents = (self._identities[side.path].contents for side in (file, other))
        if contents and other_contents and contents.isdisjoint(other_contents):
            return True
        if file.found.guids and other.found.guids:
            return file.found.guids.isdisjoint(other.found.guids)
        ranks = {get_stated_rank(file), get_stated_rank(other)}
        return trusts_ranks and None not in ranks and len(ranks) > 1

    def _connect_groups(self) -> Iterator[CandidateGroup]:
        """A file outside any series may be a merge of a whole series, so the rest of that joins its group."""
        pending = dict.fromkeys(self._candidates)
        while pending:
            paths, frontier, joined_series = set[str](), [next(iter(pending))], set[Hashable]()
            while frontier:
                if (path := frontier.pop()) not in paths:
                    paths.add(path)
                    pending.pop(path, None)
                    frontier += self._candidates[path]
                    for other in self._candidates[path]:
                        series, other_series = self._series[path], self._series[other]
                        for lone, full in (series, other_series), (other_series, series):
                            if len(self._members[lone]) == 1 and full not in joined_series:
                                joined_series.add(full)
                                frontier += self._members[full]
            yield CandidateGroup(
                [self._files[path] for path in sorted(paths)],
                {path: self._candidates[path] for path in paths},
                {path: self._exports[path] for path in paths},
                {path: self._series[path] for path in paths},
            )
