// Moves values between records, which native code reads one after another, and columns, which numpy goes through.
#pragma once

#include <vector>

#include "core/base.hpp"

namespace flatstat {

// One member of all records, and its column. Sizes and places are in bytes.
struct Member {
  size_t offset, size;
  char* column;
  ptrdiff_t stride;  // of the column
};

// Calls `move` with a value of each member's type, the member and a stretch of indices. The stretches are so short that
// their records stay in the processor's cache from one member to the next.
template <class Move>
void each_stretch(const std::vector<Member>& members, size_t count, Move move) {
  constexpr size_t kStretch = 128;
  for (size_t first = 0; first < count; first += kStretch) {
    size_t last = std::min(count, first + kStretch);
    for (const Member& member : members) {
      if (member.size == 8) move(uint64_t{}, member, first, last);
      if (member.size == 4) move(uint32_t{}, member, first, last);
      if (member.size == 2) move(uint16_t{}, member, first, last);
      if (member.size == 1) move(uint8_t{}, member, first, last);
    }
  }
}

// Fills columns without gaps from `count` records of `width` words.
inline void split_records(const int64_t* records, size_t width, size_t count, const std::vector<Member>& members) {
  each_stretch(members, count, [=](auto value, Member member, size_t first, size_t last) {
    const char* source = reinterpret_cast<const char*>(records + first * width) + member.offset;
#pragma GCC unroll 8
    for (size_t at = first; at < last; ++at, source += width * sizeof *records)
      std::memcpy(member.column + at * sizeof value, source, sizeof value);
  });
}

// Fills `count` records from the entries of the columns that have the indices in `chosen`.
inline void join_columns(const std::vector<Member>& members, const int64_t* chosen, size_t count, size_t width,
                         int64_t* records) {
  each_stretch(members, count, [=](auto value, Member member, size_t first, size_t last) {
    char* target = reinterpret_cast<char*>(records + first * width) + member.offset;
#pragma GCC unroll 8
    for (size_t at = first; at < last; ++at, target += width * sizeof *records)
      std::memcpy(target, member.column + chosen[at] * member.stride, sizeof value);
  });
}

// Fills `target` with the entries of a member's column that have the indices in `chosen`.
inline void pick(const Member& whole, const int64_t* chosen, size_t count, uint8_t* target) {
  each_stretch({whole}, count, [=](auto value, Member member, size_t first, size_t last) {
#pragma GCC unroll 8
    for (size_t at = first; at < last; ++at)
      std::memcpy(target + at * sizeof value, member.column + chosen[at] * member.stride, sizeof value);
  });
}

}  // namespace flatstat
