"""The table of `flatstat keys`."""

from flatstat._model.table import Table
from flatstat._reporters import scale
from flatstat._reporters.terminal import layout, screen
from flatstat._reporters.terminal.layout import ANY


def render(table: Table, width: int, color: bool, all_rows: bool = False) -> str:
    """A key is to be typed, so the examples give way before it is cut."""
    rows = table.rows
    if not rows:
        return ""
    keys = [screen.cut(screen.legible(row["key"]), width - 12) for row in rows]
    uses = [" ".join(use for use in ("by", "metric") if row[use]) for row in rows]
    columns = {
        "key": layout.fixed("key", keys, "<"),
        "calls": layout.fixed("calls", [scale.count(row["calls"]) for row in rows]),
        "distinct": layout.fixed("distinct", [scale.count(row["distinct"]) for row in rows]),
        "use": layout.fixed("use", uses, "<"),
        "example": layout.flexible("example", [row["example"] or scale.MISSING for row in rows]),
    }
    widths = layout.grant(columns, {}, [*((name, 7) for name in columns), ("example", ANY)], width, 2)
    return "\n".join(layout.draw(columns, widths, 2, color)) + "\n"
