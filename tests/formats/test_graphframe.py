import cProfile

import pytest

import flatstat
from flatstat._model.errors import FlatstatError

hatchet = pytest.importorskip("hatchet")

MOMENTS = ("count", "total", "self", "mean", "std", "min", "max", "unit")


def node(name, metrics, *children):
    return {"frame": {"name": name, "type": "function"}, "metrics": metrics, "children": list(children)}


def table(profile, columns=MOMENTS):
    return {tuple(row[key] for key in profile.keys): [row[column] for column in columns] for row in profile.rows}


@pytest.mark.parametrize(
    ("name", "by", "unit"),
    [
        ("trace.proto", None, None),
        ("trace.proto", None, "ms"),
        ("wall_clock.json", None, None),
        ("ranks", "name,rank", None),
    ],
)
def test_round_trip(samples, name, by, unit):
    original = flatstat.profile(samples / name, by=by, unit=unit)
    again = table(flatstat.profile(original.to_graphframe(), by=by, unit=unit))
    assert again == {key: pytest.approx(values) for key, values in table(original).items()}


def test_a_literal_has_no_counts():
    solve = node("solve", {"time": 3.0, "time (inc)": 3.0})
    profile = flatstat.profile(hatchet.GraphFrame.from_literal([node("main", {"time": 1.0, "time (inc)": 4.0}, solve)]))
    assert table(profile, ("count", "total", "self", "mean", "p50")) == {
        ("main", ""): [None, 4, 1, None, None],
        ("solve", ""): [None, 3, 3, None, None],
    }
    assert "unknown_unit" in {notice.code for notice in profile.notices}


def test_a_missing_inclusive_column_is_summed_over_the_tree():
    literal = node("main", {"time": 1.0}, node("a", {"time": 2.0}, node("b", {"time": 4.0})), node("b", {"time": 8.0}))
    profile = flatstat.profile(hatchet.GraphFrame.from_literal([literal]), by="name")
    assert table(profile, ("total", "self")) == {("main",): [15, 1], ("a",): [6, 2], ("b",): [12, 12]}


def test_an_unknown_metric_lists_the_columns():
    graphframe = hatchet.GraphFrame.from_literal([node("main", {"cycles": 7})])
    with pytest.raises(FlatstatError, match=r"default_metric.*cycles"):
        flatstat.profile(graphframe)
    graphframe.default_metric = "cycles"
    assert flatstat.profile(graphframe).rows[0]["total"] == 7


def test_cprofile_counts(tmp_path):
    def leaf():
        pass

    def caller():
        for _ in range(7):
            leaf()

    profiler = cProfile.Profile()
    profiler.runcall(caller)
    profiler.dump_stats(tmp_path / "out.pstats")
    profile = flatstat.profile(hatchet.GraphFrame.from_cprofile(str(tmp_path / "out.pstats")), by="name")
    assert table(profile, ("count", "p50"))["leaf",] == [7, None]


def test_timemory_through_hatchet_counts_the_calls_of_all_threads(shared):
    path = shared / "corpus/timemory/public/hatchet-wall.tree.json"
    through = flatstat.profile(hatchet.GraphFrame.from_timemory(str(path)), include="do-sleep").rows[0]
    assert (through["count"], through["total"]) == (40, pytest.approx(3.008989617))
