// Decodes the events of an XPlane file. Python finds the planes and lines, and says what their events mean.
#pragma once

#include <unordered_map>

#include "core/lexicon.hpp"
#include "perfetto/wire.hpp"

namespace flatstat {

// Entries by their id. Writers count ids from 0 or 1, and those are found without hashing.
template <class Entry>
class ById {
 public:
  size_t size() const { return entries_.size(); }

  Entry& add(uint64_t id) {
    if (id < kDense && id >= dense_.size()) dense_.resize(id + 1);
    (id < kDense ? dense_[id] : sparse_[id]) = static_cast<uint32_t>(entries_.size() + 1);
    return entries_.emplace_back();
  }

  [[gnu::always_inline]] Entry* find(uint64_t id) {
    uint32_t place = 0;
    if (id < dense_.size()) {
      place = dense_[id];
    } else if (auto found = sparse_.find(id); found != sparse_.end()) {
      place = found->second;
    }
    return place ? &entries_[place - 1] : nullptr;
  }

 private:
  static constexpr uint64_t kDense = 1 << 20;

  std::vector<Entry> entries_;
  std::vector<uint32_t> dense_;  // the position of each entry, plus 1
  std::unordered_map<uint64_t, uint32_t> sparse_;
};

// An event has marks, which are bits: those that Python gives to its name, and to the name of each of its stats.
// Its line has a category for each set of marks.
class XPlaneDecoder {
 public:
  static constexpr size_t kMarkSets = 64, kMaxNames = 1 << 22, kMaxNameBytes = 1 << 30, kMaxEvent = 64 << 20;

  struct Line {
    int32_t track = 0;
    int64_t start = 0;  // in ns; its events count from here in ps
    std::array<uint32_t, kMarkSets> categories{};
    std::vector<std::pair<std::string, std::string>> arguments;  // which all its events have
  };

  XPlaneDecoder(Lexicon lexicon, TextCache marks_of_event, TextCache marks_of_stat)
      : events(lexicon.wanted.size()),
        lexicon_(std::move(lexicon)),
        marks_of_event_(std::move(marks_of_event)),
        marks_of_stat_(std::move(marks_of_stat)),
        wants_values_(lexicon_.lacks_values()) {}

  // Forgets the names of the plane before. With `short_names`, a display name stands for the name.
  void open_plane(bool short_names);
  // Each takes one entry of the plane's map. All come before its first line is opened.
  void define_event(Text entry);
  void define_stat(Text entry);
  void open_line(const Line& line);
  // Decodes whole fields of the line, from its first event on, and returns the bytes used.
  size_t feed(Text data, bool last);

  Events events;
  Counts counts;
  bool has_late_parent = false;  // an event came after a shorter one that starts with it, so they need sorting

 private:
  static constexpr uint8_t kPassed = 128;

  struct EventName {
    std::string text, stats;  // the latter are fields of its metadata, and hold for all its events
    bool is_resolved = false;
    int32_t id = 0;
    uint32_t marks = 0;
    std::vector<int64_t> arguments;
  };
  struct StatName {
    std::string text;
    bool is_resolved = false, is_wanted = false, has_details = false;
    uint32_t marks = 0;
  };

  void count_name(size_t bytes);
  void decode(Text event);
  void resolve(EventName& name);
  void resolve(StatName& name);
  uint32_t marks_of(Text stat, Arguments& arguments);
  uint32_t read_stat(Text stat, Arguments& arguments);
  void store(const StatName& name, Text stat, Arguments& arguments);
  void store_details(Text details, Arguments& arguments);

  Lexicon lexicon_;
  TextCache marks_of_event_, marks_of_stat_;
  bool wants_values_, short_names_ = false, is_line_lost_ = false;
  ById<EventName> event_names_;
  ById<StatName> stat_names_;
  // The marks of each stat with a one-byte id whose value is known not to be wanted, with the bit `kPassed`.
  std::array<uint8_t, 128> passed_stats_{};
  size_t name_bytes_ = 0;
  Line line_;
  Arguments of_line_{};
  int64_t last_start_ = kMissing, last_duration_ = 0;
};

}  // namespace flatstat
