"""The native code. Calls that take arrays release the GIL, so each object belongs to one thread at a time."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

_Ids = NDArray[np.int32]
_Ints = NDArray[np.int64]
_Floats = NDArray[np.float64]
_Label = tuple[str, str, str, str, str, int, int]  # pid, process, tid, thread, track, part, scope
_Keys = Sequence[tuple[str, Sequence[str]]]  # for each argument, its form and the keys that it may have
_Traits = tuple[_Ids, _Ids, _Ids]  # the identities of names, the traits of names, and the traits of categories
_Priority = tuple[int, int]

def priority(name: str, /) -> _Priority:
    """`_model/names.py` explains these, and `core/priority.hpp` defines them."""

def names_past(names: Iterable[str], cutoff: _Priority, /) -> list[str]: ...
def cutoff_for(names: Iterable[str], limit: int, /) -> _Priority:
    """The priority from which on there is no room, if only `limit` of these names can stay."""

class NameTable:
    """`core/name_table.hpp` explains it. Its length is the number of ids that have been given out."""

    def __init__(self, limit: int, words: Sequence[str], /) -> None: ...
    def __len__(self) -> int: ...
    def plain_id(self, name: str, /) -> int | None: ...
    def admit(self, name: str, /) -> bool: ...
    def take_news(self, more: int, /) -> tuple[list[str | None], list[int]]: ...
    def take_dropped(self) -> list[str]: ...
    @property
    def cutoff(self) -> _Priority | None: ...
    def lower_cutoff(self, cutoff: _Priority, /) -> None: ...

class _Vocabulary(Protocol):
    """It may have a `name_table` too, which spares most calls of `name`."""

    def name(self, text: str, /) -> int: ...
    def category(self, text: str, /) -> int: ...
    def value(self, text: str, /) -> int: ...
    def key(self, text: str, /) -> int: ...
    @property
    def survey(self) -> object:
        """A `KeySurvey`, for an argument of the form `survey`."""

class LimitError(Exception):
    """Input past a stated limit."""

class _Events:
    @property
    def waiting(self) -> int:
        """The number of events that `take` would return."""

    def take(self) -> _Ints:
        """The events decoded since the last call, one a row."""

    def counts(self) -> dict[str, int]:
        """Irregularities, by the code of their notice."""

class _Decoder(_Events):
    def feed(self, data: memoryview, last: bool, /) -> int:
        """Decodes whole records and returns the bytes used. The rest is offered again with more behind it."""

    def read_samples(self, category: Callable[[str], int], /) -> None:
        """Makes events of counters' samples. `category` gets their unit and their category's text, joined by a NUL."""

class PerfettoDecoder(_Decoder):
    def __init__(
        self, vocabulary: _Vocabulary, arguments: _Keys, paired: Sequence[str], adjacent: Sequence[str], /
    ) -> None: ...
    def compressed(self) -> bytes:
        """If `feed` stopped after compressed packets, their bytes, to be expanded and fed next."""

    def finish(self) -> None: ...
    def resolve(self, events: _Ints, /) -> None:
        """Completes events in place with what has been fed so far. Each event is resolved once."""

    def revised(self) -> bool:
        """Whether later packets changed what `resolve` or `labels` had said."""

    def parts(self) -> int: ...
    def labels(self) -> list[_Label]:
        """The tracks that `resolve` has made since the last call."""

def looks_like_perfetto(head: bytes, /) -> bool: ...

class ChromeDecoder(_Decoder):
    in_array: bool
    has_complete: bool
    damage_at: int  # where in its data the last `feed` first met a damaged event, or -1
    def __init__(self, vocabulary: _Vocabulary, arguments: _Keys, /) -> None: ...
    def open_array(self) -> None: ...
    def adopt(self, other: ChromeDecoder, /) -> None:
        """Takes over all that the other has made of the next piece of the first array, and leaves it as new."""

    def labels(self) -> list[_Label]: ...

class _Marks(Protocol):
    def of_event(self, name: str, /) -> int: ...
    def of_stat(self, name: str, /) -> int: ...

class XPlaneDecoder(_Events):
    """`xplane/decoder.hpp` explains the order of the calls, and the marks by which an event finds its category."""

    has_late_parent: bool
    def __init__(self, vocabulary: _Vocabulary, arguments: _Keys, marks: _Marks, /) -> None: ...
    def open_plane(self, short_names: bool, /) -> None: ...
    def define_event(self, entry: bytes, /) -> None: ...
    def define_stat(self, entry: bytes, /) -> None: ...
    def open_line(
        self, track: int, start: int, categories: Sequence[int], arguments: Sequence[tuple[str, str]], /
    ) -> None: ...
    def feed(self, data: memoryview, last: bool, /) -> int:
        """As that of the other decoders, for the fields of a line from its first event on."""

_Region = tuple[int, int, int, bool]  # its name, a tag that no other has, its category, and whether it is device work

class _Location(Protocol):
    track: int
    work_track: int
    put: _Region
    get: _Region
    def region(self, sort: int, local_id: int, /) -> _Region: ...
    def text(self, sort: int, local_id: int, /) -> str: ...

class Otf2Decoder(_Events):
    state: Literal["in chunk", "chunk ended", "file ended", "broken"]
    records: int
    def __init__(
        self,
        vocabulary: _Vocabulary,
        arguments: _Keys,
        location: _Location,
        ticks_per_second: int,
        first_tick: int,
        offsets: Sequence[tuple[int, int]],
        /,
    ) -> None: ...
    def feed(self, chunk: memoryview, /) -> int:
        """Decodes records until `state` changes or a block of events waits, and returns the bytes used."""

    def finish(self) -> None: ...

def complete_events(
    names: _Ids, categories: _Ids, tracks: _Ids, starts: _Ints, durations: _Ints, arguments: Sequence[_Ints], /
) -> _Ints:
    """Whole calls as events, one a row."""

def fill_categories(events: _Ints, by_track: _Ids, /) -> None:
    """Gives its track's category to each event that has none, but not to an end, which needs none to match."""

def samples_among(events: _Ints, /) -> _Ints:
    """A row for each sample of a counter: its index, name, category, track and time, and the bits of its float64."""

# The traits that `core/nester.hpp` explains.
LEAF: int
OVERLAY: int
FRAME: int

class Nester:
    path_depth: int  # a span that lies deeper than this gets the path of its parent
    def __init__(
        self, arguments: int, enclosing: Sequence[tuple[int, int]], paths: Groups | None, order_ties: bool, /
    ) -> None:
        """Each of `enclosing` is a trait, and the index of an argument or else -1 for the name."""

    def feed(self, events: _Ints, traits: _Traits, /) -> bool:
        """False if a track goes back in time."""

    def finish(self, traits: _Traits, /) -> None: ...
    def take(self) -> tuple[dict[str, NDArray[Any]], list[_Ints]]:
        """The spans finished since the last call: their fixed columns by name, and then the requested ones."""

    def counts(self) -> dict[str, int]: ...

def records_of(columns: Sequence[NDArray[Any]], chosen: _Ints, /) -> _Ints:
    """A row for each of the `chosen` indices, with the bytes of the columns' entries one after another."""

def columns_of(records: _Ints, sizes: Sequence[int], /) -> list[NDArray[np.uint8]]:
    """The reverse, given the size of each column's entries."""

def entries_at(columns: Sequence[NDArray[Any]], chosen: _Ints, /) -> list[NDArray[np.uint8]]:
    """For each column, the bytes of the entries that have the `chosen` indices, which must not be negative."""

class StoredTable:
    """Whole numbers from the pages of an SQLite table. A result is None if the table holds anything unusual.

    Else it has the rowids and then each of `columns`, which are positions or -1 for the rowid. Null is `MISSING`.
    """

    def __init__(self, file: int, page_size: int, reserved: int, root: int, columns: Sequence[int], /) -> None: ...
    def is_ordered(self) -> bool:
        """Whether the rowids of every page ascend and lie in the range that its parent page assigns to it."""
    def scan(self, first: int, most: int, /) -> _Ints | None:
        """The rows from the rowid `first` on."""

    def look_up(self, rowids: _Ints, /) -> _Ints | None:
        """A row that is not there is all `MISSING`."""

def stable_order(keys: _Ints, /) -> _Ints:
    """As `numpy.argsort(keys, kind="stable")`."""

class Packing:
    """Drops the bytes that all of `records` share."""

    slack: int  # the bytes that `unpack` needs behind the last record
    def __init__(self, records: _Ints, /) -> None: ...
    @property
    def stride(self) -> int:
        """The bytes of a packed record."""

    def pack(self, records: _Ints, order: _Ints, /) -> NDArray[np.uint8]:
        """`records[order]`, packed."""

    def unpack(self, packed: NDArray[np.uint8], records: _Ints, /) -> None:
        """Fills `records`."""

def keep_freed_memory() -> None:
    """Tells glibc to reuse the memory of batches. By default it returns each to the system, and faults in the next."""

def return_freed_memory() -> None:
    """Gives it back to the system, since Python's small objects do not come from it."""

class Groups:
    def __init__(self, width: int, /) -> None: ...
    def look_up(self, columns: Sequence[_Ids | _Ints], /) -> tuple[_Ids, _Ints]:
        """The number of each tuple across the columns, and for each new number the index of its first tuple."""

    def __len__(self) -> int: ...
    def __getitem__(self, group: int, /) -> list[int]: ...

class WholeMoments:
    def add(self, rows: _Ids, values: NDArray[Any], self_times: _Ints, outermost: NDArray[np.bool_], /) -> None:
        """Values whose row is negative are passed over, here and in `Sketches`."""

    def rows(self) -> list[tuple[int, float, float, float, float, float, float]]:
        """Count, total, self, outer total, min, max and the sum of squared deviations."""

class RealMoments(WholeMoments): ...

class WholeSlowest:
    def __init__(self, count: int, /) -> None: ...
    def add(self, rows: _Ids, values: NDArray[Any], starts: _Ints, tracks: _Ids, /) -> None: ...
    def calls(self) -> tuple[_Ids, NDArray[Any], _Ints, _Ids]:
        """Each row's `count` calls with the greatest values, in order of row, as `add` takes them."""

class RealSlowest(WholeSlowest): ...

class Sketches:
    def __init__(self, size: int, /) -> None: ...
    def add(self, rows: _Ids, values: _Ints | _Floats, /) -> None: ...
    def merge(self, rows: _Ids, shifts: _Ints, offsets: _Ints, keys: _Ints, counts: _Ints, /) -> None: ...
    def drain(self, rows: int, /) -> tuple[_Ints, _Ints, _Ints, _Ints]:
        """Empties the sketches into the arrays that `merge` takes. Each row's keys ascend."""

    def memory(self) -> int: ...

def locate(rows: _Ids, values: _Ints | _Floats, firsts: _Ints, lasts: _Ints, lows: _Floats, highs: _Floats, /) -> _Ids:
    """Which of the intervals from `firsts[row]` up to `lasts[row]` holds each value, or -1."""

def running_max(groups: _Ids, values: _Ints, states: _Ints, /) -> _Ints:
    """Raises the state of each value's group to that value, in order, and gives the states as they were before."""

def running_sum(groups: _Ids, values: _Ints, states: _Ints, /) -> _Ints:
    """Likewise, but it adds."""
