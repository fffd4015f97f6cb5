import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest
from analysis_databases import build, two_architectures
from tracing import Trace, assert_same_rows, column, notices, save_json

import flatstat

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def save(tmp_path):
    def save(name, *inputs, **keywords):
        flatstat.profile(*inputs, **keywords).write(tmp_path / f"{name}.flatstat")
        return tmp_path / f"{name}.flatstat"

    return save


@pytest.mark.parametrize(
    "keywords",
    [
        {"percentiles": [5, 99.9], "by": "name,category"},
        {"by": "kind"},
        {"by": "name,rank"},
        {"by": "name", "imbalance": True},
        {"by": "name", "kind": "kernel", "exclude": "flux", "names": "base", "sketch_size": 32},
        {"by": "name", "link": "analysis.db", "rename": "_kernel=", "kind": "kernel"},
    ],
    ids=str,
)
def test_merged_summaries_give_what_the_traces_give_together(samples, save, monkeypatch, keywords):
    monkeypatch.chdir(samples)
    traces = sorted((samples / "ranks").iterdir())
    parts = [save(name, trace, sketch_size=64) for name, trace in zip("abcd", traces, strict=True)]
    expected = flatstat.profile(traces, **{"sketch_size": 64, **keywords})
    assert_same_rows(flatstat.profile(parts, **keywords), expected)
    assert_same_rows(flatstat.profile(parts[:2], traces[2:], **keywords), expected)
    assert_same_rows(flatstat.profile(save("all", parts, by="name,category,rank"), **keywords), expected)


def test_the_command_keeps_the_ranks_totals(samples, run, tmp_path):
    run(samples / "ranks", "-o", tmp_path / "run.flatstat")
    for by in "name,category", "name":
        expected = flatstat.profile(samples / "ranks", imbalance=True, by=by)
        assert_same_rows(flatstat.profile(tmp_path / "run.flatstat", imbalance=True, by=by), expected)
    pooled = column("imbalance", tmp_path / "run.flatstat", imbalance=True, by="category")
    assert pooled["rocm_kernel_dispatch"] is None  # several rows met, and their ranks' totals cannot be added


def test_options_and_notices_are_kept(tmp_path, save):
    trace = Trace().calls("f", [1, 2, 3]).event(1, 99, "open").save(tmp_path / "t.proto")
    saved = save("a", trace, skip_first=1, metric="self", sketch="tdigest", by="name")
    profile = flatstat.profile(saved)
    assert (profile.keys, profile.metric, profile.rows[0]["total"], profile.rows[0]["p50"]) == (
        ("name",),
        "self",
        5,
        2.5,
    )
    assert notices(saved, skip_first=1) == {"unfinished_slices": 1, "skipped_first": 1}


def test_names_that_merge_later_lose_their_outer_total(tmp_path, save):
    saved = save("a", Trace().call("f1", 0, 9).call("f2", 1, 5).call("g", 20, 1).save(tmp_path / "t"))
    assert column("outer_total", saved, rename=r"\d=") == {"f": None, "g": 1}


def test_timemory_moments_survive(samples, save):
    assert_same_rows(
        flatstat.profile(save("a", samples / "wall_clock.json")), flatstat.profile(samples / "wall_clock.json")
    )


def test_a_merged_summary_beside_its_parts_counts_once(samples, save, tmp_path):
    parts = [save(f"part-{rank}", trace) for rank, trace in enumerate(sorted((samples / "ranks").iterdir()))]
    whole = save("all", parts)
    assert_same_rows(flatstat.profile(tmp_path), flatstat.profile(samples / "ranks"))
    assert_same_rows(flatstat.profile(whole, parts[0]), flatstat.profile(whole))


@pytest.mark.parametrize(
    ("saved_with", "asked", "reason"),
    [
        ({"metric": "self"}, {}, "saved with --metric self"),
        ({"sketch": "tdigest"}, {}, "saved with --sketch tdigest"),
        ({"kind": "kernel"}, {}, r"chosen differently \(--kind 'kernel'\)"),
        ({"by": "kind"}, {"by": "name"}, "--by name needs the key name"),
        ({"sketch_size": 64}, {"sketch_size": 4096}, "cannot be made larger"),
        ({}, {"skip_first": 1}, "must be given when it is saved"),
        ({"sketch_size": 64}, {"exact": True}, "a saved summary does not hold them"),
        ({"max_names": 2}, {"include": "flux"}, r"folded into \[other\]"),
    ],
)
def test_what_cannot_be_merged_is_refused_with_the_reason(samples, save, saved_with, asked, reason):
    paths = save("a", samples / "trace.proto"), save("b", samples / "ranks", **saved_with)
    with pytest.raises(flatstat.FlatstatError, match=reason):
        flatstat.profile(paths, **asked)


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "s").write_bytes(b"flatstat summary 3\nanything")
    with pytest.raises(flatstat.FlatstatError, match="version 3, from a newer flatstat"):
        flatstat.profile(tmp_path / "s")


def test_damage_anywhere_is_refused(tmp_path):
    content, rng = (FIXTURES / "summary-1.flatstat").read_bytes(), random.Random(0)
    for at in rng.sample(range(30, len(content)), 60):
        for damaged in content[:at], content[:at] + bytes([content[at] ^ 85]) + content[at + 1 :]:
            (tmp_path / "s").write_bytes(damaged)
            with pytest.raises(flatstat.FlatstatError, match="the summary is damaged"):
                flatstat.profile(tmp_path / "s")


@pytest.mark.parametrize(
    ("old", "new"), [(b'"f","c"', b'"f",7'), (b"[200,", b"[100,"), (b'"duration"', b'"pace"'), (b"[3,5]", b"[3]")]
)
def test_inconsistent_content_is_refused(tmp_path, old, new):
    first, packed = (FIXTURES / "summary-1.flatstat").read_bytes().split(b"\n", 1)
    content = gzip.decompress(packed)
    assert old in content
    (tmp_path / "s").write_bytes(first + b"\n" + gzip.compress(content.replace(old, new)))
    with pytest.raises(flatstat.FlatstatError, match="the summary is damaged"):
        flatstat.profile(tmp_path / "s")


def test_buckets_beyond_any_value_are_refused(tmp_path):
    first, packed = (FIXTURES / "summary-1.flatstat").read_bytes().split(b"\n", 1)
    header, rows, words = gzip.decompress(packed).split(b"\n", 2)
    shift = json.loads(rows)[0][0][2]
    key = -(int(np.float64(1e300).view(np.int64)) >> shift)  # the others are stored as steps from the first
    content = b"\n".join([header, rows, key.to_bytes(8, "little", signed=True) + words[8:]])
    (tmp_path / "s").write_bytes(first + b"\n" + gzip.compress(content))
    with pytest.raises(flatstat.FlatstatError, match="bad buckets"):
        flatstat.profile(tmp_path / "s")


def test_version_1_opens_whole():
    """Ranks 3 and 5, whose calls of f take 1 to 100 and 101 to 200 ns, in a sketch of 64 buckets."""
    profile = flatstat.profile(FIXTURES / "summary-1.flatstat", imbalance=True)
    (row,) = profile.rows
    assert [row[name] for name in ("name", "category", "count", "total", "min", "max")] == [
        "f",
        "c",
        200,
        20100,
        1,
        200,
    ]
    assert row["p50"] == pytest.approx(100.5, rel=row["error"]) and 0 < row["error"] < 0.1
    assert (row["rank_min"], row["rank_max"], row["worst_rank"]) == (5050, 15050, 5)
    assert [(notice.code, notice.count) for notice in profile.notices] == [("unfinished_slices", 2)]


def test_a_workload_is_chosen_by_its_key_or_refused(tmp_path, save):
    database = build(tmp_path / "a.db", two_architectures())
    keyed = save("keyed", database, by="name,workload")
    for choice in ("mi200", "app/MI300X"):
        assert column("total", keyed, workload=choice) == column("total", database, workload=choice)
    assert not flatstat.profile(keyed, workload="other").rows
    chosen = save("chosen", database, workload="MI200")
    assert column("total", chosen, workload="MI200") == column("total", database, workload="MI200")
    with pytest.raises(flatstat.FlatstatError, match="needs the key workload"):
        flatstat.profile(chosen, workload="MI300X")


def test_version_2_weighs_counters_by_time():
    """The counter is 90 for 1 us and 310 for 9 us, and then 50."""
    profile = flatstat.profile(FIXTURES / "summary-2.flatstat")
    assert [profile.rows[0][name] for name in ("count", "min", "mean", "p50", "std")] == [3, 50, 288, 310, 66]
    assert not profile.notices


def test_version_1_counters_open_unweighted_and_refuse_to_merge(tmp_path):
    old = FIXTURES / "summary-1-counters.flatstat"
    profile = flatstat.profile(old)
    assert [profile.rows[0][name] for name in ("count", "mean", "p50")] == [3, 150, 90]
    assert [(notice.code, notice.lost) for notice in profile.notices] == [("unweighted_counters", True)]
    other = save_json(tmp_path / "t.json", [{"ph": "C", "name": "gpu", "pid": 1, "ts": 0, "args": {"watts": 7}}])
    with pytest.raises(flatstat.FlatstatError, match="save it again"):
        flatstat.profile(old, other, kind="counter")
