"""The decoders remember how earlier records were laid out. These records look alike, and differ where it matters."""

import json
import random
from collections import Counter
from decimal import ROUND_HALF_UP, Decimal

import pytest
from plain_reader import spans_of
from tracing import BEGIN, END, INSTANT, Trace, column, complete, notices, save_json

import flatstat


def varint(value, size=1):
    size = max(size, (value.bit_length() + 6) // 7)
    return bytes(value >> 7 * at & 127 | 128 * (at < size - 1) for at in range(size))


def field(number, value, size=1):
    if isinstance(value, int):
        return varint(number << 3) + varint(value, size)
    return varint(number << 3 | 2) + varint(len(value), size) + value


def spans(path, columns):
    return sorted(row for frame in flatstat.read(path) for row in frame[columns].itertuples(index=False, name=None))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(20))
def test_packets_of_a_few_layouts(tmp_path, seed):
    rng, trace = random.Random(seed), Trace()
    iids, uuids = [1, 127, 128, 300, 2**56, 2**56 + 1], [1, 2, 2**63 + 1, 2**63 + 2, 2**63 + 2**56 + 1, 2**62 + 1]
    for sequence in (1, 2):
        packet = trace.packet(sequence, sequence_flags=1)
        packet.trace_packet_defaults.track_event_defaults.track_uuid = sequence
        for iid in iids:
            packet.interned_data.event_names.add(iid=iid, name=f"name {sequence} {iid}")
            packet.interned_data.event_categories.add(iid=iid, name=f"category {iid}")
    data, time = bytearray(bytes(trace)), rng.choice([0, 2**49 - 9000, 2**56 - 9000, 2**62])
    layouts = [(rng.random(), rng.choice([1, 4])) for _ in range(3)]
    for _ in range(3000):
        time += rng.randrange(9)
        order, padding = rng.choice(layouts)
        kind = rng.choice([BEGIN, END, END, INSTANT])
        event = [field(9, kind), field(4, field(6, rng.randbytes(2).hex().encode()))]
        event += [field(11, rng.choice(uuids)) for _ in range(int(order * 3))]  # the last one holds
        if kind != END:
            event += [rng.choice([field(10, rng.choice(iids), padding), field(23, rng.choice([b"ab", b"cd"]))])]
            event += [field(3, rng.choice(iids[:2]))]
        random.Random(order).shuffle(event)
        packet = [field(8, time), field(10, rng.randint(1, 2)), field(11, b"".join(event), padding)]
        random.Random(order).shuffle(packet)
        data += field(1, b"".join(packet))
    (path := tmp_path / "t.proto").write_bytes(data)
    assert spans(path, ["name", "category", "start", "duration", "depth"]) == spans_of(bytes(data))


def test_damage_in_a_packet_of_a_known_size_is_seen(tmp_path):
    def instant(time, name_size=2):
        event = field(9, INSTANT) + varint(23 << 3 | 2) + varint(name_size) + b"ab"
        return field(1, field(8, time, 3) + field(10, 1) + field(11, event))

    (path := tmp_path / "t.proto").write_bytes(b"".join(map(instant, range(200))) + instant(200, 3) + instant(201))
    assert column("count", path) == {"ab": 201}
    assert notices(path) == {"damaged_records": 1}


@pytest.mark.parametrize("seed", range(20))
def test_json_of_a_few_layouts(tmp_path, seed):
    rng, texts, expected = random.Random(seed), [], []
    layouts = [(rng.random(), rng.choice([None, 1, 20]), rng.choice([": ", ":", " :\t"])) for _ in range(3)]
    for index in range(500):
        order, indent, colon = rng.choice(layouts)
        start, duration = (Decimal(rng.randrange(10 ** rng.randint(1, 15))).scaleb(-rng.randrange(6)) for _ in range(2))
        event = {"ph": "X", "ts": "<ts>", "dur": "<dur>", "pid": 1, "tid": rng.choice([10, 11, 100_000_000_001])}
        event |= {"name": f"call {index}", "cat": rng.choice(["a", "b", "a long one", "a long two"])}
        event |= {"args": rng.choice([{}, {"a": [[1], {"ph": "]"}], "name": '"}'}])}
        event |= {f"tt{extra}": extra for extra in range(int(order * 14))}
        members = list(event.items())
        random.Random(order).shuffle(members)
        text = json.dumps(dict(members), indent=indent, separators=(",", colon))
        texts.append(text.replace('"<ts>"', f"{start:f}").replace('"<dur>"', f"{duration:f}"))
        times = (int((value * 1000).to_integral_value(ROUND_HALF_UP)) for value in (start, duration))
        expected.append((event["name"], event["cat"], str(event["tid"]), *times))
    (path := tmp_path / "t.json").write_text(f"[{','.join(texts)}]")
    assert spans(path, ["name", "category", "thread", "start", "duration"]) == sorted(expected)


def test_a_varint_without_end_makes_no_layout(tmp_path):
    damaged = field(1, field(10, 1) + varint(8 << 3) + b"\xff" * 30)
    (path := tmp_path / "t.proto").write_bytes(bytes(Trace().call("f", 0, 1)) + damaged * 100)
    assert (column("count", path), notices(path)) == ({"f": 1}, {"damaged_records": 100})


def test_the_same_bytes_mean_something_else_once_the_state_is_cleared(tmp_path):
    trace = Trace().thread(1).thread(2)
    for era in range(3):
        packet = trace.packet(sequence_flags=1)
        packet.trace_packet_defaults.track_event_defaults.track_uuid = 1 + era % 2
        packet.interned_data.event_names.add(iid=1, name=f"name {era}")
        packet.interned_data.event_categories.add(iid=1, name=f"category {era}")
        for time in range(200):
            event = {"type": INSTANT, "name_iid": 1, "category_iids": [1]}
            trace.packet(timestamp=20_000 + 1000 * era + time, track_event=event, sequence_flags=2)
    expected = {(f"name {era}", f"category {era}", str(1 + era % 2)): 200 for era in range(3)}
    assert column("count", trace.save(tmp_path / "t.proto"), by="name,category,thread") == expected


def test_repeated_packets_go_through_their_clock(tmp_path):
    trace = Trace().thread(1)
    clocks = [{"clock_id": 6, "timestamp": 5000}, {"clock_id": 64, "timestamp": 0, "is_incremental": True}]
    trace.packet(sequence_flags=1, clock_snapshot={"clocks": clocks})
    for _ in range(200):
        trace.packet(timestamp=7, timestamp_clock_id=64, track_event={"type": INSTANT, "name": "f", "track_uuid": 1})
    assert spans(trace.save(tmp_path / "t.proto"), ["start"]) == [(5007 + 7 * at,) for at in range(200)]


def test_json_of_more_threads_than_templates(tmp_path):
    rng = random.Random(0)
    tids = [rng.randrange(100, 400) for _ in range(6000)]
    path = save_json(tmp_path / "t.json", [complete("f", at, 1, tid, cat=f"c{tid % 7}") for at, tid in enumerate(tids)])
    assert column("count", path, by="thread,category") == Counter((str(tid), f"c{tid % 7}") for tid in tids)


def test_the_last_value_of_a_repeated_key_holds(tmp_path):
    event = '{"ph":"X","name":"a","pid":1,"tid":[1],"tid":%d,"ts":%d,"dur":1,"name":"b","dur":2}'
    (path := tmp_path / "t.json").write_text(f"[{','.join(event % (5 + at % 2, 3 * at) for at in range(200))}]")
    assert column("total", path, by="name,thread") == {("b", "5"): 200_000, ("b", "6"): 200_000}


def test_members_behind_malformed_arguments_are_read_each_time(tmp_path):
    event = '{"ph":"X","name":"a","pid":1,"tid":1,"args":{"grid":/[1]},"ts":5,"dur":2,"cat":"of some length"}'
    (path := tmp_path / "t.json").write_text(f"[{','.join([event] * 100)}]")
    assert column("count", path) == {"a": 100}


@pytest.mark.parametrize("has_config", [False, True])
def test_a_track_that_is_described_again_and_again(tmp_path, has_config):
    trace = Trace()
    if has_config:
        trace.packet(trace_config={"duration_ms": 1})
    for at in range(200):
        trace.packet(track_descriptor={"uuid": 7, "name": "late name" if at >= 150 else ""})
        trace.call("f", 20_000 + 10 * at, 5, track=7)
    path = trace.save(tmp_path / "t.proto")
    assert column("total", path, by="name,track") == {("f", "late name"): 1000}
