"""--link, --write-db and `flatstat metrics`, through the command."""

import subprocess
import sys

import pytest
from analysis_databases import GEMM, build, query, two_architectures, usual_workload


@pytest.fixture
def real(shared):
    return shared / "corpus/rocm/analysis_db/rocprof_compute_23ed6f36.db"


def test_the_sample_database_is_what_its_script_writes(samples, tmp_path):
    subprocess.run([sys.executable, samples / "make_database.py", tmp_path], check=True)
    for (table,) in query(tmp_path / "analysis.db", "SELECT name FROM sqlite_master"):
        statement = f"SELECT * FROM {table}"
        assert query(tmp_path / "analysis.db", statement) == query(samples / "analysis.db", statement)


def test_the_sample_database_explains_the_slow_kernel(run_json, samples):
    result = run_json(
        samples / "trace.proto", "--link", samples / "analysis.db", "--db-metric", "HBM Bandwidth:Peak (Empirical)"
    )
    assert all((row["link"] == "exact") == (row["category"] == "rocm_kernel_dispatch") for row in result["rows"])
    (flux,) = (row for row in result["rows"] if "flux_kernel" in row["name"])
    assert (flux["hot_source"], flux["hot_stall"]) == ("flux.hip:87", "WAITCNT")
    assert flux["db_p50"] == pytest.approx(flux["p50"], rel=0.02)
    assert 0.8 < flux["gflops"] / flux["ai_hbm"] / flux["db:HBM Bandwidth:Peak (Empirical)"] < 1


def test_the_link_sees_original_names(run_json, samples):
    options = [samples / "trace.proto", "--kind", "kernel", "--link", samples / "analysis.db"]
    rows = run_json(*options, "--rename", ".*(flux|update)_kernel.*=both", "--names", "base")["rows"]
    assert sorted((row["name"] == "both", row["link"]) for row in rows) == [(False, "exact")] * 2 + [
        (True, "ambiguous")
    ]


def test_a_database_stores_its_own_profile_by_workload(run, tmp_path):
    path = build(tmp_path / "a.db", two_architectures())
    for _ in range(2):
        run(path, "--by", "name,workload", "--write-db", "--label", "first")
    view = f"SELECT label, sub_name, value FROM flatstat_kernel_view WHERE kernel_name = '{GEMM}' AND percentile = 50"
    assert sorted(query(path, view)) == [("first", "MI200", 751.5), ("first", "MI300X", 250.5)]


def test_real_values_equal_the_databases_own_views(run_json, real, tmp_path):
    (copy := tmp_path / "copy.db").write_bytes(real.read_bytes())
    rows = run_json(real, "--link", real, "--db-metric", "VGPRs", "--db-metric", "2.1.11:Pct of Peak")["rows"]
    got = {
        row["kernel_uuid"]: (row["db_count"], row["db_p50"], row["db:VGPRs"], row["db:2.1.11:Pct of Peak"])
        for row in rows
    }
    expected = query(
        copy,
        """SELECT kernel_uuid, dispatch_count, duration_ns_median, a.value, b.value FROM compute_kernel_view
        JOIN compute_kernel_metric_view AS a USING (kernel_uuid)
        JOIN compute_kernel_metric_view AS b USING (kernel_uuid)
        WHERE a.metric_id = '7.1.5' AND a.value_name = 'Avg'
            AND b.metric_id = '2.1.11' AND b.value_name = 'Pct of Peak'""",
    )
    assert got == {uuid: tuple(rest) for uuid, *rest in expected}


def test_all_real_metrics_are_listed_within_the_width(run, run_json, real):
    assert len(run_json("metrics", real)["rows"]) == 1942
    assert max(map(len, run("metrics", real).stdout.splitlines())) <= 80


def test_metrics_are_listed_by_workload(run, run_json, tmp_path):
    path = build(tmp_path / "a.db", two_architectures(), "1.1.0")
    lines = run("metrics", path).stdout.splitlines()
    assert [line for line in lines if line.startswith("Workload")] == [
        "Workload app/MI300X (gfx942)",
        "Workload app/MI200 (gfx90a)",
    ]
    assert lines.count("  2.1.11  VALU Utilization [Percent]: Avg, Pct of Peak, Peak") == 2
    (row,) = run_json("metrics", path, "--workload", "MI200", "--include", "hbm")["rows"]
    assert (row["workload"], row["id"], row["description"]) == ("app/MI200", "4.1.10", "About it.")
    assert "no such metrics" in run("metrics", path, "--include", "absent").stderr


def test_names_from_the_database_stay_text(run, tmp_path):
    path = build(tmp_path / "a.db", [usual_workload(name="\x1b[2J")])
    assert "Workload \\x1b[2J/MI300X" in run("metrics", path).stdout
    assert "\x1b" not in run("metrics", path, "--workload", "absent", status=2).stderr


def test_a_trace_is_no_database(run, samples):
    assert "not an SQLite database" in run("metrics", samples / "trace.proto", status=1).stderr
    assert "not an SQLite database" in run(samples / "trace.proto", "--link", samples / "trace.proto", status=1).stderr
