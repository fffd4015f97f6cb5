import numpy as np
import pytest
from tracing import complete, save_json

import flatstat
from flatstat._query.accumulators import slowest
from flatstat._session import session


def test_the_slowest_calls_are_those_of_a_sort(tmp_path):
    size, random = 150_000, np.random.default_rng(0)
    names, durations = random.integers(0, 300, size), random.integers(1, 400, size)
    events = map(complete, map(str, names.tolist()), range(0, 400 * size, 400), durations.tolist())
    profile = flatstat.profile(save_json(tmp_path / "t.json", list(events)), slowest=3)
    assert len(profile.rows) == 300
    for row, detail in zip(profile.rows, profile.details, strict=True):
        own = np.flatnonzero(names == int(row["name"]))
        own = own[np.argsort(-durations[own], kind="stable")[:3]]
        assert [call[:2] for call in detail.slowest] == [(1000 * durations[at], 400_000 * at) for at in own]


@pytest.mark.parametrize("jobs", [1, 2])
def test_ties_among_files_go_to_the_first_however_often_they_are_thinned_out(tmp_path, monkeypatch, jobs):
    monkeypatch.setattr(slowest, "_LEAST_WAITING", 0)
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)
    random, calls = np.random.default_rng(0), []
    for rank in range(9):
        own = [(f"f{random.integers(12)}", 10 * at, int(random.integers(1, 9))) for at in range(40)]
        path = save_json(tmp_path / f"r{rank}.json", [complete(*each) for each in own])
        calls += [(name, -1000 * duration, str(path), 1000 * start) for name, start, duration in own]
    profile = flatstat.profile(tmp_path, slowest=4, jobs=jobs, max_names=8)
    named = {row["name"] for row in profile.rows}
    for row, detail in zip(profile.rows, profile.details, strict=True):
        own = sorted(call[1:] for call in calls if (call[0] if call[0] in named else "[other]") == row["name"])
        assert [(-call.value, call.file, call.start) for call in detail.slowest] == own[:4]
