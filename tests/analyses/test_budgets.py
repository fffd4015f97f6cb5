import pytest
from made_runs import saved, training
from tracing import complete, save_json

import flatstat


@pytest.fixture
def trace(tmp_path):
    events = [complete("ns::flux<double, 3>(int*)", 1000 * call, call, args={"bytes": call}) for call in range(1, 101)]
    return save_json(tmp_path / "run.json", [*events, complete("flux_once", 0, 7, 2), complete("long", 0, 10**6, 3)])


@pytest.mark.parametrize(
    ("budget", "passed"),
    [
        ("flux:p99<100us", True),
        ("flux:p99<99us", False),
        ("flux:p99.5 < 0.0995ms", False),
        ("flux:p50<51us", True),
        ("flux:max<100us", False),
        ("flux:max<=100us", True),
        ("ns::flux<double, 3>(int*):total<=5050us", True),
        ("3>(int:count>=100", True),
        ("flux:count>=100", False),
        ("^long$:percent<50%", False),
        ("flux_once:std<1s", False),
        ("flax:p50<1s", False),
    ],
)
def test_a_budget_sees_every_row_that_matches(trace, tmp_path, budget, passed):
    assert flatstat.profile(trace, budget=budget).passed is passed
    assert flatstat.profile(saved(tmp_path / "a.flatstat", trace), budget=[budget], top=1, unit="ms").passed is passed


def test_the_command_writes_its_output_and_says_what_failed(run, trace):
    done = run(trace, "--budget", "flux:p99<50us", "--budget", "no:min>0", "--format", "csv", status=3)
    assert "flux_once" in done.stdout
    assert done.stderr == "Failed: flux:p99<50us is exceeded by 1 row (ns::flux at 99.0us); no:min>0 matches no row.\n"
    assert run(trace, "--budget", "flux:p99<1ms").stderr == "Passed flux:p99<1ms (2 rows).\n"


@pytest.mark.parametrize(
    "budget", ["flux", "p99<5us", "flux:p101<5us", "flux:p99<5", "flux:p99<5kg", "flux:count<5us", "f:imbalance<2", 5.5]
)
def test_a_budget_that_makes_no_sense_is_refused(trace, budget):
    with pytest.raises(flatstat.UsageError, match="--budget"):
        flatstat.profile(trace, budget=budget)


def test_other_units_and_folded_names(trace):
    assert flatstat.profile(trace, metric="arg:bytes", budget=["flux:max<101", "flux:max<101bytes"]).passed
    assert "[other]" in flatstat.profile(trace, max_names=2, budget=".:max<1h").verdict
    assert flatstat.profile(trace).passed is None


@pytest.mark.parametrize("format", ["table", "csv"])
def test_budget_judges_pooled_steps_unless_names_are_full(run, tmp_path, format):
    trace = training(tmp_path / "steps.json")
    run(trace, "--format", format, "--budget", "ProfilerStep:count>=24")
    run(trace, "--format", format, "--budget", "ProfilerStep#12:count<=1", "--names", "full")
    assert "--names full" in run(trace, "--budget", "ProfilerStep#12:count<=1", status=2).stderr
    run(trace, "--format", format, "--budget", "ProfilerStep:total<10ms", status=3)
