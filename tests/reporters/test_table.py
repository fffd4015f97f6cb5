import io
import random
import re
import sys

import numpy as np
import pytest
from made_profiles import calls, made, two_peaks
from rich.cells import cell_len

from flatstat._model.profile import percentile_column
from flatstat._reporters.outputs import write
from flatstat._reporters.terminal.table import render

NO_PERCENTILES = dict.fromkeys(("p1", "p16", "p50", "p84", "p99", "error"))
RANKS = {"ranks": 4, "rank_min": 1e6, "rank_median": 2e6, "rank_max": 6e6, "imbalance": 2.18, "worst_rank": 1234}
LINK = {"link": "exact", "db_p50": 1.5e5, "gflops": 812.5, "ai_hbm": 0.25, "hot_source": "src/deep/flux.hip:42"}


def cells(text, name):
    """The cells of every line that begins with `name`, by the headers above them."""
    found, header = {}, []
    for line in text.splitlines():
        if line.startswith("name "):
            header = line.split()
        elif line.startswith(f"{name} "):
            found = dict(zip(header, line.split(), strict=False)) | found
    return found


def test_at_80_columns_the_mean_stands_beside_the_percentiles():
    profile = made(calls("flux", [100_000] * 150 + [900_000] * 50))
    assert cells(render(profile, 80, False), "flux").items() >= {
        *{"count": "200", "total": "60.0ms", "mean": "300us", "p1": "100us", "p50": "100us", "p84": "900us"}.items()
    }
    assert "flux has two peaks, at 100us and 900us" in render(profile, 80, False)


def test_more_room_gives_more_columns():
    profile = made(calls("a_kernel_with_a_name_of_some_length", two_peaks(), self=5))
    headers = [set(render(profile, width, False).splitlines()[3].split()) for width in (80, 100, 120, 200)]
    assert headers[0] < headers[1] < headers[2] < headers[3]
    assert "histogram" in headers[1]
    assert headers[3] >= {"self", "std", "min", "max", "category", "%"}


def test_any_profile_fits_and_keeps_every_percentile():
    rng = random.Random(0)
    words = ["計算カーネル", "void ns::k<a::B<int>, ", "\x1b[31m", "x" * 40, "f", "\n", "🚀", "e\u0301"]
    for _ in range(150):
        keys = (
            "name",
            *rng.sample(["category", "thread", "rank", "file", "arg:" + "k" * 50, "time:1ms"], rng.randrange(7)),
        )
        percentiles = sorted(rng.sample([0, 0.01, 1, 5, 16, 25, 50, 75, 84, 90, 99, 99.999, 100], rng.randrange(1, 13)))
        extra = rng.choice([{}, RANKS, LINK | {"db:" + "Long metric " * 9: 1.5}, {"estimated": True}, {"unit": "MB"}])
        entries = [
            calls(
                "".join(rng.choices(words, k=rng.randrange(6))),
                two_peaks(index, rng.choice([1, 30])) * rng.choice([0, 1, -1, 10**9]),
                rng.choice(["kernel", "api"]),
                **{key: rng.choice(words) for key in keys[1:]}
                | {key: index for key in keys if key[:4] in ("rank", "time")},
                **extra,
            )
            for index in range(rng.randrange(1, 6))
        ]
        width, unit = rng.choice([40, 60, 80, 100, 200]), rng.choice([None, "ns"])
        text = render(made(*entries, keys=keys, percentiles=percentiles, unit=unit, title="計" * 70), width, False)
        assert all(cell_len(line) <= width and line.isprintable() for line in text.splitlines()), text
        assert set(text.split()) >= set(map(percentile_column, percentiles))


def test_percentiles_that_do_not_fit_continue_below():
    percentiles = range(5, 100, 5)
    text = render(made(calls("k", np.arange(1001)), percentiles=percentiles), 80, False)
    assert [cells(text, "k")[f"p{each}"] for each in percentiles] == [f"{10 * each}ns" for each in percentiles]


def test_neither_side_crowds_out_the_other():
    host = [calls(f"range{index}", [10**9], "range") for index in range(100)]
    text = render(made(*host, calls("tiny_kernel", [5])), 100, False)
    device, host = text.split("Host (% of host self time)")
    assert "Device (% of device time)" in device
    assert cells(device, "tiny_kernel")["%"] == "100"
    assert host.count("range") == 23
    assert "77 of 101 rows left out" in text


def test_top_and_files_show_all_their_rows(tmp_path):
    profile = made(*(calls(f"kernel{index}", [1]) for index in range(60)), omitted=7)
    write(profile, "table", str(tmp_path / "table.txt"))
    for text in (render(profile, 80, False, all_rows=True), (tmp_path / "table.txt").read_text()):
        assert len(re.findall(r"^kernel\d", text, re.MULTILINE)) == 60
        assert "7 of 67 rows left out" in text


def test_a_percentile_with_too_few_calls_is_marked():
    text = render(made(calls("few", [500] * 20), calls("many", [500] * 100)), 80, False)
    assert (cells(text, "few")["p99"], cells(text, "few")["p84"], cells(text, "many")["p99"]) == (
        "*500ns",
        "500ns",
        "500ns",
    )
    assert "* too few calls" in text


def test_estimates_and_a_visible_error_are_marked():
    text = render(
        made(calls("fit", [500] * 200, estimated=True), calls("k", [1], estimated=False, error=0.03)), 80, False
    )
    assert cells(text, "fit")["p50"] == "~500ns"
    assert "~ estimated" in text
    assert "within 3.0%" in text


def test_rows_without_percentiles_show_their_moments():
    text = render(
        made(calls("solve", [100, 200, 600], "host", **NO_PERCENTILES), calls("main", [900], "host")), 80, False
    )
    assert cells(text, "solve").items() >= {"mean": "300ns", "std": "265ns", "min": "100ns", "max": "600ns"}.items()
    assert cells(text, "main")["p50"] == "*900ns"


def test_each_component_has_a_section_with_its_unit():
    entries = [calls("f", [2048], "host", component="peak_rss", unit="MB"), calls("f", [5], "host", component="wall")]
    memory, time = render(made(*entries, keys=("name", "component")), 80, False).split("Host, wall")
    assert "Host, peak_rss, in MB" in memory
    assert (cells(memory, "f")["total"], cells(time, "f")["total"]) == ("2.05k", "5ns")


def test_a_fixed_unit_is_named_once():
    text = render(made(calls("k", [12345], unit="us"), unit="us"), 80, False)
    assert "Device, in us" in text
    assert cells(text, "k")["total"] == "12345"


def test_the_category_is_shown_when_it_tells_rows_apart():
    text = render(made(calls("step" * 9, [1], "api"), calls("step" * 9, [2], "range")), 80, False)
    assert re.findall(r"\[(\w+)\]", text) == ["api", "range"]


def test_a_name_that_cannot_be_read_when_cut_has_a_line_of_its_own():
    name = "DistributedDataParallel.forward"
    header, first, numbers, second = render(made(calls(name, [900]), calls("k", [5])), 80, False).splitlines()[3:7]
    assert (first, second.split()[:2]) == (name, ["k", "1"])
    assert numbers[: header.index("total") + len("total")].split() == ["1", "900ns"]


@pytest.mark.parametrize("width", [80, 120])
def test_input_shapes_are_never_cut_where_a_line_can_hold_them(width):
    shapes = [f"[[1,8,141,64],[1,8,141,64],[1,8,141,{last}],[],[],[]]" for last in (64, 32)]
    entries = [calls("aten::scaled_dot_product_attention", [5], **{"arg:input_shapes": each}) for each in shapes]
    text = render(made(*entries, keys=("name", "arg:input_shapes")), width, False)
    assert set(text.split()) >= set(shapes)
    assert text.count("scaled_dot_product_attention") == 2


def test_windows_of_time_are_not_rounded_together():
    entries = [calls("k", [1], **{"time:10ms": start}) for start in (0, 12_340_000_000, 12_350_000_000)]
    text = render(made(*entries, keys=("name", "time:10ms")), 80, False)
    assert [line.split()[1] for line in text.splitlines() if line.startswith("k ")] == ["0.00s", "12.34s", "12.35s"]


def test_ranks_and_links_are_shown_at_80_columns():
    shown = cells(render(made(calls("k", two_peaks(), **RANKS, **LINK, **{"db:IPC": 0.5})), 80, False), "k")
    assert shown.items() >= {"imbalance": "2.18×", "worst": "1234", "gflops": "812", "db:IPC": "0.500"}.items()


def test_the_column_that_orders_the_rows_is_shown():
    assert "std" in render(made(calls("k" * 60, two_peaks()), sort="std"), 80, False).splitlines()[3]


def test_colour_changes_nothing_else():
    profile = made(calls("k", two_peaks()), calls("f", [1], "api"))
    coloured = render(profile, 120, True)
    assert coloured != re.sub(r"\x1b\[\d+m", "", coloured) == render(profile, 120, False)


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_terminal_that_is_not_utf8(monkeypatch, encoding):
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    write(made(calls("計", two_peaks()), calls("算", [1]), calls("x" * 199, [1])), "table", None)
    text = sys.stdout.buffer.getvalue().decode("ascii")
    assert all(part in text for part in (r"\u8a08", r"\u7b97", "x~x", "#"))
    assert "?" not in text
    assert max(map(len, text.splitlines())) <= 100


def test_an_empty_profile_has_a_header():
    assert render(made(), 80, False).endswith("p84  p99\n(no rows)\n")


@pytest.mark.parametrize(("own", "is_suggested"), [(1, True), (1000, False)])
def test_a_table_of_wrappers_suggests_sorting_by_self(own, is_suggested):
    profile = made(*(calls(f"frame {index}", [1000], "host", self=own) for index in range(40)))
    assert ("--sort self" in render(profile, 80, False)) == is_suggested
