"""Finds the formats that other packages add, and makes a `Format` of each. `flatstat/plugin.py` is their side."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from importlib.metadata import EntryPoint, entry_points
from typing import IO, Any, NamedTuple

import numpy as np

from flatstat import plugin
from flatstat._formats.format import Format
from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._io.source import Source
from flatstat._model.arrays import MISSING, Array, Ids, Ints
from flatstat._model.batches import CORRELATION, Batch
from flatstat._model.errors import FlatstatError, RunError, UsageError
from flatstat._model.kinds import KINDS
from flatstat._model.notices import Topic, escape_template
from flatstat._model.tracks import Track

GROUP = "flatstat.formats"
_KINDS = [kind for kind in KINDS if kind != "counter"]


class _Plugin(NamedTuple):
    """What a worker needs to load it again."""

    name: str
    target: str

    def load(self) -> plugin.Format:
        loaded = EntryPoint(self.name, self.target, GROUP).load()
        if not isinstance(loaded, plugin.Format):
            raise TypeError(f"the entry point is a {type(loaded).__name__}, not a flatstat.plugin.Format")
        return loaded

    @contextlib.contextmanager
    def blamed(self, file: str) -> Iterator[None]:
        try:
            yield
        except (RunError, UsageError):
            raise
        except (Exception, SystemExit) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".removeprefix("FlatstatError: ").split())
            raise FlatstatError(f"{file}: the plug-in {self.name} ({self.target}) failed: {cause}") from error


@functools.cache
def _installed() -> list[_Plugin]:
    return sorted({_Plugin(entry.name, entry.value) for entry in entry_points(group=GROUP)})


def recognise(source: Source) -> Format | None:
    """The first by name that takes the file. One that fails matters only if no other does."""
    failures = []
    for each in _installed():
        try:
            with each.blamed(source.name):
                if (loaded := each.load()).recognise(source.head):
                    return _format(each, loaded.title)
        except FlatstatError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return None


@functools.cache
def _format(origin: _Plugin, title: str) -> Format:
    return Format(title, functools.partial(_read, origin), detail=20)


def _read(origin: _Plugin, reading: Reading) -> Iterator[Batch]:
    def chunks() -> Iterator[Calls]:
        parts: dict[int | None, int] = {}
        with reading.source.open() as stream, origin.blamed(reading.source.name):
            for calls in origin.load().read(_Input(reading, origin.name, stream)):
                yield _converted(calls, reading, parts)
        reading.numbers = {part: rank for rank, part in parts.items()}

    return spans_of(chunks(), reading)


class _Input:
    def __init__(self, reading: Reading, plugin_name: str, stream: IO[bytes]) -> None:
        self._reading, self._plugin_name, self.stream = reading, plugin_name, stream
        self.path = reading.source.path if reading.source.is_file else ""

    def skipped(self, count: int, what: str, lost: bool = True) -> None:
        self._reading.note(
            Topic("plugin_skipped", f"the plug-in {self._plugin_name} skipped {{n}} {escape_template(what)}", lost),
            count,
        )


def _converted(calls: plugin.Calls, reading: Reading, parts: dict[int | None, int]) -> Calls:
    if not isinstance(calls, plugin.Calls):
        raise TypeError(f"it gave a {type(calls).__name__}, not flatstat.plugin.Calls")
    size = len(calls.start)

    def column(title: str, values: Any, dtype: type | None = object) -> Array:
        array = np.asarray(values, dtype)
        if array.shape != (size,):
            raise ValueError(f"{title} has the shape {array.shape}, where start has {size:,} values")
        return array

    def whole(title: str) -> Ints:
        array = column(title, getattr(calls, title), None)
        if size and array.dtype.kind not in "iu":
            raise TypeError(f"{title} must be whole numbers, not {array.dtype}")
        return array.astype(np.int64)

    def ids(resolve: Callable[..., int], *titles: str) -> Ids:
        given = ((title, getattr(calls, title)) for title in titles)
        columns = (
            itertools.repeat(values, size) if values is None or np.isscalar(values) else column(title, values).tolist()
            for title, values in given
        )
        return np.fromiter(map(functools.cache(resolve), *columns), np.int32, size)

    def category(kind: Any, text: object) -> int:
        if kind not in _KINDS:
            raise ValueError(f"{kind!r} is no kind of call; those are {', '.join(_KINDS)}")
        return reading.category(str(text or kind), kind)

    def track(rank: int | None, *labels: object) -> int:
        part = parts.setdefault(None if rank is None else int(rank), len(parts))
        process, thread, device = ("" if each is None else str(each) for each in labels)
        return reading.track(Track(process, "" if device else thread, thread, part, part, device=device))

    reading.vocabulary.presence.meet_keys(calls.arguments)
    asked = (each for each in reading.arguments if each.form != "id" and each.key in calls.arguments)
    arguments = {each: column(f"the argument {each.key}", calls.arguments[each.key]) for each in asked}
    if CORRELATION in reading.arguments and calls.correlation is not None:
        arguments[CORRELATION] = np.where((launches := whole("correlation")) < 0, MISSING, launches)
    names = ids(lambda text, is_step: (reading.step if is_step else reading.name)(str(text or "")), "name", "is_step")
    tracks = ids(track, "rank", "process", "thread", "device")
    return Calls(names, ids(category, "kind", "category"), tracks, whole("start"), whole("end"), arguments)
