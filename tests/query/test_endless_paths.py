"""Paths without end fold into [other], and no call is lost."""

from collections import Counter

import numpy as np
import pytest
from tracing import complete, save_json

import flatstat
from flatstat._model.paths import MAX_DEPTH
from flatstat._query import grouping


def branching(depth, names="ab", start=0, above=()):
    """Each call calls both names. Gives events with their paths; every call spends 2 us itself."""
    for position, name in enumerate(names if depth else ""):
        length = 2 * (2**depth - 1)
        begin = start + position * length
        yield complete(name, begin, length), (*above, name)
        yield from branching(depth - 1, "ab", begin + 1, (*above, name))


def by_path(profile, column):
    return {detail.path: row[column] for row, detail in zip(profile.rows, profile.details, strict=True)}


def test_deep_recursion_folds_below_a_fixed_depth(tmp_path):
    trace = save_json(tmp_path / "t.json", [complete("f", level, 4000 - 2 * level) for level in range(2000)])
    profile = flatstat.profile(trace, by="path")
    assert len(profile.rows) == MAX_DEPTH + 1
    assert by_path(profile, "count")[("f",) * MAX_DEPTH + ("[other]",)] == 2000 - MAX_DEPTH
    assert sum(by_path(profile, "self").values()) == 4_000_000
    assert {notice.code: notice.count for notice in profile.notices} == {"deep_paths": 2000 - MAX_DEPTH}
    for name in "t.txt", "t.html", "t.folded", "t.pprof", "t.speedscope.json":
        profile.write(tmp_path / name)
    profile.write(tmp_path / "hatchet.json", "hatchet")
    assert sum(int(line.split()[-1]) for line in (tmp_path / "t.folded").read_text().splitlines()) == 4_000_000


@pytest.mark.parametrize("route", ["whole", "in pieces", "summaries", "exact"])
def test_too_many_paths_fold_at_one_depth_by_any_route(tmp_path, monkeypatch, route):
    halves = [list(branching(11, name)) for name in "ab"]
    files = [save_json(tmp_path / f"rank{n}.json", [event for event, _ in half]) for n, half in enumerate(halves)]
    keywords = {"by": "path", "max_names": 1000, "jobs": 1, "exact": route == "exact"}
    if route == "in pieces":
        monkeypatch.setattr(grouping, "DEFAULT_MAX_NAMES", 100)
    if route == "summaries":
        for file in files:
            flatstat.profile(file, **keywords).write(file.with_suffix(".flatstat"))
        files = [file.with_suffix(".flatstat") for file in files]
    profile = flatstat.profile(files, **keywords)
    expected = Counter(path if len(path) <= 8 else (*path[:8], "[other]") for half in halves for _, path in half)
    assert by_path(profile, "count") == expected  # 766 paths, where a level more would make 1,534
    assert by_path(profile, "self") == {path: 2000 * count for path, count in expected.items()}
    assert by_path(profile, "p50")[("a",) * 8 + ("[other]",)] == np.median([14_000] * 2 + [6000] * 4 + [2000] * 8)


def test_names_made_for_each_call_fold_before_what_is_below_them(tmp_path):
    events = [complete("serve", 0, 10_000)]
    for number in range(900):
        events += [complete(f"request {70_000 + number}", 10 * number + 1, 8), complete("parse", 10 * number + 2, 5)]
    profile = flatstat.profile(save_json(tmp_path / "t.json", events), by="path", max_names=1000)
    assert by_path(profile, "total") == {
        ("serve",): 10_000_000,
        ("serve", "[other]"): 900 * 8000,
        ("serve", "[other]", "parse"): 900 * 5000,
    }
    assert {notice.code: notice.count for notice in profile.notices} == {"too_many_names": 1800}
