#include "otf2/decoder.hpp"

#include <cstdio>

namespace flatstat {
namespace {

// The types of the records in an event file.
namespace Otf2Record {
enum : uint8_t {
  kEndOfChunk = 0,
  kEndOfFile = 2,
  kTimestamp = 5,
  kAttributes = 6,
  kBufferFlush = 10,  // the first event
  kEnter = 12,
  kLeave = 13,
  kSend = 14,
  kIsend = 15,
  kRecv = 18,
  kIrecv = 19,
  kCollectiveEnd = 23,
  kOmpTaskSwitch = 29,
  kMetric = 31,
  kStringParameter = 32,
  kSignedParameter = 33,
  kUnsignedParameter = 34,
  kPut = 46,
  kGet = 47,
  kCompleteBlocking = 49,
  kCompleteNonBlocking = 50,
  kTaskSwitch = 60,
  kContextEnter = 66,
  kContextLeave = 67,
  kContextSample = 68,
  kLastKnown = 92,
};

// These are one number, and state no length.
constexpr uint32_t kBare = 1 << 12 | 1 << 13 | 1 << 16 | 1 << 17 | 1 << 20 | 1 << 21 | 1 << 24 | 7 << 28;
}  // namespace Otf2Record

// The types of attributes. All from `kText` on are ids of definitions.
namespace Otf2Type {
enum : uint8_t { kUint8 = 1, kUint16, kUint32, kUint64, kInt8, kInt16, kInt32, kInt64, kFloat, kDouble, kText };
}

constexpr uint32_t kUndefined = ~uint32_t{0};

__extension__ using Wide = unsigned __int128;

double between(uint64_t from, uint64_t to) { return static_cast<double>(static_cast<int64_t>(to - from)); }

}  // namespace

Otf2Clock::Otf2Clock(uint64_t ticks_per_second, uint64_t first, std::vector<Offset> offsets) : first_(first) {
  constexpr uint64_t kSecond = 1'000'000'000;
  uint64_t rate = std::max<uint64_t>(ticks_per_second, 1);
  whole_ = kSecond / rate, fraction_ = static_cast<uint64_t>(((Wide{kSecond % rate} << 64) + rate - 1) / rate);
  for (size_t next = 1; next < offsets.size(); ++next) {
    auto [from, offset] = offsets[next - 1];
    auto [until, later] = offsets[next];
    double rise = between(static_cast<uint64_t>(offset), static_cast<uint64_t>(later));
    lines_.push_back({from, until, offset, from == until ? 0 : rise / between(from, until)});
  }
}

[[gnu::always_inline]] inline int64_t Otf2Clock::nanoseconds(uint64_t ticks) {
  uint64_t time = ticks - first_;  // modulo 2^64, so a time before the first is a negative one
  if (!lines_.empty()) {
    while (ticks > lines_[line_].until && line_ + 1 < lines_.size()) ++line_;
    const Line& line = lines_[line_];
    double drift = std::rint(line.slope * between(line.from, ticks));
    if (!(std::abs(drift) < 1e18)) return kMissing;
    time += static_cast<uint64_t>(line.offset) + static_cast<uint64_t>(static_cast<int64_t>(drift));
  }
  bool is_negative = time >> 63;
  Wide size = is_negative ? -time : time;
  size = size * whole_ + ((size * fraction_ + (uint64_t{1} << 63)) >> 64);
  return size >= kNever ? kMissing : is_negative ? -static_cast<int64_t>(size) : static_cast<int64_t>(size);
}

// Reads the fields of a record. Past its end, or after a malformed number, `failed` holds and all fields are 0.
class Otf2Decoder::Cursor {
 public:
  explicit Cursor(Text bytes) : rest(bytes) {}

  [[gnu::always_inline]] Text take(uint64_t size) {
    if (size > rest.size()) failed = true, rest = rest.substr(rest.size()), size = 0;
    Text taken(rest.data(), size);
    rest.remove_prefix(size);
    return taken;
  }

  [[gnu::always_inline]] uint64_t fixed(size_t size) {
    uint64_t value = 0;
    if (rest.size() >= 8 && size) {
      value = load_word(rest.data()) & ~uint64_t{0} >> (64 - 8 * size);
      rest.remove_prefix(size);
    } else if (Text bytes = take(size); !bytes.empty()) {
      std::memcpy(&value, bytes.data(), bytes.size());
    }
    return value;
  }

  [[gnu::always_inline]] uint8_t byte() {
    Text one = take(1);
    return one.empty() ? 0 : static_cast<uint8_t>(one[0]);
  }

  // A count of bytes, and then those. A count of 255 stands for all ones.
  [[gnu::always_inline]] uint64_t number() {
    uint8_t size = byte();
    if (size <= 8) return fixed(size);
    if (size == 255) return ~uint64_t{0};
    take(~uint64_t{0});
    return 0;
  }

  Text rest;
  bool failed = false;
};

[[gnu::always_inline]] inline const Otf2Decoder::Region& Otf2Decoder::region(Sort sort, uint64_t id) {
  bool is_known = sort == kRegion && id < first_regions_.size() && first_regions_[id];
  return is_known ? *first_regions_[id] : ask_region(sort, static_cast<uint32_t>(id));
}

[[gnu::always_inline]] inline void Otf2Decoder::enter(const Region& region) {
  if (region.is_work) return begin_work(region, 0);
  int64_t time = clock_.nanoseconds(ticks_);
  if (time == kMissing) return void(++counts["invalid_events"]);
  if (!region.name.tag) ++counts["undefined_names"];
  events.append(attributes_.data()) = {time, 0, region.name, location_.track,
                                       Event::encode(Phase::kBegin, region.category)};
  if (wants_values_) keep(region, time);
}

[[gnu::always_inline]] inline void Otf2Decoder::leave(const Region& region) {
  if (!region.is_work) {
    int64_t time = clock_.nanoseconds(ticks_);
    if (time == kMissing) return void(++counts["invalid_events"]);
    // Most calls enclose nothing. As one whole event, they cost the nester less than as a begin and an end.
    if (Event* last = events.size() && !wants_values_ ? &Events::head(events.row(events.size() - 1)) : nullptr;
        last && last->phase() == Phase::kBegin && last->name.tag == region.name.tag && 0 <= last->time &&
        last->time < time) {
      last->extent = time - last->time, last->code = Event::encode(Phase::kComplete, last->category());
      return;
    }
    events.append(attributes_.data()) = {time, 0, region.name, location_.track, Event::encode(Phase::kEnd, 0)};
  }
  if (region.is_work || wants_values_) leave_kept(region);
}

size_t Otf2Decoder::feed(Text data) {
  using namespace Otf2Record;
  Cursor chunk(data);
  for (state = State::kInChunk; state == State::kInChunk && events.size() < kBlock;) {
    uint8_t type = chunk.byte();  // the end of the data reads as the end of the chunk
    if (type == kTimestamp) {
      ticks_ = chunk.fixed(8);
      if (!chunk.rest.empty()) continue;
    } else if (type == kEndOfChunk || type == kEndOfFile) {
      state = type == kEndOfFile ? State::kFileEnded : State::kChunkEnded;
      break;
    } else if (type < 32 && kBare >> type & 1) {
      uint64_t id = chunk.number();
      if (!chunk.failed && type == kEnter) enter(region(kRegion, id));
      if (!chunk.failed && type == kLeave) leave(region(kRegion, id));
      if (type == kOmpTaskSwitch) ++counts["task_switches"];
    } else {
      uint64_t size = chunk.byte();
      Text record = chunk.take(size == 255 ? chunk.fixed(8) : size);
      if (!chunk.failed) other(type, Cursor(record));
    }
    if (chunk.failed) {
      state = State::kBroken;
    } else if (type != kTimestamp && type != kAttributes) {
      ++records;
      if (wants_values_) attributes_ = none_;
    }
  }
  return data.size() - chunk.rest.size();
}

void Otf2Decoder::finish() {
  if (!work_.empty()) counts["unfinished_slices"] += static_cast<int64_t>(work_.size());
  work_.clear();
}

const Otf2Decoder::Region& Otf2Decoder::ask_region(Sort sort, uint32_t own) {
  if (sort == kRegion && own < 1 << 16) {
    if (own >= first_regions_.size()) first_regions_.resize(own + 1);
    if (!first_regions_[own]) first_regions_[own] = location_.region(sort, own);
    return *first_regions_[own];
  }
  uint64_t key = uint64_t{sort} << 32 | own;
  if (auto known = regions_.find(key); known != regions_.end()) return known->second;
  if (regions_.size() == kMaxIds) regions_.clear();
  return regions_[key] = location_.region(sort, own);
}

const std::string& Otf2Decoder::text(Sort sort, uint64_t id) {
  uint64_t key = uint64_t{sort} << 32 | static_cast<uint32_t>(id);
  if (auto known = texts_.find(key); known != texts_.end()) return known->second;
  if (texts_.size() == kMaxIds) throw LimitError(kMaxIds, "texts in the arguments of a location");
  return texts_[key] = location_.text(sort, static_cast<uint32_t>(id));
}

void Otf2Decoder::keep(const Region& region, int64_t time) {
  if (calls_.size() == kMaxDepth) calls_.pop_front();
  calls_.push_back({region, time, 0, 0, 0, false, none_});
}

// Ends the work of this region, or gives the end that is the last event the arguments of its call.
void Otf2Decoder::leave_kept(const Region& region) {
  auto is_its = [&](const Call& call) { return call.region.name.tag == region.name.tag; };
  // Where two kernels of one name overlap on a queue, the earlier ends first.
  if (region.is_work) return end_work(std::find_if(work_.begin(), work_.end(), is_its));
  auto call = std::find_if(calls_.rbegin(), calls_.rend(), is_its);
  if (call == calls_.rend()) return;
  complete(*call);
  std::copy_n(call->arguments.begin(), lexicon_.wanted.size(), events.row(events.size() - 1) + Events::kHeadWords);
  calls_.erase(std::next(call).base());
}

void Otf2Decoder::begin_work(const Region& region, uint64_t transfer) {
  if (work_.size() == kMaxDepth) work_.pop_front(), ++counts["unfinished_slices"];
  work_.push_back({region, clock_.nanoseconds(ticks_), transfer, 0, 0, false, attributes_});
}

void Otf2Decoder::end_work(std::deque<Call>::iterator work) {
  if (work == work_.end()) return void(++counts["unmatched_ends"]);
  int64_t end = clock_.nanoseconds(ticks_), duration;
  if (work->start == kMissing || end == kMissing || __builtin_sub_overflow(end, work->start, &duration)) {
    ++counts["invalid_events"];
  } else {
    complete(*work);
    events.append(work->arguments.data()) = {work->start, duration, work->region.name, location_.work_track,
                                             Event::encode(Phase::kComplete, work->region.category)};
  }
  work_.erase(work);
}

// Adds the attributes of the event that ends a call, and the sizes of all its messages.
void Otf2Decoder::complete(Call& call) {
  for (size_t column = 0; column < lexicon_.wanted.size(); ++column)
    if (attributes_[column] != kMissing) call.arguments[column] = attributes_[column];
  if (!call.has_bytes) return;
  store("bytes", std::to_string(call.sent + call.received), call.arguments);
  store("bytes_sent", std::to_string(call.sent), call.arguments);
  store("bytes_received", std::to_string(call.received), call.arguments);
}

void Otf2Decoder::other(uint8_t type, Cursor record) {
  using namespace Otf2Record;
  bool is_gpu = location_.put.is_work;
  if (type == kAttributes) {
    if (wants_values_) read_attributes(record);
  } else if (type == kContextEnter || type == kContextLeave) {
    const Region& entered = region(kContext, record.number());
    type == kContextEnter ? enter(entered) : leave(entered);
  } else if (is_gpu && (type == kPut || type == kGet)) {
    record.number(), record.number();  // the window, and the other side
    uint64_t bytes = record.number();
    begin_work(type == kPut ? location_.put : location_.get, record.number());
    (type == kPut ? work_.back().sent : work_.back().received) = bytes;
    work_.back().has_bytes = wants_values_;
  } else if (is_gpu && (type == kCompleteBlocking || type == kCompleteNonBlocking)) {
    record.number();
    end_work(std::find_if(work_.begin(), work_.end(), [&, transfer = record.number()](const Call& call) {
      uint32_t tag = call.region.name.tag;
      return call.transfer == transfer && (tag == location_.put.name.tag || tag == location_.get.name.tag);
    }));
  } else if (type < kBufferFlush || type > kLastKnown) {
    ++counts["unknown_events"];
  } else if (type == kMetric) {
    ++counts["metric_events"];
  } else if (type == kContextSample) {
    ++counts["context_samples"];
  } else if (type == kBufferFlush || type == kTaskSwitch) {
    ++counts[type == kTaskSwitch ? "task_switches" : "buffer_flushes"];
  } else if (std::deque<Call>& open = work_.empty() ? calls_ : work_; wants_values_ && !open.empty()) {
    describe(type, record, open.back());
  }
  if (record.failed) ++counts["damaged_records"];
}

// Messages, collectives and parameters lie inside the region that they tell about.
void Otf2Decoder::describe(uint8_t type, Cursor& record, Call& call) {
  using namespace Otf2Record;
  auto store_id = [&](Text key) {
    if (auto id = static_cast<uint32_t>(record.number()); id != kUndefined)
      store(key, std::to_string(id), call.arguments);
  };
  auto store_communicator = [&] { store("communicator", text(kCommunicator, record.number()), call.arguments); };
  if (type == kSend || type == kIsend || type == kRecv || type == kIrecv) {
    store_id("peer"), store_communicator(), store_id("tag");
    (type == kSend || type == kIsend ? call.sent : call.received) += record.number();
    call.has_bytes = true;
  } else if (type == kCollectiveEnd) {
    record.byte();  // the operation, which the region's name tells too
    store_communicator(), store_id("root");
    call.sent += record.number(), call.received += record.number();
    call.has_bytes = true;
  } else if (type == kPut || type == kGet) {
    record.number(), store_id("peer");
    (type == kPut ? call.sent : call.received) += record.number();
    call.has_bytes = true;
  } else if (type >= kStringParameter && type <= kUnsignedParameter) {
    const std::string& key = text(kParameter, record.number());
    uint64_t value = record.number();
    std::string whole = type == kSignedParameter ? std::to_string(static_cast<int64_t>(value)) : std::to_string(value);
    store(key, type == kStringParameter ? text(kString, value) : whole, call.arguments);
  }
}

void Otf2Decoder::read_attributes(Cursor record) {
  using namespace Otf2Type;
  for (uint64_t count = record.number(); count--;) {
    uint64_t id = record.number();
    uint8_t type = record.byte();
    size_t size = type == kUint8 || type == kInt8     ? 1
                  : type == kUint16 || type == kInt16 ? 2
                  : type == kFloat || type == kDouble ? (type == kFloat ? 4 : 8)
                                                      : 0;
    uint64_t bits = size ? record.fixed(size) : record.number();
    if (record.failed) return void(++counts["damaged_records"]);
    const std::string& key = text(kAttribute, id);
    if (type > kText || !lexicon_.wants(key)) continue;
    char value[32];
    if (type == kFloat || type == kDouble) {
      double real = type == kFloat ? bit_cast<float>(static_cast<uint32_t>(bits)) : bit_cast<double>(bits);
      std::snprintf(value, sizeof value, "%.*g", type == kFloat ? 7 : 15, real);
    } else if (type >= kInt8 && type <= kInt64) {
      int unused = 64 - (8 << (type - kInt8));
      std::snprintf(value, sizeof value, "%lld", static_cast<long long>(bits << unused) >> unused);
    } else {
      std::snprintf(value, sizeof value, "%llu",
                    static_cast<unsigned long long>(type == kUint32 ? bits & kUndefined : bits));
    }
    lexicon_.store(key, type == kText ? text(kString, bits) : value, attributes_);
  }
}

void Otf2Decoder::store(Text key, const std::string& value, Arguments& arguments) {
  if (lexicon_.wants(key)) lexicon_.store(key, value, arguments);
}

}  // namespace flatstat
