// Cuts a Perfetto trace into packets, and finds the next packet after damage.
#pragma once

#include "perfetto/schema.hpp"

namespace flatstat {

class Framing {
 public:
  static constexpr size_t kMaxPacket = 256 << 20;  // the most that Perfetto's own writers can encode

  explicit Framing(Counts& counts) : counts_(counts) {}

  static constexpr size_t kSlack = 64;

  // Passes whole packets to `visit` until it returns false, and tells it whether `kSlack` bytes can be read behind
  // each. Returns the number of bytes used; the caller offers the rest again with more behind it. With `last`, there
  // is no more.
  template <class Visit>
  size_t split(Text data, bool last, Visit visit) {
    size_t at = 0;
    while (at < data.size()) {
      if (searching_) {
        at = search(data, at, last);
        if (searching_) break;
      }
      // Most packets are so short that one byte holds their length.
      const char *next = data.data() + at, *far = data.data() + data.size() - std::min(data.size(), 2 + 127 + kSlack);
      while (next < far && next[0] == kPacketTag && static_cast<uint8_t>(next[1]) < 128) {
        Text packet(next + 2, static_cast<uint8_t>(next[1]));
        next = packet.data() + packet.size();
        if (!visit(packet, true)) return static_cast<size_t>(next - data.data());
      }
      at = static_cast<size_t>(next - data.data());
      if (data[at] == 0) {  // omnitrace leaves a zero byte between two packets
        ++at;
        continue;
      }
      Frame frame = frame_at(data, at, kMaxPacket);
      if (frame.state == State::kWhole) {
        at = frame.end;
        if (!visit(frame.packet, data.size() - at >= kSlack)) return at;
      } else if (frame.state == State::kPartial && !last) {
        return at;
      } else {
        searching_ = true;
        maybe_cut_ = frame.state == State::kPartial;
        ++at;
      }
    }
    if (searching_ && last) {
      ++counts_[maybe_cut_ ? "truncated" : "damaged_records"];
      searching_ = false;
    }
    return at;
  }

  // Whether `head`, which may end anywhere, starts with packets. Text may seem to, as their tag is a newline.
  static bool starts_trace(Text head) {
    for (size_t at = 0, count = 0; at < head.size() && count < kProbes; ++count) {
      Frame frame = frame_at(head, at, kMaxPacket);
      if (frame.state == State::kBad || !has_packet_fields(frame.packet, frame.state == State::kWhole))
        return count > 0 && has_sequence_or_track(frame_at(head, 0, kMaxPacket).packet);
      if (frame.state == State::kPartial) break;
      at = frame.end;
    }
    return head.find_first_not_of("\r\n") != Text::npos || head.size() == 1;
  }

 private:
  // Whether the wire types are plausible: a few known fields are numbers, and other fields up to 127 are messages.
  static bool has_packet_fields(Text packet, bool is_whole) {
    using namespace TracePacket;
    for (Fields fields(packet); fields.more();) {
      Tag tag = fields.varint();
      if (fields.damaged()) return !is_whole;
      bool is_number =
          is_among(number(field_number(tag)),
                   {kTrustedUid, kTimestamp, kTrustedPacketSequenceId, kSequenceFlags, kIncrementalStateCleared,
                    kPreviousPacketDropped, kTimestampClockId, kTrustedPid, kFirstPacketOnSequence, kMachineId});
      bool may_be_number = is_number || field_number(tag) > 127;
      if (!field_number(tag)) return false;
      if (wire_type(tag) == kVarint ? !may_be_number : is_number || wire_type(tag) != kDelimited) return false;
      fields.skip(tag);
      if (fields.damaged()) return !is_whole;
    }
    return true;
  }

  static bool has_sequence_or_track(Text packet) {
    return find_field(packet, TracePacket::kTrustedPacketSequenceId).tag ||
           find_field(packet, TracePacket::kTrackDescriptor).tag;
  }

  enum class State { kWhole, kPartial, kBad };
  struct Frame {
    State state;
    Text packet = {};  // as much of it as there is
    size_t end = 0;
  };

  static constexpr char kPacketTag = '\n';  // `Trace.packet`, the only field of a trace
  // The search accepts only small packets, so that it takes linear time. Larger ones are skipped with the damage.
  static constexpr size_t kMaxProbe = 2048;
  static constexpr size_t kProbes = 3;

  [[gnu::always_inline]] static Frame frame_at(Text data, size_t at, size_t limit) {
    if (data[at] != kPacketTag) return {State::kBad};
    Fields fields({data.data() + at + 1, data.size() - at - 1});
    uint64_t size = fields.varint();
    if (fields.damaged()) return {data.size() - at > 10 ? State::kBad : State::kPartial};
    if (size > limit) return {State::kBad};
    size_t start = static_cast<size_t>(fields.position() - data.data());
    if (size > data.size() - start) return {State::kPartial, {fields.position(), data.size() - start}};
    return {State::kWhole, {fields.position(), size}, start + size};
  }

  // Whether several packets in a row start here, each well formed and with a sequence id.
  static State probe(Text data, size_t at, bool last) {
    for (size_t count = 0; count < kProbes; ++count) {
      if (at == data.size()) return last ? State::kWhole : State::kPartial;
      Frame frame = frame_at(data, at, kMaxProbe);
      if (frame.state != State::kWhole) return last ? State::kBad : frame.state;
      bool has_sequence = false;
      auto visit = [&](const Field& field) { has_sequence |= field.tag == TracePacket::kTrustedPacketSequenceId; };
      if (!each_field(frame.packet, visit) || !has_sequence) return State::kBad;
      at = frame.end + (frame.end < data.size() && data[frame.end] == 0);
    }
    return State::kWhole;
  }

  size_t search(Text data, size_t at, bool last) {
    for (; (at = data.find(kPacketTag, at)) != Text::npos; ++at) {
      State state = probe(data, at, last);
      if (state == State::kBad) continue;
      if (state == State::kWhole) {
        ++counts_["damaged_records"];
        searching_ = false;
      }
      return at;
    }
    return data.size();
  }

  Counts& counts_;
  bool searching_ = false, maybe_cut_ = false;
};

}  // namespace flatstat
