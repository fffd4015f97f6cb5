"""Temporary files, which go to `TMPDIR` and nowhere else."""

import contextlib
import os
from collections.abc import Iterator
from typing import IO

from flatstat._model.errors import RunError


def folder() -> str | None:
    """`TMPDIR`, if it is set. Python and SQLite would silently use another folder in place of one that is unfit."""
    chosen = os.environ.get("TMPDIR")
    if chosen and not (os.path.isdir(chosen) and os.access(chosen, os.W_OK | os.X_OK)):
        cause = "is not a folder that can be written to" if os.path.exists(chosen) else "does not exist"
        raise RunError(f"a temporary file is needed, but TMPDIR is {chosen}, which {cause}")
    return chosen or None


def new_file() -> IO[bytes]:
    """It has no name, so nothing is left behind however the process ends."""
    import tempfile

    return tempfile.TemporaryFile(prefix="flatstat-", dir=folder())


def new_spooled_file() -> IO[bytes]:
    """As `new_file`, but the first few MiB stay in memory, so that a small input needs no disk."""
    import tempfile

    return tempfile.SpooledTemporaryFile(8 << 20, prefix="flatstat-", dir=os.environ.get("TMPDIR") or None)


def failure(purpose: str, cause: object) -> RunError:
    import tempfile

    where = os.environ.get("TMPDIR") or tempfile.tempdir or "the system's temporary folder"
    return RunError(f"cannot write a temporary file in {where} to {purpose}: {cause}; set TMPDIR to a folder with room")


@contextlib.contextmanager
def writing(purpose: str) -> Iterator[None]:
    """Explains a failure to write a temporary file, which must not be blamed on the input."""
    try:
        yield
    except OSError as error:
        raise failure(purpose, error.strerror or error) from error
