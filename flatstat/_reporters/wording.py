"""The sentences about a result that all reports for people share."""

from collections.abc import Sequence

from flatstat._model.comparison import FlatComparison
from flatstat._model.lazy import column
from flatstat._model.names import STEP_ROWS
from flatstat._model.profile import FlatProfile, Row
from flatstat._model.table import Table

OVERLAY = "waits, mirrored ranges and profiler overhead; not work"
OVERLAY_TITLE = f"Overlay ({OVERLAY})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def chosen(result: FlatProfile | FlatComparison | Table) -> list[str]:
    """How the calls were chosen: no line, one, or one for each side."""
    base, new = result.selections if isinstance(result, FlatComparison) else (result.selection,) * 2
    if base == new:
        return [f"Calls chosen with {' '.join(base)}"] if base else []
    return [
        f"{label} calls chosen with {' '.join(own)}" if own else f"{label} calls: all"
        for label, own in (("Base", base), ("New", new))
    ]


def pooled_steps(result: FlatProfile | FlatComparison, shown: Sequence[Row]) -> list[str]:
    """Explains the row of the pooled steps, if it is among these."""
    names = (
        name for name in STEP_ROWS if result.pools_steps and any(name in column(shown, key) for key in result.keys)
    )
    return [f"{name} pools the numbered steps; --names full keeps them apart." for name in names]
