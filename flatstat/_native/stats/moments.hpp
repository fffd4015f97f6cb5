// Count, sums, extremes and variance of the values in each row.
#pragma once

#include <vector>

#include "core/base.hpp"

namespace flatstat {

template <class Value>
struct RowMoments;

// Whole numbers are summed exactly, and so are their squares.
template <>
struct RowMoments<int64_t> {
  __int128 total = 0, self = 0, outer = 0;
  __uint128_t sum_of_squares = 0;  // without `carries` times 2^128
  int64_t count = 0, carries = 0, low = kNever, high = kMissing;

  [[gnu::always_inline]] void add(int64_t value, int64_t self_time, bool outermost) {
    ++count;
    low = std::min(low, value), high = std::max(high, value);
    total += value, self += self_time, outer += value & -int64_t{outermost};
    auto square = static_cast<__uint128_t>(__int128{value} * value);
    if (__builtin_add_overflow(sum_of_squares, square, &sum_of_squares)) ++carries;
  }

  // The sum of the squared distances from the mean. Those from a whole number next to it are found without rounding.
  double squares() const {
    if (!count) return 0;
    using Real = long double;
    __int128 near = total / count, rest = total - near * count;
    __uint128_t exact = sum_of_squares - static_cast<__uint128_t>(near) * static_cast<__uint128_t>(total + rest);
    Real rough = Real(carries) * 0x1p128L + Real(sum_of_squares) - Real(near) * Real(total + rest);
    return static_cast<double>((rough < 0x1p127L ? Real(exact) : rough) - Real(rest) * Real(rest) / Real(count));
  }
};

template <>
struct RowMoments<double> {
  long double total = 0, self = 0, outer = 0;
  int64_t count = 0;
  double low = 0, high = 0, first = 0;
  // Welford's running terms. They are of the distance from `first`, so that large, close values keep their digits.
  double mean = 0, running_squares = 0;

  void add(double value, int64_t self_time, bool outermost) {
    if (!count++) low = high = first = value;
    low = std::min(low, value), high = std::max(high, value);
    total += value, self += self_time, outer += outermost ? value : 0;
    double distance = value - first, step = distance - mean;
    mean += step * (1 / static_cast<double>(count));
    running_squares += step * (distance - mean);
  }

  double squares() const { return running_squares; }
};

// Values whose row is negative are passed over.
template <class Value>
struct Moments {
  std::vector<RowMoments<Value>> rows;

  void add(Column<int32_t> row_of, Column<Value> values, Column<int64_t> self_times, Column<bool> outermost,
           size_t count) {
    constexpr size_t kAhead = 16, kCachedRows = 2048;
    RowMoments<Value>* known = rows.data();
    for (size_t at = 0, size = rows.size(); at < count; ++at) {
      if (size > kCachedRows && at + kAhead < count && static_cast<size_t>(row_of[at + kAhead]) < size) {
        const RowMoments<Value>& coming = known[row_of[at + kAhead]];
        __builtin_prefetch(&coming.total, 1), __builtin_prefetch(&coming.high, 1);
      }
      auto row = static_cast<size_t>(row_of[at]);
      if (row >= size) {
        if (row_of[at] < 0) continue;
        rows.resize(size = row + 1), known = rows.data();
      }
      known[row].add(values[at], self_times[at], outermost[at]);
    }
  }
};

}  // namespace flatstat
