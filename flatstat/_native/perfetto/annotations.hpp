// Reads the requested arguments from an event's debug annotations.
#pragma once

#include <cinttypes>
#include <cstdio>

#include "perfetto/sequence.hpp"

namespace flatstat {

class Annotations {
 public:
  Annotations(Lexicon& lexicon, IncrementalState& state) : lexicon_(lexicon), state_(state) {}

  void store(Text annotation, Arguments& arguments, Text prefix = {}) {
    std::string joined;
    Text key = prefix.empty() ? name_of(annotation) : joined.append(prefix).append(".").append(name_of(annotation));
    if (lexicon_.wants(key)) lexicon_.store(key, lexicon_.wants_values() ? text_of(annotation) : "", arguments);
    if (!key.empty() &&
        lexicon_.wants_inside(key))  // the recursion ends, since each level needs a longer requested key
      each_message(annotation, DebugAnnotation::kDictEntries, [&](Text entry) { store(entry, arguments, key); });
  }

  std::string text_of(Text annotation, int depth = 0) {
    using namespace DebugAnnotation;
    std::string text, items;
    each_field(annotation, [&](const Field& field) {
      if (field.tag == kBoolValue) text = field.value ? "true" : "false";
      if (field.tag == kUintValue) text = std::to_string(field.value);
      if (field.tag == kIntValue) text = std::to_string(field.int64());
      if (field.tag == kDoubleValue) text = shortest(bit_cast<double>(field.value));
      if (field.tag == kPointerValue) text = format("0x%" PRIx64, field.value);
      if (field.tag == kStringValueIid) text = look_up(state_.annotation_values, field.value);
      if (field.tag == kStringValue || field.tag == kLegacyJsonValue) text = field.bytes;
      bool is_item = field.tag == kDictEntries || field.tag == kArrayValues;
      if (!is_item || depth == kMaxNesting || items.size() > kMaxText) return;
      if (field.tag == kDictEntries) items.append(name_of(field.bytes)).append(":");
      items += text_of(field.bytes, depth + 1) + ",";
    });
    return items.empty() ? text : "[" + items.substr(0, items.size() - 1) + "]";
  }

 private:
  static constexpr int kMaxNesting = 16;
  static constexpr size_t kMaxText = 1 << 20;

  template <class... Values>
  static std::string format(const char* pattern, Values... values) {
    char text[40];
    std::snprintf(text, sizeof text, pattern, values...);
    return text;
  }

  static std::string shortest(double value) {
    std::string text = format("%.15g", value);
    return std::strtod(text.c_str(), nullptr) == value ? text : format("%.17g", value);
  }

  static Text look_up(Interned<std::string>& table, uint64_t iid) {
    const std::string* text = table.find(iid);
    return text ? *text : Text();
  }

  Text name_of(Text annotation) {
    auto [iid, name] = find_fields(annotation, DebugAnnotation::kNameIid, DebugAnnotation::kName);
    return iid.tag ? look_up(state_.annotation_names, iid.value) : name.bytes;
  }

  Lexicon& lexicon_;
  IncrementalState& state_;
};

}  // namespace flatstat
