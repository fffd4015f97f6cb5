import shlex

import pytest
from kineto import codes, host, launch, save, step, work

import flatstat
from flatstat._session.session import Session


def found(*inputs, **options):
    return [(row["finding"], row["name"], row["rank"]) for row in flatstat.report(*inputs, **options).rows]


def loop(load=lambda number: 1, kernel=lambda number: 100, launch_time=lambda number: 1, count=40):
    """Each step loads, launches one kernel and waits for it."""
    events, now = [], 0
    for number in range(count):
        start = now + load(number)
        events += [host("load", now, load(number)), launch(start, number + 1, launch_time(number))]
        events.append(work("gemm", start + 1, kernel(number), number + 1))
        events.append(step(number, now, start + kernel(number) + 2 - now))
        now = start + kernel(number) + 2
    return events


def test_a_steady_busy_run_has_no_finding_and_says_so(tmp_path, run):
    path = save(tmp_path / "run.json", loop())
    done = run("report", path)
    assert (found(path), done.stderr) == ([], "")
    assert "Nothing stands out" in done.stdout


def test_a_starved_device(tmp_path):
    (row,) = flatstat.report(save(tmp_path / "run.json", loop(load=lambda _: 98))).rows
    assert (row["finding"], row["time"]) == ("idle", 39 * 100_000)


def test_gaps_are_not_blamed_on_a_host_that_was_not_recorded(tmp_path):
    assert found(save(tmp_path / "run.json", [each for each in loop(load=lambda _: 98) if each["pid"] == 0])) == []


def test_a_slow_step_must_be_worth_a_twentieth_of_the_run(tmp_path):
    (row,) = flatstat.report(save(tmp_path / "much.json", loop(kernel=lambda n: 100 + 400 * (n == 7)))).rows
    assert (row["finding"], row["name"], row["time"]) == ("slow-step", "ProfilerStep#7", 400_000)
    assert "gemm took 400us more" in row["message"]
    assert found(save(tmp_path / "little.json", loop(kernel=lambda n: 100 + 100 * (n == 7)))) == []


def test_launches_that_wait_for_a_busy_device_are_no_finding(tmp_path):
    assert found(save(tmp_path / "run.json", loop(launch_time=lambda n: 90 if n % 3 else 1, count=300))) == []


def test_a_loss_comes_first(tmp_path):
    events = [*loop(load=lambda _: 98), {"ph": "E", "pid": 9, "tid": 1, "ts": 5}]
    assert [each[0] for each in found(save(tmp_path / "run.json", events))] == ["loss", "idle"]


@pytest.mark.parametrize("name", ["training", "trace.proto"])
def test_findings_come_by_their_time_and_their_commands_run(samples, run, name):
    rows = flatstat.report(samples / name, exclude="it's").rows
    assert (rows[0]["finding"], rows[0]["rank"]) == (("straggler", 2) if name == "training" else ("spread", None))
    assert [row["time"] for row in rows] == sorted((row["time"] for row in rows), reverse=True)
    for command in {row["command"] for row in rows}:
        assert "--exclude" in run(*shlex.split(command)[1:]).stdout


def test_its_answers_are_those_of_the_commands_and_share_their_readings(samples, monkeypatch):
    runs, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda self, query, only=None: runs.append(only) or run(self, query, only))
    report = flatstat.report(samples / "training")
    assert runs.count(None) == 3  # the last for the arguments of a rare launcher
    assert report.steps.rows == flatstat.steps(samples / "training").rows
    assert report.stragglers.rows == flatstat.stragglers(samples / "training").rows
    options = {"skip_first": 2, "end": "80%"}
    assert (
        flatstat.report(samples / "training", **options).steps.rows
        == flatstat.steps(samples / "training", **options).rows
    )


def test_totals_and_pipes(samples, run, run_json, tmp_path):
    assert "unanswered" in codes(flatstat.report(samples / "wall_clock.json"))
    run(samples / "trace.proto", "-o", tmp_path / "run.flatstat")
    assert ["flux_kernel" in name for _, name, _ in found(tmp_path / "run.flatstat")] == [True]
    with (samples / "trace.proto").open("rb") as stream:
        assert "grid_size" in run_json("report", "-", "--top", "1", stdin=stream)["rows"][-1]["message"]
