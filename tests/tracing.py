"""Writes small traces with Perfetto's own bindings, and compares rows with numpy."""

import json

import numpy as np
import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb

import flatstat

BEGIN, END, INSTANT = 1, 2, 3


class Trace:
    def __init__(self):
        self.message = pb.Trace()

    def packet(self, sequence=1, **fields):
        return self.message.packet.add(trusted_packet_sequence_id=sequence, **fields)

    def thread(self, uuid, pid=10, tid=None, name="", sequence=1):
        thread = {"pid": pid, "tid": tid or uuid, "thread_name": name}
        self.packet(sequence, track_descriptor={"uuid": uuid, "thread": thread})
        return self

    def event(self, kind, time, name=None, track=1, category=None, sequence=1, **arguments):
        event = self.packet(sequence, timestamp=int(time)).track_event
        event.type, event.track_uuid = kind, track
        if name is not None:
            event.name = name
        if category:
            event.categories.append(category)
        for key, value in arguments.items():
            field = {int: "int_value", float: "double_value", str: "string_value"}[type(value)]
            event.debug_annotations.add(name=key, **{field: value})
        return self

    def call(self, name, start, duration, track=1, category=None, sequence=1, **arguments):
        self.event(BEGIN, start, name, track, category, sequence, **arguments)
        return self.event(END, start + duration, None, track, None, sequence)

    def calls(self, name, durations, start=0, **keywords):
        """One after another."""
        for duration in durations:
            self.call(name, start, duration, **keywords)
            start += duration + 1
        return self

    def __bytes__(self):
        return self.message.SerializeToString()

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(self))
        return path


def complete(name, start, duration, tid=1, **more):
    """A JSON event, with times in microseconds."""
    return {"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": start, "dur": duration, **more}


def save_json(path, events, **more):
    path.write_text(json.dumps({**more, "traceEvents": events}))
    return path


def by_name(*inputs, **keywords):
    return {row["name"]: row for row in flatstat.profile(*inputs, **keywords).rows}


def column(name, *inputs, **keywords):
    """One column, by the row's key, or by the tuple of its keys if `by` has several."""
    profile = flatstat.profile(*inputs, **{"by": "name", **keywords})
    keys = [tuple(row[key] for key in profile.keys) for row in profile.rows]
    return {key if len(key) > 1 else key[0]: row[name] for key, row in zip(keys, profile.rows, strict=True)}


def notices(*inputs, **keywords):
    return {notice.code: notice.count for notice in flatstat.profile(*inputs, **keywords).notices}


def assert_describes(row, values, percentiles=(1, 16, 50, 84, 99)):
    assert (row["count"], row["total"], row["min"], row["max"]) == (len(values), sum(values), min(values), max(values))
    assert row["std"] == (pytest.approx(np.std(values, ddof=1), rel=1e-9) if len(values) > 1 else None)
    for percentile in percentiles:
        assert row[f"p{percentile}"] == pytest.approx(np.percentile(values, percentile), rel=row["error"] + 1e-15)


def assert_same_rows(left, right):
    assert len(left.rows) == len(right.rows) > 0
    for one, other in zip(left.rows, right.rows, strict=True):
        assert one == {**other, "std": other["std"] and pytest.approx(other["std"], rel=1e-9)}
