import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from made_runs import codes, named, rewritten, saved, training
from tracing import complete, save_json

import flatstat


def nights(folder, rank=0, count=3):
    return [training(folder / "nights" / f"march-{day}.json", rank=rank) for day in range(8, 8 + count)]


@pytest.fixture
def today(tmp_path):
    return training(tmp_path / "today.json", kernel=750)


@pytest.mark.parametrize("rank", [0, None])
@pytest.mark.parametrize("form", ["traces", "summaries", "one summary", "older summary", "profile"])
def test_a_gate_on_a_sum_refuses_pooled_nights(tmp_path, today, rank, form):
    traces = nights(tmp_path, rank)
    if form == "summaries":
        for trace in traces:
            saved(trace.with_suffix(".flatstat"), trace)
    base = {
        "traces": lambda: tmp_path / "nights",
        "summaries": lambda: str(tmp_path / "nights/*.flatstat"),
        "one summary": lambda: saved(tmp_path / "b.flatstat", saved(tmp_path / "a.flatstat", traces)),
        "older summary": lambda: rewritten(saved(tmp_path / "a.flatstat", traces), older=True),
        "profile": lambda: flatstat.profile(traces),
    }[form]()
    for sides, gate in ((base, today), "total:10%"), ((today, base), "count:-10%"):
        with pytest.raises(flatstat.UsageError, match=r"pools 3 recordings.*repeated runs.*--pool"):
            flatstat.compare(*sides, fail_on=gate)
    on_purpose, median = (
        flatstat.compare(base, today, fail_on="total:10%", pool=True),
        flatstat.compare(base, today, fail_on="p50:10%"),
    )
    assert (on_purpose.passed, median.passed) == (True, False)
    assert "unequal_pools" in codes(on_purpose) & codes(median) & codes(flatstat.compare(base, today))


def test_an_inner_list_pools_on_purpose(tmp_path, today):
    traces = nights(tmp_path)
    assert flatstat.compare([traces], today, fail_on="total:10%").passed
    with pytest.raises(flatstat.UsageError):
        flatstat.compare(tmp_path / "nights", [[today]], fail_on="total:10%")


def test_both_commands_that_are_offered_work(run, tmp_path, today):
    nights(tmp_path)
    refusal = run("diff", "nights", today.name, "--fail-on", "total:10%", "--include", "g.mm", cwd=tmp_path, status=2)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "capture_output": True}
    commands = re.findall("`(.*?)`", refusal.stderr)
    assert [subprocess.run(["bash", "-c", each], check=False, **settings).returncode for each in commands] == [3, 0]


def test_equal_pools_and_rows_by_rank_are_compared(tmp_path):
    for name, ranks in ("a", 2), ("b", 2), ("c", 3):
        for rank in range(ranks):
            training(tmp_path / name / f"worker{rank}.json", rank=rank)
    assert flatstat.compare(saved(tmp_path / "a.flatstat", tmp_path / "a"), tmp_path / "b", fail_on="total:9%").passed
    assert flatstat.compare(tmp_path / "c", tmp_path / "b", by="name,rank", fail_on="total:9%").passed
    with pytest.raises(flatstat.UsageError, match="new run 2 pools 3"):
        flatstat.compare(tmp_path / "a", [tmp_path / "b", tmp_path / "c"], fail_on="total:9%")


def test_the_last_nights_are_repeated_runs(run, tmp_path, today):
    traces = sorted(nights(tmp_path, count=4))
    done = run("diff", "--base", *traces, "--last", 3, "--new", today, "--fail-on", "total:10%", status=3)
    assert "march-9.jsonand2moreruns" in "".join(done.stdout.split())
    assert "runs_overlap" in codes(flatstat.compare([traces[0], saved(tmp_path / "a.flatstat", traces[0])], today))


@pytest.mark.parametrize(
    ("keywords", "text"), [({"kind": "kernel"}, "--kind kernel"), ({"start": "50%"}, "--start 50%")]
)
def test_sides_that_were_chosen_differently_are_named(tmp_path, today, keywords, text):
    for side in saved(tmp_path / "a.flatstat", today, **keywords), flatstat.profile(today, **keywords):
        result = flatstat.compare(today, side, fail_on="total:10%")
        assert text in next(notice.message for notice in result.notices if notice.code == "chosen_differently")
        assert "chosen differently" in result.verdict
        assert f"New calls chosen with {text}" in repr(result)
        assert "chosen_differently" not in codes(flatstat.compare(today, side, **keywords))


def test_a_summary_that_is_narrowed_is_chosen_alike(tmp_path, today):
    summary = saved(tmp_path / "a.flatstat", today, kind="kernel,api")
    assert "chosen_differently" not in codes(flatstat.compare(summary, today, kind="kernel"))


def test_results_record_how_their_calls_were_chosen(tmp_path, today):
    result, text = flatstat.profile(saved(tmp_path / "a.flatstat", today, exclude=r"<b>\d")), r"--exclude '<b>\d'"
    for extension in "json", "db", "html":
        result.write(tmp_path / f"out.{extension}")
    assert json.loads((tmp_path / "out.json").read_text())["selection"] == list(result.selection) == [text]
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        assert database.execute("SELECT * FROM selection").fetchall() == [(None, text)]
    assert text in repr(result)
    assert "Calls chosen with --exclude &#39;&lt;b&gt;" in (tmp_path / "out.html").read_text()


def test_fail_unsure_fails_on_rows_beyond_the_limit_only(tmp_path):
    def side(name, once, noisy):
        extra = [complete("once", 0, once, 2), complete("same", 0, 5, 3)]
        extra += [complete("noisy", 1000 * index, noisy * (1 + index % 4 * 3), 4) for index in range(8)]
        return training(tmp_path / name, extra=extra)

    sides = side("a.json", 10, 10), side("b.json", 20, 12)
    lenient, strict = (flatstat.compare(*sides, fail_on="mean:10%", fail_unsure=each, top=1) for each in (False, True))
    assert (lenient.passed, strict.passed) == (True, False)
    assert "2 unsure or unjudged rows exceed" in lenient.verdict
    assert {row["name"]: row["gate"] for row in strict.failed_rows()} == {"once": "unjudged", "noisy": "unsure"}
    assert flatstat.compare(sides[0], sides[0], fail_on="mean:10%", fail_unsure=True).passed
    with pytest.raises(flatstat.UsageError, match="needs --fail-on"):
        flatstat.compare(*sides, fail_unsure=True)


def with_overlay(tmp_path, name, kind="overlay", category="drawn", **keywords):
    trace = training(tmp_path / f"{name}.json", extra=[complete("whole", 0, 10**6, 9, cat=category)])
    return rewritten(saved(tmp_path / f"{name}.flatstat", trace, **keywords), {"whole": kind}, kind != "overlay")


def test_overlays_are_neither_host_nor_device_time_to_a_gate(tmp_path):
    plain, drawn = training(tmp_path / "plain.json"), with_overlay(tmp_path, "drawn")
    assert flatstat.compare(plain, drawn, fail_on="total:10%").passed
    assert flatstat.compare(drawn, plain, fail_on="total:10%").passed
    assert "Added overlays" in repr(flatstat.compare(plain, drawn))
    for result in flatstat.compare(drawn, drawn), flatstat.profile(drawn), flatstat.show(drawn, name="whole"):
        assert "Overlay (waits, mirrored ranges" in repr(result)
    flatstat.profile(drawn).write(tmp_path / "report.html")
    assert '"side":"overlay"' in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("by", ["name,category", "name,kind", "name,category,kind"])
@pytest.mark.parametrize(("kind", "category"), [("range", "drawn"), ("host", "other")])
def test_an_overlay_pairs_with_its_row_in_an_older_summary(tmp_path, by, kind, category):
    result = flatstat.compare(with_overlay(tmp_path, "a", kind, category, by=by), with_overlay(tmp_path, "b", by=by))
    assert named(result)["whole"]["status"] == "both"
    assert [sides.side for sides in result.details].count("overlay") == 1


@pytest.mark.parametrize("errors_too", [False, True])
def test_a_closed_pipe_hides_neither_a_loss_nor_a_budget(tmp_path, errors_too):
    whole = save_json(tmp_path / "whole.json", [complete("f", 10 * index, 5) for index in range(9)])
    (tmp_path / "cut.json").write_text(whole.read_text()[:-20])
    for arguments, status in (["cut.json", "--strict"], 3), ([whole, "--budget", "f:max<1us"], 3), (["cut.json"], 0):
        reading, writing = os.pipe()
        os.close(reading)
        command = [Path(sys.executable).with_name("flatstat"), *arguments]
        errors = writing if errors_too else subprocess.DEVNULL
        done = subprocess.run(command, cwd=tmp_path, stdout=writing, stderr=errors, check=False)
        os.close(writing)
        assert done.returncode == status
