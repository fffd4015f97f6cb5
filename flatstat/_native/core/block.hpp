// Sixteen bytes at once, with the vector instructions that every x86-64 and 64-bit Arm processor has.
#pragma once

#include <array>

#include "core/base.hpp"

namespace flatstat {

using Block = uint8_t __attribute__((vector_size(16)));

[[gnu::always_inline]] inline Block load_block(const void* at) {
  Block block;
  std::memcpy(&block, at, sizeof block);
  return block;
}

// A bit for each byte for which a comparison of blocks held, the first byte's lowest.
template <class Comparison>
[[gnu::always_inline]] inline uint32_t bits_of(Comparison comparison) {
#ifdef __SSE2__
  using Chars = char __attribute__((vector_size(16)));
  return static_cast<uint32_t>(__builtin_ia32_pmovmskb128(bit_cast<Chars>(comparison)));
#else
  auto gathered = [](uint64_t word) { return (word & 0x8080808080808080) * 0x0002040810204081 >> 56; };
  auto [low, high] = bit_cast<std::array<uint64_t, 2> >(comparison);
  return static_cast<uint32_t>(gathered(low) | gathered(high) << 8);
#endif
}

// A comparison of each byte with a range. It is moved to the foot of the signed bytes, which one instruction compares.
[[gnu::always_inline]] inline auto is_outside(Block block, uint8_t low, uint8_t high) {
  using Signed = int8_t __attribute__((vector_size(16)));
  return Signed(block + static_cast<uint8_t>(128 - low)) > static_cast<int8_t>(high - low - 128);
}

// The first byte from `at` that passes `test`, which takes a block, or else `end`.
template <class Test>
[[gnu::always_inline]] inline const char* find_byte(const char* at, const char* end, Test test) {
  for (; __builtin_expect(end - at >= 16, 1); at += 16)
    if (uint32_t passed = bits_of(test(load_block(at)))) return at + static_cast<uint32_t>(__builtin_ctz(passed));
  for (; at != end; ++at)
    if (test(Block{} + static_cast<uint8_t>(*at))[0]) break;
  return at;
}

}  // namespace flatstat
