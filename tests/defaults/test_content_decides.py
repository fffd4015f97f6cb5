"""Calls count once, and no file is left out for its name."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tracing import Trace, column, complete, notices, save_json

import flatstat
from flatstat._session.duplicates import calls


def write_calls(name, indices, seed=0, **header):
    """Call `index` has the same times in every file with this seed."""
    durations = np.random.default_rng(seed).integers(1, 90, 2000).tolist()
    Path(name).parent.mkdir(exist_ok=True)
    events = [complete("f", 100 * index + seed, durations[index], pid=4100) for index in indices]
    return save_json(Path(name), events, **header)


@pytest.mark.parametrize(
    ("other", "expected"),
    [(range(100, 300), 1000), (range(0, 1000, 3), 1000), (range(600, 1600), 1600), (range(1000, 1500), 1500)],
)
def test_shared_calls_count_once(tmp_path_factory, other, expected):
    write_calls("trace.json", range(1000))
    write_calls("sent/for review.json", other)
    union = write_calls(tmp_path_factory.mktemp("union") / "union.json", range(expected))
    assert column("count", ".") == {"f": expected}
    assert column("total", ".") == column("total", union)
    assert "files_overlap" not in notices(".")


def test_overlap_beyond_the_limit_is_a_loss(monkeypatch):
    monkeypatch.setattr(calls, "MAX_EXCLUDED_CALLS", 100)
    write_calls("trace.json", range(1000))
    write_calls("later.json", range(600, 1600))
    assert (column("count", "."), notices(".")["files_overlap"]) == ({"f": 2000}, 1)


def test_files_with_one_stem_and_other_calls_are_both_read():
    write_calls("run.json", range(40))
    Trace().calls("g", [7000] * 20).save(Path("run.pftrace"))
    assert column("count", ".") == {"f": 40, "g": 20}


def test_ranks_with_equal_times_are_both_read():
    for rank in range(2):
        write_calls(f"{'ab'[rank]} side.json", range(50), distributedInfo={"rank": rank})
    assert column("count", ".", by="rank") == {0: 50, 1: 50}


def test_summary_counts_unless_its_trace_is_an_input(tmp_path_factory):
    trace = write_calls(tmp_path_factory.mktemp("other") / "rank1.json", range(30), seed=1)
    flatstat.profile(trace).write("rank1.flatstat")
    write_calls("rank0.json", range(50))
    assert column("count", ".") == {"f": 80}
    shutil.copy(trace, "rank1.json")
    assert column("count", ".") == {"f": 80}


def test_unreadable_rank_is_not_reported_as_empty():
    content = write_calls("rank0.json", range(50)).read_bytes()
    Path("rank1.json").write_bytes(bytes(len(content)))
    with pytest.raises(flatstat.FlatstatError, match=r"rank1\.json"):
        flatstat.profile(".")
    assert notices(".", keep_going=True).keys() == {"unreadable_files", "files_chosen"}


def test_overlapping_files_of_a_numbered_series_count_once():
    write_calls("part1.json", range(140))
    write_calls("part2.json", range(60, 200))
    assert column("count", ".") == {"f": 200}


def test_runs_that_only_begin_alike_are_both_read():
    for name, duration in ("baseline.json", 30), ("tuned.json", 20):
        save_json(
            Path(name), [complete("f", 100 * index, 9 if index < 5 else duration, pid=4100) for index in range(20)]
        )
    assert column("count", ".") == {"f": 40}


def test_merge_that_states_its_first_rank_is_compared_with_the_others():
    parts = [write_calls(f"rank{rank}.json", range(50), rank, distributedInfo={"rank": rank}) for rank in range(2)]
    Path("all.json").write_bytes(b"".join(path.read_bytes() for path in parts))
    parts[0].unlink()
    assert column("count", ".", by="rank") == {0: 50, 1: 50}


def test_truncated_file_is_a_loss_although_others_hold_its_readable_calls():
    write_calls("excerpt.json", range(500))
    Path("trace.json").write_bytes(write_calls("trace.json", range(1000)).read_bytes()[:9000])
    assert (column("count", "."), notices(".")["truncated"]) == ({"f": 500}, 1)


def test_copy_with_arguments_is_preferred():
    for name, arguments in ("a-slim.json", {}), ("trace.json", {"size": 7}):
        save_json(Path(name), [complete("f", 9 * index, 5, args=arguments) for index in range(30)])
    assert column("count", ".", by="arg:size") == {"7": 30}


def test_summaries_with_other_filters_are_no_duplicates():
    trace = write_calls("trace.json", range(50))
    flatstat.profile(trace, end="50%").write("early.flatstat")
    flatstat.profile(trace, start="50%").write("late.flatstat")
    with pytest.raises(flatstat.FlatstatError, match="chosen differently"):
        flatstat.profile("early.flatstat", "late.flatstat")


def test_summary_beside_a_renamed_copy_of_one_of_its_traces_is_a_loss():
    traces = [write_calls(f"run/rank{rank}.json", range(50), rank) for rank in range(2)]
    flatstat.profile(traces).write("run.flatstat")
    assert notices("run.flatstat", shutil.copy(traces[1], "mine.json"))["files_overlap"] == 1


def test_timemory_profile_with_other_times_is_read(samples):
    counts = column("count", shutil.copy(samples / "wall_clock.json", "wall_clock.json"))
    save_json(
        Path("other.json"), [complete(name, 2 * index, 1, pid=name) for name in counts for index in range(counts[name])]
    )
    assert column("count", ".")["timestep", "wall_clock"] == counts["timestep"]


@pytest.mark.parametrize("content", [b"", b'{"schemaVersion": 1, "deviceProperties": [{"id": 0, "na'])
def test_truncated_json_beside_traces_is_a_loss(content):
    write_calls("alpha.json", range(50))
    Path("beta.json").write_bytes(content)
    assert notices(".")["unreadable_files"] == 1
