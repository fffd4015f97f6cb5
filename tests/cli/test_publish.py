"""publish and unpublish, against a real mongod that these tests start on loopback."""

import contextlib
import json
import os
import pty
import select
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from analysis_databases import traced

from flatstat._integrations.mongo import server
from flatstat._model.errors import FlatstatError

pymongo = pytest.importorskip("pymongo")

PASSWORD = "s3cret/p@ss:word"
VARIABLE = "FLATSTAT_MONGO_PASSWORD"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    program = os.environ.get("FLATSTAT_TEST_MONGOD") or shutil.which("mongod")
    if not program:
        pytest.skip("no mongod on PATH or in FLATSTAT_TEST_MONGOD")
    port = free_port()
    options = ["--auth", "--bind_ip", "127.0.0.1", "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"]
    command = [program, *options, "--port", str(port), "--dbpath", tmp_path_factory.mktemp("mongod")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            with pymongo.MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=60_000) as first:
                first.admin.command("createUser", "root", pwd="root", roles=["root"])
            with pymongo.MongoClient("127.0.0.1", port, username="root", password="root") as client:
                yield client
        finally:
            server.kill()


class Site:
    """A workload of its own, and a user who has only the roles that the manual asks for."""

    def __init__(self, admin, folder):
        self.user = "t" + uuid.uuid4().hex[:10]
        self.name = f"rocprofiler-compute_{self.user}_my_app_MI300X"
        self.database, self.registry = admin[self.name], admin.workload_names.names
        roles = [{"role": "readWrite", "db": name} for name in (self.name, "workload_names")]
        admin.admin.command("createUser", self.user, pwd=PASSWORD, roles=roles)
        (folder / "sysinfo.csv").write_text('workload_name,command,gpu_model\nmy_app,"./app 1,2",MI300X\n')
        self.uri = f"mongodb://{self.user}@127.0.0.1:{admin.address[1]}"
        self.options = ["--uri", self.uri, "--team", self.user, "--workload-dir", folder]

    def publish(self, profile):
        with server.connect(self.uri, PASSWORD, self.name) as target:
            target.publish(profile)

    def contents(self):
        names = self.database.list_collection_names()
        return {name: list(self.database[name].find({}, {"_id": False})) for name in names}

    def registrations(self):
        return self.registry.count_documents({"name": self.name})


@pytest.fixture
def site(admin, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, PASSWORD)
    return Site(admin, tmp_path)


def test_publishing_twice_leaves_one_copy_and_unpublish_none(run, run_json, samples, site):
    arguments = [samples / "trace.proto", "--link", samples / "analysis.db", "--percentiles", "50,99.9"]
    run("publish", samples / "pytorch.json", *site.options)
    done = run("publish", *arguments, *site.options)
    rows = run_json(*arguments)["rows"]
    assert done.stdout == f"published {len(rows)} rows to {site.name}.flatstat_profile\n"
    expected = [
        {"index": index, "flatstat_format": 1} | {name.replace(".", "_"): value for name, value in row.items()}
        for index, row in enumerate(rows)
    ]
    assert (site.contents(), site.registrations()) == ({"flatstat_profile": expected}, 1)
    assert run("unpublish", *site.options).stdout == f"removed {len(rows)} rows from {site.name}\n"
    assert (site.contents(), site.registrations()) == ({}, 0)
    assert "nothing was published" in run("unpublish", "--uri", site.uri, "--database", site.name).stdout


@pytest.mark.parametrize("registered_first", [True, False])
def test_imported_counters_and_their_registration_are_kept(run, site, registered_first):
    if registered_first:
        site.registry.insert_one({"name": site.name})
    site.publish(traced("k"))
    site.database.pmc_perf.insert_one({"index": 0})
    run("unpublish", *site.options)
    assert (site.contents(), site.registrations()) == ({"pmc_perf": [{"index": 0}]}, 1)


def test_format_1_is_removed_but_not_what_others_added(run, samples, site):
    documents = json.loads((Path(__file__).parents[1] / "fixtures/mongodb_v1.json").read_text())
    site.publish(traced("$k", "<b>"))
    assert site.contents() == {"flatstat_profile": documents}
    site.database.flatstat_profile.insert_one({"note": "mine"})
    assert "did not write" in run("publish", samples / "trace.proto", *site.options, status=1).stderr
    assert "removed 2 rows" in run("unpublish", *site.options).stdout
    assert site.contents() == {"flatstat_profile": [{"note": "mine"}]}


def test_a_failure_leaves_the_earlier_copy_whole(site):
    site.publish(traced("earlier"))
    before = site.contents()
    too_large = traced(*(f"k{n}" * 2**20 for n in range(30)), "x" * 2**25)  # after several batches have been stored
    for profile, message in ((too_large, "too large"), (traced(), "no rows")):
        with pytest.raises(FlatstatError, match=message):
            site.publish(profile)
        assert site.contents() == before


def test_ctrl_c_leaves_nothing_and_the_remains_of_a_kill_are_removed(site, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pymongo.collection.Collection, "rename", interrupt)
        site.publish(traced("k"))
    assert (site.contents(), site.registrations()) == ({}, 0)
    site.database["flatstat_staging_" + "0" * 32].insert_one({"index": 0})
    site.publish(traced("caf\udce9", total=2**70))
    assert [(row["name"], row["total"]) for rows in site.contents().values() for row in rows] == [
        ("caf\\udce9", 2.0**70)
    ]


def test_refusals_name_the_cause_before_any_input_is_read(run, site, monkeypatch):
    denied = run("publish", "missing.proto", "--uri", site.uri, "--database", "other", status=1)
    assert "the role readWrite on other and workload_names" in denied.stderr
    for password, cause in (("wrong-Passw0rd", "password is wrong"), ("bell-\a-Passw0rd", "does not allow")):
        monkeypatch.setenv(VARIABLE, password)
        done = run("publish", "missing.proto", *site.options, status=1)
        assert cause in done.stderr
        assert "Passw0rd" not in done.stderr + done.stdout
    monkeypatch.delenv(VARIABLE)
    assert f"set {VARIABLE}" in run("unpublish", *site.options, status=2).stderr


def test_the_prompt_does_not_echo(site, monkeypatch):
    monkeypatch.delenv(VARIABLE)
    ours, theirs = pty.openpty()
    command = [Path(sys.executable).with_name("flatstat"), "unpublish", *site.options]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        os.close(theirs)
        shown, typed = b"", False
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while select.select([ours], [], [], 60)[0] and (text := os.read(ours, 4096)):
                shown += text
                if not typed and shown.endswith(b"password: "):
                    typed = os.write(ours, PASSWORD.encode() + b"\n")
        os.close(ours)
    assert process.returncode == 0
    assert b"nothing was published" in shown
    assert PASSWORD.encode() not in shown


def test_an_unreachable_server_fails_in_one_line(run, monkeypatch):
    monkeypatch.setenv(VARIABLE, PASSWORD)
    port = free_port()
    uri = f"mongodb://perf@127.0.0.1:{port}/?tlsCertificateKeyFilePassword=s3cret&tls=true"
    (line,) = run("unpublish", "--uri", uri, "--database", "w", status=1).stderr.splitlines()
    assert f"MongoDB at 127.0.0.1:{port}: cannot be reached" in line
    assert "s3cret" not in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--uri", "mongodb://perf:s3cret@{}"], "take the password out"),
        (["--uri=mongodb://perf:a/s3cret@{}"], "take the password out"),
        (["--uri", "mongodb://{}", "mongodb://perf:s3cret@{}"], "take the password out"),
        (["--uri", "perf:s3cret@{}"], "must start with mongodb://"),
        (["--uri", "mongodb://{}/?password=s3cret&w"], "--uri has an error"),
        (["--uri", "mongodb://{}/?tls=s3cret"], "--uri has an error"),
    ],
)
def test_a_bad_uri_is_never_repeated(run, arguments, message):
    closed = f"127.0.0.1:{free_port()}"
    done = run("unpublish", "--database", "w", *(argument.format(closed) for argument in arguments), status=2)
    assert message in done.stderr
    assert "s3cret" not in done.stderr + done.stdout


@pytest.mark.parametrize("name", ["admin", "local", "Config"])
def test_the_servers_own_databases_are_refused(run, name):
    uri = f"mongodb://127.0.0.1:{free_port()}"
    assert "is reserved" in run("unpublish", "--uri", uri, "--database", name, status=2).stderr
