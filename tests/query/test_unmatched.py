"""A filter or key that matches nothing says so, and offers what is there."""

import pytest
from analysis_databases import build
from profiler_databases import ascend, nsight, rocpd
from tracing import Trace, complete, save_json

import flatstat
from flatstat._query import presence, selecting
from flatstat._session import session


def complaints(*inputs, **keywords):
    notices = flatstat.profile(*inputs, **keywords).notices
    own = [notice for notice in notices if notice.code in ("unmatched_filter", "unknown_argument")]
    assert not any(notice.lost for notice in own)
    return [notice.message for notice in own]


@pytest.fixture
def path(tmp_path):
    events = [
        complete("forward", 0, 100, cat="user_annotation"),
        complete("aten::addmm", 10, 20, cat="cpu_op,Tensor", args={"mode": "fast", "shape": {"rows": 3}}),
        complete("void ns::flux_kernel<float>(float*)", 200, 5, 7, cat="kernel", args={"grid_size": 64}),
    ]
    return save_json(tmp_path / "t.json", events)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"category": "cpu_op,kernal"}, "--category kernal matches nothing; did you mean 'kernel'?"),
        ({"kind": "kernel,copy"}, "--kind copy matches nothing; the kinds are 'host', 'kernel', 'range'"),
        (
            {"include": ["forward", "^flux_kernal.*"]},
            "--include '^flux_kernal.*' matches nothing; did you mean 'ns::flux_kernel'?",
        ),
        ({"exclude": ["ADDMM", "addmm"]}, "--exclude 'ADDMM' matches nothing; did you mean 'aten::addmm'?"),
        ({"within": "foward"}, "--within 'foward' matches nothing; did you mean 'forward'?"),
        (
            {"rename": ["forward=f", "^f$=g", "adddmm=x"]},
            "--rename 'adddmm=x' matches nothing; did you mean 'aten::addmm'?",
        ),
        ({"by": "arg:gridsize,arg:mode"}, "--by arg:gridsize matches nothing; did you mean 'grid_size'?"),
        ({"by": "arg:shape.rowz"}, "--by arg:shape.rowz matches nothing; did you mean 'shape.rows'?"),
        ({"metric": "arg:mode"}, "--metric arg:mode matches nothing: no call has a number for it"),
        ({"metric": "arg:x"}, "--metric arg:x matches nothing; the arguments are 'grid_size', 'mode', 'shape'"),
    ],
)
def test_each_wish_is_judged_by_itself(path, keywords, message):
    assert complaints(path, **keywords) == [message]


def test_what_another_option_leaves_out_still_matches(path):
    keywords = {"within": "forward", "category": "KERNEL,tensor", "include": "flux", "exclude": "forward"}
    assert complaints(path, **keywords, kind="range", by="arg:grid_size", skip_first=1, metric="arg:shape.rows") == []


def test_patterns_see_the_names_that_the_filters_see(path):
    assert complaints(path, rename="forward=step", include="^step$", within="^forward$") == []
    assert len(complaints(path, rename="forward=step", include="forward")) == 1
    assert len(complaints(path, names="base", include="<float>")) == 1
    assert len(complaints(path, include="No name")) == 1


def test_a_name_without_calls_is_no_match(tmp_path):
    trace = Trace().call("used", 0, 1)
    trace.packet(sequence_flags=1, interned_data={"event_names": [{"iid": 1, "name": "spare"}]})
    assert complaints(trace.save(tmp_path / "t.proto"), exclude="spare") == [
        "--exclude 'spare' matches nothing; the names are 'used'"
    ]


@pytest.mark.parametrize("jobs", [1, 2])
def test_all_inputs_are_judged_together(tmp_path, monkeypatch, jobs):
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)
    monkeypatch.setattr(presence, "MAX_TEXTS", 4)
    for rank in range(4):
        trace = Trace().call(f"only_{'abcd'[rank]}", 0, 1, category=f"c{rank}", **{f"key{rank}": 1})
        for number in range(10):
            trace.call(f"call_{rank}{number}000", 10 + number, 0)
        trace.save(tmp_path / f"rank{rank}.proto")
    keywords = {"include": ["only_a", "only_d", "olny_c"], "category": "c1,c2", "by": "arg:key3,arg:kye2"}
    assert complaints(tmp_path, jobs=jobs, **keywords) == [
        "--by arg:kye2 matches nothing; did you mean 'key2'?",
        "--include 'olny_c' matches nothing; did you mean 'only_c'?",
    ]


def test_names_past_the_limit_still_match(tmp_path, monkeypatch):
    monkeypatch.setattr(selecting, "DEFAULT_MAX_NAMES", 10)
    path = save_json(tmp_path / "t.json", [complete(f"n{number}", number, 1) for number in range(200)])
    every = [f"^n{number}$" for number in range(200)]
    assert complaints(path, max_names=10, include=[*every, "zzz"]) == ["--include 'zzz' matches nothing"]
    assert complaints(path, max_names=10, exclude=every) == []


def test_a_summary_is_judged_only_by_what_is_still_to_be_applied(path, tmp_path, run):
    run(path, "--exclude", "forward", "--by", "name,arg:mode", "-o", tmp_path / "s.flatstat")
    assert complaints(tmp_path / "s.flatstat", exclude="forward", include=["addmm", "flux_kernal"]) == [
        "--include 'flux_kernal' matches nothing; did you mean 'ns::flux_kernel'?"
    ]


def test_totals_are_judged_too(samples):
    assert len(complaints(samples / "wall_clock.json", include=["main", "no such name"], kind="host")) == 1


@pytest.mark.parametrize(
    ("write", "key", "offer"),
    [
        (rocpd, "gridsize", "grid_size"),
        (nsight, "gridsize", "grid_size"),
        (ascend, "straem", "stream"),
        (build, "devise", "device"),
    ],
)
def test_databases_offer_their_keys(tmp_path, write, key, offer):
    (message,) = complaints(write(tmp_path / "a.db"), by=f"arg:{key}")
    assert f"did you mean '{offer}'" in message


def test_a_csv_file_offers_its_columns(samples):
    (message,) = complaints(samples / "hydro_kernel_trace.csv", by="arg:gridsize")
    assert "did you mean 'grid_size'" in message


def test_an_empty_input_needs_no_more_notices(tmp_path):
    assert complaints(save_json(tmp_path / "t.json", []), include="a") == []
