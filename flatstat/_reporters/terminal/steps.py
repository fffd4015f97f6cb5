"""Where the steps' time went, on one screen however many steps and ranks there are."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from flatstat._model.arrays import MISSING, Floats
from flatstat._model.profile import percentile_column
from flatstat._model.step_table import PARTS, TIMES, Growth, SlowStep, StepTable, device_times
from flatstat._reporters import scale, wording
from flatstat._reporters.terminal import layout, screen
from flatstat._reporters.terminal.commands import wrap_command
from flatstat._reporters.terminal.screen import Cell, Style, paragraph
from flatstat._reporters.terminal.shorten import Names, natural_width

_BARS = 8
_SLOWEST = 3
_WORDS = dict(zip(PARTS, ("compute", "exposed comm", "exposed copy", "other", "idle"), strict=True))
_MARKS: dict[str, tuple[str, Style]] = {
    "compute": ("█", "green"),
    "exposed_comm": ("▒", "red"),
    "exposed_copy": ("▚", "yellow"),
    "other": ("o", "cyan"),
    "idle": ("·", "dim"),
}
_ADVICE = {
    "idle": "To see before which work the device waits:",
    "exposed_comm": "To see whether a late rank is the cause:",
    "exposed_copy": "To see which copies take the time:",
    "compute": "To see in which kernels:",
}


def render(table: StepTable, width: int, color: bool, all_rows: bool = False) -> str:
    """With `all_rows`, a line for each row follows."""
    width = max(width, screen.MIN_WIDTH)
    lines = [line for text in (_title(table), *wording.chosen(table)) for line in paragraph(text, width)]
    if not len(table.rows):
        return "\n".join([*lines, "", "(no rows)"]) + "\n"
    verdict = []
    for each in table.bottlenecks:
        verdict += paragraph(each.message, width, "bold", color)
        if command := table.commands.get(each.part):
            verdict += [f"  {line}" for line in paragraph(_ADVICE[each.part], width - 2, "dim", color)]
            verdict += (screen.styled(line, "dim", color) for line in wrap_command(command, width))
    blocks = [lines, verdict, _percentiles(table, width, color), _bars(table, width, color)]
    blocks += [
        _slow_step(each, len(set(table.rows.arrays["rank"][[0, -1]])) > 1, width, color)
        for each in table.slowest[:_SLOWEST]
    ]
    blocks += [_rows(table, width, color)] if all_rows else []
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _title(table: StepTable) -> str:
    arrays = table.rows.arrays
    ranks = len(np.unique(arrays["rank"]))
    steps = int(np.count_nonzero(np.bincount(arrays["step"][arrays["duration"] != MISSING])))
    what = wording.counted(steps, "step") if steps else "the whole recording"
    return f"{table.title}: {what} on {wording.counted(ranks, 'rank')}"


def _percentiles(table: StepTable, width: int, color: bool) -> list[str]:
    """A line for each time. The parts stand indented under the span that they add up to."""
    arrays = table.rows.arrays
    points = table.percentiles if len(table.rows) > 1 else ()
    headers = [*map(percentile_column, points), "max" if points else "time"]
    rows = [[Cell("per step and device" if points else "", "bold"), *(Cell(text, "bold") for text in headers)]]
    for name in ("duration", "span", *PARTS, "idle_before", "comm"):
        values = arrays[name][arrays[name] != MISSING]
        if values.any() or name in ("span", "compute", "idle"):
            label = f"  {name}" if name in PARTS else name
            rows.append(
                [Cell(label), *(Cell(scale.duration(value)) for value in np.percentile(values, [*points, 100]))]
            )
    room = max(1, (width - max(len(row[0].text) for row in rows)) // 8)
    bands = ([[row[0], *row[first : first + room]] for row in rows] for first in range(1, len(rows[0]), room))
    return [line for band in bands for line in screen.aligned(band, "<" + ">" * (len(band[0]) - 1), color)]


def _bars(table: StepTable, width: int, color: bool) -> list[str]:
    """A bar for each device. Of many, those with the greatest and the least share of each part."""
    arrays, labels = table.rows.arrays, table.rows.labels["device"]
    used = np.flatnonzero(np.bincount(arrays["device"]))
    pairs, groups = np.unique(arrays["rank"] * len(used) + used.searchsorted(arrays["device"]), return_inverse=True)
    totals = np.stack([np.bincount(groups, values) for values in device_times(arrays).values()], axis=1)
    ranks, devices = pairs // len(used), [labels[at] for at in used[pairs % len(used)]]
    names = [f"rank {rank}" for rank in ranks]
    if len(set(names)) < len(names) or len(names) == 1:
        names = [f"{name}, device {screen.legible(device) or '?'}" for name, device in zip(names, devices, strict=True)]
    bars = {
        names[at]: totals[at]
        for at in sorted(range(len(names)), key=lambda at: (ranks[at], len(devices[at]), devices[at]))
    }
    if len(bars) > _BARS:
        bars = dict(_extremes(list(bars), np.array(list(bars.values()))))
    return _drawn(
        bars,
        [at for at in range(len(PARTS)) if max(own[at] / max(own.sum(), 1) for own in bars.values()) >= 0.005],
        width,
        color,
    )


def _extremes(names: Sequence[str], totals: Floats) -> Iterator[tuple[str, Floats]]:
    yield f"all {len(names):,}", totals.sum(axis=0)
    shares, remarks = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1), dict[int, str]()
    for part, word, find in (
        ("compute", "most", np.argmax),
        ("idle", "most", np.argmax),
        ("exposed_comm", "most", np.argmax),
        ("exposed_comm", "least", np.argmin),
    ):
        if np.ptp(own := shares[:, PARTS.index(part)]) > 0:
            remarks.setdefault(int(find(own)), f"{word} {part.removeprefix('exposed_')}")
    yield from ((f"{names[at]}, {remark}", totals[at]) for at, remark in remarks.items())


def _drawn(bars: Mapping[str, Floats], present: Sequence[int], width: int, color: bool) -> list[str]:
    label_width = min(max(map(screen.length, bars)), width // 3)
    room = min(50, width - label_width - 2 - 7 * len(present))
    marks = [_MARKS[PARTS[at]] for at in present]
    lines = []
    for name, totals in bars.items():
        shares = totals[present] / max(totals.sum(), 1)
        lengths = np.diff(np.round(np.cumsum(shares) * (room if room >= 10 else width - label_width - 2)), prepend=0)
        bar = "".join(
            screen.styled(mark * int(n), style, color) for (mark, style), n in zip(marks, lengths, strict=True)
        )
        numbers = "".join(f"  {mark}{share:4.0%}" for (mark, _), share in zip(marks, shares, strict=True))
        label = screen.cut(name, label_width)
        lines.append(f"{label}{' ' * (label_width - screen.length(label))}  {bar}{numbers * (room >= 10)}")
    legend = "  ".join(f"{mark} {_WORDS[PARTS[at]]}" for (mark, _), at in zip(marks, present, strict=True))
    return [*lines, *paragraph(f"{legend}, with idle_before" if present[-1:] == [4] else legend, width, "dim", color)]


def _slow_step(step: SlowStep, names_rank: bool, width: int, color: bool) -> list[str]:
    where = f" on rank {step.rank}" * names_rank
    text = f"{step.step}{where} took {scale.duration(step.length)}, usually {scale.duration(step.usual_length)}"
    parts = sorted((part for part in step.parts.items() if part[1] >= step.excess / 10), key=lambda part: -part[1])
    text += ": " * bool(parts) + ", ".join(f"{name} +{scale.duration(time)}" for name, time in parts)
    return paragraph(text, width, "cyan", color) + grown(step.grew, "usually", width, color)


def grown(rows: Sequence[Growth], other: str, width: int, color: bool) -> list[str]:
    """A line for each name that took longer. `other` introduces the time that it is set against."""
    times = [f"{scale.duration(each.time)}, {other} {scale.duration(each.usual_time)}" for each in rows]
    counts = [
        f" ({each.calls:,} against {each.usual_calls:,} calls)" * (each.calls != each.usual_calls) for each in rows
    ]
    names = [screen.legible(each.name) for each in rows]
    for facts in list(map("".join, zip(times, counts, strict=True))), times, [""] * len(rows):
        if (room := width - 21 - max(map(len, facts), default=0)) >= min(32, natural_width(names)):
            break
    # Lines are scarce here, so names get their own only if that makes them readable.
    gains = all(each.is_readable for each in Names(names).within(width - 19).values())
    columns = {
        "more": layout.fixed("", (f"+{scale.duration(each.time - each.usual_time)}".rjust(9) for each in rows)),
        "side": layout.fixed(
            "", (Cell(each.side.replace("communication", "comm").ljust(6), "dim") for each in rows), "<"
        ),
        "name": layout.flexible("", names, is_key=gains),
        "fact": layout.fixed("", (Cell(fact, "dim") for fact in facts), "<"),
    }
    widths = {name: column.granted(room) for name, column in columns.items() if column.width}
    return layout.draw(columns, widths, 2, color, width)[1:]  # without the header


def _rows(table: StepTable, width: int, color: bool) -> list[str]:
    columns = {"rank": layout.fixed("rank", map(str, table.rows.column("rank")))}
    columns |= {key: layout.flexible(key, list(map(screen.legible, table.rows.column(key)))) for key in table.keys[1:]}
    for name in TIMES:
        values = table.rows.column(name)
        columns[name] = layout.fixed(name, (scale.quantity(value, "" if name == "calls" else "ns") for value in values))
    return layout.draw(columns, {name: min(column.width, width // 3) for name, column in columns.items()}, 2, color)
