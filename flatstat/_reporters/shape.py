"""The shape of a row's distribution: its histogram, its peaks and its skew."""

import math
from typing import Any, NamedTuple

import numpy as np

from flatstat._model.arrays import Floats, Ints
from flatstat._model.profile import Distribution

MIN_CALLS = 20  # fewer calls have no shape to speak of
_LOG_RATIO = 10  # values that span this factor get a logarithmic scale
_SAMPLE = 4096
_GRID = 256
_MIN_SHARE = 0.02  # of the calls, in a peak
_MIN_DISTANCE = 0.1  # between two peaks, as a share of the greater


class Histogram(NamedTuple):
    """`counts[i]` calls lie from `edges[i]` up to `edges[i + 1]`. The last bin includes its upper edge."""

    edges: Floats
    counts: Ints
    log: bool  # the bins are equal on a logarithmic scale, except that the first also holds any zeros


class Peak(NamedTuple):
    """A cluster of calls, set apart from the next by a valley."""

    value: float  # its median
    share: float  # of all calls, from 0 to 1


def histogram(distribution: Distribution, bins: int, log: bool | None = None) -> Histogram:
    """Bins from the least value to the greatest, or one bin if they are equal. By default the scale suits the data."""
    values, counts = distribution
    if values[0] == values[-1]:
        return Histogram(values[[0, -1]].astype(np.float64), np.array([counts.sum()]), False)
    positive = values[values > 0]
    if values[0] < 0 or len(positive) < 2:
        log = False
    elif log is None:
        log = bool(positive[-1] >= _LOG_RATIO * positive[0])
    edges = np.geomspace(positive[0], values[-1], bins + 1) if log else np.linspace(values[0], values[-1], bins + 1)
    edges[0] = values[0]
    binned = np.zeros(bins, np.int64)
    np.add.at(binned, np.searchsorted(edges[1:-1], values, side="right"), counts)
    return Histogram(edges, binned, log)


def heights(distribution: Distribution, bins: int) -> list[float]:
    """A histogram's heights from 0 to 1. They go by the root of the count, so that a small second peak shows."""
    counts = histogram(distribution, bins).counts
    return [math.sqrt(share) for share in (counts / counts.max()).tolist()]


def quantile(distribution: Distribution, percentile: float) -> float:
    """A percentile of the sketched values, interpolated as numpy does."""
    position = (int(distribution.counts.sum()) - 1) * percentile / 100
    low, high = distribution.at(np.array([np.floor(position), np.ceil(position)], np.int64))
    return float(low + (high - low) * (position % 1))


def too_few(percentile: float, calls: int) -> bool:
    """Whether less than one call is expected beyond this percentile, as with p99 of 20."""
    return 0 < percentile < 100 and calls * min(percentile, 100 - percentile) < 100 - 1e-6


def skew(distribution: Distribution) -> int:
    """1 for a long tail of high values, -1 for one of low values, and 0 for neither or too few calls."""
    values, counts = distribution
    if counts.sum() < MIN_CALLS:
        return 0
    low, median, high = (quantile(distribution, percentile) for percentile in (1, 50, 99))
    pull = float(np.average(values, weights=counts)) - median
    for sign, far, near in ((1, high - median, median - low), (-1, median - low, high - median)):
        if far >= near and (sign * pull > 0.1 * abs(median) or far > max(3 * near, 0.5 * abs(median))):
            return sign
    return 0


def peaks(distribution: Distribution) -> list[Peak]:
    """The clusters of calls in ascending order: one, unless a deep valley lies between well-filled ones."""
    calls = int(distribution.counts.sum())
    if calls < MIN_CALLS or len(distribution.values) == 1:
        return [Peak(quantile(distribution, 50), 1.0)]
    size = min(calls, _SAMPLE)
    positions = ((np.arange(size) + 0.5) * calls / size).astype(np.int64)
    sample, smooth = _sampled(distribution, positions)
    clusters = np.split(sample, _cuts(smooth, max(5, int(_MIN_SHARE * size))))
    return [Peak(_median(cluster), len(cluster) / size) for cluster in _joined(clusters)]


def _sampled(distribution: Distribution, positions: Ints) -> tuple[Floats, Floats]:
    """The values at `positions`, as they are and on the scale on which peaks are sought.

    Equal values are spread over one tick of the clock, or each tick of a coarse clock would be a peak.
    """
    values, counts = distribution
    ends = np.cumsum(counts)
    index = np.searchsorted(ends, positions, side="right")
    tick = min(np.diff(values).min(), np.abs(values[values != 0]).min()) if len(values) > 2 else 0.0
    sample = values[index]
    smooth = sample + tick * (0.5 - (ends[index] - positions - 0.5) / counts[index])
    return sample, smooth if values[0] < 0 else np.log(smooth if values[0] > 0 else smooth + values[1])


def _cuts(points: Floats, least: int) -> list[int]:
    """Where ascending points split. Each part is looked at again, as a far cluster blurs those that are close."""
    valleys = _valleys(points, least)
    if not valleys:
        return []
    parts = zip([0, *valleys], np.split(points, valleys), strict=True)
    return sorted(valleys + [start + cut for start, part in parts for cut in _cuts(part, least)])


def _valleys(points: Floats, least: int) -> list[int]:
    """The deep valleys of a smoothed histogram that have `least` points on each side."""
    if (size := len(points)) < 2 * least:
        return []
    low, high = points[least // 4], points[-1 - least // 4]  # strays would squeeze the rest into a few bins
    if not high - low > 1e-9 * abs(high):
        return []
    edges = np.linspace(low, high, _GRID + 1)
    counts = np.diff(points.searchsorted(edges[:-1]), append=points.searchsorted(high, "right"))
    deviation = min(points.std(), (points[3 * size // 4] - points[size // 4]) / 1.34)
    bandwidth = min(max(deviation * size**-0.2 / (edges[1] - edges[0]), 2), _GRID / 8)  # Silverman's rule, in bins
    # Not normalised, so that a height is about a number of calls and its noise is the root of that.
    kernel = np.exp(-0.5 * (np.arange(-_GRID // 2 + 1, _GRID // 2) / bandwidth) ** 2)
    smooth = np.convolve(counts, kernel, "same")
    rims = np.minimum(np.maximum.accumulate(smooth), np.maximum.accumulate(smooth[::-1])[::-1])
    heights = smooth.tolist() if _is_deep(smooth, rims).any() else []
    cuts, top, bottom = [0], 0, 0
    for index, height in enumerate(heights):
        if 2 * heights[bottom] < height and _is_deep(heights[bottom], min(heights[top], height)):
            cut = int(np.searchsorted(points, edges[bottom]))
            if min(cut - cuts[-1], size - cut) >= least:
                cuts.append(cut)
                top = bottom = index
        if height > heights[top]:
            top = bottom = index
        elif height < heights[bottom]:
            bottom = index
    return cuts[1:]


def _is_deep(floor: Any, rim: Any) -> Any:
    """Whether a valley is less than half as high as its rim, and lower by more than noise. It takes arrays too."""
    return (floor < rim / 2) & (rim - floor > 2.5 * (rim + floor) ** 0.5)


def _joined(clusters: list[Floats]) -> list[Floats]:
    """Joins neighbours that are too close to matter."""
    kept = clusters[:1]
    for cluster in clusters[1:]:
        before, after = _median(kept[-1]), _median(cluster)
        if after - before < _MIN_DISTANCE * max(abs(before), abs(after)):
            kept[-1] = np.concatenate([kept[-1], cluster])
        else:
            kept.append(cluster)
    return kept


def _median(ascending: Floats) -> float:
    """`np.median` imports `numpy.ma`, which takes longer than drawing a table."""
    return float(ascending[(len(ascending) - 1) // 2] + ascending[len(ascending) // 2]) / 2
