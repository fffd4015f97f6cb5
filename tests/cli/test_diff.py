import csv
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flatstat


@pytest.fixture
def slow(samples):
    return samples / "trace.proto"


@pytest.fixture
def fixed(samples):
    return samples / "fixed.proto.gz"


def flux(rows):
    return next(row for row in rows if "flux_kernel" in row["name"])


def durations(path):
    spans = pd.concat(flatstat.read(path, include="flux_kernel"))
    return spans["duration"].to_numpy()


def test_values_are_those_of_numpy_and_a_regression_gives_status_3(run_json, slow, fixed):
    result = run_json("diff", fixed, slow, "--fail-on", "p95:10%", status=3)
    row, before, after = flux(result["rows"]), durations(fixed), durations(slow)
    assert (row["gate"], row["delta"]) == ("fail", after.sum() - before.sum())
    assert (row["p95_base"], row["p95_new"]) == pytest.approx((np.percentile(before, 95), np.percentile(after, 95)))
    assert result["notices"][0]["code"] == "gate_failed"


def test_the_fix_passes_and_the_table_fits(run, slow, fixed):
    done = run("diff", slow, fixed, "--fail-on", "p99:10%")
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "hydro::flux_kernel<double, 3>" in done.stdout
    assert done.stderr.splitlines()[-1].startswith("Passed p99:10%")


def test_a_closed_pipe_does_not_hide_a_failure(slow, fixed):
    command = [Path(sys.executable).with_name("flatstat"), "diff", fixed, slow, "--fail-on", "p99:10%"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
    assert process.returncode == 3


def test_repeated_runs(run_json, samples):
    ranks = sorted((samples / "ranks").iterdir())
    sides = "--base", ranks[0], "--base", ranks[1], "--base", ranks[3], "--new", ranks[2]
    result = run_json("diff", *sides, "--kind", "kernel", "--fail-on", "p50:10%", status=3)
    row = flux(result["rows"])
    assert row["p50_low"] < 60 < row["p50_high"]
    assert "single_runs" not in {notice["code"] for notice in result["notices"]}


def test_an_empty_candidate_fails(run, slow, tmp_path):
    (tmp_path / "empty.json").write_text('{"traceEvents": []}')
    done = run("diff", slow, tmp_path / "empty.json", "--fail-on", "total:10%", status=3)
    assert "the new side has no calls" in done.stderr


def test_strict_fails_on_a_cut_trace(run, slow, tmp_path):
    (tmp_path / "cut.proto").write_bytes(slow.read_bytes()[:-1001])
    assert "warning: new: " in run("diff", slow, tmp_path / "cut.proto", "--strict", status=3).stderr


def test_workloads_of_two_architectures(run_json, tmp_path, samples):
    path = tmp_path / "two.db"
    path.write_bytes((samples / "analysis.db").read_bytes())
    with closing(sqlite3.connect(path)) as connection, connection:
        tables = {
            name: pd.read_sql(f"SELECT * FROM compute_{name}", connection)
            for name in ("workload", "kernel", "dispatch")
        }
        for name, table in tables.items():
            for column in {"workload_id", "kernel_uuid", "dispatch_uuid"} & set(table):
                table[column] += 10_000
            if name == "workload":
                table["sub_name"] = "MI250"
                table["sys_info_extdata"] = table["sys_info_extdata"].str.replace("gfx942", "gfx90a")
            if name == "dispatch":
                table["end_timestamp"] += table["end_timestamp"] - table["start_timestamp"]
            table.to_sql(f"compute_{name}", connection, if_exists="append", index=False)
    rows = run_json("diff", path, "--base-workload", "MI250", "--new-workload", "MI300X")["rows"]
    assert [row["p50_change"] for row in rows] == pytest.approx([-50] * 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a"], "BASE and NEW"),
        (["a", "b", "c"], "quoted glob"),
        (["a", "b", "--base", "c"], "BASE and NEW"),
        (["--base", "a", "--base", "a", "--new", "b"], "one run twice"),
        (["a", "b", "--fail-on", "p99"], "such as p99:10%"),
    ],
)
def test_bad_usage_is_refused_before_any_reading(run, arguments, message):
    assert message in run("diff", *arguments, status=2).stderr


def test_machine_formats_read_back(slow, fixed, tmp_path):
    result = flatstat.compare(fixed, slow, fail_on="p99:10%")
    for extension in ("csv", "json", "parquet", "sqlite", "md", "txt"):
        result.write(tmp_path / f"diff.{extension}")
    assert json.loads((tmp_path / "diff.json").read_text())["rows"] == result.rows
    with open(tmp_path / "diff.csv", newline="") as file:
        assert [int(row["delta"]) for row in csv.DictReader(file)] == [row["delta"] for row in result.rows]
    assert pd.read_parquet(tmp_path / "diff.parquet")["p99_low"].equals(result.to_dataframe()["p99_low"])
    with closing(sqlite3.connect(tmp_path / "diff.sqlite")) as connection:
        assert "hydro::flux_kernel" in "".join(connection.iterdump())
    assert len((tmp_path / "diff.md").read_text().splitlines()) == len(result) + 2
    assert (tmp_path / "diff.txt").read_text().endswith(result.verdict + "\n")
