"""The mean and standard deviation of a counter, with each sample weighted by the time that its value held."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from flatstat._model.arrays import Ids
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Topic
from flatstat._model.options import Options
from flatstat._query.accumulators.base import ByRow, Draft, Measured, state
from flatstat._stats.moments import UNKNOWN, Moments

UNWEIGHTED = Topic(
    "unweighted_counters",
    "a summary from flatstat 0.2.0 weighs every sample the same, however long its value held; save it again",
    lost=True,
)
_NO_TIME = UNKNOWN._replace(calls=0)


@dataclass(eq=False)
class Levels(ByRow[Moments]):
    """In its moments, each nanosecond is one observation."""

    name = "levels"
    has_unweighted: bool = state(bool)

    @classmethod
    def for_profile(cls, options: Options) -> Self | None:
        return cls() if options.metric == "value" else None

    def add(self, spans: Measured, /) -> None:
        is_kept = spans.rows >= 0
        rows, indices = np.unique(spans.rows[is_kept], return_inverse=True)
        values, weights = spans.values[is_kept], spans.batch["hold_time"][is_kept]
        times, totals = np.bincount(indices, weights), np.bincount(indices, weights * values)
        squares = np.bincount(indices, weights * (values - (totals / np.maximum(times, 1))[indices]) ** 2)
        columns = zip(times.tolist(), totals.tolist(), squares.tolist(), strict=True)
        self.put(rows.tolist(), (_build_moments(*cells) for cells in columns))

    def add_totals(self, totals: Measured, /) -> None:
        if (saved := totals.batch.saved.get(self.name)) is None:
            self.has_unweighted = True
        else:
            self.put(totals.rows.tolist(), (_build_moments(*cells) for cells in saved))

    def combine(self, one: Moments, other: Moments, /) -> Moments:
        return one.merged(other) if one.calls and other.calls else one if one.calls else other

    def merge(self, rows: Ids, other: Self, /) -> None:
        super().merge(rows, other)
        self.has_unweighted |= other.has_unweighted

    def save(self) -> list[list[float]] | None:
        rows = (moments or _NO_TIME for moments in self.values)
        return None if self.has_unweighted else [[row.calls or 0, row.total or 0, row.squares or 0] for row in rows]

    def present(self, draft: Draft, /) -> None:
        """A row in which no time passes keeps the mean and standard deviation of its samples."""
        if self.has_unweighted and any(self.values):
            raise FlatstatError(
                "a summary of counters from flatstat 0.2.0 cannot merge with other inputs; save it again"
            )
        draft.notices.add(UNWEIGHTED, self.has_unweighted)
        columns = draft.columns
        for row, moments in enumerate(self.values):
            if moments and moments.calls and moments.mean is not None:
                low, high, scale = columns["min"][row], columns["max"][row], draft.scales[row]
                columns["mean"][row] = min(max(moments.mean / scale, low), high)  # rounding may exceed the extremes
                if columns["std"][row]:
                    columns["std"][row] = math.sqrt((moments.squares or 0) / moments.calls) / scale


def _build_moments(time: float, total: float, squares: float) -> Moments:
    return UNKNOWN._replace(calls=int(time), total=total, squares=squares) if time else _NO_TIME
