"""The profile as a table for the terminal."""

import dataclasses

from flatstat._model.profile import FlatProfile, percentile_column
from flatstat._reporters import shape, wording
from flatstat._reporters.terminal import cells, screen, sections
from flatstat._reporters.terminal.panels import Panel, panels
from flatstat._reporters.terminal.screen import paragraph
from flatstat._reporters.terminal.sections import Section
from flatstat._reporters.terminal.shorten import readable

_SCREENFUL = 24  # rows
_SCREENFUL_OF_TWO_TABLES = 16
_LISTED = 12
_NAME_IN_A_NOTE = (28, 48, 72)  # columns
_WRAPPER_SHARE = 0.02  # a row counts as a wrapper if its self time is below this share of its total


def render(profile: FlatProfile, width: int, color: bool, all_rows: bool = False) -> str:
    """Lines of at most `width` columns. Without `all_rows`, only a screenful of rows."""
    width = max(width, screen.MIN_WIDTH)
    title = f"{profile.title}: " if profile.title else ""
    title += f"{sections.measured(profile, profile.rows)} per call, sorted by {profile.sort}"
    lines = [*(line for text in (title, *wording.chosen(profile)) for line in paragraph(text, width)), ""]
    if not profile.rows:
        header = [*profile.keys, "count", "total", "mean", *map(percentile_column, profile.percentiles)]
        return "\n".join([*lines, *paragraph("  ".join(header), width, "bold", color), "(no rows)"]) + "\n"
    limit = _SCREENFUL_OF_TWO_TABLES if {"imbalance", "link"} & set(profile.columns) else _SCREENFUL
    parts = sections.split(profile, None if all_rows else limit)
    shown = [index for section in parts for index in section.shown]
    notes = _peaks(profile, shown) + wording.pooled_steps(profile, [profile.rows[index] for index in shown])
    if left_out := len(profile.rows) + profile.omitted - len(shown):
        if profile.sort == "total" and any(_mostly_wrappers(profile, section) for section in parts):
            notes.append("Most host rows here only wrap others; --sort self shows where the time goes.")
        notes.append(f"{left_out:,} of {left_out + len(shown):,} rows left out; --top 0 shows all.")
    if profile.omitted_device and all(section.side in ("host", "overlay") for section in parts):
        notes[-1] += " All device rows are among them."
    return "\n".join(lines + _body(profile, parts, notes, width, color)) + "\n"


def listing(profile: FlatProfile, width: int, color: bool) -> list[str]:
    """The statistics of the first few rows, to go in another report."""
    columns = tuple(name for name in profile.columns if name != "imbalance")
    rows = [row | {"link": None} for row in profile.rows]
    plain = dataclasses.replace(profile, columns=columns, rows=rows)
    return _body(plain, sections.split(plain, _LISTED), [], width, color)


def _body(profile: FlatProfile, parts: list[Section], notes: list[str], width: int, color: bool) -> list[str]:
    shown = [index for section in parts for index in section.shown]
    lines = []
    for panel in panels(profile, shown, width, color):
        for section in parts:
            lines += _section(profile, section, panel, width, color)
    notes = cells.percentile_notes([profile.rows[index] for index in shown], profile) + notes
    lines += [line for note in notes for line in paragraph(note, width, "dim", color)]
    return lines if notes else lines[:-1]


def _section(profile: FlatProfile, section: Section, panel: Panel, width: int, color: bool) -> list[str]:
    shown = [index for index in section.shown if index in panel.lines]
    if not shown:
        return []
    title = ", ".join(filter(None, (section.title(profile), panel.caption)))
    rows = [profile.rows[index] for index in shown]
    if "percent" in panel.columns and any(row["percent"] is not None for row in rows):
        title += f" (% of {sections.percent_base(profile, section.side, rows)})"
    lines = [*paragraph(title, width, "cyan", color), panel.header]
    lines += (line for index in shown for line in panel.lines[index])
    if section.hidden and not panel.caption:
        lines += paragraph(f"{screen.ELLIPSIS} {section.hidden:,} more rows", width, "dim", color)
    return [*lines, ""]


def _mostly_wrappers(profile: FlatProfile, section: Section) -> bool:
    """Whether the section is filled by calls that spend next to no time themselves, as a Python stack's do."""
    rows = [profile.rows[index] for index in section.shown]
    wrappers = sum(row["self"] is not None and row["self"] < _WRAPPER_SHARE * (row["total"] or 0) for row in rows)
    return section.side == "host" and wrappers > len(rows) / 2


def _peaks(profile: FlatProfile, shown: list[int]) -> list[str]:
    """Points out the first row whose calls fall into clusters, since its mean may describe none of them."""
    for index in shown[:_SCREENFUL] if "name" in profile.keys else ():
        row, distribution = profile.rows[index], profile.details[index].distribution()
        if distribution and len(peaks := shape.peaks(distribution)) > 1:
            name = readable((profile.rows[each]["name"] for each in shown[:_SCREENFUL]), _NAME_IN_A_NOTE)[row["name"]]
            where = " and ".join(cells.quantity(peak.value, row, profile) for peak in peaks)
            count = f"two peaks, at {where}" if len(peaks) == 2 else f"{len(peaks)} peaks"
            return [f"{name} has {count}; see flatstat show."]
    return []
