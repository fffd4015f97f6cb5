import numpy as np
import pytest
from made_profiles import calls, made

from flatstat._analyses.diff.assemble import comparison
from flatstat._analyses.diff.gates import parse
from flatstat._reporters.terminal import diff_table, screen

VALUES = np.arange(100_000, 101_000)


@pytest.fixture(scope="module")
def result():
    long = "void ns::" + "long_" * 200 + "<int>(float*)"
    base = [calls(f"step {index}", VALUES * 100) for index in range(30)] + [calls(long, VALUES), calls("old", VALUES)]
    new = [calls(f"step {index}", VALUES * 95) for index in range(30)] + [calls(long, VALUES * 2)]
    new.append(calls("fresh\x1b[2J漢字", VALUES))
    return comparison([made(*base, title="a")], [made(*new, title="b")], parse("p50:10%"))


@pytest.mark.parametrize("width", [40, 60, 80, 200])
@pytest.mark.parametrize("all_rows", [False, True])
def test_it_fits_and_holds_no_control_characters(result, width, all_rows):
    text = diff_table.render(result, width, False, all_rows)
    assert max(map(screen.length, text.splitlines())) <= width
    assert "\x1b" not in text


def test_a_screenful_has_every_failure_and_the_added_and_removed_rows(result):
    text = diff_table.render(result, 80, False)
    assert all(part in text for part in ("Added\n", "Removed\n", "fail, p50: beyond 10%", "14 of 33 rows left out"))


def test_all_rows_have_their_intervals(result):
    assert diff_table.render(result, 80, False, True).count("change  95% interval") == 31


def test_host_rows_do_not_crowd_out_the_kernels():
    def run(factor):
        frames = [calls(f"frame {index}", VALUES * 100 * factor, "host") for index in range(30)]
        return made(*frames, calls("gemm", VALUES * factor))

    lines = diff_table.render(comparison([run(1)], [run(2)]), 80, False).splitlines()
    assert lines[lines.index("Device") + 2].startswith("gemm ")
    assert lines[lines.index("Host") + 2].startswith("frame ")


def test_a_changed_count_is_exact():
    result = comparison([made(calls("f", VALUES[:72]))], [made(calls("f", VALUES[:80]))])
    assert "+11.1%  exact" in diff_table.render(result, 80, False)
