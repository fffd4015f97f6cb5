// The part of `PerfettoDecoder` that reads a TrackEvent. It is a header so that the loop over packets can inline it.
#pragma once

#include "chrome/phase.hpp"
#include "perfetto/annotations.hpp"
#include "perfetto/counters.hpp"
#include "perfetto/decoder.hpp"

namespace flatstat {

// Category ids from here up, and negative name ids, are the indices of placeholders.
constexpr uint32_t kPlaceholderCategory = 1 << 24;

inline std::optional<int64_t> override_of(Text legacy, Tag tag) {
  Field id = find_field(legacy, tag);
  return id.tag ? std::optional<int64_t>(id.int32()) : std::nullopt;
}

inline uint64_t uuid_of(const EventFields& fields, const Sequence& sequence) {
  return fields.has_uuid ? fields.uuid : sequence.state.default_track;
}

[[gnu::always_inline]] inline Name PerfettoDecoder::name_of(const EventFields& fields, IncrementalState& state) {
  uint64_t iid = fields.name_iid;
  if (!iid && fields.legacy.data()) iid = find_field(fields.legacy, LegacyEvent::kNameIid).value;
  if (!iid) return fields.name.data() ? lexicon_.name(fields.name) : Name{};
  const Name* known = state.names.find(iid);
  return known ? *known : state.names.define(iid, {~add_placeholder({}), 0});
}

inline uint32_t PerfettoDecoder::category_id(Text text) {
  auto id = static_cast<uint32_t>(lexicon_.category(text).id);
  if (id >= pairings_.size()) pairings_.resize(id + 1);
  if (id < is_classified_.size() && is_classified_[id]) return id;
  is_classified_.resize(pairings_.size());
  is_classified_[id] = true;
  auto is_in = [&](const std::vector<std::string>& texts) { return std::count(texts.begin(), texts.end(), text); };
  if (is_in(paired_texts_)) pairings_[id] = Pairing::kNextEnd;
  if (is_in(adjacent_texts_)) pairings_[id] = Pairing::kNextEvent, has_adjacent_ = true;
  return id;
}

[[gnu::always_inline]] inline uint32_t PerfettoDecoder::category_of(const EventFields& fields,
                                                                    IncrementalState& state) {
  if (fields.categories == 0) return 0;
  if (fields.categories == 1 && fields.category.data()) return category_id(fields.category);
  if (fields.categories == 1) {
    if (const InternedCategory* known = state.categories.find(fields.category_iid)) return known->id;
    auto unknown = static_cast<int32_t>(category_id("unknown(" + std::to_string(fields.category_iid) + ")"));
    auto placeholder = kPlaceholderCategory + static_cast<uint32_t>(add_placeholder({unknown, 0}));
    return state.categories.define(fields.category_iid, {"", placeholder}).id;
  }
  constexpr size_t kMaxJoined = 1 << 16;
  std::string joined;
  auto join = [&](Text text) {
    if (!text.empty() && joined.size() < kMaxJoined) joined.append(joined.empty() ? "" : ",").append(text);
  };
  each_field(fields.bytes, [&](const Field& field) {
    const InternedCategory* known =
        field.tag == TrackEvent::kCategoryIids ? state.categories.find(field.value) : nullptr;
    if (known) join(known->text);
  });
  each_message(fields.bytes, TrackEvent::kCategories, join);
  return category_id(joined);
}

[[gnu::noinline]] inline int32_t PerfettoDecoder::route_of(const EventFields& fields, Sequence& sequence, Rule rule) {
  Route route{sequence.machine, uuid_of(fields, sequence), rule, -1, false, {}, {}};
  if (!route.uuid) {
    if (sequence.segment < 0) sequence.segment = tracks.add_segment(sequence.thread);
    route.segment = sequence.segment;
    route.implicit = !fields.has_uuid || !fields.type;
    route.pid_override = override_of(fields.legacy, LegacyEvent::kPidOverride);
    route.tid_override = override_of(fields.legacy, LegacyEvent::kTidOverride);
  }
  return tracks.add_route(route);
}

// Only a survey needs the name and the category.
[[gnu::noinline]] inline void PerfettoDecoder::read_arguments(Text event, Sequence& sequence, Name name,
                                                              uint32_t category) {
  using namespace TrackEvent;
  if (!lexicon_.begin_event(arguments_, name.id, category < kPlaceholderCategory ? category : 0)) return;
  Annotations annotations(lexicon_, sequence.state);
  Field flow;
  each_field(event, [&](const Field& field) {
    if (field.tag == kDebugAnnotations) return annotations.store(field.bytes, arguments_);
    if (!flow.tag && is_among(field.tag, {kFlowIds, kTerminatingFlowIds, kFlowIdsOld, kTerminatingFlowIdsOld}))
      flow = field;
  });
  if (flow_column_ && flow.tag) read_flow(flow);
}

// A flow's id is folded into the upper half of the launch ids, where annotations do not reach. Ids that differ only in
// their low bits, as those of one process do, stay different.
inline void PerfettoDecoder::read_flow(const Field& field) {
  constexpr int kBits = 41;
  constexpr uint64_t kFirstId = uint64_t{1} << kBits;
  arguments_[flow_column_] =
      static_cast<int64_t>(kFirstId | ((field.value ^ mix(0, field.value >> kBits)) & (kFirstId - 1)));
  if (arguments_[flow_column_ - 1] != kMissing) return;
  if (!std::exchange(needs_flows_, true)) revised_ |= has_resolved_;
}

// Applies microsecond timestamps, and returns whether the event's extra counters and thread deltas are valid.
[[gnu::noinline]] inline bool PerfettoDecoder::apply_rare_fields(const EventFields& fields, Sequence& sequence,
                                                                 int64_t& time) {
  std::optional<int64_t> delta, own;
  bool is_valid = true, needs_base = false;
  each_field(fields.bytes, [&](const Field& field) {
    if (field.tag == TrackEvent::kTimestampDeltaUs) delta = field.us_as_ns();
    if (field.tag == TrackEvent::kTimestampAbsoluteUs && field.value) own = field.us_as_ns();
    needs_base |= is_among(field.tag, {TrackEvent::kTimestampDeltaUs, TrackEvent::kThreadTimeDeltaUs,
                                       TrackEvent::kThreadInstructionCountDelta});
  });
  if (needs_base && !sequence.legacy_time) return false;
  if (delta) own = sequence.legacy_time = saturating_add(*sequence.legacy_time, *delta);
  if (own) time = *own < 0 ? *own : sequence.clocks->convert(kBuiltinClockMonotonic, sequence.id, *own).value_or(*own);

  bool has_tracks = each_extra_sample(
      fields, sequence, [&](uint64_t uuid, double) { is_valid &= tracks.counter(sequence.machine, uuid) != nullptr; });
  return has_tracks && is_valid;
}

// Handles an event's rare fields and the samples that ride on it, and returns whether it is valid.
[[gnu::noinline]] inline bool PerfettoDecoder::on_unusual_event(const EventFields& fields, Sequence& sequence,
                                                                int64_t& time) {
  if (!apply_rare_fields(fields, sequence, time)) return false;
  if (!fields.has_rare_fields && !sample_category) sequence.state.checked_counters = fields.counters;
  each_extra_sample(fields, sequence, [&](uint64_t uuid, double value) {
    if (!sample_category) ++counter_samples_;
    if (sample_category && time >= 0) add_sample(sequence, uuid, time, value);
  });
  return true;
}

inline void PerfettoDecoder::on_legacy_metadata(const EventFields& fields, Sequence& sequence, Name name) {
  std::optional<int64_t> pid = override_of(fields.legacy, LegacyEvent::kPidOverride),
                         tid = override_of(fields.legacy, LegacyEvent::kTidOverride);
  if (!sequence.thread && !pid) return;
  ThreadId thread = sequence.thread.value_or(ThreadId{});
  thread = {pid.value_or(thread.first), tid.value_or(thread.second)};
  Text annotation = find_field(fields.bytes, TrackEvent::kDebugAnnotations).bytes;
  std::string text = Annotations(lexicon_, sequence.state).text_of(annotation);
  if (name.tag == TextCache::tag("thread_name")) tracks.name_thread(sequence.machine, thread, text);
  if (name.tag == TextCache::tag("process_name")) tracks.name_process(sequence.machine, thread.first, text);
}

[[gnu::noinline]] inline void PerfettoDecoder::on_legacy_event(const EventFields& fields, Sequence& sequence,
                                                               Event event, uint32_t category) {
  auto field = [&](Tag tag) { return find_field(fields.legacy, tag); };
  auto letter = static_cast<char>(field(LegacyEvent::kPhase).value);
  if (letter == 'M') return on_legacy_metadata(fields, sequence, event.name);
  counter_samples_ += letter == 'C';
  Phase phase = phase_of(letter);
  if (phase == Phase::kDropped) return;
  Rule rule = letter == 'R' ? Rule::kPlain : Rule::kThread;
  if (is_async(letter) || is_old_async(letter)) {
    Field id = field(LegacyEvent::kUnscopedId), scope = field(LegacyEvent::kIdScope);
    if (!id.tag) id = field(LegacyEvent::kGlobalId);
    rule = id.tag ? Rule::kAsync : Rule::kLocalAsync;
    if (!id.tag) id = field(LegacyEvent::kLocalId);
    if (!id.tag) return void(++counts["invalid_events"]);
    bool by_name = !scope.tag && is_old_async(letter);
    uint64_t group = by_name ? mix(1, event.name.tag) : mix(hash_text(scope.bytes), category);
    event.extent = static_cast<int64_t>(mix(group, id.value));
  } else if (phase == Phase::kComplete) {
    event.extent = field(LegacyEvent::kDurationUs).us_as_ns();
    rule = Rule::kThreadNotLane;
  } else if (letter == 'i' || letter == 'I') {
    uint64_t scope = field(LegacyEvent::kInstantEventScope).value;
    if (scope == LegacyEvent::kScopeGlobal) rule = Rule::kGlobalInstant;
    if (scope == LegacyEvent::kScopeProcess) rule = Rule::kProcessInstant;
  }
  event.track = route_of(fields, sequence, rule);
  event.code = Event::encode(phase, category, rule == Rule::kAsync || rule == Rule::kLocalAsync);
  events.append(arguments_.data()) = event;
}

// Passes on the begin that waited on the sequence's current route, since its end did not come next.
[[gnu::noinline]] inline void PerfettoDecoder::release_begin(Sequence& sequence) {
  std::vector<OpenSlice>& open = *sequence.on_route;
  events.append(open.back().arguments.data()) = open.back().begin;
  open.back().pairing = Pairing::kByTime;
  if (open.size() > 1) return;
  open.pop_back();
  --sequence.open_slices, --open_slices_;
}

inline bool may_end(const Event& end, const Event& begin) {
  return end.phase() == Phase::kEnd && (!end.name.tag || !begin.name.tag || end.name.tag == begin.name.tag) &&
         (!end.category() || end.category() == begin.category());
}

// Joins a begin and its end into one complete event, and returns whether it consumed `event`. This is done in file
// order, because sorting by time first would give overlapping kernels or ranges each other's ends.
[[gnu::always_inline]] inline bool PerfettoDecoder::pair_in_file_order(Event event, Sequence& sequence) {
  if (std::exchange(sequence.waiting_route, event.track) != event.track)
    sequence.on_route = &sequence.waiting[event.track];
  std::vector<OpenSlice>& open = *sequence.on_route;
  if (!open.empty() && open.back().pairing == Pairing::kNextEvent && !may_end(event, open.back().begin))
    release_begin(sequence);
  if (event.phase() == Phase::kBegin) {
    Pairing pairing = event.category() < pairings_.size() ? pairings_[event.category()] : Pairing::kByTime;
    if (pairing == Pairing::kByTime && open.empty()) return false;
    if (open_slices_ == kMaxTracks) throw LimitError(kMaxTracks, "kernels that have begun and not ended");
    OpenSlice& slice = open.emplace_back();
    slice.begin = event, slice.pairing = pairing;
    copy_few(arguments_.data(), events.width() - Events::kHeadWords, slice.arguments.data());
    ++sequence.open_slices, ++open_slices_;
    return pairing != Pairing::kByTime;
  }
  if (event.phase() != Phase::kEnd || open.empty()) return false;
  OpenSlice& last = open.back();
  bool is_paired = last.pairing != Pairing::kByTime;
  if (is_paired) {
    for (size_t column = 0; column < events.width() - Events::kHeadWords; ++column)
      if (arguments_[column] != kMissing) last.arguments[column] = arguments_[column];
    Event& whole = events.append(last.arguments.data()) = last.begin;
    whole.extent = event.time - last.begin.time;
    whole.code = Event::encode(Phase::kComplete, last.begin.category());
  }
  open.pop_back();
  --sequence.open_slices, --open_slices_;
  return is_paired;
}

[[gnu::always_inline]] inline void PerfettoDecoder::add_event(int64_t time, Name name, const Setting& setting) {
  auto event = [&] { return Event{time, 0, name, setting.route, setting.code}; };
  if ((setting.may_pair || setting.sequence->open_slices) && pair_in_file_order(event(), *setting.sequence)) return;
  events.append(arguments_.data()) = event();
}

[[gnu::always_inline]] inline void PerfettoDecoder::on_event(const EventFields& fields, Sequence& sequence,
                                                             int64_t time) {
  if (fields.damaged) return void(++counts["damaged_records"]);
  bool is_valid = true, is_ordinary = !fields.has_rare_fields && !fields.counters && !fields.legacy.data();
  if (fields.has_rare_fields || fields.counters) {
    if (fields.has_rare_fields || fields.counters > sequence.state.checked_counters) {
      is_valid = on_unusual_event(fields, sequence, time);
    } else {
      counter_samples_ += fields.counters;
    }
  }
  bool has_phase = fields.legacy.data() && find_field(fields.legacy, LegacyEvent::kPhase).tag;
  if (!has_phase && fields.type > TrackEvent::kTypeInstant) {  // counters and states make no slice
    if (fields.type != TrackEvent::kTypeCounter) return;
    if (!sample_category && is_ordinary) setting_ = Setting{};
    if (!sample_category) return void(++counter_samples_);
    return on_counter_event(fields, sequence, is_valid ? time : kMissing);
  }
  if (!is_valid || time < 0 || (!has_phase && !fields.type)) return void(++counts["invalid_events"]);

  has_events_ = {true, true, true};
  uint32_t category = category_of(fields, sequence.state);
  Name name = name_of(fields, sequence.state);
  if (!lexicon_.wanted.empty()) read_arguments(fields.bytes, sequence, name, category);
  if (has_phase) return on_legacy_event(fields, sequence, {time, 0, name, 0, 0}, category);
  if (uint64_t uuid = uuid_of(fields, sequence); !uuid || uuid != sequence.recent_uuid || sequence.recent_route < 0) {
    sequence.recent_uuid = uuid;
    sequence.recent_route = route_of(fields, sequence, Rule::kPlain);
  }
  static_assert(Phase{TrackEvent::kTypeSliceBegin} == Phase::kBegin && Phase{TrackEvent::kTypeSliceEnd} == Phase::kEnd);
  Phase phase = fields.type == TrackEvent::kTypeInstant ? Phase::kInstant : static_cast<Phase>(fields.type);
  bool may_pair = category < pairings_.size() && pairings_[category] != Pairing::kByTime;
  Setting setting{&sequence, sequence.recent_route, Event::encode(phase, category), may_pair};
  add_event(time, name, setting);
  // A category that is not defined yet, or that is joined from several, may be another one next time.
  if (is_ordinary && fields.categories <= 1 && category < kPlaceholderCategory) setting_ = setting;
}

}  // namespace flatstat
