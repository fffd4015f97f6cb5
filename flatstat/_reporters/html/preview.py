"""The first rows of a result as a notebook shows them."""

from typing import NamedTuple

from flatstat._model.comparison import FAIL, FlatComparison
from flatstat._model.profile import Distribution, FlatProfile, Row, percentile_column
from flatstat._model.units import NANOSECONDS
from flatstat._reporters import shape, wording
from flatstat._reporters.html.rows import key_labels
from flatstat._reporters.terminal import cells, changes, sections
from flatstat._reporters.terminal.screen import Cell

ROWS = 20
_BINS = 24
_LEFT_OUT = ("outer_total", "error", "unit", "estimated", "kernel_uuid")


class Line(NamedTuple):
    keys: list[tuple[str, str]]  # each as shown, and in full
    cells: list[Cell]
    heights: list[float]  # of a histogram, from 0 to 1


class Table(NamedTuple):
    caption: str
    headers: list[str]
    lines: list[Line]
    notes: list[str]


def of_profile(profile: FlatProfile) -> Table:
    rows = list(profile.rows[:ROWS])
    percentiles = {percentile_column(percentile): percentile for percentile in profile.percentiles}
    names = [name for name in profile.columns if name not in (*profile.keys, *_LEFT_OUT)]
    names = [name for name in names if any(row[name] is not None for row in rows)] + _unit_column(profile, rows)

    def cell(name: str, row: Row) -> Cell:
        if name in percentiles:
            sign = cells.mark(percentiles[name], row)
            return Cell(sign + cells.quantity(row[name], row, profile), "dim" if sign else "")
        return Cell(row[name] if isinstance(row[name], str) else cells.text(name, row, profile))

    lines = [
        Line(keys, [cell(name, row) for name in names], _heights(detail.distribution()))
        for keys, row, detail in zip(_keys(profile, rows), rows, profile.details, strict=False)
    ]
    caption = f"{profile.title}: {profile.metric} per call, sorted by {profile.sort}".removeprefix(": ")
    caption = ". ".join(filter(None, (caption, *wording.chosen(profile), profile.verdict)))
    notes = (cells.percentile_notes(rows, profile) if rows else []) + wording.pooled_steps(profile, rows)
    notes += _mark_overlays(lines, [sections.side(detail) for detail in profile.details[:ROWS]])
    return Table(caption, names, lines, notes + _left_out(profile, rows))


def of_comparison(comparison: FlatComparison) -> Table:
    rows = changes.first_and_failed(comparison, comparison.rows, ROWS)[: 2 * ROWS]
    texts = ["status", *_unit_column(comparison, rows), *(("gate", "reason") if comparison.gates else ())]

    def line(row: Row) -> list[Cell]:
        totals = [Cell(changes.value(comparison, row, "total", name)) for name in comparison.main_columns]
        briefs = [changes.brief(row, statistic) for statistic in comparison.shown_statistics]
        words = [Cell(row[name] or "", "red" if name == "gate" and row[name] == FAIL else "") for name in texts]
        return [*totals, Cell(changes.delta(comparison, row)), *briefs, *words]

    lines = [Line(keys, line(row), []) for keys, row in zip(_keys(comparison, rows), rows, strict=True)]
    notes = changes.mark_notes(cell for each in lines for cell in each.cells)
    caption = f"{' → '.join(comparison.titles)}: {comparison.metric} per call"
    caption = ". ".join((caption, *wording.chosen(comparison), comparison.verdict))
    sides = {id(row): detail.side for row, detail in zip(comparison.rows, comparison.details, strict=True)}
    notes += wording.pooled_steps(comparison, rows) + _mark_overlays(lines, [sides[id(row)] for row in rows])
    headers = ["base", "new", "delta", *comparison.shown_statistics, *texts]
    return Table(caption, headers, lines, notes + _left_out(comparison, rows))


def _mark_overlays(lines: list[Line], sides: list[str]) -> list[str]:
    """Marks the first key of each overlay's line, and gives the note that explains the mark."""
    for line, side in zip(lines, sides, strict=True):
        if side == "overlay":
            line.keys[0] = (f"{line.keys[0][0]} (overlay)", line.keys[0][1])
    return [wording.OVERLAY_TITLE] if "overlay" in sides else []


def _keys(result: FlatProfile | FlatComparison, rows: list[Row]) -> list[list[tuple[str, str]]]:
    labels = {key: key_labels(key, rows) for key in result.keys}
    return [[(labels[key][index], str(row[key])) for key in result.keys] for index, row in enumerate(rows)]


def _unit_column(result: FlatProfile | FlatComparison, rows: list[Row]) -> list[str]:
    """Scaled times carry their unit; other values need the column."""
    return ["unit"] if result.unit or any(row["unit"] not in NANOSECONDS for row in rows) else []


def _heights(distribution: Distribution | None) -> list[float]:
    if distribution is None or distribution.counts.sum() < shape.MIN_CALLS:
        return []
    return shape.heights(distribution, _BINS)


def _left_out(result: FlatProfile | FlatComparison, rows: list[Row]) -> list[str]:
    whole = len(result.rows) + result.omitted
    if whole == len(rows):
        return [] if rows else ["No rows."]
    return [f"{len(rows):,} of {whole:,} rows; to_dataframe() gives {len(result.rows):,}."]
