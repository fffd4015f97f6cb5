"""The sketch of each row's values, which gives its percentiles and its distribution."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from flatstat._model.arrays import Array, Ids
from flatstat._model.lazy import Lazy
from flatstat._model.notices import Topic
from flatstat._model.options import Options
from flatstat._model.profile import Distribution, percentile_column
from flatstat._query.accumulators.base import Accumulator, Draft, Measured, keeps_order, state
from flatstat._stats.buckets import pack_weighted
from flatstat._stats.moments import MomentColumns, Moments
from flatstat._stats.percentiles import Percentiles
from flatstat._stats.sketches import NO_ROWS, Builder, Packed, builder

NO_PERCENTILES = Topic(
    "no_percentiles",
    "{n} {row has|rows have} no percentiles, because the input holds only totals of {its|their} calls; "
    "record a Perfetto trace, or set OMNITRACE_TIMELINE_PROFILE=ON (or ROCPROFSYS_, TIMEMORY_), "
    "or guess with --estimate",
)
ESTIMATED = Topic(
    "estimated", "the percentiles of {n} {row are|rows are} estimates from a log-normal fit, not measurements"
)


@dataclass(eq=False)
class RowSketches(Accumulator):
    name = "sketches"
    sketch: str = "default"
    size: int = 4096
    is_weighted: bool = False  # it counts the nanoseconds that each value held, and at least 1 for each sample
    packed: Packed = state(lambda: NO_ROWS)  # all that was added, unless there is a builder
    _builder: Builder | None = state(lambda: None)

    @classmethod
    def for_profile(cls, options: Options) -> Self:
        return cls(options.sketch, options.sketch_size, is_weighted=options.metric == "value")

    def add(self, spans: Measured, /) -> None:
        self.add_measured(spans.rows, spans)

    def add_measured(self, rows: Ids, spans: Measured) -> None:
        if self.is_weighted:
            self._open().merge(*pack_weighted(rows, spans.values, np.maximum(spans.batch["hold_time"], 1)))
        else:
            self.add_values(rows, spans.values)

    def add_values(self, rows: Ids, values: Array) -> None:
        self._open().add(rows, values)

    def add_totals(self, totals: Measured, /) -> None:
        if saved := totals.batch.saved.get(self.name):
            return self.merge(totals.rows, saved)
        # The least and the greatest of one or two calls are those calls themselves.
        entries = zip(totals.rows.tolist(), totals.values, totals.batch["per_call"].tolist(), strict=True)
        known = [
            (row, value)
            for row, moments, per_call in entries
            if per_call and moments.calls in (1, 2) and None not in (moments.low, moments.high)
            for value in (moments.low, moments.high)[: moments.calls]
        ]
        rows, values = np.array(known, np.float64).reshape(-1, 2).T
        return self.add(totals._replace(rows=rows.astype(np.int32), values=values))

    def merge(self, rows: Ids, other: Self, /) -> None:
        is_empty = self._builder is None and not len(self.packed.shifts)
        if is_empty and self.size == other.size and keeps_order(rows):
            self.packed = other.packed  # unpacking would take several times the memory
        else:
            self._open().merge(rows, *other.packed)

    def close(self, size: int, /) -> None:
        if self._builder or size != len(self.packed.shifts):
            self.packed, self._builder = Packed(*self._open().drain(size)), None

    def memory(self) -> int:
        return self._builder.memory() if self._builder else 16 * len(self.packed.keys)

    def _open(self) -> Builder:
        if self._builder is None:
            self._builder = builder(self.sketch, self.size)
            self._builder.merge(np.arange(len(self.packed.shifts), dtype=np.int32), *self.packed)
            self.packed = NO_ROWS
        return self._builder

    def percentiles(self, moments: MomentColumns) -> Percentiles:
        return Percentiles(self.packed, moments, self.sketch, self.size, self.is_weighted)

    def present(self, draft: Draft, /) -> None:
        percentiles, wanted, rows = self.percentiles(draft.moments), draft.options.percentiles, range(len(draft.keys))
        values = percentiles.values(wanted, draft.exact)
        unmeasured = np.flatnonzero(~percentiles.is_recorded).tolist()
        estimates = {row: _estimate(Moments(*(column[row] for column in draft.moments)), draft) for row in unmeasured}
        for row, own in estimates.items():
            values[row] = own or np.nan
        for percentile, column in zip(wanted, (values.T / draft.scales).tolist(), strict=True):
            for row in (row for row, own in estimates.items() if not own):
                column[row] = None
            draft.columns[percentile_column(percentile)] = column
        errors = draft.details["sketch_error"] = percentiles.errors()
        draft.columns["error"] = [0.0 if own else None for own in percentiles.is_recorded] if draft.exact else errors
        if draft.options.estimate:
            draft.columns["estimated"] = [bool(estimates.get(row)) for row in rows]
        draft.details["distribution"] = Lazy({"row": rows, "scale": draft.scales}, partial(_getters, percentiles))


def _getters(percentiles: Percentiles, cells: Iterable[tuple[Any, ...]]) -> Iterable[Callable[[], Distribution | None]]:
    return (partial(percentiles.distribution, row, scale) for row, scale in cells)


def _estimate(moments: Moments, draft: Draft) -> list[float]:
    """The percentiles of a row whose calls were not recorded, if they may be guessed and can be."""
    calls, mean, std, low, high = moments.calls, moments.mean, moments.std, moments.low, moments.high
    if not draft.options.estimate or calls is None or mean is None or std is None or low is None or high is None:
        draft.notices.add(NO_PERCENTILES)
        return []
    from flatstat._stats.estimate import estimate

    draft.notices.add(ESTIMATED)
    return estimate(calls, mean, std, low, high, draft.options.percentiles)
