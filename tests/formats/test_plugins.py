"""Installs plug-ins as pip does: a module and a dist-info folder on the path of a real command."""

import gzip
import os
import re
from pathlib import Path

import pytest

MANUAL = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/plugins.md").read_text(), re.S)[1]
FULL = """
from flatstat.plugin import Calls, Format

def read(file):
    rank = int(file.stream.readline().split()[1])
    file.skipped(2, "damaged lines")
    yield Calls(name="gemm", start=[50], end=[80], kind="kernel", device=3, rank=rank, correlation=[9],
                arguments={"size": ["large"]})
    yield Calls(name=["launch", "epoch"], start=[10, 0], end=[15, 20], kind=["api", "range"], rank=rank,
                correlation=[9, -1], is_step=[False, True])

FORMAT = Format("Full", lambda head: head.startswith(b"FULL"), read)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        site = tmp_path / "site"
        (info := site / f"{name}-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[flatstat.formats]\n{name} = {name}:FORMAT\n")
        (site / f"{name}.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    return install


def test_the_manuals_plugin_works_beside_a_broken_one(install, tmp_path, run_json):
    install("ticks", MANUAL)
    install("broken", "import no_such_module")
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(b"TICKS\n1,inner,10,15\n1,outer,0,20\n2,inner,10,17\n"))
    assert {row["name"]: row["self"] for row in run_json(path)["rows"]} == {"outer": 15, "inner": 12}


def test_every_field_of_calls_is_read_in_parallel(install, tmp_path, run_json):
    install("full", FULL)
    for rank in (5, 7):  # large enough to be worth a worker
        (tmp_path / f"{rank}.full").write_bytes(b"FULL %d\n" % rank + bytes(5 << 20))
    keys = ("rank", "device", "step", "path", "arg:size")
    result = run_json(tmp_path / "*.full", "-j", "2", "--kind", "kernel", "--by", ",".join(keys))
    rows = {(*(row[key] for key in keys), row["total"]) for row in result["rows"]}
    assert rows == {(rank, "3", "epoch", "epoch;launch;gemm", "large", 30) for rank in (5, 7)}
    assert any("the plug-in full skipped 4 damaged lines" in notice["message"] for notice in result["notices"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("from flatstat.plugin", "from no_such_module", "ModuleNotFoundError"),
        ("rank = int(", "rank = 1 / 0 + int(", "ZeroDivisionError"),
        ("start=[50]", "start=[50.5]", "start must be whole numbers"),
        ("end=[15, 20]", "end=[15]", "end has the shape"),
    ],
)
def test_a_plugin_that_fails_is_named(install, tmp_path, run, old, new, cause):
    install("full", FULL.replace(old, new))
    (tmp_path / "a.full").write_bytes(b"FULL 0\n")
    assert re.search(
        rf"a\.full: the plug-in full \(full:FORMAT\) failed: .*{cause}", run(tmp_path / "a.full", status=1).stderr
    )


def test_a_known_file_loads_no_plugin_and_no_other_format(install, samples, run):
    install("full", FULL)
    imported = run(samples / "trace.proto", env={**os.environ, "PYTHONVERBOSE": "1"}).stderr
    assert "import 'flatstat._formats.perfetto'" in imported
    assert not re.search(
        r"import '(full|flatstat\._formats\.(plugins|xplane|otf2|rocprofv3_json|ascend_csv))'", imported
    )
