import numpy as np
import pandas as pd
import pytest
from tracing import Trace

import flatstat


def test_the_profile_is_what_pandas_makes_of_the_spans(samples):
    spans = pd.concat(flatstat.read(samples / "ranks"))
    labels = ["name", "category", "kind", "file", "rank", "process", "thread", "track"]
    assert list(spans) == [*labels, "start", "duration", "self", "depth"]
    groups = spans.groupby(["name", "rank"])
    expected = groups.duration.agg(count="count", total="sum", mean="mean", std="std", min="min", max="max")
    expected["self"], expected["p84"] = groups["self"].sum(), groups.duration.quantile(0.84)
    found = flatstat.profile(samples / "ranks", by=["name", "rank"]).to_dataframe().set_index(["name", "rank"])
    pd.testing.assert_frame_equal(found.loc[expected.index, list(expected)], expected, check_dtype=False, rtol=1e-9)


def test_the_ranks_of_a_joined_file_go_by_position_and_not_by_time(tmp_path):
    trace = Trace()
    for rank in range(3):
        trace.packet(trace_config={"duration_ms": 1})
        trace.call(f"f{rank}", 100 - 10 * rank, 1)
    (frame,) = flatstat.read(trace.save(tmp_path / "t"), exclude="f0")
    assert dict(zip(frame["name"], frame["rank"], strict=True)) == {"f1": 1, "f2": 2}


def test_frames_are_bounded_and_carry_the_notices(tmp_path):
    path = Trace().calls("f", [1] * 50_000).event(1, 10**6, "open").save(tmp_path / "t")
    with pytest.warns(UserWarning, match="1 slice never ended"):
        frames = list(flatstat.read(path))
    assert sum(map(len, frames)) == 50_000 > max(map(len, frames))
    assert frames[-1].attrs["notices"][0].code == "unfinished_slices"


def test_aggregates_come_as_call_paths(samples):
    (frame,) = flatstat.read(samples / "wall_clock.json")
    assert {"name", "rank", "component", "unit", "path", "count", "total", "self", "min", "max", "std"} <= set(frame)
    totals = {row["name"]: row["total"] for row in flatstat.profile(samples / "wall_clock.json").rows}
    assert frame.groupby("name").total.sum().to_dict() == totals


@pytest.mark.parametrize("log", [None, False])
def test_a_histogram_is_numpys(tmp_path, log):
    values = np.random.default_rng(0).lognormal(8, 2, 1000).astype(int) + 1
    counts, edges = flatstat.profile(Trace().calls("f", values.tolist()).save(tmp_path / "t")).histogram("f", 20, log)
    assert counts.tolist() == np.histogram(values, edges)[0].tolist() and counts.sum() == 1000
    assert np.allclose(np.diff(edges if log is False else np.log(edges), 2), 0, atol=1e-6)


def test_mistakes_are_found_at_the_call(samples):
    with pytest.raises(TypeError, match="percentile"):
        flatstat.profile(samples / "trace.proto", percentile=50)
    with pytest.raises(ValueError, match="101"):
        flatstat.profile(samples / "trace.proto", percentiles=[101])
    with pytest.raises(flatstat.FlatstatError, match="absent"):
        flatstat.read("absent")
    with pytest.raises(flatstat.UsageError, match="not int"):
        flatstat.profile(3)


def test_the_public_names():
    assert all(getattr(flatstat, name).__doc__ for name in flatstat.__all__)
    assert dir(flatstat) == sorted(flatstat.__all__)
