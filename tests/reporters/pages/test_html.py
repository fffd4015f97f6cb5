"""The report, in a real browser."""

import dataclasses

import numpy as np
import pytest
from browsing import MARKUP, names, open_all
from made_profiles import calls, made, two_peaks
from made_trees import ODD, tree_trace
from tracing import complete, save_json

import flatstat
from flatstat._analyses.diff.assemble import comparison
from flatstat._model.notices import Notice
from flatstat._reporters import html


def test_a_linked_profile_shows_distribution_metrics_and_roofline(visit, run, samples):
    page = visit(run(samples / "trace.proto", "--link", samples / "analysis.db", "--format", "html").stdout)
    assert "linked 100% of kernel time" in page.inner_text("#notices")
    assert page.locator(".row .strip").count() == len(names(page))
    page.locator("#roofline .dot", has_text="flux_kernel").click()
    text = page.inner_text(".detail")
    assert all(part in text for part in ("2 peaks", "Histogram", "Cumulative", "Roofline", "VGPRs", "flux.hip:87"))
    bins = page.locator(".detail .target title").all_text_contents()
    assert sum(int(tip.split(": ")[1].split()[0].replace(",", "")) for tip in bins) == 1200


def test_ranks_and_slowest_calls(visit, run, samples):
    page = visit(run(samples / "ranks", "--format", "html").stdout)
    open_all(page)
    assert "totals of 4 ranks" in page.locator(".detail").first.inner_text()
    profile = flatstat.profile(samples / "ranks", imbalance=True, slowest=3, include="flux_kernel")
    page = visit(html.render(profile))
    open_all(page)
    assert "2, at 1." in page.locator(".panel", has_text="worst rank").inner_text()
    assert str(profile.details[0].slowest[0].start) in page.inner_text(".detail")


def test_sorting_searching_and_filtering(visit):
    page = visit(html.render(made(calls("b10", [9]), calls("b9", [1, 3]), calls("_Z4gemmv", [1, 1, 1], "host"))))
    for header, order in [("count", "gemm() b9 b10"), ("count", "b10 b9 gemm()"), ("name", "b9 b10 gemm()")]:
        page.get_by_role("button", name=header, exact=True).click()
        assert names(page) == order.split()
    page.fill("#search", "GEMM(")
    assert (names(page), page.inner_text("#shown")) == (["gemm()"], "1 of 3 rows")
    page.get_by_role("button", name="Device").click()
    assert page.inner_text(".empty") == "No row matches."


def test_the_keyboard_is_enough(visit):
    page = visit(html.render(made(calls("one", two_peaks()), calls("two", [1]), calls("other", [5]))))
    for key in ("/", "t", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.locator(".opener[aria-expanded=true]").all_text_contents() == ["other"]
    page.keyboard.press("Escape")
    assert page.locator(".detail").count() == 0


def test_themes_follow_the_system_and_the_button_and_outlast_a_reload(visit):
    page = visit(html.render(made()))
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("html[data-theme=dark]")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light
    page.reload()
    assert page.evaluate(background) == light
    page.click("#theme")  # the choice of the system's theme is not kept
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.parametrize("compared", [False, True])
@pytest.mark.parametrize("in_notebook", [False, True])
def test_names_are_text(visit, compared, in_notebook):
    result = made(
        *(calls(name, [5, 6], category=name) for name in MARKUP), title=MARKUP[0], notices=(Notice("x", 1, MARKUP[2]),)
    )
    result = comparison([result], [result]) if compared else result
    page = visit(html.notebook(result) if in_notebook else html.render(result))
    if not in_notebook:
        open_all(page)
    assert all(name in page.inner_text("body") for name in MARKUP)
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_odd_rows_draw(visit, samples):
    rows = [[0], [7] * 50, [0, 0, 5, 10**12], [-5, 0, 9], [10**15, 10**15 + 1]]
    odd = made(*(calls(f"row {index}", values) for index, values in enumerate(rows)), calls("\ud800\0", [4], unit="B"))
    other = made(*(calls(f"row {index}", values) for index, values in enumerate(rows[::-1], 1)), percentiles=(50,))
    moments = flatstat.profile(samples / "wall_clock.json", estimate=True)
    windows = flatstat.profile(samples / "trace.proto", by="time:100ms,rank", percentiles=99.9, unit="us")
    for profile in (odd, moments, windows):
        open_all(visit(html.render(profile)))
    for base, new in ((odd, other), (moments, moments), (made(), odd), (windows, windows)):
        open_all(visit(html.render(comparison([base], [new]))))


def test_a_comparison_shows_its_verdict_and_intervals(visit, run, samples):
    sides = samples / "fixed.proto.gz", samples / "trace.proto"
    page = visit(run("diff", *sides, "--fail-on", "p99:10%", "--format", "html", status=3).stdout)
    assert "Failed: p99:10% is exceeded by 1 row" in page.inner_text("#verdict")
    page.get_by_role("button", name="Failed").click()
    open_all(page)
    assert "+764% to +785%" in page.inner_text(".detail")
    assert page.locator(".detail path.stroke").count() == 2
    page.set_viewport_size({"width": 1000, "height": 800})
    page.wait_for_selector("#table th:has-text('mean')", state="hidden")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000


def test_ten_thousand_rows_are_small_and_drawn_as_needed(visit):
    one = made(calls("", np.random.default_rng(0).lognormal(10, 1, 200).astype(int)))
    rows = [one.rows[0] | {"name": f"kernel_{index}"} for index in range(10_000)]
    distribution = one.details[0].distribution()
    details = [one.details[0]._replace(distribution=lambda: distribution)] * len(rows)
    text = html.render(dataclasses.replace(one, rows=rows, details=details))
    page = visit(text)
    assert (len(text) < 5_000_000, len(names(page))) == (True, 100)
    page.click("#more")
    assert len(names(page)) == 600
    page.fill("#search", "kernel_9999")
    open_all(page)
    assert names(page) == ["kernel_9999"]


def test_a_call_tree_folds_sorts_and_is_searched(visit, tmp_path):
    page = visit(html.render(flatstat.profile(tree_trace(tmp_path / "t.json"), by="path")))
    odd = [name.replace("\n", "\\n") for name in reversed(ODD)]
    assert names(page) == ["main", "op", "cudaLaunchKernel", "device gemm", "a", "b", *odd]
    lefts = [each.bounding_box()["x"] for each in page.locator(".opener").all()[:5]]
    assert lefts[0] < lefts[1] == lefts[4] < lefts[2] < lefts[3]
    assert "150 µs" in page.locator(".row").nth(1).inner_text()
    page.locator("button.fold").nth(1).click()
    assert names(page)[:3] == ["main", "op", "a"]
    page.keyboard.press("+")
    assert names(page)[:4] == ["main", "op", "cudaLaunchKernel", "device gemm"]
    for _ in range(2):
        page.get_by_role("button", name="total").click()
    assert names(page) == ["main", *reversed(odd), "a", "b", "op", "cudaLaunchKernel", "device gemm"]
    page.fill("#search", "gemm")
    assert names(page) == ["main", "op", "cudaLaunchKernel", "device gemm"]
    open_all(page)
    assert "main › op › cudaLaunchKernel › gemm" in page.locator(".detail").last.inner_text()


def test_a_large_tree_starts_cut_and_has_nodes_without_rows(visit, tmp_path):
    events = [complete(f"f{n}", 10_000 * n + 1, 9000 if n == 150 else 1) for n in range(300)]
    path = save_json(tmp_path / "t.json", [complete("main", 0, 3_000_000), *events])
    page = visit(html.render(flatstat.profile(path, by="path", exclude="main")))
    assert names(page)[:2] == ["main", "f150"]
    assert len(names(page)) < 60
    open_all(page)
    page.locator("button.fold").click()
    assert page.inner_text("#shown") == "301 rows"


def test_counters_have_samples_and_no_total(visit, tmp_path):
    events = [{"ph": "C", "name": "gpu", "pid": 1, "ts": n, "args": {"W": n - 3, "level": 1}} for n in range(30)]
    page = visit(html.render(flatstat.profile(save_json(tmp_path / "t.json", events), kind="counter")))
    assert "60 samples" in page.inner_text("#summary")
    assert "total" not in page.inner_text("thead")
    open_all(page)
