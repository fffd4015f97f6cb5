// Decodes the packets of a Perfetto trace into events.
#pragma once

#include <memory>
#include <unordered_set>

#include "perfetto/framing.hpp"
#include "perfetto/layouts.hpp"
#include "perfetto/packet.hpp"
#include "perfetto/sequence.hpp"

namespace flatstat {

class PerfettoDecoder {
 public:
  // A begin in one of the `paired` categories and the next end of its sequence and track make one complete event.
  // In the `adjacent` categories they do so only if no other event of that sequence and track lies between them.
  PerfettoDecoder(Lexicon lexicon, std::vector<std::string> paired, std::vector<std::string> adjacent = {});

  // Returns the number of bytes used; see `Framing::split`. It stops after a packet of compressed packets, which the
  // caller takes from `compressed`, expands and feeds before going on.
  size_t feed(Text data, bool last);
  // Decodes the events that waited for a clock, and counts what is left open.
  void finish();
  // Fills in the tracks, names and categories of events, from all that has been fed so far.
  void resolve(int64_t* rows, size_t count);
  // Whether something fed after a call of `resolve` would have changed its outcome.
  bool revised() const { return revised_ || tracks.revised(); }

  Events events;
  Counts counts;
  Tracks tracks;
  std::string compressed;
  // Gives the category of a unit and a category's text, joined by a NUL. Without it, samples are only counted.
  std::optional<TextCache> sample_category;

 private:
  struct Deferred {
    Sequence* sequence;
    uint32_t clock;
    int64_t time;
    bool is_read;  // `time` has been through `Clocks::read`
    std::string event;
  };
  // Stands for an interned name or category that an event used before its definition. `resolve` puts in the value.
  struct Placeholder {
    Name value;
    bool used = false;
  };

  // All about an event but its time, its name and its arguments.
  struct Setting {
    Sequence* sequence;  // null for a counter's sample that is only counted
    int32_t route;
    uint32_t code;
    bool may_pair;
  };
  struct Place {
    size_t at, size;
    Text in(Text packet) const { return {packet.data() + at, size}; }
  };
  // What a packet that repeats an earlier one shares with that, and where the rest is.
  struct Repeat {
    Setting setting;
    bool has_text;  // its name is written out, or its arguments are wanted
    NumberField time, name_iid;
    Place name, event;
  };

  bool on_repeat(Text bytes, const Repeat& repeat);
  void on_new_packet(Text bytes, bool may_have_layout);
  void on_packet(Text bytes, const Packet& packet);
  bool on_rare_fields(Text bytes, Sequence& sequence, bool is_skipped);
  Sequence& sequence_of(uint32_t machine, uint32_t id);
  void update_state(const Packet& packet, Sequence& sequence);
  void set_defaults(Text defaults, IncrementalState& state);
  void intern(Text data, IncrementalState& state);
  void on_snapshot(Text snapshot, Sequence& sequence);
  void on_thread(Text descriptor, Sequence& sequence);
  void on_process(int64_t pid, Sequence& sequence);
  void on_track(Text descriptor, Sequence& sequence);
  void begin_trace_without_config(Sequence& current, std::optional<int64_t> ended_pid);
  void on_sequence_start(Sequence& sequence);
  void on_statistics(Text statistics);
  void on_translations(Text table);
  void defer(Deferred deferred);

  void on_event(const EventFields& fields, Sequence& sequence, int64_t time);
  void add_event(int64_t time, Name name, const Setting& setting);
  bool apply_rare_fields(const EventFields& fields, Sequence& sequence, int64_t& time);
  bool on_unusual_event(const EventFields& fields, Sequence& sequence, int64_t& time);
  template <class Visit>
  bool each_extra_sample(const EventFields& fields, const Sequence& sequence, Visit visit);
  void on_counter_event(const EventFields& fields, Sequence& sequence, int64_t time);
  void add_sample(Sequence& sequence, uint64_t uuid, int64_t time, double value);
  void on_legacy_event(const EventFields& fields, Sequence& sequence, Event event, uint32_t category);
  void on_legacy_metadata(const EventFields& fields, Sequence& sequence, Name name);
  Name name_of(const EventFields& fields, IncrementalState& state);
  uint32_t category_of(const EventFields& fields, IncrementalState& state);
  uint32_t category_id(Text text);
  int32_t route_of(const EventFields& fields, Sequence& sequence, Rule rule);
  void read_arguments(Text event, Sequence& sequence, Name name, uint32_t category);
  void read_flow(const Field& field);
  bool pair_in_file_order(Event event, Sequence& sequence);
  void release_begin(Sequence& sequence);
  void resolve_event(Event& event);
  void put_longer_calls_first(int64_t* rows, size_t count);
  void use_flows(int64_t* rows, size_t count);
  int32_t add_placeholder(Name fallback);
  void fill_placeholder(int32_t placeholder, Name value);

  Lexicon lexicon_;
  Framing framing_{counts};
  LayoutCache<Packet, Repeat> layouts_;
  Packet parsed_;                   // the packet at hand, if its layout is not known
  std::optional<Setting> setting_;  // of its event, if that is an ordinary one and has the time that it states
  std::vector<std::string> paired_texts_, adjacent_texts_;
  std::vector<Pairing> pairings_;       // by category id
  std::vector<uint8_t> is_classified_;  // likewise
  size_t flow_column_ = 0;              // 0 if launches are not asked for
  std::vector<std::pair<const Sequence*, std::string>>
      recent_descriptors_;  // those since the last event, in a file without a config
  std::map<uint32_t, Clocks> clocks_;
  std::unordered_map<uint64_t, Sequence> sequences_;
  Sequence* recent_ = nullptr;
  uint64_t recent_key_ = 0;
  Arguments arguments_{};
  std::vector<Deferred> deferred_;
  std::vector<Placeholder> placeholders_;
  std::unordered_set<uint64_t> clock_starts_;  // hashes of the snapshots with private clocks
  std::map<std::pair<int32_t, uint32_t>, Name> translations_;
  size_t deferred_bytes_ = 0, open_slices_ = 0, recent_bytes_ = 0;
  int64_t counter_samples_ = 0;  // that were not read
  int64_t buffer_loss_ = 0;      // in this trace, whose statistics are running totals
  int32_t trace_ = 0;            // counts the traces that were joined into this file
  struct {
    bool in_trace = false, in_part = false, since_descriptor = false;
  } has_events_;
  bool has_config_ = false, has_resolved_ = false, revised_ = false;
  bool has_adjacent_ = false;  // the file has one of the `adjacent` categories
  bool needs_flows_ = false;   // some event has a flow and no launch id
};

}  // namespace flatstat
