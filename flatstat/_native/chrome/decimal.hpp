// Exact times from the decimal numbers in a JSON trace.
#pragma once

#include <optional>

#include "core/base.hpp"

namespace flatstat {

// The decimal number in `text` times 10^`scale`, rounded half away from zero. No double is involved, since one would
// round a time since 1970 to 256 ns. Gives nothing for other text, or beyond int64.
[[gnu::noinline]] inline std::optional<int64_t> scaled_decimal(Text text, int scale) {
  auto is_digit = [&](size_t at) { return at < text.size() && static_cast<uint8_t>(text[at] - '0') < 10; };
  bool negative = !text.empty() && text[0] == '-';
  size_t first = negative, point = first;
  while (is_digit(point)) ++point;
  size_t last = point;
  if (last < text.size() && text[last] == '.')
    for (++last; is_digit(last);) ++last;
  if (point == first) return std::nullopt;
  int64_t exponent = 0;
  if (last < text.size()) {
    size_t at = last + 1;
    bool down = at < text.size() && text[at] == '-';
    at += down || (at < text.size() && text[at] == '+');
    if ((text[last] | 32) != 'e' || !is_digit(at)) return std::nullopt;
    for (; is_digit(at); ++at) exponent = std::min<int64_t>(10 * exponent + (text[at] - '0'), 400);
    if (at != text.size()) return std::nullopt;
    if (down) exponent = -exponent;
  }
  int64_t kept = static_cast<int64_t>(point - first) + exponent + scale;  // digits before the scaled point
  uint64_t value = 0;
  for (size_t at = first; kept >= 0; --kept, ++at) {
    at += at == point;
    uint64_t digit = at < last ? static_cast<uint64_t>(text[at] - '0') : 0;
    if (kept && value > uint64_t{kNever} / 10) return std::nullopt;
    value = kept ? 10 * value + digit : value + (digit >= 5);
  }
  if (value > uint64_t{kNever}) return std::nullopt;
  return negative ? -static_cast<int64_t>(value) : static_cast<int64_t>(value);
}

// Of a number of microseconds.
inline std::optional<int64_t> nanoseconds_of(Text text) { return scaled_decimal(text, 3); }

// The number in the first `size` bytes at `at`, from 1 to 8. Any other byte than a digit sets a bit of `faults`.
[[gnu::always_inline]] inline uint64_t digits_at(const char* at, size_t size, uint64_t& faults) {
  uint64_t word = (load_word(at) ^ 0x3030303030303030) << 8 * (8 - size);
  faults |= (word | (word + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0;
  word = (word * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;  // joins them in pairs, then in fours, then all
  word = (word * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
  return word * (uint64_t{10'000} << 32 | 1) >> 32;
}

// As `nanoseconds_of`, if eight bytes can be read behind the text. Nearly all numbers have up to sixteen digits before
// the point and up to three behind it, and take a short way.
[[gnu::always_inline]] inline std::optional<int64_t> padded_nanoseconds_of(Text text) {
  size_t size = text.size(), whole = size;
  uint64_t faults = 0, fraction = 0;
  for (size_t decimals : {3, 2, 1}) {
    if (size <= decimals || text[size - decimals - 1] != '.') continue;
    whole = size - decimals - 1;
    for (size_t at = 1; at <= 3; ++at) {
      uint64_t digit = at <= decimals ? static_cast<uint8_t>(text[whole + at] - '0') : 0;
      fraction = 10 * fraction + digit, faults |= digit > 9;
    }
    break;
  }
  if (whole - 1 >= 16) return nanoseconds_of(text);
  uint64_t value = whole <= 8 ? digits_at(text.data(), whole, faults)
                              : digits_at(text.data(), whole - 8, faults) * 100'000'000 +
                                    digits_at(text.data() + whole - 8, 8, faults);
  auto nanoseconds = static_cast<int64_t>(1000 * value + fraction);
  return faults || nanoseconds < 0 ? nanoseconds_of(text) : nanoseconds;
}

}  // namespace flatstat
