#include "xplane/decoder.hpp"

#include <cstdio>

namespace flatstat {
namespace {

// The fields of XLA's xplane.proto.
namespace XLine {
constexpr Tag kTimestamp = number(3), kEvent = message(4);
}
namespace XEvent {
constexpr Tag kName = number(1), kOffset = number(2), kDuration = number(3), kStat = message(4),
              kOccurrences = number(5);
}
namespace XStat {
constexpr Tag kName = number(1), kDouble = fixed64(2), kUnsigned = number(3), kSigned = number(4), kString = message(5),
              kReference = number(7);
}
namespace XMetadata {
constexpr Tag kId = number(1), kName = message(2), kDisplayName = message(4), kStat = message(5);
}

constexpr size_t kMaxSharedStat = 4096;  // larger ones are whole programs

// Both ends of an event are rounded, rather than its length, so that events still nest.
int64_t nanoseconds(int64_t picoseconds) {
  int64_t shifted = saturating_add(picoseconds, 500);
  return shifted / 1000 - (shifted % 1000 < 0);
}

// With no more digits than it takes to read the same number back.
std::string real_as_text(double value) {
  char text[32];
  for (int digits = 15; digits <= 17; ++digits) {
    std::snprintf(text, sizeof text, "%.*g", digits, value);
    if (std::strtod(text, nullptr) == value) break;
  }
  return text;
}

using Axes = std::array<uint64_t, 3>;

std::optional<Axes> axes_of(Text text) {
  Axes axes{};
  size_t axis = 0;
  for (char c : text) {
    if (c == ',' && axis < 2) {
      ++axis;
    } else if (c >= '0' && c <= '9') {
      axes[axis] = 10 * axes[axis] + static_cast<uint64_t>(c - '0');
    } else {
      return {};
    }
  }
  return axis == 2 ? std::optional(axes) : std::nullopt;
}

}  // namespace

void XPlaneDecoder::open_plane(bool short_names) {
  event_names_ = {}, stat_names_ = {}, passed_stats_ = {};
  name_bytes_ = 0, short_names_ = short_names;
}

void XPlaneDecoder::count_name(size_t bytes) {
  if (event_names_.size() + stat_names_.size() > kMaxNames) throw LimitError(kMaxNames, "names in a plane");
  if ((name_bytes_ += bytes) > kMaxNameBytes) throw LimitError(kMaxNameBytes, "bytes of names in a plane");
}

void XPlaneDecoder::define_event(Text entry) {
  Text text, shown;
  std::string stats;
  bool is_whole = each_field(find_field(entry, kMapValue).bytes, [&](const Field& field) {
    if (field.tag == XMetadata::kName) text = field.bytes;
    if (field.tag == XMetadata::kDisplayName) shown = field.bytes;
    if (size_t size = field.bytes.size(); field.tag == XMetadata::kStat && size < kMaxSharedStat) {
      stats += {static_cast<char>(size | 128), static_cast<char>(size >> 7)};  // its length, as a varint
      stats += field.bytes;
    }
  });
  if (!is_whole) return void(++counts["damaged_records"]);
  EventName& name = event_names_.add(find_field(entry, XMetadata::kId).value);
  name.text = text.empty() || (short_names_ && !shown.empty()) ? shown : text;
  name.stats = std::move(stats);
  count_name(name.text.size() + name.stats.size());
}

void XPlaneDecoder::define_stat(Text entry) {
  StatName& name = stat_names_.add(find_field(entry, XMetadata::kId).value);
  name.text = find_field(find_field(entry, kMapValue).bytes, XMetadata::kName).bytes;
  count_name(name.text.size());
}

void XPlaneDecoder::open_line(const Line& line) {
  line_ = line, last_start_ = kMissing, is_line_lost_ = false;
  of_line_.fill(kMissing);
  for (const auto& [key, value] : line.arguments)
    if (lexicon_.wants(key)) lexicon_.store(key, value, of_line_);
}

[[gnu::noinline]] uint32_t XPlaneDecoder::read_stat(Text stat, Arguments& arguments) {
  Fields fields(stat);
  uint64_t id = fields.varint() == XStat::kName ? fields.varint() : find_field(stat, XStat::kName).value;
  StatName* name = stat_names_.find(id);
  if (!name) return 0;
  if (!name->is_resolved) resolve(*name);
  if (name->is_wanted || name->has_details) {
    store(*name, stat, arguments);
  } else if (id < passed_stats_.size()) {
    passed_stats_[id] = static_cast<uint8_t>(name->marks | kPassed);
  }
  return name->marks;
}

[[gnu::always_inline]] inline uint32_t XPlaneDecoder::marks_of(Text stat, Arguments& arguments) {
  bool has_small_id = stat.size() > 1 && stat[0] == XStat::kName && static_cast<uint8_t>(stat[1]) < 128;
  uint8_t known = has_small_id ? passed_stats_[static_cast<uint8_t>(stat[1])] : 0;
  return known ? known : read_stat(stat, arguments);
}

[[gnu::always_inline]] inline void XPlaneDecoder::decode(Text event) {
  uint64_t id = 0, offset = 0, duration = 0;
  uint32_t marks = 0;
  bool is_sum = false;
  size_t width = lexicon_.wanted.size();
  Arguments arguments;
  std::fill_n(arguments.begin(), width, kMissing);
  Fields fields(event);
  auto next_is = [&](Tag tag) {
    return fields.more() && *fields.position() == static_cast<char>(tag) && fields.varint();
  };
  // Writers keep the order of the fields, so the loop after these is seldom needed.
  if (next_is(XEvent::kName)) id = fields.varint();
  if (next_is(XEvent::kOffset)) offset = fields.varint();
  if (next_is(XEvent::kDuration)) duration = fields.varint();
  while (next_is(XEvent::kStat)) marks |= marks_of(fields.bytes(), arguments);
  while (fields.more()) {
    Tag tag = fields.varint();
    if (tag == XEvent::kStat) {
      marks |= read_stat(fields.bytes(), arguments);
    } else if (tag == XEvent::kName) {
      id = fields.varint();
    } else if (tag == XEvent::kOffset) {
      offset = fields.varint();
    } else if (tag == XEvent::kDuration) {
      duration = fields.varint();
    } else {
      is_sum |= tag == XEvent::kOccurrences;
      fields.skip(tag);
    }
  }
  if (fields.damaged() || is_sum) return void(++counts[fields.damaged() ? "damaged_records" : "untimed"]);
  auto first = static_cast<int64_t>(offset), length = static_cast<int64_t>(duration);
  if (length < 0) return void(++counts["negative_duration"]);
  int64_t start = saturating_add(line_.start, nanoseconds(first)), end = saturating_add(first, length);
  if (end == kNever || start == kNever) return void(++counts["invalid_events"]);
  length = nanoseconds(end) - nanoseconds(first);

  EventName* name = event_names_.find(id);
  if (!name) ++counts["undefined_names"];
  if (name && !name->is_resolved) resolve(*name);
  for (size_t column = 0; column < width; ++column) {
    if (arguments[column] == kMissing && name) arguments[column] = name->arguments[column];
    if (arguments[column] == kMissing) arguments[column] = of_line_[column];
  }
  has_late_parent |= start == last_start_ && length > last_duration_;
  last_start_ = start, last_duration_ = length;
  uint32_t category = line_.categories[(marks | (name ? name->marks : 0)) % kMarkSets];
  events.append(arguments.data()) = {
      start, length, {name ? name->id : 0, 0}, line_.track, Event::encode(Phase::kComplete, category)};
}

size_t XPlaneDecoder::feed(Text data, bool last) {
  for (Fields fields(data); fields.more() && !is_line_lost_;) {
    auto used = static_cast<size_t>(fields.position() - data.data());
    Tag tag = fields.varint();
    Text event;
    if (tag == XLine::kEvent) {
      event = fields.bytes();
    } else {
      fields.skip(tag);
    }
    if (fields.damaged() && !last && data.size() - used < kMaxEvent) return used;
    // Nothing tells where the next event starts. A late timestamp would have moved those that are out already.
    is_line_lost_ = fields.damaged() || tag == XLine::kTimestamp;
    if (is_line_lost_) {
      ++counts["damaged_records"];
    } else if (tag == XLine::kEvent) {
      decode(event);
    }
  }
  return data.size();
}

void XPlaneDecoder::resolve(EventName& name) {
  Arguments arguments;
  arguments.fill(kMissing);
  name.id = lexicon_.name(name.text).id;
  name.marks = static_cast<uint32_t>(marks_of_event_(name.text).id);
  for (Fields stats(name.stats); stats.more();) name.marks |= read_stat(stats.bytes(), arguments);
  name.arguments.assign(arguments.begin(), arguments.begin() + static_cast<ptrdiff_t>(lexicon_.wanted.size()));
  name.is_resolved = true;
}

void XPlaneDecoder::resolve(StatName& name) {
  constexpr Text kDetails = "_details";
  Text text = name.text;
  name.marks = static_cast<uint32_t>(marks_of_stat_(text).id);
  name.is_wanted = lexicon_.wants(text);
  name.has_details =
      wants_values_ && text.size() > kDetails.size() && text.substr(text.size() - kDetails.size()) == kDetails;
  name.is_resolved = true;
}

void XPlaneDecoder::store(const StatName& name, Text stat, Arguments& arguments) {
  std::optional<std::string> value;
  each_field(stat, [&](const Field& field) {
    if (field.tag == XStat::kUnsigned) value = std::to_string(field.value);
    if (field.tag == XStat::kSigned) value = std::to_string(field.int64());
    if (field.tag == XStat::kDouble) value = real_as_text(bit_cast<double>(field.value));
    if (field.tag == XStat::kString) value = field.bytes;
    if (const StatName* other = field.tag == XStat::kReference ? stat_names_.find(field.value) : nullptr)
      value = other->text;
  });
  if (value && name.is_wanted) lexicon_.store(name.text, *value, arguments);
  if (value && name.has_details) store_details(*value, arguments);
}

// Each word of a text such as `regs:38 grid:160,1,1 block:1024,1,1` is an argument. The grid counts blocks, where
// `grid_size` counts threads. A size is stored as `(x,y,z)`, and as the product under its key with a star.
void XPlaneDecoder::store_details(Text details, Arguments& arguments) {
  std::optional<Axes> grid, block;
  for (size_t at = 0, end; at < details.size(); at = end + 1) {
    end = std::min(details.find_first_of(" \n", at), details.size());
    Text word = details.substr(at, end - at);
    size_t colon = word.find(':');
    if (colon == Text::npos) continue;
    Text key = word.substr(0, colon), value = word.substr(colon + 1);
    if (key == "grid") grid = axes_of(value);
    if (key == "block") block = axes_of(value);
    if (lexicon_.wants(key)) lexicon_.store(key, std::string(value), arguments);
  }
  auto store_size = [&](const std::string& key, Axes a) {
    if (!lexicon_.wants(key)) return;
    using std::to_string;
    lexicon_.store(key, "(" + to_string(a[0]) + "," + to_string(a[1]) + "," + to_string(a[2]) + ")", arguments);
    lexicon_.store(key + "*", to_string(a[0] * a[1] * a[2]), arguments);
  };
  if (block) store_size("workgroup_size", *block);
  for (size_t axis = 0; grid && block && axis < 3; ++axis) (*grid)[axis] *= (*block)[axis];
  if (grid && block) store_size("grid_size", *grid);
}

}  // namespace flatstat
