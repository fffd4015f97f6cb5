// The tokens of JSON as trace writers really produce it.
#pragma once

#include "core/block.hpp"

namespace flatstat {

struct JsonValue {
  enum Type : uint8_t { kAbsent, kString, kBare, kNested };  // numbers, true, null and NaN are bare
  Text text;                                                 // of a string: without quotes, still escaped
  Type type = kAbsent;
  bool has_escapes = false;
  bool is_flat = false;  // an object without escapes and without another inside, whose quotes come in pairs
};

// Every method returns false on failure. If `exhausted()` then holds, more input might have made it succeed.
class JsonCursor {
 public:
  static constexpr int kMaxNesting = 256;

  explicit JsonCursor(Text text) : at_(text.data()), end_(text.data() + text.size()) {}

  // Takes no object for granted. An event that fails is parsed again in this way before it counts as damaged.
  bool is_wary = false;
  JsonCursor& warily() { return is_wary = true, *this; }

  const char* position() const { return at_; }
  bool exhausted() const { return at_ == end_; }
  size_t remaining() const { return static_cast<size_t>(end_ - at_); }
  void advance(size_t size) { at_ += size; }

  // The next character that is not white space, or 0 at the end.
  [[gnu::always_inline]] char peek() {
    if (at_ != end_ && *at_ > ' ') return *at_;
    at_ = find_byte(at_, end_, [](Block c) { return ~((c == ' ') | (c == '\n') | (c == '\r') | (c == '\t')); });
    return at_ != end_ ? *at_ : 0;
  }

  [[gnu::always_inline]] bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  [[gnu::always_inline]] bool value(JsonValue& result) {
    char first = peek();
    if (first == '"') return string(result);
    return first == '{' || first == '[' ? nested(result) : bare(result);
  }

  // These three are for a value whose type is known, and which starts at the very position.
  [[gnu::always_inline]] bool string(JsonValue& result) {
    const char* start = ++at_;
    bool has_escapes = false;
    for (seek_special(); at_ != end_ && *at_ == '\\'; seek_special()) {
      has_escapes = true;
      at_ += std::min<ptrdiff_t>(2, end_ - at_);
    }
    if (at_ == end_) return false;
    result = {{start, static_cast<size_t>(at_++ - start)}, JsonValue::kString, has_escapes};
    return true;
  }

  [[gnu::always_inline]] bool bare(JsonValue& result) {
    const char* start = at_;
    at_ = find_byte(at_, end_, [](Block c) { return is_outside(c, '-', '9'); });  // most are plain numbers
    if (at_ != end_ && *at_ != ',')
      at_ = find_byte(at_, end_,
                      [](Block c) { return is_outside(c, '-', '9') & is_outside(c | 32, 'a', 'z') & (c != '+'); });
    result = {{start, static_cast<size_t>(at_ - start)}, JsonValue::kBare};
    return at_ != start;
  }

  [[gnu::always_inline]] bool nested(JsonValue& result) {
    const char* start = at_;
    bool is_flat = *at_ == '{' && !is_wary && skip_flat();
    if (!is_flat && !skip_nested()) return false;
    result = {{start, static_cast<size_t>(at_ - start)}, JsonValue::kNested, false, is_flat};
    return true;
  }

  // Calls `visit` with the key and the value of each member of an object.
  template <class Visit>
  [[gnu::always_inline]] bool object(Visit visit) {
    JsonValue key, member;
    Step step;
    for (bool is_first = true; (step = next_key(key, is_first)) == Step::kKey; is_first = false) {
      if (!value(member)) return false;
      visit(key, member);
    }
    return step == Step::kClosed;
  }

  template <class Visit>
  void each_member(Visit visit) {
    warily().object(visit);
  }

  // Like `each_member` for a flat object, but only for the keys that pass `wants`. It steps from quote to quote, and
  // so passes over the other members unread. Fifteen bytes can be read past the object, as `skip_flat` has done.
  template <class Wants, class Visit>
  [[gnu::always_inline]] void some_members(Wants wants, Visit visit) {
    const char* opened = nullptr;
    for (const char* at = at_ + 1; at < end_; at += 16) {
      for (uint32_t quotes = bits_of(load_block(at) == '"'); quotes; quotes &= quotes - 1) {
        const char* quote = at + __builtin_ctz(quotes);
        if (quote >= end_) return;
        const char* start = std::exchange(opened, opened ? nullptr : quote + 1);
        if (!start) continue;
        JsonValue key{{start, static_cast<size_t>(quote - start)}, JsonValue::kString}, member;
        if (!wants(key.text)) continue;
        at_ = quote + 1;
        if (take(':') && value(member)) visit(key, member);
      }
    }
  }

  static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

 private:
  enum class Step { kKey, kClosed, kFailed };

  // Moves past what precedes a member's value, or past the end of the object.
  [[gnu::always_inline]] Step next_key(JsonValue& key, bool is_first) {
    bool may_go_on = take(is_first ? '{' : ',');
    if (may_go_on && peek() == '"') return string(key) && take(':') ? Step::kKey : Step::kFailed;
    return (may_go_on || !is_first) && take('}') ? Step::kClosed : Step::kFailed;
  }

  [[gnu::always_inline]] void seek_special() {
    at_ = find_byte(at_, end_, [](Block c) { return (c == '"') | (c == '\\'); });
  }

  // Skips an object in which no other lies, without looking at its members. The first closing brace is its own if the
  // quotes before that come in pairs and none is escaped. Otherwise this gives up, and the position stays.
  [[gnu::always_inline]] bool skip_flat() {
    Block quotes = {};  // only the parity of their number counts
    for (const char *at = at_ + 1, *last = end_ - std::min<size_t>(16, remaining()); at <= last; at += 16) {
      Block c = load_block(at), here = Block(c == '"');
      uint32_t stops = bits_of((c == '{') | (c == '}') | (c == '\\') | (c == 0));
      if (!stops) {
        quotes ^= here;
        continue;
      }
      at += __builtin_ctz(stops);
      if (*at != '}' || __builtin_parity(bits_of(quotes) ^ (bits_of(here) & (stops ^ (stops - 1))))) return false;
      return at_ = at + 1, true;
    }
    return false;
  }

  // Skips an object or array by matching brackets alone, so that NaN and the like do no harm. A string ends only at a
  // quote that a delimiter follows, because some writers fail to escape the quotes inside it.
  [[gnu::always_inline]] bool skip_nested() {
    char closers[kMaxNesting];
    auto is_structure = [](Block c) { return (c == '"') | ((c | 32) == '{') | ((c | 32) == '}'); };  // or [ and ]
    for (int depth = 0; at_ != end_; at_ = find_byte(at_ + 1, end_, is_structure)) {
      char c = *at_;
      if (c == '"') {
        JsonValue ignored;
        do {
          if (!string(ignored)) return false;
          c = peek();
          --at_;  // `string` and the outer loop step over the character that they start on
        } while (c != ':' && c != ',' && c != ']' && c != '}' && at_ + 1 != end_);
      } else if (c == '{' || c == '[') {
        // An object where a key is due is the next event, after one that was cut short.
        if (depth == kMaxNesting || (depth && closers[depth - 1] == '}' && !follows_colon())) return false;
        closers[depth++] = c == '{' ? '}' : ']';
      } else {
        if (closers[--depth] != c) return false;
        if (depth == 0) return ++at_, true;
      }
    }
    return false;
  }

  // Looks backwards without a bound. That is safe inside brackets, since the opening one stops it.
  bool follows_colon() const {
    const char* before = at_ - 1;
    while (is_space(*before)) --before;
    return *before == ':';
  }

  const char *at_, *end_;
};

// A string's text. An escape that JSON does not know, as in a Windows path, stays as it was written.
// With `is_path`, so do the escapes of control characters, which are then a separator and the start of a name.
inline std::string unescape(Text text, bool is_path = false) {
  auto hex = [&](size_t at) -> int32_t {
    if (at + 6 > text.size() || text.substr(at, 2) != "\\u") return -1;
    std::string digits(text.substr(at + 2, 4));
    return digits.find_first_not_of("0123456789abcdefABCDEF") == Text::npos ? std::stoi(digits, nullptr, 16) : -1;
  };
  constexpr Text kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    size_t letter =
        text[at] == '\\' && at + 1 < text.size() ? kLetters.substr(0, is_path ? 3 : 8).find(text[at + 1]) : Text::npos;
    int32_t point = text[at] == '\\' ? hex(at) : -1;
    if (letter != Text::npos) {
      result += kMeanings[letter];
      ++at;
    } else if (point < 0) {
      result += text[at];
    } else {
      if (int32_t low = hex(at + 6); point >> 10 == 0x36 && low >> 10 == 0x37) {
        point = 0x10000 + ((point & 0x3FF) << 10) + (low & 0x3FF);
        at += 6;
      }
      int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
      result += static_cast<char>((more ? 0xFF80 >> more : 0) | point >> 6 * more);
      while (more--) result += static_cast<char>(0x80 | (point >> 6 * more & 0x3F));
      at += 5;
    }
  }
  return result;
}

}  // namespace flatstat
