"""The protobuf tags and enum values in the decoder's `schema.hpp` are those of Perfetto's own descriptors."""

import re
from pathlib import Path

import pytest
from google.protobuf.descriptor import FieldDescriptor
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb

DECODER = Path(__file__).parents[2] / "flatstat/_native/perfetto"
HEADER = (DECODER / "schema.hpp").read_text()
NAMESPACES = re.findall(r"^namespace ([A-Z]\w+) \{(?:  // in (\w+))?(.*?)^\}", HEADER, re.M | re.S)
MESSAGES = {f"{outer}.{name}" if outer else name: body for name, outer, body in NAMESPACES}

# Android writes this field, but the package's TracePacket no longer declares it.
NOT_IN_PACKAGE = {"TracePacket": {"frame_timeline_event": ("message", 76)}}

WIRE_TYPES = {
    getattr(FieldDescriptor, f"TYPE_{kind}"): wire_type
    for wire_type, kinds in [
        ("number", "BOOL ENUM INT32 INT64 UINT32 UINT64"),
        ("fixed64", "DOUBLE FIXED64"),
        ("message", "BYTES MESSAGE STRING"),
    ]
    for kind in kinds.split()
}


def snake_case(name):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def descriptor(message):
    return pb.DESCRIPTOR.pool.FindMessageTypeByName(f"perfetto.protos.{message}")


def declared_tags(message):
    return {field.name: (WIRE_TYPES.get(field.type), field.number) for field in descriptor(message).fields}


def tags_in(text):
    found = re.findall(r"\bk(\w+) =\s+(\w+)\((\d+)\)", text)
    return {snake_case(name): (wire_type, int(number)) for name, wire_type, number in found}


def enums_in(text):
    return {
        enum: {snake_case(name).upper(): int(value) for name, value in re.findall(r"\bk(\w+) = (\d+)", body)}
        for enum, body in re.findall(r"enum (\w+) : \w+ \{(.*?)\}", text, re.S)
    }


@pytest.mark.parametrize("message", MESSAGES)
def test_tags(message):
    declared = NOT_IN_PACKAGE.get(message, {}) | declared_tags(message)
    tags = tags_in(MESSAGES[message])
    assert tags == {name: declared.get(name) for name in tags}


@pytest.mark.parametrize(("enum", "values"), enums_in(HEADER).items())
def test_enum_values(enum, values):
    owner = next((descriptor(name) for name, body in MESSAGES.items() if enum in enums_in(body)), pb.DESCRIPTOR)
    declared = {value.name: value.number for value in owner.enum_types_by_name[enum].values}
    assert values == {name: declared.get(name) for name in values}


@pytest.mark.parametrize("message", ["EventCategory", "EventName", "DebugAnnotationName"])
def test_interned_entries_have_the_tags_of_an_interned_string(message):
    tags = tags_in(MESSAGES["InternedString"])
    assert declared_tags(message).items() >= {"iid": tags["iid"], "name": tags["str"]}.items()


def test_every_constant_is_checked():
    checked = [*map(tags_in, MESSAGES.values()), *enums_in(HEADER).values()]
    assert sum(map(len, checked)) == HEADER.count("=") > 0


def test_the_decoder_makes_no_tag_from_a_bare_number():
    for path in DECODER.iterdir():
        if path.name not in ("schema.hpp", "wire.hpp"):
            assert not re.findall(r"\b(?:number|fixed64|message)\(\d+\)", path.read_text()), path.name
