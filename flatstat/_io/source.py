"""The bytes of an input: a file or a pipe, plain or compressed."""

import contextlib
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, cast

from flatstat._io import temporary
from flatstat._io.ahead import ahead
from flatstat._io.compression import Budget, codec_of, expand, zstd
from flatstat._model.errors import FlatstatError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

HEAD_BYTES = 1 << 16


class _Pieces(io.RawIOBase):
    """A stream of `pieces`."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        target = memoryview(buffer).cast("B")
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


class _Counted(io.RawIOBase):
    """`start`, which was already taken from `stream`, and then the rest of it, with its progress reported."""

    def __init__(self, start: bytes, stream: IO[bytes], advance: Callable[[int], None]) -> None:
        self._start, self._stream, self._advance = io.BytesIO(start), cast(io.RawIOBase, stream), advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        size = self._start.readinto(buffer) or self._stream.readinto(buffer) or 0
        self._advance(size)
        return size


def _ignore(size: int) -> None:
    """Stands in where nobody follows the progress."""


class Source:
    """An input. `head` is the start of its content, after any decompression."""

    def __init__(self, path: str, advance: Callable[[int], None] = _ignore, name: str | None = None) -> None:
        self.path = path
        self.name = name or ("standard input" if path == "-" else path)  # for messages
        self.advance = advance  # reports that so many more bytes of the file were read
        self.compressed = False
        self.cut_short = False  # set once the content has been seen to end early
        self._pipe: IO[bytes] | None = None
        self._copy: IO[bytes] | None = None
        if path == "-" and (sys.stdin is None or sys.stdin.closed):
            raise FlatstatError("standard input is closed")
        with self._os_errors():
            status = None if path == "-" else os.stat(path)
            self.is_file = status is not None and stat.S_ISREG(status.st_mode)  # so it can be read twice
            self.size = status.st_size if status and self.is_file else 0
            if self.is_file:
                with open(path, "rb") as file, self._content(file, _ignore, False) as content:
                    self.head = content.read(HEAD_BYTES)
            else:
                self._stack = contextlib.ExitStack()
                raw = sys.stdin.buffer if path == "-" else self._stack.enter_context(open(path, "rb"))  # noqa: SIM115
                content = self._stack.enter_context(self._content(raw, advance, False))
                self.head = content.read(HEAD_BYTES)
                self._pipe = io.BufferedReader(_Counted(self.head, content, _ignore))

    @contextlib.contextmanager
    def open(self, threads: int = 1) -> Iterator[IO[bytes]]:
        """The content from its first byte. A pipe can be opened only once, unless it has been kept."""
        if self.is_file:
            with (
                self._os_errors(),
                open(self.path, "rb") as file,
                self._content(file, self.advance, threads > 1) as content,
            ):
                yield content
        elif self._copy:
            self._copy.seek(0)
            with self._content(self._copy, self.advance, False) as content:
                yield content
        elif self._pipe:
            pipe, self._pipe = self._pipe, None
            with self._os_errors(), self._stack:
                yield pipe
        else:
            raise FlatstatError(f"{self.name}: a pipe cannot be read twice; save it to a file")

    @contextlib.contextmanager
    def open_seekable(self) -> Iterator[tuple[IO[bytes], Callable[[int], None]]]:
        """The content as a plain file, and where to report progress in it. Other content is copied to `TMPDIR`."""
        if self.is_file and not self.compressed:
            with self._os_errors(), open(self.path, "rb") as file:
                yield file, self.advance
            return
        with contextlib.ExitStack() as stack:
            with self.open() as content, temporary.writing(f"unpack {self.name}"):
                copy = stack.enter_context(temporary.new_file())
                copy.writelines(self._blocks(content))
                copy.flush()
            yield copy, _ignore

    def keep(self) -> None:
        """Copies a pipe to a temporary file, compressed, so that it can be read any number of times."""
        if not self._pipe:
            return
        with self.open() as content, temporary.writing(f"keep {self.name}"), contextlib.ExitStack() as on_failure:
            copy = on_failure.enter_context(temporary.new_file())
            with zstd().open(copy, "wb", level=-1) as packed:
                packed.writelines(self._blocks(content))
            copy.flush()
            on_failure.pop_all()
        self._copy = copy

    def _blocks(self, content: IO[bytes]) -> Iterator[bytes]:
        with self._os_errors():
            while block := content.read(HEAD_BYTES):
                yield block

    @contextlib.contextmanager
    def _content(self, raw: IO[bytes], advance: Callable[[int], None], threaded: bool) -> Iterator[IO[bytes]]:
        magic = raw.read(4)
        stream = io.BufferedReader(_Counted(magic, raw, advance))
        if not (codec := codec_of(magic)):
            yield stream
            return
        self.compressed = True
        pieces = expand(stream, codec, self.name, self.mark_cut, Budget(self.name))
        with contextlib.closing(ahead(pieces, threaded)) as early:
            yield io.BufferedReader(_Pieces(early))

    def mark_cut(self) -> None:
        self.cut_short = True

    @contextlib.contextmanager
    def _os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FlatstatError(f"{self.name}: {error.strerror or error}") from error
