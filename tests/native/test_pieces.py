"""One JSON file that is decoded in pieces gives what it gives on one core, whatever lies at the seams."""

import json
import random

import pytest
from tracing import column, complete, save_json

import flatstat
from flatstat._formats.chrome import decoding, pieces


@pytest.fixture
def adopted(monkeypatch):
    """Makes the pieces small, and lists the ends of those that were used."""
    monkeypatch.setattr(decoding, "_WORTH_SHARING", 0)
    monkeypatch.setattr(pieces, "PIECE", 3000)
    monkeypatch.setattr(pieces, "_REACH", 1000)
    ends, decoded = [], pieces.decoded_pieces
    monkeypatch.setattr(
        pieces, "decoded_pieces", lambda *given: (ends.append(each[1]) or each for each in decoded(*given))
    )
    return ends


def events(chance, count=3000):
    for index in range(count):
        place = {"pid": chance.choice([1, "1"]), "tid": chance.randrange(index // 200 + 1), "ts": 10 * index}
        args = {"size": chance.randrange(4), "text": chance.choice(["}", "a", '"', "size", "{"]), "list": [1, "size"]}
        yield chance.choice(
            [
                {"ph": "X", "name": f"n{chance.randrange(index // 50 + 1)}", "dur": 15, "args": args, **place},
                {"name": "pair", "cat": "c", **place, "ph": chance.choice("BE")},
                {"ph": chance.choice("be"), "name": "async", "id": index % 3, **place},
                {"ph": "C", "name": "memory", "args": {"used": index}, **place},
                {"ph": "M", "name": "thread_name", "args": {"name": f"t{index}"}, **place},
            ]
        )


FAULTS = {
    "none": lambda text, at: text,
    "damage": lambda text, at: text[:at] + "\0" * 40 + text[at + 40 :],
    "cut": lambda text, at: text[:at],
    "joined": lambda text, at: text + text,
    "look-alike": lambda text, at: text[:at] + text[at:].replace("[1,", "[" + '{"name": "x"}, ' * 400, 1),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_any_number_of_cores_gives_the_same(tmp_path, adopted, fault):
    chance = random.Random(fault)
    text = json.dumps({"traceEvents": list(events(chance))}, indent=chance.choice([None, 1]))
    (path := tmp_path / "t.json").write_text(FAULTS[fault](text, len(text) * 3 // 4))
    for options in {"by": "name,rank,thread,arg:size,arg:text"}, {"kind": "counter"}:
        one, three = (flatstat.profile(path, jobs=jobs, **options) for jobs in (1, 3))
        assert (three.rows, three.notices) == (one.rows, one.notices)
    assert len(adopted) > 40


def test_an_argument_is_found_among_values_that_look_like_its_key(tmp_path):
    shapes = [
        {"a": "size", "size": 1},
        {"a": ["size", 2], "size": 1},
        {"a": {"size": 2}, "size": 1},
        {"a": '"size":2', "size": 1},
    ]
    calls = [complete("call", 10 * k, 1, args=shapes[k % 4]) for k in range(40)]
    assert column("count", save_json(tmp_path / "t.json", calls), by="arg:size") == {"1": 40}
