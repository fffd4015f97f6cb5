"""A new column takes its accumulator and one line, and is then merged over workers and saved like the others."""

from tracing import Trace, column
from zeros_column import Zeros

import flatstat
from flatstat._query import accumulators
from flatstat._session import session


def test_it_is_merged_and_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(accumulators, "OF_A_PROFILE", (*accumulators.OF_A_PROFILE, Zeros))
    monkeypatch.setattr(session, "_MIN_PARALLEL_BYTES", 0)
    traces = [Trace().calls("f", [0, 5, 0]).calls("g", [rank], start=99).save(tmp_path / f"{rank}") for rank in (0, 1)]
    flatstat.profile(traces[0], sort="zeros").write(tmp_path / "with.flatstat")
    flatstat.profile(traces[0]).write(tmp_path / "without.flatstat")
    for first in traces[0], tmp_path / "with.flatstat":
        assert column("zeros", first, traces[1], sort="zeros", jobs=2) == {"f": 4, "g": 1}
    assert column("zeros", tmp_path / "without.flatstat", traces[1], sort="zeros") == {"f": None, "g": None}
