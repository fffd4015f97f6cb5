"""Hostile input gives the right answer or a quick, clear refusal. Each command runs under a cap on memory and time."""

import gzip
import json
import os
import random
import resource
import zlib

import pytest
from backports import zstd
from tracing import BEGIN, INSTANT, Trace, column, complete, notices, save_json

import flatstat

GOOD = bytes(Trace().calls("f", [5] * 4))
LATER = bytes(Trace().calls("g", [7] * 4, start=100))


@pytest.fixture
def capped(run, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if "ASAN_OPTIONS" not in os.environ:  # AddressSanitizer reserves terabytes
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    def capped(content, *options, status=0):
        (tmp_path / "fault").write_bytes(content)
        done = run(tmp_path / "fault", "--format", "json", *options, status=status, preexec_fn=cap)
        if status:
            assert done.stderr.count("\n") == 1 and "fault" in done.stderr
            return done.stderr
        result = json.loads(done.stdout)
        return {row["name"]: row["count"] for row in result["rows"]}, {n["code"]: n["count"] for n in result["notices"]}

    return capped


@pytest.mark.parametrize(
    "length", [b"\xff\xff\xff\xff\x3f", b"\xff\xff\xff\x3f", b"\xff" * 12], ids=["16 GB", "128 MB", "endless"]
)
def test_a_length_that_claims_too_much(capped, length):
    assert capped(GOOD + b"\n" + length + LATER) == ({"f": 4, "g": 4}, {"damaged_records": 1})


def test_a_decompression_bomb(capped):
    assert "the limit" in capped(zstd.compress(GOOD) + zstd.compress(bytes(1 << 26)) * 1000, status=1)


def test_a_bomb_in_a_packet(capped):
    trace = Trace()
    trace.packet(compressed_packets=zlib.compress(bytes(300 << 20), 1))
    assert "a packet expands to more than 256 MiB" in capped(bytes(trace), status=1)


def test_a_million_unclosed_begins(capped):
    rows, counts = capped(GOOD + bytes(Trace().event(BEGIN, 1000, "open")) * 1_000_000)
    assert rows == {"f": 4}
    assert counts == {"unfinished_slices": 4096, "too_deep": 1_000_000 - 4096}


def test_slices_past_the_depth_limit_do_not_take_the_ends_of_others(tmp_path):
    trace = Trace()
    for level in range(5000):
        trace.call("outer" if level == 0 else "f", level, 2 * (5000 - level))
    assert column("max", trace.save(tmp_path / "t"))["outer"] == 10_000


def test_a_million_tracks(capped):
    def varint(number):
        return bytes([number & 127 | 128, number >> 7 & 127 | 128, number >> 14])

    template = bytes(Trace().event(INSTANT, 1, "mark", track=1 << 20))
    content = b"".join(template.replace(varint(1 << 20), varint(track)) for track in range(1, 1_000_001))
    assert capped(content) == ({"mark": 1_000_000}, {})


def test_deeply_nested_json(capped):
    good = json.dumps(complete("a", 0, 1)).encode()
    rows, counts = capped(b"[" + good + b"," + b'{"a":' * 300_000 + b"," + good + b"]")
    assert (rows, counts) == ({"a": 2}, {"damaged_records": 1})


def test_a_name_of_512_kib(capped, run, tmp_path):
    name = "void f<" + "T<" * (1 << 17) + ">," * (1 << 17) + ">()"
    assert capped(bytes(Trace().call(name, 0, 1)), "--include", "f")[0] == {name: 1}
    assert max(map(len, run(tmp_path / "fault").stdout.splitlines()[1:])) <= 80


def test_bytes_that_are_not_utf8_stay_apart(capped):
    content = bytes(Trace().call("A1", 0, 1).call("A2", 5, 1)).replace(b"A1", b"\xff\xfe").replace(b"A2", b"\xff\xfd")
    assert capped(content)[0] == {"\\xff\\xfe": 1, "\\xff\\xfd": 1}


def test_a_trace_cut_at_any_byte_gives_what_was_whole(tmp_path):
    trace = Trace().thread(1).calls("f", [5] * 4)
    ends = [0]
    for packet in trace.message.packet:
        ends.append(ends[-1] + 2 + packet.ByteSize())
    for size in range(1, ends[-1]):
        (tmp_path / "t").write_bytes(bytes(trace)[:size])
        whole = max(0, sum(end <= size for end in ends) - 2) // 2
        assert column("count", tmp_path / "t").get("f", 0) == whole
        assert ("truncated" in notices(tmp_path / "t")) == (size not in ends)


def test_json_cut_at_any_byte_gives_what_was_whole(tmp_path):
    text = json.dumps({"traceEvents": [complete("f", time, 1) for time in range(3)]})
    for size in range(text.index("[") + 1, text.index("]") + 1):
        (tmp_path / "t").write_text(text[:size])
        assert column("count", tmp_path / "t").get("f", 0) == text[:size].count("}")
        assert notices(tmp_path / "t")["truncated"] == 1


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress])
def test_a_compressed_file_cut_short_gives_what_was_whole(tmp_path, pack):
    first, second = pack(bytes(Trace().calls("f", range(1, 500)))), pack(LATER)
    (tmp_path / "t").write_bytes(first + second[:12])
    assert (column("count", tmp_path / "t"), notices(tmp_path / "t")) == ({"f": 499}, {"truncated": 1})


def test_a_failed_checksum_is_an_error(tmp_path):
    (tmp_path / "t").write_bytes(gzip.compress(GOOD)[:-8] + bytes(8))
    with pytest.raises(flatstat.FlatstatError, match="gzip data is damaged"):
        flatstat.profile(tmp_path / "t")


@pytest.mark.parametrize("sample", ["trace.proto", "pytorch.json"])
def test_random_damage_never_crashes(samples, tmp_path, sample):
    rng, content, results = random.Random(0), (samples / sample).read_bytes()[:6000], 0
    for _ in range(300):
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 20)):
            damaged[rng.randrange(200, len(damaged))] = rng.randrange(256)
        (tmp_path / "t").write_bytes(damaged)
        try:
            rows = flatstat.profile(tmp_path / "t", by="name,thread,arg:grid_size,launcher").rows
        except flatstat.FlatstatError:
            continue
        results += bool(rows)
        assert all(0 <= row["self"] <= row["total"] for row in rows)
    assert results > 100


def test_zeroed_bytes_between_two_json_strings_are_a_loss(tmp_path):
    data = save_json(tmp_path / "t.json", [complete(f"name{index}", index, 1) for index in range(9)]).read_bytes()
    start, end = data.index(b"ame2"), data.index(b"ame5")
    (tmp_path / "t.json").write_bytes(data[:start] + bytes(end - start) + data[end:])
    profile = flatstat.profile(tmp_path / "t.json")
    assert {row["name"] for row in profile.rows} == {f"name{index}" for index in (0, 1, 6, 7, 8)}
    assert [notice.code for notice in profile.notices if notice.lost] == ["damaged_records"]


def test_zeroed_bytes_in_a_timemory_string_are_an_error(samples, tmp_path):
    (tmp_path / "t.json").write_bytes((samples / "wall_clock.json").read_bytes().replace(b"fluxes", bytes(6)))
    with pytest.raises(flatstat.FlatstatError, match="NUL"):
        flatstat.profile(tmp_path / "t.json")
