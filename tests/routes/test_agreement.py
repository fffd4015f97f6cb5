"""Cases in which two routes could easily disagree, and that random options seldom reach."""

import json

import pandas as pd
import pytest
from routes import writers
from tracing import Trace, column, complete, save_json

import flatstat


def one_call(path, name="f", duration=5):
    return Trace().call(name, 0, duration).save(path)


def test_summary_filtered_before_a_rename_does_not_merge_with_a_trace(tmp_path):
    traces = [one_call(tmp_path / f"rank{rank}.proto", "gemm") for rank in (0, 1)]
    flatstat.profile(traces[0], include="^gemm$").write(tmp_path / "saved.flatstat")
    with pytest.raises(flatstat.FlatstatError, match="chosen differently"):
        flatstat.profile(tmp_path / "saved.flatstat", traces[1], include="^gemm$", rename={"gemm": "g"})


def rank_stated_late(folder):
    """A file without a rank, then one that says after 64 kB of events that it is rank 0."""
    late = {"traceEvents": [complete("f", time, 1) for time in range(2000)], "distributedInfo": {"rank": 0}}
    (folder / "late.json").write_text(json.dumps(late))
    return [one_call(folder / "plain.proto"), folder / "late.json"]


def joined_under_a_number(folder):
    """Two ranks in a file whose name has a number, which is the rank of neither."""
    traces = Trace(), Trace()
    for duration, trace in enumerate(traces, 1):
        trace.packet(trace_config={"duration_ms": 1})
        trace.call("f", 0, duration)
    (folder / "run-1.proto").write_bytes(b"".join(map(bytes, traces)))
    return [folder / "run-1.proto"]


@pytest.mark.parametrize("make", [rank_stated_late, joined_under_a_number])
def test_read_numbers_ranks_as_profile_does(make, tmp_path):
    files = make(tmp_path)
    spans = pd.concat(flatstat.read(files))
    assert spans.groupby("rank")["duration"].sum().to_dict() == column("total", files, by="rank")


@pytest.mark.parametrize(
    ("format_name", "within"),
    [
        ("perfetto", "^load$"),
        ("perfetto", "^fetch$"),
        ("timemory", "^load$"),
        ("timemory", "^fetch$"),
    ],
)
def test_within_matches_the_recorded_and_the_new_name(apart, within):
    counts = column("count", apart.files, within=within, rename={"^load$": "fetch"}, kind="api")
    assert counts == {"hipMemcpyAsync": (apart.spans["parent"] == "load").sum()}


@pytest.mark.parametrize(
    "workload",
    [
        "app/MI200",
        "MI200",
        "gfx90a",
        "2",
    ],
)
def test_a_summary_answers_to_workload_as_its_database_does(write, workload, tmp_path):
    database, summary = write(writers.joined, "analysis"), tmp_path / "saved.flatstat"
    flatstat.profile(database.files, by="name,workload").write(summary)
    kernels = database.spans[database.spans["rank"] == 1]
    expected = {(name, "app/MI200"): total for name, total in kernels.groupby("name")["duration"].sum().items()}
    options = {"by": "name,workload", "workload": workload}
    assert column("total", summary, **options) == column("total", database.files, **options) == expected


def test_the_worst_of_equal_ranks_does_not_depend_on_the_order_of_files(tmp_path):
    files = [one_call(tmp_path / f"rank{rank}.proto") for rank in (0, 1)]
    assert column("worst_rank", files[::-1], imbalance=True) == column("worst_rank", files, imbalance=True) == {"f": 0}


def test_a_later_rename_gives_no_wrong_outer_total(tmp_path):
    trace = save_json(tmp_path / "trace.json", [complete("outer", 0, 9), complete("inner", 2, 5)])
    flatstat.profile(trace, start="1us").write(tmp_path / "saved.flatstat")
    options = {"start": "1us", "rename": {"outer": "inner"}}
    from_trace = column("outer_total", trace, **options)
    assert column("outer_total", tmp_path / "saved.flatstat", **options) in (from_trace, {"inner": None})
