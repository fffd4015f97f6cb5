"""Many files: finding them, ranks, cores and names without end."""

import functools
import gc
import gzip
import shutil
import weakref

import numpy as np
import pytest
from tracing import Trace, assert_describes, assert_same_rows, by_name, column, complete, notices, save_json

import flatstat
from flatstat._formats import perfetto
from flatstat._model.batches import OutOfOrderError
from flatstat._query import grouping, selecting
from flatstat._session import session, tasks


def one_call(path, duration=5):
    return Trace().call("f", 0, duration).save(path)


@pytest.fixture
def forking(monkeypatch):
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)


def test_folders_globs_and_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for rank in range(3):
        one_call(tmp_path / "run" / f"node{rank}" / f"perfetto-trace-{rank}.proto")
    (tmp_path / "run/README.md").write_text("\nnotes\n")
    (tmp_path / "run/latest").symlink_to("node2")
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbf# ranks\r\nrun/node0\r\n\r\nrun/node1/*.proto \r\n")
    assert column("count", "run", by="rank") == {0: 1, 1: 1, 2: 1}
    assert notices("run") == {"files_chosen": 3, "files_unrecognized": 1}
    assert column("count", "run/**/*-[12].proto", by="rank") == {1: 1, 2: 1}
    assert column("count", "@list", by="rank") == {0: 1, 1: 1}
    assert column("count", "run", "run/node0/perfetto-trace-0.proto") == {"f": 3}


def test_merge_copy_and_summary_of_a_run_are_left_out(tmp_path):
    ranks = [one_call(tmp_path / f"perfetto-trace-{rank}.proto", 5 + rank) for rank in range(3)]
    (tmp_path / "merged.proto").write_bytes(b"".join(path.read_bytes() for path in ranks))
    (tmp_path / "perfetto-trace-0.proto.gz").write_bytes(gzip.compress(ranks[0].read_bytes()))
    flatstat.profile(tmp_path).write(tmp_path / "run.flatstat")
    assert column("count", tmp_path) == {"f": 3}
    assert notices(tmp_path)["files_duplicate"] == 3
    assert column("count", *tmp_path.glob("*.proto")) == {"f": 3}  # as a shell expands it


def test_the_joined_file_wins_where_ranks_are_missing(tmp_path):
    (tmp_path / "merged.proto").write_bytes(one_call(tmp_path / "perfetto-trace-0.proto").read_bytes() * 3)
    assert column("count", tmp_path) == {"f": 3}


@pytest.mark.parametrize(
    "content",
    [b"", b"not a trace", gzip.compress(bytes(Trace().calls("f", [1] * 9000)))[:-8] + bytes(8)],
    ids=["empty", "foreign", "checksum"],
)
def test_one_unreadable_file_fails_the_command_unless_it_may_go_on(tmp_path, forking, content):
    for rank in range(3):
        one_call(tmp_path / f"trace-{rank}.proto")
    (tmp_path / "trace-3.proto").write_bytes(content)
    with pytest.raises(flatstat.FlatstatError, match=r"trace-3\.proto"):
        flatstat.profile(tmp_path, jobs=2)
    profile = flatstat.profile(tmp_path, keep_going=True, jobs=2)
    assert profile.rows[0]["count"] == 3
    assert profile.notices[0].lost and "trace-3.proto" in profile.notices[0].message


def test_a_rank_comes_from_the_trace_or_its_name_or_its_position(tmp_path):
    stated = save_json(tmp_path / "worker-9.json", [complete("f", 0, 0.001)], distributedInfo={"rank": 7})
    paths = [
        stated,
        one_call(tmp_path / "b.proto", 2),
        one_call(tmp_path / "a-0.proto", 3),
        one_call(tmp_path / "a.proto", 4),
    ]
    assert column("total", paths, by="rank") == {7: 1, 1: 2, 0: 3, 2: 4}


def test_equal_pids_on_two_hosts_are_two_ranks(tmp_path):
    for host in "ab":
        one_call(tmp_path / host / "4242_results.pftrace")
    assert column("count", tmp_path, by="rank") == {0: 1, 1: 1}


@pytest.mark.parametrize("folders", [("run", "run"), ("first", "second")])
def test_the_files_of_one_rank_add_up(tmp_path, folders):
    for rank, durations in enumerate([(100, 100), (150, 10)]):
        for stretch, (folder, duration) in enumerate(zip(folders, durations, strict=True)):
            (tmp_path / folder).mkdir(exist_ok=True)
            path = tmp_path / folder / f"host_{rank}.17000000{stretch}.pt.trace.json"
            save_json(path, [complete("f", 1000 * stretch, duration)], distributedInfo={"rank": rank})
    traces = sorted(tmp_path.glob("*/*.json"))
    for index, trace in enumerate(traces):
        flatstat.profile(trace).write(tmp_path / f"{index}.flatstat")
    for inputs in traces, sorted(tmp_path.glob("*.flatstat")):
        row = by_name(inputs, imbalance=True, slowest=4)["f"]
        assert (row["ranks"], row["rank_min"], row["rank_max"], row["worst_rank"]) == (2, 160_000, 200_000, 0)
    assert column("count", traces, skip_first=1) == ({"f": 2} if folders[0] == "run" else {})


def test_a_rank_split_among_summaries_has_no_imbalance(tmp_path):
    for index, name in enumerate("ab"):
        traces = [one_call(tmp_path / name / f"trace-{rank}.proto", 10 * index + rank) for rank in range(4)]
        flatstat.profile(traces, imbalance=True).write(tmp_path / f"{name}.flatstat")
    parts = sorted(tmp_path.glob("*.flatstat"))
    assert set(column("worst_rank", parts, imbalance=True).values()) == {None}
    assert notices(parts, imbalance=True)["split_ranks"] == 4


def test_stem_keeps_dotted_suffix(tmp_path):
    for index, name in enumerate(["trace.alpha.json", "trace.beta.json"]):
        save_json(tmp_path / name, [complete("f", index, 1)])
    assert column("count", tmp_path, by="rank") == {0: 1, 1: 1}


def test_jax_export_is_deduplicated(tmp_path):
    for name in "host.trace.json.gz", "perfetto_trace.json.gz":
        save_json(tmp_path / name, [complete("f", 0, 1)], producer=name)
    assert column("count", tmp_path, by="rank") == {0: 1}


@pytest.fixture
def ranks(tmp_path):
    rng, durations = np.random.default_rng(0), []
    for rank in range(7):
        durations.append(rng.lognormal(10 + (rank == 4), 1, 900).astype(int).tolist())
        trace = Trace().calls("f", durations[-1])
        trace.calls("write", [70] * (rank == 2), track=2).save(tmp_path / "run" / f"trace-{rank}.proto")
    return sorted((tmp_path / "run").iterdir()), durations


def test_imbalance(ranks):
    rows, totals = by_name(ranks[0], imbalance=True), np.sum(ranks[1], axis=1)
    columns = "ranks", "rank_min", "rank_median", "rank_max", "imbalance", "worst_rank"
    expected = [7, totals.min(), np.median(totals), totals.max(), pytest.approx(totals.max() / totals.mean()), 4]
    assert [rows["f"][name] for name in columns] == expected
    assert [rows["write"][name] for name in columns] == [1, 0, 0, 70, 7, 2]


def test_the_ranks_of_another_component_do_not_count_as_idle(samples):
    alone = column("imbalance", samples / "ranks", imbalance=True)["main"]
    assert column("imbalance", samples / "wall_clock.json", samples / "ranks", imbalance=True)["main", "trace"] == alone


def test_results_depend_neither_on_cores_nor_on_the_order_of_files(ranks, forking):
    alone = flatstat.profile(ranks[0], jobs=1, imbalance=True)
    assert alone.rows[0]["error"] > 0
    assert_describes(alone.rows[0], [duration for rank in ranks[1] for duration in rank])
    for jobs in 2, 5:
        assert_same_rows(flatstat.profile(ranks[0][::-1], jobs=jobs, imbalance=True), alone)
    assert flatstat.profile(ranks[0], jobs=3, exact=True).rows[0]["p84"] == np.percentile(ranks[1], 84)


@pytest.mark.parametrize("loose_limit", [30, 100_000])
def test_names_past_the_limit_fold_alike_for_any_number_of_cores(tmp_path, forking, monkeypatch, loose_limit):
    monkeypatch.setattr(selecting, "DEFAULT_MAX_NAMES", loose_limit)
    monkeypatch.setattr(grouping, "DEFAULT_MAX_NAMES", loose_limit)
    rng, durations = np.random.default_rng(1), {}
    for rank in range(5):
        trace = Trace()
        for index, name in enumerate([*(f"call_{n}" for n in rng.integers(1000, 1400, 600)), "gemm"]):
            trace.call(name, 1000 * index, index)
            durations.setdefault(name, []).append(index)
        trace.save(tmp_path / f"trace-{rank}.proto")
    profile = flatstat.profile(tmp_path, max_names=20, jobs=1)
    rows = {row["name"]: row for row in profile.rows}
    other = rows.pop("[other]")
    assert len(rows) == 20 and "gemm" in rows
    for name, row in rows.items():
        assert_describes(row, durations.pop(name))
    assert_describes(other, [value for values in durations.values() for value in values])
    assert any(notice.count == other["count"] and "--rename" in notice.message for notice in profile.notices)
    assert_same_rows(flatstat.profile(sorted(tmp_path.iterdir())[::-1], max_names=20, jobs=3), profile)
    exact = by_name(tmp_path, max_names=20, exact=True, sketch_size=16)["[other]"]
    assert exact["p84"] == other["p84"]
    assert column("count", tmp_path, max_names=20, rename=r"\d+=N") == {"call_N": 3000, "gemm": 5}


def test_the_link_sees_the_original_names(samples):
    links = column(
        "link",
        samples / "trace.proto",
        kind="kernel",
        link=samples / "analysis.db",
        names="base",
        rename=".*(update|pack).*=rest",
    )
    assert links.pop("rest") == "ambiguous"
    assert set(links.values()) == {"exact"} and all("<" not in name for name in links)


@pytest.mark.parametrize("by", ["name", "name,rank,thread", "launcher,file"])
@pytest.mark.parametrize("in_order", [True, False])
def test_small_files_give_together_what_they_give_one_by_one(samples, tmp_path, monkeypatch, by, in_order):
    shutil.copytree(samples / "ranks", tmp_path / "run")
    last = Trace().call("f", 50, 5).call("f", 100 * in_order, 7)
    (tmp_path / "run" / "trace-9.proto.gz").write_bytes(gzip.compress(bytes(last)))
    together = flatstat.profile(tmp_path / "run", by=by, jobs=1)
    monkeypatch.setattr(tasks, "_BUNDLE", 1)
    apart = flatstat.profile(tmp_path / "run", by=by, jobs=1)
    assert_same_rows(together, apart)
    assert together.notices == apart.notices


def test_a_files_summary_is_freed_without_the_garbage_collector(tmp_path, monkeypatch):
    arrays, alive = [], []

    def watched(*arguments):
        alive.append(sum(array() is not None for array in arrays))
        summary = grouping.accumulate(*arguments)
        arrays.append(weakref.ref(summary.accumulators["sketches"].packed.keys))
        return summary

    for rank in range(10):
        one_call(tmp_path / f"trace-{rank}.proto")
    monkeypatch.setattr(tasks, "_BUNDLE", 1)
    monkeypatch.setattr(tasks, "accumulate", watched)
    gc.disable()
    try:
        flatstat.profile(tmp_path, jobs=1)
    finally:
        gc.enable()
    assert len(alive) == 10 and max(alive) <= 2


@pytest.fixture
def many_names(tmp_path, monkeypatch):
    """Each file has 20 names of its own, and 60 fit."""
    monkeypatch.setattr(selecting, "DEFAULT_MAX_NAMES", 55)
    for rank in range(8):
        events = [complete(f"request {20 * rank + index}", 10 * index, 5) for index in range(20)]
        events += [complete(f"step {rank}", 500, 9), complete("work", 501, 4)]
        save_json(tmp_path / f"trace-{rank}.json", [*events, complete("add_12345678", 0, 1, 2, cat="kernel")])
    return tmp_path


def test_the_names_of_a_bundle_do_not_displace_each_other(many_names):
    assert column("count", many_names, kind="kernel", max_names=50, jobs=1) == {"add_12345678": 8}
    parents = column("count", many_names, by="parent", include="work", max_names=50, jobs=1)
    assert parents == {f"step {rank}": 1 for rank in range(8)}


def test_a_parent_among_too_many_names_gets_a_notice(many_names, monkeypatch):
    monkeypatch.setattr(selecting, "DEFAULT_MAX_NAMES", 5)
    assert "too_many_parents" in notices(many_names / "trace-0.json", by="parent", include="work", max_names=5)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("ask", [flatstat.keys, functools.partial(flatstat.show, name="f", start="1%")])
def test_no_file_is_found_out_of_order_twice(tmp_path, monkeypatch, forking, jobs, ask):
    def tell(error):  # through a file, since a worker may be the one to find it
        with open(tmp_path / "found", "a") as found:
            found.write("x")

    monkeypatch.setattr(OutOfOrderError, "__init__", tell, raising=False)
    monkeypatch.setattr(perfetto, "_SMALL_FILE", 0)
    late = Trace().calls("f", range(10, 40), start=10_000, size=1).calls("f", range(10, 40), size=2)
    ask([late.save(tmp_path / f"rank{rank}.proto") for rank in range(2)], jobs=jobs)
    assert (tmp_path / "found").read_text() == "xx"


def test_timemory_profile_of_the_same_ranks_keeps_the_imbalance(samples, tmp_path):
    for rank in range(2):
        one_call(tmp_path / f"perfetto-trace-{rank}.proto", 10 + 20 * rank)
    (tmp_path / "counters").mkdir()
    shutil.copy(samples / "wall_clock.json", tmp_path / "counters/wall_clock-1.json")
    assert column("imbalance", tmp_path, imbalance=True)["f", "trace"] == 1.5
