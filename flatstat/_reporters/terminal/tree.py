"""A profile by path as a tree for the terminal."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from flatstat._model.profile import IMBALANCE_COLUMNS, FlatProfile, Row, percentile_column
from flatstat._model.tree import CallTree, Node, call_trees
from flatstat._reporters import pruning, scale, wording
from flatstat._reporters.terminal import cells, layout, screen, sections
from flatstat._reporters.terminal.layout import ANY, Column
from flatstat._reporters.terminal.screen import ELLIPSIS, Cell, paragraph
from flatstat._reporters.terminal.shorten import Names, natural_width

_SCREENFUL, _LEAST_LINES = 32, 16  # of all trees, and of each
_PATH, _DEVICE = "path", "device"
_LEAST_PATH, _LEAST_NAME = 24, 16
_ORDER = ("count", "total", "self", _DEVICE, "percent", "mean", "std", "min")  # then the percentiles and the rest
_WISHES = (
    *((_PATH, 36), (_DEVICE, ANY), ("self", ANY), (_PATH, 56), ("mean", ANY), (cells.HISTOGRAM, ANY)),
    *((_PATH, 72), ("max", ANY), (_PATH, ANY)),
)
_GLYPHS, _ASCII_GLYPHS = "│├└─»", "||`->"


class _Line(NamedTuple):
    node: Node
    guides: tuple[bool, ...]  # for each level down to its own, below the top: whether a sibling follows
    siblings: tuple[str, ...]  # the names from which it must be told apart
    skipped: int  # wrappers between it and the line that it hangs under
    hidden: int  # children that have no line


def render(profile: FlatProfile, width: int, color: bool, all_rows: bool = False) -> str:
    """Lines of at most `width` columns. Without `all_rows`, only a screenful of nodes."""
    width, trees = max(width, screen.MIN_WIDTH), call_trees(profile)
    title = f"{sections.measured(profile, profile.rows)} per call, by call path"
    texts = (": ".join(filter(None, (profile.title, title))), *wording.chosen(profile))
    output, shown = [line for text in texts for line in paragraph(text, width)], list[_Line]()
    for tree in trees:
        lines = _lines(tree, None if all_rows else max(_SCREENFUL // len(trees), _LEAST_LINES))
        unit = sections.unscaled_unit(tree.unit, profile)
        heading = paragraph(", ".join(filter(None, (tree.component, unit and f"in {unit}"))), width, "cyan", color)
        for table in _tables(profile, lines, width, color):
            output += ["", *heading, *table]
        shown += lines
    body = "\n".join(output)
    if notes := [note for note in _notes(profile, shown) if note[0] != cells.FEW or f" {cells.FEW}" in body]:
        output += ["", *(line for note in notes for line in paragraph(note, width, "dim", color))]
    return "\n".join(output) + "\n"


def _lines(tree: CallTree, limit: int | None) -> list[_Line]:
    is_cut = limit is not None and len(tree.nodes()) > limit
    wrappers = pruning.wrappers(tree) if is_cut else set()
    chosen = pruning.chosen(tree, limit, wrappers) if is_cut and limit else set(tree.nodes())

    def past_wrappers(node: Node) -> tuple[Node, int]:
        skipped = 0
        while node in wrappers and len(inner := [child for child in node.children if child in chosen]) == 1:
            node, skipped = inner[0], skipped + 1
        return node, skipped

    lines, pending = [], [_Line(tree.root, (), (), 0, 0)]
    while pending:
        line = pending.pop()
        children = [past_wrappers(child) for child in line.node.children if child in chosen]
        lines.append(line._replace(hidden=len(line.node.children) - len(children)))
        names = tuple(child.name for child, _ in children)
        for position, (child, skipped) in enumerate(reversed(children)):
            guides = (*line.guides, position > 0) if line.node.parent else ()
            pending.append(_Line(child, guides, names, skipped, 0))
    return lines[1:]


def _tables(profile: FlatProfile, lines: list[_Line], width: int, color: bool) -> list[list[str]]:
    """One table, or several if the columns that must be shown do not fit beside the paths."""
    percentiles = list(map(percentile_column, profile.percentiles))
    rows = [line.node.row for line in lines if line.node.row]
    needed = ["count", "total", profile.sort, *IMBALANCE_COLUMNS[-2:]]
    is_recorded = all(row[percentiles[0]] is not None for row in rows)
    needed += [] if is_recorded else ["mean", "min", "max"]  # for some rows, the moments are all there is
    needed += percentiles if is_recorded or any(_has_spread(row, percentiles[0]) for row in rows) else []
    deepest = max(len(line.guides) for line in lines)
    natural = max(natural_width(line.node.name for line in lines) + 2 * deepest + 8, len(_PATH))
    least = {_PATH: min(natural, max(_LEAST_PATH, width // 3))}
    for gap in 2, 1:
        columns = {_PATH: Column(_PATH, [], natural, "<", True), **_numbers(profile, lines, needed, tight=gap == 1)}
        tables = layout.bands(
            columns, least, [name for name in columns if name in needed and name != _PATH], width, gap
        )
        if len(tables) == 1 and layout.used(layout.grant(columns, tables[0], _WISHES[:4], ANY, gap), gap) <= width:
            break
    wishes = _WISHES if len(tables) == 1 else _WISHES[-1:]
    drawn = []
    for widths in (layout.grant(columns, table, wishes, width, gap) for table in tables):
        labels = _labels(lines, widths[_PATH], width)
        paths = layout.fixed(_PATH, [beside for _, beside in labels], "<")
        header, *body = layout.draw(columns | {_PATH: paths}, widths, gap, color)
        drawn.append([header])
        for (above, _), line, text in zip(labels, lines, body, strict=True):
            drawn[-1] += [screen.styled(*above, color)] if above else []
            drawn[-1] += [text] if line.node.row or line.node.device or not above else []
    return drawn


def _has_spread(row: Row, percentile: str) -> bool:
    """Whether its percentiles tell more than its least and greatest value do."""
    return row[percentile] is not None and (row["count"] or 0) > 2


def _numbers(profile: FlatProfile, lines: list[_Line], needed: Sequence[str], *, tight: bool) -> dict[str, Column]:
    """Each column that has something to show, in the order of display. A node without a row has empty cells."""
    nodes = [line.node for line in lines]
    rows = [node.row for node in nodes if node.row]
    details = [profile.details[node.index] for node in nodes if node.index is not None]
    percentiles = {percentile_column(each): each for each in profile.percentiles}
    wanted, columns = {*needed, *(name for name, _ in _WISHES)}, {}

    def spread(column: Column) -> Column:
        own = iter(column.cells)
        return column._replace(cells=[next(own) if node.row else Cell("") for node in nodes])

    for name in dict.fromkeys((*_ORDER, *profile.columns)):
        values = [row.get(name) for row in rows]
        if name == _DEVICE:
            if any(node.device and node.side != "device" for node in nodes):
                texts = (cells.quantity(node.device, rows[0], profile) if node.device else "" for node in nodes)
                columns[name] = layout.fixed(name, [Cell(text, "green") for text in texts])
        elif name not in wanted or name in profile.keys or all(value is None for value in values):
            continue
        elif name in percentiles:
            columns[name] = spread(cells.percentile_cells(percentiles[name], rows, profile, tight=tight))
        elif name != "self" or name in needed or values != [row["total"] for row in rows]:
            columns[name] = spread(cells.value_column(name, rows, profile))
    if bars := cells.histogram_column(rows, details):
        columns[cells.HISTOGRAM] = spread(bars)
    return columns


def _glyphs() -> list[str]:
    return list(_GLYPHS if screen.legible(_GLYPHS) == _GLYPHS else _ASCII_GLYPHS)


def _labels(lines: list[_Line], width: int, whole_width: int) -> list[tuple[Cell | None, Cell]]:
    """For each node a line of its own, if its name needs one, and what stands beside its numbers.

    Levels are two columns apart, or else one. Where that leaves no room for a name, a number gives the level.
    """
    bar, tee, corner, dash, on_device = _glyphs()
    room = max(width - _LEAST_NAME, width // 3)
    step = 2 if 2 * max(len(line.guides) for line in lines) <= min(room, width // 3) else 1
    short = functools.cache(lambda siblings, room: Names(siblings).within(max(room, 4)))
    labels: list[tuple[Cell | None, Cell]] = []
    for position, (node, guides, siblings, skipped, hidden) in enumerate(lines):
        start = _bars(guides[:-1], bar, step) + ((tee if guides[-1] else corner).ljust(step, dash) if guides else "")
        if len(start) > room:
            start = f"{len(guides) + 1} ".rjust(room - 1) + start[-1]
        start += f"{ELLIPSIS} " * bool(skipped) + f"{on_device} " * (node.side == "device")
        end = f" +{scale.count(hidden)}" if hidden else ""
        style: screen.Style = "green" if node.side == "device" else "" if node.row else "dim"
        name = short(siblings, width - len(start + end))[node.name]
        if name.is_readable and screen.length(label := start + name.text + end) <= width:
            labels.append((None, Cell(label, style)))
            continue
        label = screen.cut(start + short(siblings, whole_width - len(start + end))[node.name].text + end, whole_width)
        has_child = position + 1 < len(lines) and len(lines[position + 1].guides) > len(guides)
        bars = _bars((*guides, has_child), bar, step).rstrip()
        labels.append((Cell(label, style), Cell(bars if len(guides) * step < room else "", style)))
    return labels


def _bars(guides: Sequence[bool], bar: str, step: int) -> str:
    return "".join((bar if follows else " ").ljust(step) for follows in guides)


def _notes(profile: FlatProfile, lines: list[_Line]) -> list[str]:
    rows = [line.node.row for line in lines if line.node.row]
    notes = cells.percentile_notes(rows, profile) if rows else []
    if any(line.node.side == "device" for line in lines):
        notes.append(f"{_glyphs()[-1]} device work, under its launch; it is not part of the host's times")
    signs = [f"{ELLIPSIS} below calls that only wrap it"] * any(line.skipped for line in lines)
    signs += ["+N children not shown"] * any(line.hidden for line in lines)
    notes += ["; ".join(signs)] * bool(signs)
    notes += wording.pooled_steps(profile, [dict.fromkeys(profile.keys, line.node.name) for line in lines])
    if left_out := len(profile.rows) + profile.omitted - len(rows):
        remedies = "--top 0 shows all, and --within one branch"
        notes.append(f"{left_out:,} of {left_out + len(rows):,} rows left out; {remedies}.")
    return notes
