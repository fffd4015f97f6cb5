"""Identifies the traces that a summary was made from, without disclosing their paths."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from flatstat._formats.format import File

MIN_DISTINCTIVE_BYTES = 1024  # smaller files of two ranks can be equal by chance
_PROBE_COUNT, _PROBE_BYTES = 8, 4096


class Sources(NamedTuple):
    """Three hashes of each trace. A summary of flatstat 0.2.0 or earlier has only `paths`."""

    paths: set[str]  # of its path, size and modification time
    contents: set[str]  # of its name, size and probes, which survive a move or a copy
    heads: set[str]  # of its decompressed head, which also survives a renaming and compression, but proves nothing
    has_all_contents: bool = True

    @classmethod
    def unite(cls, parts: Iterable["Sources"]) -> "Sources":
        united, has_all_contents = cls(set(), set(), set()), True
        for part in parts:
            united.update(part)
            has_all_contents &= part.has_all_contents
        return united._replace(has_all_contents=has_all_contents)

    def update(self, other: "Sources") -> None:
        self.paths.update(other.paths)
        self.contents.update(other.contents)
        self.heads.update(other.heads)

    def is_within(self, other: "Sources") -> bool:
        has_same_contents = self.has_all_contents and self.contents <= other.contents
        return bool(self.paths) and (self.paths <= other.paths or has_same_contents)

    def overlaps(self, other: "Sources") -> bool:
        return not (self.paths.isdisjoint(other.paths) and self.contents.isdisjoint(other.contents))


def get_sources(files: Iterable[File]) -> Sources:
    return Sources.unite(map(_get_file_sources, files))


def list_path_hashes(file: File) -> list[str]:
    if file.found.saved:
        return file.found.saved.sources
    with contextlib.suppress(OSError):
        if file.held is None:
            return [_hash_value((os.path.realpath(file.path), file.size, os.stat(file.path).st_mtime_ns))]
    return []


def hash_probes(file: File) -> str:
    """A hash of the size of `file` and of a few blocks spread over it."""
    last_offset = max(file.size - _PROBE_BYTES, 0)
    offsets = sorted({last_offset * index // _PROBE_COUNT for index in range(_PROBE_COUNT + 1)})
    digest = hashlib.blake2b(str(file.size).encode(), digest_size=8)
    with open(file.path, "rb", buffering=0) as stream:
        for offset in offsets:
            digest.update(os.pread(stream.fileno(), _PROBE_BYTES, offset))
    return digest.hexdigest()


def _get_file_sources(file: File) -> Sources:
    paths = set(list_path_hashes(file))
    if saved := file.found.saved:
        return Sources(paths, set(saved.contents), set(saved.heads), bool(saved.contents))
    with contextlib.suppress(OSError):
        if file.held is None:  # the name keeps apart the ranks of a run whose files are equal
            probes = hash_probes(file)
            return Sources(paths, {_hash_value((os.path.basename(file.name), probes))}, _hash_head(file, probes))
    return Sources(paths, set(), set(), has_all_contents=False)


def _hash_head(file: File, probes: str) -> set[str]:
    """The heads of two databases hold only their schema, and small files can be equal by chance."""
    with open(file.path, "rb") as stream:
        is_database = stream.read(6) == b"SQLite"
    is_distinctive = file.is_compressed or file.size >= MIN_DISTINCTIVE_BYTES
    return {_hash_value(probes if is_database else file.checksum)} if is_distinctive else set()


def _hash_value(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()
