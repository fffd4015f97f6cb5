// The protobuf wire format.
#pragma once

#include <array>

#include "core/base.hpp"

namespace flatstat {

// A tag precedes each value. It holds the field's number and, in its low three bits, the wire type.
using Tag = uint64_t;
enum WireType : uint64_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
constexpr Tag number(uint64_t field) { return field << 3 | kVarint; }
constexpr Tag fixed64(uint64_t field) { return field << 3 | kFixed64; }
constexpr Tag message(uint64_t field) { return field << 3 | kDelimited; }  // or a string
constexpr Tag kMapKey = message(1), kMapValue = message(2);                // in an entry of a map between strings

constexpr uint64_t field_number(Tag tag) { return tag >> 3; }
constexpr uint64_t wire_type(Tag tag) { return tag & 7; }
inline bool is_among(Tag tag, std::initializer_list<Tag> tags) { return std::count(tags.begin(), tags.end(), tag); }

// Closes the gaps between the 7-bit groups in up to eight bytes of a varint, whose top bits are clear.
inline uint64_t join_groups(uint64_t word) {
  word -= (word & 0x7F007F007F007F00) >> 1;
  word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
  return (word & 0x000000000FFFFFFF) | (word >> 32) << 28;
}

// Reads the fields of one message. After a malformed field, `damaged()` holds and nothing more is read.
class Fields {
 public:
  explicit Fields(Text bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool more() const { return at_ != end_; }
  bool damaged() const { return damaged_; }
  const char* position() const { return at_; }

  [[gnu::always_inline]] uint64_t varint() {
    if (__builtin_expect(at_ != end_ && static_cast<uint8_t>(*at_) < 128, 1)) return static_cast<uint8_t>(*at_++);
    if (end_ - at_ >= 2 && static_cast<uint8_t>(at_[1]) < 128) {
      at_ += 2;
      return (static_cast<uint8_t>(at_[-2]) & 127u) | static_cast<uint64_t>(at_[-1]) << 7;
    }
    if (end_ - at_ >= 8) {
      uint64_t word = load_word(at_);  // up to eight bytes at once, cut at the first clear top bit
      if (uint64_t stops = ~word & 0x8080808080808080) {
        at_ += __builtin_ctzll(stops) / 8 + 1;
        return join_groups(word & (stops ^ (stops - 1)) & 0x7F7F7F7F7F7F7F7F);
      }
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 70 && at_ != end_; shift += 7) {
      uint64_t byte = static_cast<uint8_t>(*at_++);
      value |= (byte & 127) << shift;
      if (byte < 128) return value;
    }
    return fail();
  }

  [[gnu::always_inline]] Text bytes() { return take(varint()); }
  [[gnu::always_inline]] void read(uint64_t& target) { target = varint(); }
  [[gnu::always_inline]] void read(Text& target) { target = bytes(); }
  template <class Target>
  [[gnu::always_inline]] void read_varying(Target& target) {  // only a `LayoutLearner` tells the two apart
    read(target);
  }
  static Fields inside(Text message) { return Fields(message); }

  [[gnu::always_inline]] void skip(Tag tag) {
    if (!field_number(tag)) return void(fail());
    if (wire_type(tag) == kVarint) return void(varint());
    if (wire_type(tag) == kDelimited) return void(bytes());
    if (wire_type(tag) != kFixed64 && wire_type(tag) != kFixed32) return void(fail());
    take(wire_type(tag) == kFixed64 ? 8 : 4);
  }

  [[gnu::always_inline]] Text take(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - at_)) size = fail();
    at_ += size;
    return {at_ - size, static_cast<size_t>(size)};
  }

 private:
  uint64_t fail() {
    at_ = end_;
    damaged_ = true;
    return 0;
  }

  const char *at_, *end_;
  bool damaged_ = false;
};

// A field of a message that is too rare to deserve a loop of its own.
struct Field {
  uint64_t tag = 0, value = 0;
  Text bytes;

  int32_t int32() const { return static_cast<int32_t>(value); }
  uint32_t uint32() const { return static_cast<uint32_t>(value); }
  int64_t int64() const { return static_cast<int64_t>(value); }
  int64_t us_as_ns() const { return saturating_multiply(int64(), 1000); }
};

// Calls `visit` with each field, and returns whether the message was whole.
template <class Visit>
bool each_field(Text bytes, Visit visit) {
  Fields fields(bytes);
  while (fields.more()) {
    Field field;
    field.tag = fields.varint();
    if (field_number(field.tag) && wire_type(field.tag) == kVarint) {
      field.value = fields.varint();
    } else if (wire_type(field.tag) == kFixed64) {
      if (Text raw = fields.take(8); !raw.empty()) field.value = load_word(raw.data());
    } else if (wire_type(field.tag) == kDelimited) {
      field.bytes = fields.bytes();
    } else {
      fields.skip(field.tag);
    }
    if (!fields.damaged()) visit(field);
  }
  return !fields.damaged();
}

// The last field with each of these tags. Its own tag is 0 if there is none.
template <class... Tags>
std::array<Field, sizeof...(Tags)> find_fields(Text bytes, Tags... tags) {
  std::array<Field, sizeof...(Tags)> found;
  each_field(bytes, [&](const Field& field) {
    Field* place = found.data();
    ((field.tag == tags ? void(*place = field) : void(), ++place), ...);
  });
  return found;
}

inline Field find_field(Text bytes, Tag tag) { return find_fields(bytes, tag)[0]; }

template <class Visit>
void each_message(Text bytes, Tag tag, Visit visit) {
  each_field(bytes, [&](const Field& field) {
    if (field.tag == tag) visit(field.bytes);
  });
}

}  // namespace flatstat
