"""Outputs, through the command."""

import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len


def test_at_80_columns_the_sample_shows_that_the_mean_misleads(run, samples):
    lines = run(samples / "trace.proto").stdout.splitlines()
    header, flux = (next(line for line in lines if line.startswith(start)).split() for start in ("name", "flux_kernel"))
    cells = dict(zip(reversed(header), reversed(flux), strict=False))
    mean, p50, p84 = (float(cells[name].removesuffix("us")) for name in ("mean", "p50", "p84"))
    assert 2 * p50 < mean < p84 / 2
    assert max(map(cell_len, lines)) <= 80


@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_no_color(run, samples, environment, coloured):
    text = run(samples / "trace.proto", env=os.environ | {"FORCE_COLOR": "1"} | environment).stdout
    assert ("\x1b[" in text) == coloured


def test_many_keys_get_a_table_of_their_own(run, samples):
    text = run(samples / "ranks", "--by", "name,process,thread,track,file", "--top", 2).stdout
    assert re.search(r"^# +name +count .* p99$", text, re.MULTILINE)
    assert re.search(r"^# +name +process +thread +track +file$", text, re.MULTILINE)


def test_rocprof_csv_agrees_with_rocprof(run, shared):
    folder = shared / "corpus" / "rocm" / "rocprof_v1"
    ours = list(csv.DictReader(io.StringIO(run(folder / "results.csv", "--format", "rocprof").stdout)))
    theirs = list(csv.DictReader(io.StringIO((folder / "results.stats.csv").read_text())))
    for mine, real in zip(ours, theirs, strict=True):
        assert [mine[name] for name in ("Calls", "TotalDurationNs")] == [real["Calls"], real["TotalDurationNs"]]
        assert real["Name"].startswith(mine["Name"])
        assert float(mine["Percentage"]) == pytest.approx(float(real["Percentage"]))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")
@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_full_disk_behind_standard_output(samples, format):
    command = [Path(sys.executable).with_name("flatstat"), samples / "trace.proto", "--format", format]
    with open("/dev/full", "wb") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=60, check=False)
    assert done.returncode == 1
    assert done.stderr == "flatstat: error: cannot write to standard output: No space left on device\n"
