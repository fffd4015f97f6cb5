// Decodes the array of events in a Chrome JSON trace. What lies around the array is left to Python.
#pragma once

#include <optional>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "chrome/templates.hpp"
#include "core/lexicon.hpp"

namespace flatstat {

class ChromeDecoder {
 public:
  static constexpr size_t kMaxEvent = 64 << 20;

  explicit ChromeDecoder(Lexicon lexicon);

  // The opening bracket of an array has been read. Each array is a recording with tracks of its own.
  void open_array();
  // Returns the number of bytes used. The caller offers the rest again with more behind it, unless `in_array` has
  // turned false. With `last`, there is no more.
  size_t feed(Text data, bool last);
  // Takes over all that another decoder has made of the next piece of this array, and leaves that one as new.
  void adopt(ChromeDecoder& other);
  bool can_adopt(const ChromeDecoder& other) const {
    return part_ == 0 && other.part_ == 0 && events.width() == other.events.width();
  }
  std::vector<TrackLabel> labels() const;

  Events events;
  Counts counts;
  std::optional<TextCache> sample_category;  // as in `PerfettoDecoder`
  int64_t damage_at = -1;                    // where in its data the last `feed` first met a damaged event
  bool in_array = false;
  bool has_complete = false;  // any X event, which changes the order of events at one timestamp

 private:
  enum Member : size_t { kPh, kName, kCat, kPid, kTid, kTs, kDur, kId, kId2, kScope, kArgs, kOther };
  using Members = std::array<JsonValue, kOther + 1>;
  enum class TrackKind : char { kThread, kProcessInstants, kGlobalInstants, kAsync, kCounters };
  struct Track {
    int32_t part;
    TrackKind kind;
    std::string pid, tid;
    const std::string* key;  // in `track_ids_`, while its array is open
  };

  // What follows from the values that a template fixes. An id is -1 until an event has needed it.
  struct Conclusion {
    bool has_fixed_places = false;  // its category, pid and tid
    int32_t category = -1, thread_track = -1;
  };
  using EventTemplate = Template<Members, Conclusion>;

  static size_t slot_of(Text key);
  bool parse(JsonCursor& cursor, Members& members);
  size_t read_known(Text data, size_t at);
  void learn(Text rest, size_t size);
  size_t search(Text data, size_t at, bool last);
  void on_event(const Members& members, Conclusion& conclusion, bool has_slack);
  void on_parsed(const Members& members);
  void on_metadata(const Members& members);
  void on_counter(const Members& members);
  int32_t track_with_key(const std::string& key, TrackKind kind, Text pid, Text tid, bool is_escaped);
  int32_t track_of(TrackKind kind, const JsonValue& pid, const JsonValue& tid);
  int32_t thread_track_of(const JsonValue& pid, const JsonValue& tid);
  uint32_t category_of(const JsonValue& category);
  std::optional<uint64_t> async_id(const Members& members, uint32_t category) const;
  void read_arguments(const JsonValue& object, const std::string& prefix);

  Lexicon lexicon_;
  Arguments arguments_{};
  std::array<uint64_t, 256> wanted_sizes_{};  // by the first byte of a key: a bit for each length that is wanted
  std::vector<Track> tracks_;
  std::unordered_map<std::string, int32_t> track_ids_;
  std::string track_key_;
  Templates<EventTemplate> templates_;
  bool fixes_places_ = true;  // until a file has too many threads for each to have its own templates
  int32_t part_ = -1;
  // These save look-ups when events repeat them. They point into the data, so each call of `feed` resets them.
  struct RecentTrack {
    JsonValue pid, tid;
    int32_t track = -1;
  };
  struct RecentCategory {
    JsonValue text;
    uint32_t id = 0;
  };
  static constexpr size_t kRecent = 4;
  std::array<RecentTrack, kRecent> recent_tracks_;
  std::array<RecentCategory, kRecent> recent_categories_;
  size_t track_misses_ = 0, category_misses_ = 0;
  std::map<std::tuple<int32_t, std::string, std::string>, std::string> names_;  // by part, pid and tid or ""
  bool searching_ = false, maybe_cut_ = false;
};

}  // namespace flatstat
