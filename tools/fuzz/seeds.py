"""Writes the fuzzers' first inputs: pieces of the sample traces, and packets of the kinds that those lack."""

import runpy
import sys
import tempfile
from pathlib import Path

from google.protobuf import text_format
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb

SAMPLES = Path(__file__).parents[2] / "sample_traces"
TESTS = SAMPLES.with_name("tests")
_OTF2_HEADER = 18
_RARE_PACKETS = """
packet { trusted_packet_sequence_id: 1 sequence_flags: 1 thread_descriptor { pid: 1 tid: 2 reference_timestamp_us: 9 }
  trace_packet_defaults { timestamp_clock_id: 64 track_event_defaults { extra_counter_track_uuids: 5 } } }
packet { trusted_packet_sequence_id: 1 clock_snapshot { clocks { clock_id: 3 timestamp: 1 }
  clocks { clock_id: 64 timestamp: 2 is_incremental: true unit_multiplier_ns: 10 } } }
packet { track_descriptor { uuid: 5 counter {} } }
packet { trusted_packet_sequence_id: 1 timestamp: 4 track_event { type: 1 categories: "k" name_iid: 3 } }
packet { trusted_packet_sequence_id: 1 timestamp: 4 track_event { type: 2 extra_counter_values: 1
  debug_annotations { name: "a" dict_entries { name: "b" array_values { double_value: 1.5 } } } } }
packet { clock_snapshot { clocks { clock_id: 3 timestamp: 1 } clocks { clock_id: 6 timestamp: 7 } } }
packet { trusted_packet_sequence_id: 1 track_event { timestamp_delta_us: 1 legacy_event { phase: 88 duration_us: 9 } } }
packet { trusted_packet_sequence_id: 1 track_event { timestamp_delta_us: 1 name: "n" legacy_event { phase: 66 } } }
packet { trusted_packet_sequence_id: 1 track_event { timestamp_absolute_us: 30 name: "n"
  legacy_event { phase: 98 local_id: 1 id_scope: "s" pid_override: 4 tid_override: 5 } } }
packet { trusted_packet_sequence_id: 1 interned_data { event_names { iid: 3 name: "late" } } }
packet { translation_table { slice_name { raw_to_deobfuscated_name { key: "n" value: "m" } } } }
packet { trace_config {} } packet { trace_config {} }
packet { trace_stats { buffer_stats { chunks_discarded: 1 } } }
packet { compressed_packets: "x" }
"""
_RARE_EVENTS = r"""
{"ph":"X","ts":0,"dur":9,"pid":1,"tid":1,"name":"\ud83d\ude00"},{"ph":"B","ts":"1e0","pid":1,"tid":1,"name":"b"},
{"ph":"X","ts":2,"dur":20.0005,"pid":1,"tid":1,"args":{"a":{"b":[1,"x"]},"bytes":NaN}},{"ph":"E","ts":12,"pid":1,"tid":1},
{"ph":"b","ts":1,"pid":"p","id2":{"local":"0x1"},"cat":"c"},{"ph":"e","ts":1,"pid":"p","id":1},{"ph":"i","s":"g","ts":3}]
"""


def _xplanes() -> list[bytes]:
    planes = runpy.run_path(str(TESTS / "xplanes.py"))["training"]().message.planes
    return [plane.SerializeToString() for plane in planes]


def _otf2_chunks() -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        anchor = runpy.run_path(str(TESTS / "otf2_archives.py"))["solver"](Path(folder, "run"))
        return [path.read_bytes()[_OTF2_HEADER:] for path in sorted(anchor.parent.rglob("*.evt"))]


def main(folder: Path) -> None:
    trace, events = pb.Trace.FromString((SAMPLES / "trace.proto").read_bytes()), (SAMPLES / "pytorch.json").read_bytes()
    seeds = {
        "perfetto": [
            text_format.Parse(_RARE_PACKETS, pb.Trace()).SerializeToString(),
            *(
                pb.Trace(packet=[*trace.packet[:20], *trace.packet[at : at + 30]]).SerializeToString()
                for at in range(20, len(trace.packet), 400)
            ),
        ],
        "chrome": [_RARE_EVENTS.encode(), *(events[at : at + 2000] for at in range(0, len(events), len(events) // 20))],
        "xplane": _xplanes(),
        "otf2": _otf2_chunks(),
    }
    for target, contents in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(contents):
            (folder / target / f"seed-{index}").write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
