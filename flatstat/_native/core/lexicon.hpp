// Turns a trace's texts into the ids of Python's vocabulary, asking Python once for each text.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "core/event.hpp"
#include "core/survey.hpp"

namespace flatstat {

// A cache that starts afresh when it is full, so that names without end cost bounded memory.
class TextCache {
 public:
  explicit TextCache(std::function<int32_t(Text)> ask) : ask_(std::move(ask)), slots_(256) {}

  static uint32_t tag(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }
  static uint32_t tag(Text text) { return tag(hash_text(text)); }

  [[gnu::always_inline]] Name operator()(Text text) {
    uint64_t hash = hash_text(text);
    const Slot* slot = find(hash, text);
    return slot->name.tag ? slot->name : add(hash, text);
  }

 private:
  static constexpr size_t kSmall = 1 << 13;  // a table with fewer slots is kept nearly empty, so that few texts collide
  static constexpr size_t kFewSlots = 1 << 15, kMaxSlots = 1 << 19, kMaxBytes = 32 << 20;

  struct Slot {
    Name name;
    uint32_t offset = 0, size = 0;
  };

  Text text_of(const Slot& slot) const { return {texts_.data() + slot.offset, slot.size}; }

  [[gnu::noinline]] Name add(uint64_t hash, Text text) {
    Name name{ask_(text), tag(hash)};
    if (text.size() > kMaxBytes) return name;
    if ((slots_.size() < kSmall ? 8 : 2) * ++used_ > slots_.size() || texts_.size() > kMaxBytes) make_room();
    *find(hash, text) = {name, static_cast<uint32_t>(texts_.size()), static_cast<uint32_t>(text.size())};
    texts_.append(text);
    return name;
  }

  [[gnu::always_inline]] Slot* find(uint64_t hash, Text text) {
    for (uint64_t index = hash;; ++index) {
      Slot& slot = slots_[index & (slots_.size() - 1)];
      if (!slot.name.tag || (slot.name.tag == tag(hash) && text_of(slot) == text)) return &slot;
    }
  }

  void make_room() {
    if (slots_.size() >= max_slots_ || texts_.size() > kMaxBytes) {
      max_slots_ = kFewSlots;  // texts without end seldom come again, and a small table stays in the processor's cache
      slots_ = std::vector<Slot>(kFewSlots);
      texts_.clear();
      used_ = 1;
      return;
    }
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size())))
      if (slot.name.tag) *find(hash_text(text_of(slot)), text_of(slot)) = slot;
  }

  std::function<int32_t(Text)> ask_;
  std::vector<Slot> slots_;
  std::string texts_;
  size_t used_ = 0, max_slots_ = kMaxSlots;
};

// `kFlow` is no argument of the producer's. It is room for the id of a Perfetto flow, and follows the launch ids'
// column. `kSurvey` asks for a `KeySurvey`, and its column stays empty.
enum class Form { kText, kNumber, kWhole, kFlow, kSurvey };

// One requested argument: how to store it, and the keys that producers use for it.
struct Wanted {
  Form form;
  std::vector<std::string> keys;
};

using Arguments = std::array<int64_t, kMaxArguments>;

struct Lexicon {
  struct Spelling {
    std::string key;
    size_t column;
  };

  TextCache name, category, value;
  std::vector<Wanted> wanted;
  // Tells Python the keys that are met, so that it can offer them for a misspelt one. Any id but 0 means: no more.
  std::optional<TextCache> met_keys = {};
  std::optional<KeySurvey> survey = {};
  uint32_t filled_columns = 0;  // a bit for each column that has had a value
  bool has_told_enough = false;
  // The keys of `wanted`, by their length, since every argument of every event is looked up. The first look-up fills
  // it.
  std::vector<std::vector<Spelling>> spellings = {};
  std::vector<std::string> dotted_keys = {};

  // Whether a text or a number is requested that no event has had so far.
  bool lacks_values() const {
    for (size_t column = 0; column < wanted.size(); ++column) {
      Form form = wanted[column].form;
      if ((form == Form::kText || form == Form::kNumber) && !(filled_columns >> column & 1)) return true;
    }
    return false;
  }

  // Empties the columns for the next event, and says whether its arguments need to be read. Only a survey needs the
  // event's name and category.
  bool begin_event(Arguments& arguments, int32_t name_id, uint32_t category_id) {
    std::fill_n(arguments.begin(), wanted.size(), kMissing);
    if (survey) survey->begin_event(name_id, category_id);
    return !survey || survey->is_looking() || wanted.size() > 1;
  }

  bool wants(Text key) {
    if (met_keys && !has_told_enough) has_told_enough = (*met_keys)(key).id != 0;
    const auto& alike = spellings_like(key);
    auto is_it = [&](const Spelling& each) { return same_text(each.key, key); };
    return is_surveying() || std::any_of(alike.begin(), alike.end(), is_it);
  }

  // Whether `store` makes use of this event's values, and not only of their keys.
  bool wants_values() const { return !survey || wanted.size() > 1 || survey->compares_values(); }

  // Whether a requested key lies inside the dictionary at `path`. A survey looks one level down.
  bool wants_inside(Text path) const {
    auto is_inside = [&](Text key) {
      return key.size() > path.size() && key[path.size()] == '.' && key.substr(0, path.size()) == path;
    };
    return (is_surveying() && path.find('.') == Text::npos) ||
           std::any_of(dotted_keys.begin(), dotted_keys.end(), is_inside);
  }

  // Stores the argument `key`, given as text, in each column that asks for it.
  void store(Text key, Text text, Arguments& arguments) {
    if (is_surveying()) survey->meet(key, text);
    uint32_t filled_before = filled_columns;
    for (const auto& [candidate, column] : spellings_like(key)) {
      if (!same_text(candidate, key)) continue;
      arguments[column] = convert(wanted[column].form, text);
      filled_columns |= uint32_t{arguments[column] != kMissing} << column;
    }
    if (filled_columns != filled_before && !lacks_values()) has_told_enough = true;  // no key is misspelt
  }

 private:
  static constexpr size_t kLengths = 32, kMaxDigits = 18;
  static constexpr int64_t kWholeText = int64_t{1} << 62;  // as in `_model/values.py`

  bool is_surveying() const { return survey && survey->is_looking(); }

  const std::vector<Spelling>& spellings_like(Text key) {
    if (spellings.empty()) index_keys();
    return spellings[key.size() % kLengths];
  }

  void index_keys() {
    spellings.resize(kLengths);
    for (size_t column = 0; column < wanted.size(); ++column) {
      const std::vector<std::string>& keys = wanted[column].keys;
      for (auto key = keys.begin(); key != keys.end(); ++key) {
        if (std::find(keys.begin(), key, *key) != key) continue;
        spellings[key->size() % kLengths].push_back({*key, column});
        if (key->find('.') != Text::npos) dotted_keys.push_back(*key);
      }
    }
  }

  // The number that `text` is the usual spelling of, or -1 if it is no whole number from 0 up.
  static int64_t plain_whole(Text text) {
    if (text.empty() || text.size() > kMaxDigits || (text[0] == '0' && text.size() > 1)) return -1;
    int64_t number = 0;
    for (char digit : text) {
      if (digit < '0' || digit > '9') return -1;
      number = 10 * number + (digit - '0');
    }
    return number;
  }

  int64_t convert(Form form, Text given) {
    int64_t word = plain_whole(given);
    if (form == Form::kText) return word < 0 ? value(given).id : kWholeText + word;
    if (form == Form::kWhole && word >= 0) return word;
    std::string text(given);
    char* end = nullptr;
    if (form == Form::kWhole) {
      word = std::strtoll(text.c_str(), &end, 10);
    } else {
      double number = std::strtod(text.c_str(), &end) + 0.0;  // the bits of -0.0 would read as missing
      word = std::isfinite(number) ? bit_cast<int64_t>(number) : kMissing;
    }
    return !text.empty() && end == text.c_str() + text.size() ? word : kMissing;
  }
};

// What Python is told of a track.
struct TrackLabel {
  std::string pid, process, tid, thread, name;  // empty where unknown
  int32_t part = 0, scope = 0;
};

}  // namespace flatstat
