"""What each producer's spans mean: device work, host time or overlay, and what lies inside what."""

import json

import pandas as pd
import pytest
from tracing import BEGIN, END, Trace, by_name, column, complete, notices, save_json

import flatstat
from flatstat._formats import perfetto


def host(category, name, start, duration, tid=1, pid=100, **arguments):
    return complete(name, 10**9 + start, duration, tid, pid=pid, cat=category, args=arguments)


def gpu(name, start, duration, correlation, category="kernel", stream=7, **arguments):
    return host(category, name, start, duration, stream, 0, correlation=correlation, **arguments)


def launched(number, operator, kernel, start, duration, **where):
    """An operator of 40 us, with a launch 10 us in, whose kernel starts 20 us after that."""
    call = host("cuda_runtime", "cudaLaunchKernel", start + 10, 10, correlation=number, **where)
    return [host("cpu_op", operator, start, 40, **where), call, gpu(kernel, start + 30, duration, number)]


def lines(processes):
    """Spans without categories, on named threads of named processes."""
    events = []
    for pid, (process, threads) in enumerate(processes.items(), 1):
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": process}})
        for tid, (thread, calls) in enumerate(threads.items(), 10):
            events.append({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": thread}})
            events += [complete(name, 1 + start, duration, tid, pid=pid) for name, start, duration in calls]
    return events


@pytest.fixture
def save(tmp_path):
    return lambda events: save_json(tmp_path / "trace.json", events)


def test_what_pytorch_draws_a_second_time_is_neither_device_work_nor_host_time(save):
    work = [host("user_annotation", "forward", 0, 100), *launched(1, "aten::mm", "gemm", 10, 300)]
    drawn = [
        gpu("forward", 39, 302, None, "gpu_user_annotation"),
        gpu("Stream Sync", 350, 20, 2, "cuda_sync"),
        host("overhead", "Activity Buffer Request", 22, 5, 0, -1),
        host("Trace", "PyTorch Profiler (0)", -50, 500, "PyTorch Profiler", "Spans"),
    ]
    shares = column("percent", save(work + drawn), by="name,kind")
    assert {name: share for (name, kind), share in shares.items() if kind != "overlay"} == {
        "forward": 60,
        "aten::mm": 30,
        "cudaLaunchKernel": 10,
        "gemm": 100,
    }
    assert [share for (_, kind), share in shares.items() if kind == "overlay"] == [None] * 4
    assert column("total", save(work + drawn), kind="overlay")["forward"] == 302_000


def test_a_kernel_is_no_child_of_a_python_frame_on_its_track(save):
    trace = save([host("python_function", "wait", 0, 400, 0, 0), gpu("gemm", 50, 300, 1, stream=0)])
    assert column("self", trace, by="name,parent") == {("wait", ""): 400_000, ("gemm", ""): 300_000}


@pytest.mark.parametrize("duration", [0, 1.7e15])
def test_a_kernel_that_starts_at_zero_for_want_of_a_time_is_lost(save, duration):
    events = [event for n in range(3) for event in launched(n + 1, "aten::mm", "gemm", 1000 * n, 100 * (n + 1))]
    events[2] |= {"ts": 0, "dur": duration}
    (row,) = flatstat.profile(save(events), kind="kernel", metric="launch-delay").rows
    assert (row["count"], row["min"], row["max"]) == (2, 20_000, 20_000)
    assert column("total", save(events), kind="kernel", start="50%") == {"gemm": 300_000}
    assert [(each.code, each.count) for each in flatstat.profile(save(events)).notices if each.lost] == [("untimed", 1)]


def test_a_kernel_may_start_at_zero_where_the_clock_does(save):
    trace = save([complete("k", start, start, cat="kernel") for start in (0, 5)])
    assert (column("count", trace), notices(trace)) == ({"k": 2}, {})


def test_launches_whose_kernels_were_dropped_are_counted(save):
    events = [event for n in range(3) for event in launched(n + 1, "aten::mm", "gemm", 1000 * n, 100)]
    assert notices(save(events)) == {}
    assert notices(save(events[:-1]), kind="kernel") == {"launches_without_kernels": 1}


@pytest.mark.parametrize("name", ["ProfilerStep#1", "validate"])
def test_a_range_holds_what_a_frame_that_outlasts_it_began_inside_it(save, name):
    events = [host("user_annotation", name, 0, 500), host("python_function", "run", 100, 600)]
    events += launched(1, "inside", "early", 200, 10) + launched(2, "outside", "late", 600, 10)
    assert column("count", save(events), within=name, category="cpu_op,kernel") == {"inside": 1, "early": 1}
    assert notices(save(events)) == {"partial_overlaps": 1}


def test_a_step_holds_what_any_thread_starts_or_launches_during_it(save):
    events = [host("user_annotation", "ProfilerStep#3", 0, 1000), *launched(5, "aten::mm", "forward", 100, 100)]
    events += launched(6, "Backward", "backward", 980, 200, tid=2) + launched(7, "Later", "later", 1500, 70, tid=2)
    events += [gpu("backlog", 10, 5, 1), gpu("unlaunched", 20, 5, 99)]
    events += [gpu("ProfilerStep#3", 5, 2000, None, "gpu_user_annotation")]
    expected = dict.fromkeys(["aten::mm", "forward", "Backward", "backward", "unlaunched"], 1)
    assert column("count", save(events), within="ProfilerStep", exclude="Launch") == expected
    assert set(pd.concat(flatstat.read(save(events), within="ProfilerStep", exclude="Launch"))["name"]) == set(expected)


def test_any_other_range_holds_only_its_own_threads_calls(save):
    events = [host("user_annotation", "forward", 0, 1000), gpu("forward", 0, 1000, None, "gpu_user_annotation")]
    events += launched(1, "mine", "my_kernel", 100, 10) + launched(2, "other", "its_kernel", 200, 10, tid=2)
    assert column("count", save(events), within="forward", kind="kernel") == {"my_kernel": 1}


def test_each_process_of_a_fused_trace_has_its_own_steps(save):
    events = [host("user_annotation", "ProfilerStep#1", 100 * pid, 90, pid=pid) for pid in (1, 2)]
    events += [host("cpu_op", f"{pid} at {at}", at, 5, 2, pid) for pid in (1, 2) for at in (110, 210)]
    assert column("count", save(events), within="Step") == {"1 at 110": 1, "2 at 210": 1}


def test_a_streamed_trace_may_name_its_step_after_the_calls_in_it(tmp_path, monkeypatch):
    monkeypatch.setattr(perfetto, "_SMALL_FILE", 0)
    trace = Trace().thread(1).thread(2).calls("f", [1] * 60_000, track=2).call("ProfilerStep#1", 0, 100)
    assert column("count", trace.save(tmp_path / "t"), within="Step", jobs=1) == {"f": 50}


def test_a_python_frame_is_the_launcher_only_where_there_is_no_other(save):
    events = [host("cpu_op", "custom::norm", 100, 200), host("user_annotation", "sample", 400, 200)]
    for number, start in enumerate((150, 450, 750), 1):
        events += [host("python_function", "jit.py(6): run", start, 100), gpu(f"k{number}", start + 90, 5, number)]
        events += [host("cuda_driver", "cuLaunchKernel", start + 50, 10, correlation=number)]
    assert sorted(column("count", save(events), kind="kernel", by="name,launcher")) == [
        ("k1", "custom::norm"),
        ("k2", "sample"),
        ("k3", "jit.py(6): run"),
    ]


def test_the_kernels_of_a_graph_are_within_its_launch(save):
    graph = [host("cuda_runtime", "cudaGraphLaunch", 500, 30, correlation=2), gpu("a", 550, 9, 2), gpu("a", 570, 9, 2)]
    assert column("count", save(launched(1, "op", "a", 0, 40) + graph), within="cudaGraphLaunch") == {"a": 2}


@pytest.mark.parametrize(
    ("api", "work"), [("xpu_runtime", "kernel"), ("xpu_driver", "kernel"), ("mtia_runtime", "mtia_ccp_events")]
)
def test_launches_on_other_vendors_devices(save, api, work):
    events = [host("cpu_op", "aten::mm", 0, 100), host(api, "run", 20, 8, correlation=4), gpu("job", 120, 9, 4, work)]
    assert set(column("count", save(events), kind="api,kernel", by="name,kind,launcher")) == {
        ("run", "api", "aten::mm"),
        ("job", "kernel", "aten::mm"),
    }


def test_grid_size_counts_threads(save):
    sizes = {"grid": [8, 16, 5], "block": [128, 1, 1]}
    events = [host("cuda_runtime", "hipLaunchKernel", 0, 5, correlation=1), gpu("in_blocks", 10, 5, 1, **sizes)]
    events += [host("cuda_runtime", "hipExtModuleLaunchKernel", 20, 9, correlation=2)]
    events += [gpu("in_threads", 21, 5, 2, **sizes), gpu("unknown", 40, 5, 3, grid=[8, 16, 5])]
    assert set(column("count", save(events), kind="kernel", by="name,arg:grid_size,arg:grid")) == {
        ("in_blocks", "(1024,16,5)", "[8,16,5]"),
        ("in_threads", "(8,16,5)", "[8,16,5]"),
        ("unknown", "", "[8,16,5]"),
    }
    assert column("total", save(events), metric="arg:grid_size") == {"in_blocks": 81_920, "in_threads": 640}


def test_jax_has_device_work_only_on_streams_and_in_a_tpus_operations(save):
    gpu_lines = {"Stream #13(Compute)": [("fusion", 0, 30)], "Stream #14(MemcpyD2H)": [("MemcpyD2H", 40, 10)]}
    gpu_lines |= {"Steps": [("train 1", 0, 50)], "XLA Ops": [("fusion.1", 0, 30)]}
    tpu_lines = {"XLA Modules": [("jit_step(7)", 0, 50)], "XLA Ops": [("while.2", 0, 50), ("dot.3", 5, 10)]}
    host_lines = {"python": [("PjitFunction", 0, 20)]}
    trace = save(lines({"/device:GPU:0": gpu_lines, "/device:TPU:1": tpu_lines, "/host:CPU": host_lines}))
    assert column("percent", trace, by="name,kind,device", kind="kernel,copy,host") == {
        ("fusion", "kernel", "0"): 60,
        ("MemcpyD2H", "copy", "0"): 20,
        ("dot.3", "kernel", "1"): 20,
        ("PjitFunction", "host", ""): 100,
    }
    assert set(column("count", trace, kind="overlay")) == {"train 1", "fusion.1", "jit_step(7)", "while.2"}


def test_ascends_waits_and_the_steps_of_its_collectives_are_no_work(save):
    tasks = ["Conv2D", "MEMCPY_ASYNC", "EVENT_WAIT", "Notify Wait", "SDMA", "Write Value", "PROFILING_ENABLE"]
    collectives = [(f"hcom_allReduce__586_{number}_1", 100 * number, 50) for number in range(4)]
    processes = {
        "Ascend Hardware": {"Stream 3": [(name, 10 * index, 5) for index, name in enumerate(tasks)]},
        "HCCL": {"Group 0 Communication": collectives, "Plane 0": [("Reduce_Inline", 0, 20)]},
        "Overlap Analysis": {"Free": [("Free", 0, 5)]},
    }
    assert column("count", save(lines(processes)), by="name,kind", kind="kernel,copy,comm,host") == {
        ("Conv2D", "kernel"): 1,
        ("MEMCPY_ASYNC", "copy"): 1,
        ("hcom_allReduce_", "comm"): 4,
    }


def test_scratch_memory_on_a_stream_is_no_kernel(tmp_path):
    trace = Trace().call("axpy.kd", 10, 300, category="rocm_hip_stream")
    trace.call("SCRATCH_MEMORY_ALLOC", 1, 5, category="rocm_hip_stream")
    assert column("total", trace.save(tmp_path / "t"), kind="kernel,copy") == {"axpy.kd": 300}


def test_a_kernel_that_runs_over_many_later_ones_is_pointed_out(save):
    later = [gpu("gemm", 10 * index, 5, index) for index in range(1, 20)]
    assert notices(save([gpu("late", 0, 500, 0), *later])) == {"runaway_kernels": 1}
    assert notices(save([gpu("long", 0, 500, 0, stream=8), *later])) == {}


def test_times_before_zero_are_times_like_any_other(save):
    calls = [("launch", -600, 600), ("extract", -600, 500), ("analyze", 0, 100), ("link", 100, 100)]
    trace = save([complete(*call) for call in calls])
    assert (by_name(trace)["launch"]["self"], notices(trace)) == (100_000, {})
    assert column("count", trace, start="550us", end="750us") == {"analyze": 1}
    assert column("count", trace, end="extract") == {"extract": 1}


@pytest.mark.parametrize("has_end", [True, False])
def test_ends_by_name_may_come_in_any_order(tmp_path, has_end):
    trace = Trace().event(BEGIN, 0, "read").event(BEGIN, 30, "parse").event(END, 50, "read").call("next", 55, 5)
    path = (trace.event(END, 70, "parse") if has_end else trace).save(tmp_path / "t")
    assert column("total", path) == {"read": 50, "parse": 40 if has_end else 20, "next": 5}
    assert notices(path) == {"partial_overlaps" if has_end else "cut_slices": 1}


def test_counter_samples_are_counted(save):
    samples = [{"ph": "C", "name": "memory", "pid": 1, "ts": time, "args": {"used": 1, "free": 2}} for time in range(3)]
    assert notices(save([complete("work", 0, 9), *samples])) == {"counter_samples": 6}


@pytest.mark.parametrize("is_escaped", [True, False])
def test_the_backslashes_of_a_frames_path_stay(tmp_path, is_escaped):
    names = [r"torch\nn\modules\linear.py(114): forward", r"torch\nn\functional.py(1457): relu"]
    text = json.dumps([host("python_function", name, 100 * index, 5) for index, name in enumerate(names)])
    (tmp_path / "t").write_text(text if is_escaped else text.replace("\\\\", "\\"))
    assert set(column("count", tmp_path / "t")) == set(names)


def test_the_first_damaged_event_is_found_by_its_byte(tmp_path):
    events = [json.dumps(complete("f", time, 1)) for time in range(40_000)]
    events[30_000] = events[35_000] = '{"ph": "X", "name": "a "quoted" word", "ts": 1, "dur": 1}'
    (tmp_path / "t").write_text(text := "[" + ",\n".join(events) + "]")
    (notice,) = flatstat.profile(tmp_path / "t").notices
    assert notice.count == 2 and f"first at byte {text.index(events[30_000])})" in notice.message
