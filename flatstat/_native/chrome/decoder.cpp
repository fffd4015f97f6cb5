#include "chrome/decoder.hpp"

#include "chrome/decimal.hpp"
#include "chrome/phase.hpp"

namespace flatstat {
namespace {

std::string unescaped(const JsonValue& value) {
  return value.has_escapes ? unescape(value.text) : std::string(value.text);
}

bool is_text(const JsonValue& value) { return value.type == JsonValue::kString && !value.text.empty(); }

[[gnu::always_inline]] inline bool is_same(const JsonValue& a, const JsonValue& b) {
  return a.type == b.type && same_text(a.text, b.text);
}

// On Windows, older versions of PyTorch left the backslashes in a Python frame's path as they were.
bool is_windows_path(Text text) { return text.find(".py(") != Text::npos && text.find("\\\\") == Text::npos; }

[[gnu::always_inline]] inline Name look_up(TextCache& cache, const JsonValue& value) {
  if (!is_text(value)) return {};
  return value.has_escapes ? cache(unescape(value.text, is_windows_path(value.text))) : cache(value.text);
}

// A pid or tid as text. A missing one is 0, and a number loses its fraction.
Text id_text(const JsonValue& value) {
  if (value.type == JsonValue::kString) return value.text;
  return value.type == JsonValue::kBare && value.text != "null" ? value.text.substr(0, value.text.find('.')) : "0";
}

// Thread 0 is the process's main thread.
const JsonValue& thread_of(const JsonValue& pid, const JsonValue& tid) {
  return tid.type != JsonValue::kString && id_text(tid) == "0" ? pid : tid;
}

// A nested value without its white space, so that equal values are equal texts.
std::string compact(Text text) {
  std::string result;
  bool in_string = false, escaped = false;
  for (char c : text) {
    if (in_string || !JsonCursor::is_space(c)) result += c;
    in_string ^= c == '"' && !escaped;
    escaped = c == '\\' && !escaped;
  }
  return result;
}

enum class Answer { kYes, kNo, kNeedsMore };

// Whether the bracket at the start of `text` closes the array, and is not a stray one from a damaged event.
Answer closes_array(Text text, bool last) {
  JsonCursor cursor(text.substr(1));
  bool has_comma = cursor.take(',');
  char next = cursor.peek();
  if (cursor.exhausted()) return last ? Answer::kYes : Answer::kNeedsMore;
  return next == '}' || next == (has_comma ? '"' : '[') ? Answer::kYes : Answer::kNo;
}

}  // namespace

ChromeDecoder::ChromeDecoder(Lexicon lexicon) : events(lexicon.wanted.size()), lexicon_(std::move(lexicon)) {
  for (const Wanted& wanted : lexicon_.wanted)
    for (const std::string& key : wanted.keys)
      wanted_sizes_[static_cast<uint8_t>(key[0])] |= uint64_t{1} << key.size() % 64;
}

void ChromeDecoder::open_array() {
  in_array = true;
  ++part_;
  track_ids_.clear(), templates_.clear();
}

size_t ChromeDecoder::slot_of(Text key) {
  constexpr Text kKeys[] = {"ph", "name", "cat", "pid", "tid", "ts", "dur", "id", "id2", "s", "args"};  // as `Member`
  size_t slot = 0;
  while (slot < kOther && !same_text(kKeys[slot], key)) ++slot;
  return slot;
}

[[gnu::noinline]] bool ChromeDecoder::parse(JsonCursor& cursor, Members& members) {
  members = {};
  return cursor.object([&](const JsonValue& key, const JsonValue& value) { members[slot_of(key.text)] = value; });
}

// Makes a template of the event that takes `size` bytes at the start of `rest`, and of the comma behind it.
[[gnu::noinline]] void ChromeDecoder::learn(Text rest, size_t size) {
  // A template is made with a wary cursor, which may take malformed arguments differently.
  JsonCursor cursor(rest.substr(0, size));
  if (!cursor.warily().object([](auto&, auto&) {}) || !cursor.exhausted()) return;
  size = rest.find_first_not_of(", \n\r\t", size);
  // Near the end of the data, no template is tried, and so the event may have one.
  if (size > templates_.kMaxText || rest.size() - size <= FixedText::kMaxSize) return;
  fixes_places_ &= !templates_.is_swamped();
  recent_tracks_ = {}, recent_categories_ = {};  // they may point into a template that is now given up
  auto is_fixed = [&](size_t slot) {
    return fixes_places_ && (slot == kPh || slot == kCat || slot == kPid || slot == kTid);
  };
  auto known = std::make_unique<EventTemplate>(rest.substr(0, size), slot_of, is_fixed);
  auto is_nested = [&](Member slot) { return known->members[slot].type == JsonValue::kNested; };
  known->conclusion.has_fixed_places = fixes_places_ && !is_nested(kCat) && !is_nested(kPid) && !is_nested(kTid);
  templates_.add(std::move(known));
}

size_t ChromeDecoder::feed(Text data, bool last) {
  recent_tracks_ = {}, recent_categories_ = {};
  damage_at = -1;
  Members members;
  size_t at = 0;
  // No event is parsed across a NUL. A zeroed block can join the strings of two events into one that looks whole.
  Text intact = data.substr(0, data.find('\0'));
  while (at < data.size()) {
    if (searching_) {
      at = search(data, at, last);
      if (searching_) break;
      if (at > intact.size()) intact = data.substr(0, data.find('\0', at));
    }
    char c = data[at];
    if (c == ',' || JsonCursor::is_space(c)) {
      ++at;
      continue;
    }
    if (size_t start = std::exchange(at, read_known(intact, at)); at != start) continue;
    Text rest = intact.substr(at);
    bool meets_zero = intact.size() < data.size(), may_wait = !last && !meets_zero && rest.size() < kMaxEvent;
    if (Answer closes = c == ']' ? closes_array(rest, !may_wait) : Answer::kNo; closes != Answer::kNo) {
      in_array = closes == Answer::kNeedsMore;
      return at + !in_array;
    }
    JsonCursor cursor(rest);
    bool is_whole = parse(cursor, members);
    if (!is_whole) is_whole = parse((cursor = JsonCursor(rest)).warily(), members);
    if (is_whole) {
      size_t size = static_cast<size_t>(cursor.position() - rest.data());
      if (!cursor.is_wary && templates_.should_learn()) learn(rest, size);
      on_parsed(members);
      at += size;
    } else if (cursor.exhausted() && may_wait) {
      return at;
    } else {
      if (damage_at < 0) damage_at = static_cast<int64_t>(at);
      searching_ = true;
      maybe_cut_ = cursor.exhausted() && last && !meets_zero;
      ++at;
    }
  }
  if (searching_ && last) {
    ++counts[maybe_cut_ ? "truncated" : "damaged_records"];
    searching_ = in_array = false;
  }
  return at;
}

// Finds the next whole event after damage, and counts the damaged ones on the way.
size_t ChromeDecoder::search(Text data, size_t at, bool last) {
  constexpr size_t kMaxProbe = 1 << 20;
  for (; (at = data.find('{', at)) != Text::npos; ++at) {
    JsonCursor cursor(data.substr(at, kMaxProbe));
    Members members;
    bool is_whole = parse(cursor.warily(), members);
    if (!is_whole && cursor.exhausted() && !last && data.size() - at < kMaxProbe) return at;
    if (members[kPh].type != JsonValue::kString) continue;
    ++counts["damaged_records"];
    maybe_cut_ = cursor.exhausted();
    searching_ = !is_whole;
    if (is_whole) return at;
  }
  return data.size();
}

int32_t ChromeDecoder::track_of(TrackKind kind, const JsonValue& pid, const JsonValue& tid) {
  const JsonValue& thread = thread_of(pid, tid);
  Text pid_text = kind == TrackKind::kGlobalInstants ? "" : id_text(pid),
       tid_text = kind == TrackKind::kThread ? id_text(thread) : "";
  // "2" and 2 are different threads.
  track_key_.assign(1, static_cast<char>(kind));
  track_key_.append(pid_text).push_back(pid.type == JsonValue::kString && !pid_text.empty());
  track_key_.append(tid_text).push_back(thread.type == JsonValue::kString && !tid_text.empty());
  return track_with_key(track_key_, kind, pid_text, tid_text, true);
}

int32_t ChromeDecoder::track_with_key(const std::string& key, TrackKind kind, Text pid, Text tid, bool is_escaped) {
  auto [entry, is_new] = track_ids_.try_emplace(key, static_cast<int32_t>(tracks_.size()));
  auto plain = [&](Text text) { return is_escaped ? unescape(text) : std::string(text); };
  if (is_new) tracks_.push_back({part_, kind, plain(pid), plain(tid), &entry->first});
  if (tracks_.size() > kMaxTracks) throw LimitError(kMaxTracks, "tracks");
  return entry->second;
}

[[gnu::noinline]] int32_t ChromeDecoder::thread_track_of(const JsonValue& pid, const JsonValue& tid) {
  for (const RecentTrack& recent : recent_tracks_)
    if (is_same(tid, recent.tid) && is_same(pid, recent.pid) && recent.track >= 0) return recent.track;
  return (recent_tracks_[track_misses_++ % kRecent] = {pid, tid, track_of(TrackKind::kThread, pid, tid)}).track;
}

[[gnu::noinline]] uint32_t ChromeDecoder::category_of(const JsonValue& category) {
  for (const RecentCategory& recent : recent_categories_)
    if (is_same(category, recent.text)) return recent.id;
  auto id = static_cast<uint32_t>(look_up(lexicon_.category, category).id);
  return (recent_categories_[category_misses_++ % kRecent] = {category, id}).id;
}

void ChromeDecoder::adopt(ChromeDecoder& other) {
  std::vector<int32_t> ids;
  for (const Track& track : other.tracks_)
    ids.push_back(track_with_key(*track.key, track.kind, track.pid, track.tid, false));
  for (size_t index = 0; index < other.events.size(); ++index) {
    const int64_t* row = other.events.row(index);
    Event& event = events.append(row + Events::kHeadWords) = Events::head(row);
    event.track = ids[static_cast<size_t>(event.track)];
  }
  for (auto& [key, name] : other.names_) names_[key] = std::move(name);
  if (names_.size() > kMaxTracks) throw LimitError(kMaxTracks, "named threads");
  for (const auto& [code, count] : other.counts) counts[code] += count;
  has_complete |= other.has_complete;
  other.events.clear(), other.tracks_.clear(), other.track_ids_.clear(), other.names_.clear(), other.counts.clear();
  other.templates_.each([](EventTemplate& known) { known.conclusion.thread_track = -1; });
}

std::optional<uint64_t> ChromeDecoder::async_id(const Members& members, uint32_t category) const {
  JsonValue id = members[kId], global, local;
  JsonCursor(members[kId2].text).each_member([&](const JsonValue& key, const JsonValue& value) {
    if (key.text == "global") global = value;
    if (key.text == "local") local = value;
  });
  bool is_local = !id.type && !global.type;
  if (!id.type) id = is_local ? local : global;
  if (!id.type || !members[kPid].type) return std::nullopt;
  uint64_t scope = mix(mix(static_cast<uint64_t>(part_), 0), is_local ? hash_text(id_text(members[kPid])) : 0);
  return mix(mix(mix(scope, category), id.type), hash_text(id.text));
}

void ChromeDecoder::on_metadata(const Members& members) {
  bool is_thread = members[kName].text == "thread_name";
  if (!is_thread && members[kName].text != "process_name") return;
  Text tid = is_thread ? id_text(thread_of(members[kPid], members[kTid])) : "";
  JsonCursor(members[kArgs].text).each_member([&](const JsonValue& key, const JsonValue& value) {
    if (key.text == "name") names_[{part_, unescape(id_text(members[kPid])), unescape(tid)}] = unescaped(value);
  });
  if (names_.size() > kMaxTracks) throw LimitError(kMaxTracks, "named threads");
}

// Each argument is a sample of one series. The series have the names that Perfetto gives them.
[[gnu::noinline]] void ChromeDecoder::on_counter(const Members& members) {
  JsonCursor series(members[kArgs].text);
  if (!sample_category) return void(series.each_member([&](auto&, auto&) { ++counts["counter_samples"]; }));
  std::optional<int64_t> time = nanoseconds_of(members[kTs].text);
  std::string prefix = unescaped(members[kName]);
  if (!members[kId].text.empty()) prefix += " id: " + unescaped(members[kId]);
  auto category = static_cast<uint32_t>((*sample_category)('\0' + unescaped(members[kCat])).id);
  int32_t track = track_of(TrackKind::kCounters, members[kPid], members[kTid]);
  series.each_member([&](const JsonValue& key, const JsonValue& value) {
    std::string text(value.text);
    char* end = nullptr;
    double number = std::strtod(text.c_str(), &end);
    if (!time || text.empty() || end != text.c_str() + text.size()) return void(++counts["invalid_samples"]);
    events.append(arguments_.data()) = {*time, bit_cast<int64_t>(number), lexicon_.name(prefix + ' ' + unescaped(key)),
                                        track, Event::encode(Phase::kSample, category)};
  });
}

void ChromeDecoder::read_arguments(const JsonValue& object, const std::string& prefix) {
  auto read = [&](const JsonValue& name, const JsonValue& value) {
    std::string joined;  // most keys and values can be used where they lie
    Text key = prefix.empty()&& !name.has_escapes ? name.text : joined = prefix + unescaped(name);
    bool is_nested = value.type == JsonValue::kNested;
    if (lexicon_.wants(key) && !(value.type == JsonValue::kBare && value.text == "null")) {
      if (is_nested || value.has_escapes) {
        lexicon_.store(key, is_nested ? compact(value.text) : unescaped(value), arguments_);
      } else {
        lexicon_.store(key, value.text, arguments_);
      }
    }
    if (is_nested && lexicon_.wants_inside(key)) read_arguments(value, std::string(key) + ".");
  };
  bool tells_keys =
      (lexicon_.met_keys && !lexicon_.has_told_enough) || (lexicon_.survey && lexicon_.survey->is_looking());
  if (!object.is_flat || tells_keys || !prefix.empty()) return JsonCursor(object.text).each_member(read);
  auto may_want = [&](Text key) { return wanted_sizes_[static_cast<uint8_t>(*key.data())] >> key.size() % 64 & 1; };
  JsonCursor(object.text).some_members(may_want, read);
}

[[gnu::always_inline]] inline void ChromeDecoder::on_event(const Members& members, Conclusion& conclusion,
                                                           bool has_slack) {
  if (!is_text(members[kPh])) {
    if (members[kName].type || members[kTs].type) ++counts["invalid_events"];
    return;
  }
  char letter = members[kPh].text[0];
  if (letter == 'M') return on_metadata(members);
  if (letter == 'C') return on_counter(members);
  if (letter == 'S') ++counts["old_async_events"];
  Phase phase = phase_of(letter);
  if (phase == Phase::kDropped || is_old_async(letter)) return;
  TrackKind kind = is_async(letter) ? TrackKind::kAsync : TrackKind::kThread;
  if (phase == Phase::kInstant && kind == TrackKind::kThread) {
    if (members[kScope].text == "g") kind = TrackKind::kGlobalInstants;
    if (members[kScope].text == "p") kind = TrackKind::kProcessInstants;
    if (kind == TrackKind::kThread ? !members[kTid].type : kind == TrackKind::kProcessInstants && !members[kPid].type)
      return void(++counts["invalid_events"]);
  }

  auto time_of = [&](Member slot) __attribute__((always_inline)) {
    return has_slack ? padded_nanoseconds_of(members[slot].text) : nanoseconds_of(members[slot].text);
  };
  std::optional<int64_t> time = time_of(kTs), extent = 0;
  bool is_concluded = conclusion.has_fixed_places;
  if (!is_concluded || conclusion.category < 0) conclusion.category = static_cast<int32_t>(category_of(members[kCat]));
  auto category = static_cast<uint32_t>(conclusion.category);
  if (phase == Phase::kComplete) extent = time_of(kDur);
  if (kind == TrackKind::kAsync) extent = async_id(members, category);
  if (!time || !extent) return void(++counts["invalid_events"]);
  has_complete |= phase == Phase::kComplete;

  Name name = look_up(lexicon_.name, members[kName]);
  if (!name.tag && phase == Phase::kBegin) name.tag = 2;  // names have odd tags, so no named end will close this
  if (!lexicon_.wanted.empty() && lexicon_.begin_event(arguments_, phase == Phase::kEnd ? 0 : name.id, category))
    read_arguments(members[kArgs], "");
  if (kind == TrackKind::kThread && (!is_concluded || conclusion.thread_track < 0))
    conclusion.thread_track = thread_track_of(members[kPid], members[kTid]);
  int32_t track = kind == TrackKind::kThread ? conclusion.thread_track : track_of(kind, members[kPid], members[kTid]);
  events.append(arguments_.data()) = {*time, *extent, name, track,
                                      Event::encode(phase, category, kind == TrackKind::kAsync)};
}

// Reads events for as long as they fit a template, and returns where that ends.
[[gnu::noinline]] size_t ChromeDecoder::read_known(Text data, size_t at) {
  Text rest = data.substr(at);
  while (EventTemplate* known = templates_.read(rest)) on_event(known->members, known->conclusion, true);
  return data.size() - rest.size();
}

[[gnu::noinline]] void ChromeDecoder::on_parsed(const Members& members) {
  Conclusion none;
  on_event(members, none, false);
}

std::vector<TrackLabel> ChromeDecoder::labels() const {
  std::vector<TrackLabel> result;
  for (const Track& track : tracks_) {
    auto name_of = [&](const std::string& tid) {
      auto found = names_.find({track.part, track.pid, tid});
      return found == names_.end() ? std::string() : found->second;
    };
    bool is_thread = track.kind == TrackKind::kThread;
    const char* name = is_thread ? "" : track.kind == TrackKind::kAsync ? "Async events" : "Instants";
    if (track.kind == TrackKind::kCounters) name = "Counters";
    result.push_back(
        {track.pid, name_of(""), track.tid, is_thread ? name_of(track.tid) : "", name, track.part, track.part});
  }
  return result;
}

}  // namespace flatstat
