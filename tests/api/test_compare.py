import pytest

import flatstat


def flux(result):
    return next(row for row in result.rows if "flux_kernel" in row["name"])


def test_a_profile_a_summary_and_a_trace_are_alike_as_a_side(samples, tmp_path):
    slow, fixed = samples / "trace.proto", samples / "fixed.proto.gz"
    flatstat.profile(slow).write(tmp_path / "slow.flatstat")
    expected = flatstat.compare(slow, fixed).rows
    assert flatstat.compare(flatstat.profile(slow), fixed).rows == expected
    assert flatstat.compare(tmp_path / "slow.flatstat", flatstat.profile(fixed)).rows == expected


def test_a_profile_shapes_the_side_that_is_read(samples):
    base = flatstat.profile(samples / "trace.proto", by="name", percentiles=[90], unit="us")
    result = flatstat.compare(base, samples / "fixed.proto.gz")
    assert (result.keys, result.percentiles, flux(result)["unit"]) == (("name",), (90,), "us")
    assert flux(flatstat.compare(base, base, percentiles="75"))["p75_change"] == 0
    with pytest.raises(flatstat.UsageError, match="include cannot change"):
        flatstat.compare(base, base, include="flux")
    with pytest.raises(flatstat.UsageError, match="link does not apply"):
        flatstat.compare(base, base, link="analysis.db")


def test_a_list_holds_runs_and_a_list_within_it_is_pooled(samples):
    ranks = sorted((samples / "ranks").iterdir())
    result = flatstat.compare(ranks[:2], [ranks[2:]])
    assert (result.runs, flux(result)["count_change"]) == ((2, 1), 100)


@pytest.mark.parametrize(
    "keywords", [{"sketch": "tdigest", "sketch_size": 50}, {"sketch_size": 32}, {"sketch_size": 32, "exact": True}]
)
def test_a_coarse_sketch_widens_the_interval_and_still_finds_the_regression(samples, keywords):
    sides = samples / "fixed.proto.gz", samples / "trace.proto"
    exact, coarse = (flux(flatstat.compare(*sides, fail_on="p99:10%", **each)) for each in ({}, keywords))
    assert coarse["gate"] == "fail"
    assert coarse["p50_low"] < exact["p50_low"] < exact["p50_high"] < coarse["p50_high"]


def test_other_tools_pair_with_a_trace(samples):
    kernels = flatstat.compare(samples / "hydro_kernel_trace.csv", samples / "analysis.db", fail_on="p50:10%")
    assert kernels.passed
    assert {row["status"] for row in kernels.rows} == {"both"}
    guessed = flatstat.profile(samples / "wall_clock.json", estimate=True)
    result = flatstat.compare(samples / "trace.proto", guessed, fail_on="mean:1%", kind="host,api,range")
    step = next(row for row in result.rows if row["name"] == "timestep")
    assert result.passed
    assert (step["total_change"], step["p50_new"]) == (pytest.approx(0, abs=1e-6), None)


def test_it_displays_as_text_and_in_a_notebook(samples):
    result = flatstat.compare(samples / "fixed.proto.gz", samples / "trace.proto", fail_on="p99:10%")
    assert repr(result).endswith(result.verdict)
    assert "flux_kernel&lt;double, 3&gt;" in result._repr_html_()
