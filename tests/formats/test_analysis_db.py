import pytest
from analysis_databases import COPY, GEMM, VERSIONS, Kernel, Workload, build, execute, two_architectures

import flatstat


def cells(profile, *columns):
    return {tuple(row[name] for name in columns) for row in profile.rows}


def counts(profile):
    return {notice.code: notice.count for notice in profile.notices}


@pytest.mark.parametrize("version", VERSIONS)
def test_dispatches_by_workload(tmp_path, version):
    profile = flatstat.profile(build(tmp_path / "a.db", two_architectures(), version), by="name,workload,kind")
    assert cells(profile, "name", "workload", "kind", "count", "total", "self", "p50") == {
        (GEMM, "app/MI300X", "kernel", 4, 1501, 1501, 250.5),
        (GEMM, "app/MI200", "kernel", 4, 4503, 4503, 751.5),
        (COPY, "app/MI300X", "kernel", 3, 66, 66, 9),
        (COPY, "app/MI200", "kernel", 3, 198, 198, 27),
    }
    assert counts(profile) == ({"no_timestamps": 14} if version == "1.0.0" else {})


def test_workloads_are_pooled_only_on_request(tmp_path):
    path = build(tmp_path / "a.db", two_architectures())
    for choice in (None, "app"):
        with pytest.raises(ValueError, match=r"--workload: app/MI300X \(gfx942\), app/MI200 \(gfx90a\)"):
            flatstat.profile(path, workload=choice)
    assert cells(flatstat.profile(path, workload="gfx90a"), "total") == {(4503,), (198,)}
    both = flatstat.profile(path, workload=["MI200", "MI300X"])
    assert (cells(both, "total"), counts(both)) == ({(6004,), (264,)}, {"pooled_workloads": 2})


def test_workloads_without_a_common_kernel_need_no_choice(tmp_path):
    path = build(tmp_path / "a.db", [Workload([Kernel("a")]), Workload([Kernel("b")], name="other")])
    assert cells(flatstat.profile(path), "name") == {("a",), ("b",)}


def test_the_gpu_is_a_track_and_an_argument(tmp_path):
    profile = flatstat.profile(build(tmp_path / "a.db"), by="track,arg:device")
    assert cells(profile, "track", "arg:device", "total") == {("GPU 0", "0", 1217), ("GPU 1", "1", 350)}


def test_irregular_dispatches_are_counted(tmp_path):
    path = build(tmp_path / "a.db", [Workload([Kernel("k", (10, 20.75, -5, 1, 1, 1, 1))])])
    execute(
        path,
        """UPDATE compute_dispatch SET end_timestamp = NULL WHERE dispatch_id = 3;
        UPDATE compute_dispatch SET start_timestamp = 'soon' WHERE dispatch_id = 4;
        UPDATE compute_dispatch SET end_timestamp = 9e999 WHERE dispatch_id = 5;
        UPDATE compute_dispatch SET kernel_uuid = 77 WHERE dispatch_id = 6""",
    )
    profile = flatstat.profile(path)
    assert cells(profile, "count", "total") == {(2, 31)}
    expected = {"untimed_dispatches": 3, "orphan_dispatches": 1, "negative_duration": 1, "rounded_durations": 1}
    assert counts(profile) == expected


@pytest.mark.parametrize("keywords", [{"skip_first": 1}, {"start": "10%"}])
def test_each_workload_has_its_own_clock_and_first_calls(tmp_path, keywords):
    path = build(tmp_path / "a.db", two_architectures())
    together = flatstat.profile(path, by="name,workload", **keywords).rows
    for model in ("MI300X", "MI200"):
        alone = flatstat.profile(path, by="name,workload", workload=model, **keywords).rows
        assert [(row["name"], row["total"]) for row in together if model in row["workload"]] == [
            (row["name"], row["total"]) for row in alone
        ]
