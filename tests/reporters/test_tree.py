"""Call trees: the model, the terminal and hatchet."""

import json
import re

import numpy as np
import pytest
from made_trees import SELF, tree_trace
from tracing import complete, save_json

import flatstat
from flatstat._model.tree import call_trees
from flatstat._reporters.terminal import screen
from flatstat._reporters.terminal.tree import render

MIRROR = complete("main", 1000, 1700, tid=7, cat="gpu_user_annotation")


@pytest.fixture
def trace(tmp_path):
    return tree_trace(tmp_path / "trace.json")


def nodes(profile):
    (tree,) = call_trees(profile)
    return {tuple(each.name for each in node.lineage()): node for node in tree.nodes()}


def line_of(text, name):
    return next(line for line in text.splitlines() if re.search(rf"(^|\W){re.escape(name)} ", line)).split()


def test_each_path_is_a_node_even_if_its_text_is_that_of_another(trace):
    found = nodes(flatstat.profile(trace, by="path"))
    assert {path: node.own / 1000 for path, node in found.items()} == SELF
    assert (found["main",].host, found["main",].device) == (1_000_000, 1_000_000)
    assert [child.name for child in found["main",].children[:2]] == ["op", "a"]


def test_a_name_that_cannot_be_read_beside_the_numbers_has_a_line_of_its_own(tmp_path):
    name = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
    events = [complete("main", 0, 100), complete(name, 10, 50), complete("read", 20, 5), complete("last", 70, 9)]
    profile = flatstat.profile(save_json(tmp_path / "trace.json", events), by="path")
    _, own, numbers, child, _ = render(profile, 80, False).splitlines()[-7:-2]
    assert (own, numbers.split()[:4], child.split()[:2]) == (f"├─{name}", ["│", "│", "1", "50.0us"], ["│", "└─read"])


def test_calls_that_were_not_selected_still_lead_to_those_that_were(trace):
    found = nodes(flatstat.profile(trace, by="path", kind="kernel"))
    assert [(path[-1], bool(node.row), node.device) for path, node in found.items()] == [
        (name, name == "gemm", 1_000_000) for name in ("main", "op", "cudaLaunchKernel", "gemm")
    ]


def test_other_keys_are_groups_above_or_below(trace):
    found = nodes(flatstat.profile(trace, by="path,rank,arg:size", kind="kernel"))
    above = ("rank=0", "main", "op", "cudaLaunchKernel", "gemm")
    assert {path: node.own for path, node in found.items() if node.row} == {
        (*above, "size=1"): 300_000,
        (*above, "size=2"): 700_000,
    }


def test_a_mirrored_range_does_not_join_its_range_in_a_tree(tmp_path, run):
    trace = tree_trace(tmp_path / "trace.json", MIRROR)
    profile = flatstat.profile(trace, by="path")
    assert next(row["count"] for row in profile.rows if row["path"] == "main") == 2
    found = nodes(profile.for_people())
    assert (found["main",].row["total"], found["[overlay]", "main"].row["total"]) == (1_000_000, 1_700_000)
    assert "mixed_sides" not in {notice.code for notice in profile.for_people().notices}
    done = run(trace, "--by", "path", env={"COLUMNS": "120"})
    assert done.stdout == repr(profile)
    assert "mix" not in done.stderr


def test_the_terminal_has_percentiles_at_each_node_and_kernels_under_launches(trace):
    text = render(flatstat.profile(trace, by="path", percentiles=50), 100, False)
    assert line_of(text, "op")[:6] == ["├─op", "2", "300us", "260us", "1.00ms", "150us"]
    assert re.search(r"│ └─cudaLaunchKernel .*\n│   └─» gemm +2 +1.00ms .* 500us", text)
    assert "two\\nlines" in text


def test_a_large_tree_is_cut_to_where_the_time_goes(tmp_path):
    chain = [complete(f"frame{level}", level, 100_000 - 2 * level, cat="python_function") for level in range(60)]
    launch = complete("cudaLaunchKernel", 200, 99_000, cat="cuda_runtime", args={"correlation": 1})
    kernel = complete("gemm", 300, 50, tid=7, cat="kernel", args={"correlation": 1})
    small = [complete(f"small{number}", 200_000 + 2 * number, 1) for number in range(200)]
    profile = flatstat.profile(save_json(tmp_path / "t.json", [*chain, launch, kernel, *small]), by="path")
    text = render(profile, 80, False)
    assert all(part in text for part in ("frame0", "… frame59", "cudaLaunchKernel", "» gemm", "of 262 rows left out"))
    assert "frame30" not in text
    assert len(text.splitlines()) < 45
    assert len(re.findall(r"^.*\d(?:us|ms)$", render(profile, 80, False, all_rows=True), re.M)) == 262


@pytest.mark.parametrize("width", [40, 61, 80, 120])
def test_any_tree_fits_the_width(tmp_path, width):
    random = np.random.default_rng(width)
    names = ["f", "宽" * 40, "void ns::kernel<float, 3>(int*)", "x" * 200]
    events = [complete(names[random.integers(4)], level, 1000 - 2 * level) for level in range(120)]
    profile = flatstat.profile(save_json(tmp_path / "t.json", events), by="path", percentiles="1,10,50,90,99,99.9")
    for all_rows in False, True:
        text = render(profile, width, False, all_rows)
        assert max(map(screen.length, text.splitlines())) <= width
        assert "p99.9" in text


def hatchet_paths(graphframe, column):
    values = graphframe.dataframe[column]
    return {tuple(each.frame["name"] for each in node.path()): values[node] for node in graphframe.graph.traverse()}


def test_hatchet_gets_a_real_graph(trace, run):
    hatchet = pytest.importorskip("hatchet")
    written = hatchet.GraphFrame.from_literal(json.loads(run(trace, "--by", "path", "--format", "hatchet").stdout))
    for graphframe in written, flatstat.profile(trace, by="path").to_graphframe():
        assert len(graphframe.graph.roots) == 1
        assert hatchet_paths(graphframe, "time") == {path: 1000 * own for path, own in SELF.items()}
        assert hatchet_paths(graphframe, "p50")["main", "op"] == 150_000
        assert hatchet_paths(graphframe, "device time (inc)")["main", "op"] == 1_000_000


@pytest.mark.parametrize("keywords", [{"by": "path"}, {"by": "path,rank,arg:size", "kind": "kernel"}])
def test_a_graph_can_be_read_again(trace, keywords):
    pytest.importorskip("hatchet")
    again = flatstat.profile(flatstat.profile(trace, **keywords).to_graphframe(), by="path")
    expected = flatstat.profile(trace, **{**keywords, "by": "path"})
    assert {path: node.own for path, node in nodes(again).items()} == {
        path: node.own for path, node in nodes(expected).items()
    }


def test_the_tree_of_timemory_comes_through_whole(shared):
    hatchet = pytest.importorskip("hatchet")
    path = shared / "corpus/timemory/generated/serial/wall_clock.json"
    own = hatchet_paths(flatstat.profile(path, by="path").to_graphframe(), "time (inc)")
    theirs = hatchet_paths(hatchet.GraphFrame.from_timemory(str(path)), "sum.wall_clock (inc)")
    assert sorted(map(len, own)) == sorted(map(len, theirs))
    assert sorted(own.values()) == pytest.approx(sorted(1e9 * value for value in theirs.values()), abs=1)
