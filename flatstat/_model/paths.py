"""Call paths: as ids while calls are read, and as tuples of names in a row's key."""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from flatstat._model.arrays import MISSING, Array, Ints
from flatstat._model.names import OTHER
from flatstat._native._core import Groups

MAX_DEPTH = 450  # Python's parser of JSON takes no deeper tree, whether from timemory or for hatchet
OVERLAYS = "[overlay]"  # in a report for people, the root of all overlays

CallPath = tuple[str, ...]  # the names, from the root down


class Paths:
    """Each path is a pair of the path above it, which is `MISSING` for a root, and the id of a name."""

    def __init__(self) -> None:
        self.pairs = Groups(2)  # the nester adds to these too
        self.depth = MAX_DEPTH  # what lies deeper is folded, so the nester need not tell such paths apart

    def below(self, paths: Array, names: Array) -> Ints:
        """Each path with one more name at its end."""
        return self.pairs.look_up([paths, names])[0].astype(np.int64)

    def roots(self, names: Array) -> Ints:
        return self.below(np.full(len(names), MISSING), names)

    def spelled(self, paths: Iterable[int], text_of: Callable[[int], str]) -> list[CallPath]:
        """The names of each path. `text_of` gives the name that has an id."""
        known: dict[int, CallPath] = {MISSING: ()}
        found = []
        for path in paths:
            above, unknown = path, []
            while above not in known:
                parent, name = self.pairs[above]
                unknown.append((above, parent, name))
                above = parent
            for own, parent, name in reversed(unknown):
                names = known[parent]
                known[own] = names if len(names) > self.depth else folded((*names, text_of(name)), self.depth)
            found.append(known[path])
        return found


def folded(path: CallPath, depth: int) -> CallPath:
    """The path with one [other] in place of all its names below `depth` levels."""
    return path if len(path) <= depth else (*path[:depth], OTHER)


def depth_for(paths: Collection[CallPath], limit: int) -> int:
    """The greatest depth at which folding leaves at most `limit` of these paths, which are more; at least 1."""
    low, high, step = 1, max(map(len, paths)) - 1, 2
    while low < high:  # the answer is mostly near the greatest depth, and fewer paths are left after each miss
        depth = max(high + 1 - step, (low + high + 1) // 2)
        fewer = {path if len(path) <= depth else (*path[:depth], OTHER) for path in paths}
        if len(fewer) <= limit:
            low = depth
        else:
            high, paths, step = depth - 1, fewer, 2 * step
    return low
