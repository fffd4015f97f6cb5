#include "perfetto/tracks.hpp"

#include "perfetto/schema.hpp"

namespace flatstat {
namespace {

constexpr int kMaxAncestors = 100;
constexpr int64_t kNoThread = -1;  // the tid of the thread made up for a pid_override alone

void check_room(size_t used) {
  if (used > kMaxTracks) throw LimitError(kMaxTracks, "tracks");
}

Counter counter_of(Text descriptor, const std::string& track_name) {
  using namespace CounterDescriptor;
  auto field = [&](Tag tag) { return find_field(descriptor, tag); };
  Counter counter{track_name, "", std::string(field(kUnitName).bytes)};
  uint64_t type = field(kType).value, unit = field(kUnit).value;
  if (type == kCounterThreadTimeNs || type == kCounterThreadInstructionCount) {
    bool is_time = type == kCounterThreadTimeNs;
    unit = is_time ? kUnitTimeNs : kUnitCount;
    if (counter.name.empty()) counter.name = is_time ? "thread_time" : "thread_instruction_count";
  }
  if (unit == kUnitTimeNs) counter.unit = "ns";
  if (unit == kUnitCount) counter.unit = "count";
  if (unit == kUnitSizeBytes) counter.unit = "bytes";
  each_message(descriptor, kCategories,
               [&](Text text) { counter.category.append(counter.category.empty() ? "" : ",").append(text); });
  if (int64_t multiplier = field(kUnitMultiplier).int64(); multiplier > 0)
    counter.multiplier = static_cast<double>(multiplier);
  counter.is_incremental = field(kIsIncremental).value;
  return counter;
}

}  // namespace

Tracks::MachineState& Tracks::state_of(uint32_t machine) {
  auto [entry, is_new] = machines_.try_emplace({trace_, machine});
  if (is_new) entry->second.index = static_cast<uint32_t>(machines_.size());
  check_room(machines_.size());
  return entry->second;
}

Tracks::Process& Tracks::process(MachineState& state, int64_t pid) {
  auto [entry, is_new] = state.processes.try_emplace(pid, Process{"", part_, scopes_});
  if (is_new && state.first_scope < 0) state.first_scope = scopes_;
  if (is_new) check_room(static_cast<size_t>(++scopes_));
  return entry->second;
}

void Tracks::name_process(uint32_t machine, int64_t pid, Text name) {
  Process& entry = process(state_of(machine), pid);
  if (!name.empty()) entry.name = name;
}

void Tracks::name_thread(uint32_t machine, ThreadId thread, Text name) {
  MachineState& state = state_of(machine);
  process(state, thread.first);
  if (!name.empty()) state.threads[thread].name = name;
  check_room(state.threads.size());
}

const Counter* Tracks::counter(uint32_t machine, uint64_t uuid) {
  const auto& descriptors = state_of(machine).descriptors;
  auto found = descriptors.find(uuid);
  return found == descriptors.end() ? nullptr : found->second.counter.get();
}

std::optional<int64_t> Tracks::owner(uint32_t machine, uint64_t uuid) {
  const auto& descriptors = state_of(machine).descriptors;
  auto found = descriptors.find(uuid);
  if (found == descriptors.end()) return std::nullopt;
  const Descriptor& track = found->second;
  return track.kind == Kind::kThread || track.kind == Kind::kProcess ? std::optional(track.pid) : std::nullopt;
}

bool Tracks::is_latest(Text descriptor, uint32_t machine, uint64_t uuid) {
  const auto& descriptors = state_of(machine).descriptors;
  auto found = descriptors.find(uuid);
  return found != descriptors.end() && found->second.latest == hash_text(descriptor);
}

void Tracks::describe(Text bytes, uint32_t machine) {
  using namespace TrackDescriptor;
  auto [uuid, parent, thread, of_process, counter, atrace_name, static_name, own_name, never_merges, merging] =
      find_fields(bytes, kUuid, kParentUuid, kThread, kProcess, kCounter, kAtraceName, kStaticName, kName,
                  kDisallowMergingWithSystemTracks, kSiblingMergeBehavior);
  const Field& owner = thread.tag ? thread : of_process;
  Descriptor next;
  next.parent = parent.value;
  next.name = (own_name.tag ? own_name : static_name.tag ? static_name : atrace_name).bytes;
  next.kind = thread.tag ? Kind::kThread : owner.tag ? Kind::kProcess : counter.tag ? Kind::kCounter : Kind::kPlain;
  next.own_stack = thread.tag ? never_merges.value : owner.tag || merging.value == kSiblingMergeBehaviorNone;
  Field pid = find_field(owner.bytes, thread.tag ? ThreadDescriptor::kPid : ProcessDescriptor::kPid);
  Field tid = find_field(thread.bytes, ThreadDescriptor::kTid);
  if (!uuid.tag || (!uuid.value && next.parent) || (owner.tag && !pid.tag) || (thread.tag && !tid.tag)) return;
  next.pid = pid.int32();
  next.tid = tid.int64();

  MachineState& state = state_of(machine);
  auto [entry, is_new] = state.descriptors.try_emplace(uuid.value, next);
  Descriptor& first = entry->second;
  if (is_new) check_room(++descriptor_count_);
  first.latest = hash_text(bytes);
  if (std::tie(first.parent, first.pid, first.tid, first.kind) != std::tie(next.parent, next.pid, next.tid, next.kind))
    return;
  if (first.name.empty() || (first.own_stack && !next.name.empty())) first.name = next.name;
  if (first.kind == Kind::kCounter) {
    if (is_new) first.counter = std::make_shared<Counter>(counter_of(counter.bytes, first.name));
    if (first.counter->name.empty()) first.counter->name = first.name;
  } else if (thread.tag) {
    name_thread(machine, {next.pid, next.tid}, find_field(thread.bytes, ThreadDescriptor::kThreadName).bytes);
    // A second uuid with the same ids is a new thread that reuses them.
    if (is_new && !first.own_stack)
      first.own_stack = std::exchange(state.threads[{next.pid, next.tid}].has_track, true);
  } else if (owner.tag) {
    name_process(machine, next.pid, find_field(owner.bytes, ProcessDescriptor::kProcessName).bytes);
  }
}

int32_t Tracks::add_segment(std::optional<ThreadId> thread) {
  segments_.push_back(thread);
  return static_cast<int32_t>(segments_.size() - 1);
}

int32_t Tracks::add_route(const Route& route) {
  MachineState& state = state_of(route.machine);
  auto next = static_cast<int32_t>(routes_.size());
  RouteKey key{state.index,    route.uuid,         route.rule,        route.segment,
               route.implicit, route.pid_override, route.tid_override};
  int32_t index = route.uuid && route.rule == Rule::kPlain
                      ? state.plain_routes.try_emplace(route.uuid, next).first->second
                      : other_routes_.try_emplace(key, next).first->second;
  if (index == next) routes_.push_back({route, &state, part_, false, {}});
  check_room(routes_.size());
  return index;
}

std::optional<Tracks::Location> Tracks::locate_base(const StoredRoute& stored) const {
  const Route& route = stored.route;
  const MachineState& state = *stored.state;
  Location location;
  auto thread_stack = [&](ThreadId id) { return StackKey{state.index, Stack::kThread, id.first, id.second}; };
  if (!route.uuid) {
    const std::optional<ThreadId>& own = segments_[static_cast<size_t>(route.segment)];
    if (route.pid_override || (own && (route.implicit || route.tid_override))) {
      location.pid = route.pid_override ? *route.pid_override : own->first;
      location.tid = route.tid_override ? *route.tid_override : route.pid_override ? kNoThread : own->second;
      if (!*location.pid || !*location.tid) return std::nullopt;
      location.stack = thread_stack({*location.pid, *location.tid});
      return location;
    }
  }
  location.stack = {state.index, Stack::kUuid, route.uuid, 0};
  location.is_lane = true;
  uint64_t uuid = route.uuid;
  for (int level = 0; level == 0 || uuid; ++level) {
    auto found = state.descriptors.find(uuid);
    if (found == state.descriptors.end() && level == 0) break;
    if (found == state.descriptors.end() || level == kMaxAncestors) return std::nullopt;
    const Descriptor& track = found->second;
    if (level == 0) {
      location.descriptor = &track;
      location.is_lane = track.kind != Kind::kThread && !track.own_stack;
      if (track.kind == Kind::kThread && !track.own_stack) location.stack = thread_stack({track.pid, track.tid});
    }
    if (track.kind == Kind::kThread) location.tid = track.tid;
    if (track.kind == Kind::kThread || track.kind == Kind::kProcess) {
      location.pid = track.pid;
      break;
    }
    uuid = track.parent;
  }
  return location;
}

std::optional<Tracks::Location> Tracks::locate(const StoredRoute& stored) const {
  std::optional<Location> base = locate_base(stored);
  if (!base) return base;
  auto shared = [&](Stack stack, std::optional<int64_t> pid) {
    return std::optional(Location{{stored.state->index, stack, pid.value_or(0), pid.has_value()}, pid, std::nullopt});
  };
  Rule rule = stored.route.rule;
  if (rule == Rule::kThread) return base->tid ? base : std::nullopt;
  if (rule == Rule::kThreadNotLane) return base->tid && !base->is_lane ? base : std::nullopt;
  if (rule == Rule::kProcessInstant) return base->pid ? shared(Stack::kProcessInstants, base->pid) : std::nullopt;
  if (rule == Rule::kGlobalInstant) return shared(Stack::kGlobalInstants, std::nullopt);
  if (rule == Rule::kLocalAsync) return base->pid ? shared(Stack::kAsync, base->pid) : std::nullopt;
  return rule == Rule::kAsync ? shared(Stack::kAsync, base->pid) : base;
}

void Tracks::assign_track(StoredRoute& stored) {
  stored.followed = true;
  std::optional<Location> location = locate(stored);
  if (!location) return;
  auto [entry, is_new] = stacks_.try_emplace(location->stack, static_cast<int32_t>(first_routes_.size()));
  auto route = static_cast<size_t>(&stored - routes_.data());
  if (is_new) first_routes_.push_back(static_cast<int32_t>(route));
  known_tracks_.resize(routes_.size(), -1);
  known_tracks_[route] = entry->second;
  uint64_t process_salt = stored.route.rule == Rule::kLocalAsync ? static_cast<uint64_t>(entry->second) + 1 : 0;
  stored.destination = {entry->second, mix(mix(0, stored.state->index), process_salt)};
}

TrackLabel Tracks::label(const StoredRoute& stored) const {
  const MachineState& state = *stored.state;
  TrackLabel result;
  result.part = stored.part;
  result.scope = std::max(state.first_scope, 0);  // a parentless GPU queue belongs to the first process
  std::optional<Location> location = locate(stored);
  if (!location) return result;
  if (location->pid) {
    result.pid = std::to_string(*location->pid);
    if (auto found = state.processes.find(*location->pid); found != state.processes.end())
      std::tie(result.process, result.part, result.scope) =
          std::tie(found->second.name, found->second.part, found->second.scope);
  }
  if (location->tid && *location->tid != kNoThread) {
    result.tid = std::to_string(*location->tid);
    if (auto found = state.threads.find({*location->pid, *location->tid}); found != state.threads.end())
      result.thread = found->second.name;
  }
  if (location->descriptor) result.name = location->descriptor->name;
  Stack stack = std::get<Stack>(location->stack);
  if (stack == Stack::kAsync) result.name = "Async events";
  if (stack == Stack::kProcessInstants || stack == Stack::kGlobalInstants) result.name = "Instants";
  if (result.name.empty() && location->is_lane)
    result.name = stored.route.uuid ? "Track " + std::to_string(stored.route.uuid) : "Default Track";
  return result;
}

uint64_t Tracks::fingerprint(const TrackLabel& label) {
  uint64_t hash = mix(mix(0, static_cast<uint64_t>(label.part)), static_cast<uint64_t>(label.scope));
  for (const std::string* text : {&label.pid, &label.process, &label.tid, &label.thread, &label.name})
    hash = mix(hash, hash_text(*text));
  return hash;
}

std::vector<TrackLabel> Tracks::take_labels() {
  std::vector<TrackLabel> labels;
  while (taken_labels_.size() < first_routes_.size()) {
    labels.push_back(label(routes_[static_cast<size_t>(first_routes_[taken_labels_.size()])]));
    taken_labels_.push_back(fingerprint(labels.back()));
  }
  return labels;
}

bool Tracks::revised() const {
  // A stack's key may have changed. That does no harm as long as the same routes still share the stack.
  std::map<StackKey, int32_t> tracks;
  for (const StoredRoute& stored : routes_) {
    if (!stored.followed) continue;
    std::optional<Location> location = locate(stored);
    int32_t track = stored.destination.track;
    if (location.has_value() != (track >= 0)) return true;
    if (location && tracks.try_emplace(location->stack, track).first->second != track) return true;
  }
  for (size_t track = 0; track < taken_labels_.size(); ++track)
    if (fingerprint(label(routes_[static_cast<size_t>(first_routes_[track])])) != taken_labels_[track]) return true;
  return tracks.size() != first_routes_.size();
}

}  // namespace flatstat
