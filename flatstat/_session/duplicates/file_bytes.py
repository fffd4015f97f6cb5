"""Finds copies and concatenations by their bytes, which is faster than decoding their calls."""

import contextlib
import io
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import IO, cast

from flatstat._formats.format import File, Identity
from flatstat._formats.summary.sources import MIN_DISTINCTIVE_BYTES, hash_probes
from flatstat._io.source import Source
from flatstat._model.errors import FlatstatError
from flatstat._session.duplicates.candidates import (
    get_preference,
    get_stated_rank,
    is_same_series,
)
from flatstat._session.duplicates.decision import Decision

_BLOCK_BYTES = 1 << 20


def compare_bytes(files: list[File], identities: Mapping[str, Identity]) -> Iterator[Decision]:
    copies = list(_find_copies(files, identities))
    yield from copies
    removed = {decision.path for decision in copies if decision.outcome == "duplicate"}
    yield from _find_concatenations([file for file in files if file.path not in removed])


def _find_copies(files: list[File], identities: Mapping[str, Identity]) -> Iterator[Decision]:
    sibling_counts = Counter((os.path.dirname(file.path), file.stem) for file in files)
    for same_head in _group_files(files, lambda file: (file.checksum, file.found.rank, file.found.guids)):
        # The original is the one among the other files of its recording.
        same_head.sort(key=lambda file: (-sibling_counts[os.path.dirname(file.path), file.stem], get_preference(file)))
        is_compressed = any(file.is_compressed for file in same_head)
        for similar in [same_head] if is_compressed else _group_files(same_head, hash_probes):
            # A file is read to its end only if it may be left out.
            decisions = list(_classify_copies(similar, identities))
            has_copy = any(decision.outcome == "duplicate" for decision in decisions)
            if has_copy or is_compressed:
                groups = _group_files(similar, _hash_content if has_copy else hash_probes)
                decisions = [decision for equal in groups for decision in _classify_copies(equal, identities)]
            yield from (decision for decision in decisions if has_copy or decision.outcome == "undecided")


def _classify_copies(files: list[File], identities: Mapping[str, Identity]) -> Iterator[Decision]:
    """Equal files whose names give different ranks contradict themselves, unless their content states the rank."""
    original, *copies = files
    states_identity = original.found.rank is not None or original.found.guids or original.found.saved
    for file in copies:
        identity, original_identity = identities[file.path], identities[original.path]
        if (
            identity.process_name != original_identity.process_name
            and identity.process_name
            and original_identity.process_name
        ):
            continue
        ranks = {get_stated_rank(file), get_stated_rank(original)}
        is_named_as_rank = is_same_series(file, original) or (None not in ranks and len(ranks) > 1)
        if states_identity or identity.export_keys & original_identity.export_keys or not is_named_as_rank:
            yield Decision(file.path, "duplicate")
        elif file.size >= MIN_DISTINCTIVE_BYTES:
            yield Decision(file.path, "undecided")


def _find_concatenations(files: list[File]) -> Iterator[Decision]:
    """rocprofiler-systems writes `merged.proto` as the concatenation of its ranks' files."""
    plain = [file for file in files if file.format.holds_spans and not file.is_compressed]
    for siblings in _group_files(plain, lambda file: (os.path.dirname(file.path), file.format)):
        joined = max(siblings, key=lambda file: file.size)
        parts = [file for file in siblings if file is not joined]
        if len(parts) > 1 and joined.size == sum(file.size for file in parts):
            with contextlib.suppress(OSError):
                if _is_concatenation(joined, parts):
                    yield Decision(joined.path, "duplicate")


def _is_concatenation(joined: File, parts: list[File]) -> bool:
    """Whether `joined` consists of each of `parts` once, in any order."""
    head_size = min(1 << 16, *(file.size for file in parts))
    remaining = defaultdict(list)
    for file in parts:
        with open(file.path, "rb") as stream:
            remaining[hash(stream.read(head_size))].append(file)
    with open(joined.path, "rb") as stream:
        for _ in parts:
            offset = stream.tell()
            options = remaining[hash(stream.read(head_size))]
            if not (match := next((file for file in options if _continues_with(stream, offset, file)), None)):
                return False
            options.remove(match)
    return True


def _continues_with(stream: IO[bytes], offset: int, file: File) -> bool:
    stream.seek(offset)
    with open(file.path, "rb") as part:
        return all(stream.read(len(block)) == block for block in iter(lambda: part.read(_BLOCK_BYTES), b""))


def _group_files(files: list[File], key: Callable[[File], Hashable]) -> Iterator[list[File]]:
    """Yields the groups of two or more files with one key. An unreadable file is reported when its calls are read."""
    groups = defaultdict(list)
    for file in files:
        with contextlib.suppress(OSError, FlatstatError):
            groups[key(file)].append(file)
    return (group for group in groups.values() if len(group) > 1)


def _hash_content(file: File) -> bytes:
    import hashlib

    with Source(file.path).open() as stream:
        return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").digest()
