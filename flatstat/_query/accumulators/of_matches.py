"""The sketches, the slowest calls and the ranks' totals, for only the rows that a `--name` may stand for.

Among tens of thousands of names, keeping them for every row would take longer than the profile does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter, itemgetter

import numpy as np

from flatstat._model.arrays import GrowingIds
from flatstat._query.accumulators.base import Accumulator, Measured, state
from flatstat._query.accumulators.rank_totals import RankTotals
from flatstat._query.accumulators.sketches import RowSketches
from flatstat._query.accumulators.slowest import SlowestCalls


@dataclass(eq=False, kw_only=True)
class _OfMatches(Accumulator):
    matcher: Callable[[str], bool]
    position: int  # of `name` among the keys
    _matches: GrowingIds = state(GrowingIds)  # by row

    def add(self, spans: Measured, /) -> None:
        if self.matcher not in spans.subsets:
            spans.subsets[self.matcher] = self._matching(spans)
        super().add(spans.subsets[self.matcher])

    def _matching(self, spans: Measured) -> Measured:
        names = map(itemgetter(self.position), map(attrgetter("labels"), spans.keys[self._matches.size :]))
        self._matches.extend(list(map(self.matcher, names)))
        chosen = np.flatnonzero(self._matches[spans.rows] != 0)
        chosen = chosen[spans.rows[chosen] >= 0]
        return Measured(spans.batch.take(chosen), spans.rows[chosen], spans.values[chosen], spans.keys, {})

    def close(self, size: int, /) -> None:
        self._matches = GrowingIds()
        super().close(size)


@dataclass(eq=False, kw_only=True)
class SketchesOfMatches(_OfMatches, RowSketches):
    pass


@dataclass(eq=False, kw_only=True)
class SlowestOfMatches(_OfMatches, SlowestCalls):
    pass


@dataclass(eq=False, kw_only=True)
class RankTotalsOfMatches(_OfMatches, RankTotals):
    pass
