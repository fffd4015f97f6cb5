"""Count, sums, extremes and standard deviation."""

from dataclasses import dataclass
from typing import Self

from flatstat._model.options import Options
from flatstat._model.records import records
from flatstat._native._core import RealMoments, WholeMoments
from flatstat._query.accumulators.base import ByRow, Draft, Measured, state
from flatstat._stats.moments import UNKNOWN, MomentColumns, Moments, mean_of, std_of


def native_moments(spans: Measured) -> WholeMoments:
    return RealMoments() if spans.values.dtype.kind == "f" else WholeMoments()


@dataclass(eq=False)
class RowMoments(ByRow[Moments]):
    name = "moments"
    metric: str = "duration"
    _native: WholeMoments | None = state(lambda: None)

    @classmethod
    def for_profile(cls, options: Options) -> Self:
        return cls(options.metric)

    def add(self, spans: Measured, /) -> None:
        self._native = self._native or native_moments(spans)
        self._native.add(spans.rows, spans.values, spans.batch["self"], spans.batch["outermost"])

    def add_totals(self, totals: Measured, /) -> None:
        self.put(totals.rows.tolist(), totals.values)

    def combine(self, one: Moments, other: Moments, /) -> Moments:
        return one.merged(other)

    def close(self, size: int, /) -> None:
        if self._native:
            found, self._native = records(Moments, self._native.rows()), None
            if self.metric != "duration":  # native code sums self times and outer totals whatever the values are
                unknown = {"outer_total": None} if self.metric == "self" else {"outer_total": None, "self_time": None}
                found = [row._replace(**unknown) for row in found]
            earlier, self.values = self.values, [row if row.calls else None for row in found]
            self.put(range(len(earlier)), earlier)
        super().close(size)

    def rows(self) -> list[Moments]:
        return [moments or UNKNOWN for moments in self.values]

    def columns(self) -> MomentColumns:
        return MomentColumns.of(self.rows())

    def present(self, draft: Draft, /) -> None:
        calls, total, self_time, outer, low, high, squares = draft.moments
        outer = list(outer)
        for row in draft.others:
            outer[row] = None  # whether the names that have become [other] were nested in each other is not known
        columns = {"total": total, "self": self_time, "outer_total": outer, "min": low, "max": high}
        columns |= {"mean": list(map(mean_of, calls, total)), "std": list(map(std_of, calls, squares))}
        draft.columns |= {"count": calls} | {name: draft.scaled(column) for name, column in columns.items()}
