// Decodes the event file of one OTF2 location. Python reads the definitions, and is asked once for each that is used.
#pragma once

#include <deque>
#include <unordered_map>

#include "core/lexicon.hpp"

namespace flatstat {

// Turns a location's ticks into nanoseconds since the trace began.
class Otf2Clock {
 public:
  using Offset = std::pair<uint64_t, int64_t>;  // at this time, the location's clock lacked so many ticks

  Otf2Clock(uint64_t ticks_per_second, uint64_t first, std::vector<Offset> offsets);

  // `kMissing` if it is out of range. Times must not fall by much from call to call.
  int64_t nanoseconds(uint64_t ticks);

 private:
  // Between two offsets, the library draws a line through them. The first and the last line go on beyond their ends.
  struct Line {
    uint64_t from, until;
    int64_t offset;
    double slope;
  };

  uint64_t first_, whole_, fraction_;  // a tick has whole_ + fraction_ / 2^64 nanoseconds
  std::vector<Line> lines_;
  size_t line_ = 0;
};

class Otf2Decoder {
 public:
  static constexpr size_t kBlock = 3 << 14, kMaxIds = 1 << 22;

  // The sorts of definitions, by the numbers that OTF2 gives to their mapping tables.
  enum Sort : uint32_t { kString = 0, kAttribute = 1, kRegion = 3, kCommunicator = 6, kParameter = 7, kContext = 10 };
  enum class State { kInChunk, kChunkEnded, kFileEnded, kBroken };

  struct Region {
    Name name;  // a tag of 0 stands for a region that is not defined
    uint32_t category = 0;
    bool is_work = false;  // a kernel or a copy
  };
  struct Location {
    std::function<Region(Sort, uint32_t)> region;  // by the location's own id of a region or a calling context
    std::function<std::string(Sort, uint32_t)> text;
    int32_t track = 0, work_track = 0;  // work ends in any order, so it has a stack of its own
    Region put, get;                    // on a GPU, what these transfers are as copies
  };

  Otf2Decoder(Lexicon lexicon, Location location, Otf2Clock clock)
      : events(lexicon.wanted.size()),
        lexicon_(std::move(lexicon)),
        location_(std::move(location)),
        clock_(std::move(clock)),
        wants_values_(lexicon_.lacks_values()) {
    none_.fill(kMissing), attributes_ = none_;
  }

  // Decodes the records of a chunk, after its header, until `state` changes or a block of events waits. Returns the
  // bytes used. `kBroken` means that the data ends within a record, or that a record is malformed.
  size_t feed(Text data);
  void finish();

  Events events;
  Counts counts;
  State state = State::kInChunk;
  uint64_t records = 0;  // as the location's definition counts them

 private:
  class Cursor;

  // A call that has begun. Those of the host are kept only if arguments are wanted.
  struct Call {
    Region region;
    int64_t start;
    uint64_t transfer, sent, received;
    bool has_bytes;
    Arguments arguments;
  };

  const Region& region(Sort sort, uint64_t id);
  const std::string& text(Sort sort, uint64_t id);
  const Region& ask_region(Sort sort, uint32_t id);
  void keep(const Region& region, int64_t time);
  void leave_kept(const Region& region);
  void enter(const Region& region);
  void leave(const Region& region);
  void begin_work(const Region& region, uint64_t transfer);
  void end_work(std::deque<Call>::iterator work);
  void other(uint8_t type, Cursor record);
  void describe(uint8_t type, Cursor& record, Call& call);
  void read_attributes(Cursor record);
  void store(Text key, const std::string& value, Arguments& arguments);
  void complete(Call& call);

  Lexicon lexicon_;
  Location location_;
  Otf2Clock clock_;
  bool wants_values_;
  uint64_t ticks_ = 0;
  Arguments none_, attributes_;  // the latter are those of the next event
  std::vector<std::optional<Region>> first_regions_;
  std::unordered_map<uint64_t, Region> regions_;
  std::unordered_map<uint64_t, std::string> texts_;
  std::deque<Call> calls_, work_;
};

}  // namespace flatstat
