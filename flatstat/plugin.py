"""What a package needs to add a format. It names a `Format` in the entry point group `flatstat.formats`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Protocol

from numpy.typing import NDArray

from flatstat._model.kinds import Kind

__all__ = ["Calls", "Format", "Input"]

_Values = Sequence[Any] | NDArray[Any]  # one for each call


@dataclass(frozen=True, kw_only=True)
class Calls:
    """Some thousands of whole calls, in any order. But for the times, a single value stands for all of them.

    Calls nest by time where they have the same rank, process, thread and device.
    """

    name: str | _Values
    start: _Values  # whole nanoseconds, on one clock for a rank
    end: _Values
    kind: Kind | _Values = "host"
    category: str | _Values = ""  # the producer's own word; by default the kind
    process: str | int | _Values = ""
    thread: str | int | _Values = ""  # or the queue of a device
    device: str | int | _Values = ""  # empty on the host
    rank: int | _Values | None = None  # by default the file is one rank, numbered as any other
    correlation: _Values | None = None  # shared by an `api` call and the device work that it launched; -1 for none
    is_step: bool | _Values = False  # host calls with these names are steps, unless --step says otherwise
    arguments: Mapping[str, _Values] = field(default_factory=dict)  # texts or numbers; None where a call has none


class Input(Protocol):
    """A file that is being read."""

    @property
    def path(self) -> str:
        """For a library that opens the file itself. It is empty for a pipe."""

    @property
    def stream(self) -> IO[bytes]:
        """Its content from the first byte, decompressed. It cannot seek."""

    def skipped(self, count: int, what: str, lost: bool = True) -> None:
        """Counts records that give no calls, such as `"damaged records"`, in a notice. A loss fails --strict."""


@dataclass(frozen=True)
class Format:
    title: str  # for messages
    recognise: Callable[[bytes], bool]  # is given the first 64 KiB, decompressed, of a file that flatstat does not know
    read: Callable[[Input], Iterable[Calls]]  # may be called more than once for a file, and in a worker process
