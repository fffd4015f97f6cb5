"""The accumulators of a profile. Each adds calls, merges with others of its class, and gives its columns."""

from flatstat._query.accumulators.base import Accumulator
from flatstat._query.accumulators.kernel_names import KernelNames
from flatstat._query.accumulators.levels import Levels
from flatstat._query.accumulators.moments import RowMoments
from flatstat._query.accumulators.rank_totals import RankTotals
from flatstat._query.accumulators.sketches import RowSketches
from flatstat._query.accumulators.slowest import SlowestCalls
from flatstat._query.accumulators.unmatched import Unmatched

# Each class decides from the options whether it is wanted. Their columns come in this order.
OF_A_PROFILE: tuple[type[Accumulator], ...] = (
    RowMoments,
    Levels,
    RowSketches,
    RankTotals,
    KernelNames,
    SlowestCalls,
    Unmatched,
)
