"""Protobuf's own bindings for XPlane files, made from the numbers of their fields."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_SCHEMA = {
    "XSpace": "planes 1 XPlane*, errors 2 string*, warnings 3 string*, hostnames 4 string*",
    "XPlane": "id 1 int64, name 2 string, lines 3 XLine*, event_metadata 4 EventEntry*, stat_metadata 5 StatEntry*, "
    "stats 6 XStat*",
    "XLine": "id 1 int64, name 2 string, timestamp_ns 3 int64, events 4 XEvent*, duration_ps 9 int64",
    "XEvent": "metadata_id 1 int64, offset_ps 2 int64, duration_ps 3 int64, stats 4 XStat*, num_occurrences 5 int64",
    "XStat": "metadata_id 1 int64, double_value 2 double, uint64_value 3 uint64, int64_value 4 int64, "
    "str_value 5 string, ref_value 7 uint64",
    "XEventMetadata": "id 1 int64, name 2 string, display_name 4 string, stats 5 XStat*",
    "XStatMetadata": "id 1 int64, name 2 string",
    "EventEntry": "key 1 int64, value 2 XEventMetadata",
    "StatEntry": "key 1 int64, value 2 XStatMetadata",
}


def _space_class() -> Any:
    file, Field = descriptor_pb2.FileDescriptorProto(name="xplane.proto"), descriptor_pb2.FieldDescriptorProto
    for title, fields in _SCHEMA.items():
        message = file.message_type.add(name=title)
        for name, number, sort in map(str.split, fields.split(", ")):
            label = Field.LABEL_REPEATED if sort.endswith("*") else Field.LABEL_OPTIONAL
            field, sort = message.field.add(name=name, number=int(number), label=label), sort.rstrip("*")
            if sort in _SCHEMA:
                field.type, field.type_name = Field.TYPE_MESSAGE, sort
            else:
                field.type = getattr(Field, f"TYPE_{sort.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("XSpace"))


XSpace = _space_class()
