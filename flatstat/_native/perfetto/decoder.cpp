// Packets: sequences, their state, and all that is not an event.
#include "perfetto/decoder.hpp"

#include "perfetto/track_event.hpp"

namespace flatstat {
namespace {

using namespace TracePacket;

constexpr size_t kMaxSequences = 1 << 18, kMaxClockStarts = 1 << 16, kMaxDeferredBytes = 64 << 20,
                 kMaxRecentBytes = 16 << 20;

const Packet kNoPacket;

uint64_t sequence_key(uint64_t machine, uint64_t id) { return machine << 32 | id; }

// Packets from which Perfetto makes slices: ftrace, triggers, GPU stages, Android's timelines, ETW and so on.
bool holds_slices(const Field& field) {
  if (field.tag == kChromeEvents)
    return find_field(field.bytes, ChromeEventBundle::kTraceEvents).tag ||
           find_field(field.bytes, ChromeEventBundle::kLegacyJsonTrace).tag;
  return is_among(field.tag, {kFtraceEvents, kTrigger, kPerfettoMetatrace, kGpuRenderStageEvent, kGraphicsFrameEvent,
                              kGpuLog, kVulkanApiEvent, kFrameTimelineEvent, kStatsdAtom, kEtwEvents, kChromeTrigger,
                              kPixelModemEvents, kCloneSnapshotTrigger});
}

// Packets that describe the trace or the system, and hold no measurements.
bool is_description(const Field& field) {
  bool of_system = is_among(
      field.tag, {kProcessTree, kInodeFileMap, kSystemInfo, kPackagesList, kModuleSymbols, kDeobfuscationMapping,
                  kCpuInfo, kRemoteClockSync, kAndroidAflags, kGpuInfo, kInterruptInfo});
  return of_system || is_among(field.tag, {kChromeEvents, kFtraceStats, kSynchronizationMarker,
                                           kChromeBenchmarkMetadata, kChromeMetadata, kExtensionDescriptor, kUiState,
                                           kTraceUuid, kTrackEventRangeOfInterest, kTraceProvenance, kTraceAttributes});
}

void advance_by_samples(Text samples, int64_t& time) {
  each_field(samples, [&](const Field& field) {
    if (field.tag == StreamingProfilePacket::kTimestampDeltaUs) time = saturating_add(time, field.us_as_ns());
  });
}

// The process that a track descriptor names, if it is that of a process or a thread.
std::optional<int64_t> pid_of(Text descriptor) {
  Field pid = find_field(find_field(descriptor, TrackDescriptor::kThread).bytes, ThreadDescriptor::kPid);
  if (!pid.tag) pid = find_field(find_field(descriptor, TrackDescriptor::kProcess).bytes, ProcessDescriptor::kPid);
  return pid.tag ? std::optional<int64_t>(pid.int32()) : std::nullopt;
}

}  // namespace

PerfettoDecoder::PerfettoDecoder(Lexicon lexicon, std::vector<std::string> paired, std::vector<std::string> adjacent)
    : events(lexicon.wanted.size()),
      lexicon_(std::move(lexicon)),
      paired_texts_(std::move(paired)),
      adjacent_texts_(std::move(adjacent)) {
  for (size_t column = 1; column < lexicon_.wanted.size(); ++column)
    if (lexicon_.wanted[column].form == Form::kFlow) flow_column_ = column;
}

// Returns false, with nothing done, if the packet needs more care after all.
[[gnu::always_inline]] inline bool PerfettoDecoder::on_repeat(Text bytes, const Repeat& repeat) {
  Sequence* sequence = repeat.setting.sequence;
  if (!sequence) return ++counter_samples_, true;
  auto time = static_cast<int64_t>(repeat.time.in(bytes.data()));
  if (time < 0) return false;
  Name name;
  if (repeat.name_iid.mask) {
    const Name* known = sequence->state.names.find(repeat.name_iid.in(bytes.data()));
    if (!known) return false;
    name = *known;
  }
  if (repeat.has_text) {
    if (repeat.name.at) name = lexicon_.name(repeat.name.in(bytes));
    if (!lexicon_.wanted.empty())
      read_arguments(repeat.event.in(bytes), *sequence, name, repeat.setting.code >> Event::kCategoryShift);
  }
  add_event(time, name, repeat.setting);
  return true;
}

size_t PerfettoDecoder::feed(Text data, bool last) {
  compressed.clear();
  static_assert(Framing::kSlack >= Layout::kSlack);
  return framing_.split(
      data, last, [this](Text packet, bool has_slack) __attribute__((always_inline)) {
        bool may_have_layout = has_slack && packet.size() <= Layout::kMaxSize;
        const Repeat* repeat = may_have_layout ? layouts_.recall(packet) : nullptr;
        if (repeat && on_repeat(packet, *repeat)) return true;
        on_new_packet(packet, may_have_layout && !packet.empty());
        return compressed.empty();
      });
}

// Reads a packet in full, and notes what it means for those that repeat it.
[[gnu::noinline]] void PerfettoDecoder::on_new_packet(Text bytes, bool may_have_layout) {
  auto* entry = may_have_layout ? layouts_.parse(bytes) : nullptr;
  if (Fields wire(bytes); !entry) (parsed_ = kNoPacket).parse(wire);
  const Packet& packet = entry ? entry->parsed : parsed_;
  const EventFields& event = packet.event;
  bool changes_state = packet.defaults.data() || packet.after_loss || packet.flags & kSeqIncrementalStateCleared;
  if (changes_state) layouts_.forget_conclusions();
  setting_.reset();
  on_packet(bytes, packet);
  if (!setting_ || !entry || changes_state || packet.has_rare_fields || packet.interned.data()) return;
  NumberField name_iid = entry->layout.field_of(event.name_iid);
  if ((name_iid.mask && event.name.data()) || (event.uuid_varies && setting_->sequence)) return;
  auto place = [&](Text part) {
    return Place{part.data() ? static_cast<size_t>(part.data() - bytes.data()) : 0, part.size()};
  };
  bool has_text = event.name.data() || !lexicon_.wanted.empty();
  layouts_.conclude(
      *entry, bytes,
      {*setting_, has_text, entry->layout.field_of(packet.time), name_iid, place(event.name), place(event.bytes)});
}

[[gnu::always_inline]] inline void PerfettoDecoder::on_packet(Text bytes, const Packet& packet) {
  if (packet.damaged) return void(++counts["damaged_records"]);
  if (packet.is_compressed) {
    for (const Field& payload : find_fields(bytes, kCompressedPackets, kZstdCompressedPackets))
      if (payload.tag) return void(compressed = payload.bytes);
  }

  auto id = static_cast<uint32_t>(packet.sequence);
  bool is_recent = recent_ && recent_key_ == sequence_key(packet.machine, id);
  Sequence& sequence = is_recent ? *recent_ : sequence_of(packet.machine, id);
  if (packet.has_sequence) update_state(packet, sequence);
  bool is_skipped = (packet.flags & kSeqNeedsIncrementalState) && !sequence.valid;
  if (packet.has_rare_fields && on_rare_fields(bytes, sequence, is_skipped)) return;
  if (is_skipped && packet.event.bytes.data()) ++counts["lost_state"];
  if (is_skipped) return;

  int64_t time = packet.has_time ? static_cast<int64_t>(packet.time) : kMissing;
  uint32_t clock = packet.clock ? packet.clock : sequence.state.default_clock;
  if (!clock) clock = sequence.clocks->default_clock;
  if (packet.has_time && clock) {
    std::optional<int64_t> own = sequence.clocks->read(clock, sequence.id, time);
    std::optional<int64_t> converted = own ? sequence.clocks->convert(clock, sequence.id, *own) : own;
    if (!converted) {
      if (packet.event.bytes.data())
        defer({&sequence, clock, own.value_or(time), own.has_value(), std::string(packet.event.bytes)});
      return;
    }
    time = *converted;
  }
  if (!packet.event.bytes.data()) return;
  if (!packet.has_sequence) return void(++counts["invalid_events"]);
  bool has_own_clock = clock && !sequence.clocks->is_trace_clock(clock);
  if (has_own_clock && time > sequence.latest_time) sequence.latest_time = time, sequence.is_replaying = false;
  if (sequence.is_replaying) return void(++counts["repeated_packets"]);
  on_event(packet.event, sequence, time);
  if (has_own_clock) setting_.reset();
}

Sequence& PerfettoDecoder::sequence_of(uint32_t machine, uint32_t id) {
  auto [entry, is_new] = sequences_.try_emplace(recent_key_ = sequence_key(machine, id));
  recent_ = &entry->second;
  if (is_new) std::tie(recent_->id, recent_->machine, recent_->clocks) = std::tuple(id, machine, &clocks_[machine]);
  if (sequences_.size() > kMaxSequences) throw LimitError(kMaxSequences, "packet sequences");
  return *recent_;
}

[[gnu::always_inline]] inline void PerfettoDecoder::update_state(const Packet& packet, Sequence& sequence) {
  bool is_first = std::exchange(sequence.trace, trace_) != trace_;
  if (is_first) sequence.forget_tracks(), sequence.latest_time = kMissing, sequence.is_replaying = false;
  if ((packet.flags & kSeqIncrementalStateCleared) || packet.after_loss) {
    if (packet.is_first) on_sequence_start(sequence);
    // Writers mark the first packet of a sequence as following a loss, which means nothing there.
    if (packet.after_loss && !is_first && !packet.is_first) ++counts["packet_loss"];
    sequence.valid = packet.flags & kSeqIncrementalStateCleared;
    if (sequence.valid) sequence.state.clear();
    sequence.legacy_time.reset();
    sequence.state.counter_sums.clear();
    sequence.segment = -1;
  }
  if (packet.defaults.data()) set_defaults(packet.defaults, sequence.state);
  if (packet.interned.data() && sequence.valid) intern(packet.interned, sequence.state);
}

// A sequence marks its start only once in a trace, though not always in its very first packet.
[[gnu::noinline]] void PerfettoDecoder::on_sequence_start(Sequence& sequence) {
  if (sequence.started_in == trace_ && !has_config_ && has_events_.in_trace)
    begin_trace_without_config(sequence, std::nullopt);
  sequence.started_in = trace_;
}

void PerfettoDecoder::set_defaults(Text defaults, IncrementalState& state) {
  state.default_clock = find_field(defaults, TracePacketDefaults::kTimestampClockId).uint32();
  state.default_track = state.checked_counters = 0;
  state.default_counters.clear();
  state.default_real_counters.clear();
  each_field(find_field(defaults, TracePacketDefaults::kTrackEventDefaults).bytes, [&](const Field& field) {
    if (field.tag == TrackEventDefaults::kTrackUuid) state.default_track = field.value;
    if (field.tag == TrackEventDefaults::kExtraCounterTrackUuids) state.default_counters.push_back(field.value);
    if (field.tag == TrackEventDefaults::kExtraDoubleCounterTrackUuids)
      state.default_real_counters.push_back(field.value);
  });
}

void PerfettoDecoder::intern(Text data, IncrementalState& state) {
  bool is_whole = each_field(data, [&](const Field& field) {
    auto [number, string] = find_fields(field.bytes, InternedString::kIid, InternedString::kStr);
    uint64_t iid = number.value;
    Text text = string.bytes;
    if (field.tag == InternedData::kEventCategories) {
      InternedCategory category{std::string(text), category_id(text)};
      InternedCategory& known = state.categories.define(iid, category);
      if (known.id < kPlaceholderCategory) return;
      fill_placeholder(static_cast<int32_t>(known.id - kPlaceholderCategory), {static_cast<int32_t>(category.id), 0});
      known = category;
    } else if (field.tag == InternedData::kEventNames) {
      if (!iid) return;  // an event with this iid has no name
      Name name = lexicon_.name(text), &known = state.names.define(iid, name);
      if (known.id < 0) fill_placeholder(~std::exchange(known, name).id, name);
    } else if (field.tag == InternedData::kDebugAnnotationNames && !lexicon_.wanted.empty()) {
      state.annotation_names.define(iid, std::string(text));
    } else if (field.tag == InternedData::kDebugAnnotationStringValues && !lexicon_.wanted.empty()) {
      state.annotation_values.define(iid, std::string(text));
    }
  });
  if (!is_whole) ++counts["damaged_records"];
}

// Returns whether to ignore the rest of the packet, so that its timestamp does not advance an incremental clock.
bool PerfettoDecoder::on_rare_fields(Text bytes, Sequence& sequence, bool is_skipped) {
  bool ends_here = false;
  each_field(bytes, [&](const Field& field) {
    auto inner = [&](Tag tag) { return find_field(field.bytes, tag); };
    if (wire_type(field.tag) != kDelimited) return;
    if (is_among(field.tag, {kTrackEvent, kInternedData, kTracePacketDefaults})) return;
    if (field.tag != kTrackDescriptor) layouts_.forget_conclusions();
    ends_here |= is_among(field.tag, {kClockSnapshot, kServiceEvent, kExtensionDescriptor, kRemoteClockSync});
    switch (field.tag) {
      case kClockSnapshot:
        return on_snapshot(field.bytes, sequence);
      case kServiceEvent:
        return sequence.clocks->fix_trace_clock();
      case kTraceConfig:  // a trace has one config, so a second one means that files were joined
        if (!std::exchange(has_config_, true)) return;
        ++trace_;
        buffer_loss_ = 0;
        tracks.begin_part();
        return tracks.begin_trace();
      case kTraceStats:
        return on_statistics(field.bytes);
      case kTranslationTable:
        return on_translations(field.bytes);
      case kProcessDescriptor:
        return tracks.name_process(sequence.machine, inner(ProcessDescriptor::kPid).int32(),
                                   inner(ProcessDescriptor::kProcessName).bytes);
      case kThreadDescriptor:
        if (!is_skipped) on_thread(field.bytes, sequence);
        return;
      case kStreamingProfilePacket:  // stack samples share the time base of legacy events
        if (!is_skipped && sequence.legacy_time) advance_by_samples(field.bytes, *sequence.legacy_time);
        return void(++counts["other_packets"]);
      case kTrackDescriptor:
        if (!is_skipped) on_track(field.bytes, sequence);
        return;
      default:
        if (holds_slices(field)) return void(++counts["unread_packets"]);
        if (!is_description(field)) ++counts["other_packets"];
    }
  });
  return ends_here;
}

// After an overflow, a tracing service may deliver a chunk twice, which repeats a snapshot of the writer's private
// clock. The writer's events are then skipped until a new snapshot, or until that clock passes its latest event.
void PerfettoDecoder::on_snapshot(Text snapshot, Sequence& sequence) {
  if (!sequence.clocks->add_snapshot(snapshot, sequence.id) || !has_config_) return;
  if (clock_starts_.size() == kMaxClockStarts) clock_starts_.clear();
  uint64_t writer = mix(mix(0, static_cast<uint64_t>(trace_)), sequence_key(sequence.machine, sequence.id));
  bool is_repeated = !clock_starts_.insert(mix(writer, hash_text(snapshot))).second;
  sequence.is_replaying = is_repeated && sequence.latest_time != kMissing;
  if (is_repeated) layouts_.forget_conclusions();
}

void PerfettoDecoder::on_thread(Text descriptor, Sequence& sequence) {
  ThreadId thread{find_field(descriptor, ThreadDescriptor::kPid).int32(),
                  find_field(descriptor, ThreadDescriptor::kTid).value};
  on_process(thread.first, sequence);
  tracks.name_thread(sequence.machine, thread, find_field(descriptor, ThreadDescriptor::kThreadName).bytes);
  if (!sequence.valid) return;
  sequence.thread = thread;
  if (sequence.segment >= 0) tracks.set_thread(sequence.segment, thread);
  sequence.legacy_time = find_field(descriptor, ThreadDescriptor::kReferenceTimestampUs).us_as_ns();
}

// Starts a part when a sequence passes to a new process. In files without configs, that is a sign of a join.
void PerfettoDecoder::on_process(int64_t pid, Sequence& sequence) {
  bool is_other_process = std::exchange(sequence.described_pid, pid).value_or(pid) != pid;
  if (has_config_ || !is_other_process || tracks.knows_process(sequence.machine, pid)) return;
  if (std::exchange(has_events_.in_part, false)) tracks.begin_part();
}

// A track belongs to one process. If another process describes it too, the ids of two recordings have collided.
void PerfettoDecoder::on_track(Text descriptor, Sequence& sequence) {
  auto [uuid, thread, process] =
      find_fields(descriptor, TrackDescriptor::kUuid, TrackDescriptor::kThread, TrackDescriptor::kProcess);
  // omnitrace describes a GPU's queue again before each slice. Only without a config can that be part of a join.
  if (has_config_ && !thread.tag && !process.tag) {
    if (!tracks.is_latest(descriptor, sequence.machine, uuid.value)) tracks.describe(descriptor, sequence.machine);
    return;
  }
  layouts_.forget_conclusions();
  std::optional<int64_t> pid = pid_of(descriptor), owner;
  if (pid) owner = tracks.owner(sequence.machine, uuid.value);
  if (owner && pid != owner) {
    if (has_config_ || !has_events_.in_trace) {
      ++counts["shared_tracks"];
    } else {
      begin_trace_without_config(sequence, owner);
    }
  }
  if (thread.tag) on_thread(thread.bytes, sequence);
  if (process.tag) on_process(find_field(process.bytes, ProcessDescriptor::kPid).int32(), sequence);
  tracks.describe(descriptor, sequence.machine);

  if (std::exchange(has_events_.since_descriptor, false)) recent_descriptors_.clear(), recent_bytes_ = 0;
  if (has_config_ || recent_bytes_ > kMaxRecentBytes) return;
  recent_descriptors_.push_back({&sequence, std::string(descriptor)});
  recent_bytes_ += sizeof recent_descriptors_.back() + descriptor.size();
}

// The sign of a join may come after the new trace's first descriptors. So it takes over those since the last event,
// unless they are of `ended_pid`, whose track has been taken, or else of `current`, which has started again.
void PerfettoDecoder::begin_trace_without_config(Sequence& current, std::optional<int64_t> ended_pid) {
  current.trace = ++trace_;
  current.forget_tracks();
  tracks.begin_trace();
  if (has_events_.in_part) tracks.begin_part();
  if (has_events_.since_descriptor) recent_descriptors_.clear();
  has_events_ = {};
  recent_bytes_ = 0;
  for (const auto& [sequence, descriptor] : std::exchange(recent_descriptors_, {})) {
    bool is_earlier = ended_pid ? pid_of(descriptor) == ended_pid : sequence == &current;
    if (!is_earlier) tracks.describe(descriptor, sequence->machine);
  }
}

void PerfettoDecoder::on_statistics(Text statistics) {
  int64_t lost = 0;
  each_message(statistics, TraceStats::kBufferStats, [&](Text buffer) {
    for (Tag tag :
         {BufferStats::kChunksOverwritten, BufferStats::kChunksDiscarded, BufferStats::kTraceWriterPacketLoss})
      lost = saturating_add(lost, find_field(buffer, tag).uint32());
  });
  if (lost > buffer_loss_) counts["buffer_loss"] += lost - std::exchange(buffer_loss_, lost);
}

void PerfettoDecoder::on_translations(Text table) {
  Text names = find_field(table, TranslationTable::kSliceName).bytes;
  each_message(names, SliceNameTranslationTable::kRawToDeobfuscatedName, [&](Text entry) {
    Name from = lexicon_.name(find_field(entry, kMapKey).bytes);
    translations_.try_emplace({from.id, from.tag}, lexicon_.name(find_field(entry, kMapValue).bytes));
    revised_ |= has_resolved_;
  });
}

void PerfettoDecoder::defer(Deferred deferred) {
  deferred_bytes_ += sizeof deferred + deferred.event.size();
  if (deferred_bytes_ > kMaxDeferredBytes) return void(++counts["unknown_clock"]);
  deferred_.push_back(std::move(deferred));
}

void PerfettoDecoder::finish() {
  for (const Deferred& deferred : std::exchange(deferred_, {})) {
    Sequence& sequence = *deferred.sequence;
    std::optional<int64_t> time = deferred.time;
    if (!deferred.is_read) time = sequence.clocks->read(deferred.clock, sequence.id, *time);
    if (time) time = sequence.clocks->convert(deferred.clock, sequence.id, *time);
    if (time) {
      EventFields event;
      event.parse(Fields(event.bytes = deferred.event));
      on_event(event, sequence, *time);
    } else {
      ++counts["unknown_clock"];
    }
  }
  for (const auto& entry : sequences_) {
    for (const auto& on_route : entry.second.waiting) {
      for (const OpenSlice& open : on_route.second) {
        if (open.pairing == Pairing::kNextEnd) ++counts["unfinished_slices"];
        if (open.pairing == Pairing::kNextEvent) events.append(open.arguments.data()) = open.begin;
      }
    }
  }
  if (counter_samples_) counts[sample_category ? "legacy_samples" : "counter_samples"] = counter_samples_;
}

// ROCm writes a call before the one around it. Where both start at the same time, this puts the outer one first.
void PerfettoDecoder::put_longer_calls_first(int64_t* rows, size_t count) {
  constexpr size_t kMaxTies = 4;
  size_t width = events.width();
  for (size_t next = 1; next < count; ++next) {
    int64_t *row = rows + next * width, *earlier = row - width;
    for (size_t back = 1; Events::head(earlier).time == Events::head(row).time; ++back, earlier -= width) {
      const Event &one = Events::head(earlier), &other = Events::head(row);
      if (one.track == other.track) {
        if (one.phase() != Phase::kComplete || other.phase() != Phase::kComplete || one.extent >= other.extent) break;
        std::swap_ranges(row, row + width, earlier);
        row = earlier;
      }
      if (back == next || back == kMaxTies) break;
    }
  }
}

// Where one end of a launch has only a flow, the other end's annotation is of no use. So flows go before annotations.
void PerfettoDecoder::use_flows(int64_t* rows, size_t count) {
  for (int64_t* row = rows; count--; row += events.width()) {
    int64_t* flow = row + Events::kHeadWords + flow_column_;
    if (*flow != kMissing) flow[-1] = *flow;
  }
}

int32_t PerfettoDecoder::add_placeholder(Name fallback) {
  if (placeholders_.size() == kPlaceholderCategory) throw LimitError(kPlaceholderCategory, "undefined interned ids");
  placeholders_.push_back({fallback});
  return static_cast<int32_t>(placeholders_.size() - 1);
}

void PerfettoDecoder::fill_placeholder(int32_t placeholder, Name value) {
  Placeholder& entry = placeholders_[static_cast<size_t>(placeholder)];
  entry.value = value;
  revised_ |= entry.used;
}

[[gnu::noinline]] void PerfettoDecoder::resolve_event(Event& event) {
  auto use_placeholder = [this](size_t placeholder) {
    placeholders_.at(placeholder).used = true;
    return placeholders_[placeholder].value;
  };
  const Tracks::Destination& destination = tracks.follow(event.track);
  event.track = destination.track;
  if (event.async()) event.extent ^= static_cast<int64_t>(destination.salt);
  if (event.name.id < 0) {
    event.name = use_placeholder(static_cast<size_t>(~event.name.id));
    if (!event.name.tag && event.phase() != Phase::kEnd) ++counts["undefined_names"];
  }
  if (event.category() >= kPlaceholderCategory) {
    auto category = static_cast<uint32_t>(use_placeholder(event.category() - kPlaceholderCategory).id);
    event.code = Event::encode(event.phase(), category, event.async());
  }
  if (!translations_.empty()) {
    auto found = translations_.find({event.name.id, event.name.tag});
    if (found != translations_.end()) event.name = found->second;
  }
  if (event.track < 0) {
    event.code = Event::encode(Phase::kDropped, 0);
    ++counts["unknown_track"];
  }
}

void PerfettoDecoder::resolve(int64_t* rows, size_t count) {
  has_resolved_ |= count > 0;
  bool has_final_names = placeholders_.empty() && translations_.empty();
  size_t width = events.width();
  for (int64_t *row = rows, *end = rows + count * width; row != end; row += width) {
    Event& event = Events::head(row);
    int32_t track = tracks.known_track(event.track);
    if (has_final_names && track >= 0 && !event.async()) {
      event.track = track;
    } else {
      resolve_event(event);
    }
  }
  if (has_adjacent_) put_longer_calls_first(rows, count);
  if (needs_flows_) use_flows(rows, count);
}

}  // namespace flatstat
