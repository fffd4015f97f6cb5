import dataclasses

import numpy as np
import pytest
from made_profiles import calls, made

from flatstat._analyses.diff.assemble import comparison
from flatstat._analyses.diff.gates import parse
from flatstat._model.errors import UsageError
from flatstat._model.notices import Notice

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def draw():
    random = np.random.default_rng(0)
    return lambda factor=1, size=1000, spread=0.1: (factor * random.lognormal(11, spread, size)).astype(int)


def compared(base, new, *gates, **keywords):
    base, new = ([side] if not isinstance(side, list) else side for side in (base, new))
    return comparison(base, new, parse(gates), **keywords)


def column(result, name):
    return {row["name"]: row[name] for row in result.rows}


def codes(result):
    return {notice.code for notice in result.notices}


def without_calls(profile):
    rows = [row | {f"p{each}": None for each in profile.percentiles} for row in profile.rows]
    details = [detail._replace(distribution=lambda: None) for detail in profile.details]
    return dataclasses.replace(profile, rows=rows, details=details)


def test_rows_hold_both_values_and_are_sorted_by_time_gained_or_lost(draw):
    before, after = draw(), draw(0.5)
    base = made(calls("same", draw()), calls("faster", before), calls("gone", draw(size=100)))
    new = made(calls("same", draw()), calls("faster", after), calls("fresh", draw(size=200)))
    result = compared(base, new)
    assert column(result, "status") == {"faster": "both", "fresh": "added", "gone": "removed", "same": "both"}
    assert list(column(result, "status")) == ["faster", "fresh", "gone", "same"]
    faster, fresh = result.rows[:2]
    assert (faster["total_base"], faster["delta"]) == (before.sum(), after.sum() - before.sum())
    assert faster["p84_change"] == pytest.approx(100 * (np.percentile(after, 84) / np.percentile(before, 84) - 1))
    assert faster["p84_low"] < -50 < faster["p84_high"]
    assert (fresh["count_base"], fresh["p50_base"], fresh["total_change"]) == (0, None, None)
    assert result.passed is None
    assert all(tuple(row) == result.columns for row in result.rows)


@pytest.mark.parametrize("statistic", ["total", "self", "mean", "std", "min", "max", "p50", "p97.5", "p0", "p100"])
def test_any_statistic_can_be_gated(draw, statistic):
    base = made(calls("a", draw()), calls("b", draw()))
    result = compared(base, made(calls("a", draw(1.8)), calls("b", draw())), f"{statistic}:10%")
    assert column(result, "gate")["a"] == "fail"
    assert column(result, "gate")["b"] != "fail"
    assert result.rows[0][f"{statistic}_low"] > 10
    assert result.failures == (f"{statistic}:10% is exceeded by 1 row (a)",)


@pytest.mark.parametrize(("size", "gate", "passed"), [(110, "10%", True), (111, "10%", False), (80, "-10%", False)])
def test_a_count_is_exact(draw, size, gate, passed):
    assert (
        compared(made(calls("a", draw(size=100))), made(calls("a", draw(size=size))), f"count:{gate}").passed is passed
    )


def test_a_change_within_its_uncertainty_does_not_fail(draw):
    values = draw(size=30, spread=0.5)
    result = compared(made(calls("a", values)), made(calls("a", (values * 1.15).astype(int))), "p50:10%")
    assert result.passed
    assert result.rows[0]["gate"] == "unsure"
    assert "gate_unsure" in codes(result)


def test_the_number_of_rows_is_allowed_for(draw):
    values = draw(size=200)
    others = [calls(str(index), values) for index in range(150)]
    base, new = calls("a", values), calls("a", (values * 1.14).astype(int))
    assert not compared(made(base), made(new), "mean:10%").passed
    assert compared(made(base, *others), made(new, *others), "mean:10.5%").passed


@pytest.mark.parametrize("gate", ["total:10%", "std:10%", "max:10%"])
def test_one_freak_call_proves_nothing(draw, gate):
    assert (
        compared(made(calls("a", draw())), made(calls("a", np.append(draw(), 10**12))), gate).rows[0]["gate"]
        == "unsure"
    )


def test_too_few_calls_are_not_judged_and_say_so(draw):
    base, new = (made(calls("many", draw()), calls("few", draw(factor, 20))) for factor in (1, 3))
    result = compared(base, new, "p99:10%")
    assert result.passed
    assert column(result, "reason") == {"few": "p99: too few calls", "many": None}
    assert column(result, "note") == {"few": "p1, p99: too few calls", "many": None}
    assert column(result, "p99_low")["few"] is None


def test_a_gate_that_can_judge_no_row_fails(draw):
    result = compared(made(calls("a", draw(size=20))), made(calls("a", draw(size=20))), "p50:50%", "p99:10%")
    assert result.failures == ("p99:10% could not be judged in any row",)


def test_an_empty_or_unrelated_side_never_passes(draw):
    full, host = made(calls("a", draw()), calls("main", draw(), "host")), made(calls("main", draw(), "host"))
    for base, new, cause in [
        (full, made(), "the new side has no calls"),
        (made(), full, "the base has no calls"),
        (made(), made(), "the new side has no calls"),
        (full, [full, made()], "a run of the new side has no calls"),
        (full, made(calls("b", draw())), "no row in common; try --by name"),
        (full, host, "the new side has no device time at all"),
        (full, made(calls("b", draw()), calls("main", draw(), "host")), "100% of the base's device time"),
        (full, [full, host], "new run 2 lacks rows that hold 100% of its side's device time"),
    ]:
        result = compared(base, new, "p50:10%")
        assert result.passed is False
        assert cause in result.failures[0]
        assert "incomparable" in codes(compared(base, new))
    assert compared(host, full, "p50:10%").passed


def test_added_rows_fail_a_gate_on_the_total_unless_they_replace_others(draw):
    kept, extra = calls("kept", draw()), draw(size=300)
    result = compared(made(kept), made(kept, calls("extra", extra)), "total:10%")
    assert column(result, "gate") == {"extra": "fail", "kept": "pass"}
    assert compared(made(kept, calls("old name", extra)), made(kept, calls("extra", extra)), "total:10%").passed
    assert compared(made(kept), made(kept, calls("extra", extra)), "p50:10%").passed
    assert not compared(made(kept, calls("extra", extra)), made(kept), "count:-10%").passed


def test_zeros_and_negative_values(draw):
    zeros = np.zeros(500, int)
    base = made(calls("instant", zeros), calls("grew", zeros), calls("shrank", draw()), calls("signed", -draw()))
    new = made(calls("instant", zeros), calls("grew", draw()), calls("shrank", zeros), calls("signed", -draw(2)))
    for statistic in ("p50", "mean"):
        result = compared(base, new, f"{statistic}:10%")
        assert column(result, "gate") == {"instant": "pass", "grew": "fail", "shrank": "pass", "signed": "unjudged"}
        changes = column(result, f"{statistic}_change")
        assert (changes["instant"], changes["grew"], changes["shrank"]) == (0, None, -100)


def test_rows_without_percentiles_are_gated_by_their_moments(draw):
    base, new = (without_calls(made(calls("a", draw(factor)))) for factor in (1, 1.3))
    assert compared(base, new, "p50:10%").rows[0]["reason"] == "p50: no percentiles recorded"
    assert compared(base, new, "mean:10%").rows[0]["gate"] == "fail"
    assert compared(base, new, "mean:50%").passed


def test_repeated_runs_are_judged_by_their_spread(draw):
    def runs(*factors):
        return [made(calls("a", draw(factor, 20_000))) for factor in factors]

    assert not compared(runs(1), runs(1.2), "p50:10%").passed
    assert compared(runs(0.8, 1, 1.2), runs(1, 1.2, 1.4), "p50:10%").rows[0]["gate"] == "unsure"
    result = compared(runs(0.99, 1, 1.01), runs(1.19, 1.21), "p50:10%")
    assert not result.passed
    assert result.rows[0]["count_new"] == 20_000
    assert result.details[0].new().counts.sum() == 40_000


def test_a_row_of_one_call_is_judged_by_repeated_runs():
    base, new = (
        [made(calls("main", [value])) for value in values] for values in ((990, 1000, 1010), (1490, 1500, 1510))
    )
    assert compared(base[0], new[0], "total:10%").rows[0]["reason"] == "total: too few calls"
    assert compared(base, new, "total:10%").rows[0]["gate"] == "fail"


def test_a_row_missing_from_a_run_counts_as_zero_there(draw):
    both, one = made(calls("a", draw()), calls("b", np.full(100, 7))), made(calls("a", draw()))
    result = compared([both, one], [both, one], "p50:10%", "total:10%")
    assert (column(result, "count_base")["b"], column(result, "p50_base")["b"]) == (50, 7)
    assert "not_in_every_run" in codes(result)


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize("factors", [np.full(40, 1.15), np.repeat([1, 1.15], 20), np.linspace(1, 1.2, 40)])
def test_a_regression_of_many_rows_is_not_taken_for_drift(draw, factors, runs):
    def side(factors):
        return [made(*(calls(str(row), draw(factor, 3000)) for row, factor in enumerate(factors))) for _ in range(runs)]

    assert not compared(side(np.ones(40)), side(factors), "p50:10%").passed


def test_names_pair_across_suffixes_mangling_and_tools(draw):
    base = made(
        calls("_Z4gemmPfi.kd", draw(), category="dispatch"), calls("f<a<b> >()", draw()), calls("step", draw(), "range")
    )
    new = made(
        calls("gemm(float*, int) [clone .kd]", draw()), calls("f<a<b>>()", draw()), calls("step", draw(), "host")
    )
    result = compared(base, new)
    assert set(column(result, "status").values()) == {"both"}
    assert next(each.count for each in result.notices if each.code == "paired_across_categories") == 2


def test_a_range_is_not_paired_with_a_kernel_nor_one_row_with_two(draw):
    assert len(compared(made(calls("a", draw(), "range")), made(calls("a", draw()))).rows) == 2
    two = made(calls("a", draw(), category="x"), calls("a", draw(), category="y"))
    assert len(compared(two, made(calls("a", draw()))).rows) == 3


def test_times_in_different_units_are_converted(draw):
    values = draw() // 1000
    result = compared(made(calls("a", values, unit="us")), made(calls("a", values * 1000)), "p75:1%")
    assert result.passed
    assert (result.rows[0]["delta"], result.rows[0]["p75_change"], result.rows[0]["unit"]) == (0, 0, "ns")


def test_top_hides_no_failure(draw):
    base = made(calls("big", draw(100)), calls("quiet", draw()), calls("small", draw()))
    result = compared(
        base, made(calls("big", draw(50)), calls("quiet", draw()), calls("small", draw(2))), "p50:10%", top=1
    )
    assert (list(column(result, "gate").items()), result.omitted) == ([("big", "pass"), ("small", "fail")], 1)


def test_notices_name_their_side(draw):
    cut = made(calls("a", draw()), notices=(Notice("cut", 1, "the file is cut short", True),))
    assert Notice("cut", 1, "new: the file is cut short", True) in compared(made(calls("a", draw())), cut).notices


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"omitted": 1}, "left out"), ({"metric": "self"}, "metric"), ({"keys": ("name",)}, "alike")],
)
def test_profiles_that_were_made_differently_are_refused(draw, fields, message):
    with pytest.raises(UsageError, match=message):
        compared(made(calls("a", draw())), made(calls("a", draw()), **fields))


def test_gates_are_parsed():
    assert list(map(str, parse(["P99.90: 10 %,p50:+2.5%", "count:-5%"]))) == ["p99.9:10%", "p50:2.5%", "count:-5%"]
    for text in ("p99", "p99:10", "p101:5%", "speed:5%", "total:nan%", "count:-100%", ""):
        with pytest.raises(UsageError, match="--fail-on"):
            parse(text)


def test_a_row_that_grew_from_few_calls_to_many_fails_a_gate_on_the_total(draw):
    base = made(calls("a", draw()), calls("copy", draw(size=2)))
    result = compared(base, made(calls("a", draw()), calls("copy", draw(size=500))), "total:10%")
    assert column(result, "gate") == {"copy": "fail", "a": "pass"}
    assert "further calls come to 50% of the base's device time" in column(result, "reason")["copy"]
    assert compared(base, made(calls("a", draw()), calls("copy", draw(size=20))), "total:10%").passed


def test_a_passed_gate_tells_of_what_it_could_not_see(draw):
    base = made(calls("a", draw()), calls("rare", draw(size=2)))
    new = made(calls("a", draw()), calls("rare", draw(50, size=2)), calls("fresh", draw(size=100)))
    result = compared(base, new, "p99:20%")
    assert result.passed
    assert {"gate_unjudged_beyond", "gate_added"} <= codes(result)


@pytest.mark.parametrize(
    "name", ["model.py({}): forward", "run() [main.cpp:{}]", "<built-in method add of type object at 0x7f{}>"]
)
def test_names_pair_across_line_numbers_and_addresses(draw, name):
    base = made(calls("a", draw()), calls(name.format(12), draw(), "host"))
    result = compared(base, made(calls("a", draw()), calls(name.format(14), draw(2), "host")), "p50:10%")
    assert column(result, "gate") == {name.format(14): "fail", "a": "pass"}
    assert "paired_across_places" in codes(result)
    twins = made(*(calls(name.format(line), draw(), "host") for line in (14, 16)))
    assert "both" not in column(compared(base, twins), "status").values()
