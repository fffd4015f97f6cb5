"""From what the user named to the files that will be read."""

import contextlib
import glob
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from flatstat._formats import registry
from flatstat._formats.format import File, Found, MemberFileError, stem_of
from flatstat._formats.output_check import check_output
from flatstat._io.file_version import read_file_version
from flatstat._io.source import Source
from flatstat._model.errors import (
    CompanionFileError,
    FlatstatError,
    ForeignFileError,
    UnsupportedRecordingError,
    UsageError,
)
from flatstat._model.notices import Notices, Topic
from flatstat._model.options import Options
from flatstat._session.assembly import find_runs
from flatstat._session.progress import Meter, watched
from flatstat._session.recording import UNREADABLE

CHOSEN = Topic("files_chosen", "{n} {file was|files were} read")
IGNORED = Topic("files_ignored", "{n} {file holds|files hold} no calls and {was|were} ignored")
UNRECOGNIZED = Topic(
    "files_unrecognized", "{n} {file is|files are} in no format that flatstat reads and {was|were} ignored"
)
UNSUPPORTED = Topic(
    "files_unsupported",
    "{n} {archive or report|archives or reports} cannot be read and {was|were} left out; name one for details",
    lost=True,
)
REPEATED = Topic("files_repeated", "{n} {file was|files were} named more than once, and read once")
UNUSED_PROFILES = Topic(
    "files_of_totals", "{n} timemory {file holds|files hold} no single calls and {was|were} left out"
)
UNUSED_SUMMARIES = Topic(
    "summaries_left_out",
    "{n} {summary|summaries} of other traces {holds|hold} no single calls and {was|were} left out",
    lost=True,
)


class Discovery(NamedTuple):
    files: list[File]  # to be read
    input_paths: tuple[str, ...]  # also the lists, duplicates, companions and unreadable files; "-" is standard input


def discover_files(
    given: Iterable[Any], options: Options, notices: Notices, output: str | None = None, needs_calls: bool = False
) -> Discovery:
    """Expands the inputs, recognizes their formats, and resolves duplicates. Refuses an `output` that is among them.

    With `needs_calls`, the files of totals that accompany traces are left out, where they would fail the query.
    """
    list_paths: list[str] = []
    if not (items := list(_expand(_flatten(given), list_paths))):
        raise UsageError("no input is given")
    files, unreadable_paths = _probe_items(items, options, notices)
    settings = [path for name in ("link", "scheduler") if (path := getattr(options, name, None))]
    files = _skip_own_files(files, output, getattr(options, "link", None))
    named = (item for item, is_named in items if is_named and isinstance(item, str))
    paths = [*named, *list_paths, *unreadable_paths, *settings, *(path for file in files for path, _ in file.versions)]
    input_paths = tuple(dict.fromkeys(path if path == "-" else os.path.abspath(path) for path in paths))
    check_output(output, input_paths)
    if needs_calls:
        directories = {os.path.dirname(file.path) for file in files if file.format.holds_spans}
        files = _leave_out(
            files,
            lambda file: (
                not (file.format.holds_spans or file.found.saved) and os.path.dirname(file.path) in directories
            ),
            UNUSED_PROFILES,
            notices,
        )
    if len(files) > 1:
        from flatstat._session.duplicates.resolver import resolve_duplicates

        files = resolve_duplicates(files, notices, getattr(options, "jobs", 1), "counter" in options.selection.kind)
    if needs_calls and any(file.format.holds_spans for file in files):
        files = _leave_out(files, lambda file: bool(file.found.saved) and not file.is_named, UNUSED_SUMMARIES, notices)
    if not all(is_named for _, is_named in items):
        notices.add(CHOSEN, len(files), *(os.path.basename(file.name) for file in files))
    return Discovery(_split(files, options.keep_going, notices), input_paths)


def list_inputs(*inputs: Any) -> list[Any]:
    """Each path as text, and each GraphFrame. Unlike a generator among `inputs`, the list can be read again."""
    return list(_flatten(inputs))


def list_runs(directory: str, options: Options) -> list[list[str]]:
    """The paths of the files of each run in `directory`, in natural order of the runs."""
    runs: dict[str, list[str]] = {}
    files, _ = _probe_items(list(_expand([directory], [])), options, Notices())
    file_runs = find_runs(files)
    for file in files:
        runs.setdefault(file_runs[file.path], []).append(file.name)
    return [runs[run] for run in sorted(runs, key=natural_key)]


def _leave_out(files: list[File], is_unused: Callable[[File], bool], topic: Topic, notices: Notices) -> list[File]:
    names = [os.path.basename(file.name) for file in files if is_unused(file)]
    notices.add(topic, len(names), *names)
    return [file for file in files if not is_unused(file)]


def _probe_items(items: list[tuple[Any, bool]], options: Options, notices: Notices) -> tuple[list[File], list[str]]:
    """The recognized files, and the paths of those that must have been recordings."""
    files: list[File] = []
    failures: list[tuple[str, bool, FlatstatError]] = []
    seen = set()
    for item, is_named in items:
        if not isinstance(item, str):
            files.append(File("GraphFrame", "", registry.named("graphframe"), held=item))
        elif (real_path := os.path.realpath(item)) in seen:
            notices.add(REPEATED, 1, item)
        else:
            seen.add(real_path)
            try:
                files.append(_probe_file(item, is_named, options.engine))
            except FlatstatError as error:
                if len(items) == 1 and (is_named or not isinstance(error, ForeignFileError)):
                    raise
                failures.append((item, is_named, error))
    unreadable_paths = _report_failures(failures, files, options.keep_going, notices)
    if not files:
        reason = f"; for one, {failures[0][2]}" if failures else ""
        raise FlatstatError(f"no readable trace among {len(items):,} {'file' if len(items) == 1 else 'files'}{reason}")
    return files, unreadable_paths


def _report_failures(
    failures: list[tuple[str, bool, FlatstatError]], files: list[File], keep_going: bool, notices: Notices
) -> list[str]:
    """Counts each file that has not been recognized, or raises if it must have been a recording. Returns those."""
    unreadable_paths, has_json = [], any(".json" in os.path.basename(file.path) for file in files)
    paths = {file.path for file in files}
    patterns = {_get_name_pattern(path) for path in paths} if failures else set()
    stems = {stem_of(path) for path in paths} if failures else set()
    for path, is_named, error in failures:
        name = os.path.basename(path)
        if isinstance(error, MemberFileError) and os.path.abspath(error.whole) in paths:
            continue
        if isinstance(error, CompanionFileError):
            notices.add(IGNORED, 1, name)
        elif isinstance(error, UnsupportedRecordingError) and not is_named:
            is_converted = stem_of(os.path.splitext(name.removesuffix(".gz"))[0]) in stems
            notices.add(UNRECOGNIZED if is_converted else UNSUPPORTED, 1, name)
        # A file that is named like a trace, or like the other ranks, has been damaged.
        elif isinstance(error, ForeignFileError) and not (
            is_named or registry.is_named_like_a_trace(path) or _get_name_pattern(path) in patterns
        ):
            is_truncated = has_json and path.endswith(".json") and _is_truncated_json(path)
            notices.add(
                *((UNREADABLE, 1, f"{path}: empty or truncated JSON") if is_truncated else (UNRECOGNIZED, 1, name))
            )
            unreadable_paths += [path] * is_truncated
        elif keep_going:
            notices.add(UNREADABLE, 1, str(error))
            unreadable_paths.append(path)
        elif is_named:
            raise error
        else:
            raise FlatstatError(f"{error}; --keep-going leaves this file out") from error
    return unreadable_paths


def _is_truncated_json(path: str) -> bool:
    """The file that the shell has just created for standard output is empty too, and is not meant."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        ending = os.pread(file.fileno(), 64, max(status.st_size - 64, 0)).rstrip()
        is_document = file.read(1) in (b"", b"{", b"[")
        return is_document and not ending.endswith((b"}", b"]")) and not os.path.samestat(status, os.fstat(1))
    return False


def _get_name_pattern(path: str) -> str:
    return re.sub(r"\d+", "#", re.sub(r"\.(gz|zst)$", "", os.path.basename(path)))


def _skip_own_files(files: list[File], output: str | None, link: str | None) -> list[File]:
    """A search passes over the linked database, and over an earlier summary that `output` is about to replace."""

    def is_at(file: File, path: str | None) -> bool:
        return not file.is_named and bool(path) and os.path.realpath(file.path) == os.path.realpath(path or "")

    files = [file for file in files if not is_at(file, link)] or files
    for file in files if output else ():
        if (saved := file.found.saved) and is_at(file, output):
            others = [other for other in files if other is not file]
            # Among nothing but summaries, it is an input of its own unless it adds up several of them.
            if any(
                not (other_saved := other.found.saved)
                or len(other_saved.sources) < len(saved.sources)
                or {*other_saved.sources} & {*saved.sources}
                for other in others
            ):
                return others
    return files


def _split(inputs: list[File], keep_going: bool, notices: Notices) -> list[File]:
    """The inputs, with its members in place of each archive."""
    files: list[File] = []
    for position, file in enumerate(inputs, 1):
        try:
            files += map(_add_versions, file.format.split(file)) if file.format.split else [file]
        except FlatstatError as error:
            if not keep_going or (position == len(inputs) and not files):
                raise
            notices.add(UNREADABLE, 1, str(error))
    return files


def _probe_file(path: str, is_named: bool, engine: str | None) -> File:
    version = read_file_version(path)
    source = Source(path, (watched.get() or Meter()).advance)
    # Perfetto's engine reads more formats than flatstat can recognise, so it is given any file that is named.
    if engine and is_named and source.head and not registry.is_summary(source):
        format, found = registry.named("engine"), Found()
    else:
        format, found = registry.recognise(source)
        format = registry.named("engine") if engine and format.is_perfetto_input else format
    file = File(source.name, os.path.abspath(path), format, found, source.size, is_named)
    if not source.is_file:
        return file._replace(held=source)
    versions = ((file.path, version),)
    return _add_versions(
        file._replace(checksum=zlib.crc32(source.head), is_compressed=source.compressed, versions=versions)
    )


def _add_versions(file: File) -> File:
    """Adds the versions of the other files that its format reads with it."""
    versions = dict(file.versions)
    paths = file.format.list_companions(file) if file.format.list_companions else ()
    return file._replace(
        versions=(*file.versions, *((path, read_file_version(path)) for path in paths if path not in versions))
    )


def _flatten(given: Any) -> Iterator[Any]:
    """Each path as text, and each GraphFrame."""
    if isinstance(given, str | bytes | os.PathLike):
        yield os.fsdecode(given)
    elif hasattr(given, "graph") and hasattr(given, "dataframe"):
        yield given
    # Iterating over a DataFrame or a dict would give its keys, which are no paths.
    elif isinstance(given, Iterable) and not any(hasattr(given, name) for name in ("read", "columns", "items")):
        for item in given:
            yield from _flatten(item)
    else:
        raise UsageError(f"an input is a path or a hatchet GraphFrame, not {type(given).__name__}")


def _expand(given: Iterable[Any], list_paths: list[str], in_list: bool = False) -> Iterator[tuple[Any, bool]]:
    """Each file, and whether it was named itself rather than found by a search. Adds each @list to `list_paths`."""
    for item in given:
        if not isinstance(item, str) or item == "-":
            yield item, True
        elif os.path.isdir(item):
            yield from ((path, False) for path in _walk(item))
        elif os.path.lexists(item):
            yield item, True
        elif item.startswith("@") and not in_list:
            list_paths.append(item[1:])
            yield from _expand(_listed(item[1:]), list_paths, in_list=True)
        elif re.search(r"[*?\[]", item):
            if not (matches := sorted(glob.glob(os.path.expanduser(item), recursive=True), key=natural_key)):
                raise FlatstatError(f"{item}: no file matches")
            paths = (path for match in matches for path in (_walk(match) if os.path.isdir(match) else [match]))
            yield from ((path, False) for path in dict.fromkeys(paths))
        else:
            yield os.path.expanduser(item), True


def _listed(path: str) -> list[str]:
    """The lines of a list. A relative path counts from the current folder, as on the command line."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except UnicodeError as error:
        remedy = "if it is UTF-16, as PowerShell's > writes it, save it as UTF-8"
        raise FlatstatError(f"{path}: cannot read this list of inputs: it is not UTF-8 text; {remedy}") from error
    except (OSError, ValueError) as error:
        raise FlatstatError(
            f"{path}: cannot read this list of inputs: {getattr(error, 'strerror', None) or error}"
        ) from error
    if not (items := [line for line in lines if line and not line.startswith("#")]) or any(
        "\0" in item for item in items
    ):
        raise FlatstatError(f"{path}: not a list of inputs, which is UTF-8 text with one path a line")
    return items


def _walk(top: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise FlatstatError(f"{error.filename}: {error.strerror}") from error

    paths, visited = [], {os.path.realpath(top)}
    for directory, subdirectories, names in os.walk(top, onerror=refuse, followlinks=True):
        # omnitrace keeps a link `latest` beside its runs, so real folders go first.
        for name in sorted(subdirectories, key=lambda name: os.path.islink(os.path.join(directory, name))):
            target = os.path.realpath(os.path.join(directory, name))
            if name.startswith(".") or target in visited:
                subdirectories.remove(name)
            visited.add(target)
        files = (os.path.join(directory, name) for name in names if not name.startswith("."))
        paths += [path for path in files if os.path.isfile(path) or not os.path.exists(path)]
    if not paths:
        raise FlatstatError(f"{top}: the folder holds no files")
    return sorted(paths, key=natural_key)


def natural_key(path: str) -> list[Any]:
    """Puts rank 2 before rank 10."""
    return [int(token) if index % 2 else token for index, token in enumerate(re.split(r"([0-9]+)", path))]
