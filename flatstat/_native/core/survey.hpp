// Finds out which arguments the events of each name have, so that a later pass can ask for no more than those.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "core/base.hpp"

namespace flatstat {

// Parsing every event's arguments would slow the pass by a third. So unless a name is watched, it looks at its first
// events and then at a fixed share, chosen by a hash so that no rhythm of the program hides a key.
// Name 0 stands for any name: ends have none of their own. Once very many names have had keys, those of further names
// are told for any name too, since telling is slow, and fewer of their events count as first.
class KeySurvey {
 public:
  static constexpr uint64_t kVaries = 0;

  // Is told of a key with a hash of its value when a name first has it, and with `kVaries` once its events have
  // differed in it. An empty key says that they differ in which keys they have.
  using Tell = std::function<void(Text key, int32_t name, uint32_t category, uint64_t value)>;
  // Says for each name whether it is watched. It is asked about many at once, since it must wait for Python's lock.
  using Watches = std::function<std::vector<bool>(const std::vector<int32_t>& names)>;

  KeySurvey(Tell tell, Watches watches) : tell_(std::move(tell)), watches_(std::move(watches)) {}

  bool is_looking() const { return is_looking_; }

  [[gnu::always_inline]] void begin_event(int32_t name, uint32_t category) {
    if (is_looking_ && name_) end_event();
    name_ = name > 0 && name < kMaxNames && met_.size() < kMaxPairs / 2 ? name : 0;
    category_ = category, keys_ = 0;
    if (static_cast<size_t>(name_) >= names_.size()) names_.resize(2 * name_ + 1), owned_.resize(names_.size());
    Events& events = names_[name_];
    is_looking_ = !events.is_settled;
    if (is_looking_) {
      if (!events.count) events.is_owner = owners_ < kMaxOwners;
      events.is_settled =
          name_ ? ++events.count == (events.is_owner ? kFirst : kFirstOfLate) : ++unnamed_ == kFirstUnnamed;
      if (events.is_settled) events.is_watched = true, unasked_.push_back(name_);
    }
    if (events_ % kEventsPerQuestion == 0 && !unasked_.empty()) ask();
    is_looking_ |= events.is_watched | ((mix(0, ++events_) >> 32) % kOneIn == 0);
    if (!events.is_owner) name_ = 0;
  }

  // Whether `meet` makes use of this event's values.
  bool compares_values() const { return name_; }

  void meet(Text key, Text value) {
    if (key.empty() || met_.size() == kMaxPairs) return;
    uint64_t key_hash = hash_text(key), hash = name_ ? hash_text(value) | 1 : kVaries;
    keys_ += key_hash;
    auto [entry, is_new] = met_.try_emplace(mix(mix(key_hash, name_), category_), hash);
    if (!is_new && (entry->second == hash || entry->second == kVaries)) return;
    if (!is_new) entry->second = kVaries;
    tell_(key, name_, category_, entry->second);
  }

 private:
  static constexpr uint64_t kFirst = 32, kFirstOfLate = 2, kFirstUnnamed = 1 << 16, kOneIn = 32;
  static constexpr uint64_t kEventsPerQuestion = 1 << 15;
  static constexpr int32_t kMaxNames = 1 << 17;
  static constexpr size_t kMaxPairs = 1 << 19, kMaxOwners = 1 << 11;

  // Of one name. It is small, so that those of many names stay in the processor's cache.
  struct Events {
    uint8_t count = 0;  // up to `kFirst`
    bool is_owner = false, is_watched = false;
    bool is_settled = false;  // its first events are over
  };

  struct Owned {
    uint64_t keys = 0;  // of the first event
    bool has_other_keys = false;
  };

  [[gnu::noinline]] void ask() {
    std::vector<bool> answers = watches_(unasked_);
    for (size_t at = 0; at < unasked_.size(); ++at) names_[unasked_[at]].is_watched = answers.at(at);
    unasked_.clear();
  }

  void end_event() {
    Owned& owned = owned_[name_];
    if (names_[name_].count == 1) owned.keys = keys_, owners_ += keys_ != 0;
    if (owned.keys != keys_ && !std::exchange(owned.has_other_keys, true)) tell_({}, name_, category_, kVaries);
  }

  Tell tell_;
  Watches watches_;
  std::vector<Events> names_;
  std::vector<Owned> owned_;
  std::vector<int32_t> unasked_;  // these names count as watched meanwhile
  uint64_t events_ = 0, unnamed_ = 0;
  std::unordered_map<uint64_t, uint64_t> met_;  // the value, by a hash of the name, the category and the key
  size_t owners_ = 0;                           // the names whose first event had keys
  int32_t name_ = 0;
  uint32_t category_ = 0;
  uint64_t keys_ = 0;  // the sum of the hashes of this event's keys
  bool is_looking_ = false;
};

}  // namespace flatstat
