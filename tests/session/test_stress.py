"""Closed streams, a full or missing TMPDIR, and files that change while they are read."""

import os
import resource
import signal
from functools import partial

import numpy as np
import pytest
from profiler_databases import alter, rocpd
from tracing import Trace, column, complete, save_json

import flatstat
from flatstat._io import sort
from flatstat._io.compression import zstd
from flatstat._session.recording import Recording


@pytest.fixture
def trace(tmp_path):
    return save_json(tmp_path / "trace.json", [complete("f", 10 * index, 5) for index in range(100)])


def test_a_closed_standard_input_is_an_error_only_if_it_is_read(run, trace):
    assert "standard input is closed" in run("-", status=1, preexec_fn=partial(os.close, 0)).stderr
    assert "100" in run(trace, preexec_fn=partial(os.close, 0)).stdout


@pytest.mark.parametrize("words", [["FILE"], ["FILE", "--format", "json"], ["diff", "FILE", "FILE"], ["--help"]])
def test_a_closed_standard_output_is_an_error(run, trace, words):
    done = run(*(trace if word == "FILE" else word for word in words), status=1, preexec_fn=partial(os.close, 1))
    assert done.stderr.splitlines()[-1].startswith("flatstat: error: standard output is closed")


def test_a_result_goes_to_a_file_though_all_streams_are_closed(run, trace, tmp_path):
    run(tmp_path, "-o", tmp_path / "out.csv", preexec_fn=partial(os.closerange, 0, 3))
    assert "f," in (tmp_path / "out.csv").read_text()


def test_notices_do_not_stray_into_the_result_when_standard_error_is_closed(run_json, trace):
    assert run_json(trace.parent, preexec_fn=partial(os.close, 2))["rows"][0]["count"] == 100


@pytest.mark.parametrize("keep_going", [False, True])
@pytest.mark.parametrize("keywords", [{"start": "10%"}, {"by": "time:1ms"}, {"exact": True, "sketch_size": 16}])
def test_a_file_that_is_replaced_between_two_passes_is_refused(tmp_path, monkeypatch, keywords, keep_going):
    path, read = Trace().calls("f", range(1000, 90_000, 70)).save(tmp_path / "a.proto"), Recording._read

    def read_and_replace(self, request):
        yield from read(self, request)
        Trace().calls("f", range(1000, 50_000, 70), start=10**9).save(tmp_path / "new").replace(path)

    monkeypatch.setattr(Recording, "_read", read_and_replace)
    with pytest.raises(flatstat.FlatstatError, match=r"a\.proto: changed while it was being read"):
        flatstat.profile(path, keep_going=keep_going, **keywords)


def test_a_missing_tmpdir_is_refused_once_it_is_needed(trace, tmp_path, monkeypatch):
    small = save_json(tmp_path / "small.json", [complete("f", 0, 1)])
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    monkeypatch.setattr(sort, "RUN_BYTES", 100)
    assert column("count", small) == {"f": 1}
    with pytest.raises(flatstat.FlatstatError, match=r"^a temporary file .*absent, which does not exist"):
        flatstat.profile(small, trace, keep_going=True)


def with_little_room():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


def test_a_full_tmpdir_ends_the_sort_despite_keep_going(run, trace, tmp_path):
    event = '{"ph":"X","name":"f","pid":1,"tid":1,"ts":%d,"dur":1}'
    (tmp_path / "large.json").write_text(f"[{','.join(event % index for index in range(700_000))}]")
    done = run(tmp_path, "--keep-going", status=1, preexec_fn=with_little_room)
    assert "to sort the events" in done.stderr and "unreadable" not in done.stderr


def test_a_full_tmpdir_ends_the_keeping_of_a_pipe_despite_keep_going(run, trace, tmp_path):
    events = [complete("f", time, 5) for time in np.random.default_rng(0).integers(0, 10**12, 5000).tolist()]
    text = save_json(tmp_path / "piped.json", events).read_text()
    done = run("-", trace, "--start", "10%", "--keep-going", status=1, input=text, preexec_fn=with_little_room)
    assert "to keep standard input" in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_full_tmpdir_ends_a_database_despite_keep_going(run, trace, tmp_path):
    """A table without a key is copied to a temporary file."""
    script = """
    CREATE TABLE loose AS SELECT * FROM rocpd_string_a1; DROP VIEW rocpd_string; DROP TABLE rocpd_string_a1;
    ALTER TABLE loose RENAME TO rocpd_string_a1;
    WITH RECURSIVE n(id) AS (SELECT 100 UNION ALL SELECT id + 1 FROM n WHERE id < 9000)
    INSERT INTO rocpd_string_a1 SELECT id, hex(randomblob(500)), 'a1' FROM n"""
    alter(rocpd(tmp_path / "1_results.db"), script)
    done = run(tmp_path, "--keep-going", status=1, preexec_fn=with_little_room)
    assert "set TMPDIR to a folder with room" in done.stderr and "unreadable" not in done.stderr


def test_zstd_with_a_large_window(trace, tmp_path):
    packer = zstd().ZstdCompressor(options={zstd().CompressionParameter.window_log: 31})
    packed = packer.compress(trace.read_bytes()) + packer.flush()
    (tmp_path / "long.json.zst").write_bytes(packed)
    assert column("count", tmp_path / "long.json.zst") == {"f": 100}
    (tmp_path / "longer.json.zst").write_bytes(packed[:5] + b"\xf8" + packed[6:])  # this byte states the window
    with pytest.raises(flatstat.FlatstatError, match="window needs too much memory"):
        flatstat.profile(tmp_path / "longer.json.zst")
