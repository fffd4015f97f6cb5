"""flatstat does not fork its caller, and touches only the processes that it started."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tracing import Trace, column

import flatstat
from flatstat._io.cpu_count import count_usable_cores
from flatstat._session.executor import run_jobs

RANK_COUNT = 48  # enough files to be shared among worker processes


@pytest.fixture
def directory(tmp_path):
    for rank in range(RANK_COUNT):
        Trace().calls("f", [rank + 1] * 10).save(tmp_path / f"run/rank{rank}.proto")
    return tmp_path / "run"


def test_concurrent_profiles_finish_without_a_fork(directory, monkeypatch):
    monkeypatch.delattr(os, "fork")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: column("count", directory, jobs=2), range(4), timeout=60))
    assert results == [{"f": 10 * RANK_COUNT}] * 4


def test_profile_runs_in_a_daemonic_process(directory):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(column, ("count", directory), {"jobs": 2}) == {"f": 10 * RANK_COUNT}


def test_failure_leaves_other_child_processes_running(directory):
    (directory / "rank7.proto").write_bytes(b"\x1f\x8b" + bytes(40))
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        with pytest.raises(flatstat.FlatstatError, match="rank7"):
            flatstat.profile(directory, jobs=2)
        assert child.poll() is None
        child.communicate(b"\n")


@pytest.mark.parametrize("use_processes", [False, True])
def test_error_of_a_job_reaches_the_caller(use_processes):
    with pytest.raises(TypeError, match="int"):
        list(run_jobs([callable, int, callable], 2, abs, use_processes))


@pytest.mark.parametrize(
    ("cgroup", "files", "expected"),
    [
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("0::/docker/abc", {"cpu.max": "50000 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_core_count_respects_the_cgroup_quota(monkeypatch, cgroup, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    contents = {"proc/self/cgroup": cgroup} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    assert count_usable_cores(Path()) == expected


def test_output_of_a_start_up_hook_does_not_disturb_workers(run, directory, monkeypatch):
    Path("sitecustomize.py").write_text("print('module loaded', flush=True)")
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    assert f"f,,{10 * RANK_COUNT}," in run(directory, "-j", "2", "--format", "csv").stdout
