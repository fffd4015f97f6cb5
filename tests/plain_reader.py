"""A short, slow reader of Perfetto traces, against which the native one is tested."""

import itertools
from collections import defaultdict

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb


def events_of(data):
    sequences = {}
    for packet in pb.Trace.FromString(data).packet:
        if packet.sequence_flags & 1:
            sequences[packet.trusted_packet_sequence_id] = {"names": {}, "categories": {}, "track": 0, "clock": None}
        state = sequences[packet.trusted_packet_sequence_id]
        if packet.HasField("trace_packet_defaults"):
            state["track"] = packet.trace_packet_defaults.track_event_defaults.track_uuid
        state["names"].update((entry.iid, entry.name) for entry in packet.interned_data.event_names)
        state["categories"].update((entry.iid, entry.name) for entry in packet.interned_data.event_categories)
        if packet.HasField("clock_snapshot"):
            boot, private = packet.clock_snapshot.clocks
            state["clock"] = boot.timestamp
            assert private.is_incremental
        if not packet.HasField("track_event"):
            continue
        time, event = packet.timestamp, packet.track_event
        if packet.timestamp_clock_id == 64:
            time = state["clock"] = state["clock"] + time
        categories = [*(state["categories"][iid] for iid in event.category_iids), *event.categories]
        name = state["names"][event.name_iid] if event.name_iid else event.name
        yield time, event.track_uuid or state["track"], event.type, name, ",".join(categories)


def spans_of(data):
    """The sorted (name, category, start, duration, depth) of all finished slices."""
    return sorted((s["name"], s["category"], s["start"], s["end"] - s["start"], s["depth"]) for s in list_slices(data))


def compute_self_times(slices):
    """By `serial`. Each interval between two events of a track belongs to the open slice that began last."""
    self_times = dict.fromkeys((each["serial"] for each in slices), 0)
    for track in {each["track"] for each in slices}:
        own = [each for each in slices if each["track"] == track]
        for start, end in itertools.pairwise(sorted({each[edge] for each in own for edge in ("start", "end")})):
            if serials := [each["serial"] for each in own if each["start"] <= start and end <= each["end"]]:
                self_times[max(serials)] += end - start
    return self_times


def list_slices(data):
    stacks, spans, serials = defaultdict(list), [], itertools.count()
    cut = defaultdict(list)  # By track: the named slices that were cut short, and may yet meet their own end.

    def remove_top(stack):
        top = stack.pop()
        if top["end"] is not None:
            spans.append(top | {"name": top["name"] or "[No name]", "depth": len(stack)})

    for time, track, kind, name, category in sorted(events_of(data), key=lambda event: event[0]):
        stack = stacks[track]
        for index in reversed(range(len(stack))):
            end = stack[index]["end"]
            if end is None:
                continue
            if index < len(stack) - 1 and any(entry["end"] is None for entry in stack[index + 1 :]):
                while end < time and len(stack) > index:
                    if stack[-1]["end"] is None and stack[-1]["name"]:
                        cut[track].append(len(spans))
                    stack[-1]["end"] = end
                    remove_top(stack)
            elif end < time or not (kind == 3 and stack[index]["start"] == time):
                remove_top(stack)
        if kind != 2:
            interval = {"start": time, "end": time if kind == 3 else None}
            stack.append({"name": name, "category": category, "track": track, "serial": next(serials), **interval})
            continue
        for entry in reversed(stack):
            names_match = not name or not entry["name"] or name == entry["name"]
            if entry["end"] is None and names_match and category in ("", entry["category"]):
                entry["end"] = time
                if entry is stack[-1]:
                    remove_top(stack)
                break
        else:
            matches = [index for index in cut[track] if spans[index]["name"] == name]
            for index in matches[-1:]:
                cut[track].remove(index)
                spans[index] |= {"end": time, "has_late_end": True}
    for stack in stacks.values():
        while stack:
            remove_top(stack)
    return spans
