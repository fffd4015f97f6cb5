"""What `show` says that the slow calls have in common, on traces whose cause is known."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len
from tracing import BEGIN, END, Trace, complete, save_json

import flatstat
from flatstat._analyses.commands import CommandBuilder
from flatstat._analyses.explain import Inquiry
from flatstat._analyses.options import ShowKeywords, parse
from flatstat._analyses.profile import profiled
from flatstat._model import values
from flatstat._query.accumulators import samples as sampling
from flatstat._query.accumulators.argument_keys import ArgumentKeys
from flatstat._query.query import Query
from flatstat._session import session

CALLS = 300


@pytest.fixture
def random():
    return np.random.default_rng(0)


def events(durations, name="solve", noise=0.03, **arguments):
    """A call every 100 ms, with durations in microseconds. An argument that is None is left out."""
    durations = np.asarray(durations) * np.random.default_rng(1).lognormal(0, noise, len(durations))
    columns = {key: np.asarray(own).tolist() for key, own in arguments.items()}
    given = ({key: own[at] for key, own in columns.items() if own[at] is not None} for at in range(len(durations)))
    return [complete(name, at * 10**5, round(float(durations[at]), 3), args=own) for at, own in enumerate(given)]


def causes(tmp_path, listed, name="solve", **keywords):
    return flatstat.show(save_json(tmp_path / "trace.json", listed), name=name, **keywords).rows


def keys(rows):
    return [(row["key"], row["same_as"]) if row["same_as"] else row["key"] for row in rows]


def test_each_value_has_the_count_and_percentiles_of_pandas(tmp_path, random):
    size = random.choice([64, 512, 4096], CALLS)
    listed = events(size, size=size, colour=random.choice(list("rgb"), CALLS), request=np.arange(CALLS))
    [cause] = causes(tmp_path, listed, percentiles=[10, 50], unit="us")
    by_size = pd.Series([event["dur"] for event in listed]).groupby(size)
    assert (cause["key"], cause["trend"], cause["explained"]) == ("arg:size", False, pytest.approx(1, abs=0.01))
    assert [each["value"] for each in cause["values"]] == ["4096", "512", "64"]
    for each in cause["values"]:
        own = by_size.get_group(int(each["value"]))
        expected = len(own), own.sum(), own.quantile(0.1), own.median()
        assert (each["count"], each["total"], each["p10"], each["p50"]) == pytest.approx(expected)


def test_keys_that_say_the_same_go_together_and_a_weaker_proxy_goes(tmp_path, random):
    is_big = random.random(CALLS) < 0.3
    proxy = is_big ^ (random.random(CALLS) < 0.1)
    listed = events(np.where(is_big, 900, 100), bytes=is_big * 4096, a_path=np.where(is_big, "x", "y"), proxy=proxy)
    assert keys(causes(tmp_path, listed)) == ["arg:bytes", ("arg:a_path", "arg:bytes")]


def test_a_second_cause_is_judged_on_what_the_first_leaves(tmp_path, random):
    one, two = random.integers(2, size=(2, CALLS))
    rows = causes(tmp_path, events(100 * 4.0**one * 2.0**two, one=one, two=two))
    assert keys(rows) == ["arg:one", "arg:two"]
    assert [row["explained"] for row in rows] == pytest.approx([0.8, 0.2], abs=0.06)


def test_a_slow_rank_counts_beside_a_far_greater_cause(samples):
    assert keys(flatstat.show(samples / "ranks", name="flux_kernel").rows) == ["arg:grid_size", "rank"]


@pytest.mark.parametrize("spell", [int, lambda number: number + 0.5, lambda number: f"[[{number},8],[8]]"])
def test_a_number_with_many_values_is_a_trend(tmp_path, random, spell):
    length = random.permutation(10**5)[:CALLS] + 1000
    [cause] = causes(tmp_path, events(length / 100, length=list(map(spell, length.tolist()))))
    assert (cause["key"], cause["trend"]) == ("arg:length", True)
    assert cause["explained"] > 0.9
    assert cause["values"][0]["value"].startswith(f"{spell(int(length.min()))} to ")
    assert sum(each["count"] for each in cause["values"]) == CALLS


@pytest.mark.parametrize("repeats", [1, 10, 30])
def test_what_only_marks_time_is_time(tmp_path, repeats):
    counter = np.arange(CALLS) // repeats
    listed = events(np.linspace(100, 400, CALLS), epoch=counter, left=-counter, token=[f"t{each}" for each in counter])
    assert keys(causes(tmp_path, listed)) == ["time"]


def test_what_the_tracer_derives_from_the_duration_is_no_cause(tmp_path, random):
    durations = random.choice([100, 900], CALLS)
    derived = {"memory bandwidth (GB/s)": 1 / durations, "DurationNs": durations, "callchainId": durations > 500}
    report = flatstat.show(save_json(tmp_path / "t.json", events(durations, **derived)), name="solve")
    assert (report.rows, [notice.code for notice in report.notices]) == ([], ["no_cause"])
    assert "Nothing that was recorded accounts for the spread" in repr(report)


@pytest.mark.parametrize("where", [slice(0, 12), slice(2500, 2512)])
def test_a_key_that_only_a_few_calls_have_is_found(tmp_path, where):
    compiled = np.full(3000, None)
    compiled[where] = "yes"
    rows = causes(tmp_path, events(np.where(compiled, 150, 100), noise=0.005, compiled=compiled))
    assert rows[0]["key"] == "arg:compiled"
    assert [(each["value"], each["count"]) for each in rows[0]["values"]] == [("yes", 12), ("", 2988)]


def test_arguments_of_ends_and_of_dictionaries_count(tmp_path, random):
    trace, misses = Trace().thread(1), random.integers(2, size=CALLS).tolist()
    for at, miss in enumerate(misses):
        trace.event(BEGIN, at * 10**4, "solve", kind_of="x").event(
            END, at * 10**4 + 1000 * (1 + miss) + at % 7, miss=miss
        )
    assert keys(flatstat.show(trace.save(tmp_path / "t.pftrace"), name="solve").rows) == ["arg:miss"]
    nested = events(np.add(misses, 1), data=[{"miss": miss} for miss in misses])
    assert keys(causes(tmp_path, nested)) == ["arg:data.miss"]


def test_more_arguments_than_one_pass_reads(tmp_path, random):
    arguments = {f"key{number:02}": random.integers(2, size=CALLS) for number in range(45)}
    assert keys(causes(tmp_path, events(100 + 200 * arguments["key44"], **arguments))) == ["arg:key44"]


def test_a_slow_first_call_does_not_hide_the_cause_of_the_others(tmp_path, random):
    size = random.choice([100, 200], CALLS)
    listed = events([50_000, *size[1:]], size=size)
    first, other = causes(tmp_path, listed)
    durations = np.array([event["dur"] for event in listed])
    assert keys([first, other]) == ["first-call", "arg:size"]
    assert first["explained"] == pytest.approx(1 - durations[1:].var() * (CALLS - 1) / (durations.var() * CALLS))
    assert first["command"].endswith("--skip-first 1")
    assert keys(causes(tmp_path, listed, skip_first=1)) == ["arg:size"]


def launches(rows, operators):
    for at, (count, operator) in enumerate(zip(rows.tolist(), operators, strict=True)):
        start, ids = at * 10**4, {"correlation": at + 1}
        yield complete(operator, start, 20, cat="cpu_op", args={"Input Dims": [[count, 8]]})
        yield complete("cudaLaunchKernel", start + 5, 5, cat="cuda_runtime", args=ids)
        yield complete("gemm", start + 30 + count, count + at % 3, tid=7, cat="kernel", args=ids | {"device": 0})


@pytest.mark.parametrize("operators", [1, 6])
@pytest.mark.parametrize("metric", ["duration", "launch-delay"])
def test_the_launchers_shape(tmp_path, random, operators, metric):
    listed = list(launches(random.choice([50, 700], CALLS), [f"op{at % operators}" for at in range(CALLS)]))
    assert keys(causes(tmp_path, listed, "gemm", metric=metric)) == ["launcher-arg:input_shapes"]


def test_one_slow_step(tmp_path):
    steps = [complete(f"ProfilerStep#{n}", n * 3 * 10**6, 3 * 10**6 - 1, tid=2) for n in range(10)]
    rows = causes(tmp_path, steps + events(np.where(np.arange(CALLS) // 30 == 4, 500, 100)))
    assert keys(rows) == ["step", ("time", "step")]
    assert rows[0]["values"][0]["value"] == "ProfilerStep#4"


def test_only_the_rows_own_calls_count(tmp_path, random):
    mode, size = random.integers(2, size=(2, CALLS))
    listed = events(100 * 9**mode * 2 ** (size * mode), mode=mode, size=size)
    [cause] = causes(tmp_path, listed, by="name,arg:mode")
    assert (cause["key"], sum(each["count"] for each in cause["values"])) == ("arg:size", mode.sum())


def test_the_sample_is_bounded_and_the_same_however_it_is_read(tmp_path, random, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_CALLS", 200)
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)
    for rank in range(4):
        listed = events(random.lognormal(5 + (rank == 2), 0.1, 500))
        save_json(tmp_path / f"rank{rank}.json", listed, distributedInfo={"rank": rank})
    alone, forked = (flatstat.show(tmp_path, name="solve", jobs=jobs) for jobs in (1, 2))
    assert alone.rows == forked.rows
    assert (keys(alone.rows), alone.rows[0]["values"][0]["value"]) == (["rank"], "2")
    [sampled] = [notice.count for notice in alone.notices if notice.code == "sampled_calls"]
    assert 200 <= sampled == sum(each["count"] for each in alone.rows[0]["values"]) <= 204


def test_values_without_end_are_passed_over(tmp_path, random, monkeypatch):
    monkeypatch.setattr(values, "MAX_VALUES", 50)
    size = random.choice([100, 900], CALLS)
    trace = save_json(tmp_path / "t.json", events(size, size=size, token=[f"t{at}" for at in range(CALLS)]))
    report = flatstat.show(trace, name="solve")
    assert keys(report.rows) == ["arg:size"]
    assert [notice.code for notice in report.notices if "arg:token" in notice.message] == ["untried_keys"]


@pytest.mark.parametrize(
    ("durations", "why"), [([100] * 50, "no spread"), ([1, 50, 9], "too few"), ([0, 5] * 20, "nothing")]
)
def test_why_there_is_no_cause(tmp_path, durations, why):
    report = flatstat.show(save_json(tmp_path / "t.json", events(durations, noise=0)), name="solve")
    assert (report.rows, len(report.to_dataframe())) == ([], 0)
    assert why in report.notices[-1].message


def test_several_rows_share_a_pass_with_another_query(samples):
    inputs, options = [samples / "trace.proto"], parse(ShowKeywords, {"kind": "kernel"}, "show")
    first = profiled(inputs, options, more=(ArgumentKeys(),))
    inquiry = Inquiry(first, [0, 1], CommandBuilder(inputs, first.session.files, options))
    shared = first.session.run(Query(options.selection, ("rank",), accumulators=inquiry.samples))
    assert inquiry.answer(shared) == inquiry.answer()
    assert [keys(each.causes) for each in inquiry.answer(shared)] == [["arg:grid_size"], ["first-call"]]


@pytest.mark.parametrize("width", [40, 80])
def test_the_printed_command_can_be_pasted_whatever_the_names(run, tmp_path, random, width):
    name, key = "it's $(touch x) a.*b\x1b[31m 計算" * 3, 'a `key`\'s "name"'
    size = random.choice([100, 900], CALLS)
    save_json(tmp_path / "a trace.json", events(size, name, **{key: size}) + events([5] * 9, name + "2"))
    settings = {"cwd": tmp_path, "env": os.environ | {"COLUMNS": str(width)}}
    text = run("show", "a trace.json", "--name", name, **settings).stdout
    assert all(cell_len(line) <= width and line.isprintable() for line in text.splitlines())
    command = re.search(r"^  flatstat .*?[^\\]$", text, re.MULTILINE | re.DOTALL)[0]
    settings["env"]["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["bash", "-c", command + " --format json"], capture_output=True, check=True, **settings)
    found = {(row["name"], row[f"arg:{key}"]): row["count"] for row in json.loads(done.stdout)["rows"]}
    assert found == {(name, str(each)): np.sum(size == each) for each in (100, 900)}
    assert not (tmp_path / "x").exists()


def test_a_pipe_and_every_format(run, run_json, samples, tmp_path):
    with (samples / "trace.proto").open("rb") as file:
        piped = subprocess.Popen(["cat"], stdin=file, stdout=subprocess.PIPE)
        with piped:
            document = run_json("show", "-", "--name", "flux_kernel", stdin=piped.stdout)
    report = flatstat.show(samples / "trace.proto", name="flux_kernel")
    assert document["rows"][0]["values"] == report.rows[0]["values"] == report.to_dataframe()["values"][0]
    assert (document["matches"][0]["count"], len(document["slowest"])) == (1200, 10)
    for extension in "csv", "parquet", "sqlite", "md":
        report.write(tmp_path / f"causes.{extension}")
    database = sqlite3.connect(tmp_path / "causes.sqlite")
    stored = pd.read_sql("SELECT * FROM profile", database)
    database.close()
    for frame in pd.read_csv(tmp_path / "causes.csv"), pd.read_parquet(tmp_path / "causes.parquet"), stored:
        assert json.loads(frame["values"][0]) == report.rows[0]["values"]
    assert "arg:grid_size" in (tmp_path / "causes.md").read_text()


@pytest.mark.parametrize("by", ["name,path", "launcher,name,rank"])
def test_a_row_of_other_keys(samples, by):
    assert keys(flatstat.show(samples / "trace.proto", name="flux_kernel", by=by).rows) == ["arg:grid_size"]
