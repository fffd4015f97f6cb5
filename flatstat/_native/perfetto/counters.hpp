// The part of `PerfettoDecoder` that reads the samples of counters.
#pragma once

#include "perfetto/decoder.hpp"

namespace flatstat {

// The value of a field that is an int64 or a double.
inline double sample_value(const Field& field) {
  return wire_type(field.tag) == kFixed64 ? bit_cast<double>(field.value) : static_cast<double>(field.int64());
}

// Any event may carry samples, such as its thread's CPU time. Their tracks are listed in the event, or else in the
// sequence's defaults. Calls `visit` with each track's uuid and value, unless it returns false for a lack of tracks.
template <class Visit>
bool PerfettoDecoder::each_extra_sample(const EventFields& fields, const Sequence& sequence, Visit visit) {
  using namespace TrackEvent;
  constexpr size_t kMaxSamples = 8;
  struct {
    std::array<double, kMaxSamples> values;
    std::array<uint64_t, kMaxSamples> uuids;
    size_t value_count = 0, uuid_count = 0;
  } lists[2];  // of integer counters, then of double ones
  each_field(fields.bytes, [&](const Field& field) {
    auto& list = lists[field.tag == kExtraDoubleCounterValues || field.tag == kExtraDoubleCounterTrackUuids];
    if (field.tag == kExtraCounterValues || field.tag == kExtraDoubleCounterValues) {
      if (list.value_count++ < kMaxSamples) list.values[list.value_count - 1] = sample_value(field);
    } else if (field.tag == kExtraCounterTrackUuids || field.tag == kExtraDoubleCounterTrackUuids) {
      if (list.uuid_count < kMaxSamples) list.uuids[list.uuid_count++] = field.value;
    }
  });
  if (lists[0].value_count + lists[1].value_count > kMaxSamples) return false;
  for (int real = 0; real < 2; ++real) {
    const auto& list = lists[real];
    const auto& defaults = real ? sequence.state.default_real_counters : sequence.state.default_counters;
    if (list.value_count > (list.uuid_count ? list.uuid_count : defaults.size())) return false;
    for (size_t at = 0; at < list.value_count; ++at)
      visit(list.uuid_count ? list.uuids[at] : defaults[at], list.values[at]);
  }
  return true;
}

[[gnu::noinline]] inline void PerfettoDecoder::on_counter_event(const EventFields& fields, Sequence& sequence,
                                                                int64_t time) {
  Field value = find_field(fields.bytes, TrackEvent::kCounterValue);
  if (!value.tag) value = find_field(fields.bytes, TrackEvent::kDoubleCounterValue);
  if (!value.tag || time < 0) return void(++counts["invalid_samples"]);
  add_sample(sequence, fields.has_uuid ? fields.uuid : sequence.state.default_track, time, sample_value(value));
}

[[gnu::noinline]] inline void PerfettoDecoder::add_sample(Sequence& sequence, uint64_t uuid, int64_t time,
                                                          double value) {
  const Counter* counter = tracks.counter(sequence.machine, uuid);
  if (!counter || !uuid) return void(++counts["unknown_track"]);
  value *= counter->multiplier;
  if (counter->is_incremental) value = sequence.state.counter_sums[uuid] += value;
  auto category = static_cast<uint32_t>((*sample_category)(counter->unit + '\0' + counter->category).id);
  Name name = counter->name.empty() ? Name{} : lexicon_.name(counter->name);
  int32_t route = tracks.add_route({sequence.machine, uuid, Rule::kPlain, -1, false, {}, {}});
  events.append(arguments_.data()) = {time, bit_cast<int64_t>(value), name, route,
                                      Event::encode(Phase::kSample, category)};
}

}  // namespace flatstat
