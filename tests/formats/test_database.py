"""What the SQLite readers share: windows of rows, and bad input."""

import gzip
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from profiler_databases import EPOCH, alter, ascend, notices, nsight, nsight_id, rocpd, table, write

import flatstat
from flatstat._formats.registry import recognise
from flatstat._formats.shared import distinct
from flatstat._formats.sql import pages
from flatstat._io.source import Source
from flatstat._model.errors import CompanionFileError, FlatstatError, ForeignFileError

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
BUILDERS = [rocpd, ascend, nsight]


@pytest.mark.parametrize("storage", ["table", "view", "without rowid"])
def test_many_pages_of_rows_agree_with_pandas(tmp_path, monkeypatch, storage):
    monkeypatch.setattr(pages, "PAGE_ROWS", 97)
    monkeypatch.setattr(distinct, "_REMEMBERED", 10)
    random, size = np.random.default_rng(5), 3000
    frame = pd.DataFrame({"id": random.choice(2**62, size, replace=False) - 2**61})
    frame["start"] = EPOCH + random.integers(0, 10**9, size)
    frame["end"] = frame["start"] + random.lognormal(8, 2, size).astype(int)
    frame["globalPid"] = nsight_id(0) + (random.integers(1, 4, size) << 24)
    for column, values in {"deviceId": 2, "streamId": 3, "demangledName": 50}.items():
        frame[column] = random.integers(0, values, size)
    definition = f"(id INTEGER PRIMARY KEY, {', '.join(frame.columns[1:])})"
    strings = {"StringIds(id, value)": [(key, f"k{key}") for key in [*range(50), 7]]}  # no index, and a repeat
    path = write(tmp_path / "k.sqlite", {f"k{definition}": frame.to_numpy().tolist(), **strings})
    scripts = {
        "table": f"ALTER TABLE k RENAME TO {KERNELS}",
        "view": f"CREATE VIEW {KERNELS} AS SELECT * FROM k",
        "without rowid": f"CREATE TABLE {KERNELS}{definition} WITHOUT ROWID; INSERT INTO {KERNELS} SELECT * FROM k",
    }
    alter(path, scripts[storage])
    durations = frame["end"] - frame["start"]
    by_name = durations.groupby("k" + frame["demangledName"].astype(str))
    medians = table(flatstat.profile(path, by="name", percentiles=50, jobs=3), "p50")
    assert medians == by_name.median().to_dict()
    tracks = "GPU " + frame["deviceId"].astype(str) + " stream " + frame["streamId"].astype(str)
    expected = durations.groupby([frame["globalPid"] // 2**24 % 2**24 - 1, tracks, frame["streamId"].astype(str)]).sum()
    assert table(flatstat.profile(path, by="rank,track,arg:stream", jobs=1), "total") == expected.to_dict()


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ("end = start - 1", "negative_duration"),
        ("start = -9e18, end = 9e18", "negative_duration"),
        ("end = NULL", "untimed"),
        ("start = 'soon'", "untimed"),
        ("start = x'31'", "untimed"),
        ("start = ''", "untimed"),
    ],
)
def test_a_call_with_bad_times_is_counted_and_costs_only_itself(tmp_path, change, code):
    path = alter(nsight(tmp_path / "r.sqlite", (5, 6)), f"UPDATE {KERNELS} SET {change} WHERE deviceId = 0")
    profile = flatstat.profile(path, by="kind", kind="kernel")
    assert table(profile) == {"kernel": (1, 200)}
    assert [(notice.code, notice.count) for notice in profile.notices if notice.lost] == [(code, 1)]


def test_missing_and_undecodable_names(tmp_path):
    script = "DELETE FROM StringIds WHERE id = 0; UPDATE StringIds SET value = x'69ff' WHERE value = 'ioctl'"
    path = alter(nsight(tmp_path / "r.sqlite"), script)
    assert set(table(flatstat.profile(path, by="name", category=["kernel", "osrt"]))) == {"[No name]", "i\\xff"}


def test_an_unknown_argument_gets_a_notice_and_is_never_sql(tmp_path):
    profile = flatstat.profile(rocpd(tmp_path / "r.db"), by=["kind", "arg:x\"'; --"], kind="copy")
    assert list(table(profile).values()) == [(1, 70)]
    assert notices(profile)["unknown_argument"] == 1


@pytest.mark.parametrize(
    ("build", "name", "column"),
    [(rocpd, "rocpd_region_a1", "start"), (ascend, "CANN_API", "endNs"), (nsight, KERNELS, "demangledName")],
)
def test_a_missing_column_is_named(tmp_path, run, build, name, column):
    path = alter(build(tmp_path / "x.db"), f"ALTER TABLE {name} RENAME {column} TO other")
    (line,) = run(path, status=1).stderr.splitlines()
    assert all(part in line for part in (str(path), name, f"no column {column}", "other", "flatstat needs"))


@pytest.mark.parametrize("build", BUILDERS)
def test_the_loss_of_any_table_or_column_gives_a_result_or_a_message(tmp_path, build):
    with closing(sqlite3.connect(build(tmp_path / "whole.db"))) as whole:
        objects = whole.execute("SELECT type, name FROM sqlite_master").fetchall()
        whole.executescript("".join(f"DROP VIEW {name};" for sort, name in objects if sort == "view"))
        scripts = []
        for name in (name for sort, name in objects if sort == "table"):
            columns = whole.execute("SELECT name FROM pragma_table_info(?)", (name,))
            scripts += [f"DROP TABLE {name}", *(f'ALTER TABLE {name} RENAME "{c}" TO other' for (c,) in columns)]
    for script in scripts:
        (tmp_path / "x.db").write_bytes((tmp_path / "whole.db").read_bytes())
        path = alter(tmp_path / "x.db", f"PRAGMA synchronous = OFF; {script}")
        try:
            assert table(flatstat.profile(path, by="track,launcher,arg:device,arg:bytes", jobs=1)), script
        except FlatstatError as error:
            assert "flatstat needs" in str(error), script


@pytest.mark.parametrize("build", BUILDERS)
def test_a_damaged_page_gives_a_result_or_one_line(tmp_path, build):
    data, refusals = build(tmp_path / "whole.db").read_bytes(), []
    for page in range(0, len(data), 4096):
        for damaged in (
            data[: page + 200],
            data[: page + 100 * (not page)].ljust(page + 4096, b"U") + data[page + 4096 :],
        ):
            (tmp_path / "x.db").write_bytes(damaged)
            try:
                flatstat.profile(tmp_path / "x.db", jobs=1)
            except FlatstatError as error:
                refusals.append(str(error))
    assert set(refusals) == {f"{tmp_path / 'x.db'}: the database is damaged or cut short"}


@pytest.mark.parametrize("build", BUILDERS)
def test_reading_changes_nothing_and_leaves_no_file(tmp_path, build):
    path = alter(build(tmp_path / "a b?#.db"), "PRAGMA journal_mode = WAL")
    before = path.read_bytes()
    assert table(flatstat.profile(path, by="launcher", kind="kernel"))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("definition", "sort", "words"),
    [
        ("KERN(KernelName, BeginNs)", CompanionFileError, "legacy rocprof.* read the results.csv"),
        ("StepTraceTime(step)", CompanionFileError, r"Ascend's summaries.* ascend_pytorch_profiler\*.db"),
        ("customers(name)", ForeignFileError, "unknown kind, with the tables customers; flatstat reads rocpd.*Nsight"),
    ],
)
def test_another_database_is_told_what_it_is(tmp_path, definition, sort, words):
    with pytest.raises(ForeignFileError, match=words) as caught:
        recognise(Source(str(write(tmp_path / "results.db", {definition: []}))))
    assert caught.type is sort


def test_flatstats_own_table_is_no_input(tmp_path, run):
    run(nsight(tmp_path / "r.sqlite"), "-o", tmp_path / "out.sqlite")
    assert "-o NAME.flatstat" in run(tmp_path / "out.sqlite", status=1).stderr


def test_a_compressed_or_piped_database_is_refused_with_the_remedy(tmp_path, run):
    path = nsight(tmp_path / "r.sqlite")
    (tmp_path / "r.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert "decompress it first" in run(tmp_path / "r.gz", status=1).stderr
    with path.open("rb") as file:
        assert "give its path" in run("-", stdin=file, status=1).stderr


def test_a_database_without_calls_is_an_empty_profile(tmp_path, run_json):
    result = run_json(write(tmp_path / "r.sqlite", {"StringIds(id, value)": [], f"{KERNELS}(start)": []}))
    assert result["rows"] == []
    assert result["notices"]
