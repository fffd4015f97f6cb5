import random
import shutil
from collections import Counter, defaultdict

import pytest
from kineto import ALL_REDUCE, codes, host, launch, save, step, work
from profiler_databases import alter, ascend

import flatstat
from flatstat._session import session

GATHER = "ncclDevKernel_AllGather_RING_LL"


def write(folder, calls, extra=lambda rank: [], stated=lambda rank: rank):
    """A call is its name, how late each rank comes or None, and its arguments. Each rank has a clock of its own."""
    events = defaultdict(list)
    for k, (name, delays, args) in enumerate(calls, 1):
        for rank, delay in enumerate(delays):
            if delay is not None:
                start, duration = 1000 * k * k + delay, max(filter(None, delays), default=0) - delay + 10
                on_device = [launch(start - 2, k), work(name, start, duration, k, **args)]
                events[rank] += [host(name, start, duration)] if "MPI" in name else on_device
    for rank, own in events.items():
        shifted = [each | {"ts": each["ts"] + 10**7 * (rank % 3)} for each in own + extra(rank)]
        save(folder / f"{'abcdefgh'[rank]}.json", shifted, stated(rank))
    return folder


def reference(calls):
    sums = defaultdict(Counter)
    for name, delays, _ in calls:
        present = {rank: delay for rank, delay in enumerate(delays) if delay is not None}
        last = max(present, key=lambda rank: (present[rank], -rank))
        for rank, delay in present.items():
            caused = (rank == last) * (present[last] - min(present.values()))
            sums[name, rank].update(
                calls=1, last=rank == last, waited=1000 * (present[last] - delay), caused=1000 * caused
            )
    return {key: dict(own, doubtful=0) for key, own in sums.items()}


def rows(found):
    return {(row.pop("name"), row.pop("rank")): row for row in map(dict, found.rows)}


@pytest.mark.parametrize("seed", range(8))
def test_rows_equal_a_plain_reference_for_any_number_of_workers(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)
    chance, calls, whole = random.Random(seed), [], []
    for k in range(40):
        name, group = chance.choice([(ALL_REDUCE, 0), (ALL_REDUCE, 1), (GATHER, 0), ("MPI_Barrier", 0)])
        delays = [None if group and rank < 2 else chance.choice([0, 0, 40, 300]) for rank in range(5)]
        args = {"Process Group Name": str(group)} | ({"Seq": k} if name == ALL_REDUCE else {})
        if is_lost := name == ALL_REDUCE and seed % 2 and chance.random() < 0.2:
            delays[chance.randrange(2, 5)] = None
        calls.append((name, delays, args))
        whole += [] if is_lost else calls[-1:]
    # The ranks that state no number take the free ones, which decides the ties.
    write(tmp_path, calls, stated=lambda rank: rank if seed < 4 or rank % 2 else None)
    one, three = (flatstat.stragglers(tmp_path, by="name,rank", jobs=jobs) for jobs in (1, 3))
    assert rows(one) == reference(whole)
    assert (one.rows, one.causes, one.notices) == (three.rows, three.causes, three.notices)
    assert ("unmatched_calls" in codes(one)) == (len(whole) < len(calls))
    assert [row["caused"] for row in one.rows] == sorted((row["caused"] for row in one.rows), reverse=True)


def test_what_cannot_be_matched_is_counted(tmp_path):
    kept = [(GATHER, [0, 30, None], {})]
    calls = [(ALL_REDUCE, [0, None, 5], {}), (ALL_REDUCE, [0, 9, 5], {}), *kept, ("MPI_Barrier", [0, None, None], {})]
    calls += [(name, [0, 500, 0], {}) for name in ("MPI_Bcast", "MPI_Iallreduce", "ncclDevKernel_SendRecv")]
    found = flatstat.stragglers(write(tmp_path, calls), by="name,rank")
    assert rows(found) == reference(kept)
    assert {"unequal_collectives": 5, "lone_collectives": 1, "unmatched_ranks": 1}.items() <= codes(found).items()


def test_a_shifted_match_blames_nobody(tmp_path):
    calls = [(ALL_REDUCE, delays, {}) for delays in ([0, None], *[[0, 900]] * 6, [None, 0])]
    found = flatstat.stragglers(write(tmp_path, calls))
    assert (codes(found)["doubtful_match"], found.late, found.causes) == (7, (), ())
    assert [row["doubtful"] for row in found.rows] == [7, 7]
    assert "doubtful" in found.conclusion


def test_ranks_that_were_recorded_over_different_steps(tmp_path):
    for rank in range(2):  # the loop is regular, so the ends of the calls give nothing away
        events = []
        for k in range(4):
            events += [step(k + rank, 1000 * k, 999), launch(1000 * k + 1, k + 1)]
            events.append(work(ALL_REDUCE, 1000 * k + 5 + 800 * rank, 900 - 800 * rank, k + 1))
        save(tmp_path / f"{rank}.json", events, rank)
    found = flatstat.stragglers(tmp_path)
    assert ("different_steps" in codes(found), found.late) == (True, ())
    common = flatstat.stragglers(tmp_path, within="Step#[123]$")
    assert [(row["rank"], row["calls"], row["doubtful"]) for row in common.rows] == [(1, 3, 0), (0, 3, 0)]


def cause(folder, extra):
    """Rank 1 comes 900 us late to the second call. The first ends at 1,010 us."""
    calls = [(ALL_REDUCE, [0, 0], {}), (ALL_REDUCE, [0, 900], {})]
    return flatstat.stragglers(write(folder, calls, extra), include="nccl").causes[0]


def test_a_slow_device_is_told_from_one_with_more_to_do(tmp_path):
    slow = cause(tmp_path / "slow", lambda rank: [launch(1100, 8), work("gemm", 2000, 1000 + 900 * rank, 8)])
    assert (slow.rank, slow.waiter, slow.call, slow.reason, slow.link) == (1, 0, 2, "device", "task")
    assert (slow.rows[0][:4], "slower" in slow.message) == (("gemm", "device", 1_900_000, 1_000_000), True)
    more = cause(tmp_path / "more", lambda rank: [work("gemm", 1200 + 900 * k, 900, 8 + k) for k in range(1 + rank)])
    assert "more to do, 2 calls against 1" in more.message


def test_a_thread_that_only_sleeps_is_no_cause(tmp_path):
    found = cause(tmp_path, lambda rank: [host("load", 1100, 100 + 800 * rank), host("sleep", 1005, 9000, tid=5)])
    assert (found.reason, [row.name for row in found.rows]) == ("host", ["load"])
    assert sum(found.times.values()) == found.wait == 900_000


def test_a_rank_that_waits_for_a_third_is_not_called_slow(tmp_path):
    found = cause(tmp_path, lambda rank: [work("ncclDevKernel_SendRecv", 2000, 10 + 900 * rank, 8)])
    assert (found.reason, found.rows[0].name) == ("communication", "ncclDevKernel_SendRecv")


def test_a_late_start_is_not_blamed_on_what_was_recorded(tmp_path):
    found = flatstat.stragglers(write(tmp_path, [("MPI_Barrier", [0, 900], {})]))
    assert (found.causes[0].reason, found.causes[0].rows) == ("before the recording", ())


@pytest.mark.parametrize("link", ["operator", "launch", "start"])
def test_ascends_chain_tells_at_which_link_the_time_was_lost(tmp_path, link):
    later = "UPDATE {} SET startNs = startNs + 5000, endNs = endNs + 5000 WHERE {};"
    script = later.format("COMMUNICATION_OP", "1")
    script += later.format("CANN_API", "connectionId = 4") * (link != "start")
    script += later.format("PYTORCH_API", "connectionId = 1") * (link == "operator")
    alter(ascend(tmp_path / "ascend_pytorch_profiler_1.db", rank=1), script)
    waits = "UPDATE COMMUNICATION_OP SET startNs = startNs + 5000 * (rowid - 1), endNs = endNs + 5000"
    alter(ascend(tmp_path / "ascend_pytorch_profiler_0.db", rank=0), waits)
    (found,) = flatstat.stragglers(tmp_path).causes
    assert (found.rank, found.wait, found.link, found.links[link]) == (1, 5000, link, pytest.approx(5000, abs=100))
    assert found.chain == ("HcclAllreduce", "launch", "hcom_allReduce_")


def test_ascends_json_has_its_groups_in_the_names_of_tracks(tmp_path):
    for rank in range(2):
        events = [{"ph": "M", "name": "process_name", "pid": 5, "args": {"name": "HCCL"}}]
        for group in range(2):
            place = {"pid": 5, "tid": group + 1}
            events.append(
                {"ph": "M", "name": "thread_name", "args": {"name": f"Group g{group} Communication"}, **place}
            )
            events.append(
                host(f"hcom_allReduce__{group}_0_1", 100 * group, 10 + 20 * (rank == group), category="") | place
            )
        save(tmp_path / f"{rank}.json", events)
    found = flatstat.stragglers(tmp_path, by="group,rank")
    assert [(row["group"], row["rank"], row["caused"]) for row in found.rows[:2]] == [
        ("g0", 1, 20_000),
        ("g1", 0, 20_000),
    ]


def test_inputs_that_cannot_answer_say_what_to_record(run, samples, tmp_path):
    assert "record every rank" in run("stragglers", samples / "training/rank0.json.gz", status=1).stderr
    assert "no collectives" in run("stragglers", samples / "training", "--include", "gemm", status=1).stderr
    assert "record a trace" in run("stragglers", samples / "wall_clock.json", status=1).stderr
    shutil.copytree(samples / "training", tmp_path / "one")
    write(tmp_path / "two", [(ALL_REDUCE, [0, 5], {})])
    assert "both hold rank 0" in run("stragglers", tmp_path, status=1).stderr
    assert "give rank" in run("stragglers", tmp_path, "--by", "name", status=2).stderr


def test_the_json_has_the_causes_and_a_pipe_can_be_a_rank(run_json, samples):
    others = [samples / f"training/rank{rank}.json.gz" for rank in (0, 1, 3)]
    with (samples / "training/rank2.json.gz").open("rb") as stream:
        found = run_json("stragglers", *others, "-", "--top", "1", stdin=stream)
    assert [row["rank"] for row in found["rows"] + found["late"]] == [2, 2]
    assert {(each["reason"], each["rows"][0]["name"][:21]) for each in found["causes"]} == {
        ("host", "enumerate(DataLoader)")
    }


def test_imbalance_says_that_the_greatest_total_has_waited(samples):
    assert "imbalance_of_waits" in codes(flatstat.profile(samples / "training", imbalance=True))
    assert "imbalance_of_waits" not in codes(flatstat.profile(samples / "training", imbalance=True, include="gemm"))


def test_short_recordings_without_collectives_do_not_inflate_a_wait(tmp_path):
    write(tmp_path, [(ALL_REDUCE, [0, 0, 0, 3], {})] * 30)
    conclusion = flatstat.stragglers(tmp_path).conclusion
    for rank in range(4, 10):
        save(tmp_path / f"helper{rank}.json", [host("load", 0, rank)], rank)
    assert flatstat.stragglers(tmp_path).conclusion == conclusion
    assert "wait little" in conclusion
