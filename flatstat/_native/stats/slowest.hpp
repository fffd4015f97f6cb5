// The few calls of each row with the greatest values.
#pragma once

#include <limits>
#include <vector>

#include "core/base.hpp"

namespace flatstat {

template <class Value>
class Slowest {
 public:
  struct Call {
    Value value;
    int64_t start;
    int32_t track;
  };

  explicit Slowest(size_t count) : count_(std::max<size_t>(count, 1)) {}

  // Values whose row is negative are passed over.
  void add(Column<int32_t> row_of, Column<Value> values, Column<int64_t> starts, Column<int32_t> tracks, size_t size) {
    constexpr size_t kStretch = 256;  // its candidates are found first, so that their rows can be fetched together
    for (size_t first = 0; first < size; first += kStretch) {
      size_t candidates[kStretch], found = 0;
      for (size_t at = first; at < std::min(first + kStretch, size); ++at) {
        auto row = static_cast<size_t>(row_of[at]);
        if (row >= least_.size()) {
          if (row_of[at] < 0) continue;
          least_.resize(row + 1, std::numeric_limits<Value>::lowest()), rows.resize(row + 1);
        }
        candidates[found] = at, found += values[at] >= least_[row];
      }
      auto row_at = [&](size_t index) { return static_cast<size_t>(row_of[candidates[index]]); };
      for (size_t index = 0; index < found; ++index) __builtin_prefetch(rows[row_at(index)].data(), 1);
      for (size_t index = 0; index < found; ++index) {
        size_t at = candidates[index];
        offer(row_at(index), {values[at], starts[at], tracks[at]});
      }
    }
  }

  std::vector<std::vector<Call>> rows;  // each is a heap, whose first call is the next to be displaced

 private:
  // Of equal calls, the earlier counts as the slower.
  static bool is_slower(const Call& a, const Call& b) {
    return a.value != b.value ? a.value > b.value : a.start < b.start;
  }

  [[gnu::noinline]] void offer(size_t row, Call call) {
    std::vector<Call>& calls = rows[row];
    if (calls.empty()) calls.reserve(std::min<size_t>(count_, 8));
    if (calls.size() == count_) {
      if (!is_slower(call, calls[0])) return;
      std::pop_heap(calls.begin(), calls.end(), is_slower), calls.pop_back();
    }
    calls.push_back(call), std::push_heap(calls.begin(), calls.end(), is_slower);
    if (calls.size() == count_) least_[row] = calls[0].value;
  }

  size_t count_;
  std::vector<Value> least_;  // by row: the value that a call needs to be among them
};

}  // namespace flatstat
