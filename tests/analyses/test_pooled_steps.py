import pickle
import re

import numpy as np
import pytest
from made_runs import STEPS, codes, named, saved, training

import flatstat


@pytest.fixture
def trace(tmp_path):
    return training(tmp_path / "base.json")


def counts(table):
    return dict(re.findall(r"^(ProfilerStep\S*) +(\d+) ", table, re.M))


@pytest.mark.parametrize("form", [str, flatstat.profile, lambda path: saved(path.with_suffix(".flatstat"), path)])
@pytest.mark.parametrize(("first", "gate"), [(110, "p50:10%"), (12, "total:10%")])
def test_slower_steps_fail_whatever_their_numbers(trace, tmp_path, form, first, gate):
    result = flatstat.compare(form(trace), form(training(tmp_path / "slow.json", first, own=650)), fail_on=gate)
    assert [row["name"] for row in result.rows if row["gate"] == "fail"] == ["ProfilerStep"]
    assert named(result)["ProfilerStep"]["p50_change"] == pytest.approx(60, abs=1)


def test_other_numbers_are_no_change_and_full_names_come_back(tmp_path):
    sides = training(tmp_path / "a.json", 10, own=3000), training(tmp_path / "b.json", 110, own=3000)
    assert flatstat.compare(*sides, fail_on="p50:10%").passed
    for runs in sides, [flatstat.profile(side, names="full") for side in sides]:
        assert named(flatstat.compare(*runs, names="full"))["ProfilerStep#110"]["status"] == "added"


def test_steps_are_one_row_in_every_format(run, run_json, trace, tmp_path):
    assert counts(run(trace).stdout)["ProfilerStep"] == counts(repr(flatstat.profile(trace)))["ProfilerStep"] == "24"
    assert "ProfilerStep#" not in run(trace, "--format", "html").stdout + flatstat.profile(trace)._repr_html_()
    assert "ProfilerStep#10" in run(trace, "--names", "full", "--top", 0).stdout
    assert "ProfilerStep#" in repr(flatstat.profile(trace, names="full"))
    run(trace, "--names", "full", "-o", tmp_path / "run.flatstat")
    for given in trace, tmp_path / "run.flatstat":
        assert len(run_json(given, "--names", "full")["rows"]) == STEPS + 3
        assert len(run_json(given)["rows"]) == len(run_json(given, "--names", "steps")["rows"]) == 4


def test_summary_of_pooled_steps_refuses_full_names(run, trace, tmp_path):
    assert "--names full" in run(saved(tmp_path / "run.flatstat", trace), "--names", "full", status=1).stderr


def test_skip_first_removes_only_the_first_step(trace):
    assert named(flatstat.profile(trace, skip_first=1))["ProfilerStep"]["count"] == STEPS - 1


def test_pooled_percentiles_are_those_of_numpy(trace):
    steps = [row["total"] for row in flatstat.profile(trace, include="Step", names="full").rows]
    finished = pickle.loads(pickle.dumps(flatstat.profile(trace, exact=True, imbalance=True)))
    for sides in (trace, trace), (finished, finished):
        row = named(flatstat.compare(*sides, exact=sides[0] is trace))["ProfilerStep"]
        assert (row["total_new"], row["p84_new"]) == (sum(steps), pytest.approx(np.percentile(steps, 84)))
    assert named(finished)["ProfilerStep"]["rank_max"] == sum(steps)


def test_a_finished_profile_is_cut_to_its_top_after_pooling(trace, samples):
    assert list(named(flatstat.profile(trace, top=1).for_people())) == ["ProfilerStep"]
    linked = flatstat.profile(trace, by="name,parent", link=samples / "analysis.db")
    assert "#1" not in repr(linked) + linked._repr_html_()


@pytest.mark.parametrize(
    "choice",
    [
        {"within": "ProfilerStep#12"},
        {"include": "Step#1[23]"},
        {"exclude": "Step#12"},
        {"start": "ProfilerStep#20", "end": "ProfilerStep#25"},
    ],
)
def test_filters_choose_the_same_calls(trace, choice):
    pooled, apart = (flatstat.compare(trace, trace, names=names, **choice) for names in (None, "full"))
    for column in "count_new", "total_new":
        assert sum(row[column] for row in pooled.rows) == sum(row[column] for row in apart.rows) > 0


def test_show_takes_one_step_or_all(trace):
    assert flatstat.show(trace, name="ProfilerStep#12").row["name"] == "ProfilerStep#12"
    assert len(flatstat.show(trace, name="Step#1[23]").matches) == 2
    assert flatstat.show(trace, name="Step").row["count"] == STEPS
    assert flatstat.show(trace, name="mm$", kind="host", by="name,parent").row["parent"] == "ProfilerStep"


@pytest.mark.parametrize("keywords", [{"by": "category"}, {"skip_first": 1}, {"max_names": 8}, {"include": "Step#1"}])
def test_pooling_refuses_no_summary(run, trace, tmp_path, keywords):
    summary = saved(tmp_path / "run.flatstat", trace, **keywords)
    options = [word for name, value in keywords.items() for word in (f"--{name.replace('_', '-')}", value)]
    run(summary, training(tmp_path / "other.json", rank=1), *options)
    assert "chosen_differently" not in codes(flatstat.compare(summary, trace, **keywords))


def test_pooled_steps_use_one_name_of_the_limit(trace, tmp_path):
    for base in trace, saved(tmp_path / "run.flatstat", trace, max_names=8), flatstat.profile(trace, max_names=8):
        assert named(flatstat.compare(base, trace, max_names=8))["ProfilerStep"]["count_base"] == STEPS


def test_summary_with_folded_steps_is_reported(trace, tmp_path):
    folded = saved(tmp_path / "run.flatstat", trace, max_names=8, names="full")
    assert "folded_steps" in codes(flatstat.compare(folded, trace))
