import dataclasses
import random

import numpy as np
import pytest
from analysis_databases import (
    COPY,
    GEMM,
    VERSIONS,
    Kernel,
    Workload,
    build,
    execute,
    traced,
    two_architectures,
    usual_workload,
)

from flatstat._integrations.analysis_db.join import check, link
from flatstat._model.errors import FlatstatError, UsageError


def column(profile, name):
    return [row[name] for row in profile.rows]


def messages(profile):
    return {notice.code: notice.message for notice in profile.notices}


@pytest.mark.parametrize("version", VERSIONS)
def test_every_schema_gives_the_same_columns(tmp_path, version):
    path = build(tmp_path / "a.db", two_architectures(), version)
    before = path.read_bytes()
    profile = link(traced(f"{GEMM} [clone .kd]", f"{COPY}.kd", "absent(int)"), path, ("gfx90a",), ("2.1.11",))
    oldest = version == "1.0.0"
    assert {name: column(profile, name) for name in profile.columns[6:]} == {
        "link": ["exact", "exact", "none"],
        "kernel_uuid": [None] * 3 if oldest else [3, 4, None],
        "workload": ["app/MI200", "app/MI200", None],
        "db_count": [4, 3, None],
        "db_p50": [751.5, 27, None],
        "gflops": [2400, None, None],
        "ai_l1": [0.1, None, None],
        "ai_l2": [0.2, None, None],
        "ai_hbm": [0.4, None, None],
        "hot_source": ["gemm.hip:12", None, None],
        "hot_stall": ["WAITCNT", None, None],
        "db:2.1.11": [None] * 3 if oldest else [120, 6, None],
    }
    assert set(messages(profile)) == ({"link", "workload_metrics"} if oldest else {"link"})
    assert messages(profile)["link"].startswith("linked 50.0% of kernel time (2 of 3 rows)")
    metrics = [
        {"id": "2.1.11", "name": "VALU Utilization", "value": 120, "unit": "Percent"},
        {"id": "4.1.10", "name": "HBM Bandwidth", "value": 1200, "unit": "Percent"},
    ]
    assert profile.details[0].linked == {
        "kernel": GEMM,
        "workload": "app/MI200",
        "architecture": "gfx90a",
        "metrics": [] if oldest else metrics,
        "ceilings": {"gflops": {"FP32": 1e5}, "bandwidth": {"hbm": 4000}},
        "instructions": [
            {"source": "gemm.hip:12", "instruction": "s_waitcnt", "samples": 90, "stall": "WAITCNT"},
            {"source": "gemm.hip:10", "instruction": "v_fma_f32", "samples": 20, "stall": "ALU_DEPENDENCY"},
            {"source": "gemm.hip:15", "instruction": "s_endpgm", "samples": 3, "stall": None},
        ],
    }
    assert profile.details[2].linked is None
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_count_and_median_equal_numpys(tmp_path):
    chance = random.Random(1)
    kernels = [Kernel(f"k{n}", tuple(chance.randrange(50) / 2 for _ in range(n))) for n in range(1, 40)]
    profile = link(traced(*(each.name for each in kernels)), build(tmp_path / "a.db", [Workload(kernels)]), (), ())
    assert column(profile, "db_count") == list(range(1, 40))
    assert column(profile, "db_p50") == [np.median(each.durations) for each in kernels]


def test_badly_timed_dispatches_do_not_enter_the_median(tmp_path):
    path = build(tmp_path / "a.db", [Workload([Kernel("k", (1, 1, -5, 30))])])
    execute(
        path,
        "UPDATE compute_dispatch SET start_timestamp = CASE dispatch_id WHEN 1 THEN 'x' END WHERE dispatch_id < 2",
    )
    (row,) = link(traced("k"), path, (), ()).rows
    assert (row["db_count"], row["db_p50"]) == (1, 30)


@pytest.mark.parametrize(
    ("row_unit", "asked", "median"), [("us", "us", 0.2505), ("bytes", None, 250.5), ("", "ms", 0.0002505)]
)
def test_the_median_is_in_the_rows_unit_of_time(tmp_path, row_unit, asked, median):
    profile = dataclasses.replace(traced(GEMM, unit=row_unit), unit=asked)
    assert column(link(profile, build(tmp_path / "a.db"), (), ()), "db_p50") == [pytest.approx(median)]


@pytest.mark.parametrize(
    ("name", "kinds", "expected"),
    [
        (GEMM, ["range"], "none"),
        (GEMM, ["range", "kernel"], "ambiguous"),
        ((GEMM, COPY), ["kernel"], "ambiguous"),
        (("CopyHostToDevice", "CopyDeviceToHost"), ["copy"], "none"),
    ],
)
def test_host_rows_and_merged_rows_get_no_numbers(tmp_path, name, kinds, expected):
    profile = link(traced(name, kinds=kinds), build(tmp_path / "a.db"), (), ())
    assert (profile.rows[0]["link"], profile.rows[0]["db_count"], profile.details[0].linked) == (expected, None, None)
    assert ("link_ambiguous" in messages(profile)) == (expected == "ambiguous")


def test_a_small_unlinked_share_is_not_rounded_away(tmp_path):
    profile = traced(GEMM, "other")
    profile.rows[0]["total"] = 10**12
    assert "linked 99.9% of kernel time" in messages(link(profile, build(tmp_path / "a.db"), (), ()))["link"]


def test_workloads_are_listed_only_if_the_choice_matters(tmp_path):
    path = build(tmp_path / "a.db", [*two_architectures(), Workload([Kernel("own")], name="other")])
    assert column(link(traced("own", "absent"), path, (), ()), "workload") == ["other/MI300X", None]
    for choice in ((), ("app",)):
        with pytest.raises(UsageError, match=r"--workload: app/MI300X \(gfx942\), app/MI200 \(gfx90a\)$"):
            link(traced(GEMM), path, choice, ())


@pytest.mark.parametrize("text", ["app/MI200", "app/MI200/", "mi200", "gfx90a", "2"])
def test_ways_to_name_a_workload(tmp_path, text):
    path = build(tmp_path / "a.db", two_architectures())
    assert column(link(traced(GEMM), path, (text,), ()), "workload") == ["app/MI200"]


def test_workloads_of_one_name_and_model_stay_apart(tmp_path):
    path = build(tmp_path / "a.db", [usual_workload(), usual_workload(2)])
    assert column(link(traced(GEMM), path, ("app/MI300X#2",), ()), "db_p50") == [501]
    with pytest.raises(UsageError, match=r"no workload 'x'; it holds app/MI300X#1 \(gfx942\), app/MI300X#2"):
        check(path, ("x",), ())


def test_a_row_keyed_by_workload_links_within_it(tmp_path):
    path = build(tmp_path / "a.db", two_architectures())
    profile = link(traced(GEMM, keys=("name", "workload"), workload="app/MI200"), path, (), ())
    assert profile.columns.count("workload") == 1
    assert column(profile, "kernel_uuid") == [3]
    foreign = link(traced(GEMM, keys=("name", "workload"), workload="old/MI100"), path, ("MI300X",), ())
    assert (foreign.rows[0]["workload"], foreign.rows[0]["kernel_uuid"]) == ("old/MI100", 1)


def test_samples_in_an_unknown_layout_are_noticed(tmp_path):
    path = build(tmp_path / "a.db", version="3.0.0")
    execute(path, "ALTER TABLE compute_source_file RENAME file_path TO whereabouts")
    profile = link(traced(GEMM), path, (), ())
    assert (profile.rows[0]["hot_source"], profile.rows[0]["hot_stall"]) == (None, "WAITCNT")
    assert "pc_sampling_layout" in messages(profile)


def test_odd_values_become_null(tmp_path):
    path = build(tmp_path / "a.db")
    execute(
        path,
        """UPDATE compute_roofline_data SET total_flops = 9e999, l1_cache_data = 'N/A';
        UPDATE compute_pcsampling SET stall_reason = '{"WAITCNT": NaN', source = NULL;
        UPDATE compute_workload SET sys_info_extdata = '[', roofline_bench_extdata = NULL""",
    )
    (row,) = link(traced(GEMM), path, (), ()).rows
    assert [row[name] for name in ("gflops", "ai_l1", "ai_l2", "hot_source", "hot_stall")] == [
        None,
        None,
        0.2,
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DROP TABLE compute_workload", "not an analysis database"),
        ("ALTER TABLE compute_kernel RENAME kernel_name TO symbol", "compute_kernel has no column kernel_name"),
        ("ALTER TABLE compute_dispatch RENAME end_timestamp TO stop", "compute_dispatch has no column end_timestamp"),
    ],
)
def test_another_layout_is_refused_before_the_read(tmp_path, change, message):
    execute(build(tmp_path / "a.db"), change)
    with pytest.raises(FlatstatError, match=rf"a\.db: .*{message}"):
        check(tmp_path / "a.db", (), ())


def test_a_workload_that_the_database_lacks_does_not_borrow_another(tmp_path):
    profile = traced(GEMM, GEMM, keys=("name", "workload"), workload="app/MI300X")
    profile.rows[1]["workload"] = "app/MI100"
    assert column(link(profile, build(tmp_path / "a.db"), (), ()), "link") == ["exact", "none"]


@pytest.mark.parametrize("version", ["1.3.0", "3.0.0"])
@pytest.mark.parametrize(("stalled", "reason"), [(40, "ALU_DEPENDENCY"), (100, "OTHER_WAIT"), ("NULL", "OTHER_WAIT")])
def test_issued_samples_are_no_stalls(tmp_path, version, stalled, reason):
    samples = [("a.hip:1", "v_fma_f32", 100, {"OTHER_WAIT": 62, "ALU_DEPENDENCY": 30, "WAITCNT": 8})]
    path = build(tmp_path / "a.db", [Workload(kernels=[Kernel(GEMM, [1], samples=samples)])], version)
    if version < "2":
        execute(path, f"ALTER TABLE compute_pcsampling ADD count_stall DEFAULT {stalled}")
    else:
        execute(path, f"UPDATE compute_pc_sample_state SET stall_count = {stalled}")
    assert column(link(traced(GEMM), path, (), ()), "hot_stall") == [reason]


def test_a_workload_folder_is_told_how_to_become_a_database(tmp_path):
    (tmp_path / "pmc_perf.csv").write_text("Dispatch_ID\n")
    for path in tmp_path, tmp_path / "pmc_perf.csv":
        with pytest.raises(FlatstatError, match=f"rocprof-compute analyze --path {tmp_path} --output-format db"):
            check(path, (), ())
