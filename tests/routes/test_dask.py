"""The route through a real cluster on loopback."""

import importlib.metadata
import shutil
import sys

import pytest
from distributed import Client, LocalCluster
from routes.checks import assert_rows, cases

import flatstat


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_a_cluster(apart, seed, client):
    for _, options, expected in cases(seed, apart):
        assert_rows(flatstat.profile(apart.files, client=client, **options).rows, expected, options, apart.spans)


@pytest.mark.parametrize("question", ["steps", "stragglers"])
def test_questions_on_a_cluster(samples, client, question):
    here, there = (getattr(flatstat, question)(samples / "training", **where) for where in ({}, {"client": client}))
    assert (there.rows, there.beside_rows(), there.notices) == (here.rows, here.beside_rows(), here.notices)


def test_profile_runs_inside_a_dask_task(samples, client):
    rows = client.submit(lambda path: flatstat.profile(path, jobs=2).rows, samples / "ranks").result()
    assert rows == flatstat.profile(samples / "ranks").rows


def test_scheduler_with_another_version_is_named(samples, client, monkeypatch):
    versions = iter(["0.0.1"])  # the scheduler runs in this process, and asks after the client
    monkeypatch.setattr(importlib.metadata, "version", lambda _: next(versions, "9.9"))
    with pytest.raises(
        flatstat.FlatstatError, match=r"scheduler tcp://.* has flatstat 9\.9, but the client has 0\.0\.1"
    ):
        flatstat.profile(samples / "ranks", client=client)


def test_worker_without_flatstat_is_named(samples, client):
    name = "flatstat._native._core"
    client.run(lambda: sys.modules.update({"hidden": importlib.import_module(name), name: None}))
    try:
        with pytest.raises(flatstat.FlatstatError, match=r"worker tcp://.* cannot import flatstat"):
            flatstat.profile(samples / "ranks", client=client)
    finally:
        client.run(lambda: sys.modules.update({name: sys.modules.pop("hidden")}))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_worker_that_lacks_a_file_fails_the_run_despite_keep_going(samples, client, tmp_path, monkeypatch):
    shutil.copy(samples / "trace.proto", tmp_path / "local.proto")
    monkeypatch.chdir(tmp_path)  # the workers have another working directory
    with pytest.raises(flatstat.FlatstatError, match=r"local\.proto: the Dask worker tcp://"):
        flatstat.profile("/proc/self/cwd/local.proto", samples / "pytorch.json", client=client, keep_going=True)
