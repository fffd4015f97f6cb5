// Turns events, in time order on each track, into finished spans with their depth, self time and enclosing spans.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "core/entries.hpp"
#include "core/event.hpp"
#include "stats/groups.hpp"

namespace flatstat {

// What Python's vocabulary knows of each name and category. A span has the traits of both, which are bits.
struct Traits {
  static constexpr int32_t kLeaf = 1;     // a kernel or a copy, which encloses nothing
  static constexpr int32_t kOverlay = 2;  // it is only drawn around others, so its name's traits do not count for them
  static constexpr int32_t kFrame = 4;  // a Python frame; PyTorch puts some on a GPU's track, but they hold no GPU work
  const int32_t* identities;            // by name; names that are shown alike have the same identity
  const int32_t *names, *categories;
  size_t name_count, category_count;
};

class Nester {
 public:
  static constexpr size_t kMaxTies = 1 << 22, kMaxOpen = 1 << 22, kMaxPaths = 1 << 22, kMaxStrays = 64;
  static constexpr size_t kRunaway = 10;  // a kernel that covers so many later ones of its track has a doubtful end
  static constexpr int64_t kEarliest = -(int64_t{1} << 56);  // two years before time 0; anything earlier is damage

  // A trait, and the index of an argument or else `kName`.
  using Enclosing = std::pair<int32_t, int32_t>;
  static constexpr int32_t kName = -1;

  // For each of `enclosing`, a span gets a column with that argument of the nearest enclosing span that has that trait.
  // With `paths`, it also gets the number that these give to the pair of its parent's path and its identity.
  // `order_ties` is for formats whose events at one timestamp come in no useful order; it needs all events sorted.
  Nester(size_t arguments, std::vector<Enclosing> enclosing, Groups* paths, bool order_ties)
      : spans(arguments + enclosing.size() + (paths != nullptr)),
        ties_(arguments),
        doubtful_(arguments),
        enclosing_(std::move(enclosing)),
        paths_(paths),
        arguments_(arguments),
        width_(spans.width() - spans.kHeadWords),
        order_ties_(order_ties) {
    for (auto [trait, source] : enclosing_)
      if (source < kName || source >= static_cast<int32_t>(arguments)) throw std::out_of_range("no such argument");
  }

  size_t event_width() const { return ties_.width(); }
  // Returns false, with nothing more to be gained, if a track goes back in time.
  bool feed(const int64_t* rows, size_t count, const Traits& traits);
  void finish(const Traits& traits);

  Records<Span> spans;  // the event's arguments follow each, then the enclosing names, and then the path
  Counts counts;
  size_t path_depth = kMaxDepth;  // a span that lies deeper than this gets the path of its parent

 private:
  static constexpr int32_t kDeep = 48;
  static constexpr size_t kRemainders = 8192;

  struct Stray {
    Span span;
    uint32_t tag;
    std::vector<int64_t> columns;
    std::map<std::pair<int64_t, int16_t>, int64_t> ancestors;  // by start and depth: self time until the stray was cut
  };
  struct Stack {
    explicit Stack(size_t width) : entries(width) {}

    Entries entries;
    std::vector<Stray> strays;
    std::vector<Stray> stray_ancestors;  // those that have ended; a stray that ends later takes some of their self time
    int64_t latest = kMissing;
    int64_t leaf_end = kMissing;  // the latest end of a kernel or copy
    size_t covered_leaves = 0;    // how many later ones lie wholly inside that one
    size_t too_deep = 0;          // begins past the depth limit that still await their ends
    size_t open = 0;              // entries
    int32_t postponed = 0;        // events since some buried entries were found to be over
    // Of a deep stack, whose lineages are full: how many entries there are for each remainder of an identity.
    std::vector<uint16_t> identities;
    bool is_deep = false;
    bool nests = false;  // has had an event other than a complete kernel or copy
  };

  std::unique_lock<std::mutex> begin(const Traits& traits);
  // `phase` is the event's, and `width` is `width_`. They are passed so that constants can stand for them.
  bool feed(const int64_t* rows, size_t count, size_t width);
  bool apply(const int64_t* row);
  bool apply(const Event& event, Phase phase, size_t width, Stack& stack);
  Stack& stack_of(int32_t track);
  bool admits_early(const int64_t* row);
  void judge_doubtful(bool starts_at_zero);
  void flush_ties();
  void settle(Stack& stack, const Event& event, Phase phase, size_t width);
  void settle_all(Stack& stack, int64_t time, bool is_instant);
  int32_t find_parent(const Stack& stack, const Event& event, int64_t end, bool is_open, bool& crosses);
  bool recurs(const Stack& stack, int32_t parent, int32_t identity, int32_t category) const;
  void open(Stack& stack, const Event& event, Phase phase, size_t width);
  void count_identities(Stack& stack);
  void inherit(const Stack& stack, int32_t parent, bool crosses, int64_t end, const Event& event, int64_t* columns);
  void close(Stack& stack, const Event& event, size_t width);
  void close_buried(Stack& stack, const Event& event);
  void close_stray(Stack& stack, const Event& event);
  void record_ancestors(Stack& stack, Stray& stray);
  int64_t reclaim_self(Stack& stack, const Stray& stray, int64_t time);
  void emit_strays(Stack& stack, size_t keep);
  void check_leaf(Stack& stack, int64_t end);
  void end_at(Stack& stack, Entry& entry, int64_t time);
  void end_by(Stack& stack, Entry& entry, const Event& event, size_t width);
  void emit(const Entry& entry, size_t width);
  void postpone(std::vector<Stray>& list, const Entry& entry);
  void retire(Stack& stack, const Entry& entry, size_t width);
  void pop(Stack& stack);
  void forget(Stack& stack, const Entry& entry);
  void remove_over(Stack& stack);
  void drain(Stack& stack);
  bool is_leaf(uint32_t category) const { return traits_.categories[category] & Traits::kLeaf; }

  std::vector<std::unique_ptr<Stack>> tracks_;
  std::unordered_map<int64_t, Stack> async_;
  int64_t latest_async_ = kMissing, last_time_ = kNever;
  Events ties_, doubtful_;        // the latter are kernels at time 0 that wait for `admits_early` to decide
  int64_t early_until_ = kNever;  // 0 once an event after that time has come
  bool starts_at_zero_ = false;
  Traits traits_{};
  std::vector<Enclosing> enclosing_;
  Groups* paths_;
  size_t arguments_, width_, live_ = 0;
  bool order_ties_;
};

}  // namespace flatstat
