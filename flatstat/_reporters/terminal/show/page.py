"""The lines of a report on one row, kept within the terminal's width."""

from collections.abc import Mapping

from flatstat._model.profile import FlatProfile
from flatstat._reporters.terminal import cells, layout, screen
from flatstat._reporters.terminal.layout import ANY, Column
from flatstat._reporters.terminal.screen import Style

INDENT = "  "


class Page:
    """Collects the lines on a profile's first row."""

    def __init__(self, profile: FlatProfile, width: int, color: bool) -> None:
        self.profile = profile
        self.row = profile.rows[0]
        self.detail = profile.details[0]
        self.width = width
        self.room = width - len(INDENT)
        self.color = color
        self.lines: list[str] = []

    def quantity(self, value: float | None) -> str:
        return cells.quantity(value, self.row, self.profile)

    def heading(self, text: str) -> None:
        if self.lines:
            self.lines.append("")
        self.lines += screen.paragraph(text, self.width, "bold", self.color)

    def say(self, text: str, style: Style = "") -> None:
        self.lines += (INDENT + line for line in screen.paragraph(text, self.room, style, self.color))

    def facts(self, facts: Mapping[str, str]) -> None:
        """Labels and values in running lines, broken only between them."""
        lines: list[str] = []
        for label, value in facts.items():
            fact = f"{label} {value}"
            if lines and screen.length(screen.legible(f"{lines[-1]}   {fact}")) <= self.room:
                lines[-1] += f"   {fact}"
            else:
                lines.append(fact)
        for line in lines:
            self.say(line)

    def table(self, *columns: Column, favoured: str = "") -> None:
        """Text columns share the room that numbers leave. The last columns go if even that is too little."""
        named = {column.header: column for column in columns}
        widths = layout.grant(named, {}, [(name, 8) for name in named], self.room, 2)
        growth = [
            (name, room * (2 if name == favoured else 1)) for room in (12, 16, 24, 32, 48, ANY) for name in widths
        ]
        widths = layout.grant(named, widths, growth, self.room, 2)
        self.lines += (INDENT + line for line in layout.draw(named, widths, 2, self.color, self.room))
