"""The view of the steps. However many ranks and steps there are, it holds a bounded number of bars."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from flatstat._model.arrays import MISSING, Ints
from flatstat._model.names import printable
from flatstat._model.profile import percentile_column
from flatstat._model.step_table import PARTS, Growth, StepTable
from flatstat._reporters.html.view import Json, View, named, plain

_PARTS = (*PARTS, "idle_before")
_MOST_BARS = 10_000  # of one chart; beyond that a bar stands for several steps, or devices
_SINGLE_BARS = 50_000  # of all the charts of single devices together
_MOST_SINGLES = 64

Columns = Mapping[str, Ints]


class _Bars:
    """For each bar: how many rows it holds, the sums of their parts, and the longest of them."""

    def __init__(self, size: int) -> None:
        self.rows, self.sums = np.zeros(size, np.int64), np.zeros((len(_PARTS), size))
        self.longest, self.longest_row = np.full(size, -1, np.int64), np.zeros(size, np.int64)

    def add(self, arrays: Columns, rows: Ints, bars: Ints) -> None:
        """Adds each of the table's `rows` to its bar."""
        self.rows += np.bincount(bars, minlength=len(self.rows))
        for sums, part in zip(self.sums, _PARTS, strict=True):
            sums += np.bincount(bars, np.maximum(arrays[part][rows], 0), len(sums))
        lengths = np.maximum(
            arrays["duration"][rows], arrays["span"][rows] + np.maximum(arrays["idle_before"][rows], 0)
        )
        is_longer = lengths > self.longest[bars]
        np.maximum.at(self.longest, bars, lengths)
        is_longest = is_longer & (lengths == self.longest[bars])
        self.longest_row[bars[is_longest]] = rows[is_longest]

    def content(self, where: Callable[[int], str]) -> Json:
        """`where` names a row. That is needed only to tell which of a bar's rows is the longest."""
        means = np.rint(self.sums / np.maximum(self.rows, 1)).astype(np.int64)
        parts = {part: own.tolist() for part, own in zip(_PARTS, means, strict=True) if own.any()}
        content = {"rows": self.rows.tolist(), "parts": parts, "longest": self.longest.tolist()}
        return content | {"where": list(map(where, self.longest_row.tolist()))} if self.rows.max() > 1 else content


def of_steps(table: StepTable) -> View:
    content = {
        "verdict": [each.message for each in table.bottlenecks],
        "slowest": [plain(each._asdict() | {"grew": grown(each.grew)}) for each in table.slowest],
    }
    if len(table.rows):
        content |= {
            "percentiles": list(map(percentile_column, sorted(table.percentiles))),
            "times": list(_percentiles(table)),
            **_charts(table),
        }
    return View("steps", "Steps", "steps", content)


def grown(rows: Sequence[Growth]) -> list[Json]:
    names = named([each.name for each in rows])
    return [each._asdict() | {"name": name} for each, name in zip(rows, names, strict=True)]


def _percentiles(table: StepTable) -> Iterator[Json]:
    for name in ("duration", "span", *_PARTS, "comm"):
        values = (column := table.rows.arrays[name])[column != MISSING]
        if values.any():
            points = np.percentile(values, [*sorted(table.percentiles), 100], overwrite_input=True)
            yield {"name": name, "isPart": name in PARTS, "values": plain(points.tolist())}


def _charts(table: StepTable) -> Json:
    """The steps in order, of all devices and of single ones; and the devices side by side."""
    arrays, step_names = table.rows.arrays, table.rows.labels["step"]
    devices = [(rank, device) for rank, device, _ in _rows_by_device(table)]
    ranks = {rank for rank, _ in devices}
    names = [
        f"rank {rank}" + f", device {printable(own) or '?'}" * (len(ranks) < len(devices)) for rank, own in devices
    ]
    order = _steps_in_order(arrays, len(step_names))
    steps = [printable(step_names[step]) or "the whole recording" for step in order.tolist()]
    size = min(len(steps), _MOST_BARS)
    bar_of = np.zeros(len(step_names), np.int64)
    bar_of[order] = np.arange(len(order)) * size // len(order)

    def where(row: int) -> str:
        return f"{printable(step_names[arrays['step'][row]]) or 'the recording'} on rank {arrays['rank'][row]}"

    by_step, by_device = _Bars(size), _Bars(min(len(devices), _MOST_BARS))
    device_bars = np.arange(len(devices)) * len(by_device.rows) // len(devices)
    for at, (_, _, rows) in enumerate(_rows_by_device(table)):
        by_step.add(arrays, rows, bar_of[arrays["step"][rows]])
        by_device.add(arrays, rows, np.full(len(rows), device_bars[at]))
    slow_ranks = [each.rank for each in table.slowest]
    notable = [at for at, (rank, _) in enumerate(devices) if rank in slow_ranks]
    notable += device_bars.searchsorted(_extremes(by_device)).tolist()
    chosen = list(dict.fromkeys([*notable, *range(len(devices))]))[: min(_SINGLE_BARS // size, _MOST_SINGLES)]
    singles = []
    for at, (_, _, rows) in enumerate(_rows_by_device(table)):
        if at in chosen and len(devices) > 1:
            (own := _Bars(size)).add(arrays, rows, bar_of[arrays["step"][rows]])
            singles.append({"name": names[at], **own.content(where)})
    slow_steps = {each.step for each in table.slowest}
    return {
        "counts": {
            "steps": len(steps) - ("" in {step_names[step] for step in order}),
            "ranks": len(ranks),
            "devices": len(devices),
        },
        "steps": _labels(steps, bar_of[order]) | by_step.content(where),
        "devices": _labels(names, device_bars) | by_device.content(where),
        "singles": singles,
        "slowBars": [[printable(step_names[at]), int(bar_of[at])] for at in order if step_names[at] in slow_steps],
    }


def _labels(names: Sequence[str], bars: Ints) -> Json:
    """The first of the names in each bar, and the last if a bar has several."""
    firsts = np.flatnonzero(np.diff(bars, prepend=-1)).tolist()
    lasts = [names[end - 1] for end in [*firsts[1:], len(names)]] if len(firsts) < len(names) else None
    return {"firsts": [names[at] for at in firsts], "lasts": lasts}


def _extremes(bars: _Bars) -> list[int]:
    """The bars with the greatest and the least share of each part."""
    shares = bars.sums / np.maximum(bars.sums.sum(axis=0), 1)
    return [int(find(own)) for own in shares if np.ptp(own) for find in (np.argmax, np.argmin)]


def _rows_by_rank(ranks: Ints) -> Iterator[slice]:
    """The table is sorted by rank."""
    starts = np.flatnonzero(ranks[1:] != ranks[:-1]) + 1
    return itertools.starmap(slice, itertools.pairwise([0, *starts.tolist(), len(ranks)]))


def _rows_by_device(table: StepTable) -> Iterator[tuple[int, str, Ints]]:
    arrays, labels = table.rows.arrays, table.rows.labels["device"]
    for rows in _rows_by_rank(arrays["rank"]):
        own = arrays["device"][rows]
        for device in sorted(np.unique(own).tolist(), key=lambda at: (len(labels[at]), labels[at])):
            yield int(arrays["rank"][rows.start]), labels[device], rows.start + np.flatnonzero(own == device)


def _steps_in_order(arrays: Columns, labels: int) -> Ints:
    """Clocks need not agree, so a step that earlier ranks lack goes before the next one that they have, or last."""
    order, place = np.empty(0, np.int64), np.full(labels, -1)
    for rows in _rows_by_rank(arrays["rank"]):
        steps = arrays["step"][rows]
        if (place[steps] < 0).any():
            steps = steps[np.sort(np.unique(steps, return_index=True)[1])]
            is_new = place[steps] < 0
            following = np.minimum.accumulate(np.where(is_new, len(order), place[steps])[::-1])[::-1]
            order = np.insert(order, following[is_new], steps[is_new])
            place[order] = np.arange(len(order))
    return order
