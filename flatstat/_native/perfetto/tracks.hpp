// Decides on which track a Perfetto event lies.
//
// A decoded event carries a `Route`: its track uuid and whatever else its packet says about its track. Which track that
// is depends on descriptors that may come later in the file. So routes are followed as late as possible, and `revised`
// tells whether one was followed too early. A lane is a child track that Perfetto may merge with its siblings.
#pragma once

#include <memory>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/lexicon.hpp"

namespace flatstat {

using ThreadId = std::pair<int64_t, int64_t>;  // pid and tid

// A legacy event's phase may require a thread's track, or send the event to a shared track of instants or async events.
enum class Rule : uint8_t { kPlain, kThread, kThreadNotLane, kProcessInstant, kGlobalInstant, kAsync, kLocalAsync };

struct Route {
  uint32_t machine = 0;
  uint64_t uuid = 0;
  Rule rule = Rule::kPlain;
  int32_t segment = -1;   // with uuid 0: the `Sequence::segment` whose thread wrote the event
  bool implicit = false;  // with uuid 0: the event goes to that thread, if there is one
  std::optional<int64_t> pid_override, tid_override;
};

// What the descriptor of a counter track says of its samples.
struct Counter {
  std::string name, category, unit;
  double multiplier = 1;
  bool is_incremental = false;
};

class Tracks {
 public:
  struct Destination {
    int32_t track = -1;  // -1 drops the event
    uint64_t salt = 0;   // keeps apart the async ids of different processes and traces
  };

  // Starts a trace that was appended to the file. Its ids and uuids have nothing to do with earlier ones.
  void begin_trace() { ++trace_; }
  // Starts a part, which is one recording in the file. Processes that are first seen from now on belong to it.
  void begin_part() { ++part_; }
  int32_t parts() const { return part_ + 1; }

  void describe(Text descriptor, uint32_t machine);
  // Whether the track was last described in these very bytes.
  bool is_latest(Text descriptor, uint32_t machine, uint64_t uuid);
  void name_process(uint32_t machine, int64_t pid, Text name);
  void name_thread(uint32_t machine, ThreadId thread, Text name);
  bool knows_process(uint32_t machine, int64_t pid) { return state_of(machine).processes.count(pid); }
  // The process to which the track with this uuid belongs, if it is that of a process or a thread.
  std::optional<int64_t> owner(uint32_t machine, uint64_t uuid);
  // Null unless the track with this uuid has been described as a counter.
  const Counter* counter(uint32_t machine, uint64_t uuid);

  int32_t add_segment(std::optional<ThreadId> thread);
  void set_thread(int32_t segment, ThreadId thread) { segments_[static_cast<size_t>(segment)] = thread; }

  int32_t add_route(const Route& route);
  const Destination& follow(int32_t route) {
    StoredRoute& stored = routes_.at(static_cast<size_t>(route));
    if (!stored.followed) assign_track(stored);
    return stored.destination;
  }

  // The track that `follow` has found for this route, or else -1.
  int32_t known_track(int32_t route) const {
    return static_cast<size_t>(route) < known_tracks_.size() ? known_tracks_[static_cast<size_t>(route)] : -1;
  }

  // The labels of the tracks that `follow` has made since the last call.
  std::vector<TrackLabel> take_labels();
  // Whether a route that was followed would now lead elsewhere, or a label that was taken would now differ.
  bool revised() const;

 private:
  enum class Kind : uint8_t { kPlain, kCounter, kProcess, kThread };

  struct Descriptor {
    uint64_t parent = 0;
    uint64_t latest = 0;  // the hash of its latest description
    int64_t pid = 0, tid = 0;
    std::string name;
    std::shared_ptr<Counter> counter;
    Kind kind = Kind::kPlain;
    bool own_stack = false;  // its events nest apart from those of sibling tracks, or of its thread
  };
  struct Process {
    std::string name;
    int32_t part, scope;
  };
  struct Thread {
    std::string name;
    bool has_track = false;
  };
  struct MachineState {  // what one trace has said about one machine
    uint32_t index;
    int32_t first_scope = -1;
    std::unordered_map<uint64_t, Descriptor> descriptors;
    std::map<int64_t, Process> processes;
    std::map<ThreadId, Thread> threads;
    std::unordered_map<uint64_t, int32_t> plain_routes;
  };
  struct StoredRoute {
    Route route;
    const MachineState* state;
    int32_t part;
    bool followed = false;
    Destination destination;
  };

  enum class Stack : uint8_t { kUuid, kThread, kProcessInstants, kGlobalInstants, kAsync };
  using StackKey = std::tuple<uint32_t, Stack, uint64_t, uint64_t>;
  struct Location {
    StackKey stack;
    std::optional<int64_t> pid, tid;
    const Descriptor* descriptor = nullptr;
    bool is_lane = false;
  };

  MachineState& state_of(uint32_t machine);
  Process& process(MachineState& state, int64_t pid);
  std::optional<Location> locate_base(const StoredRoute& stored) const;
  std::optional<Location> locate(const StoredRoute& stored) const;
  void assign_track(StoredRoute& stored);
  TrackLabel label(const StoredRoute& stored) const;
  static uint64_t fingerprint(const TrackLabel& label);

  using RouteKey = std::tuple<uint32_t, uint64_t, Rule, int32_t, bool, std::optional<int64_t>, std::optional<int64_t>>;
  std::map<std::pair<int32_t, uint32_t>, MachineState> machines_;
  std::vector<std::optional<ThreadId>> segments_;
  std::vector<StoredRoute> routes_;
  std::map<RouteKey, int32_t> other_routes_;
  std::map<StackKey, int32_t> stacks_;
  std::vector<int32_t> known_tracks_;   // by route
  std::vector<int32_t> first_routes_;   // by track
  std::vector<uint64_t> taken_labels_;  // by track: the fingerprint of the label
  int32_t trace_ = 0, part_ = 0, scopes_ = 0;
  size_t descriptor_count_ = 0;
};

}  // namespace flatstat
