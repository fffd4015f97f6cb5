"""Output files, which appear whole or not at all."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flatstat._io.temporary import folder as temporary_folder
from flatstat._model.errors import FlatstatError, UsageError

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")

AnyPath = str | os.PathLike[str]


def check_writable(path: AnyPath) -> None:
    """Fails as `replaced` would, so that a long read is not wasted."""
    with _explained(path):
        _check_target(path)
        if not is_stream(path):
            _create_beside(Path(path).resolve()).unlink()


@contextmanager
def replaced(path: AnyPath) -> Iterator[Path]:
    """Gives an empty file to write, which takes the place of `path` if the block succeeds.

    A symbolic link keeps pointing at the new file. A device or a pipe is not replaced: it receives the finished bytes.
    """
    with _explained(path):
        _check_target(path)
        with _copied_into(path) if is_stream(path) else _renamed_to(Path(path).resolve()) as temporary:
            yield temporary


@contextmanager
def _renamed_to(target: Path) -> Iterator[Path]:
    temporary = _create_beside(target)
    try:
        if target.exists():
            # Some file systems have no owners or modes, and only a member can give a file to a group.
            with suppress(OSError):
                shutil.copymode(target, temporary)
                os.chown(temporary, -1, target.stat().st_gid)
                os.chown(temporary, target.stat().st_uid, -1)
        yield temporary
        with temporary.open("ab") as file:
            os.fsync(file.fileno())  # network file systems may report a full disk only now
        _check_no_sqlite_log(target)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _copied_into(path: AnyPath) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="flatstat-", dir=temporary_folder()) as temporary:
        yield Path(temporary.name)
        with open(temporary.name, "rb") as source, open(path, "ab") as sink:
            shutil.copyfileobj(source, sink)


def _create_beside(target: Path) -> Path:
    """Unlike `tempfile`, leaves the permissions to the umask and the folder, as for any new file."""
    temporary = target.with_name(f".flatstat-{os.urandom(6).hex()}.tmp")
    temporary.touch(exist_ok=False)
    return temporary


def is_stream(path: AnyPath) -> bool:
    # /dev/stdout may lead to a regular file, but replacing that would lose what the shell has put there.
    return os.path.abspath(path).startswith(_DESCRIPTORS) or (os.path.exists(path) and not os.path.isfile(path))


def _check_no_sqlite_log(path: AnyPath) -> None:
    """SQLite would apply the log of the old database to the new file, and corrupt it."""
    for log_path in (os.path.realpath(path) + suffix for suffix in ("-wal", "-journal")):
        # A journal that is kept between transactions is empty, or has its header zeroed.
        with suppress(FileNotFoundError, NotADirectoryError), open(log_path, "rb") as log:
            if log_path.endswith("-wal") or any(log.read(8)):
                raise FlatstatError(
                    f"cannot write {path}: another program has this database open, or left {log_path} behind; "
                    "close that program, or remove both files"
                )


def _check_target(path: AnyPath) -> None:
    _check_no_sqlite_log(path)
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        folder = os.path.dirname(path) or "."
        if not os.path.isdir(folder):
            raise FlatstatError(f"cannot write {path}: there is no folder {folder}") from None
        if not os.fspath(path):
            raise UsageError("the name of the output file is empty") from None
        return
    if stat.S_ISDIR(mode):
        raise FlatstatError(f"cannot write {path}: it is a folder")
    if not os.access(path, os.W_OK):  # a rename would ignore the file's own permissions
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


@contextmanager
def _explained(path: AnyPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough, as with `| head`
    except OSError as error:
        raise FlatstatError(f"cannot write {path}: {error.strerror or error}") from error
