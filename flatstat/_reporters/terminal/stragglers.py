"""Which rank the others wait for, and why."""

from flatstat._model.straggler_table import Cause, StragglerTable
from flatstat._reporters import scale, wording
from flatstat._reporters.terminal import layout, screen
from flatstat._reporters.terminal.screen import Cell, paragraph
from flatstat._reporters.terminal.shorten import readable, shorten
from flatstat._reporters.terminal.steps import grown

_SCREENFUL = 8  # rows
_LONGEST_NAME = 72  # in a sentence, for one that cannot be read when it is cut shorter
_LEGEND = "caused: the longest wait, summed over the calls to which the rank came last."
_LINKS = {
    "operator": "up to the operator",
    "launch": "to its launch",
    "start": "to the task's start",
    "task": "in tasks",
}


def render(table: StragglerTable, width: int, color: bool, all_rows: bool = False) -> str:
    width = max(width, screen.MIN_WIDTH)
    title = f"{table.title}: {wording.counted(table.matched, 'collective call')} matched on {table.ranks:,} ranks"
    blocks = [
        [line for text in (title, *wording.chosen(table)) for line in paragraph(text, width)],
        paragraph(table.conclusion, width, "bold", color),
        _rows(table, len(table.rows) if all_rows else _SCREENFUL, width, color) if table.rows else [],
        *(_cause(each, width, color) for each in table.causes[: None if table.late else 1]),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _rows(table: StragglerTable, limit: int, width: int, color: bool) -> list[str]:
    rows = table.rows[:limit]
    columns = {}
    for name in table.columns:
        values = [row[name] for row in rows]
        if name in ("name", "group"):
            columns[name] = layout.flexible(name, list(map(screen.legible, values)), is_key=name == "name")
        elif name != "doubtful" or any(values):
            text = str if name == "rank" else scale.duration if name in ("waited", "caused") else scale.count
            columns[name] = layout.fixed(name, map(text, values))
    greatest = max(1, *(row["caused"] for row in rows))
    columns["bar"] = layout.fixed("", (Cell("█" * round(16 * row["caused"] / greatest), "red") for row in rows), "<")
    widths = {name: column.granted(6) for name, column in columns.items() if name != "bar"}
    wishes = [("name", 40), ("group", 16), ("bar", layout.ANY), ("name", layout.ANY)]
    lines = layout.draw(columns, layout.grant(columns, widths, wishes, width, 2), 2, color, width)
    left_out = len(table.rows) + table.omitted - len(rows)
    notes = [f"{left_out:,} of {left_out + len(rows):,} rows left out; --top 0 shows all."] * bool(left_out)
    return lines + [line for note in (*notes, _LEGEND) for line in paragraph(note, width, "dim", color)]


def _short(name: str, room: int) -> str:
    return readable([text := screen.legible(name)], (room, _LONGEST_NAME))[text]


def _cause(cause: Cause, width: int, color: bool) -> list[str]:
    group = f" in group {shorten([cause.group], 16)[cause.group]}" * bool(cause.group)
    call = f"call {cause.call} of {_short(cause.name, 48)}{group}"
    lines = paragraph(
        f"Rank {cause.rank} came {scale.duration(cause.wait)} after rank {cause.waiter} to {call}", width, "cyan", color
    )
    said = [cause.message]
    if "operator" in cause.links:
        lost = (f"{_LINKS[link]} {'+' * (time > 0)}{scale.duration(time)}" for link, time in cause.links.items())
        said.append(f"By link: {', '.join(lost)}.")
    if cause.chain:
        said.append(f"It idled longest before {' > '.join(_short(name, 40) for name in cause.chain if name)}")
    lines += [f"  {line}" for text in said for line in paragraph(text, width - 2)]
    return lines + grown(cause.rows, f"rank {cause.waiter}", width, color)
