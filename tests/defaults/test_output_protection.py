"""No output replaces an input or a recording."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from tracing import complete, save_json

import flatstat


@pytest.fixture
def traces():
    Path("run").mkdir()
    return [save_json(Path(f"run/rank{rank}.json"), [complete("f", rank, 5)]) for rank in range(2)]


@pytest.mark.parametrize(
    "arguments",
    [
        "-o run/rank0.json run/rank1.json",
        "run -o run/rank0.json",
        "diff run/rank1.json run -o run/rank0.json",
        "calls run/rank1.json -o run/rank0.json",
        "report run -o run/rank0.json",
        "keys run -o run/rank0.json",
        "show run --name f -o run/rank0.json",
        "@inputs.txt -o inputs.txt",
        "run/rank1.json -o link.json",
    ],
)
def test_command_keeps_inputs_and_recordings(run, traces, arguments):
    Path("inputs.txt").write_text("run\n")
    Path("link.json").symlink_to(traces[0])
    before = {path: path.read_bytes() for path in (*traces, Path("inputs.txt"))}
    status = 2 if arguments.startswith(("run ", "report", "keys", "show", "@")) else 1
    assert "cannot write" in run(*arguments.split(), status=status).stderr
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("name", ["trace.proto", "wall_clock.json", "hydro_kernel_trace.csv", "analysis.db"])
@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_write_keeps_a_recording_of_any_format(samples, traces, name, encode):
    Path("output.csv").write_bytes(content := encode((samples / name).read_bytes()))
    with pytest.raises(flatstat.FlatstatError, match="cannot write"):
        flatstat.profile(traces).write("output.csv")
    assert Path("output.csv").read_bytes() == content


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.db", "a.html", "a.flatstat", "a.speedscope.json"])
def test_earlier_output_is_replaced(traces, name):
    flatstat.profile(traces[0], by="path").write(name)
    earlier = Path(name).read_bytes()
    flatstat.profile(traces, by="path").write(name)
    assert Path(name).read_bytes() != earlier


def test_database_with_live_write_ahead_log_is_kept(traces):
    flatstat.profile(traces).write("out.db")
    with closing(sqlite3.connect("out.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes AS SELECT 7")
        with pytest.raises(flatstat.FlatstatError, match=r"out\.db-wal"):
            flatstat.profile(traces[0]).write("out.db")
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_empty_profile_keeps_stored_results(run, samples):
    shutil.copy(samples / "analysis.db", "analysis.db")
    for output in ("--link", "analysis.db", "--write-db"), ("-o", "saved.flatstat"):
        run(samples / "trace.proto", *output)
        before = {path: path.read_bytes() for path in Path().iterdir()}
        assert "no rows" in run(samples / "trace.proto", "--include", "absent", *output, status=1).stderr
        assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_unreadable_input_is_kept(run, traces):
    traces[1].write_bytes(bytes(600))
    run("run", "--keep-going", "-o", traces[1], status=2)
    assert traces[1].read_bytes() == bytes(600)
