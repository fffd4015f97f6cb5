// The order in which names keep their rows where there are too many. `_model/names.py` explains it.
#pragma once

#include <array>
#include <vector>

#include "core/base.hpp"

namespace flatstat {

using Priority = std::pair<uint64_t, uint64_t>;  // the length of the longest number, and the checksums

inline uint64_t longest_number(Text name) {
  constexpr uint64_t kShortestAddress = 8;  // fewer hexadecimal digits may be a word
  uint64_t decimal = 0, hexadecimal = 0, most_decimal = 0, most_hexadecimal = 0;
  for (char c : name) {
    bool is_digit = c >= '0' && c <= '9';
    decimal = is_digit ? decimal + 1 : 0;
    hexadecimal = is_digit || ((c | 32) >= 'a' && (c | 32) <= 'f') ? hexadecimal + 1 : 0;
    most_decimal = std::max(most_decimal, decimal), most_hexadecimal = std::max(most_hexadecimal, hexadecimal);
  }
  return most_hexadecimal < kShortestAddress ? most_decimal : most_hexadecimal;
}

// zlib's CRC-32 in the high half and its Adler-32 in the low half. Saved summaries hold these.
inline uint64_t checksums(Text name) {
  static constexpr auto kRemainders = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320 : 0);
    }
    return table;
  }();
  constexpr uint32_t kAdlerPrime = 65521;
  uint32_t crc = ~0u, sum = 1, sum_of_sums = 0;
  for (char c : name) {
    auto byte = static_cast<uint8_t>(c);
    crc = kRemainders[(crc ^ byte) & 255] ^ crc >> 8;
    sum += byte, sum -= sum >= kAdlerPrime ? kAdlerPrime : 0;
    sum_of_sums += sum, sum_of_sums -= sum_of_sums >= kAdlerPrime ? kAdlerPrime : 0;
  }
  return uint64_t{~crc} << 32 | sum_of_sums << 16 | sum;
}

inline Priority priority(Text name) { return {longest_number(name), checksums(name)}; }

inline bool is_past(Text name, Priority cutoff) {
  uint64_t longest = longest_number(name);
  return !name.empty() && (longest == cutoff.first ? checksums(name) >= cutoff.second : longest > cutoff.first);
}

// The priority from which on there is no room, if only `limit` of these can stay. They are more than that.
inline Priority cutoff_for(std::vector<Priority>& all, size_t limit) {
  std::nth_element(all.begin(), all.begin() + static_cast<ptrdiff_t>(limit), all.end());
  return all[limit];
}

}  // namespace flatstat
