"""Reads a saved summary, trusting nothing in it."""

import contextlib
import io
import json
import math
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, cast

import numpy as np

from flatstat._io.source import Source
from flatstat._model.arrays import Ints
from flatstat._model.errors import FlatstatError
from flatstat._model.kinds import KINDS
from flatstat._model.names import Priority
from flatstat._model.notices import Notices, Topic
from flatstat._model.paths import MAX_DEPTH
from flatstat._model.tracks import Rank
from flatstat._model.workloads import NO_ID, Workload
from flatstat._query import fields
from flatstat._query.accumulators.kernel_names import KernelNames
from flatstat._query.accumulators.levels import Levels
from flatstat._query.accumulators.rank_totals import RankTotals
from flatstat._query.accumulators.sketches import RowSketches
from flatstat._query.rows import RowKey
from flatstat._query.saved import MAX_SKETCH_SIZE, MIN_SKETCH_SIZE, SKETCH_SIZES, Saved, Settings
from flatstat._query.summary import MAX_ROWS, MAX_SKETCH_BYTES
from flatstat._stats import buckets
from flatstat._stats.moments import Moments
from flatstat._stats.sketches import Packed

MAGIC = b"flatstat summary "
PLAIN_VERSION, VERSION = 1, 2  # the latter is written only for counters, whose sketches count nanoseconds
MAX_HEADER_BYTES, MAX_ROWS_BYTES = 64 << 20, 1 << 30
WORDS_AT_ONCE = 1 << 16  # of the sketches, which may be too large to hold twice
_MAX_COUNT, _MAX_VALUE = 2**56, 1e150  # sums of counts must fit int64, and squares of values float64
_DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError, OSError)


class Content(NamedTuple):
    saved: Saved
    keys: list[RowKey]
    moments: list[Moments]
    accumulators: dict[str, Any]  # all but the moments, as their `add_totals` expects them
    cutoff: Priority | None
    notices: Notices
    workloads: dict[str, Workload]
    depth: int


class _Table(NamedTuple):
    keys: list[RowKey]
    moments: list[Moments]
    packed: Packed
    kernels: list[tuple[str, ...] | None]
    greatest: list[int]


def _expect(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


@contextlib.contextmanager
def _opened(source: Source, only_header: bool) -> Iterator[IO[bytes]]:
    from isal import igzip, igzip_lib

    errors: tuple[Any, ...] = (*_DAMAGE, igzip_lib.IsalError, EOFError)
    with io.BytesIO(source.head) if only_header and not source.is_file else source.open() as stream:
        version = stream.readline(64).removeprefix(MAGIC).strip()
        if version.isdigit() and int(version) > VERSION:
            raise FlatstatError(
                f"{source.name}: a summary of format version {int(version)}, from a newer flatstat; "
                f"this one reads up to version {VERSION}"
            )
        try:
            _expect(version.isdigit() and int(version) >= PLAIN_VERSION, "version")
            with igzip.IGzipFile(fileobj=stream) as content:  # type: ignore[no-untyped-call]
                yield cast(IO[bytes], content)
        except errors as error:
            reason = "it was cut short" if isinstance(error, EOFError) else str(error)[:100]
            raise FlatstatError(f"{source.name}: the summary is damaged ({reason})") from error


def read_header(source: Source) -> Saved:
    with _opened(source, only_header=True) as content:
        return _saved(json.loads(content.readline(MAX_HEADER_BYTES)))


def load(source: Source, recording: int) -> Content:
    with _opened(source, only_header=False) as content:
        header = json.loads(content.readline(MAX_HEADER_BYTES))
        saved = _saved(header)
        by, _, sketch, size, _ = saved.settings
        ranks = [Rank(recording, part) for part in range(len(saved.ranks))]
        rows, *rank_rows = json.loads(content.readline(MAX_ROWS_BYTES))
        _expect(len(rank_rows) < 2 and not (rank_rows and "rank" in by), "tables")
        levels = header.get("accumulators", {}).get(Levels.name)
        if levels is not None:
            _expect(len(levels) == len(rows) and sketch == "default" and all(map(_is_level, levels)), "levels")
        table = _table(rows, content, by, sketch, ranks, False, is_weighted=levels is not None)
        sketches = RowSketches(sketch, size)
        sketches.packed = table.packed
        accumulators = {**header.get("accumulators", {}), sketches.name: sketches, KernelNames.name: table.kernels}
        of_ranks = [_table(each, content, by, "default", ranks, True) for each in rank_rows]
        accumulators[RankTotals.name] = of_ranks and _rank_totals(of_ranks[0], table.keys, ranks, saved)
        _expect(not content.read(1), "length")  # reading past the end is what checks the CRC
        notices = Notices()
        for code, template, lost, count, examples in header["notices"]:
            _expect(_are(str, code, template, *examples) and _are(int, count) and count > 0, "notice")
            notices.add(Topic(code, template, bool(lost)), count, *examples)
        cutoff = header["cutoff"]
        _expect(cutoff is None or (len(cutoff) == 2 and _are(int, *cutoff)), "cutoff")
        workloads = _workloads(header.get("workloads", []), by, table.keys)
        depth = header.get("depth", MAX_DEPTH)
        _expect(_are(int, depth) and 0 < depth <= MAX_DEPTH, "depth")
        return Content(
            saved, table.keys, table.moments, accumulators, cutoff and tuple(cutoff), notices, workloads, depth
        )


def _is_level(cells: list[Any]) -> bool:
    time, total, squares = cells
    return _are(int, time) and time >= 0 and math.isfinite(total) and 0 <= squares < math.inf


def _are(wanted: type, *values: object) -> bool:
    return all(type(value) is wanted for value in values)


def _saved(header: dict[str, Any]) -> Saved:
    settings, ranks = Settings(*map(header.__getitem__, Settings._fields)), list(header["ranks"])
    by = tuple(settings.by)
    _expect(fields.metric(settings.metric) and list(map(fields.key, by)) and len(set(by)) == len(by), "options")
    _expect(_are(int, settings.sketch_size, settings.max_names) and settings.sketch in SKETCH_SIZES, "options")
    _expect(MIN_SKETCH_SIZE <= settings.sketch_size <= MAX_SKETCH_SIZE and 0 < settings.max_names <= 2**31, "options")
    _expect(
        _are(str, *header["selection"], *header["sources"], *header.get("contents", ()), *header.get("heads", ())),
        "header",
    )
    _expect(all(rank is None or (_are(int, rank) and 0 <= rank < 2**63) for rank in ranks), "header")
    recordings = header.get("recordings")
    _expect(recordings is None or (_are(int, recordings) and 0 <= recordings < _MAX_COUNT), "header")
    # Version 0.2.0 recorded the pooling of steps as a selection. It is the default now.
    selection = tuple(text for text in header["selection"] if not text.startswith("--names 'steps'"))
    return Saved(
        settings._replace(by=by),
        selection,
        ranks,
        header["sources"],
        recordings,
        list(header.get("contents", ())),
        list(header.get("heads", ())),
    )


def _workloads(described: list[Any], by: tuple[str, ...], keys: list[RowKey]) -> dict[str, Workload]:
    """If the header does not describe a workload, its label tells its name and model, and no number finds it."""
    known = {entry[0]: Workload(*entry[:5]) for entry in described}
    _expect(all(_are(str, *workload[:4]) for workload in known.values()), "workloads")
    labels = {key.labels[by.index("workload")] for key in keys} - {""} if "workload" in by else set()
    for label in labels - known.keys():
        name, _, model = label.partition("#")[0].partition("/")
        known[label] = Workload(label, name, model, id=NO_ID - 1)
    return known


def _table(
    rows: list[Any],
    content: IO[bytes],
    by: tuple[str, ...],
    sketch: str,
    ranks: list[Rank],
    of_ranks: bool,
    is_weighted: bool = False,
) -> _Table:
    _expect(len(rows) <= MAX_ROWS, "number of rows")
    keys, moments, shifts, sizes, kernels, greatest = zip(*rows, strict=True) if rows else [()] * 6
    _expect(
        _are(int, *shifts, *sizes) and all(0 <= shift < 64 for shift in shifts) and min(sizes, default=0) >= 0, "sketch"
    )
    _expect(16 * sum(sizes) <= MAX_SKETCH_BYTES and all(_are(str, *names) for names in kernels), "sketch")
    steps, counts = _words(content, sum(sizes)), _words(content, sum(sizes))
    packed = Packed(np.array(shifts, np.int64), np.cumsum([0, *sizes]), np.cumsum(steps, out=steps), counts)
    types = [fields.key(name).type for name in by]
    table = _Table(
        [_key(key, types, ranks, of_ranks) for key in keys],
        [_moments(values) for values in moments],
        packed,
        [tuple(names) or None for names in kernels],
        list(greatest),
    )
    _check_sketches(table, sketch, of_ranks, is_weighted)
    return table


def _words(content: IO[bytes], count: int) -> Ints:
    words = np.empty(count, np.int64)
    for first in range(0, count, WORDS_AT_ONCE):
        piece = words[first : first + WORDS_AT_ONCE]
        data = content.read(piece.nbytes)
        _expect(len(data) == piece.nbytes, "length")
        piece[:] = np.frombuffer(data, "<i8")
    return words


def _rank_totals(table: _Table, keys: list[RowKey], ranks: list[Rank], saved: Saved) -> tuple[RankTotals, list[int]]:
    """The ranks' totals, and the row of them that each of `keys` has, or -1."""
    totals, rows = RankTotals(), {key: row for row, key in enumerate(table.keys)}
    totals.moments.values, totals.sketches.packed, totals.ended = list(table.moments), table.packed, set(ranks)
    pairs = zip(table.moments, table.greatest, strict=True)
    totals.greatest.values = [(-(moments.high or 0), saved.ranks[part] or 0, ranks[part]) for moments, part in pairs]
    return totals, [rows.get(key.without_kind(), -1) for key in keys]


def _key(values: list[Any], types: list[type], ranks: list[Rank], of_ranks: bool) -> RowKey:
    *labels, kind, component, unit = values
    _expect(_are(str, component, unit) and (kind == "" if of_ranks else kind in KINDS), "kind")
    return RowKey(tuple(_label(*pair, ranks) for pair in zip(labels, types, strict=True)), kind, component, unit)


def _label(value: Any, wanted: type, ranks: list[Rank]) -> Any:
    if wanted is tuple:
        _expect(_are(list, value) and value and _are(str, *value), "key")
        return tuple(value)
    least = 0 if wanted is Rank else -(2**63)  # a counter may be sampled before the first call, where time begins
    _expect(_are(str, value) if wanted is str else _are(int, value) and least <= value < 2**63, "key")
    return ranks[value] if wanted is Rank else value


def _moments(values: list[Any]) -> Moments:
    moments = Moments(*values)
    is_sound = all(value is None or (type(value) in (int, float) and abs(value) < _MAX_VALUE) for value in moments[:-1])
    _expect(
        is_sound and (moments.calls is None or (_are(int, moments.calls) and 0 <= moments.calls < _MAX_COUNT)),
        "moments",
    )
    _expect(moments.squares is None or 0 <= moments.squares < math.inf, "moments")
    return moments


def _check_sketches(table: _Table, sketch: str, of_ranks: bool, is_weighted: bool) -> None:
    shifts, offsets, keys, counts = table.packed
    _expect(counts.min(initial=1) > 0 and (is_weighted or counts.sum(dtype=np.float64) < _MAX_COUNT), "counts")
    # Keys that ascend in each row lie between its first and its last.
    is_digest, is_filled = sketch == "tdigest", np.diff(offsets) > 0
    ends = keys[np.stack([offsets[:-1][is_filled], offsets[1:][is_filled] - 1])]
    if is_digest:
        _expect(not shifts.any() and (np.abs(ends.view(np.float64)) < _MAX_VALUE).all(), "centroids")
    else:
        _expect(((ends > -(2**63)) & (np.abs(ends) - 1 <= np.int64(2**63 - 1) >> shifts[is_filled])).all(), "buckets")
        lows, highs = buckets.bounds(ends, shifts[is_filled])
        _expect(((lows < _MAX_VALUE) & (highs > -_MAX_VALUE)).all(), "buckets")
    values = keys.view(np.float64) if is_digest else keys
    _expect(np.isin(np.flatnonzero(~(values[1:] >= values[:-1])) + 1, offsets).all(), "order of buckets")
    for size, moments in zip(table.packed.sizes().tolist(), table.moments, strict=True):
        if moments.calls is not None and size != moments.calls:
            _expect(size > moments.calls if is_weighted else size < moments.calls and not of_ranks, "counts")
        _expect(moments.low is None or moments.high is None or moments.low <= moments.high, "extremes")
