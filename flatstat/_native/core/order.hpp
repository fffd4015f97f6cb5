// A stable argsort for timestamps, which mostly come in long ascending runs.
//
// numpy's sort is not used because its AVX-512 version is ten times slower than this on AMD's Zen 4.
#pragma once

#include <numeric>
#include <vector>

#include "core/base.hpp"

namespace flatstat {

// Merges two ascending runs that lie side by side. Only the part in which they overlap is moved.
inline void merge_neighbours(uint64_t* first, uint64_t* middle, uint64_t* last, uint64_t* spare) {
  constexpr ptrdiff_t kStride = 8;
  if (middle[-1] < *middle) return;
  uint64_t *target = std::lower_bound(first, middle, *middle), *right = middle;
  uint64_t *left = spare, *left_end = std::copy(target, middle, spare);
  auto take_least = [&] {  // without a branch, which would be mispredicted half of the time
    bool is_right = *right < *left;
    *target++ = is_right ? *right : *left;
    right += is_right, left += !is_right;
  };
  while (left_end - left >= kStride && last - right >= kStride) {
    if (left[kStride - 1] < *right) {
      std::memcpy(target, left, sizeof *left * kStride), target += kStride, left += kStride;
    } else if (right[kStride - 1] < *left) {  // the target lags by what is left of the left run, so no overlap
      std::memcpy(target, right, sizeof *right * kStride), target += kStride, right += kStride;
    } else {
      for (ptrdiff_t step = 0; step < kStride; ++step) take_least();
    }
  }
  while (left != left_end && right != last) take_least();
  std::copy(left, left_end, target);
}

// Sorts distinct words. A word that is only a few places late is moved there, and any other begins a new run.
inline void sort_runs(uint64_t* words, size_t size, uint64_t* spare) {
  constexpr size_t kReach = 16;
  std::vector<size_t> starts;  // of the runs that have not been merged; each is more than twice as long as the next
  for (size_t at = 0; at < size;) {
    size_t start = at;
    for (++at; at < size; ++at) {
      uint64_t word = words[at];
      if (words[at - 1] < word) continue;
      if (at - start >= kReach && word < words[at - kReach]) break;
      size_t place = at;
      for (; place > start && word < words[place - 1]; --place) words[place] = words[place - 1];
      words[place] = word;
    }
    for (; !starts.empty() && (at == size || start - starts.back() <= 2 * (at - start)); starts.pop_back())
      merge_neighbours(words + starts.back(), words + std::exchange(start, starts.back()), words + at, spare);
    starts.push_back(start);
  }
}

// Writes to `order` the indices that put `keys` in ascending order. `spare` is as large as `order`.
inline void stable_order(Column<int64_t> keys, size_t size, uint64_t* order, uint64_t* spare) {
  int64_t low = kNever, high = kMissing;
  bool is_sorted = true;
  for (size_t at = 0; at < size; ++at) {
    int64_t key = keys[at];
    is_sorted &= key >= high;
    low = std::min(low, key), high = std::max(high, key);
    order[at] = static_cast<uint64_t>(key);
  }
  int index_bits = bit_width(size), key_bits = bit_width(static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
  if (is_sorted || index_bits + key_bits > 64) {
    std::iota(order, order + size, 0);
    if (!is_sorted) std::stable_sort(order, order + size, [&](uint64_t a, uint64_t b) { return keys[a] < keys[b]; });
    return;
  }
  for (size_t at = 0; at < size; ++at) order[at] = (order[at] - static_cast<uint64_t>(low)) << index_bits | at;
  sort_runs(order, size, spare);
  for (size_t at = 0; at < size; ++at) order[at] &= (uint64_t{1} << index_bits) - 1;
}

}  // namespace flatstat
