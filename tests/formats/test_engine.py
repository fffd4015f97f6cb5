"""Tests that run the trace processor need TRACE_PROCESSOR, so that nothing is ever downloaded."""

import json
import os
import signal

import pytest
import tracing
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from perfetto.trace_processor.platform import PlatformDelegate
from profiler_databases import notices, table

import flatstat
from flatstat._formats import engine
from flatstat._model.errors import FlatstatError

needs_engine = pytest.mark.skipif(not os.environ.get("TRACE_PROCESSOR"), reason="TRACE_PROCESSOR is not set")


@needs_engine
def test_ftrace_slices_nest_and_an_unfinished_one_is_counted(tmp_path):
    trace = Trace()
    bundle = trace.packet.add().ftrace_events
    bundle.cpu = 0
    for time, text in enumerate(["B|7|outer", "B|7|inner", "E|7", "E|7", "B|7|open"], 1):
        bundle.event.add(timestamp=time**2 * 100, pid=7).print.buf = text
    (tmp_path / "a:b.pftrace").write_bytes(trace.SerializeToString())
    profile = flatstat.profile(tmp_path / "a:b.pftrace", engine="perfetto", by="name,thread")
    assert table(profile, "total", "self") == {("outer", "7"): (1500, 1000), ("inner", "7"): (500, 500)}
    assert notices(profile)["unfinished_slices"] == 1


@needs_engine
def test_the_built_in_reader_agrees_with_the_engine(samples, monkeypatch):
    monkeypatch.setattr(engine, "_PAGE_SLICES", 1000)
    by = "name,category,kind,arg:grid_size"
    ours, theirs = (flatstat.profile(samples / "trace.proto", by=by, engine=e, jobs=1) for e in (None, "perfetto"))
    assert table(theirs, "count", "total", "self", "p84") == table(ours, "count", "total", "self", "p84")


@needs_engine
def test_launches_from_standard_input(run_json):
    events = [
        {"name": "aten::mm", "cat": "cpu_op", "pid": 9, "ts": 0, "dur": 10},
        {"name": "cudaLaunchKernel", "cat": "cuda_runtime", "pid": 9, "ts": 2, "dur": 3, "args": {"correlation": 4}},
        {"name": "gemm", "cat": "kernel", "pid": 1, "ts": 20, "dur": 5, "args": {"correlation": 4}},
    ]
    text = json.dumps({"traceEvents": [{"ph": "X", "tid": event["pid"], **event} for event in events]})
    (row,) = run_json("-", "--engine", "perfetto", "--metric", "launch-delay", "--by", "launcher", input=text)["rows"]
    assert (row["launcher"], row["total"]) == ("aten::mm", 18_000)


@needs_engine
def test_a_foreign_file_gets_one_line(tmp_path, run):
    (tmp_path / "notes.txt").write_text("not a trace at all")
    (line,) = run(tmp_path / "notes.txt", "--engine", "perfetto", status=1).stderr.splitlines()
    assert "notes.txt: not a format that Perfetto's trace processor reads" in line


@needs_engine
def test_ctrl_c_while_the_engine_starts_leaves_no_process(samples, tmp_path, monkeypatch, run):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\necho $$ > pid\nkill -INT $PPID\nexec "{os.environ["TRACE_PROCESSOR"]}" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("TRACE_PROCESSOR", str(wrapper))
    keywords = {"cwd": tmp_path, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    run(samples / "trace.proto", "--engine", "perfetto", status=130, **keywords)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_wrong_path_names_the_variable(samples, monkeypatch):
    monkeypatch.setenv("TRACE_PROCESSOR", "no/such/program")
    with pytest.raises(FlatstatError, match="TRACE_PROCESSOR: no/such/program"):
        flatstat.profile(samples / "trace.proto", engine="perfetto")


def test_a_failed_download_names_the_remedy_and_keeps_standard_output_clean(samples, monkeypatch, capsys):
    def offline(*_):
        print("Downloading")
        raise OSError("no network")

    monkeypatch.delenv("TRACE_PROCESSOR", raising=False)
    monkeypatch.setattr(PlatformDelegate, "get_shell_path", offline)
    with pytest.raises(FlatstatError, match=r"could not download .* set TRACE_PROCESSOR"):
        flatstat.profile(samples / "trace.proto", engine="perfetto", jobs=1)
    assert capsys.readouterr().out == ""


@needs_engine
def test_launches_by_flow_counter_samples_and_offered_keys(tmp_path):
    trace = tracing.Trace().thread(1).thread(2).call("hipGraphLaunch", 0, 10, category="rocm_hip_api")
    trace.call("a", 100, 5, 2, "rocm_kernel_dispatch", corr_id=3).call("b", 200, 5, 2, "rocm_kernel_dispatch")
    for packet in trace.message.packet[2::2]:
        packet.track_event.flow_ids.append(2**63 + 3)
    trace.packet(track_descriptor={"uuid": 5, "counter": {}})
    trace.packet(timestamp=1, track_event={"type": "TYPE_COUNTER", "track_uuid": 5, "counter_value": 1})
    path = trace.save(tmp_path / "t.proto")
    profile = flatstat.profile(path, engine="perfetto", by="name,arg:corrid", metric="launch-delay")
    assert table(profile, "total") == {("a", ""): 100, ("b", ""): 200}
    assert notices(profile)["counter_samples"] == 1
    assert any("did you mean 'corr_id'" in notice.message for notice in profile.notices)
