"""The notices of the native code, by the codes under which it counts them."""

from collections.abc import Mapping

from flatstat._formats.reading import Reading
from flatstat._model.notices import Topic

_LOSSES = {
    "truncated": "{n} {file was|files were} cut short; every whole record was used",
    "damaged_records": "{n} damaged {record was|records were} skipped",
    "unfinished_slices": "{n} {slice|slices} never ended and {was|were} left out",
    "unmatched_ends": "{n} {end|ends} had no matching begin",
    "cut_slices": "{n} {slice was|slices were} cut short at the end of an enclosing slice",
    "negative_duration": "{n} {call ends before it starts and was|calls end before they start and were} left out",
    "invalid_events": "{n} {event was|events were} left out for a missing or unusable time, duration, type or id",
    "invalid_samples": "{n} counter {sample was|samples were} left out for a missing or unusable time or value",
    "untimed": "{n} {call has|calls have} no start or no end time, and {was|were} left out",
    "too_deep": "{n} {slice was|slices were} left out for lying more than 4,096 levels deep",
    "buffer_loss": "the tracer's buffer overflowed and lost {n} {chunk|chunks}; record with a larger buffer",
    "packet_loss": "the tracer lost packets in {n} {place|places}; record with a larger buffer",
    "lost_state": "{n} {event was|events were} left out because the tracer lost the state that {it needs|they need}",
    "unknown_clock": "{n} {event was|events were} left out because no snapshot ties {its|their} clock to the trace's",
    "unknown_track": "{n} {event was|events were} left out because {its|their} track is not fully described",
    "shared_tracks": "in {n} {place|places} a second process describes a track, so the calls of both may be mixed up; "
    "give each recording as a file of its own",
    "undefined_names": "{n} {slice has|slices have} a name that the trace never defines, shown as [No name]",
    "old_async_events": "{n} async {slice|slices} in the deprecated S and F form {was|were} left out",
    "unread_packets": "{n} {packet|packets} of ftrace or other system events {was|were} not read; "
    "--engine perfetto reads them",
}
_REMARKS = {
    "repeated_packets": "the tracer wrote {n} {event|events} twice, and {it counts|each counts} once",
    "other_packets": "{n} {packet|packets} of samples, logs or other data without calls {was|were} not read",
    "counter_samples": "{n} counter {sample is|samples are} no {call|calls}, and {was|were} not read; "
    "see --kind counter",
    "legacy_samples": "{n} counter {sample|samples} in the legacy form of protobuf events {was|were} not read",
    "partial_overlaps": "{n} {span partly overlaps|spans partly overlap} another on the same thread; the time that "
    "they share is self time of the later one",
    "runaway_kernels": "{n} {kernel spans|kernels span} ten or more later kernels of the same stream; the profiler may "
    "have recorded the end too late, which inflates the total",
}
TOPICS = {code: Topic(code, template, code in _LOSSES) for code, template in (_LOSSES | _REMARKS).items()}


def report(counts: Mapping[str, int], reading: Reading) -> None:
    for code, count in counts.items():
        if code == "truncated":  # counted once a file, whichever layer meets the cut
            reading.source.cut_short = True
        elif code != "runaway_kernels" or reading.has_serial_streams:
            reading.note(TOPICS[code], count)
