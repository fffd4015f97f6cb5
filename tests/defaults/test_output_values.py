"""Printed commands, column types, and the numbers that other tools receive."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from kineto import host, launch, save, step, work
from tracing import column, complete, save_json

import flatstat


@pytest.mark.parametrize("file_name", ["t.json", "-it's $HOME\N{NO-BREAK SPACE}!.json", "report"])
@pytest.mark.parametrize("name", ["gemm", "a{b|c} (x*) 'q'\n"])
def test_command_of_a_finding_runs_and_selects_its_row(file_name, name):
    durations = np.where(np.arange(200) % 4, 100, 900).tolist()
    events = [complete(name, 1000 * index, length, cat="user_annotation") for index, length in enumerate(durations)]
    events += [complete(name, 1000 * index, 950, cat="gpu_user_annotation", pid=0) for index in range(200)]
    [finding] = flatstat.report(save_json(Path(file_name), events)).rows
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-c", finding["command"]], env=environment, text=True)
    assert "category user_annotation" in output


@pytest.mark.parametrize("analyze", [flatstat.profile, flatstat.report, flatstat.steps, flatstat.keys])
def test_parquet_types_do_not_depend_on_the_values(samples, analyze):
    parquet = pytest.importorskip("pyarrow.parquet")
    small = save(Path("small.json"), [step(1, 0, 100), launch(5, 1), work("gemm", 10, 5, 1)])
    for index, inputs in enumerate([small, samples / "training"]):
        analyze(inputs).write(f"{index}.parquet")
    assert parquet.read_schema("0.parquet").equals(parquet.read_schema("1.parquet"))


def test_names_that_differ_in_invalid_bytes_stay_distinct():
    content = save_json(Path("t.json"), [complete("A?", 0, 1), complete("A!", 2, 1)]).read_bytes()
    Path("t.json").write_bytes(content.replace(b"?", b"\xfe").replace(b"!", b"\xff"))
    assert column("count", "t.json") == {"A\\xfe": 1, "A\\xff": 1}


def test_pattern_in_a_notice_is_not_expanded():
    [notice, *_] = flatstat.profile(save_json(Path("t.json"), [complete("f", 0, 1)]), include="y{a|b}{n}").notices
    assert "y{a|b}{n}" in notice.message


def test_top_keeps_the_percentages_of_vendor_formats(run, samples):
    arguments = samples / "trace.proto", "--kind", "kernel", "--format", "rocprof"
    every, first = (list(csv.DictReader(io.StringIO(run(*arguments, "--top", top).stdout))) for top in (0, 1))
    assert first == every[:1]


def test_top_keeps_the_device_time_of_parents():
    pytest.importorskip("hatchet")
    events = [host("main", 0, 5000)]
    for index, duration in enumerate([400, 30, 20], 1):
        events += [launch(1000 * index, index), work(f"kernel{index}", 1000 * index + 9, duration, index)]
    frame = flatstat.profile(save(Path("t.json"), events), by="path", top=2).to_graphframe().dataframe
    assert frame.set_index("name").loc["main", "device time (inc)"] == 450_000


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_hatchet_filter_sums_no_percentiles():
    pytest.importorskip("hatchet")
    events = [complete(name, 100 * index, 50) for index, name in enumerate("ab")]
    events += [complete("exchange", 100 * index + 1, 30) for index in range(2)]
    graphframe = flatstat.profile(save_json(Path("t.json"), events), by="path").to_graphframe()
    [row] = graphframe.filter(lambda row: row["name"] == "exchange", num_procs=1).dataframe.to_dict("records")
    assert (row["count"], row["time"], row["p50"], row["max"]) == (2, 60_000, 30_000, 30_000)


def test_graphframe_is_read_from_its_sum_and_not_its_minimum():
    hatchet = pytest.importorskip("hatchet")
    metrics = {"min#time.duration": 0.01, "sum#time.duration": 4.0}
    literal = hatchet.GraphFrame.from_literal([{"frame": {"name": "main"}, "metrics": metrics}])
    graphframe = hatchet.GraphFrame(literal.graph, literal.dataframe, list(metrics), [], "min#time.duration")
    assert flatstat.profile(graphframe).rows[0]["self"] == 4.0
