"""What stands out, on one screen."""

from flatstat._model.report import ReportTable
from flatstat._reporters import scale, wording
from flatstat._reporters.terminal import screen
from flatstat._reporters.terminal.commands import wrap_command
from flatstat._reporters.terminal.screen import paragraph

_SCREENFUL = 5  # findings
_HEADINGS = {
    "loss": "Lost data",
    "idle": "Idle devices",
    "exposed-comm": "Exposed communication",
    "exposed-copy": "Exposed copies",
    "straggler": "A late rank",
    "slow-step": "A slow step",
    "spread": "Uneven calls",
}


def render(table: ReportTable, width: int, color: bool, all_rows: bool = False) -> str:
    width, ranks = max(width, screen.MIN_WIDTH), table.profile.origin.ranks
    title = f"{table.title}: {wording.counted(ranks, 'rank')}"
    title += f", {scale.duration(table.length)}" if table.length else ""
    lines = [line for text in (title, *wording.chosen(table)) for line in paragraph(text, width)]
    shown = table.rows[: None if all_rows else _SCREENFUL]
    for number, row in enumerate(shown, 1):
        what = "beyond the fast ones" if row["finding"] == "spread" else "at stake"
        stake = f": {scale.duration(row['time'])} {what}{' on a rank' * (ranks > 1)}" if row["time"] else ""
        lines += ["", *paragraph(f"{number}. {_HEADINGS[row['finding']]}{stake}", width, "bold", color)]
        lines += (f"  {line}" for line in paragraph(row["message"], width - 2))
        if row["command"]:
            lines += (screen.styled(line, "dim", color) for line in wrap_command(row["command"], width))
    if left_out := len(table.rows) - len(shown):
        lines += [
            "",
            *paragraph(
                f"{wording.counted(left_out, 'smaller finding')} left out; --top 0 shows all.", width, "dim", color
            ),
        ]
    if not table.rows:
        lines += ["", *paragraph(_nothing(table), width, "bold", color)]
    return "\n".join(lines) + "\n"


def _nothing(table: ReportTable) -> str:
    """Says what was looked at, so that silence on a question that could not be asked is not taken for a yes."""
    if not table.profile.rows:
        return "There are no calls to look at."
    asked = ["lost data"] + ["idle devices", "exposed communication", "slow steps"] * bool(table.steps)
    asked += ["late ranks"] * bool(table.stragglers)
    asked += ["uneven calls"] * any(detail.distribution() for detail in table.profile.details[:_SCREENFUL])
    return f"Nothing stands out that is worth a twentieth of the run. Looked for: {', '.join(asked)}."
