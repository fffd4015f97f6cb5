"""The classic t-digest, behind the interface of the default sketch. It gives no bound on its error."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from fastdigest import TDigest

from flatstat._model.arrays import Floats, Ids, Ints
from flatstat._stats.sketches import Packed


def _restore(keys: Ints, counts: Ints, size: int, low: float | None = None, high: float | None = None) -> TDigest:
    means = keys.view(np.float64).tolist()
    centroids = [{"m": mean, "c": float(count)} for mean, count in zip(means, counts.tolist(), strict=True)]
    extremes = {"min": means[0] if low is None else low, "max": means[-1] if high is None else high}
    return TDigest.from_dict({"max_centroids": size, "centroids": centroids, **extremes})


class Digests:
    def __init__(self, size: int) -> None:
        self._size = size
        self._digests: dict[int, TDigest] = defaultdict(partial(TDigest, size))

    def add(self, rows: Ids, values: Ints | Floats, /) -> None:
        order = np.argsort(rows, kind="stable")
        distinct, firsts = np.unique(rows[order], return_index=True)
        for row, group in zip(distinct.tolist(), np.split(values[order].astype(np.float64), firsts)[1:], strict=True):
            if row >= 0:
                self._digests[row].batch_update(group.tolist())

    def merge(self, rows: Ids, shifts: Ints, offsets: Ints, keys: Ints, counts: Ints, /) -> None:
        packed = Packed(shifts, offsets, keys, counts)
        for index, row in enumerate(rows.tolist()):
            if row >= 0 and offsets[index] < offsets[index + 1]:
                self._digests[row].merge_inplace(_restore(*packed.entries(index), self._size))

    def drain(self, rows: int, /) -> tuple[Ints, Ints, Ints, Ints]:
        digests = (self._digests.pop(row, None) for row in range(rows))
        centroids = [np.array(sorted(digest.centroids) if digest else []).reshape(-1, 2) for digest in digests]
        means, weights = np.concatenate([np.empty((0, 2)), *centroids]).T
        offsets = np.cumsum([0, *map(len, centroids)])
        return np.zeros(rows, np.int64), offsets, means.copy().view(np.int64), np.rint(weights).astype(np.int64)

    def memory(self) -> int:
        return 5000 * len(self._digests) + 16 * sum(digest.n_centroids for digest in self._digests.values())


def percentiles(packed: Packed, row: int, size: int, low: float, high: float, wanted: Sequence[float]) -> Floats:
    digest = _restore(*packed.entries(row), size, low, high)
    return np.clip(digest.quantile_vec([percentile / 100 for percentile in wanted]), low, high)
