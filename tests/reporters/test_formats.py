"""Each machine format, read back by a program that consumes it."""

import csv
import io
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_profiles import calls, made, two_peaks
from markdown_it import MarkdownIt

from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.notices import Notice
from flatstat._reporters.export import delimited
from flatstat._reporters.export.hatchet import to_graphframe
from flatstat._reporters.export.tabular import to_dataframe
from flatstat._reporters.outputs import FORMATS, STACK_FORMATS, choose, write

NAMES = ['void f<a, "b">(int*)', "two\nlines\r", "tab\there;", "計算 é", "x" * 3000, "_Z3fooi", "a|b `c` <b>d</b>"]
NOTICE = Notice("cut", 2, "2 files were cut short", lost=True)
FIXTURES = Path(__file__).parents[1] / "fixtures"

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # hatchet's use of pandas


@pytest.fixture
def profile():
    entries = [calls(name, two_peaks(seed, 50)) for seed, name in enumerate(NAMES)]
    return made(*entries, calls("once", [2**53 + 1], "host", self=None), notices=(NOTICE,))


@pytest.fixture
def written(tmp_path):
    def written(profile, format):
        path = tmp_path / f"out.{format}"
        write(profile, format, str(path))
        return path

    return written


def records(path, **dialect):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql)]


def test_json(profile, written):
    document = json.loads(written(profile, "json").read_text("ascii"), parse_constant=pytest.fail)
    notices = [{"code": "cut", "count": 2, "message": NOTICE.message}]
    assert document == {"schema": 1, "rows": profile.rows, "notices": notices}


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_delimited_text_keeps_every_digit_and_character(profile, written, format, separator):
    expected = [{key: "" if value is None else str(value) for key, value in row.items()} for row in profile.rows]
    assert records(written(profile, format), delimiter=separator) == expected
    assert list(pd.read_csv(written(profile, format), sep=separator)["name"]) == [*NAMES, "once"]


def test_parquet(profile, written):
    parquet = pytest.importorskip("pyarrow.parquet")
    table = parquet.read_table(written(profile, "parquet"))
    assert table.to_pylist() == profile.rows
    assert json.loads(table.schema.metadata[b"flatstat.notices"])[0]["code"] == "cut"


def test_sqlite(profile, written):
    path = written(profile, "sqlite")
    assert query(path, "SELECT * FROM profile") == profile.rows
    assert query(path, "SELECT * FROM notices") == [{"code": "cut", "count": 2, "message": NOTICE.message}]
    assert query(path, "PRAGMA user_version") == [{"user_version": 1}]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("format", ["json", "sqlite", "parquet"])
def test_version_1_has_not_changed(written, format):
    if format == "parquet":
        read = pytest.importorskip("pyarrow.parquet").read_table
    elif format == "sqlite":
        read = lambda path: [query(path, f"SELECT * FROM {table}") for table in ("profile", "notices")]  # noqa: E731
    else:
        read = Path.read_text
    profile = made(calls("f", [100, 200, 300]), percentiles=[50], notices=(NOTICE,))
    assert read(written(profile, format)) == read(FIXTURES / f"output-1.{format}")


def test_sqlite_takes_any_column_name(written):
    key = 'arg:"); DROP TABLE profile; --'
    profile = made(calls("a", [1], **{key: 5}), calls("b", [1], **{key: "big"}), keys=("name", key))
    assert [row[key] for row in query(written(profile, "sqlite"), "SELECT * FROM profile")] == ["5", "big"]


def test_markdown_renders_names_as_text(written):
    names = [
        "<img src=x onerror=f()>",
        "a|b",
        "`x`",
        "[a](http://b)",
        "__init__",
        "*x*",
        "a\\|b",
        "&amp;",
        " a ",
        "a_b",
    ]
    text = written(made(*(calls(name, [1]) for name in names)), "markdown").read_text()
    cells = [token.children for token in MarkdownIt().enable("table").parse(text) if token.type == "inline"]
    width = len(made().columns)
    assert [
        [(part.type in ("text", "code_inline"), part.content) for part in cell] for cell in cells[width::width]
    ] == [[(True, name)] for name in names]


def test_dataframe(profile):
    frame = to_dataframe(profile)
    assert tuple(frame.columns) == profile.columns
    assert frame["total"].tolist() == [row["total"] for row in profile.rows]
    assert (frame["count"].dtype, frame["std"].dtype) == (np.int64, np.float64)
    assert frame["self"].isna().tolist() == [False] * len(NAMES) + [True]


@pytest.mark.parametrize("format", ["csv", "tsv", "rocprof", "nsys"])
def test_a_formula_gets_an_apostrophe(written, format):
    formulas = ["=1+1", "+x", "-2+3", "@SUM(A1)", "\tx", "\r=x", " =x"]
    path = written(made(*(calls(name, [1]) for name in [*formulas, "-5", "a=b"])), format)
    rows = records(path, delimiter="\t" if format == "tsv" else ",")
    assert [row.get("name") or row["Name"] for row in rows] == [*(f"'{name}" for name in formulas), "-5", "a=b"]


def test_csv_on_a_terminal_has_no_control_characters():
    assert r"\x1b]0;x\x07" in delimited.render(made(calls("\x1b]0;x\x07", [1])), on_terminal=True)


def test_a_total_beyond_64_bits_does_not_wrap(written):
    profile = made(calls("a", [1], total=2**70 + 1), calls("b", [1]))
    assert json.loads(written(profile, "json").read_text())["rows"][0]["total"] == 2**70 + 1
    assert records(written(profile, "csv"))[0]["total"] == str(2**70 + 1)
    assert query(written(profile, "sqlite"), "SELECT total FROM profile")[0]["total"] == 2.0**70
    assert to_dataframe(profile)["total"].tolist() == [2.0**70, 1]
    pytest.importorskip("pyarrow")
    assert pd.read_parquet(written(profile, "parquet"))["total"].tolist() == [2.0**70, 1]


def test_column_types_do_not_depend_on_there_being_rows(profile, written):
    parquet = pytest.importorskip("pyarrow.parquet")
    full, empty = (parquet.read_schema(written(each, "parquet")) for each in (profile, made()))
    assert full.names == empty.names
    assert all(full.field(name) == empty.field(name) for name in ("name", "count", "mean", "p50", "unit"))


@pytest.mark.parametrize("format", sorted({*FORMATS} - {"html", *STACK_FORMATS}))
def test_odd_profiles_can_be_written(written, format):
    if format == "parquet":
        pytest.importorskip("pyarrow")
    unknown = dict.fromkeys(("count", "total", "self", "percent", "mean", "min", "max", "p50", "error"))
    for profile in (made(), made(calls("bytes \udc80", [0]), calls("", [1], **unknown))):
        assert written(profile, format).stat().st_size > 0


def test_rocprof(written):
    profile = made(calls("f(int, int)", [10, 20, 60]), calls("g", [10], "api"))
    assert written(profile, "rocprof").read_text().splitlines() == [
        '"Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev"',
        f'"f(int, int)",3,90,30.0,90.0,10,60,{np.std([10, 20, 60], ddof=1)}',
        '"g",1,10,10.0,10.0,10,10,0.0',
    ]


def test_nsys_is_in_nanoseconds_whatever_the_unit(written):
    header, row = written(made(calls("f", [1, 2, 3], unit="us"), unit="us"), "nsys").read_text().splitlines()
    assert header == "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name"
    assert row == "100.0,6000,3,2000.0,2000.0,1000,3000,1000.0,f"


def test_vendor_rows_that_share_a_name_stay_apart(written):
    profile = made(calls("f", [1]), calls("f", [1], "range"), calls("g", [1]))
    names = [row["Name"] for row in records(written(profile, "rocprof"))]
    assert names == ["f [category=kernel]", "f [category=range]", "g"]


def test_vendor_formats_refuse_what_is_not_a_time(written):
    with pytest.raises(UsageError, match="only times"):
        written(made(calls("f", [1], unit="MB")), "rocprof")


def test_hatchet_reads_the_file(profile, written):
    hatchet = pytest.importorskip("hatchet")
    frame = hatchet.GraphFrame.from_literal(json.loads(written(profile, "hatchet").read_text()))
    assert dict(zip(frame.dataframe["name"], frame.dataframe["time (inc)"], strict=True)) == {
        row["name"]: row["total"] for row in profile.rows
    }
    assert "once" in frame.tree()


def test_a_graphframe_can_be_filtered_and_subtracted():
    pytest.importorskip("hatchet")
    before = to_graphframe(made(calls("f", [10, 30], self=25), calls("g", [5])))
    after = to_graphframe(made(calls("f", [10, 10], self=20), calls("g", [5])))
    assert before.filter(lambda row: row["p50"] > 10, num_procs=1).dataframe["name"].tolist() == ["f"]
    change = (after - before).dataframe.set_index("name")
    assert change.loc["f", ["time", "time (inc)", "p50"]].tolist() == [-5, -20, -10]
    filtered = [frame.filter(lambda row: row["name"] == "f", num_procs=1) for frame in (after, before)]
    assert (filtered[0] / filtered[1]).dataframe["p50"].tolist() == [0.5]
    assert to_graphframe(made()).dataframe.empty


@pytest.mark.parametrize(
    ("format", "path", "chosen"),
    [
        *((None, None, "table"), (None, "-", "table"), (None, "/dev/null", "table"), (None, "a.b/OUT.CSV", "csv")),
        *((None, "a.md", "markdown"), (None, "a.db", "sqlite"), ("nsys", "a.csv", "nsys"), ("json", "a.xyz", "json")),
    ],
)
def test_choosing_a_format(format, path, chosen):
    assert choose(format, path) == chosen


@pytest.mark.parametrize(("format", "path"), [(None, "out.xlsx"), (None, "out.csv.gz"), ("xml", None)])
def test_an_unknown_format_is_refused(format, path):
    with pytest.raises(UsageError, match="csv"):
        choose(format, path)


def test_only_our_own_database_is_replaced(profile, written, tmp_path):
    assert written(profile, "sqlite") == written(profile, "sqlite")
    query(tmp_path / "analysis.db", "CREATE TABLE compute_kernel (name)")
    with pytest.raises(FlatstatError, match="another program's database"):
        write(profile, "sqlite", str(tmp_path / "analysis.db"))


def test_machine_formats_are_utf8_in_any_locale(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    write(made(calls("計算", [1])), "csv", None)
    assert "\n計算," in sys.stdout.buffer.getvalue().decode()


def test_nsys_refuses_an_estimated_median(written):
    with pytest.raises(UsageError, match="cannot mark a median as an estimate"):
        written(made(calls("f", [1, 2, 3], estimated=True)), "nsys")
