"""What could hide a result on the page, or make it be misread."""

import dataclasses

import numpy as np
import pytest
from browsing import names, open_all, press
from made_profiles import calls, made, two_peaks

import flatstat
from flatstat._analyses.diff.assemble import comparison
from flatstat._model.comparison import Gate
from flatstat._reporters import html
from flatstat._reporters.html import rows

PEAKS = {"MFMAF8": 2209650, "FP16": 35485, "MFMAF32": 141872, "FP32": 137433, "MFMAF64": 70944, "FP64": 69512}


def edges(locator):
    box = locator.bounding_box()
    return box["x"], box["x"] + box["width"]


def headers(page):
    return page.locator("#table > thead th:visible").all_text_contents()


@pytest.fixture(scope="module")
def failed():
    steady = np.random.default_rng(0).normal(100_000, 1000, 1000).astype(int)
    base = made(calls("tail", steady), calls("fewer", steady), calls("quicker", steady))
    new = made(calls("tail", two_peaks()), calls("fewer", steady[:500]), calls("quicker", steady // 2))
    return comparison([base], [new], [Gate("p99", 10)])


@pytest.fixture(scope="module")
def linked():
    """Two kernels at one place of the roofline, under ceilings that lie close together."""
    point = {"gflops": 870.0, "ai_hbm": 0.25, "link": "exact"}
    profile = made(calls("greater", [900, 950], **point), calls("lesser", [5], **point))
    ceilings = {"gflops": PEAKS, "bandwidth": {"hbm": 4000}}
    about = {"workload": "w", "architecture": "gfx950", "ceilings": ceilings, "metrics": [], "instructions": []}
    return html.render(dataclasses.replace(profile, details=[each._replace(linked=about) for each in profile.details]))


def test_a_narrow_page_keeps_an_open_row_and_the_names_in_view(visit, failed):
    page = visit(html.render(failed), 400)
    page.locator(".opener").first.click()
    for scrolled in (0, 10_000):
        page.evaluate(f"document.getElementById('scroller').scrollLeft = {scrolled}")
        for part in (
            *page.locator(".detail .panel, .detail .chart, .detail table").all(),
            page.locator(".opener").last,
        ):
            left, right = edges(part)
            assert 0 <= left < right <= 400
    assert page.evaluate("document.getElementById('scroller').scrollLeft") > 0


def test_the_down_key_goes_through_an_open_row(visit, failed):
    page = visit(html.render(failed), 400, 500)
    press(page, "/", "ArrowDown", "Enter")
    seen, charts = set(), page.locator(".detail .chart").all()
    for _ in range(12):
        if page.evaluate("document.activeElement.textContent") != "tail":
            break
        boxes = (chart.bounding_box() for chart in charts)
        seen |= {at for at, box in enumerate(boxes) if 0 <= box["y"] <= 500 - box["height"]}
        press(page, "ArrowDown")
    assert (seen, page.evaluate("document.activeElement.textContent")) == ({0, 1}, names(page)[1])


def test_a_comparison_says_by_how_much_a_row_failed_and_what_is_faster(visit, failed):
    page = visit(html.render(failed))
    assert f"(+{failed.rows[0]['p99_change']:.0f}%)" in page.inner_text("#verdict li")
    page.get_by_role("button", name="Faster").click()
    assert names(page) == ["quicker"]
    page.get_by_role("button", name="Fewer calls").click()
    assert names(page) == ["fewer"]
    page.click("#verdict button")
    assert page.inner_text(".row.open .opener") == "tail"
    assert "Grey: could be chance" in page.inner_text("#footnote")
    assert "no change" not in page.inner_text("main")


def test_the_roofline_names_every_ceiling_and_what_bounds_a_kernel(visit, linked):
    page = visit(linked)
    open_all(page)
    for holder in (page.locator("#roofline"), page.locator(".detail").first):
        labels = holder.locator(".ceiling text")
        assert labels.all_text_contents() == sorted(PEAKS, key=PEAKS.get, reverse=True)
        assert np.diff([float(each.get_attribute("y")) for each in labels.all()]).min() > 11
        assert "HBM bandwidth, of which the kernel reaches 87%" in holder.inner_text()


def test_the_roofline_opens_the_greater_row_or_that_of_a_label_and_is_redrawn(visit, linked):
    page = visit(linked)
    page.locator("#roofline .dot").first.click(force=True)  # the click goes to whichever lies on top
    assert page.locator(".open .opener").all_text_contents() == ["greater"]
    page.locator("#roofline text", has_text="lesser").click()
    assert page.locator(".open .opener").all_text_contents() == ["greater", "lesser"]
    page.set_viewport_size({"width": 700, "height": 900})
    page.wait_for_selector("#roofline .chart[viewBox^='0 0 6']")


def test_calls_of_no_length_have_their_own_place_on_a_logarithmic_axis(visit):
    page = visit(html.render(made(calls("zeros", [0] * 60 + np.geomspace(344e3, 5e6, 40).astype(int).tolist()))))
    open_all(page)
    histogram = page.locator(".detail .chart").first
    tips = histogram.locator(".target title").all_text_contents()
    assert (tips[0], tips[1]) == ("0: 60 calls", "344 µs to 359 µs: 1 call")
    left, right = edges(histogram.locator(".target").first)
    assert left < sum(edges(histogram.locator("text", has_text="p50"))) / 2 < right


def test_after_back_the_search_box_agrees_with_the_table(visit):
    page = visit(html.render(made(calls("one", [2]), calls("two", [1]))))
    page.locator("#search").press_sequentially("two")
    visit("<link rel=icon href=data:,><p>elsewhere")
    page.go_back()
    assert (page.input_value("#search"), names(page)) in (("", ["one", "two"]), ("two", ["two"]))


def test_long_names_leave_room_for_the_plot_and_a_search_moves_no_column(visit):
    long = "a_long_name_of_many_words_that_goes_on_and_on_to"
    entries = (
        calls(name, two_peaks(), category=f"rocm_kernel_dispatch_{n}") for n, name in enumerate([long, long, "b"])
    )
    profile = made(*entries)
    page = visit(html.render(profile), 1280)
    assert page.locator(".strip").first.is_visible()
    before = headers(page)
    page.fill("#search", "b")
    assert (names(page), headers(page)) == (["b"], before)
    page = visit(html.render(dataclasses.replace(profile, sort="max")), 800)
    assert "max" in headers(page)
    assert (page.locator(".strip").first.is_visible(), page.is_visible("#legend")) == (False, False)


def test_the_worst_rank_is_in_the_table_and_ranks_are_counted_in_words(visit, samples):
    page = visit(html.render(flatstat.profile(samples / "ranks", imbalance=True, include="flux_kernel")))
    assert (headers(page)[-1], page.locator(".row td").last.inner_text()) == ("worst rank", "2")
    open_all(page)
    assert "1 rank" in page.locator(".panel", has_text="worst rank").locator("svg text").all_text_contents()


def test_the_page_says_which_rows_have_less_detail(visit, monkeypatch):
    monkeypatch.setattr(rows, "_PICTURED_ROWS", 505)
    monkeypatch.setattr(rows, "_LONG_TABLE", 505)
    page = visit(html.render(made(*(calls(f"row{n}", [5]) for n in range(506)))))
    assert "past the 500th have coarser charts" in page.inner_text("#footnote")
    page.fill("#search", "row505")
    open_all(page)
    assert "past the 505th have no charts" in page.inner_text(".detail")


def test_a_row_without_percentiles_has_the_remedy(visit, samples):
    page = visit(html.render(flatstat.profile(samples / "wall_clock.json", include="timestep")))
    open_all(page)
    assert "record a Perfetto trace" in page.inner_text(".detail")
