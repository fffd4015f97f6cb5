// The fields of a TracePacket and its TrackEvent that most packets use.
//
// `Wire` is `Fields` or `LayoutLearner`. A text with null data is absent. Rare fields are only noted, and read later.
#pragma once

#include "perfetto/schema.hpp"

namespace flatstat {

struct EventFields {
  Text bytes, name, category, legacy;
  uint64_t type = 0, name_iid = 0, category_iid = 0, uuid = 0;
  uint32_t categories = 0, counters = 0;
  bool has_uuid = false, uuid_varies = false, has_rare_fields = false, damaged = false;

  template <class Wire>
  bool parse(Wire wire) {
    using namespace TrackEvent;
    while (wire.more()) {
      Tag tag = wire.varint();
      if (tag == kType) {
        type = wire.varint();
      } else if (tag == kNameIid) {
        wire.read_varying(name_iid);
      } else if (tag == kName) {
        wire.read_varying(name);
      } else if (tag == kLegacyEvent) {
        wire.read(legacy);
      } else if (tag == kCategoryIids) {
        wire.read(category_iid);
        ++categories;
      } else if (tag == kCategories) {
        wire.read(category);
        ++categories;
      } else if (tag == kTrackUuid) {
        uuid_varies |= type == kTypeCounter;  // samples that are only counted need no track
        uuid_varies ? wire.read_varying(uuid) : wire.read(uuid);
        has_uuid = true;
      } else {
        counters += tag == kExtraCounterValues;
        has_rare_fields |= is_among(tag, {kTimestampDeltaUs, kThreadTimeDeltaUs, kThreadInstructionCountDelta,
                                          kTimestampAbsoluteUs, kExtraCounterTrackUuids, kExtraDoubleCounterValues});
        wire.skip(tag);
      }
    }
    return !(damaged = wire.damaged());
  }
};

struct Packet {
  EventFields event;
  Text interned, defaults;
  uint64_t time = 0, sequence = 0;
  uint32_t machine = 0, flags = 0, clock = 0;
  bool has_time = false, has_sequence = false, after_loss = false, is_first = false, has_rare_fields = false;
  bool is_compressed = false, damaged = false;

  template <class Wire>
  bool parse(Wire& wire) {
    using namespace TracePacket;
    while (wire.more()) {
      Tag tag = wire.varint();
      if (tag == kTimestamp) {
        wire.read_varying(time);
        has_time = true;
      } else if (tag == kTrustedPacketSequenceId) {
        wire.read(sequence);
        has_sequence = true;
      } else if (tag == kSequenceFlags) {
        flags |= static_cast<uint32_t>(wire.varint());
      } else if (tag == kIncrementalStateCleared) {
        if (wire.varint()) flags |= kSeqIncrementalStateCleared;
      } else if (tag == kPreviousPacketDropped) {
        after_loss = wire.varint();
      } else if (tag == kTimestampClockId) {
        clock = static_cast<uint32_t>(wire.varint());
      } else if (tag == kFirstPacketOnSequence) {
        is_first = wire.varint();
      } else if (tag == kMachineId) {
        machine = static_cast<uint32_t>(wire.varint());
      } else if (tag == kTrackEvent) {
        wire.read_varying(event.bytes);
      } else if (tag == kInternedData) {
        wire.read(interned);
      } else if (tag == kTracePacketDefaults) {
        wire.read(defaults);
      } else {
        has_rare_fields |= wire_type(tag) == kDelimited;
        is_compressed |= tag == kCompressedPackets || tag == kZstdCompressedPackets;
        wire.skip(tag);
      }
    }
    damaged = wire.damaged();
    return !damaged && event.parse(wire.inside(event.bytes));
  }
};

}  // namespace flatstat
