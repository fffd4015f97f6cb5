"""The view of the stragglers: maps of ranks against collectives, and why a rank came late."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from flatstat._model.arrays import Floats
from flatstat._model.names import printable
from flatstat._model.straggler_table import Cause, StragglerTable, WaitMap
from flatstat._reporters.html import listing
from flatstat._reporters.html.steps import grown
from flatstat._reporters.html.view import Json, View, named, plain

_MOST_LINES = 32  # of a map, besides those of the ranks that stand out
_NOTABLE_RANKS = 8
_MOST_COLUMNS = 24  # of the map of all collectives
_MOST_MAPS = 24  # of single collectives


def of_stragglers(table: StragglerTable) -> View:
    maps = sorted(table.maps, key=lambda each: -each.waited.sum(dtype=np.float64))
    suspects = [each.rank for each in table.late] + [each.rank for each in table.causes]
    notable = list(dict.fromkeys(suspects))[:_NOTABLE_RANKS]
    shown = maps[:_MOST_MAPS]
    content = {
        "counts": {"calls": table.matched, "ranks": table.ranks, "collectives": len(maps)},
        "verdict": [printable(table.conclusion)],
        "late": [each.rank for each in table.late],
        "table": listing.content(table),
        "overview": _overview(maps, notable) if len(maps) > 1 else None,
        "maps": [{"name": name, **_over_time(each, notable)} for each, name in zip(shown, _titles(shown), strict=True)],
        "causes": list(map(_cause, table.causes)),
    }
    return View("waits", "Waits", "waits", content)


def _titles(maps: Sequence[WaitMap]) -> list[list[str]]:
    """Short and in full. The group is given where it tells two apart."""
    names = [each.name for each in maps]
    groups = [f" (group {printable(each.group)})" * (names.count(each.name) > 1) for each in maps]
    return [[text + group for text in name] for name, group in zip(named(names), groups, strict=True)]


def _overview(maps: Sequence[WaitMap], notable: Collection[int]) -> Json:
    """Each rank's whole wait in each collective. If those are many, the groups of one name share a column."""
    columns: dict[object, list[int]] = defaultdict(list)
    for at, each in enumerate(maps):
        columns[each.name if len(maps) > _MOST_COLUMNS else at].append(at)
    kept = sorted(columns.values(), key=lambda own: -sum(maps[at].waited.sum(dtype=np.float64) for at in own))
    kept = kept[:_MOST_COLUMNS]
    ranks = np.unique(np.concatenate([each.ranks for each in maps]))
    waited = np.full((len(ranks), len(kept)), np.nan)
    for column, own in enumerate(kept):
        for at in own:
            lines = ranks.searchsorted(maps[at].ranks)
            waited[lines, column] = np.nan_to_num(waited[lines, column]) + maps[at].waited.sum(axis=1)
    return {
        "names": _titles([maps[own[0]] for own in kept]),
        "maps": [own[0] if own[0] < _MOST_MAPS else None for own in kept],
        "leftOut": len(columns) - len(kept),
        "lines": _lines(ranks.tolist(), waited, notable),
    }


def _over_time(waits: WaitMap, notable: Collection[int]) -> Json:
    """The wait for each call. The portions differ by a call, so their sums would show stripes that mean nothing."""
    sizes = np.diff(np.arange(len(waits.firsts) + 1) * waits.calls // len(waits.firsts))
    return {
        "calls": waits.calls,
        "doubtful": waits.doubtful,
        "firsts": waits.firsts.tolist(),
        "sizes": sizes.tolist(),
        "lines": _lines(waits.ranks, waits.waited / sizes, notable),
    }


def _lines(ranks: Sequence[int], waited: Floats, notable: Collection[int]) -> list[Json]:
    """A line for each rank. Of many, neighbours share a line with their mean, but a notable rank keeps its own."""
    width = -(-len(ranks) // _MOST_LINES)

    def line(members: Iterable[int]) -> Json:
        cells = waited[(own := list(members))]
        present = np.count_nonzero(~np.isnan(cells), axis=0)
        means = np.nansum(cells, axis=0) / np.where(present, present, np.nan)
        return {"first": ranks[own[0]], "last": ranks[own[-1]], "waited": plain(means.tolist())}

    bands = itertools.groupby(range(len(ranks)), lambda at: -1 - at if ranks[at] in notable else at // width)
    return [line(members) for _, members in bands]


def _cause(cause: Cause) -> Json:
    chain = named([name for name in cause.chain or () if name])
    members = {"name": named([cause.name])[0], "chain": chain, "rows": grown(cause.rows), "start": str(cause.start)}
    return dict(plain(cause._asdict() | members))
