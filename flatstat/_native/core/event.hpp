// What decoders write and the nester reads. Python sorts events by their first word, and reads no other.
#pragma once

#include "core/base.hpp"

namespace flatstat {

// A sample is one value of a counter. Python takes samples out of the events before it gives the rest to the nester.
enum class Phase : uint32_t { kDropped, kBegin, kEnd, kComplete, kInstant, kSample };

// `id` is the vocabulary's, which may stand for many names. `tag` is a hash of the name itself, by which an end finds
// its begin; it is 0 for no name.
struct Name {
  int32_t id = 0;
  uint32_t tag = 0;
};

struct Event {
  static constexpr uint32_t kPhaseMask = 7, kAsync = 8, kCategoryShift = 4;

  int64_t time;
  int64_t extent;  // the duration of a complete event; for an async one, the id of its stack; a sample's double
  Name name;
  int32_t track;
  uint32_t code;

  static uint32_t encode(Phase phase, uint32_t category, bool async = false) {
    return category << kCategoryShift | (async ? kAsync : 0) | static_cast<uint32_t>(phase);
  }
  Phase phase() const { return static_cast<Phase>(code & kPhaseMask); }
  bool async() const { return code & kAsync; }
  uint32_t category() const { return code >> kCategoryShift; }
};
static_assert(sizeof(Event) == 32);

using Events = Records<Event>;

constexpr size_t kMaxArguments = 32;
constexpr size_t kMaxDepth = 4096;
constexpr size_t kMaxTracks = 1 << 21;

}  // namespace flatstat
