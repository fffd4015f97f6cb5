// Stores records without the bytes that all of them share, which halves what a sort writes to disk.
#pragma once

#include <vector>

#include "core/base.hpp"

namespace flatstat {

// Each 32-bit half of a record keeps its low bytes, up to the last that differs between any two records.
class Packing {
 public:
  static constexpr size_t kSlack = 4;  // `pack` and `unpack` touch this many bytes past the last record

  Packing(const int64_t* rows, size_t count, size_t width) : width_(width) {
    std::vector<uint64_t> first(width), varying(width);
    std::copy_n(rows, count ? width : 0, first.begin());
    for (uint64_t* __restrict bits = varying.data(); count--; rows += width)
      for (size_t word = 0; word < width; ++word) bits[word] |= static_cast<uint64_t>(rows[word]) ^ first[word];
    for (size_t word = 0; word < width; ++word) {
      Half low = next_half(first[word], varying[word]);
      words_.push_back({low, next_half(first[word] >> 32, varying[word] >> 32)});
    }
  }

  size_t width() const { return width_; }
  size_t stride() const { return stride_; }

  // Packs the rows with the indices in `order`.
  void pack(const int64_t* rows, const int64_t* order, size_t count, uint8_t* __restrict packed) const {
    for (size_t at = 0; at < count; ++at, packed += stride_) {
      const int64_t* row = rows + static_cast<size_t>(order[at]) * width_;
      for (const auto& [low, high] : words_) {
        std::memcpy(packed + low.at, row, 4);
        std::memcpy(packed + high.at, reinterpret_cast<const char*>(row++) + 4, 4);
      }
    }
  }

  void unpack(const uint8_t* packed, size_t count, int64_t* __restrict rows) const {
    for (; count--; packed += stride_)
      for (const auto& [low, high] : words_) *rows++ = static_cast<int64_t>(low.read(packed) | high.read(packed) << 32);
  }

 private:
  struct Half {
    uint32_t at, mask, shared;

    uint64_t read(const uint8_t* record) const {
      uint32_t bytes;
      std::memcpy(&bytes, record + at, 4);
      return (bytes & mask) | shared;
    }
  };

  Half next_half(uint64_t first, uint64_t varying) {
    uint32_t size = 0;
    while (size < 4 && static_cast<uint32_t>(varying) >> 8 * size) ++size;
    auto mask = static_cast<uint32_t>((uint64_t{1} << 8 * size) - 1);
    return {std::exchange(stride_, stride_ + size), mask, static_cast<uint32_t>(first) & ~mask};
  }

  std::vector<std::pair<Half, Half>> words_;
  size_t width_;
  uint32_t stride_ = 0;
};

}  // namespace flatstat
