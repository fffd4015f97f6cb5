// Converts timestamps to the trace's clock through chains of clock snapshots.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "perfetto/schema.hpp"

namespace flatstat {

class Clocks {
 public:
  // The clock of packets that name none. With 0, their timestamps are trace time already.
  uint32_t default_clock = 0;

  void fix_trace_clock() { fixed_ = true; }
  bool is_trace_clock(uint32_t id) const { return id == trace_clock_; }

  // Returns whether the snapshot lists a private clock, which is one that belongs to a single sequence.
  bool add_snapshot(Text snapshot, uint32_t sequence) {
    std::map<uint64_t, int64_t> readings, global;
    each_message(snapshot, ClockSnapshot::kClocks, [&](Text entry) {
      auto id = find_field(entry, Clock::kClockId).uint32();
      if (clocks_.size() > kMaxClocks) throw LimitError(kMaxClocks, "clocks");
      if (readings.size() > kMaxInSnapshot) throw LimitError(kMaxInSnapshot, "clocks in one snapshot");
      ClockState& clock = clocks_[key(id, sequence)];
      clock.incremental = is_private(id) && find_field(entry, Clock::kIsIncremental).value;
      clock.multiplier = std::max<int64_t>(1, find_field(entry, Clock::kUnitMultiplierNs).int64());
      clock.running = saturating_multiply(find_field(entry, Clock::kTimestamp).int64(), clock.multiplier);
      readings[key(id, sequence)] = clock.running;
      if (!is_private(id)) global[id] = clock.running;
    });
    if (readings.size() > global.size()) link(readings, true);
    if (global.size() > 1) link(global, false);

    auto primary = find_field(snapshot, ClockSnapshot::kPrimaryTraceClock).uint32();
    if (!primary && global.count(kBuiltinClockBoottime) && !global.count(kBuiltinClockTraceFile))
      primary = kBuiltinClockBoottime;
    if (primary) default_clock = primary;
    if (primary && !fixed_) trace_clock_ = primary;
    return readings.size() > global.size();
  }

  // A timestamp in nanoseconds on its own clock, or nothing for a private clock that no snapshot has listed yet.
  // An incremental clock advances, so this is called once for each packet.
  std::optional<int64_t> read(uint32_t id, uint32_t sequence, int64_t value) {
    if (id == trace_clock_) return value;
    ClockState* clock = find(key(id, sequence));
    if (!clock) return is_private(id) ? std::nullopt : std::optional(value);
    value = saturating_multiply(value, clock->multiplier);
    return clock->incremental ? clock->running = saturating_add(clock->running, value) : value;
  }

  [[gnu::always_inline]] std::optional<int64_t> convert(uint32_t id, uint32_t sequence, int64_t time) {
    fixed_ = true;
    return id == trace_clock_ ? time : follow_chain(id, sequence, time);
  }

  [[gnu::noinline]] std::optional<int64_t> follow_chain(uint32_t id, uint32_t sequence, int64_t time) {
    ClockState* clock = find(key(id, sequence));
    if (!clock) return std::nullopt;
    if (clock->chain.empty() && std::exchange(clock->searched, groups_.size()) != groups_.size())
      clock->chain = find_chain(key(id, sequence));
    if (clock->chain.empty()) return std::nullopt;
    for (const Hop& hop : clock->chain) {
      const std::vector<int64_t>& from = hop.from->values;
      auto first = from.begin() + static_cast<ptrdiff_t>(hop.from->ordered_since);
      auto index = static_cast<size_t>(std::upper_bound(first + 1, from.end(), time) - 1 - from.begin());
      __int128 moved = static_cast<__int128>(time) - from[index] + hop.to->values[index];
      time = static_cast<int64_t>(std::clamp<__int128>(moved, -1, kNever));
    }
    return time;
  }

 private:
  static constexpr size_t kMaxClocks = 1 << 18, kMaxInSnapshot = 64, kMaxLinks = 64, kMaxSnapshots = 1 << 16;
  static constexpr size_t kMaxHops = 4;

  struct Series {
    std::vector<int64_t> values;
    size_t ordered_since = 0;  // a clock goes back where the trace of another machine was appended
  };
  using Group = std::map<uint64_t, Series>;  // all snapshots that list the same clocks
  struct Hop {
    const Series *from, *to;
  };
  struct ClockState {
    int64_t multiplier = 1, running = 0;
    bool incremental = false;
    std::vector<const Group*> groups;
    std::vector<Hop> chain;
    size_t searched = 0;  // the number of groups when a chain was last looked for
  };

  static bool is_private(uint32_t id) { return id >= 64 && id < 128; }
  static uint64_t key(uint32_t id, uint32_t sequence) { return is_private(id) ? uint64_t{sequence} << 32 | id : id; }

  ClockState* find(uint64_t clock_key) {
    if (recent_ && clock_key == recent_key_) return recent_;
    auto found = clocks_.find(clock_key);
    recent_key_ = clock_key;
    return recent_ = found == clocks_.end() ? nullptr : &found->second;
  }

  // Stores readings. Links lead from private clocks but never to them, so that `find_chain` visits no other sequence.
  void link(const std::map<uint64_t, int64_t>& readings, bool from_private) {
    std::vector<uint64_t> keys;
    for (const auto& reading : readings) keys.push_back(reading.first);
    auto [entry, is_new] = groups_.try_emplace(keys);
    if (groups_.size() > kMaxClocks) throw LimitError(kMaxClocks, "sets of clocks");
    for (auto [clock_key, value] : readings) {
      std::vector<const Group*>& links = clocks_[clock_key].groups;
      if (is_new && is_private(static_cast<uint32_t>(clock_key)) == from_private && links.size() < kMaxLinks)
        links.push_back(&entry->second);
      Series& series = entry->second[clock_key];
      if (series.values.size() == kMaxSnapshots) {
        series.values.erase(series.values.begin(), series.values.begin() + kMaxSnapshots / 2);
        series.ordered_since -= std::min(series.ordered_since, kMaxSnapshots / 2);
      }
      if (!series.values.empty() && value < series.values.back()) series.ordered_since = series.values.size();
      series.values.push_back(value);
    }
  }

  std::vector<Hop> find_chain(uint64_t source) {
    std::map<uint64_t, std::vector<Hop>> chains{{source, {}}};
    std::vector<uint64_t> queue{source};
    for (size_t next = 0; next < std::min(queue.size(), kMaxLinks) && chains[queue[next]].size() < kMaxHops; ++next) {
      uint64_t from = queue[next];
      for (const Group* group : clocks_[from].groups) {
        for (const auto& [to, series] : *group) {
          auto [entry, is_new] = chains.try_emplace(to, chains[from]);
          if (!is_new) continue;
          entry->second.push_back({&group->at(from), &series});
          if (to == trace_clock_) return entry->second;
          queue.push_back(to);
        }
      }
    }
    return {};
  }

  uint32_t trace_clock_ = kBuiltinClockBoottime;
  bool fixed_ = false;
  std::unordered_map<uint64_t, ClockState> clocks_;
  std::map<std::vector<uint64_t>, Group> groups_;
  uint64_t recent_key_ = 0;
  ClockState* recent_ = nullptr;
};

}  // namespace flatstat
