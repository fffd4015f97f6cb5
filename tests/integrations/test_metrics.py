import pytest
from analysis_databases import SOL, Kernel, Workload, build, traced

from flatstat._integrations.analysis_db.join import check, link
from flatstat._model.errors import UsageError

METRICS = {
    ("2.1.16", SOL, "IPC"): {"Avg": 0.5, "Peak": 5.0, "Pct of Peak": 10.0},
    ("11.2.0", "Pipeline", "IPC"): {"Avg": 0.5, "Max": 0.75},
    ("2.1.22", SOL, "L2 Cache Hit Rate"): {"Avg": 60.0},
    ("18.1.0", "Per Channel", "L2 Cache Hit Rate"): {"Avg": 55.0},
    ("2.1.19", SOL, "Conflicts/Access"): {"Avg": float("inf")},
    ("18.4.0", "Per Channel", "0"): {"L2 Read": 1.0, "Stall (Infinity Fabric™)": 2.0},
    ("9.9.9", "Odd", "it's: 100%"): {"Count": 3.0},
}


@pytest.fixture(scope="module", params=["1.0.0", "1.1.0", "1.2.0", "3.0.0"])
def path(request, tmp_path_factory):
    """With one kernel, even the workload-wide values of 1.0.0 are that kernel's."""
    return build(tmp_path_factory.mktemp("metrics") / "a.db", [Workload([Kernel("k", metrics=METRICS)])], request.param)


def test_a_metric_by_id_name_table_or_heading(path):
    expected = {
        "2.1.16": 0.5,
        "ipc": 0.5,
        "IPC:pct of peak": 10,
        "IPC:Max": 0.75,
        "Per Channel/L2 Cache Hit Rate": 55,
        "Conflicts/Access": None,
        "18.4.0:Stall (Infinity Fabric™)": 2,
        "it's: 100%": 3,
    }
    profile = link(traced("k"), path, (), (*expected, "ipc"))
    assert [(name, profile.rows[0][name]) for name in profile.columns if name.startswith("db:")] == [
        (f"db:{text}", value) for text, value in expected.items()
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("L2 Cache Hit Rate", r"differ: 2\.1\.22 \(System Speed-of-Light\), 18\.1\.0 \(Per Channel\)"),
        ("L2 Hit Rate", r"unknown \(did you mean 'L2 Cache Hit Rate'\?\); see flatstat metrics"),
        ("18.4.0", "one of the headings L2 Read, Stall"),
        ("2.1.16:Q3", "one of the headings Avg, Pct of Peak, Peak"),
    ],
)
def test_what_is_unclear_is_refused_before_the_read(path, text, message):
    with pytest.raises(UsageError, match=message):
        check(path, (), (text,))


def test_ids_that_differ_between_architectures(tmp_path):
    new = Workload([Kernel("a", metrics={("2.1.9", SOL, "IPC"): {"Avg": 1.0}, ("2.1.2", SOL, "F8"): {"Avg": 8.0}})])
    old = Workload([Kernel("b", metrics={("2.1.2", SOL, "IPC"): {"Avg": 2.0}})], model="MI200")
    path = build(tmp_path / "a.db", [new, old])
    rows = link(traced("a", "b"), path, (), ("IPC", "F8")).rows
    assert [(row["db:IPC"], row["db:F8"]) for row in rows] == [(1, 8), (2, None)]
    assert link(traced("b"), path, ("MI200",), ("2.1.2",)).rows[0]["db:2.1.2"] == 2
    with pytest.raises(UsageError, match="F8 in app/MI300X; IPC in app/MI200"):
        check(path, (), ("2.1.2",))
