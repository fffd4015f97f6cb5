// Reads most events of a JSON trace without parsing their keys, by remembering the text of earlier ones.
//
// A writer prints its events from a few templates: fixed text, with gaps for the values that change. An event that has
// the fixed text of an earlier one would be parsed as that was, so only the values in its gaps need to be read.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "chrome/json.hpp"

namespace flatstat {

// A stretch of a template's fixed text.
class FixedText {
 public:
  static constexpr size_t kMaxSize = 48;  // so many bytes are read, whatever its own size

  explicit FixedText(Text text) : size(text.size()) {
    text.copy(reinterpret_cast<char*>(bytes_), size);
    std::memset(masks_, 0xFF, size);
  }

  [[gnu::always_inline]] bool is_at(const char* at) const {
    auto difference = [&](size_t block) { return (load_block(at + 16 * block) & masks_[block]) ^ bytes_[block]; };
    return bits_of((difference(0) | difference(1) | difference(2)) == 0) == 0xFFFF;
  }

  size_t size;

 private:
  Block bytes_[3] = {}, masks_[3] = {};
};

// `Members` is an array of `JsonValue`s, and `Conclusion` is what the caller keeps of the values that are fixed.
template <class Members, class Conclusion>
class Template {
 public:
  Members members;  // of the latest event
  Conclusion conclusion;

  // `slot_of` gives a key's index in `members`, and `is_fixed` says whether the value there is part of the fixed text.
  // The object has been parsed before, and is followed by what separates it from the next.
  template <class SlotOf, class IsFixed>
  Template(Text object, SlotOf slot_of, IsFixed is_fixed) : text_(object) {
    const char* fixed = text_.data();
    JsonCursor(text_).each_member([&](const JsonValue& key, const JsonValue& value) {
      size_t slot = slot_of(key.text), quotes = value.type == JsonValue::kString;
      members[slot] = value;
      if (is_fixed(slot) && value.type != JsonValue::kNested) {
        for (Part& part : parts_)  // the last value of a repeated key wins
          if (part.value == &members[slot]) part.value = &unused_;
        return;
      }
      // The opening quote or bracket is fixed too, which settles the type.
      add_parts(fixed, value.text.data() + (value.type == JsonValue::kNested), value.type, &members[slot]);
      fixed = value.text.data() + value.text.size() + quotes;
    });
    add_parts(fixed, text_.data() + text_.size(), JsonValue::kAbsent, nullptr);
  }
  Template(const Template&) = delete;

  // The end of the event at the start of `text`, or null if that does not fit.
  [[gnu::always_inline]] const char* read(Text text) {
    JsonCursor cursor(text);
    for (const Part& part : parts_) {
      if (cursor.remaining() <= FixedText::kMaxSize || !part.text.is_at(cursor.position())) return nullptr;
      cursor.advance(part.length);
      if (part.type == JsonValue::kBare) {
        if (!cursor.bare(*part.value)) return nullptr;
      } else if (part.type == JsonValue::kString) {
        if (!cursor.string(*part.value)) return nullptr;
      } else if (part.type == JsonValue::kNested) {
        if (!cursor.nested(*part.value)) return nullptr;
      }
    }
    return cursor.position();
  }

 private:
  // Fixed text, and the gap that follows it unless `type` is `kAbsent`.
  struct Part {
    FixedText text;
    size_t length;  // up to the gap
    JsonValue::Type type;
    JsonValue* value;
  };

  void add_parts(const char* start, const char* end, JsonValue::Type type, JsonValue* value) {
    Text text(start, static_cast<size_t>(end - start));
    for (; text.size() > FixedText::kMaxSize; text.remove_prefix(FixedText::kMaxSize))
      parts_.push_back(
          {FixedText(text.substr(0, FixedText::kMaxSize)), FixedText::kMaxSize, JsonValue::kAbsent, nullptr});
    bool has_opening = type == JsonValue::kString || type == JsonValue::kNested;
    parts_.push_back({FixedText(text), text.size() - has_opening, type, value});
  }

  std::vector<Part> parts_;
  std::string text_;
  JsonValue unused_;
};

// The latest templates of a file, and which has followed which.
template <class Known>
class Templates {
 public:
  static constexpr size_t kMaxText = 1 << 14;

  // The template that fits the event at the start of `text`, which then starts behind it. Null if there is none.
  [[gnu::always_inline]] Known* read(Text& text) {
    std::array<uint8_t, kMost>& order = followers_[latest_];
    for (size_t tried = 0; tried < known_.size(); ++tried) {
      Known& known = *known_[order[tried]];
      const char* end = known.read(text);
      if (!end) continue;
      text.remove_prefix(static_cast<size_t>(end - text.data()));
      latest_ = order[tried], ++uses_;
      if (tried) std::swap(order[tried], order[tried / 2]);
      return &known;
    }
    return nullptr;
  }

  // Is told of each event that fitted none. Learning is slow, and wasted on events that never repeat.
  bool should_learn() { return ++misses_ % kMissesPerTemplate == 0; }
  // Whether the templates have been too many to keep, and have been of little use.
  bool is_swamped() const { return known_.size() == kMost && uses_ < kMost * kFairUses; }
  void clear() { known_.clear(), uses_ = 0; }

  template <class Visit>
  void each(Visit visit) {
    for (const std::unique_ptr<Known>& known : known_) visit(*known);
  }

  // If it is full, it starts afresh.
  void add(std::unique_ptr<Known> known) {
    if (known_.size() == kMost) clear();
    for (auto& order : followers_) order[known_.size()] = static_cast<uint8_t>(known_.size());
    known_.push_back(std::move(known));
  }

 private:
  static constexpr size_t kMost = 32, kMissesPerTemplate = 5, kFairUses = 50;

  std::vector<std::unique_ptr<Known>> known_;
  std::array<std::array<uint8_t, kMost>, kMost> followers_{};  // for each template: all, the likeliest to follow first
  size_t latest_ = 0, misses_ = 0, uses_ = 0;
};

}  // namespace flatstat
