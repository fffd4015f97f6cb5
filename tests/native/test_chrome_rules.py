import gzip
import json

import pytest
from tracing import column, complete, notices, save_json

import flatstat

FIRST, LAST = json.dumps(complete("a", 0, 2)), json.dumps(complete("a", 10, 2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.json"


@pytest.mark.parametrize(
    "text",
    [
        f"[{FIRST},{LAST}]",
        f"\ufeff[\r\n{FIRST},\r\n\r\n{LAST},\r\n]\r\n",
        f"[{{}},{FIRST}{LAST}]",
        f'{{"other": {{"x": NaN}}, "traceEvents": [{FIRST},{LAST}], "more": ["]"]}}',
        f'{{"filler": "{"x" * 3_000_000}", "traceEvents": [{FIRST},{LAST}]}}',
        f'[{FIRST},{{"ph":"X","name":"a","pid":"1","tid":"1","ts":"1e1","dur":"2.0","args":{{"x":NaN,"y":"a"b"}}}}]',
        f"[{FIRST}]\n[{LAST}]",
    ],
    ids=["plain", "windows", "no commas", "object", "late array", "strings and bad arguments", "joined"],
)
def test_what_writers_really_produce(path, text):
    path.write_bytes(text.encode())
    assert (column("total", path), notices(path)) == ({"a": 4000}, {})


@pytest.mark.parametrize(
    "damaged",
    [
        '{"ph":"X","name":"say "hi"","ts":3,"dur":1}',
        '{"ph":"X","name":"one " quote","ts":3,"dur":1}',
        '{"name":"C:\\dir\\","ph":"X","ts":3,"dur":1}',
        '{"ph":"X","name":"b","ts":3,"du',
        '{"ph":"X","name":"b","ts":3,"dur":1,"args":{"a":[1,2}',
        '{"ph":"X","name":"b","args":' + "[" * 100_000 + "]" * 100_000 + "}",
        '{"ph":"X","name":"b","ts":3,"dur":1,"args":{"a":1',
        "\0\0\0 garbage ]",
    ],
    ids=["quotes", "one quote", "backslash", "half", "brackets", "deep", "cut in arguments", "garbage"],
)
def test_a_damaged_event_costs_only_itself(path, damaged):
    path.write_text(
        f'{{"traceEvents":[{FIRST},\n{damaged},\n{LAST},\n{damaged},\n{json.dumps(complete("z", 20, 1))}]}}'
    )
    assert (column("total", path), notices(path)) == ({"a": 4000, "z": 1000}, {"damaged_records": 2})


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [("1704161511420306.491", 1704161511420306491), ("0.0005", 1), ("0.00049", 0), ("1.5E3", 1_500_000), ("25e-4", 3)],
)
def test_microseconds_convert_exactly(path, text, nanoseconds):
    path.write_text(f'[{{"ph":"X","name":"a","pid":1,"tid":1,"ts":0,"dur":{text}}}]')
    assert column("total", path) == {"a": nanoseconds}


@pytest.mark.parametrize("duration", ["null", '"soon"', "1e30", "NaN", "-1"])
def test_an_unusable_duration_is_counted(path, duration):
    path.write_text(f'[{FIRST},{{"ph":"X","name":"b","pid":1,"tid":1,"ts":5,"dur":{duration}}}]')
    assert column("count", path) == {"a": 1}
    assert notices(path) == {"negative_duration" if duration == "-1" else "invalid_events": 1}


def test_escapes_and_bytes_that_are_not_utf8(path):
    names = [rb"\ud83d\ude00 \u00e9\t\"", rb"C:\qux", b"\xff", b"\xfe"]
    path.write_bytes(b"[" + b"".join(b'{"ph":"X","name":"%s","ts":0,"dur":1},' % name for name in names) + b"]")
    assert column("count", path).keys() == {'😀 é\t"', "C:\\qux", "\\xff", "\\xfe"}


def test_events_at_one_timestamp(path):
    def edge(phase, time, name=None):
        return {"ph": phase, "ts": time, "pid": 1, "tid": 1, "name": name}

    events = [edge("B", 0, "first"), complete("child", 5, 1), complete("parent", 5, 9), edge("E", 5)]
    save_json(path, [*events, edge("B", 20, "instant"), edge("E", 20)])
    assert column("self", path) == {"first": 5000, "parent": 8000, "child": 1000, "instant": 0}


def test_kinds_come_from_categories_or_else_from_processes(path):
    events = [
        complete("k", 0, 9, cat="kernel"),
        complete("inside", 1, 2, cat="kernel"),
        complete("op", 0, 5, 2, cat="cpu_op"),
    ]
    events += [complete("g", 0, 5, pid="6"), {"ph": "M", "name": "process_name", "pid": 6, "args": {"name": "GPU0"}}]
    expected = {("k", "kernel"): 9000, ("inside", "kernel"): 2000, ("op", "host"): 5000, ("g", "kernel"): 5000}
    assert column("self", save_json(path, events), by="name,kind") == expected


@pytest.mark.parametrize("is_last", [False, True])
def test_the_rank_comes_from_pytorch(tmp_path, is_last):
    members = [("distributedInfo", {"backend": "nccl", "rank": 34}), ("traceEvents", [complete("a", 0, 1)] * 2000)]
    path = tmp_path / "worker-2.json.gz"
    path.write_bytes(gzip.compress(json.dumps(dict(members[::-1] if is_last else members)).encode()))
    assert column("count", path, by="rank") == {34: 2000}


def test_other_json_is_refused(path):
    for text in '{"name": "x"}', '[{"name": "x"}]', "[1, 2]":
        path.write_text(text)
        with pytest.raises(flatstat.FlatstatError, match=r"t\.json: .*not a"):
            flatstat.profile(path)
