"""A compact picture of a row's distribution."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flatstat._model.profile import Distribution
from flatstat._reporters.html.view import Json, plain

_STEPS = 1000  # a curve's points are whole steps along the axis
_AT_ZERO = -1  # the step of a zero, which a logarithmic axis has no place for
_LOG_RATIO = 10  # values that span this factor get a logarithmic axis


class Fineness(NamedTuple):
    bins: int  # of the histogram
    points: int  # of the cumulative curve, which holds every call if there are no more


def picture(distributions: Sequence[Distribution | None], fineness: Fineness) -> Json | None:
    """Histograms and cumulative curves on one axis. If that is logarithmic, `zeros` are in no bin."""
    sides = [each if each is not None and len(each.values) else None for each in distributions]
    if not (known := [each.values for each in sides if each]):
        return None
    low, high = float(min(values[0] for values in known)), float(max(values[-1] for values in known))
    least = min((float(values[values.searchsorted(0, "right")]) for values in known if values[-1] > 0), default=high)
    log = low >= 0 and least > 0 and high >= _LOG_RATIO * least
    low, bins = least if log else low, fineness.bins if low < high else 1

    def side(values: np.ndarray, counts: np.ndarray) -> Json:
        zeros = int(values.searchsorted(0, "right")) if log else 0
        along = np.log(values[zeros:] / low) / math.log(high / low) if log else (values - low) / (high - low or 1)
        heights = np.bincount(np.minimum((along * bins).astype(np.int64), bins - 1), counts[zeros:], bins)
        steps = np.concatenate([[_AT_ZERO] * zeros, np.rint(along * _STEPS)]).astype(np.int64)
        ends = counts.cumsum()
        points = min(int(ends[-1]), fineness.points)
        positions = np.rint(np.arange(points) * ((ends[-1] - 1) / max(points - 1, 1)))
        drawn = {
            "bins": heights.astype(np.int64).tolist(),
            "curve": steps[ends.searchsorted(positions, "right")].tolist(),
        }
        return drawn | {"zeros": int(ends[zeros - 1])} if zeros else drawn

    return {
        "low": plain(low, 12),
        "high": plain(high, 12),
        "log": log,
        "sides": [each and side(*each) for each in sides],
    }
