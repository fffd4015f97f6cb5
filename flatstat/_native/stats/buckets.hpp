// Lists of a sketch's buckets: making them from values, merging them, and making them coarser.
// The loops here have no branches on the values, which the processor could not predict.
#pragma once

#include <vector>

#include "core/order.hpp"

namespace flatstat {

struct Bucket {
  int64_t key, count;
};

// With distinct keys, ascending.
struct Buckets {
  Bucket* data;
  size_t size;
};

// Memory that is used again and again, and holds nothing in between.
template <class T>
class Scratch {
 public:
  T* of_size(size_t size) {
    if (size > items_.size()) items_.resize(size);
    return items_.data();
  }

 private:
  std::vector<T> items_;
};

// Keys are ordered like their values. Zero has the key 0, and shares it with nothing.
inline int64_t coarsen(int64_t key, int bits) {
  return key > 0 ? ((key - 1) >> bits) + 1 : key < 0 ? -(((-key - 1) >> bits) + 1) : 0;
}

inline int64_t key_of(double value, int shift) {
  int64_t bits = bit_cast<int64_t>(value), magnitude = std::min(bits & kNever, kNever - 1);
  int64_t key = (magnitude >> shift) + 1;
  return magnitude == 0 ? 0 : bits < 0 ? -key : key;
}

// Low bits that are clear in every value, as in whole numbers, can go without merging anything.
inline int clear_bits(Buckets buckets) {
  uint64_t used = uint64_t{1} << 62;
  for (size_t at = 0; at < buckets.size; ++at)
    used |= static_cast<uint64_t>(std::abs(buckets.data[at].key) - (buckets.data[at].key != 0));
  return __builtin_ctzll(used);
}

// Writes `bucket_at(0)` and those after it, which ascend, with one bucket for each key. Returns their number.
template <class BucketAt>
[[gnu::always_inline]] inline size_t join_equal(size_t size, Bucket* target, BucketAt bucket_at) {
  if (!size) return 0;
  Bucket *first = target, last = *target = bucket_at(0);
  for (size_t at = 1; at < size; ++at) {
    Bucket next = bucket_at(at);
    bool is_new = next.key != last.key;
    target += is_new;
    *target = last = {next.key, saturating_add(last.count & (int64_t{is_new} - 1), next.count)};
  }
  return static_cast<size_t>(target - first) + 1;
}

// Drops so many more bits from ascending buckets, and returns how many remain.
inline size_t coarsen_all(Bucket* buckets, size_t size, int bits) {
  return join_equal(size, buckets, [&](size_t at) {
    return Bucket{coarsen(buckets[at].key, bits), buckets[at].count};
  });
}

inline size_t merge_buckets(Buckets one, Buckets other, Bucket* target) {
  const Bucket *a = one.data, *a_end = a + one.size, *b = other.data, *b_end = b + other.size, *first = target;
  while (a != a_end && b != b_end) {
    int64_t takes_a = a->key <= b->key, takes_b = b->key <= a->key;
    *target++ = {std::min(a->key, b->key), saturating_add(a->count & -takes_a, b->count & -takes_b)};
    a += takes_a, b += takes_b;
  }
  return static_cast<size_t>(std::copy(b, b_end, std::copy(a, a_end, target)) - first);
}

// Its results are valid until the next call.
class BucketSorter {
 public:
  // Of buckets in any order.
  Buckets sort(const std::vector<Bucket>& loose) {
    size_t size = loose.size();
    Bucket* result = result_.of_size(size);
    std::copy(loose.begin(), loose.end(), result);
    int clear = clear_bits({result, size});  // short keys sort faster
    for (size_t at = 0; at < size; ++at) result[at].key = coarsen(result[at].key, clear);
    uint64_t* order = words_.of_size(2 * size);
    stable_order({&result->key, 2}, size, order, order + size);
    return {result, join_equal(size, result, [&](size_t at) { return loose[order[at]]; })};
  }

  // Of the bits of positive values, which it leaves in disorder.
  Buckets count(std::vector<uint64_t>& values, int shift) {
    size_t size = values.size();
    Bucket* result = result_.of_size(size + 1);
    if (!size) return {result, 0};
    uint64_t low = values[0], high = low, used = 0;
    for (uint64_t value : values) low = std::min(low, value), high = std::max(high, value), used |= value;
    int dropped = std::max(shift, __builtin_ctzll(used)), clear = dropped - shift;
    uint64_t first = low >> dropped, range = (high >> dropped) - first;
    auto key_at = [&](uint64_t offset) { return static_cast<int64_t>((first + offset) << clear) + 1; };
    if (range < 3 * size) {
      uint32_t* counts = counts_.of_size(range + 1);
      std::fill_n(counts, range + 1, 0);
      for (uint64_t value : values) ++counts[(value >> dropped) - first];
      Bucket* target = result;
      for (uint64_t offset = 0; offset <= range; ++offset)
        *target = {key_at(offset), counts[offset]}, target += counts[offset] != 0;
      return {result, static_cast<size_t>(target - result)};
    }
    for (uint64_t& value : values) value = (value >> dropped) - first;
    const uint64_t* sorted = radix_sort(values.data(), size, bit_width(range));
    return {result, join_equal(size, result, [&](size_t at) { return Bucket{key_at(sorted[at]), 1}; })};
  }

 private:
  static constexpr size_t kFew = 24;
  static constexpr int kMaxDigit = 11;  // bits

  // Sorts words of so many bits by their digits, the lowest first. Returns where they then are.
  const uint64_t* radix_sort(uint64_t* words, size_t size, int bits) {
    if (size <= kFew) return std::sort(words, words + size), words;
    int most = std::min(bit_width(size), kMaxDigit), passes = (bits + most - 1) / most,
        digit = (bits + passes - 1) / passes;
    uint64_t mask = (uint64_t{1} << digit) - 1, *spare = words_.of_size(size);
    uint32_t* places = counts_.of_size(mask + 1);
    for (int done = 0; done < bits; done += digit, std::swap(words, spare)) {
      std::fill_n(places, mask + 1, 0);
      for (size_t at = 0; at < size; ++at) ++places[words[at] >> done & mask];
      uint32_t before = 0;
      for (uint64_t value = 0; value <= mask; ++value) before += std::exchange(places[value], before);
      for (size_t at = 0; at < size; ++at) spare[places[words[at] >> done & mask]++] = words[at];
    }
    return words;
  }

  Scratch<Bucket> result_;
  Scratch<uint64_t> words_;
  Scratch<uint32_t> counts_;
};

}  // namespace flatstat
