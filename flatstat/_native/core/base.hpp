// The few types that all of the native code shares.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <map>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records and word loads assume little-endian order");

namespace flatstat {

using Text = std::string_view;

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr int64_t kMissing = std::numeric_limits<int64_t>::min();

// Input past a stated limit.
struct LimitError : std::runtime_error {
  LimitError(size_t limit, const char* what)
      : std::runtime_error("more than " + std::to_string(limit) + " " + what + ", which is the limit") {}
};

// Irregularities by the code of their notice, which is a string literal.
using Counts = std::map<Text, int64_t>;

template <class To, class From>
To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline uint64_t load_word(const char* at) {
  uint64_t word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// How many bits it takes to write `value`, and 1 for 0.
inline int bit_width(uint64_t value) { return 64 - __builtin_clzll(value | 1); }

inline uint64_t mix(uint64_t seed, uint64_t value) {
  uint64_t product = (seed ^ value) * 0x9E3779B97F4A7C15;
  return (product ^ (product >> 29)) * 0xBF58476D1CE4E5B9 + (product >> 32);
}

// A text of up to eight bytes as a word. Texts of one size have different words.
[[gnu::always_inline]] inline uint64_t short_word(Text text) {
  auto byte = [&](size_t at) -> uint64_t { return static_cast<uint8_t>(text[at]); };
  size_t size = text.size();
  if (size < 4) return size ? byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16 : 0;
  uint32_t first, last;
  std::memcpy(&first, text.data(), 4), std::memcpy(&last, text.data() + size - 4, 4);
  return first | uint64_t{last} << 32;
}

// As `==`, but with no library call for a short text.
[[gnu::always_inline]] inline bool same_text(Text a, Text b) {
  return a.size() == b.size() && (a.size() <= 8 ? short_word(a) == short_word(b) : a == b);
}

// Sixteen bytes a round, since the names of kernels run to hundreds.
[[gnu::always_inline]] inline uint64_t hash_text(Text text) {
  constexpr uint64_t kFirst = 0xA0761D6478BD642F, kSecond = 0xE7037ED1A0B428DB;
  auto fold = [](uint64_t a, uint64_t b) {
    auto product = static_cast<__uint128_t>(a ^ kFirst) * (b ^ kSecond);
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  const char *at = text.data(), *end = at + text.size();
  uint64_t hash = text.size() * kFirst;
  if (text.size() <= 8) return fold(fold(short_word(text), hash), hash);
  for (; end - at > 16; at += 16) hash = fold(load_word(at), load_word(at + 8) ^ hash);
  return fold(fold(load_word(std::min(at, end - 8)), load_word(end - 8) ^ hash), hash);
}

inline int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum;
  return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? kMissing : kNever) : sum;
}

inline int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? ((a < 0) != (b < 0) ? kMissing : kNever) : product;
}

// A column of a numpy array, which need not be contiguous.
template <class T>
struct Column {
  const T* data;
  ptrdiff_t stride;
  T operator[](size_t index) const { return data[static_cast<ptrdiff_t>(index) * stride]; }
};

// For a few words or none, where a call of `memcpy` or a vectorised loop would cost more than it saves.
[[gnu::always_inline]] inline void copy_few(const int64_t* source, size_t count, int64_t* target) {
  for (size_t at = 0; at < count; ++at) {
    target[at] = source[at];
    asm("");  // keeps the compiler from making either of those of this loop
  }
}

// A growing matrix of int64 whose rows are a `Head` and then one word for each requested argument.
template <class Head>
class Records {
 public:
  static constexpr size_t kHeadWords = sizeof(Head) / sizeof(int64_t);

  explicit Records(size_t arguments) : width_(kHeadWords + arguments) {}
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  ~Records() { std::free(words_); }

  bool empty() const { return next_ == words_; }
  size_t size() const { return static_cast<size_t>(next_ - words_) / width_; }
  size_t width() const { return width_; }
  int64_t* row(size_t index) { return words_ + index * width_; }
  void clear() { next_ = words_; }

  // A new row, whose head the caller fills in place. Copying one that was just put together stalls the processor.
  // `count` must be the number of arguments, and is given where it is a constant.
  [[gnu::always_inline]] Head& append(const int64_t* arguments, size_t count) {
    if (next_ == limit_) grow();
    int64_t* target = std::exchange(next_, next_ + kHeadWords + count);
    copy_few(arguments, count, target + kHeadWords);
    return head(target);
  }
  [[gnu::always_inline]] Head& append(const int64_t* arguments) { return append(arguments, width_ - kHeadWords); }

  static Head& head(int64_t* row) { return *reinterpret_cast<Head*>(row); }
  static const Head& head(const int64_t* row) { return *reinterpret_cast<const Head*>(row); }

  // Hands the rows to the caller, who frees them. The next batch starts with room for as many.
  int64_t* release() {
    if (!words_) grow();
    expected_ = size() + size() / 4;
    next_ = limit_ = nullptr;
    return std::exchange(words_, nullptr);
  }

 private:
  [[gnu::noinline]] void grow() {
    size_t filled = size(), capacity = std::max({2 * filled, expected_, size_t{64}});
    void* larger = std::realloc(words_, capacity * width_ * sizeof(int64_t));
    if (!larger) throw std::bad_alloc();
    words_ = static_cast<int64_t*>(larger), next_ = row(filled), limit_ = row(capacity);
  }

  int64_t *words_ = nullptr, *next_ = nullptr, *limit_ = nullptr;
  size_t width_, expected_ = 0;
};

}  // namespace flatstat
