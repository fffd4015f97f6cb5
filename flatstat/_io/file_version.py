"""Detects that a file was written to, replaced or removed."""

import os
from typing import NamedTuple


class FileVersion(NamedTuple):
    """The defaults stand for a file that does not exist."""

    size: int = 0
    is_readable: bool = False
    stamps: tuple[int, ...] = ()


def read_file_version(path: str) -> FileVersion:
    try:
        target, link = os.stat(path), os.lstat(path)
    except OSError:
        return FileVersion()
    # The change time reveals a file that was renamed away and back, and that of a symbolic link does so for links.
    stamps = target.st_ino, target.st_mtime_ns, target.st_ctime_ns, link.st_ctime_ns
    return FileVersion(target.st_size, os.access(path, os.R_OK), stamps)
