import contextlib
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tracing import BEGIN, Trace

COMMAND = str(Path(sys.executable).with_name("flatstat"))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["absent.proto"], 1, "absent.proto: No such file"),
        (["empty"], 1, "empty: empty file"),
        (["notes.txt"], 1, "notes.txt: not a format"),
        (["folder"], 1, "folder: the folder holds no files"),
        (["*.none"], 1, "*.none: no file matches"),
        (["@t"], 1, "t: "),
        (["t", "-o", "absent/out.csv"], 1, "absent/out.csv"),
        (["t", "-o", "out.xyz"], 2, "out.xyz"),
        (["t", "--percentiles", "50,101"], 2, "'101' is not a percentile"),
        (["t", "--percentiles", "nan"], 2, "'nan' is not a percentile"),
        (["t", "--by", "colour"], 2, "--by colour: no such key"),
        (["t", "--include", "("], 2, "not a regular expression"),
        (["t", "--rename", r"a=\9"], 2, "--rename"),
        (["t", "--sort", "p75"], 2, "--sort p75: no such column"),
        (["t", "--start", "5"], 2, "--start 5: give a time"),
        (["t", "--jobs", "0"], 2, "--jobs 0"),
        (["t", "--exact", "--sketch", "tdigest"], 2, "t-digest"),
        (["t", "--nothing"], 2, "--nothing"),
        ([], 2, "no input"),
    ],
)
def test_a_mistake_gets_one_clear_line(run, tmp_path, arguments, status, words):
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("\nThese are notes on the run.\n")
    Trace().call("f", 0, 1).save(tmp_path / "t")
    done = run(*arguments, status=status, cwd=tmp_path)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and words in done.stderr


def test_a_site_can_set_the_percentiles(run_json, samples, monkeypatch):
    def percentiles(*options):
        return [name for name in run_json(samples / "trace.proto", *options)["rows"][0] if name[1].isdigit()]

    monkeypatch.setenv("FLATSTAT_PERCENTILES", "0, 99.9;p100")
    assert percentiles() == ["p0", "p99.9", "p100"]
    assert percentiles("-p", "50") == ["p50"]


def test_strict_fails_only_on_a_loss(run, samples, tmp_path):
    run(samples / "ranks", "--strict", "--top", "1")
    done = run(Trace().call("f", 0, 1).event(BEGIN, 5, "\x1b[2J").save(tmp_path / "\x1b[2J"), "--strict", status=3)
    assert "never ended" in done.stderr and "f " in done.stdout and "\x1b" not in done.stdout + done.stderr


def test_a_trace_without_spans_is_no_error(run_json, tmp_path):
    result = run_json(Trace().thread(1).save(tmp_path / "t"))
    assert (result["rows"], [notice["code"] for notice in result["notices"]]) == ([], ["no_spans"])


@pytest.mark.parametrize(
    "name", ["trace.proto", "fixed.proto.gz", "pytorch.json", "wall_clock.json", "hydro_kernel_trace.csv"]
)
def test_a_pipe_gives_what_the_file_gives(run_json, samples, name):
    for path in "-", "/dev/stdin":
        done = subprocess.run(
            [COMMAND, path, "--format", "json"], input=(samples / name).read_bytes(), capture_output=True, check=True
        )
        assert json.loads(done.stdout)["rows"] == run_json(samples / name)["rows"]


def test_exact_says_that_a_pipe_cannot_be_read_twice(run, samples):
    with (samples / "trace.proto").open("rb") as pipe:
        assert "cannot be read twice" in run("-", "--exact", stdin=pipe, status=1).stderr


def test_head_is_quiet(samples):
    done = subprocess.run(
        f"{COMMAND} trace.proto --by name,time:100us --format csv | head -1",
        shell=True,
        cwd=samples,
        capture_output=True,
        check=True,
    )
    assert done.stdout.startswith(b"name,") and done.stderr == b""


def test_a_full_disk_while_sorting(run, tmp_path):
    (tmp_path / "t").write_bytes(bytes(Trace().calls("f", [1] * 1000)) * 600)
    (tmp_path / "scratch").mkdir()
    done = run(
        tmp_path / "t",
        status=1,
        env={**os.environ, "TMPDIR": str(tmp_path / "scratch")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    assert "set TMPDIR to a folder with room" in done.stderr and not list((tmp_path / "scratch").iterdir())


def heed_ctrl_c():
    """A shell's background job ignores it, and so would the command if the tests ran as one."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_long_read_shows_progress_and_ctrl_c_stops_it(tmp_path):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [COMMAND, "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=environment,
        preexec_fn=heed_ctrl_c,
    ) as child:
        os.close(theirs)
        child.stdin.write(bytes(Trace().calls("f", [1] * 1000)) * 600)
        shown = b""
        while b"reading" not in shown:
            shown += os.read(ours, 4096)
        child.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
        assert (child.wait(30), child.stdout.read()) == (130, b"")
    assert b"Traceback" not in shown and not list(tmp_path.iterdir())


def list_open_files(pid):
    try:
        return [path.readlink() for path in Path(f"/proc/{pid}/fd").iterdir()]
    except FileNotFoundError:  # a descriptor was closed meanwhile
        return []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [("parent", signal.SIGINT, 130), ("parent", signal.SIGKILL, -9), ("worker", signal.SIGKILL, 1)],
)
def test_no_worker_outlives_the_command(tmp_path, victim, number, status):
    content = bytes(Trace().calls("f", [1] * 1000)) * 300
    (tmp_path / "t-0").write_bytes(content)
    for rank in range(1, 200):
        os.link(tmp_path / "t-0", tmp_path / f"t-{rank}")
    with subprocess.Popen(
        [COMMAND, tmp_path, "-j", "5"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c
    ) as child:
        threads = Path(f"/proc/{child.pid}/task")
        while len(workers := [pid for each in threads.glob("*/children") for pid in each.read_text().split()]) < 5:
            assert child.poll() is None
            time.sleep(0.01)
        while not any(path.parent == tmp_path for path in list_open_files(workers[0])):
            assert child.poll() is None
        os.kill(child.pid if victim == "parent" else int(workers[0]), number)
        _, errors = child.communicate(timeout=30)  # returns only when the workers have closed the pipes too
    assert child.returncode == status and b"Traceback" not in errors
    assert (b"a worker process was killed" in errors) == (victim == "worker")


def test_help_is_grouped_and_has_examples(run):
    text = run("--help").stdout
    places = [text.index(part) for part in ("Examples:", "flatstat unpublish", "Which calls:", "Accuracy:")]
    assert places == sorted(places)
    assert text[: places[1]].count("\n") < 24  # on the first screen
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--perc", "--percentiles"),
        ("t --by name,ra", "name,rank"),
        ("sh", "show"),
        ("diff --fail-o", "--fail-on"),
        ("t --format par", "parquet"),
    ],
)
def test_completion_in_bash(tmp_path, words, expected):
    script = f"""eval "$(_FLATSTAT_COMPLETE=bash_source {COMMAND})"
    COMP_WORDS=(flatstat {words}); COMP_CWORD={len(words.split())}
    _flatstat_completion {COMMAND}; echo "${{COMPREPLY[@]}}" """
    assert subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.split() == [expected]


def test_the_main_job_imports_nothing_heavy(samples):
    command = [sys.executable, "-X", "importtime", "-m", "flatstat", samples / "trace.proto"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "numpy" in imported and not imported & {
        "pandas",
        "scipy",
        "rich",
        "jinja2",
        "sqlite3",
        "multiprocessing",
        "socket",
    }


def test_a_report_of_nsight_systems_is_told_how_to_convert(run, tmp_path):
    (tmp_path / "report1.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report \0\1")
    assert "nsys export --type sqlite" in run(tmp_path / "report1.nsys-rep", status=1).stderr


@pytest.mark.parametrize(("percentiles", "is_noted"), [("0.5,0.99", True), ("0.5,50", False), ("0.1", False)])
def test_quantiles_given_as_percentiles_get_a_note(run, samples, percentiles, is_noted):
    assert ("the median is 50" in run(samples / "trace.proto", "-p", percentiles).stderr) == is_noted
