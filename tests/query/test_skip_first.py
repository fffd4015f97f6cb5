import pytest
from tracing import column, complete, notices, save_json

import flatstat
from flatstat._query import selecting


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Far more names than get a row, each called twice, and one kernel."""
    monkeypatch.setattr(selecting, "DEFAULT_MAX_NAMES", 10)
    events = [complete(f"n{number % 300}", 10 * number, 1 + number // 300) for number in range(600)]
    kernels = [complete("gemm", start, 5, 7, cat="kernel") for start in (0, 10)]
    return save_json(tmp_path / "t.json", events + kernels)


def test_names_in_other_lose_their_own_first_calls(path):
    totals = column("total", path, skip_first=1, max_names=10, kind="host")
    assert (len(totals), totals["[other]"], sum(totals.values())) == (11, 290 * 2000, 300 * 2000)
    assert notices(path, skip_first=2, max_names=10) == {"skipped_first": 602, "none_selected": 1}


def test_more_names_than_can_be_told_apart_are_refused(path, monkeypatch):
    monkeypatch.setattr(selecting, "_SKIPPING_NAMES", 20)
    with pytest.raises(flatstat.FlatstatError, match="--skip-first must tell all names apart"):
        flatstat.profile(path, skip_first=1, max_names=10)
    assert column("count", path, skip_first=1, max_names=10, kind="kernel") == {"gemm": 1}
    assert len(column("count", path, skip_first=1, max_names=301)) == 301
