"""How far reading has come, for whoever wants to show it."""

from collections.abc import Callable
from contextvars import ContextVar

ProgressCallback = Callable[[int], None]  # receives a count of bytes read, or a negative one to be read again


class Meter:
    """Bytes of the input files. `total` is 0 where it is unknown."""

    def __init__(self) -> None:
        self.done = self.total = self.passes = 0

    def begin(self, total: int) -> None:
        self.done, self.total = 0, total
        self.passes += 1

    def advance(self, size: int) -> None:
        self.done += size


class Tally:
    """Passes on progress, and can take it back when a file must be read again."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance, self._done = advance, 0

    def __call__(self, size: int) -> None:
        self._done += size
        self._advance(size)

    def undo(self) -> None:
        self(-self._done)


watched: ContextVar[Meter | None] = ContextVar("watched", default=None)
