"""A comparison for the terminal: a line for each row, then all values and intervals of the rows that matter most."""

from collections import Counter
from collections.abc import Sequence

from flatstat._model.comparison import FAIL, UNJUDGED, UNSURE, Columns, FlatComparison
from flatstat._model.profile import Row, percentile_column
from flatstat._model.units import NANOSECONDS
from flatstat._reporters import scale, wording
from flatstat._reporters.terminal import changes, layout, screen, sections
from flatstat._reporters.terminal.layout import Column
from flatstat._reporters.terminal.screen import Cell, Style, paragraph

_PAIRED_ROWS, _UNPAIRED_ROWS, _DETAILED_ROWS = 16, 5, 2  # of a screenful
_GAP = 2
_VERDICT_STYLES: dict[str, Style] = {FAIL: "red", UNSURE: "yellow", UNJUDGED: "dim"}


def render(comparison: FlatComparison, width: int, color: bool, all_rows: bool = False) -> str:
    """Lines of at most `width` columns. Without `all_rows`, a screenful and every row that failed a gate."""
    width = max(width, screen.MIN_WIDTH)
    base, new = comparison.titles
    title = f"{base} -> {new}: {comparison.metric}", *wording.chosen(comparison)
    lines = [*(line for text in title for line in paragraph(text, width)), ""]
    sides = changes.by_side(comparison, "both", None if all_rows else _PAIRED_ROWS)
    paired = [row for rows in sides.values() for row in rows]
    shown, notes = len(paired), []
    if paired:
        columns = _overview(comparison, paired)
        widths = _fit(comparison, columns, paired, width)
        [header], *body = layout.draw_rows(columns, widths, _GAP, color, width)
        for side, rows in sides.items():
            if len(sides) > 1 or side == "overlay":
                lines += paragraph(sections.side_title(side), width, "cyan", color)
            lines += [header, *(line for row in body[: len(rows)] for line in row), ""]
            body = body[len(rows) :]
        statistics = [columns[name] for name in widths if name in comparison.shown_statistics]
        notes = changes.mark_notes(cell for column in statistics for cell in column.cells)
        notes += wording.pooled_steps(comparison, paired)
    for status in ("added", "removed"):
        sides = changes.by_side(comparison, status, None if all_rows else _UNPAIRED_ROWS)
        shown += sum(map(len, sides.values()))
        work = [*sides.get("device", ()), *sides.get("host", ()), *sides.get("counter", ())]
        lines += _unpaired(comparison, status.capitalize(), work, width, color)
        lines += _unpaired(comparison, f"{status.capitalize()} overlays", sides.get("overlay", []), width, color)
    for row in paired if all_rows else _notable(comparison, paired):
        lines += _detail(comparison, row, width, color)
    if not comparison.rows:
        notes.append("(no rows)")
    if left_out := len(comparison.rows) + comparison.omitted - shown:
        notes.append(f"{left_out:,} of {left_out + shown:,} rows left out; --top 0 shows all, in full.")
    elif paired and not all_rows:
        notes.append("--top 0 shows the values and intervals of every row.")
    lines += [line for note in notes for line in paragraph(note, width, "dim", color)]
    return "\n".join(lines).rstrip("\n") + "\n"


def _notable(comparison: FlatComparison, rows: Sequence[Row]) -> list[Row]:
    """The first rows that failed, or else the first that changed on the device and on the host."""
    failures = set(map(id, comparison.failed_rows()))
    if failed := [row for row in rows if id(row) in failures]:
        return failed[:_DETAILED_ROWS]
    changed: dict[str, Row] = {}
    for row, sides in zip(comparison.rows, comparison.details, strict=True):
        if any(changes.direction(row, statistic) for statistic in comparison.shown_statistics):
            changed.setdefault(sides.side, row)
    return [changed[side] for side in ("device", "host", "counter") if side in changed]


def _overview(comparison: FlatComparison, rows: Sequence[Row]) -> dict[str, Column]:
    columns = _identifying(comparison, rows)
    for header, name in zip(("base", "new"), comparison.main_columns, strict=True):
        columns[name] = layout.fixed(header, [changes.value(comparison, row, "total", name) for row in rows])
    columns["delta"] = layout.fixed("delta", [changes.delta(comparison, row) for row in rows])
    for statistic in dict.fromkeys((comparison.main_statistic, *comparison.shown_statistics)):
        columns[statistic] = layout.fixed(statistic, [changes.brief(row, statistic) for row in rows])
    return columns | _verdicts(comparison, rows)


def _key_columns(comparison: FlatComparison, rows: Sequence[Row]) -> dict[str, Column]:
    return {
        key: layout.flexible(screen.legible(key), changes.key_texts(key, rows), is_key=key != "category")
        for key in comparison.keys
    }


def _identifying(comparison: FlatComparison, rows: Sequence[Row]) -> dict[str, Column]:
    columns = _key_columns(comparison, rows)
    if any(row["unit"] not in NANOSECONDS or row["unit"] == comparison.unit for row in rows):
        columns["unit"] = layout.flexible("unit", [row["unit"] or scale.MISSING for row in rows])
    return columns


def _verdicts(comparison: FlatComparison, rows: Sequence[Row]) -> dict[str, Column]:
    if not comparison.gates or not any(row["gate"] for row in rows):
        return {}
    texts = [Cell(row["gate"] or "", _VERDICT_STYLES.get(row["gate"], "")) for row in rows]
    return {"gate": layout.fixed("gate", texts, "<")}


def _fit(comparison: FlatComparison, columns: dict[str, Column], rows: Sequence[Row], width: int) -> layout.Widths:
    keys = _telling_keys(comparison, rows)
    widths = {name: column.granted(10) for name, column in columns.items() if name in ("unit", "delta", "gate")}
    share = max(4, min(14, (width - layout.used(widths, _GAP)) // len(keys) - _GAP))
    widths |= {key: columns[key].granted(share) for key in keys}
    # The median is the most wanted percentile, and then the others from the highest down.
    percentiles = sorted(comparison.percentiles, key=lambda percentile: (percentile != 50, -percentile))
    names = [*map(percentile_column, percentiles)]
    first = [*(gate.statistic for gate in comparison.gates), comparison.main_statistic, *names[:2]]
    if any(row["count_change"] for row in rows):
        first.append("count")
    wishes = [
        *((name, layout.ANY) for name in first),
        *((key, 20) for key in keys),
        *((name, layout.ANY) for name in comparison.main_columns),
        *((key, 24) for key in keys),
        *((name, layout.ANY) for name in ("count", *names[2:])),
        *((key, 48) for key in keys),
        *((name, 24) for name in (*comparison.keys, *comparison.shown_statistics)),
        *((key, layout.ANY) for key in keys),
    ]
    granted = layout.grant(columns, widths, wishes, width, _GAP)
    if granted.keys() >= set(comparison.main_columns):  # both are shown, or neither
        return granted
    return layout.grant(
        columns, widths, [wish for wish in wishes if wish[0] not in comparison.main_columns], width, _GAP
    )


def _telling_keys(comparison: FlatComparison, rows: Sequence[Row]) -> list[str]:
    """The category is needed only where it alone tells two rows apart."""
    others = [key for key in comparison.keys if key != "category"]
    alike = Counter((row["unit"], *(row[key] for key in others)) for row in rows)
    return others if others and max(alike.values()) == 1 else list(comparison.keys)


def _unpaired(comparison: FlatComparison, title: str, rows: Sequence[Row], width: int, color: bool) -> list[str]:
    if not rows:
        return []
    side = "new" if rows[0]["status"] == "added" else "base"
    columns = _identifying(comparison, rows)
    for statistic in dict.fromkeys(("count", comparison.main_statistic, "mean")):
        name = f"{statistic}_{side}"
        columns[name] = layout.fixed(statistic, [changes.value(comparison, row, statistic, name) for row in rows])
    columns |= _verdicts(comparison, rows)
    keys = _telling_keys(comparison, rows)
    share = max(4, (width - 24) // len(keys) - _GAP)
    widths = {key: columns[key].granted(min(share, 14)) for key in keys}
    wishes = [
        *(
            (name, 10)
            for name in (f"{comparison.main_statistic}_{side}", "unit", "gate", f"count_{side}", f"mean_{side}")
        ),
        *((key, 40) for key in keys),
        ("category", 24),
        *((key, layout.ANY) for key in keys),
    ]
    table = layout.draw(columns, layout.grant(columns, widths, wishes, width, _GAP), _GAP, color, width)
    reasons = dict.fromkeys(row["reason"] for row in rows if row.get("reason"))
    notes = [line for reason in reasons for line in paragraph(reason, width, "red", color)]
    return [screen.styled(title, "cyan", color), *table, *notes, ""]


def _detail(comparison: FlatComparison, row: Row, width: int, color: bool) -> list[str]:
    labels = _key_columns(comparison, [row])
    room = width * 2 // 3
    title = ", ".join(
        f"{column.header} " * (key not in ("name", "category")) + column.fitted(min(column.width, room))[0].text
        for key, column in labels.items()
    )
    table = [[Cell(text, "bold") for text in ("", "base", "new", "change", "95% interval")]]
    for statistic in comparison.shown_statistics:
        columns = Columns.of(statistic)
        values = (Cell(changes.value(comparison, row, statistic, name)) for name in (columns.base, columns.new))
        change = Cell(changes.percent(row[columns.change], precise=True), changes.style(row, statistic))
        table.append([Cell(statistic), *values, change, changes.interval(row, statistic)])
    if sum(screen.column_widths(table)) + 5 * _GAP > width:
        body = screen.aligned([line[:4] for line in table], "<>>>", color, 1)
        body += screen.aligned([line[::4] for line in table], "<<", color, 1)
    else:
        body = ["  " + line for line in screen.aligned(table, "<>>><", color)]
    style = _VERDICT_STYLES.get(row.get("gate") or "", "")
    ruling = paragraph(f"{row['gate']}, {row['reason']}", width, style, color) if row.get("reason") else []
    note = paragraph(row["note"], width, "dim", color) if row["note"] else []
    return [*paragraph(title, width, "cyan", color), *body, *note, *ruling, ""]
