import pytest
from tracing import complete, save_json

import flatstat
from flatstat._query.accumulators import key_counts


def by_key(*inputs, **keywords):
    return {row["key"]: row for row in flatstat.keys(*inputs, **keywords).rows}


@pytest.mark.parametrize("name", ["pytorch.json", "hydro_kernel_trace.csv", "wall_clock.json", "analysis.db"])
def test_the_profile_takes_every_key_and_agrees_on_its_counts(samples, name):
    rows = by_key(samples / name)
    assert {"name", "duration"} < rows.keys()
    for key, row in rows.items():
        if row["by"]:
            own = [each for each in flatstat.profile(samples / name, by=key).rows if each[key] != ""]
            assert sum(each["count"] for each in own) == row["calls"], key
            assert row["distinct"] in (None, len(own)), key
            assert row["example"] in (None, *(str(each[key]) for each in own)), key
        if row["metric"]:
            assert flatstat.profile(samples / name, metric=key).rows, key


def test_only_the_chosen_calls_count_and_no_key_is_missed(tmp_path):
    calls = [complete("a", at, 1, args={"size": at % 2, "text": f"t{at}"}) for at in range(3000)]
    calls[2777]["args"] |= {f"rare{number}": "x" for number in range(30)}
    trace = save_json(tmp_path / "t.json", [*calls, complete("b", 5000, 1, args={"copy_bytes": 8})])
    rows = by_key(trace)
    assert [rows[f"arg:rare{number}"]["calls"] for number in range(30)] == [1] * 30
    assert [(rows[key]["distinct"], rows[key]["metric"]) for key in ("arg:size", "arg:text")] == [
        (2, True),
        (3000, False),
    ]
    assert [key for key in by_key(trace, include="b") if "arg:" in key] == ["arg:bytes"]


def test_very_many_values_are_estimated(tmp_path, monkeypatch):
    monkeypatch.setattr(key_counts, "MAX_EXACT", 400)
    trace = save_json(tmp_path / "t.json", [complete("a", at, 1, args={"id": at // 2}) for at in range(8000)])
    table = flatstat.keys(trace)
    assert by_key(trace)["arg:id"]["distinct"] == pytest.approx(4000, rel=0.15)
    assert [notice.code for notice in table.notices] == ["estimated_distinct"]


def test_the_table_fits_and_a_summary_says_what_it_has(run, samples, tmp_path):
    text = run("keys", samples / "trace.proto").stdout
    assert "arg:grid_size" in text
    assert max(map(len, text.splitlines())) <= 80
    flatstat.profile(samples / "pytorch.json", by="name,step").write(tmp_path / "run.flatstat")
    assert "--by name,step" in run("keys", tmp_path / "run.flatstat", status=1).stderr
