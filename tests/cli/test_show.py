import os
import re

import numpy as np
import pandas as pd
import pytest
from made_profiles import calls, made, two_peaks
from rich.cells import cell_len

import flatstat
from flatstat._analyses.show.matching import find
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._reporters.terminal.show import describe

NAMES = ["gemm_batched", "gemm", "void ns::axpy<float>(float**)", "axpy_host", "_Z4scanPi.kd", "a+b"]


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        *(("gemm", [1]), ("gem", [0, 1]), ("^gemm_|host$", [0, 3]), ("axpy", [2]), ("a+b", [5]), (NAMES[2], [2])),
        *(("scan(int*)", [4]), ("sca.\\(int", [4]), ("(float**", [2]), ("gemm_…ched", [0]), ("axpy<flo…", [2])),
    ],
)
def test_a_whole_name_wins_and_a_pasted_one_works(pattern, found):
    assert find(made(*(calls(name, [1]) for name in NAMES)), pattern) == found


def test_no_match_suggests_names():
    profile = made(*(calls(name, [1]) for name in NAMES))
    with pytest.raises(FlatstatError, match="did you mean gemm_batched, gemm"):
        find(profile, "GEMM")
    with pytest.raises(UsageError, match="not a regular expression"):
        find(profile, "[x")


def test_skew_is_told_in_plain_words():
    text = words(describe(made(calls("k", [*range(1000, 1099), 1_000_000])), 80, False))
    assert "skewed, with a long tail of high values" in text
    assert "The top call makes up 91% of the total" in text


def test_an_even_spread_gets_no_note():
    text = describe(made(calls("k", np.random.default_rng(0).normal(1e5, 1e3, 500))), 80, False)
    assert "skewed" not in text
    assert "peaks" not in text


@pytest.mark.parametrize("values", [[5], [0] * 30, [-5, 0, 5] * 10, [10**15, 10**15 + 1], two_peaks()])
@pytest.mark.parametrize("width", [40, 80])
def test_the_histogram_holds_every_call_and_fits(values, width):
    text = describe(made(calls("計算\x1b" * 500, values), calls("g", [1])), width, False)
    assert all(cell_len(line) <= width and line.isprintable() for line in text.splitlines())
    assert sum(map(int, re.findall(r"^ +\S+ - +\S+ +(\d+)", text, re.MULTILINE))) == len(values)


def test_the_slowest_calls_are_those_of_the_trace(run, samples):
    spans = pd.concat(flatstat.read(samples / "ranks"))
    expected = spans[spans["name"].str.contains("flux_kernel")].nlargest(10, "duration")
    text = run("show", samples / "ranks", "--name", "flux_kernel").stdout
    listed = re.findall(r"^ +\S+s +(\d{10,}) +(\d+) .* (\S+)$", text, re.MULTILINE)
    assert listed == [(str(call.start), str(call.rank), os.path.basename(call.file)) for call in expected.itertuples()]
    assert "Rank 2 has the greatest" in text


@pytest.mark.parametrize("width", [40, 80])
def test_a_linked_kernel(run, samples, width):
    arguments = "show", samples / "trace.proto", "--name", "flux", "--link", samples / "analysis.db"
    text = run(*arguments, env=os.environ | {"COLUMNS": str(width)}).stdout
    for phrase in ("two peaks: 75% around", "The lowest roof is HBM", "VGPRs", "Hottest instructions", "2 rows match"):
        assert phrase in words(text)
    assert max(map(cell_len, text.splitlines())) <= width


def test_moments_alone_say_what_is_missing(run, samples):
    text = run("show", samples / "wall_clock.json", "--name", "timestep").stdout
    for phrase in (
        "count 300",
        "but not its calls",
        "Percentiles were not recorded",
        "does not say when each call ran",
    ):
        assert phrase in words(text)


@pytest.mark.parametrize("by", ["name", "name,rank"])
def test_a_summary_has_a_histogram_but_no_calls(run, samples, tmp_path, by):
    flatstat.profile(samples / "ranks", by=by).write(tmp_path / "run.flatstat")
    text = run("show", tmp_path / "run.flatstat", "--name", "flux_kernel").stdout
    assert "peaks" in text
    assert "does not say when each call ran" in words(text)


def test_rows_by_rank_are_listed(run, samples):
    text = run("show", samples / "ranks", "--name", "flux_kernel", "--by", "name,rank", "--slowest", 0).stdout
    assert "rank 2" in text
    assert "4 rows match" in text
    assert "Slowest" not in text


@pytest.mark.parametrize(("pattern", "found"), [("mul…8", [1]), ("[a|b…|d]", [3]), ("step [range]", [5])])
def test_a_name_as_the_table_has_it_finds_its_own_row(pattern, found):
    names = ["void mul<12, 128>()", "void mul<8, 128>()", "[a|b|c]", "[a|b|c|d]", "step"]
    assert find(made(*(calls(name, [1]) for name in names), calls("step", [1], "range")), pattern) == found
