import io
import json

import pandas as pd
import pytest
from tracing import complete, save_json

import flatstat
from flatstat._model import values

COLUMNS = "name,rank,step,launcher,path,time:1ms,start,duration,gap,arg:correlation,metric:arg:correlation"
READERS = {
    "csv": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
    "json": lambda path: pd.DataFrame(json.loads(path.read_text())["rows"]),
    "parquet": pd.read_parquet,
}


def read(*inputs, **keywords):
    return pd.concat(flatstat.read(*inputs, **keywords), ignore_index=True)


@pytest.mark.parametrize("extension", READERS)
def test_each_format_holds_the_calls_that_read_gives(run, samples, tmp_path, extension):
    path = tmp_path / f"calls.{extension}"
    run("calls", samples / "pytorch.json", "--columns", COLUMNS, "-o", path)
    written, expected = READERS[extension](path), read(samples / "pytorch.json", columns=COLUMNS)
    assert list(written) == COLUMNS.split(",")
    for name in ("name", "step", "launcher", "path"):
        assert written[name].astype(object).fillna("").tolist() == expected[name].tolist()
    for name in ("rank", "time:1ms", "start", "duration", "gap", "metric:arg:correlation"):
        assert written[name].fillna(-1).tolist() == expected[name].fillna(-1).tolist()


@pytest.mark.parametrize("key", ["step", "launcher", "path", "time:1ms", "device", "launcher-arg:input_shapes"])
@pytest.mark.parametrize("metric", ["self", "launch-delay", "device-time"])
def test_grouping_the_calls_gives_the_profile(samples, key, metric):
    frame = read(samples / "pytorch.json", columns=[key, metric]).dropna()
    rows = flatstat.profile(samples / "pytorch.json", by=key, metric=metric).rows
    assert frame.groupby(key)[metric].sum().to_dict() == {row[key]: row["total"] for row in rows} != {}


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_failure_leaves_the_earlier_file_and_no_other(run, samples, tmp_path, extension):
    (tmp_path / "in").mkdir()
    broken = tmp_path / "in" / "z.json"
    broken.write_text('{"traceEvents": 5}')
    (path := tmp_path / f"calls.{extension}").write_text("earlier")
    assert "z.json" in run("calls", samples / "ranks", broken, "-o", path, status=1).stderr
    assert (path.read_text(), sorted(each.name for each in tmp_path.iterdir())) == ("earlier", [path.name, "in"])


@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_no_calls_make_an_empty_table(run, samples, tmp_path, extension):
    path = tmp_path / f"calls.{extension}"
    assert "no call is left" in run("calls", samples / "pytorch.json", "--include", "zzz", "-o", path).stderr
    assert len(READERS[extension](path)) == 0


def test_names_stay_text_and_a_misspelt_argument_is_told(run, tmp_path):
    names = ["=1+1", 'a,"b"\nc', "計算"]
    trace = save_json(tmp_path / "t.json", [complete(name, at * 2, 1) for at, name in enumerate(names)])
    done = run("calls", trace, "--columns", "name,arg:sise")
    assert sorted(pd.read_csv(io.StringIO(done.stdout))["name"]) == ["'=1+1", *names[1:]]
    assert "arg:sise is empty for every call" in done.stderr


def test_whole_numbers_are_not_remembered_and_keep_their_spelling(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "MAX_VALUES", 10)
    given = [*range(100), "007", -3, 10**18 - 1, 10**18, 2**64, "٣"]
    trace = save_json(
        tmp_path / "t.json", [complete("a", at * 2, 1, args={"id": each}) for at, each in enumerate(given)]
    )
    assert read(trace, columns="start,arg:id").sort_values("start")["arg:id"].tolist() == list(map(str, given))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["pytorch.json", "--columns", "nme"], 2, "no such key or metric"),
        (["pytorch.json", "--columns", ",".join(f"arg:{n}" for n in range(21))], 2, "at most 20"),
        (["pytorch.json", "--format", "html"], 2, "choose from csv"),
        (["pytorch.json", "-o", "pytorch.json"], 2, "also an input"),
        (["wall_clock.json"], 1, "no single calls"),
    ],
)
def test_refusals(run, samples, tmp_path, arguments, status, message):
    (tmp_path / arguments[0]).write_bytes((samples / arguments[0]).read_bytes())
    done = run("calls", *arguments, status=status, cwd=tmp_path)
    assert (message in done.stderr, done.stdout) == (True, "")


def test_the_samples_of_a_counter(tmp_path):
    samples = [{"ph": "C", "name": "power", "pid": 1, "ts": at, "args": {"W": at + 0.5}} for at in range(3)]
    trace = save_json(tmp_path / "t.json", [complete("a", 0, 1), *samples])
    assert sorted(read(trace, kind="counter")["value"]) == [0.5, 1.5, 2.5]
    assert [row["key"] for row in flatstat.keys(trace, kind="counter").rows if not row["by"]] == ["value"]
