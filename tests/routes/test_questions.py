"""Steps, gaps and device time are the same in every format that can tell them."""

import numpy as np
import pytest
from routes.recording import DEVICE_KINDS

import flatstat


def totals(written, by, **options):
    rows = flatstat.profile(written.files, by=by, **options).rows
    return {tuple(row[key] for key in by): row["total"] for row in rows}


def spans_with(written, *columns):
    if not all(column in written.spans and written.spans[column].astype(bool).any() for column in columns):
        pytest.skip("the format does not record that")
    return written.spans.reset_index(drop=True)


def test_gaps(apart):
    spans = spans_with(apart, "start", "device")
    work = spans[spans["kind"].isin(DEVICE_KINDS)].sort_values("start")
    before = (work["start"] + work["duration"]).groupby([work["rank"], work["device"]]).shift()
    expected = (work["start"] - before).groupby([work["rank"], work["name"]]).sum().to_dict()
    assert totals(apart, ["rank", "name"], metric="gap") == expected


def test_device_time(apart):
    spans = spans_with(apart, "start", "parent", "delay")
    work = spans[spans["kind"].isin(DEVICE_KINDS)]
    names = set(spans["name"]) - set(work["name"])
    sums = {
        (name,): int((work["path"].str.split(";").map(lambda path, n=name: path.count(n)) * work["duration"]).sum())
        for name in names
    }
    assert totals(apart, ["name"], metric="device-time") == {key: total for key, total in sums.items() if total}


def test_steps(apart):
    spans = spans_with(apart, "start", "parent", "delay", "device")
    work, expected = spans[spans["kind"].isin(DEVICE_KINDS)], []
    for step in spans[spans["name"] == "step"].sort_values(["rank", "start"]).itertuples():
        launched = work["start"] - work["delay"].astype(np.int64) - step.start
        own = work[(work["rank"] == step.rank) & (launched >= 0) & (launched < step.duration)]
        for device, on_device in own.groupby("device"):
            times = on_device.groupby("kind")["duration"].sum().reindex(DEVICE_KINDS, fill_value=0)
            expected.append([step.rank, device, step.duration, len(on_device), *times])
    frame = flatstat.steps(apart.files, step="^step$").to_dataframe()
    assert frame[["rank", "device", "duration", "calls", "compute", "exposed_copy"]].to_numpy().tolist() == expected
