import csv
import io
import random
import shutil
import sqlite3
from collections import defaultdict

import pandas as pd
import pytest
from kineto import ALL_REDUCE, codes, host, launch, save, step, work
from tracing import column, complete, save_json

import flatstat
from flatstat._io import sort
from flatstat._query.stages import sorting
from flatstat._session import session


def tangle(seed):
    """Six steps of 100 us. Their work overlaps at random, on two devices, and often runs during another step."""
    chance, events, pieces = random.Random(seed), [], []
    events += [step(number, 100 * number, 90) for number in range(6)]
    for index, launched in enumerate(sorted(chance.sample(range(0, 600, 2), 120))):
        name = chance.choice(["gemm", "relu", ALL_REDUCE, "Memcpy HtoD"])
        start, duration, device = launched + chance.randrange(150), chance.choice([0, 1, 2, 5, 30]), chance.randrange(2)
        events += [launch(launched, index + 1, tid=chance.choice([1, 2]))]
        events += [work(name, start, duration, index + 1, index + 10, device)]
        in_step = f"ProfilerStep#{launched // 100}" if launched % 100 < 90 else None
        pieces.append({"step": in_step, "device": str(device), "name": name, "start": start, "end": start + duration})
    chance.shuffle(events)
    return events, pieces


def ticks(pieces, *names):
    return {t for each in pieces if not names or each["name"] in names for t in range(each["start"], each["end"])}


def reference(pieces, chosen=lambda piece: True):
    """By sets of single microseconds."""
    groups = defaultdict(list)
    for piece in filter(chosen, pieces):
        groups[piece["step"], piece["device"]].append(piece)
    for (name, device), own in sorted(entry for entry in groups.items() if entry[0][0]):
        on_device = [each for each in pieces if each["device"] == device]
        span = set(range(min(each["start"] for each in own), max(each["end"] for each in own)))
        compute, comm, copies = ticks(own, "gemm", "relu"), ticks(own, ALL_REDUCE), ticks(own, "Memcpy HtoD")
        sets = {"span": span, "compute": compute, "comm": comm, "exposed_comm": comm - compute}
        sets |= {"exposed_copy": copies - comm - compute, "other": (span & ticks(on_device)) - ticks(own)}
        sets["idle"] = span - ticks(on_device)
        row = {"rank": 0, "step": name, "device": device, "duration": 90_000, "calls": len(own)}
        yield row | {part: 1000 * len(times) for part, times in sets.items()}


@pytest.mark.parametrize("seed", range(12))
def test_the_parts_equal_a_plain_reference_for_any_overlap(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(sort, "RUN_BYTES", 3000)
    monkeypatch.setattr(sort, "_BLOCK", 16 + 240 * (seed % 2))
    events, pieces = tangle(seed)
    path = save(tmp_path / "run.json", events)
    for options, chosen in ({}, lambda each: True), ({"exclude": "relu"}, lambda each: each["name"] != "relu"):
        frame = flatstat.steps(path, **options).to_dataframe()
        assert frame.drop(columns="idle_before").to_dict("records") == list(reference(pieces, chosen))
        assert (frame[["compute", "exposed_comm", "exposed_copy", "other", "idle"]].sum(axis=1) == frame["span"]).all()
    idle = {}
    for device in "01":
        own = [each for each in pieces if each["device"] == device]
        idle[device] = 1000 * (max(e["end"] for e in own) - min(e["start"] for e in own) - len(ticks(own)))
    assert column("total", path, by="device", metric="gap") == idle
    sums = pd.DataFrame(pieces).assign(time=lambda d: 1000 * (d["end"] - d["start"])).groupby("step")["time"].sum()
    assert column("total", path, metric="device-time", include="Step", names="full") == sums.to_dict()


def loop(count=6, slow=None, pause=None, name=None):
    """Each step loads for 10 us and then runs a kernel of 50 us. It waits for that."""
    events, now = [], 0
    for number in range(count):
        load, kernel = 10 + 200 * (number == pause), 50 + 100 * (number == slow)
        events += [host("load", now, load), launch(now + load, number + 1)]
        events += [work("gemm", now + load + 1, kernel, number + 1), step(number, now, load + kernel + 2)]
        events[-1]["name"] = name or events[-1]["name"]
        now += load + kernel + 2
    return events


def test_the_slowest_steps_say_what_grew(tmp_path):
    found = flatstat.steps(save(tmp_path / "run.json", loop(slow=1, pause=4)))
    assert [(each.step, each.excess, each.grew[0][:4]) for each in found.slowest] == [
        ("ProfilerStep#4", 200_000, ("load", "host", 210_000, 10_000)),
        ("ProfilerStep#1", 100_000, ("gemm", "device", 150_000, 50_000)),
    ]
    assert [row["idle_before"] for row in found.rows] == [None, 12_000, 12_000, 12_000, 212_000, 12_000]
    assert [each.part for each in found.bottlenecks] == ["idle"]
    assert flatstat.steps(save(tmp_path / "even.json", loop())).slowest == ()


def test_a_slow_step_is_shown_on_the_rank_that_caused_it(samples):
    found = flatstat.steps(samples / "training")
    assert {(each.rank, each.grew[0].name[:21]) for each in found.slowest} == {(2, "enumerate(DataLoader)")}


def test_steps_are_skipped_and_cut_whole(tmp_path):
    path = save(tmp_path / "run.json", loop(name="train"))

    def names(**options):
        return [row["step"] for row in flatstat.steps(path, step="^train$", **options).rows]

    assert names() == ["train", *(f"train#{turn}" for turn in range(2, 7))]
    assert names(skip_first=4) == ["train#5", "train#6"]
    assert names(start="63us", end="300us") == ["train#3", "train#4"]  # the second's kernel starts after 63 us


def test_without_steps_the_recording_is_one_and_a_wrong_pattern_is_said(tmp_path):
    found = flatstat.steps(save(tmp_path / "run.json", loop(name="train")), step="trian")
    assert [(row["step"], row["duration"], row["calls"]) for row in found.rows] == [("", None, 6)]
    assert codes(found).keys() == {"no_steps", "unmatched_filter"}


def test_the_time_between_a_ranks_files_is_not_idle(tmp_path):
    for cycle in range(2):
        events = [each | {"ts": each["ts"] + 10**6 * cycle} for each in loop(2)]
        save(tmp_path / f"worker.{cycle}.pt.trace.json", events, rank=0)
    rows = flatstat.steps(tmp_path).rows
    assert [(row["step"], row["idle_before"]) for row in rows[1:3]] == [
        ("ProfilerStep#1", 12_000),
        ("ProfilerStep#0#2", None),
    ]
    assert [row["idle"] for row in flatstat.steps(tmp_path, step="none").rows] == [24_000]


def test_inputs_that_cannot_answer_say_what_to_record(run, samples, tmp_path):
    run(samples / "training", "-o", tmp_path / "run.flatstat")
    on_host = save(tmp_path / "host.json", [step(1, 0, 10)])
    for path in on_host, samples / "wall_clock.json", tmp_path / "run.flatstat":
        assert f"{path}: " in (said := run("steps", path, status=1).stderr)
        assert "record" in said


def test_workers_give_the_same(samples, monkeypatch):
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)
    one, three = (flatstat.steps(samples / "training", jobs=jobs) for jobs in (1, 3))
    assert (one.rows, one.slowest, one.notices) == (three.rows, three.slowest, three.notices)


def test_every_table_format(run, run_json, samples, tmp_path):
    found = flatstat.steps(samples / "training")
    assert run_json("steps", samples / "training")["rows"] == found.rows
    assert len(list(csv.DictReader(io.StringIO(run("steps", samples / "training", "--format", "csv").stdout)))) == 80
    for extension in "parquet", "sqlite", "txt", "md":
        found.write(tmp_path / f"steps.{extension}")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "steps.parquet"), found.to_dataframe(), check_dtype=False)
    total = sqlite3.connect(tmp_path / "steps.sqlite").execute("SELECT sum(idle) FROM profile").fetchone()[0]
    assert total == sum(row["idle"] for row in found.rows)
    for extension in "txt", "md":
        assert (tmp_path / f"steps.{extension}").read_text().count("ProfilerStep#20") == 4
    with pytest.raises(flatstat.UsageError, match="cannot be written as summary"):
        found.write(tmp_path / "steps.flatstat")


@pytest.mark.parametrize("width", [40, 80, 120])
def test_many_ranks_and_steps_fit_one_screen_and_names_stay_text(tmp_path, width):
    from flatstat._reporters.terminal.steps import render

    for rank in range(20):
        events = loop(30, slow=rank % 5, name="tr\x1b[2Jain")
        save(tmp_path / f"{rank}.json", [e | {"name": e["name"].replace("gemm", "<b>\x07" * 30)} for e in events], rank)
    found = flatstat.steps(tmp_path, step="ain")
    lines = render(found, width, False).splitlines()
    assert max(map(len, lines)) <= width
    assert len(lines) <= (32 if width > 40 else 60)
    assert all(line.isprintable() for line in lines)
    assert "<b>" not in found._repr_html_()


@pytest.mark.parametrize("has_launches", [True, False])
def test_the_advice_names_launchers_only_where_there_are_launches(tmp_path, has_launches):
    events = [work("gemm", 10, 5, 1, 7, 0), work("gemm", 90, 5, 2, 7, 0), *[launch(0, 1), launch(80, 2)] * has_launches]
    save(tmp_path / "0.json", events, 0)
    text = str(flatstat.steps(tmp_path))
    assert "--metric gap" in text
    assert ("--by" in text) == has_launches


def test_directory_named_like_a_command_needs_a_path(run, run_json, samples, tmp_path):
    shutil.copytree(samples / "training", tmp_path / "steps")
    run("steps", cwd=tmp_path, status=2)
    assert "p50" in run_json("./steps", cwd=tmp_path)["rows"][0]
    assert "idle" in run_json("steps", "steps", cwd=tmp_path)["rows"][0]


def test_launches_are_tied_alike_on_a_second_core(tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(sort, "RUN_BYTES", 3000)
    monkeypatch.setattr(sort, "_BLOCK", 256)
    events, pieces = tangle(0)
    frame = flatstat.steps(save(tmp_path / "run.json", events), jobs=2).to_dataframe()
    assert frame.drop(columns="idle_before").to_dict("records") == list(reference(pieces))


def test_ranks_of_one_file_have_the_steps_of_their_own_files(tmp_path):
    paths = []
    for rank in range(5):
        events = []
        for index in range(6):
            start, length = 3000 * index + 170 * rank, 2000 if index == rank else 1000
            events.append(complete(f"ProfilerStep#{index}", start, length, cat="user_annotation"))
            events.append(complete(f"kernel{rank}", start + 10, length - 100, cat="kernel", pid=0))
        paths.append(save_json(tmp_path / f"rank{rank}.json", events, distributedInfo={"rank": rank}))
    (tmp_path / "all.json").write_bytes(b"".join(path.read_bytes() for path in paths))
    joined, separate = flatstat.steps(tmp_path / "all.json"), flatstat.steps(paths)
    assert list(joined.rows) == list(separate.rows)
    assert joined.slowest == separate.slowest and joined.slowest[0].grew
