"""A real cluster of several processes on loopback."""

import json
import os
import signal
import socket

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from tracing import Trace, assert_same_rows

import flatstat


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 3, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder, durations = tmp_path_factory.mktemp("run"), np.random.default_rng(0).lognormal(12, 1, (40, 200)).astype(int)
    for rank, own in enumerate(durations):
        Trace().calls("f", own.tolist()).save(folder / f"trace-{rank}.proto")
    return folder, durations


def test_the_cluster_gives_the_local_answer(client, ranks, monkeypatch):
    monkeypatch.chdir(ranks[0])  # the workers are elsewhere
    assert_same_rows(
        flatstat.profile(".", client=client, imbalance=True), flatstat.profile(".", jobs=1, imbalance=True)
    )
    assert flatstat.profile(".", client=client, exact=True).rows[0]["p99"] == np.percentile(ranks[1], 99)


def test_an_address_or_a_scheduler_file(client, ranks, run, tmp_path):
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    for scheduler in client.scheduler.address, tmp_path / "scheduler.json":
        rows = json.loads(run(ranks[0], "--scheduler", scheduler, "--format", "json").stdout)["rows"]
        assert rows[0]["total"] == ranks[1].sum()


def test_a_workers_error_names_the_file(client, tmp_path):
    (tmp_path / "bad.json").write_text('{"timemory": {"wall_clock": {"ranks": [')
    with pytest.raises(flatstat.FlatstatError, match=r"bad\.json"):
        flatstat.profile(tmp_path / "bad.json", client=client)


def test_a_worker_killed_midway_changes_nothing(client, ranks, tmp_path):
    class Killer(WorkerPlugin):
        """Kills the first worker that holds three results."""

        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += finish == "memory"
            if self.finished == 3:
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Killer(), name="killer")
    profile = flatstat.profile(ranks[0], client=client, imbalance=True)
    assert (tmp_path / "killed").exists()
    assert_same_rows(profile, flatstat.profile(ranks[0], jobs=1, imbalance=True))


def test_an_absent_scheduler_is_a_clear_error(ranks, monkeypatch):
    monkeypatch.setattr("flatstat._session.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(flatstat.FlatstatError, match="cannot connect"):
            flatstat.profile(ranks[0], scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(flatstat.FlatstatError, match="no such scheduler file"):
        flatstat.profile(ranks[0], scheduler="absent.json")


def test_an_adaptive_cluster_gets_tasks_before_it_has_a_worker(ranks, monkeypatch):
    settings = {"n_workers": 0, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        monkeypatch.setattr("flatstat._session.cluster._WORKER_SECONDS", 0)
        with pytest.raises(flatstat.FlatstatError, match="had no worker"):
            flatstat.profile(ranks[0], client=client)
        monkeypatch.setattr("flatstat._session.cluster._WORKER_SECONDS", 60)
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert flatstat.profile(ranks[0], client=client).rows[0]["total"] == ranks[1].sum()
