// The state that the packets of one writer build up.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/lexicon.hpp"
#include "perfetto/clocks.hpp"
#include "perfetto/tracks.hpp"

namespace flatstat {

// Interned values by iid. Writers mostly count their iids up, so small ones index an array of pages. Others use a map.
template <class Value>
class Interned {
 public:
  Value* find(uint64_t iid) {
    if (iid / kPage < pages_.size() && pages_[iid / kPage])
      if (std::optional<Value>& entry = (*pages_[iid / kPage])[iid % kPage]) return &*entry;
    auto found = sparse_.find(iid);
    return found == sparse_.end() ? nullptr : &found->second;
  }

  // Returns the stored value. If the iid is defined already, that is the earlier one.
  Value& define(uint64_t iid, Value value) {
    if (Value* known = find(iid)) return *known;
    uint64_t page = iid / kPage;
    if (page > 2 * ++size_ + 32) return sparse_[iid] = std::move(value);
    if (page >= pages_.size()) pages_.resize(page + 1);
    if (!pages_[page]) pages_[page] = std::make_unique<Page>();
    return (*pages_[page])[iid % kPage].emplace(std::move(value));
  }

 private:
  static constexpr size_t kPage = 16;
  using Page = std::array<std::optional<Value>, kPage>;

  std::vector<std::unique_ptr<Page>> pages_;
  std::unordered_map<uint64_t, Value> sparse_;
  size_t size_ = 0;
};

struct InternedCategory {
  std::string text;
  uint32_t id;
};

// What a packet with the "state cleared" flag forgets.
struct IncrementalState {
  Interned<Name> names;
  Interned<InternedCategory> categories;
  Interned<std::string> annotation_names, annotation_values;
  uint32_t default_clock = 0;
  uint64_t default_track = 0;
  std::vector<uint64_t> default_counters, default_real_counters;
  std::unordered_map<uint64_t, double> counter_sums;  // of incremental counters, by the uuid of the track
  uint32_t checked_counters = 0;  // how many leading `default_counters` are known to be counter tracks

  [[gnu::noinline]] void clear() { *this = {}; }
};

// How a begin finds its end: by time, as Perfetto has it, or by the order of the file.
enum class Pairing : uint8_t {
  kByTime,
  kNextEnd,    // the next end of its sequence and track that no later begin takes
  kNextEvent,  // the very next event of its sequence and track if that is an end, and otherwise by time
};

// A begin that waits for its end. One that is paired by time has been passed on, and only keeps its end from the
// others.
struct OpenSlice {
  OpenSlice() {}  // left to be filled in place

  Event begin;
  Arguments arguments;
  Pairing pairing;
};

struct Sequence {
  uint32_t id = 0, machine = 0;
  Clocks* clocks = nullptr;
  bool valid = false;       // `state` has been cleared, and no packet was lost since
  int32_t trace = -1;       // which of the file's joined traces had its last packet
  int32_t started_in = -1;  // and which had the last that was marked as its first
  bool is_replaying = false;       // its packets repeat earlier ones
  int64_t latest_time = kMissing;  // of its events on a private clock
  IncrementalState state;
  std::optional<int64_t> legacy_time;
  std::optional<ThreadId> thread;
  std::optional<int64_t> described_pid;
  int32_t segment = -1;  // numbers the packets since the last clear or loss; -1 until an event needs their thread
  uint64_t recent_uuid = 0;
  int32_t recent_route = -1;
  std::unordered_map<int32_t, std::vector<OpenSlice>> waiting;  // by route
  std::vector<OpenSlice>* on_route = nullptr;                   // those of `waiting_route`
  int32_t waiting_route = -1;
  size_t open_slices = 0;

  void forget_tracks() {
    recent_route = segment = -1;
    state.checked_counters = 0;
  }
};

}  // namespace flatstat
