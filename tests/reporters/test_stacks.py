"""The formats of flame graphs, read by their consumers."""

import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from google.protobuf import empty_pb2, unknown_fields
from made_trees import SELF, tree_trace

import flatstat

FRAMES = {tuple(name.replace("\n", "\\n") for name in path): 1000 * own for path, own in SELF.items()}
FILES = {"folded": "out.folded", "pprof": "out.pb.gz", "speedscope": "out.speedscope.json"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stacks")
    profile = flatstat.profile(tree_trace(folder / "trace.json"), by="path")
    for name in FILES.values():
        profile.write(folder / name)
    return folder


@pytest.fixture
def speedscope():
    """The folder of the npm package."""
    if not (package := os.environ.get("FLATSTAT_TEST_SPEEDSCOPE")):
        pytest.skip("FLATSTAT_TEST_SPEEDSCOPE does not name the npm package speedscope")
    return Path(package) / "dist/release"


def test_folded_stacks_keep_each_name_one_frame(folder, run):
    text = run(folder / "trace.json", "--format", "folded").stdout
    assert text == (folder / "out.folded").read_text()
    spelling = {"a;b": r"a\x3bb", "step 12": "step_12", "# <b>x</b>": r"\x23 <b>x</b>"}
    stacks = (line.rpartition(" ") for line in text.splitlines())
    assert {tuple(stack.split(";")): int(weight) for stack, _, weight in stacks} == {
        tuple(spelling.get(name, name) for name in path): weight for path, weight in FRAMES.items()
    }


def test_times_are_nanoseconds_whatever_the_unit(folder, tmp_path):
    flatstat.profile(folder / "trace.json", by="path", unit="ms").write(tmp_path / "out.folded")
    assert (tmp_path / "out.folded").read_text() == (folder / "out.folded").read_text()


def test_speedscope_has_all_work_and_each_side(folder):
    document = json.loads((folder / "out.speedscope.json").read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    whole, host, device = (
        {tuple(names[i] for i in stack): weight for stack, weight in zip(each["samples"], each["weights"], strict=True)}
        for each in document["profiles"]
    )
    assert whole == host | device == FRAMES
    assert [path[-1] for path in device] == ["gemm"]


def test_the_schema_of_speedscope_accepts_it(folder, speedscope):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads((speedscope / "file-format-schema.json").read_text())
    jsonschema.validate(json.loads((folder / "out.speedscope.json").read_text()), schema)


@pytest.mark.slow
@pytest.mark.parametrize("format", FILES)
def test_speedscope_shows_each_format(folder, speedscope, browser, format):
    page = browser.new_page()
    page.goto((speedscope / "index.html").as_uri())
    page.set_input_files("#file", folder / FILES[format])
    page.get_by_text("Sandwich").click()
    page.wait_for_selector("text=gemm")
    cells = [row.split("\t") for row in page.locator("tr").all_inner_texts()]
    shares = {row[2].strip(): re.search(r"\((.*)%\)", row[1])[1] for row in cells if len(row) == 3 and "%" in row[1]}
    page.close()
    assert len(shares) == len(FRAMES)
    assert [shares[name] for name in ("gemm", "main", "op", "two\\nlines")] == ["50", "25", "13", "1.0"]


def fields(data):
    """A message by the numbers of its fields, as the protobuf library parses it."""
    found = {}
    for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data)):
        found.setdefault(field.field_number, []).append(field.data)
    return found


def test_pprof_is_a_protobuf_with_a_function_for_each_name(folder):
    profile = fields(gzip.decompress((folder / "out.pb.gz").read_bytes()))
    strings = [each.decode() for each in profile[6]]
    assert [strings[fields(each)[1][0]] for each in profile[1]] == ["calls", "self", "host", "device"]
    names = {fields(each)[1][0]: strings[fields(each)[2][0]] for each in profile[5]}
    assert {tuple(names[key] for key in reversed(fields(each)[1][0])) for each in profile[2]} == FRAMES.keys()


@pytest.mark.parametrize(("sample", "wanted"), [("self", ".*"), ("device", "gemm"), ("host", "(?!gemm).*")])
def test_pprof_reads_it(folder, sample, wanted):
    if not (pprof := os.environ.get("FLATSTAT_TEST_PPROF") or shutil.which("pprof")):
        pytest.skip("no pprof on PATH")
    command = [pprof, "-traces", "-unit=ns", f"-sample_index={sample}", folder / "out.pb.gz"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    found = {}
    for block in re.split(r"-+\+-+\n", done.stdout)[1:-1]:
        weight, frames = block.split(maxsplit=1)
        if weight != "0":
            found[tuple(line.strip() for line in reversed(frames.splitlines()))] = int(weight.removesuffix("ns"))
    assert found == {path: weight for path, weight in FRAMES.items() if re.fullmatch(wanted, path[-1])}
    assert not done.stderr


@pytest.mark.parametrize("format", FILES)
def test_what_has_no_stacks_is_refused(folder, tmp_path, run, format):
    with pytest.raises(flatstat.UsageError, match="by='path'"):
        flatstat.profile(folder / "trace.json").write(tmp_path / FILES[format])
    done = run(folder / "trace.json", "--kind", "counter", "-o", tmp_path / FILES[format], status=2)
    assert "counters do not have" in done.stderr
    assert not list(tmp_path.iterdir())


def test_only_the_components_of_timemory_that_add_up_are_drawn(shared, run, tmp_path):
    folder = shared / "corpus/timemory/generated/serial"
    flatstat.profile(folder, by="path").write(tmp_path / "out.speedscope.json")
    totals = {
        each["name"]: each["endValue"]
        for each in json.loads((tmp_path / "out.speedscope.json").read_text())["profiles"]
    }
    assert totals["wall_clock"] == pytest.approx(18_385_302, abs=5)
    assert not any("cpu_util" in name for name in totals)
    assert "one quantity" in run(folder, "--format", "folded", status=2).stderr
    assert "does not tell" in run(folder / "cpu_util.json", "--format", "pprof", status=2).stderr
