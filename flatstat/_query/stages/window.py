"""--start and --end: keeps the calls that lie wholly inside a window, of which each rank has its own."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Topic
from flatstat._model.steps import NO_STEP
from flatstat._model.units import parse_share, parse_time
from flatstat._query.needs import Demand
from flatstat._query.stages.context import NEVER, Context, Extent, parts_of

CROSSING = Topic("window_edge", "{n} {call crosses|calls cross} --start or --end and {was|were} left out whole")


def run(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    selection = context.vocabulary.selection
    starts = np.array([_edge("--start", selection.start, extent) for extent in context.extents], np.int64)
    ends = np.array([_edge("--end", selection.end, extent) for extent in context.extents], np.int64)
    for batch in batches:
        parts, start, end = parts_of(batch), batch["start"], batch["start"] + batch["duration"]
        if Demand.WHOLE_STEPS in context.needs:
            steps, has_step = batch.vocabulary.steps[batch["step"]], batch["step"] != NO_STEP
            start, end = np.where(has_step, steps["start"], start), np.where(has_step, steps["end"], end)
        if "hold_time" in batch.columns:  # a counter's value counts for the time that it holds inside the window
            held_until = np.minimum(start + batch["hold_time"], ends[parts])
            start = np.where(held_until > starts[parts], np.maximum(start, starts[parts]), start)
            end = np.maximum(start, end)
            batch = batch.having({"start": start, "hold_time": np.maximum(held_until - start, 0)})
        inside = (start >= starts[parts]) & (end <= ends[parts])
        context.note(CROSSING, batch.take(~inside & (end > starts[parts]) & (start < ends[parts])))
        yield batch.take(inside)


def _edge(flag: str, text: str | None, extent: Extent) -> int:
    if text is None or extent.first == NEVER:
        return -NEVER if flag == "--start" else NEVER
    if (time := parse_time(text)) is not None:
        return min(extent.first + time, NEVER)
    if (share := parse_share(text)) is not None:
        return extent.first + round(Fraction(share) * (extent.last - extent.first))
    marker = extent.start_marker if flag == "--start" else extent.end_marker
    if abs(marker) == NEVER:
        raise FlatstatError(f"{flag} {text}: no call has this name, nor is it a time (2.5s) or a percentage")
    return marker
