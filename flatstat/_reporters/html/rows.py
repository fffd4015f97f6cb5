"""The views that are tables of rows: a profile, its call tree, and a comparison."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from operator import ne

from flatstat._model.comparison import FlatComparison
from flatstat._model.lazy import column, taken
from flatstat._model.names import kernel_name, printable
from flatstat._model.profile import IMBALANCE_COLUMNS, Detail, FlatProfile, Row
from flatstat._reporters import roofs, shape, wording
from flatstat._reporters.html.pictures import Fineness, picture
from flatstat._reporters.html.tree import of_trees
from flatstat._reporters.html.view import Json, View, plain, plain_column, short_names
from flatstat._reporters.terminal import changes, sections

# Detail falls off down the table, which keeps a long report small and quick to write. The first rows have fine
# pictures, their peaks and their slowest calls, and the others coarse pictures. In a table that is longer than
# _LONG_TABLE those end too, and the remaining rows have only their columns.
_FINE_ROWS, _PICTURED_ROWS, _LONG_TABLE = 500, 2000, 10_000
_ROWS_AT_ONCE = 1000  # whose cells stay in the processor's cache until they are written
_FINE, _COARSE, _OF_RANKS = Fineness(64, 201), Fineness(32, 21), Fineness(32, 0)


def of_profile(
    profile: FlatProfile,
    id: str = "profile",
    title: str = "Profile",
    *,
    featured: Mapping[int, Json] | None = None,
    is_brief: bool = False,
) -> View:
    """The rows in `featured`, by index, have all detail and the given members.

    A brief view shares its page: it is treated as a long table, and of a tree it has only the heaviest nodes.
    """
    several_ranks = "ranks" in profile.columns and any((each or 0) > 1 for each in column(profile.rows, "ranks"))
    columns = [name for name in profile.columns if several_ranks or name not in IMBALANCE_COLUMNS]
    # A workload's ceilings are the same for all its kernels.
    ceilings = {each["workload"]: each["ceilings"] for each in column(profile.details, "linked") if each}
    pictured = _PICTURED_ROWS if is_brief else _pictured(profile.rows)
    content = {"sort": profile.sort, "picturedRows": pictured, "ceilings": plain(ceilings)}
    if profile.is_tree:  # the nodes tell the paths, in far fewer bytes
        content["tree"], profile = of_trees(profile, _PICTURED_ROWS if is_brief else None)
        profile = dataclasses.replace(profile, keys=tuple(key for key in profile.keys if key != "path"))
        columns.remove("path")
    members = featured or {}

    def entries() -> Iterator[Json]:
        sides, links = map(sections.side_of_kinds, column(profile.details, "kinds")), column(profile.details, "linked")
        for index, (entry, side) in enumerate(zip(_entries(profile, columns), sides, strict=True)):
            if side != "host and device":
                entry["side"] = side
            if index < pictured or index in members or links[index]:
                fineness = _FINE if index in members else _fineness(index, pictured)
                entry |= _about(profile.rows[index], profile.details[index], fineness) | members.get(index, {})
            yield entry

    return View(id, title, "profile", _common(profile, columns) | content, entries())


def of_comparison(comparison: FlatComparison) -> View:
    failed = set(map(id, comparison.failed_rows()[:_FINE_ROWS]))

    def entries() -> Iterator[Json]:
        for index, entry in enumerate(_entries(comparison, comparison.columns)):
            sides = comparison.details[index]
            entry["side"] = sides.side
            if sides.is_doubtful:
                entry["doubtful"] = True
            if (
                fineness := _FINE
                if id(comparison.rows[index]) in failed
                else _fineness(index, _pictured(comparison.rows))
            ):
                entry["picture"] = picture([sides.base(), sides.new()], fineness)
            yield entry

    content = {
        "statistics": comparison.shown_statistics,
        "mainStatistic": comparison.main_statistic,
        "gated": list(dict.fromkeys(gate.statistic for gate in comparison.gates)),
        "passed": comparison.passed,
        "picturedRows": _pictured(comparison.rows),
        "runs": comparison.runs,
        "failUnsure": comparison.fail_unsure,
    }
    return View("comparison", "Comparison", "comparison", _common(comparison, comparison.columns) | content, entries())


def key_labels(key: str, rows: Sequence[Row]) -> list[str]:
    """Short, distinct texts for the values of a key. Far down a long table they stay whole, and the page cuts them."""
    texts = changes.key_texts(key, rows)
    first = short_names(texts[: _pictured(rows)])
    short = dict(zip(texts, first, strict=False))
    return first + [short.get(text) or printable(kernel_name(text)) for text in texts[len(first) :]]


def _pictured(rows: Sequence[Row]) -> int:
    return _PICTURED_ROWS if len(rows) > _LONG_TABLE else len(rows)


def _fineness(index: int, pictured: int) -> Fineness | None:
    return _FINE if index < _FINE_ROWS else _COARSE if index < pictured else None


def _common(result: FlatProfile | FlatComparison, columns: Sequence[str]) -> Json:
    return {
        "keys": plain(result.keys),
        "columns": plain(columns),
        "metric": printable(result.metric),
        "omitted": result.omitted,
        "overlay": wording.OVERLAY,
        "footnotes": wording.pooled_steps(result, result.rows),
        "fineRows": _FINE_ROWS,
    }


def _entries(result: FlatProfile | FlatComparison, columns: Sequence[str]) -> Iterator[Json]:
    labels, indices = {key: key_labels(key, result.rows) for key in result.keys}, range(len(result.rows))
    for first in indices[::_ROWS_AT_ONCE]:
        some = slice(first, first + _ROWS_AT_ONCE)
        own = {key: texts[some] for key, texts in labels.items()}
        yield from _entries_of(taken(result.rows, indices[some]), columns, own)


def _entries_of(rows: Sequence[Row], columns: Sequence[str], texts: Mapping[str, list[str]]) -> list[Json]:
    """An entry has `labels` only where they are not its readable name and the values of its other keys."""
    values = {name: plain_column(column(rows, name)) for name in columns}
    usual = {key: list(map(str, values[key])) for key in texts}
    names = column(rows, "name") if "name" in texts else []
    if readable := list(map(kernel_name, names)):
        usual["name"] = plain_column(readable)
    labels = zip(*texts.values(), strict=True)
    entries: list[Json] = [{"values": cells} for cells in zip(*values.values(), strict=True)]
    for entry, own, default in zip(entries, labels, zip(*usual.values(), strict=True), strict=False):
        if own != default:
            entry["labels"] = own
    for index in compress(range(len(names)), map(ne, names, readable)):
        entries[index]["readable"] = usual["name"][index]
    return entries


def _about(row: Row, detail: Detail, fineness: Fineness | None) -> Json:
    about: Json = {}
    if detail.linked:
        about["linked"] = plain({key: value for key, value in detail.linked.items() if key != "ceilings"})
        about["bound"] = roofs.verdict(row, detail.linked["ceilings"])
    if not fineness:
        return about
    distribution = detail.distribution()
    about["picture"] = picture([distribution], fineness)
    if detail.rank_totals and (totals := detail.rank_totals()) and totals.counts.sum() > 1:
        quantiles = [shape.quantile(totals, percentile) for percentile in (0, 50, 100)]
        about["ranks"] = {"picture": picture([totals], _OF_RANKS), "quantiles": plain(quantiles)}
    if fineness is _FINE and distribution:
        if len(peaks := shape.peaks(distribution)) > 1:
            about["peaks"] = plain(peaks)
        elif skew := shape.skew(distribution):
            about["skew"] = skew
    if fineness is _FINE and detail.slowest:
        # As text, because a timestamp has more digits than a JavaScript number.
        about["slowest"] = [
            dict(zip(call._fields, map(plain, call), strict=True), start=str(call.start)) for call in detail.slowest
        ]
    return about
