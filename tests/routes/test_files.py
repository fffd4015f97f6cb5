"""The direct routes: one file, many files, worker processes and the command."""

import resource

import pytest
from routes.checks import assert_rows, cases

import flatstat


@pytest.fixture
def forking(monkeypatch):
    """Makes files of any size worth a worker process. Nothing else in this folder names anything private."""
    monkeypatch.setattr("flatstat._session.session._MIN_PARALLEL_BYTES", 0)


def test_one_file(joined, seed):
    for _, options, expected in cases(seed, joined):
        assert_rows(flatstat.profile(joined.files, **options).rows, expected, options, joined.spans)


def test_many_files_in_any_order(apart, seed):
    for chance, options, expected in cases(seed, apart):
        files = chance.sample(apart.files, len(apart.files))
        assert_rows(flatstat.profile(files, jobs=1, **options).rows, expected, options, apart.spans)


def test_worker_processes(apart, seed, forking):
    for _, options, expected in cases(seed, apart):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert_rows(flatstat.profile(apart.files, jobs=2, **options).rows, expected, options, apart.spans)
        assert resource.getrusage(resource.RUSAGE_CHILDREN) != before, "No worker process ran."


@pytest.mark.parametrize("format_name", ["perfetto", "rocpd", "timemory"])
def test_the_command(apart, seed, run_json):
    for _, options, expected in cases(seed, apart, count=1):
        rows = run_json(apart.files[0].parent, *as_arguments(options))["rows"]
        assert_rows(rows, expected, options, apart.spans)


def as_arguments(options):
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name == "rename":
            yield from (f"{flag}={pattern}={text}" for pattern, text in value.items())
        elif name in ("include", "exclude"):
            yield from (f"{flag}={pattern}" for pattern in value)
        elif isinstance(value, list):
            yield f"{flag}={','.join(map(str, value))}"
        else:
            yield flag if value is True else f"{flag}={value}"
