"""An example of a new column: how many calls of each row have the value 0. docs/development.md walks through it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flatstat._model.options import Options
from flatstat._query.accumulators.base import ByRow, Draft, Measured

_UNKNOWN = -1


@dataclass(eq=False)
class Zeros(ByRow[int]):
    name = "zeros"

    @classmethod
    def for_profile(cls, options: Options) -> Self | None:
        return cls() if options.sort == cls.name else None

    def add(self, spans: Measured, /) -> None:
        counts = np.bincount(spans.rows[(spans.rows >= 0) & (spans.values == 0)], minlength=len(spans.keys))
        self.put(range(len(counts)), counts.tolist())

    def add_totals(self, totals: Measured, /) -> None:
        self.put(totals.rows.tolist(), totals.batch.saved.get(self.name) or [_UNKNOWN] * len(totals.rows))

    def combine(self, one: int, other: int, /) -> int:
        return _UNKNOWN if _UNKNOWN in (one, other) else one + other

    def save(self) -> list[int | None]:
        return self.values

    def present(self, draft: Draft, /) -> None:
        draft.columns[self.name] = [None if count == _UNKNOWN else count for count in self.values]
