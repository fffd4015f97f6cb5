"""Groups files into recordings, and decides which run and rank each recording belongs to."""

import contextlib
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable

from flatstat._formats.format import File
from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Notices, Topic
from flatstat._session.recording import Recording

FRONT_ENDS = Topic(
    "front_ends", "{n} {file is|files are} of a front end, which is no rank, and {counts|count} with the first worker"
)
POOLED_RUNS = Topic("pooled_runs", "{n} runs are pooled, rank by rank; name one of them, or compare them with diff")

MIN_PROCESS_ID = 16  # smaller numbers are those of devices, streams and ranks
_DATE = r"(?<!\d)(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])(?!\d)"
_TIME_OF_DAY = r"(?:[-_T /][0-2]\d(?:[-_.:][0-5]\d){1,2}(?!\d)|[-_T ][0-2]\d[0-5]\d[0-5]\d(?!\d))?"
_STAMP = re.compile(_DATE + _TIME_OF_DAY)
_RUN_DIRECTORY = re.compile(r"\d{4}-\d\d-\d\d(_\d\d\.\d\d(\.\d\d)?)?")  # with the time, as omnitrace names it
_RUN_NUMBER = re.compile(r"(?i)(?<![a-z])(night(ly)?|day|week|build|run|trial|version|commit|v)[-_.]?\d+")


def assemble_recordings(files: list[File], notices: Notices) -> list[Recording]:
    """Files are one recording if they lie in one directory and state the same rank, or else the same worker or stem."""
    front_ends = _find_front_ends(files)
    notices.add(FRONT_ENDS, len(front_ends), *(os.path.basename(files[index].name) for index in front_ends))
    leaders, runs = _find_leaders(files) | front_ends, find_runs(files)
    name_ranks = _parse_name_ranks([file for index, file in enumerate(files) if index not in leaders], runs)
    groups: dict[Hashable, list[File]] = {}
    keys: dict[int, Hashable] = {}
    for index, file in enumerate(files):
        if index not in leaders:
            # PyTorch writes a file for each cycle that it records, and each states its rank.
            owner = (file.format, file.found.worker or file.stem) if file.found.rank is None else file.found.rank
            is_alone = file.found.saved or file.held is not None
            keys[index] = index if is_alone else (os.path.dirname(file.path), runs[file.path], owner)
            groups.setdefault(keys[index], []).append(_with_rank(file, name_ranks.get(file.path, file.found.rank)))
    for index, leader in leaders.items():
        while leader in leaders:
            leader = leaders[leader]
        group = groups[keys[leader]]
        group.append(_with_rank(files[index], group[0].found.rank))
    recordings = [Recording(position, group) for position, group in enumerate(groups.values())]
    _number_runs(recordings, runs, name_ranks, notices)
    return recordings


def parse_rank_label(path: str) -> int | None:
    """The number after `rank` in the name of the file, or else in that of its directory."""
    directory, name = os.path.split(path)
    matches = (
        re.search(r"(?i)(?<![a-z])rank[-_.=]?([0-9]{1,7})(?![0-9])", component)
        for component in (name, os.path.basename(directory))
    )
    return next((int(match[1]) for match in matches if match), None)


def find_runs(files: list[File]) -> dict[str, str]:
    """By path, a text that stands for the run of each file. It is empty where no name tells the run from others."""
    days: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for file in files:
        days[_get_day(file)].append((" ".join(match[0] for match in _STAMP.finditer(file.path)), file.path))
    runs = {}
    for day, entries in days.items():
        # The ranks of a run may start seconds apart, so another time is another run only once a name recurs.
        run, names = day, dict[str, str]()
        for stamp, path in sorted(entries):
            if names.setdefault(name := _STAMP.sub("", path), path) != path:
                run, names = f"{day}/{stamp}", {name: path}
            runs[path] = run
    return runs


def _get_day(file: File) -> str:
    if file.found.saved:
        return file.path
    directory = os.path.dirname(file.path)
    while os.path.basename(directory):
        if _RUN_DIRECTORY.fullmatch(os.path.basename(directory)):
            return directory
        directory = os.path.dirname(directory)
    return " ".join(match[0] for match in re.finditer(_DATE, file.path))


def _with_rank(file: File, rank: int | None) -> File:
    return file if rank == file.found.rank else file._replace(found=file.found._replace(rank=rank))


def _find_leaders(files: list[File]) -> dict[int, int]:
    """Maps the index of each file that supplements another file's recording to the index of that file."""
    indices = {file.path: index for index, file in enumerate(files)}
    traces = {
        (os.path.dirname(file.path), file.stem): index for index, file in enumerate(files) if file.format.holds_spans
    }
    leaders = {}
    for index, file in enumerate(files):
        if file.exclusion and file.exclusion.holder_path in indices:
            leaders[index] = indices[file.exclusion.holder_path]
        elif (
            not (file.format.holds_spans or file.found.saved)
            and (key := (os.path.dirname(file.path), file.stem)) in traces
        ):
            leaders[index] = traces[key]  # timemory's counters of a traced process
    return leaders


def _find_front_ends(files: list[File]) -> dict[int, int]:
    """Maps the index of each front end to that of the first worker in its directory, or else in any."""
    first_workers: dict[Hashable, int] = {}
    front_ends = {index: file for index, file in enumerate(files) if file.found.is_front_end}
    for index, file in enumerate(files if front_ends else ()):
        if not file.found.is_front_end and not file.exclusion:
            first_workers.setdefault(file.format, index)
            first_workers.setdefault((file.format, os.path.dirname(file.path)), index)
    return {
        index: first_workers.get((file.format, os.path.dirname(file.path)), first_workers[file.format])
        for index, file in front_ends.items()
        if file.format in first_workers
    }


def _parse_name_ranks(files: list[File], runs: dict[str, str]) -> dict[str, int]:
    """By path, the rank in the name of each file that states none."""
    files = [file for file in files if file.found.rank is None and file.held is None]
    ranks = {file.path: rank for file in files if (rank := parse_rank_label(file.path)) is not None}
    directories: dict[tuple[str, str], set[str]] = defaultdict(set)
    siblings: dict[Hashable, dict[str, tuple[str, int]]] = defaultdict(dict)
    for file in files:
        if re.match(r"\d+_", os.path.basename(file.path)):
            directories[runs[file.path], file.stem].add(os.path.dirname(file.path))
    for file in files:
        # rocprofv3 names files by pid, in a directory for each host, and two hosts may use one pid.
        is_shared_pid = len(directories.get((runs[file.path], file.stem), ())) > 1
        if file.path not in ranks and file.found.is_named_by_rank and not is_shared_pid:
            stem = _STAMP.sub("_", file.stem)
            stem = _RUN_NUMBER.sub("_", stem) if file.found.saved else stem
            if match := re.search(r"(?<![0-9])([0-9]{1,7})$", stem) or re.match(r"([0-9]{1,7})[-_]", stem):
                siblings[os.path.dirname(file.path), file.format][file.path] = stem, int(match[1])
    for members in siblings.values():
        stems, numbers = (set(column) for column in zip(*members.values(), strict=True))
        if len(stems) == 1 or len(numbers) > 1:  # outside Open MPI, Kokkos ends the name of every process with 0
            ranks |= {path: number for path, (_, number) in members.items()}
    return ranks


def _number_runs(
    recordings: list[Recording], file_runs: dict[str, str], name_ranks: dict[str, int], notices: Notices
) -> None:
    """Numbers the ranks of each run from 0 where several runs are read, so that runs never pass for ranks."""
    runs: dict[str, list[Recording]] = defaultdict(list)
    for recording in recordings:
        file = recording.files[0]
        is_part = file.found.saved and file.path in name_ranks and None in file.found.saved.ranks  # of a job array
        runs["" if is_part else file_runs[file.path]].append(recording)
    if len(runs) < 2:
        return
    uses = Counter(name_ranks.get(recording.files[0].path) for recording in recordings)
    runs_by_rank: dict[int | None, set[str]] = defaultdict(set)
    for run, members in runs.items():
        for recording in members:
            number = name_ranks.get(recording.files[0].path)
            if (
                number is not None
                and number >= len(recordings)
                and uses[number] == 1
                and _is_process_id(recording, number)
            ):
                recording.files = [_with_rank(file, None) for file in recording.files]
        taken = {recording.files[0].found.rank for recording in members}
        free = (number for number in itertools.count() if number not in taken)
        for recording in members:
            found = recording.files[0].found
            if found.rank is None:
                recording.first_rank = next(free)
                recording.files = [_with_rank(file, recording.first_rank) for file in recording.files]
            stated: list[int | None] = [rank for rank in found.saved.ranks if rank is not None] if found.saved else []
            for rank in stated or [recording.files[0].found.rank]:
                runs_by_rank[rank].add(run)
    pooled = {run for sharing in runs_by_rank.values() if len(sharing) > 1 for run in sharing}
    notices.add(POOLED_RUNS, len(pooled), *filter(None, map(os.path.basename, pooled)))


def _is_process_id(recording: Recording, number: int) -> bool:
    """Whether `number`, from the name of the recording, is its pid. It is assumed to be if the head names no pids."""
    file, process_ids = recording.files[0], set[int]()
    with contextlib.suppress(FlatstatError):
        process_ids = file.format.process_ids(Source(file.path)) if file.format.process_ids else process_ids
    return number in process_ids if process_ids else number >= MIN_PROCESS_ID
