"""The pages of steps, stragglers, show and report."""

import dataclasses
import functools
import gzip
import json

import numpy as np
import pytest
from browsing import MARKUP, assert_no_gaps, names, open_all, press
from made_profiles import calls, made
from tracing import complete, save_json

import flatstat
from flatstat._model.arrays import MISSING
from flatstat._model.report import Finding, ReportTable
from flatstat._model.step_table import KEYS, PARTS, TIMES, SlowStep, StepTable
from flatstat._model.straggler_table import Blame, StragglerTable, WaitMap
from flatstat._model.table import ColumnRows
from flatstat._reporters import html
from flatstat._reporters.html import steps, waits
from flatstat._reporters.html.tree import of_trees


@pytest.fixture(scope="module")
def training(samples):
    return samples / "training"


def written(result, folder):
    result.write(folder / "written.html")
    return (folder / "written.html").read_text(encoding="utf-8")


def step_table(ranks, numbers, times, labels, slowest=()):
    """Every row is on device 0, and computes for all of its step."""
    nothing = np.broadcast_to(np.int64(0), len(ranks))
    arrays = dict.fromkeys((*KEYS, *TIMES), nothing) | {"rank": np.asarray(ranks), "step": np.asarray(numbers)}
    arrays |= dict.fromkeys(("duration", "span", "compute"), np.asarray(times))
    rows = ColumnRows(arrays, {"step": labels, "device": ("0",)})
    about = {"keys": KEYS, "columns": tuple(arrays), "notices": (), "percentiles": (50,), "bottlenecks": ()}
    return StepTable(rows=rows, slowest=slowest, **about)


def test_the_bars_hold_the_means_that_pandas_finds(training):
    table = flatstat.steps(training)
    frame, content = table.to_dataframe().fillna({"idle_before": 0}), steps.of_steps(table).content
    charts = [(content["steps"], frame, "step"), (content["devices"], frame, "rank")]
    charts += [(each, frame[frame["rank"] == int(each["name"][5:])], "step") for each in content["singles"]]
    assert len(charts) == 6
    for chart, rows, key in charts:
        means = rows.groupby(key, sort=False)[[*PARTS, "idle_before"]].mean()
        for part in means:
            assert chart["parts"].get(part, [0] * len(means)) == pytest.approx(means[part].tolist(), abs=0.5)


def test_steps_that_some_ranks_lack_stay_in_order():
    table = step_table([0, 0, 1, 1, 1, 1, 1], [0, 1, 2, 0, 3, 1, 4], [5] * 7, ("b", "d", "a", "c", "e"))
    assert steps.of_steps(table).content["steps"]["firsts"] == list("abcde")


def test_the_map_holds_all_of_each_ranks_wait(tmp_path):
    durations = np.random.default_rng(0).integers(10, 90, (3, 100))
    for rank, own in enumerate(durations.tolist()):
        events = [complete("MPI_Allreduce", 100 * call + 95 - time, time) for call, time in enumerate(own)]
        save_json(tmp_path / f"rank{rank}.json", events, distributedInfo={"rank": rank})
    [drawn] = waits.of_stragglers(flatstat.stragglers(tmp_path)).content["maps"]
    found = [np.dot(line["waited"], drawn["sizes"]) for line in drawn["lines"]]
    assert found == pytest.approx(1000 * (durations - durations.min(axis=0)).sum(axis=1))


def test_a_cut_tree_keeps_each_node_with_its_own_row(tmp_path):
    events = [complete(f"f{n}", 1000 * n + 1, n + 1) for n in range(300)]
    profile = flatstat.profile(save_json(tmp_path / "t.json", [complete("main", 0, 400_000), *events]), by="path")
    tree, kept = of_trees(profile, 100)
    shown = [tree["names"][node["name"]][0] for node in tree["nodes"]]
    assert (shown, tree["leftOut"]) == (["main", *(f"f{n}" for n in range(299, 200, -1))], 201)
    assert [kept.details[node["row"]].path[-1] for node in tree["nodes"]] == shown


def test_steps_by_keyboard(visit, run, training):
    page = visit(run("steps", training, "--format", "html").stdout)
    assert "Communication is exposed" in page.inner_text(".conclusion")
    assert "DataLoader" in page.locator(".panel", has_text="ProfilerStep#3 on rank 2").inner_text()
    page.select_option("select", "rank 2")
    page.get_by_role("group", name="Steps in order").first.focus()
    press(page, "Home", "ArrowRight", "ArrowRight")
    [row] = (row for row in flatstat.steps(training).rows if (row["rank"], row["step"]) == (2, "ProfilerStep#3"))
    text = page.locator(".readout").first.inner_text()
    assert text.startswith("ProfilerStep#3\n")
    assert f"idle before {row['idle_before'] / 1e6:.3g} ms" in text
    assert_no_gaps(page)


def test_a_recording_without_steps_and_a_table_without_rows(visit):
    table = step_table([0], [0], [5000], ("",))
    table.rows.arrays["duration"] = np.array([MISSING])
    page = visit(html.render(table))
    assert page.inner_text("#summary") == "the whole recording on 1 rank"
    assert "compute 5 µs" in page.inner_text(".readout").replace("5.00", "5")
    assert "No step" in visit(html.render(step_table([], [], [], ()))).inner_text("main")


def test_waits_by_keyboard(visit, training, tmp_path):
    table = flatstat.stragglers(training)
    page, cause = visit(written(table, tmp_path)), table.causes[0]
    assert page.locator("text.late").all_text_contents() == ["rank 2, late"]
    page.get_by_role("group", name="Waits by call").focus()
    press(page, *["ArrowRight"] * cause.call, *["ArrowDown"] * cause.waiter)
    assert f"rank {cause.waiter} waited {cause.wait / 1e6:.3g} ms in call {cause.call}" in page.inner_text(".readout")
    assert cause.message in page.inner_text("main")
    assert_no_gaps(page)


def test_show_opens_its_row_with_the_cause(visit, samples, tmp_path):
    page = visit(written(flatstat.show(samples / "trace.proto", name="flux_kernel"), tmp_path))
    assert "arg:grid_size accounts for over 99% of the spread" in page.inner_text(".detail")
    assert page.locator(".cause tbody td:nth-child(2)").all_text_contents() == ["300", "900"]
    assert_no_gaps(page)


def test_a_table_without_a_view_of_its_own_is_listed(visit, samples, tmp_path):
    table = flatstat.keys(samples / "pytorch.json")
    page = visit(written(table, tmp_path))
    assert page.locator("tbody td:first-child").all_text_contents() == [row["key"] for row in table.rows]


def test_the_flame_graph_is_to_scale_and_leads_to_a_row(visit, tmp_path):
    events = [complete("main", 0, 1000), complete("a", 0, 600), complete("b", 600, 100), complete("b", 700, 200)]
    page = visit(html.render(flatstat.profile(save_json(tmp_path / "t.json", events), by="path")))

    def widths():
        found = np.array([each.bounding_box()["width"] for each in page.locator(".flames .frame").all()])
        return sorted((found / found.max()).round(2))

    assert widths() == [0.3, 0.6, 1, 1]
    page.focus(".flames")
    press(page, "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert widths() == [1, 1, 1]
    assert "p50 150 µs" in " ".join(page.inner_text(".readout").split())
    press(page, "Tab", "Enter")
    assert page.inner_text(".open .opener") == "b"


def test_each_finding_leads_to_its_evidence(visit, run, training, samples):
    page = visit(run("report", training, "--format", "html").stdout)
    assert page.locator("nav a").all_text_contents()[:5] == ["Findings", "Profile", "Steps", "Waits", "Call tree"]
    assert "ROCPROFSYS_USE_PROCESS_SAMPLING" in page.inner_text("#unanswered")
    page.locator("#findings li", has_text="A late rank").locator("a").press("Enter")
    assert page.inner_text("#waits .pointed h3").startswith("Rank 2 came")
    assert page.evaluate("document.activeElement.closest('.view').id") == "waits"
    assert 0 <= page.locator("#waits .cursor").bounding_box()["y"] < 900
    page.go_back()
    page.wait_for_function("() => scrollY === 0")
    page.set_viewport_size({"width": 400, "height": 900})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")
    assert_no_gaps(page)

    page = visit(run("report", samples / "trace.proto", "--format", "html").stdout)
    page.locator("#findings li", has_text="flux_kernel").first.locator("a").click()
    assert all(part in page.inner_text("#profile .detail") for part in ("2 peaks", "arg:grid_size accounts for"))
    assert (page.locator("#waits").count(), "Waits:" in page.inner_text("#unanswered")) == (0, True)


def test_names_are_text_in_every_view(visit, training, tmp_path):
    mark = "".join(MARKUP) + '"'
    (folder := tmp_path / "<img src=x>").mkdir()
    for path in training.iterdir():
        trace = json.loads(gzip.decompress(path.read_bytes()))
        for event in trace["traceEvents"]:
            if event["ph"] == "X" and "Launch" not in event["name"]:
                event["name"] += mark
        trace["traceEvents"].append({"ph": "C", "name": mark, "pid": 1, "ts": event["ts"], "args": {"W": 1}})
        (folder / path.stem).write_text(json.dumps(trace))
    page = visit(written(flatstat.report(folder, step="^ProfilerStep"), tmp_path))
    open_all(page)
    for link in page.locator("[data-evidence]").all():
        link.click()
    for view in ("profile", "steps", "waits", "tree", "counters"):
        assert "&lt;img src=x" in page.inner_html(f"#{view}") or "<img src=x onerror" in page.inner_html(f"#{view}")
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)

    events = [complete("op", 1000 * n, 100 + 500 * (n % 2) + n % 7, args={"a": MARKUP[n % 2 * 2]}) for n in range(200)]
    page = visit(written(flatstat.show(save_json(tmp_path / "t.json", events), name="op"), tmp_path))
    assert MARKUP[2] in page.inner_text(".cause table")
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_a_thousand_ranks_of_ten_thousand_steps_fit_a_mail_and_one_slow_step_shows(visit):
    ranks, size, random = 1000, 10_000, np.random.default_rng(0)
    times = random.integers(10**9, 11 * 10**8, ranks * size)
    times[617 * size + 7321] = 9 * 10**9
    labels = tuple(f"train#{n}" for n in range(size))
    slow = SlowStep(617, "train#7321", 9 * 10**9, 10**9, {"compute": 8 * 10**9}, ())
    table = step_table(np.repeat(np.arange(ranks), size), np.tile(np.arange(size), ranks), times, labels, (slow,))
    table.rows.arrays.update(dict.fromkeys((*PARTS[1:], "idle_before"), np.broadcast_to(np.int64(1234567), len(times))))
    waited = random.integers(10**8, 10**9, (ranks, 64))
    waited[617] = 0
    maps = (WaitMap(f"op{n}", "", size, 0, list(range(ranks)), np.arange(64) * 156, waited) for n in range(40))
    late = StragglerTable(
        keys=("rank",),
        columns=("rank",),
        notices=(),
        conclusion="",
        causes=(),
        rows=[{"rank": rank} for rank in range(ranks)],
        ranks=ranks,
        matched=40 * size,
        late=(Blame(617, 1, 0.5, ""),),
        maps=tuple(maps),
    )
    one = made(calls("", random.lognormal(20, 1, ranks).astype(int)))
    detail = one.details[0]._replace(distribution=functools.cache(one.details[0].distribution))
    profile = dataclasses.replace(one, rows=[one.rows[0] | {"name": name} for name in labels], details=[detail] * size)
    report = ReportTable(
        keys=(),
        columns=Finding._fields,
        notices=(),
        length=None,
        unanswered={},
        rows=[Finding("slow-step", slow.step, None, slow.excess, "", "")._asdict()],
        profile=profile,
        steps=table,
        stragglers=late,
    )
    text = html.render(report)
    assert len(text.encode()) < 10_000_000
    page = visit(text)
    assert page.evaluate("document.querySelectorAll('*').length") < 15_000
    assert page.locator("text.late").all_text_contents() == ["rank 617, late"] * 2
    page.click("[data-evidence]")
    readout = page.locator("#steps .readout").first.inner_text()
    assert (readout.split()[0], "longest 9.00 s: train#7321 on rank 617" in readout) == ("train#7321", True)
    assert "rank 617" in page.locator("#steps option").all_text_contents()
    assert len(names(page)) < 100
