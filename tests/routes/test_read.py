"""The route through `flatstat.read` and pandas."""

import pandas as pd
import pytest
from routes import reference, writers
from routes.checks import assert_rows, cases

import flatstat

# The frames have a column for only these keys and metrics.
KEYS, METRICS = ("name", "category", "kind", "rank", "thread"), ("duration", "self")
NOT_FOR_READING = ("by", "metric", "percentiles", "imbalance", "sketch_size", "exact")


@pytest.mark.parametrize("layout", [writers.apart, writers.joined])
def test_reading(write, layout, format_name, seed):
    written = write(layout, format_name)
    for _, options, expected in cases(seed, written, keys=KEYS, metrics=METRICS):
        choosing = {name: value for name, value in options.items() if name not in NOT_FOR_READING}
        frames = list(flatstat.read(written.files, **choosing))
        if not expected:
            assert frames == []
        elif "start" in written.spans:
            check_calls(pd.concat(frames, ignore_index=True), expected, options, written.spans)
        else:
            check_call_paths(pd.concat(frames, ignore_index=True), options, written.spans)


def check_calls(frame, expected, options, spans):
    """A frame does not tell which calls are recursive, so it gives no `outer_total`."""
    found = reference.rows(frame.assign(outer=0), options, spans["rank"].unique())
    keys = options["by"]
    rows = [row | dict(zip(keys, key, strict=True), error=0, outer_total=None) for key, row in found.items()]
    assert_rows(rows, expected, options, spans, may_be_null=["outer_total"])


def check_call_paths(frame, options, spans):
    sums = {"count": "sum", "total": "sum", "self": "sum", "min": "min", "max": "max"}
    rows = frame.groupby(options["by"], as_index=False).agg(sums).to_dict("records")
    expected = reference.profile(spans, options | {"metric": "duration"})
    assert_rows(rows, {key: {name: row[name] for name in sums} for key, row in expected.items()}, options, spans)
