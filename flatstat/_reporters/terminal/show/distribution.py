"""A row's moments, histogram and percentiles, and what they mean in plain words."""

import itertools

import numpy as np

from flatstat._model.names import kernel_name
from flatstat._model.profile import Distribution, percentile_column
from flatstat._reporters import scale, shape, wording
from flatstat._reporters.terminal import cells, layout, screen, sections
from flatstat._reporters.terminal.screen import Cell
from flatstat._reporters.terminal.show.page import INDENT, Page

_BINS = 20
_NAME_LINES = 6
_LONGEST_BAR = 60
_EIGHTHS = " ▏▎▍▌▋▊▉"
_MOMENTS = ("count", "total", "self", "outer_total", "mean", "std")


def summary(page: Page) -> None:
    row, profile = page.row, page.profile
    page.heading(screen.cut(screen.legible(kernel_name(row["name"])), _NAME_LINES * (page.width - 10)))
    keys = {key: _key(key, row[key]) for key in profile.keys if key != "name" and row[key] not in ("", None)}
    page.facts({"kind": ", ".join(sorted(page.detail.kinds)), **keys})
    repeated = [name for name in ("self", "outer_total") if row[name] == row["total"]]
    repeated += ["total"] * (profile.metric == "value")  # the sum of a counter's samples means nothing
    facts = {
        name: cells.text(name, row, profile) for name in _MOMENTS if name not in repeated and row[name] is not None
    }
    if unit := sections.unscaled_unit(row["unit"], profile):
        facts["unit"] = unit
    page.facts(facts)
    if row["percent"] is not None:
        base = sections.percent_base(profile, sections.side(page.detail), [row])
        page.say(f"{scale.percent(row['percent'])}% of {base}")
    if sections.side(page.detail) == "overlay":
        page.say(f"{wording.OVERLAY_TITLE}: it has no share of device or host time.", "dim")
    for text in (*wording.chosen(profile), *wording.pooled_steps(profile, [row])):
        page.say(text, "dim")


def _key(key: str, value: object) -> str:
    return cells.moments([value])[0] if key.startswith("time:") and isinstance(value, int) else str(value)


def histogram(page: Page) -> None:
    distribution = page.detail.distribution()
    if distribution is None:
        page.heading("Histogram")
        page.say("None: the input holds totals and moments for this row, but not its calls.")
        return
    bins = shape.histogram(distribution, min(_BINS, len(distribution.values)))
    metric = sections.measured(page.profile, [page.row])
    page.heading(f"Histogram of {metric}{', on a logarithmic scale' if bins.log else ''}")
    _draw_bins(page, bins)
    if notes := _notes(page, distribution):
        page.lines.append("")
        page.say(" ".join(notes), "yellow")


def _draw_bins(page: Page, bins: shape.Histogram) -> None:
    """A line for each bin, with the mean and the median pointed out."""
    edges, counts = _edges(page, bins), bins.counts.tolist()
    pointers = [""] * len(counts)
    for name in ("p50", "mean"):
        if page.row.get(name) is not None:
            index = int(np.searchsorted(bins.edges[1:-1], page.row[name], side="right"))
            pointers[index] += f", {name}" if pointers[index] else f" < {name}"
    labels = [
        [Cell(low), Cell("-"), Cell(high), Cell(f" {count:,}")]
        for (low, high), count in zip(itertools.pairwise(edges), counts, strict=True)
    ]
    starts = screen.aligned(labels, ">>>>", False, gap=1)
    room = min(_LONGEST_BAR, page.room - len(starts[0]) - 1 - max(map(len, pointers)))
    for start, count, pointer in zip(starts, counts, pointers, strict=True):
        if room < 1:
            page.lines.append(INDENT + screen.cut(start, page.room))
            continue
        bar = screen.styled(_blocks(count / max(counts), room), "cyan", page.color)
        page.lines.append(f"{INDENT}{start} {bar}{pointer}".rstrip())


def _edges(page: Page, bins: shape.Histogram) -> list[str]:
    """The bins' edges, with as many digits as it takes to tell them apart."""
    edges, unit = bins.edges.tolist(), page.row["unit"]
    for digits in range(3, 10):
        texts = [scale.quantity(edge, unit, fixed=unit == page.profile.unit, significant=digits) for edge in edges]
        if len(set(texts)) == len(set(edges)):
            break
    return texts


def _blocks(share: float, room: int) -> str:
    whole, eighths = divmod(max(round(8 * room * share), share > 0), 8)  # one call is never invisible
    return (screen.LEVELS[-1] * whole + _EIGHTHS[eighths]).rstrip()


def _notes(page: Page, distribution: Distribution) -> list[str]:
    calls, mean = int(distribution.counts.sum()), page.row["mean"]
    if len(distribution.values) == 1:
        return []
    if calls < shape.MIN_CALLS:
        return [f"{calls} calls are too few to judge the shape."]
    peaks = shape.peaks(distribution)
    if len(peaks) > 1:
        each = [f"{peak.share:.0%} around {page.quantity(peak.value)}" for peak in peaks]
        notes = [f"The calls have {'two' if len(peaks) == 2 else len(peaks)} peaks: {', '.join(each)}."]
        if mean is not None and all(abs(mean - peak.value) > 0.1 * abs(peak.value) for peak in peaks):
            notes.append(f"The mean, {page.quantity(mean)}, is typical of none of them.")
        return notes
    return _skew(page, distribution, calls)


def _skew(page: Page, distribution: Distribution, calls: int) -> list[str]:
    direction = shape.skew(distribution)
    if not direction:
        return []
    tail, extreme = ("high", "max") if direction > 0 else ("low", "min")
    median = page.row.get("p50", shape.quantile(distribution, 50))
    note = (
        f"The calls are skewed, with a long tail of {tail} values: the median is {page.quantity(median)}, "
        f"the mean {page.quantity(page.row['mean'])} and the {extreme} {page.quantity(page.row[extreme])}."
    )
    values, counts = distribution
    if direction < 0 or values[0] < 0:
        return [note]
    top = max(1, calls // 100)
    taken = np.clip(np.cumsum(counts) - (calls - top), 0, counts)
    share = float(values @ taken) / float(values @ counts)
    return [note, f"The top {'call makes' if top == 1 else f'{top:,} calls make'} up {share:.0%} of the total."]


def percentile_table(page: Page) -> None:
    row, percentiles = page.row, sorted(page.profile.percentiles)
    steps = [("min", "", row["min"])]
    steps += [(percentile_column(each), cells.mark(each, row), row[percentile_column(each)]) for each in percentiles]
    steps = [step for step in [*steps, ("max", "", row["max"])] if step[2] is not None]
    page.heading("Percentiles")
    if steps:
        columns = {name: layout.fixed(name, [mark + page.quantity(value)]) for name, mark, value in steps}
        for band in layout.bands(columns, {}, list(columns), page.room, 2):
            page.table(*(columns[name] for name in band))
    if all(row[percentile_column(each)] is None for each in percentiles):
        page.say("Percentiles were not recorded. --estimate fits them to the mean and std, where those are known.")
    for note in cells.percentile_notes([row], page.profile):
        page.say(note, "dim")
