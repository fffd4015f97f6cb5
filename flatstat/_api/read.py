"""`flatstat.read`."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from flatstat._analyses.calls import Calls
from flatstat._analyses.options import CallsKeywords, Inputs, parse
from flatstat._api.losses import warn_of_losses
from flatstat._model.batches import Batch
from flatstat._model.calls import Labelled, Numbers, Piece
from flatstat._model.notices import Notices

if TYPE_CHECKING:
    import pandas as pd


def read(inputs: Inputs, *more_inputs: Inputs, **keywords: Unpack[CallsKeywords]) -> Iterator["pd.DataFrame"]:
    """The spans themselves, a bounded DataFrame at a time, in no particular order. Times are in nanoseconds.

    `columns` takes any keys and metrics. Without it, an input of aggregates, such as timemory JSON, gives one row
    for each call path instead.
    Each frame's `attrs["notices"]` holds the notices so far. After the last frame, each loss is a warning.
    """
    options = parse(CallsKeywords, keywords, "read")
    calls = Calls([inputs, *more_inputs], options)
    if options.columns:
        calls.require_single_calls()
    frames = (_frame(calls.piece(batch, numbers), batch) for batch, numbers in calls.batches())
    return _with_notices(frames, calls.notices)


def _frame(piece: Piece, batch: Batch) -> "pd.DataFrame":
    import pandas as pd

    columns = {name: _series(column) for name, column in piece.items()}
    if "depth" in columns:
        columns["depth"] = columns["depth"].astype(np.int32)
    if not batch.holds_spans:
        recorded = [each._replace(std=None) if each.calls == 1 else each for each in batch["recorded"]]
        attributes = {"count": "calls", "self": "self_time"}
        for name in "component", "unit", "path", "count", "total", "self", "min", "max", "std":
            columns[name] = [getattr(each, attributes.get(name, name)) for each in recorded]
    return pd.DataFrame(columns)


def _series(column: Labelled | Numbers) -> Any:
    """A metric that a call may lack has the same type in every frame: nanoseconds are nullable, to stay exact."""
    import pandas as pd

    if isinstance(column, Labelled):
        return pd.Series(column.labels).array.take(column.groups)
    values, present = column
    if present is None:
        return values
    return np.where(present, values, np.nan) if values.dtype.kind == "f" else pd.arrays.IntegerArray(values, ~present)


def _with_notices(frames: Iterator["pd.DataFrame"], notices: Notices) -> Iterator["pd.DataFrame"]:
    # Reading stays one frame ahead, so that the last frame carries all notices.
    for frame, _ in itertools.pairwise(itertools.chain(frames, [None])):
        assert frame is not None
        frame.attrs["notices"] = notices.finish()
        yield frame
    warn_of_losses(notices.finish())
