"""Which roof of the roofline model bounds a kernel."""

from collections.abc import Mapping

from flatstat._model.profile import Row
from flatstat._reporters import scale

LEVELS = ("l1", "l2", "hbm")
Ceilings = Mapping[str, Mapping[str, float]]  # `gflops` by precision, and `bandwidth` by level


def of_memory(row: Row, ceilings: Ceilings) -> dict[str, float]:
    """The GFLOP/s that each level's bandwidth allows at the kernel's intensity, where both are known."""
    bandwidths = ceilings.get("bandwidth", {})
    known = (level for level in LEVELS if row.get(f"ai_{level}") and bandwidths.get(level))
    return {level: row[f"ai_{level}"] * bandwidths[level] for level in known}


def verdict(row: Row, ceilings: Ceilings) -> str:
    """Names the lowest roof, if that is the same whichever precision the kernel computes in."""
    gflops, roofs = row.get("gflops"), of_memory(row, ceilings)
    if not gflops or not roofs:
        return ""
    if not (possible := [peak for peak in ceilings.get("gflops", {}).values() if peak >= gflops]):
        return ""
    level = min(roofs, key=roofs.__getitem__)
    memory = f"{level.upper()} bandwidth, of which the kernel reaches {100 * gflops / roofs[level]:.0f}%"
    if roofs[level] <= min(possible):
        return f"The lowest roof is {memory}."
    compute = " to ".join(dict.fromkeys(map(scale.digits, (min(possible), max(possible)))))
    if roofs[level] >= max(possible):
        return f"The lowest roof is compute, at {compute} GFLOP/s."
    return f"By precision, the lowest roof is compute ({compute} GFLOP/s) or {memory}."
