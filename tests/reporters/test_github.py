import re

import pytest
from made_runs import training
from tracing import complete, save_json

import flatstat


def comment(result, folder):
    result.write(folder / "comment.md", "github")
    return (folder / "comment.md").read_text(encoding="utf-8")


def test_the_verdict_comes_first_and_then_the_rows_that_failed(tmp_path):
    sides = training(tmp_path / "a.json"), training(tmp_path / "b.json", kernel=750)
    text = comment(flatstat.compare(*sides, fail_on="p50:10%"), tmp_path)
    assert text.startswith("❌ **Failed:** `p50:10%` is exceeded by 1 row (gemm).")
    assert re.search(r"#### Failed\n\n.*\n.*\n\| `gemm` \| \d+us → \d+us \(\+\d\d%\)", text)
    assert comment(flatstat.profile(sides[0], budget="gemm:max<1ms"), tmp_path).startswith("✅ **Passed**")


@pytest.mark.parametrize("name", ["@team [a](http://b) <img src=x> #1 | *c* \n# d", "\U0001d501" * 3000])
def test_a_comment_is_short_enough_and_names_stay_text(tmp_path, name):
    def side(file, duration):
        arguments = {"args": dict.fromkeys("abcde", name)}
        calls = ((row, call) for row in range(60) for call in range(8))
        return save_json(file, [complete(f"{row}{name}", 99 * call, duration, row, **arguments) for row, call in calls])

    sides, by = (side(tmp_path / "@a.json", 10), side(tmp_path / "b.json", 20)), "name,arg:a,arg:b,arg:c,arg:d,arg:e"
    for result in (
        flatstat.compare(*sides, by=by, fail_on=[f"mean:{limit}%" for limit in range(60)], exclude="@z" * 9000),
        flatstat.profile(sides[0], by=by, budget=[f".:max<{limit}ns" for limit in range(30)]),
    ):
        text = comment(result, tmp_path)
        assert len(text.encode()) < 65_536
        assert not re.search(r"@|<img|http|\]\(|#1|\*c|^# ", re.sub(r"`[^`\n]*`", "", text), re.M)


def test_a_loss_under_strict_is_the_verdict(run, tmp_path):
    whole = training(tmp_path / "whole.json")
    (tmp_path / "cut.json").write_text(whole.read_text()[:-50])
    done = run("diff", whole, tmp_path / "cut.json", "--strict", "--format", "github", status=3)
    assert done.stdout.startswith("❌ **Failed:** recorded data was lost")
