"""A damaged or changing input never gives a passing verdict or a silent result."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from profiler_databases import alter, nsight
from tracing import complete, save_json

import flatstat
from flatstat._session.recording import Recording


@pytest.fixture
def traces():
    """A trace, and the same one truncated."""
    intact = save_json(Path("intact.json"), [complete("f", 20 * index, 10 + index % 3) for index in range(400)])
    Path("truncated.json").write_bytes(intact.read_bytes()[:-900])
    return intact, Path("truncated.json")


@pytest.mark.parametrize(
    ("budget", "expected"), [("f:p99<1ms", False), ("f:count<500", False), ("f:count>=9", True), ("f:min<1ms", True)]
)
def test_budget_passes_only_if_the_loss_cannot_change_it(traces, budget, expected):
    assert flatstat.profile(traces[1], budget=budget).passed is expected
    assert flatstat.profile(traces[1], budget=budget, allow_loss="truncated").passed


@pytest.mark.parametrize("order", [1, -1])
def test_gate_fails_if_either_side_lost_data(traces, order):
    assert "truncated" in flatstat.compare(*traces[::order], fail_on="p50:10%").verdict
    assert not flatstat.compare(*traces[::order], fail_on="p50:10%").passed
    assert flatstat.compare(*traces[::order], fail_on="p50:10%", allow_loss="truncated").passed


@pytest.mark.parametrize(
    "analyze",
    [
        flatstat.profile,
        flatstat.keys,
        flatstat.report,
        lambda path: flatstat.show(path, name="f"),
        lambda path: flatstat.compare("intact.json", path),
        lambda path: list(flatstat.read(path)),
    ],
)
def test_loss_raises_a_warning(traces, analyze):
    with pytest.warns(flatstat.DataLossWarning, match="cut short"):
        analyze(traces[1])


def test_file_that_changes_during_the_first_pass_is_left_out_by_keep_going(traces, monkeypatch):
    other, read = save_json(Path("rank1.json"), [complete("g", 0, 1)], distributedInfo={"rank": 1}), Recording._read

    def read_and_append(self, request):
        yield from read(self, request)
        other.write_text(other.read_text() + " ")

    monkeypatch.setattr(Recording, "_read", read_and_append)
    with pytest.raises(flatstat.FlatstatError, match=r"rank1\.json: changed"):
        flatstat.profile(traces[0], other)
    profile = flatstat.profile(traces[0], other, keep_going=True)
    assert [row["name"] for row in profile.rows] == ["f"]
    assert [notice.code for notice in profile.notices if notice.lost] == ["unreadable_files"]


def test_misplaced_database_page_is_an_error():
    table, path = "CUPTI_ACTIVITY_KIND_KERNEL", nsight(Path("report.sqlite"))
    alter(path, f"INSERT INTO {table} SELECT * FROM {table};" * 10)
    with closing(sqlite3.connect(path)) as connection:
        (size,) = connection.execute("PRAGMA page_size").fetchone()
    content = bytearray(path.read_bytes())
    content[-2 * size : -size] = content[-3 * size : -2 * size]
    path.write_bytes(content)
    with pytest.raises(flatstat.FlatstatError, match="damaged"):
        flatstat.profile(path)


def test_zeroed_csv_bytes_are_a_loss(samples):
    lines = (samples / "hydro_kernel_trace.csv").read_bytes().splitlines(keepends=True)
    content = bytearray(b"".join(lines[:21]))
    start = len(b"".join(lines[:5])) + lines[5].index(b"hydro")
    end = len(b"".join(lines[:9])) + lines[9].index(b"hydro")
    content[start:end] = bytes(end - start)
    Path("kernel_trace.csv").write_bytes(content)
    profile = flatstat.profile("kernel_trace.csv")
    assert sum(row["count"] for row in profile.rows) == 15
    assert [notice.code for notice in profile.notices if notice.lost] == ["damaged_rows"]


@pytest.mark.parametrize(("budget", "by"), [(".:count>=9", "name"), ("f:count>=9", "name,rank")])
def test_lower_limit_fails_where_a_whole_row_may_be_lost(traces, budget, by):
    assert not flatstat.profile(traces[1], budget=budget, by=by).passed
