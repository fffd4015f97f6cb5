import gzip
import zlib

import pytest
from backports import zstd
from tracing import BEGIN, END, INSTANT, Trace, column, notices

import flatstat
from flatstat._formats import perfetto


@pytest.fixture(autouse=True, params=["streamed", "sorted"])
def _both_ways(request, monkeypatch):
    monkeypatch.setattr(perfetto, "_SMALL_FILE", 0 if request.param == "streamed" else 1 << 20)
    monkeypatch.setattr(perfetto, "_BLOCK", 1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.proto"


def padding(trace):
    """Puts what follows into a later block than what came before."""
    trace.packet(synchronization_marker=bytes(300_000))


def test_overlapping_kernels_keep_their_durations(path):
    trace = (
        Trace().call("a", 0, 100, category="rocm_kernel_dispatch").call("b", 10, 200, category="rocm_kernel_dispatch")
    )
    trace.call("c", 20, 5, category="rocm_kernel_dispatch").save(path)
    assert column("total", path) == column("self", path) == {"a": 100, "b": 200, "c": 5}
    assert notices(path) == {}


def test_copies_are_told_from_kernels_in_omnitrace(path):
    Trace().call("k", 0, 1, category="device_hip").call("CopyHostToDevice", 5, 1, category="device_hip").save(path)
    assert column("count", path, by="name,kind") == {("k", "kernel"): 1, ("CopyHostToDevice", "copy"): 1}


def test_losses_are_counted(path):
    trace = Trace().event(END, 1).event(BEGIN, 2, "outer").event(BEGIN, 3, "inner").event(END, 5, "outer").event(END, 9)
    trace.event(BEGIN, 10, "open").event(BEGIN, 11, "kernel", track=2, category="kernel_dispatch")
    trace.call("backward", 20, -5, track=3, category="kernel_dispatch")
    trace.packet(previous_packet_dropped=1)
    trace.packet(timestamp=12, sequence_flags=2, track_event={"type": INSTANT})
    trace.packet(timestamp=12, timestamp_clock_id=3, track_event={"type": INSTANT})
    for overwritten in (2, 5):
        trace.packet(trace_stats={"buffer_stats": [{"chunks_overwritten": overwritten}]})
    trace.packet(ftrace_events={"cpu": 1})
    trace.packet(perf_sample={"cpu": 1})
    assert column("total", trace.save(path)) == {"outer": 3, "inner": 2}
    assert notices(path) == {
        "unmatched_ends": 2,
        "cut_slices": 1,
        "unfinished_slices": 2,
        "negative_duration": 1,
        "packet_loss": 1,
        "lost_state": 1,
        "unknown_clock": 1,
        "buffer_loss": 5,
        "unread_packets": 1,
        "other_packets": 1,
    }


def test_stack_samples_are_left_out_unless_named(path):
    Trace().call("f", 0, 9).call("frame", 0, 5, track=2, category="timer_sampling").save(path)
    assert (column("count", path), notices(path)) == ({"f": 1}, {"stack_samples": 1})
    assert column("total", path, category="timer_sampling") == {"frame": 5}


def test_a_name_may_be_defined_after_its_use(path):
    trace = Trace()
    trace.packet(sequence_flags=1, timestamp=1, track_event={"type": INSTANT, "name_iid": 7, "category_iids": [3]})
    trace.packet(timestamp=2, track_event={"type": INSTANT, "name_iid": 8, "category_iids": [4]})
    padding(trace)
    trace.packet(
        interned_data={"event_names": [{"iid": 7, "name": "late"}], "event_categories": [{"iid": 3, "name": "c"}]}
    )
    assert column("count", trace.save(path), by="name,category") == {("late", "c"): 1, ("[No name]", "unknown(4)"): 1}
    assert notices(path) == {"undefined_names": 1}


def test_descriptors_and_translations_may_come_last(path):
    trace = Trace().call("old", 0, 5, track=1).call("orphan", 0, 5, track=2)
    padding(trace)
    trace.thread(1, name="main").packet(track_descriptor={"uuid": 2, "parent_uuid": 99})
    trace.packet(translation_table={"slice_name": {"raw_to_deobfuscated_name": {"old": "new"}}})
    assert column("total", trace.save(path), by="name,thread,process") == {("new", "main (1)", "10"): 5}
    assert notices(path) == {"unknown_track": 2}


def test_clocks_are_chained_scaled_and_awaited(path):
    trace = Trace()
    trace.packet(
        clock_snapshot={"clocks": [{"clock_id": 3, "timestamp": 0}, {"clock_id": 65, "unit_multiplier_ns": 1000}]}
    )
    for kind, time in (BEGIN, 1), (END, 3):
        trace.packet(timestamp=time, timestamp_clock_id=65, track_event={"type": kind, "name": "f"})
    trace.packet(clock_snapshot={"clocks": [{"clock_id": 3, "timestamp": 0}, {"clock_id": 6, "timestamp": 50}]})
    (frame,) = flatstat.read(trace.save(path))
    assert frame[["start", "duration"]].values.tolist() == [[1050, 2000]]


def test_legacy_events(path):
    trace = Trace()
    trace.packet(sequence_flags=1, thread_descriptor={"pid": 1, "tid": 2, "reference_timestamp_us": 100})
    for delta, name, phase, more in [
        (0, "whole", "X", {"duration_us": 50}),
        (10, "inner", "B", {}),
        (1, "async", "b", {"unscoped_id": 1}),
        (1, "async", "b", {"unscoped_id": 2}),
        (3, "inner", "E", {}),
        (5, "async", "e", {"unscoped_id": 1}),
        (9, "async", "e", {"unscoped_id": 2}),
    ]:
        trace.packet(
            track_event={"timestamp_delta_us": delta, "name": name, "legacy_event": {"phase": ord(phase), **more}}
        )
    assert column("self", trace.save(path)) == {"whole": 45_000, "inner": 5000, "async": 9000 + 17_000}


@pytest.mark.parametrize(
    ("field", "pack"),
    [
        ("compressed_packets", zlib.compress),
        ("compressed_packets", gzip.compress),
        ("zstd_compressed_packets", zstd.compress),
    ],
)
def test_compressed_packets(path, field, pack):
    inner = pack(bytes(Trace().calls("inner", [3] * 50, start=10)))
    trace = Trace().event(BEGIN, 0, "outer")
    trace.packet(**{field: inner})
    trace.packet(**{field: inner[:-9]})
    trace.event(END, 1000).save(path)
    assert (column("self", path), notices(path)) == ({"outer": 850, "inner": 150}, {"damaged_records": 1})


def test_joined_files_keep_their_ranks_apart_though_their_ids_collide(path):
    def rank(duration):
        trace = Trace()
        trace.packet(trace_config={"duration_ms": 1})
        return bytes(trace.thread(1).call("f", 100, duration))

    path.write_bytes(rank(50) + b"\0" + rank(20) + rank(70))
    assert column("self", path, by="rank") == {0: 50, 1: 20, 2: 70}
    assert notices(path) == {}


def test_arguments_of_the_end_win_and_may_be_nested(path):
    trace = Trace().event(BEGIN, 0, "f", size=1, ratio=0.1).event(END, 5, size=2)
    trace.message.packet[0].track_event.debug_annotations.add(
        name="grid", dict_entries=[{"name": "x", "uint_value": 8}]
    )
    assert column("count", trace.save(path), by="arg:size,arg:debug.ratio,arg:grid.x") == {("2", "0.1", "8"): 1}


def test_a_chunk_that_the_service_wrote_twice_is_counted(path):
    def chunk(time):
        trace = Trace()
        clocks = [{"clock_id": 6, "timestamp": time}, {"clock_id": 64, "timestamp": time, "is_incremental": True}]
        trace.packet(sequence_flags=1, clock_snapshot={"clocks": clocks})
        trace.packet(timestamp=1, timestamp_clock_id=64, track_event={"type": INSTANT, "name": "tick"})
        return bytes(trace)

    config = Trace()
    config.packet(trace_config={"duration_ms": 1})
    path.write_bytes(2 * (bytes(config) + chunk(10) + chunk(20)))
    assert notices(path) == {}
    path.write_bytes(bytes(config) + chunk(10) + chunk(20) + chunk(10))
    assert notices(path) == {"repeated_packets": 1}
    assert column("count", path) == {"tick": 2}
    later = Trace()
    later.packet(timestamp=50, timestamp_clock_id=64, track_event={"type": INSTANT, "name": "later"})
    path.write_bytes(path.read_bytes() + bytes(later))
    assert column("count", path) == {"tick": 2, "later": 1}


def test_an_event_needs_a_counter_track_for_each_of_its_values(path):
    trace = Trace()
    trace.packet(track_descriptor={"uuid": 5, "counter": {}})
    for uuid, name in ((5, "described"), (6, "unknown")):
        trace.packet(trace_packet_defaults={"track_event_defaults": {"extra_counter_track_uuids": [uuid]}})
        for values in ([1], [1], [1, 2]):
            trace.packet(timestamp=1, track_event={"type": INSTANT, "name": name, "extra_counter_values": values})
    assert column("count", trace.save(path)) == {"described": 2}
    assert notices(path) == {"invalid_events": 4, "counter_samples": 2}


@pytest.mark.parametrize("category", ["marker_api", "rocm_marker_api"])
def test_rocm_ranges_that_cross_keep_their_own_ends(path, category):
    trace = Trace().call("hipMalloc", 60, 10, category="hip_api").call("load", 0, 100, category=category)
    trace.call("compute", 50, 250, category=category).call("later", 400, 5, category=category)
    trace.call("adjoining", 300, 100, category=category).save(path)
    assert column("total", path) == {"hipMalloc": 10, "load": 100, "compute": 250, "later": 5, "adjoining": 100}
    assert notices(path) == {"partial_overlaps": 1}


def test_a_rocm_call_lies_inside_a_later_written_one_with_the_same_start(path, monkeypatch):
    monkeypatch.setattr(perfetto, "_BLOCK", 100)
    Trace().call("inner", 0, 10, category="hsa_api").call("outer", 0, 100, category="hip_api").save(path)
    assert column("self", path, by="name,parent") == {("inner", "outer"): 10, ("outer", ""): 90}


def test_rocm_categories_may_also_nest_in_the_file(path):
    trace = Trace().event(BEGIN, 0, "outer", category="marker_api").call("inner", 0, 10, category="hip_api")
    trace.call("host", 20, 5).event(END, 100).event(BEGIN, 200, "handed over", category="marker_api")
    trace.event(END, 207, sequence=2).event(BEGIN, 300, "open", track=2, category="marker_api").save(path)
    assert column("self", path) == {"outer": 85, "inner": 10, "host": 5, "handed over": 7}
    assert notices(path) == {"unfinished_slices": 1}


def launch(trace, name, start, flow, field="flow_ids", call=None, work=None):
    """An API call and a kernel 100 ns after it, each with the flow if there is one, and with these annotations."""
    trace.call("hipLaunchKernel", start, 10, category="rocm_hip_api", **call or {})
    trace.call(name, start + 100, 10, track=2, category="rocm_kernel_dispatch", **work or {})
    if flow:
        trace.message.packet[-4].track_event.flow_ids.append(flow)
        getattr(trace.message.packet[-2].track_event, field).append(flow)


def test_a_launch_is_found_by_any_id_or_by_its_flow(path):
    trace = Trace().thread(1)
    launch(trace, "by corr_id", 0, None, call={"corr_id": 1}, work={"corr_id": 1})
    launch(trace, "by stack_id", 200, 2, call={"stack_id": 2}, work={"stack_id": 2})
    padding(trace)
    launch(trace, "annotated alone", 400, 0xFEDC_BA98_7654_3210, work={"corr_id": 1})
    launch(trace, "without annotations", 600, 0x7EDC_BA98_7654_3210)
    launch(trace, "terminating", 800, 1, "terminating_flow_ids")
    assert list(column("total", trace.save(path), metric="launch-delay").values()) == [100] * 5
    assert notices(path, metric="launch-delay") == {}


def test_annotations_tie_a_launch_of_which_one_end_has_a_flow(path):
    trace = Trace().thread(1)
    launch(trace, "gemm", 0, None, call={"corr_id": 1}, work={"corr_id": 1})
    trace.message.packet[-2].track_event.flow_ids.append(9)
    assert column("total", trace.save(path), metric="launch-delay") == {"gemm": 100}


def without_config(pid, name, start, is_marked):
    trace = Trace()
    trace.packet(sequence_flags=1, first_packet_on_sequence=is_marked)
    trace.packet(track_descriptor={"uuid": pid, "process": {"pid": pid}})
    trace.packet(track_descriptor={"uuid": 2, "parent_uuid": pid, "name": "queue"})
    trace.thread(1, pid, pid).call(name, start, 100).call("queued", start, 7, track=2)
    return bytes(trace.thread(1, pid, pid))


@pytest.mark.parametrize(("pids", "is_marked"), [((11, 12, 13), True), ((11, 12, 13), False), ((11, 11, 11), True)])
def test_files_that_were_joined_without_a_config_stay_apart(path, pids, is_marked):
    path.write_bytes(b"".join(without_config(pid, f"f{n}", 30 * n, is_marked) for n, pid in enumerate(pids)))
    expected = {(f"f{n}", n, str(pid)): 100 for n, pid in enumerate(pids)}
    expected |= {("queued", n, str(pid)): 7 for n, pid in enumerate(pids)}
    assert column("self", path, by="name,rank,process") == expected
    assert notices(path) == {}


def test_a_track_that_two_processes_of_one_session_describe_is_a_loss(path):
    trace = Trace()
    trace.packet(trace_config={"duration_ms": 1})
    trace.thread(1, 11).call("a", 0, 100).thread(1, 12).call("b", 50, 250).save(path)
    assert [(notice.code, notice.lost) for notice in flatstat.profile(path).notices] == [("shared_tracks", True)]


def test_counter_samples_are_counted_and_are_no_loss(path):
    trace = Trace().call("f", 0, 1)
    trace.packet(track_descriptor={"uuid": 5, "counter": {}})
    for time in range(3):
        trace.packet(timestamp=time, track_event={"type": "TYPE_COUNTER", "track_uuid": 5, "counter_value": 1})
    trace.packet(timestamp=4, track_event={"name": "old", "legacy_event": {"phase": ord("C")}})
    (notice,) = flatstat.profile(trace.save(path)).notices
    assert (notice.code, notice.count, notice.lost) == ("counter_samples", 4, False)
