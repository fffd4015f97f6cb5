// The default sketch: how often each distinct value occurs, with as many low bits dropped as it takes to fit.
// `_stats/buckets.py` turns keys back into values.
//
// A new value is only appended to its row's list, and a full list is sorted and merged into the buckets. Looking up
// each value's bucket at once would be slower, since the buckets of all rows together outgrow the processor's cache.
#pragma once

#include <vector>

#include "stats/buckets.hpp"

namespace flatstat {

// What all sketches of one `Sketches` share: their limit, and room to work in.
struct Workshop {
  size_t limit;
  BucketSorter sorter = {};
  Scratch<Bucket> merged = {};
};

// The buckets do not depend on the order in which values and other sketches are added.
class Sketch {
 public:
  int shift() const { return shift_; }
  size_t bytes() const {
    return (buckets_.capacity() + loose_.capacity()) * sizeof(Bucket) + positives_.capacity() * sizeof(uint64_t);
  }

  // Where `count` will write.
  const void* next_place() const { return positives_.data() + positives_.size(); }

  [[gnu::always_inline]] void count(double value, Workshop& shop) {
    if (!(value > 0)) return add({key_of(value, shift_), 1}, shop);
    if (positives_.size() == positives_.capacity()) make_room(shop);
    positives_.push_back(bit_cast<uint64_t>(value));
  }

  // Adds the buckets of another sketch.
  void merge(const int64_t* keys, const int64_t* counts, size_t size, int shift, Workshop& shop) {
    if (shift > shift_) {
      settle(shop);
      if (shift > shift_) buckets_.resize(coarsen_all(buckets_.data(), buckets_.size(), shift - shift_));
      shift_ = std::max(shift, shift_);
    }
    if (loose_.empty()) loose_.reserve(size);
    for (size_t at = 0; at < size; ++at) loose_.push_back({coarsen(keys[at], shift_ - shift), counts[at]});
    if (loose_.size() > std::max(kShortList, buckets_.size())) settle(shop);
  }

  // At least as many as `drain` writes.
  size_t size(size_t limit) const { return std::min(limit, buckets_.size() + loose_.size() + positives_.size()); }

  // Writes the buckets in ascending order, frees them, and returns their number.
  size_t drain(int64_t* keys, int64_t* counts, Workshop& shop) {
    if (!loose_.empty() && !positives_.empty()) settle(shop);
    Buckets all = loose_.empty() ? with_positives(shop) : with_loose(shop);
    for (size_t at = 0; at < all.size; ++at) keys[at] = all.data[at].key, counts[at] = all.data[at].count;
    std::exchange(buckets_, {}), std::exchange(loose_, {}), std::exchange(positives_, {});
    return all.size;
  }

 private:
  static constexpr size_t kShortList = 256;

  [[gnu::noinline]] void add(Bucket bucket, Workshop& shop) {
    if (!loose_.empty() && loose_.back().key == bucket.key)
      return void(loose_.back().count = saturating_add(loose_.back().count, bucket.count));
    loose_.push_back(bucket);
    if (loose_.size() > std::max(kShortList, buckets_.size())) settle(shop);
  }

  // The list grows to the length of the buckets, so that merging the two costs each value a bounded time.
  [[gnu::noinline]] void make_room(Workshop& shop) {
    size_t size = positives_.size();
    if (size >= kShortList * 4) settle(shop);
    if (size < std::max(kShortList * 4, buckets_.size()))
      positives_.reserve(size < kShortList ? 4 * size + 4 : 2 * size);
  }

  // Moves all that waits into the buckets.
  void settle(Workshop& shop) {
    auto keep = [&](Buckets all) {
      if (all.size > buckets_.capacity())
        std::exchange(buckets_, {}), buckets_.reserve(std::min(shop.limit, all.size * 3 / 2));
      buckets_.assign(all.data, all.data + all.size);
    };
    if (!loose_.empty()) keep(with_loose(shop)), std::exchange(loose_, {});
    if (!positives_.empty()) keep(with_positives(shop)), positives_.clear();
  }

  Buckets with_loose(Workshop& shop) { return with(shop.sorter.sort(loose_), shop); }
  Buckets with_positives(Workshop& shop) { return with(shop.sorter.count(positives_, shift_), shop); }

  // The buckets together with `more`, in the workshop's memory. It raises the shift as far as they need to fit.
  Buckets with(Buckets more, Workshop& shop) {
    Buckets all = more;
    if (!buckets_.empty()) {
      all.data = shop.merged.of_size(buckets_.size() + more.size);
      all.size = merge_buckets({buckets_.data(), buckets_.size()}, more, all.data);
    }
    while (all.size > shop.limit) {
      int bits = clear_bits(all) + 1;
      all.size = coarsen_all(all.data, all.size, bits), shift_ += bits;
    }
    return all;
  }

  std::vector<uint64_t> positives_;  // the bits of values that wait
  std::vector<Bucket> buckets_;      // ascending
  std::vector<Bucket> loose_;        // buckets that wait, in any order: those of other values, and of other sketches
  int shift_ = 0;
};

// One sketch for each row.
class Sketches {
 public:
  static constexpr size_t kMinLimit = 4;  // the coarsest sketch has three buckets: negative, zero and positive

  explicit Sketches(size_t limit) : shop{std::max(limit, kMinLimit)} {}
  Sketches(const Sketches&) = delete;

  // Values whose row is negative are passed over.
  template <class Value>
  void add(Column<int32_t> row_of, Column<Value> values, size_t count) {
    constexpr size_t kAhead = 12, kCachedRows = 2048;
    auto is_row = [&](size_t at) { return at < count && static_cast<size_t>(row_of[at]) < rows.size(); };
    bool looks_ahead = rows.size() > kCachedRows;
    for (size_t at = 0; at < count; ++at) {
      if (looks_ahead) {
        if (is_row(at + 2 * kAhead)) __builtin_prefetch(&rows[static_cast<size_t>(row_of[at + 2 * kAhead])]);
        if (is_row(at + kAhead)) __builtin_prefetch(rows[static_cast<size_t>(row_of[at + kAhead])].next_place(), 1);
      }
      if (row_of[at] >= 0) row(row_of[at]).count(static_cast<double>(values[at]), shop);
    }
  }

  void merge(int32_t target, int shift, const int64_t* keys, const int64_t* counts, size_t size) {
    if (shift < 0 || shift > 63) throw std::invalid_argument("a sketch's shift is out of range");
    for (size_t at = 0; at < size; ++at) {
      bool fits = keys[at] != kMissing && std::abs(keys[at]) - 1 <= kNever >> shift;
      if (!fits || counts[at] <= 0) throw std::invalid_argument("a sketch's bucket is out of range");
    }
    row(target).merge(keys, counts, size, shift, shop);
  }

  std::vector<Sketch> rows;
  Workshop shop;

 private:
  [[gnu::always_inline]] Sketch& row(int32_t index) {
    if (static_cast<size_t>(index) >= rows.size()) rows.resize(static_cast<size_t>(index) + 1);
    return rows[static_cast<size_t>(index)];
  }
};

}  // namespace flatstat
