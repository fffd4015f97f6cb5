import itertools
import random
import warnings

import pytest
from plain_reader import compute_self_times, list_slices, spans_of
from tracing import BEGIN, END, INSTANT, Trace, assert_describes, by_name, complete, save_json

import flatstat
from flatstat._formats import perfetto
from flatstat._io import sort


def random_trace(rng, in_order):
    """Interning, defaults, resets and incremental clocks; ends that are named, missing or spare."""
    trace, states, time = Trace(), {}, 1000
    for _ in range(rng.randrange(20, 400)):
        sequence = rng.randint(1, 3)
        time = time + rng.choice([0, 1, 1, 7, 1000]) if in_order else rng.randrange(1000, 3000)
        if sequence not in states or rng.random() < 0.03:
            states[sequence] = state = {"names": {}, "track": rng.randint(1, 3), "clock": time}
            packet = trace.packet(sequence, sequence_flags=1)
            packet.trace_packet_defaults.track_event_defaults.track_uuid = state["track"]
            packet.clock_snapshot.clocks.add(clock_id=6, timestamp=time)
            packet.clock_snapshot.clocks.add(clock_id=64, timestamp=5, is_incremental=True)
            packet.interned_data.event_categories.add(iid=1, name=f"category {sequence}")
        state = states[sequence]
        packet = trace.packet(sequence, timestamp=time, sequence_flags=2)
        if time >= state["clock"] and rng.random() < 0.5:
            packet.timestamp_clock_id, packet.timestamp, state["clock"] = 64, time - state["clock"], time
        event = packet.track_event
        event.type = rng.choice([BEGIN, BEGIN, BEGIN, END, END, END, END, INSTANT])
        if rng.random() < 0.5:
            event.track_uuid = rng.randint(1, 3)
        if rng.random() < (0.2 if event.type == END else 0.95):
            name = rng.choice("abcde")
            if rng.random() < 0.3:
                event.name = name
            else:
                if name not in state["names"]:
                    state["names"][name] = rng.choice([len(state["names"]) + 1, rng.getrandbits(60) + 9])
                    packet.interned_data.event_names.add(iid=state["names"][name], name=name)
                event.name_iid = state["names"][name]
        if rng.random() < (0.05 if event.type == END else 0.6):
            event.category_iids.append(1)
            event.categories.extend(["extra"] * rng.randint(0, 1))
    return trace


def read_all(path, columns):
    with warnings.catch_warnings(action="ignore"):
        return sorted(row for frame in flatstat.read(path) for row in frame[columns].itertuples(index=False, name=None))


@pytest.mark.parametrize("seed", range(120))
def test_random_protobuf(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(perfetto, "_SMALL_FILE", 0)
    monkeypatch.setattr(sort, "RUN_BYTES", 1000)
    trace = random_trace(random.Random(seed), in_order=seed % 2)
    path, expected = trace.save(tmp_path / "t.proto"), spans_of(bytes(trace))

    assert read_all(path, ["name", "category", "start", "duration", "depth"]) == expected
    rows = by_name(path, by="name", jobs=1 + seed % 3)
    assert rows.keys() == {span[0] for span in expected}
    for name, row in rows.items():
        assert_describes(row, [span[3] for span in expected if span[0] == name])


@pytest.mark.parametrize("seed", range(120))
def test_self_time_of_random_protobuf_belongs_to_the_latest_open_slice(tmp_path, seed):
    trace = random_trace(random.Random(seed), in_order=seed % 2)
    slices, path = list_slices(bytes(trace)), trace.save(tmp_path / "t.proto")
    self_times, actual = compute_self_times(slices), read_all(path, ["name", "start", "self"])
    assert min(row[2] for row in actual) >= 0
    assert sum(row[2] for row in actual) <= sum(self_times.values())
    if not any("has_late_end" in each for each in slices):
        assert actual == sorted((each["name"], each["start"], self_times[each["serial"]]) for each in slices)


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
def test_slices_that_end_by_name_in_any_order_share_no_self_time(tmp_path, order):
    trace = Trace()
    events = [(0, BEGIN, "main"), (10, BEGIN, "a"), (20, BEGIN, "b"), (40, BEGIN, "c")]
    events += [(100, END, order[0]), (300, END, order[1]), (700, END, order[2]), (1500, END, "main")]
    for time, kind, name in events:
        packet = trace.packet(1, timestamp=time, sequence_flags=0 if time else 1)
        packet.track_event.type, packet.track_event.name, packet.track_event.track_uuid = kind, name, 1
    slices = list_slices(bytes(trace))
    self_times = compute_self_times(slices)
    expected = sorted((each["name"], self_times[each["serial"]]) for each in slices)
    assert read_all(trace.save(tmp_path / "t.proto"), ["name", "self"]) == expected


@pytest.mark.parametrize("seed", range(40))
def test_self_time_of_overlapping_calls_belongs_to_the_latest_open_call(tmp_path, seed):
    rng = random.Random(seed)
    count = 40 if seed % 8 else 600  # so many overlap that those which are over are removed late
    calls = sorted(
        {(rng.randrange(100), rng.randint(1, 40)) for _ in range(count)}, key=lambda call: (call[0], -call[1])
    )
    left = [set(range(start, start + length)) for start, length in calls]
    for index, (start, length) in enumerate(calls):
        for earlier in left[:index]:
            earlier -= set(range(start, start + length))
    events = [complete(str(index), *call) for index, call in enumerate(calls)]
    path = save_json(tmp_path / "t.json", rng.sample(events, len(events)))

    assert read_all(path, ["name", "self"]) == sorted((str(index), 1000 * len(own)) for index, own in enumerate(left))
