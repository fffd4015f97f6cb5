"""Runs never pass for ranks, and ranks keep their numbers."""

import shutil
from pathlib import Path

import pytest
from tracing import Trace, column, complete, notices, save_json

import flatstat


def write_run(directory, duration, rank_count=2):
    for rank in range(rank_count):
        Trace().calls("f", [duration + rank] * 30).save(Path(directory) / f"perfetto-trace-{rank}.proto")
    return directory


def test_dated_summaries_are_runs():
    Path("nights").mkdir()
    for day in 1, 2, 3:
        flatstat.profile(write_run(f"run{day}", 100 * day, 1)).write(f"nights/night-2026-03-0{day}.flatstat")
    assert column("count", "nights", by="rank") == {0: 90}
    assert notices("nights")["pooled_runs"] == 3


def test_timestamped_directories_are_runs():
    for minute, pid in (52, 180637), (53, 180743):
        Trace().calls("f", [minute] * 30).save(Path(f"out/2026-03-01_11.{minute}/perfetto-trace-{pid}.proto"))
    assert column("ranks", "out", imbalance=True) == {"f": 1}


def test_last_selects_among_the_runs_of_a_directory():
    for day in 1, 2, 3:
        write_run(f"nights/2026-03-0{day}_02.00", 1000 * day)
    result = flatstat.compare("nights", write_run("today", 3000), last=1)
    assert [result.rows[0][name] for name in ("count_base", "mean_base")] == [60, 3000.5]


def test_last_refuses_a_directory_whose_runs_are_unknown():
    with pytest.raises(flatstat.UsageError, match="--last"):
        flatstat.compare(write_run("nights", 100, 6), write_run("today", 200), last=1)


def test_concatenated_traces_keep_their_stated_ranks():
    parts = [
        save_json(Path("part"), [complete("f", 0, rank)], distributedInfo={"rank": rank}).read_bytes()
        for rank in (10, 4, 7)
    ]
    Path("all.json").write_bytes(b"\n".join(parts))
    assert column("total", "all.json", by="rank") == {4: 4000, 7: 7000, 10: 10_000}


def test_kokkos_processes_are_separate_ranks():
    for pid in range(4100, 4104):
        save_json(Path(f"node-{pid}-0.json"), [complete("f", index * pid, 5, pid=0) for index in range(9)])
    assert column("ranks", ".", imbalance=True) == {"f": 4}


@pytest.mark.parametrize(
    "pattern",
    ["profile/2026_05_01_1{}_00_00/host", "2026-05-01/1{}-00-00/t", "run-2026050{}/t", "t_2026-05-01_1{}-00-00"],
)
def test_timestamps_in_paths_separate_runs(pattern):
    for index in 1, 2:
        Trace().calls("f", [100 * index] * 30).save(Path(f"out/{pattern.format(index)}.proto"))
    assert (column("count", "out", by="rank"), notices("out")["pooled_runs"]) == ({0: 60}, 2)


def test_ranks_that_start_seconds_apart_are_one_run():
    for second, host in enumerate(["north", "south"]):
        Trace().calls("f", [100 + second] * 30).save(Path(f"out/{host}_2026-05-01_10-00-0{second}.proto"))
    assert column("count", "out", by="rank") == {0: 30, 1: 30}


def test_trace_is_compared_with_a_run_that_also_has_timemory_rows(samples):
    shutil.copy(samples / "wall_clock.json", write_run("new", 100, 1))
    rows = flatstat.compare(write_run("base", 100, 1), "new").rows
    assert [row["name"] for row in rows if row["status"] == "both"] == ["f"]
