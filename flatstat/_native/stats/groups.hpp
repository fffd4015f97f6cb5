// Numbers the distinct tuples in a few columns of integers, in the order in which they first occur.
#pragma once

#include <mutex>
#include <vector>

#include "core/base.hpp"

namespace flatstat {

class Groups {
 public:
  explicit Groups(size_t width) : width_(width), slots_(64, -1) {}

  std::mutex lock;  // for those who share it among threads

  size_t width() const { return width_; }
  size_t size() const { return size_; }
  const int64_t* tuple(size_t group) const { return tuples_.data() + group * width_; }

  // The number of a tuple. `width` must be its own, and is given so that a constant can stand for it.
  [[gnu::always_inline]] int32_t group_of(const int64_t* key, size_t width) {
    int32_t& slot = find(key, width);
    return slot >= 0 ? slot : add(key, slot);
  }

  // Writes the number of each of `count` tuples. The common widths get a loop of their own.
  void look_up(const int64_t* keys, size_t count, int32_t* groups) {
    auto with_width = [&](size_t width) __attribute__((always_inline)) {
      for (size_t at = 0; at < count; ++at, keys += width) groups[at] = group_of(keys, width);
    };
    width_ == 1 ? with_width(1) : width_ == 2 ? with_width(2) : width_ == 3 ? with_width(3) : with_width(width_);
  }

  // For a width of 2. Most profiles go by name and category, and most names have one category, so this remembers
  // the latest pair of each first id.
  void look_up_pairs(Column<int32_t> firsts, Column<int32_t> seconds, size_t count, int32_t* groups) {
    for (size_t at = 0; at < count; ++at) {
      auto index = static_cast<size_t>(firsts[at]);
      bool is_known = index < latest_.size() && latest_[index].second == seconds[at] && latest_[index].group >= 0;
      groups[at] = is_known ? latest_[index].group : remember(firsts[at], seconds[at]);
    }
  }

 private:
  struct Latest {
    int32_t second = 0, group = -1;
  };

  [[gnu::noinline]] int32_t remember(int32_t first, int32_t second) {
    constexpr size_t kSmallIds = 4096;
    int64_t key[] = {first, second};
    int32_t group = group_of(key, 2);
    auto index = static_cast<size_t>(first);
    if (index >= latest_.size() && index < kSmallIds + 16 * size_) latest_.resize(2 * index + 1);
    if (index < latest_.size()) latest_[index] = {second, group};
    return group;
  }

  [[gnu::noinline]] int32_t add(const int64_t* key, int32_t& slot) {
    int32_t group = slot = static_cast<int32_t>(size_++);
    tuples_.insert(tuples_.end(), key, key + width_);
    if (4 * size_ > slots_.size()) {
      slots_.assign(2 * slots_.size(), -1);
      for (size_t known = 0; known < size_; ++known) find(tuple(known), width_) = static_cast<int32_t>(known);
    }
    return group;
  }

  [[gnu::always_inline]] int32_t& find(const int64_t* key, size_t width) {
    uint64_t hash = 0;
    for (size_t column = 0; column < width; ++column)
      hash = (hash ^ hash >> 32 ^ static_cast<uint64_t>(key[column])) * 0x9E3779B97F4A7C15;
    for (hash = (hash ^ hash >> 32) * 0xBF58476D1CE4E5B9 >> 32;; ++hash) {
      int32_t& slot = slots_[hash & (slots_.size() - 1)];
      if (slot < 0) return slot;
      const int64_t* known = tuples_.data() + static_cast<size_t>(slot) * width;
      int64_t difference = 0;
      for (size_t column = 0; column < width; ++column) difference |= known[column] ^ key[column];
      if (!difference) return slot;
    }
  }

  size_t width_, size_ = 0;
  std::vector<int32_t> slots_;
  std::vector<int64_t> tuples_;
  std::vector<Latest> latest_;
};

}  // namespace flatstat
