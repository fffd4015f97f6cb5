"""What a query leaves behind: the statistics of each row without the calls, in a form that merges."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from flatstat._model.arrays import Ids
from flatstat._model.errors import FlatstatError
from flatstat._model.names import OTHER, Priority, cutoff_for
from flatstat._model.notices import Notices
from flatstat._model.paths import MAX_DEPTH, depth_for
from flatstat._model.tracks import StatedRanks
from flatstat._model.workloads import Workload
from flatstat._query import fields
from flatstat._query.accumulators.base import Accumulator
from flatstat._query.query import Query
from flatstat._query.rows import RowKey, limited, names_in, paths_in, with_names_folded, with_paths_folded

MAX_ROWS = 2_000_000
MAX_SKETCH_BYTES = 2 << 30
_LEAST_PATHS = 1000  # --max-names limits paths too, but a few names make many
_SERIAL_NUMBERS: Priority = (5, 0)  # the cutoff for all names that hold a number of five digits or more


class Summary:
    """Row `i` has the key `keys[i]`, and is row `i` of each accumulator. Merging gives the same in any order."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.ranks: StatedRanks = {}
        self.workloads: dict[str, Workload] = {}
        self.cutoff: Priority | None = None  # names of this priority and above belong to [other]
        self.depth = MAX_DEPTH  # and so does what lies deeper in a path
        self.notices = Notices()
        self.keys: list[RowKey] = []
        self.accumulators: dict[str, Any] = {each.name: each.empty() for each in query.accumulators}
        self._rows: dict[RowKey, int] = {}  # the index of `keys`, which is dropped while it is not needed
        self._limited: tuple[Priority | None, int, int] = None, MAX_DEPTH, 0  # cutoff, depth and rows, as last limited

    @property
    def is_limited(self) -> bool:
        """Whether the cutoff and the depth have been applied to all keys."""
        return self._limited == (self.cutoff, self.depth, len(self.keys))

    def rows_of(self, keys: Iterable[RowKey]) -> Ids:
        """The row of each key. Those that are new get one."""
        rows, known = self._rows, self.keys
        rows.update(zip(known[len(rows) :], range(len(rows), len(known)), strict=True))
        found = [rows.setdefault(key, len(rows)) for key in keys]
        known += reversed(list(islice(reversed(rows), len(rows) - len(known))))
        return np.array(found, np.int32)

    def merge(self, other: "Summary") -> None:
        """Adds a summary that has been closed, and leaves it as it is."""
        self.ranks |= other.ranks
        self.workloads |= other.workloads
        self.notices.merge(other.notices)
        self.lower_cutoff(other.cutoff, other.depth)
        self._add_rows(self.rows_of(limited(self.query.by, other.keys, self.cutoff, self.depth)), other.accumulators)
        if len(self.keys) > max(self._limited[-1], self.query.max_names) * 3 // 2:
            self._limit_names()

    def lower_cutoff(self, cutoff: Priority | None, depth: int = MAX_DEPTH) -> None:
        self.depth = min(self.depth, depth)
        self.cutoff = min(filter(None, (self.cutoff, cutoff)), default=None)

    def end_ranks(self, tasks: Mapping[int, Hashable]) -> None:
        """Says that all calls of its ranks are in. `tasks` tells for each recording which task it was read in."""
        self.close()
        for accumulator in self.accumulators.values():
            accumulator.end_ranks(self.keys, self.ranks, tasks, self.notices)
        self._close_accumulators()

    def close(self) -> "Summary":
        """Applies --max-names and puts the accumulators in their compact form. More can be merged afterwards."""
        if not self.is_limited:
            self._limit_names()
        self._close_accumulators()
        self._rows = {}
        return self

    def regroup(self, keys: Iterable[RowKey]) -> Ids:
        """Gives each row a new key, and returns its new row. Rows that get the same key are merged."""
        fresh = Summary(self.query)
        moves = fresh.rows_of(keys)
        self._rebuild(fresh.keys, moves)
        return moves

    def keep(self, rows: list[int]) -> None:
        """Drops all other rows."""
        keys, moves = [self.keys[row] for row in rows], np.full(len(self.keys), -1, np.int32)
        moves[rows] = range(len(rows))
        self._rebuild(keys, moves)

    def check_size(self) -> None:
        if len(self.keys) > MAX_ROWS or sum(each.memory() for each in self.accumulators.values()) > MAX_SKETCH_BYTES:
            raise FlatstatError(
                f"the profile needs more than {MAX_ROWS:,} rows or {MAX_SKETCH_BYTES >> 30} GiB of sketches, which is "
                "the limit; use fewer --by keys, a smaller --sketch-size, or --rename"
            )

    def _rebuild(self, keys: list[RowKey], moves: Ids) -> None:
        self._close_accumulators()
        before, self.accumulators = self.accumulators, {each.name: each.empty() for each in self.query.accumulators}
        self.keys, self._rows, self._limited = keys, {}, (None, MAX_DEPTH, 0)
        self._add_rows(moves, before)
        self._close_accumulators()

    def _add_rows(self, rows: Ids, accumulators: Mapping[str, Accumulator]) -> None:
        for name, accumulator in self.accumulators.items():
            accumulator.merge(rows, accumulators[name])
        self.check_size()

    def _close_accumulators(self) -> None:
        for accumulator in self.accumulators.values():
            accumulator.close(len(self.keys))

    def _limit_names(self) -> None:
        """The keys are changed first, and the rows then merged once."""
        by, limit = self.query.by, self.query.max_names
        named = sum(bool(fields.key(name).with_names) for name in by)
        is_within = not self.cutoff and "path" not in by and len(self.keys) * named <= limit
        names = {} if is_within else names_in(by, self.keys)
        for uncounted in "", OTHER:
            names.pop(uncounted, None)
        if len(names) > limit:
            self.lower_cutoff(cutoff_for(names, limit))
        keys = with_names_folded(by, with_paths_folded(by, self.keys, self.depth), names, self.cutoff)
        if "path" in by:
            keys = self._limit_paths(keys, names)
        if keys != self.keys:
            self.regroup(keys)
        self._limited = (self.cutoff, self.depth, len(self.keys))

    def _limit_paths(self, keys: list[RowKey], names: Iterable[str]) -> list[RowKey]:
        """Where there are too many paths, gives up the names that look made for each call, and then the deepest levels.

        More paths can only lead further along this one series of steps, so the order of merges does not matter.
        """
        by, limit = self.query.by, max(self.query.max_names, _LEAST_PATHS)
        if len(keys) <= limit or len(paths := paths_in(by, keys)) <= limit:
            return keys
        self.lower_cutoff(_SERIAL_NUMBERS)
        if (fewer := with_names_folded(by, keys, names, self.cutoff)) is not keys:
            paths = paths_in(by, fewer)
        if len(paths) > limit:
            self.depth = min(self.depth, depth_for(paths, limit))
        return with_paths_folded(by, fewer, self.depth)
