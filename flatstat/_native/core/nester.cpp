#include "core/nester.hpp"

#include <tuple>

namespace flatstat {
namespace {

// Children start in order, so the union of their intervals grows only at its end.
[[gnu::always_inline]] inline void cover(Entry& parent, int64_t start, int64_t end) {
  end = std::min(end, parent.end);
  if (end <= parent.covered_until) return;
  parent.covered += end - std::min(end, std::max(start, parent.covered_until));
  parent.covered_until = end;
}

// Instants at one time nest in each other; anything else is over at its end.
bool is_over(const Entry& entry, int64_t time, bool is_instant) {
  return !entry.open && (entry.end < time || (entry.end == time && !(is_instant && entry.span.start == time)));
}

bool is_ended_by(const Entry& entry, const Event& end) {
  if (!entry.open || (end.name.tag && entry.tag && entry.tag != end.name.tag)) return false;
  return !end.category() || static_cast<int32_t>(end.category()) == entry.span.category;
}

void renew_deadlines(Entries& entries) {
  for (int32_t at = 0; at < entries.size(); ++at)
    entries[at].deadline = std::min(entries[at - 1].deadline, entries[at].end);
}

// The self time that the entry at `index` has had until `time`. The root has the time outside all spans.
int64_t compute_self_until(const Entries& entries, int32_t index, int64_t time) {
  Entry entry = entries[index];
  entry.end = std::min(entry.end, time);
  for (int32_t child = index + 1; child < entries.size(); ++child)
    if (entries[child].open && entries[child].parent == index) cover(entry, entries[child].span.start, time);
  return std::max(entry.end, entry.covered_until) - entry.span.start - entry.covered;
}

const int64_t* arguments_of(const Event& event) { return reinterpret_cast<const int64_t*>(&event + 1); }

}  // namespace

[[gnu::always_inline]] inline void Nester::emit(const Entry& entry, size_t width) {
  Span& span = spans.append(entry.columns(), width) = entry.span;
  span.duration = entry.end - entry.span.start;
  span.self = span.duration - entry.covered;
}

[[gnu::noinline]] void Nester::postpone(std::vector<Stray>& list, const Entry& entry) {
  list.push_back({entry.span, entry.tag, {entry.columns(), entry.columns() + width_}, {}});
  Span& span = list.back().span;
  span.duration = entry.end - span.start, span.self = span.duration - entry.covered;
}

[[gnu::always_inline]] inline void Nester::retire(Stack& stack, const Entry& entry, size_t width) {
  entry.has_stray ? postpone(stack.stray_ancestors, entry) : emit(entry, width);
}

[[gnu::always_inline]] inline void Nester::forget(Stack& stack, const Entry& entry) {
  if (stack.is_deep) --stack.identities[static_cast<size_t>(entry.identity) % kRemainders];
  --live_;
}

[[gnu::always_inline]] inline void Nester::pop(Stack& stack) {
  forget(stack, stack.entries.top());
  stack.entries.pop();
}

// Closes up the stack over the entries that are marked. The children of such an entry pass to its parent.
void Nester::remove_over(Stack& stack) {
  Entries& entries = stack.entries;
  std::vector<int32_t> heirs(static_cast<size_t>(entries.size()));
  int32_t kept = 0;
  for (int32_t index = 0; index < entries.size(); ++index) {
    Entry& entry = entries[index];
    if (entry.parent >= 0) entry.parent = heirs[static_cast<size_t>(entry.parent)];
    heirs[static_cast<size_t>(index)] = entry.is_removed ? entry.parent : kept;
    if (entry.is_removed) {
      forget(stack, entry);
    } else if (kept++ != index) {
      entries.move(index, kept - 1);
    }
  }
  entries.shorten(kept);
}

[[gnu::always_inline]] inline void Nester::end_at(Stack& stack, Entry& entry, int64_t time) {
  entry.open = false, --stack.open;
  entry.end = time;
  cover(stack.entries[entry.parent], entry.span.start, std::max(time, entry.covered_until));
  if (entry.covered_until > time) {  // a complete child outlasts it
    entry.covered = std::max<int64_t>(0, entry.covered - (entry.covered_until - time));
    entry.covered_until = time;
  }
}

// Removes what is over when the event comes. Usually that lies on top.
[[gnu::always_inline]] inline void Nester::settle(Stack& stack, const Event& event, Phase phase, size_t width) {
  bool is_complete = phase == Phase::kComplete, is_instant = phase == Phase::kInstant || (is_complete && !event.extent);
  while (stack.entries.top().deadline <= event.time && stack.entries.size()) {
    if (is_over(stack.entries.top(), event.time, is_instant)) {
      retire(stack, stack.entries.top(), width);
      pop(stack);
      continue;
    }
    // Where many whole spans overlap, those that are over can enclose no other, and are removed a quarter at a time.
    bool may_wait = is_complete && !stack.open && stack.entries.size() > kDeep;
    if (may_wait && event.extent && ++stack.postponed < stack.entries.size() / 4) return;
    return settle_all(stack, event.time, is_instant);
  }
  stack.postponed = 0;
}

[[gnu::noinline]] void Nester::settle_all(Stack& stack, int64_t time, bool is_instant) {
  Entries& entries = stack.entries;
  // Open slices end with an ancestor that is over. All open entries lie on one chain of parents.
  std::vector<Entry*> open;
  int32_t top = entries.size() - 1;
  while (top >= 0 && !entries[top].open) --top;
  for (int32_t at = top; at >= 0; at = entries[at].parent) {
    Entry& entry = entries[at];
    if (entry.open) open.push_back(&entry);
    if (entry.open || entry.end >= time || open.empty()) continue;
    for (Entry* inner : open) {
      end_at(stack, *inner, std::max(entry.end, inner->span.start));
      inner->is_stray = entry.has_own_end && inner->tag;
    }
    counts["cut_slices"] += static_cast<int64_t>(open.size());
    open.clear();
  }
  int32_t awaited = -1;  // the parent of an entry that stays; it stays too, so that the entry can be cut to its end
  for (int32_t index = entries.size(); index--;) {
    Entry& entry = entries[index];
    bool is_needed = entry.open || index == awaited;
    if (is_needed) awaited = entry.parent;
    if (is_needed || !is_over(entry, time, is_instant)) continue;
    entry.is_stray ? postpone(stack.strays, entry) : retire(stack, entry, width_);
    entry.is_removed = true;
  }
  remove_over(stack);
  stack.postponed = 0;
  emit_strays(stack, kMaxStrays);
  for (Stray& stray : stack.strays)
    if (stray.ancestors.empty()) record_ancestors(stack, stray);
  renew_deadlines(entries);
}

// Fills the columns of a new span: its own arguments, and then what it inherits from the entry at `parent`.
[[gnu::always_inline]] inline void Nester::inherit(const Stack& stack, int32_t parent, bool crosses, int64_t end,
                                                   const Event& event, int64_t* columns) {
  copy_few(arguments_of(event), arguments_, columns);
  auto value_of = [](const Entry& entry, int32_t source) {
    return source == kName ? entry.span.name : entry.columns()[source];
  };
  const Entry& above = stack.entries[parent];
  size_t column = arguments_;
  for (auto [trait, source] : enclosing_)
    columns[column] = above.traits & trait ? value_of(above, source) : above.columns()[column], ++column;
  // Where spans cross, some that hold the new one are not among its ancestors. The innermost of all then counts.
  for (int32_t index = 0; crosses && index < stack.entries.size(); ++index) {
    const Entry& entry = stack.entries[index];
    for (size_t at = 0; entry.end >= end && at < enclosing_.size(); ++at)
      if (entry.traits & enclosing_[at].first && !(entry.traits & Traits::kLeaf))
        columns[arguments_ + at] = value_of(entry, enclosing_[at].second);
  }
  if (paths_) {
    int64_t pair[] = {above.columns()[column], traits_.identities[event.name.id]};
    auto path = static_cast<int32_t>(pair[0]);
    if (parent < 0 || static_cast<size_t>(above.span.depth) < path_depth) path = paths_->group_of(pair, 2);
    if (paths_->size() > kMaxPaths) throw LimitError(kMaxPaths, "distinct call paths");
    columns[column] = path;
  }
}

[[gnu::always_inline]] inline void Nester::check_leaf(Stack& stack, int64_t end) {
  if (end > stack.leaf_end) {
    stack.leaf_end = end, stack.covered_leaves = 0;
  } else if (++stack.covered_leaves == kRunaway) {
    ++counts["runaway_kernels"];
  }
}

// The innermost entry that can hold a new span. `crosses` is set if the span outlasts another that might have.
// The time that they share is self time of the new span only.
[[gnu::noinline]] int32_t Nester::find_parent(const Stack& stack, const Event& event, int64_t end, bool is_open,
                                              bool& crosses) {
  int32_t parent = stack.entries.size() - 1, own = traits_.categories[event.category()];
  int32_t unfit = Traits::kLeaf | (own & (Traits::kLeaf | Traits::kOverlay) ? Traits::kFrame : 0);
  while (parent >= 0) {
    Entry& candidate = stack.entries[parent];
    if (candidate.traits & unfit) {
      --parent;
      continue;
    }
    if (is_open || end <= candidate.end) break;
    bool may_cross = !((candidate.traits | own) & (Traits::kLeaf | Traits::kOverlay));
    if (may_cross && candidate.end > event.time) crosses = true, cover(candidate, event.time, end);
    // The entries between a span and its parent end even earlier than it does.
    bool may_skip = own & (Traits::kLeaf | Traits::kOverlay) || (may_cross && crosses);
    parent = may_skip ? candidate.parent : parent - 1;
  }
  if (crosses) ++counts["partial_overlaps"];
  return parent;
}

// Whether the entry at `parent` or one of its ancestors has this identity and category.
bool Nester::recurs(const Stack& stack, int32_t parent, int32_t identity, int32_t category) const {
  if (stack.is_deep && !stack.identities[static_cast<size_t>(identity) % kRemainders]) return false;
  for (int32_t at = parent; at >= 0; at = stack.entries[at].parent)
    if (stack.entries[at].identity == identity && stack.entries[at].span.category == category) return true;
  return false;
}

// Counts the top entry's identity, and all others when the stack has just become deep.
[[gnu::noinline]] void Nester::count_identities(Stack& stack) {
  stack.identities.resize(kRemainders);
  for (int32_t at = std::exchange(stack.is_deep, true) ? stack.entries.size() - 1 : 0; at < stack.entries.size(); ++at)
    ++stack.identities[static_cast<size_t>(stack.entries[at].identity) % kRemainders];
}

[[gnu::always_inline]] inline void Nester::open(Stack& stack, const Event& event, Phase phase, size_t width) {
  Entries& entries = stack.entries;
  Entry& entry = entries.next();
  int32_t own = traits_.categories[event.category()], parent = entries.size() - 1;
  bool is_open = phase == Phase::kBegin, leaf = own & Traits::kLeaf, crosses = false;
  int64_t start = event.time, end = is_open ? kNever : start + (phase == Phase::kComplete ? event.extent : 0);
  Entry* above = &entries.top();
  bool may_be_unfit =
      above->traits & Traits::kLeaf || (above->traits & Traits::kFrame && own & (Traits::kLeaf | Traits::kOverlay));
  if (may_be_unfit || (!is_open && end > above->end)) {
    bool has_crossed = false;
    parent = find_parent(stack, event, end, is_open, has_crossed);
    above = &entries[parent], crosses = has_crossed;
  }
  crosses |= above->crosses;
  if (leaf && !is_open) check_leaf(stack, end);
  if (!is_open) cover(*above, start, end);

  int32_t name = event.name.id, identity = traits_.identities[name], category = static_cast<int32_t>(event.category());
  uint64_t lineage = uint64_t{1} << (identity & 63);
  bool outermost = !(above->lineage & lineage) || !recurs(stack, parent, identity, category);
  entry.span.start = start, entry.span.name = name, entry.span.category = category, entry.span.track = event.track;
  entry.span.depth = static_cast<int16_t>(above->span.depth + 1), entry.span.outermost = outermost;
  entry.covered = 0, entry.end = end;
  if (width) inherit(stack, parent, crosses, is_open ? start : end, event, entry.columns());

  bool is_full = entries.size() >= int32_t{kMaxDepth} + stack.postponed;
  if (is_full && (is_open || (!leaf && end > start))) {
    ++counts["too_deep"];
    stack.too_deep += is_open;
  } else if (!is_open && (leaf || is_full)) {
    emit(entry, width);
  } else {
    if (++live_ > kMaxOpen) throw LimitError(kMaxOpen, "slices open at once");
    entry.covered_until = start, entry.deadline = std::min(end, entries.top().deadline);
    entry.lineage = lineage | above->lineage, entry.tag = event.name.tag, entry.identity = identity,
    entry.parent = parent;
    entry.traits = own | (own & Traits::kOverlay ? 0 : traits_.names[name]);
    entry.open = is_open, entry.crosses = crosses;
    entry.has_own_end = entry.is_stray = entry.has_stray = entry.is_removed = false;
    stack.open += is_open;
    entries.push();
    if (stack.is_deep || entries.size() == kDeep) count_identities(stack);
  }
}

[[gnu::always_inline]] inline void Nester::end_by(Stack& stack, Entry& entry, const Event& event, size_t width) {
  for (size_t column = 0; width && column < arguments_; ++column)
    if (arguments_of(event)[column] != kMissing) entry.columns()[column] = arguments_of(event)[column];
  end_at(stack, entry, event.time);
}

[[gnu::always_inline]] inline void Nester::close(Stack& stack, const Event& event, size_t width) {
  if (stack.too_deep) return void(--stack.too_deep);
  Entry& entry = stack.entries.top();
  if (!is_ended_by(entry, event)) return close_buried(stack, event);
  end_by(stack, entry, event, width);
  retire(stack, entry, width);
  pop(stack);
}

// An entry that is not on top stays until those above it are over.
[[gnu::noinline]] void Nester::close_buried(Stack& stack, const Event& event) {
  for (int32_t index = stack.entries.size(); index--;) {
    Entry& entry = stack.entries[index];
    if (!is_ended_by(entry, event)) continue;
    end_by(stack, entry, event, width_);
    entry.has_own_end = true;
    return renew_deadlines(stack.entries);
  }
  close_stray(stack, event);
}

// Some tracers end spans by name in any order. A span that was cut at its parent's end then gets its full length.
void Nester::close_stray(Stack& stack, const Event& event) {
  auto is_its = [&](const Stray& stray) { return stray.tag == event.name.tag; };
  auto stray = std::find_if(stack.strays.rbegin(), stack.strays.rend(), is_its);
  if (stray == stack.strays.rend()) return void(++counts["unmatched_ends"]);
  Span& span = spans.append(stray->columns.data()) = stray->span;
  auto began_later = [&](const Stray& other) {
    return std::pair(other.span.start, other.span.depth) > std::pair(span.start, span.depth);
  };
  if (std::none_of(stack.strays.begin(), stack.strays.end(), began_later))
    span.self += reclaim_self(stack, *stray, event.time);
  span.duration = event.time - span.start;
  stack.strays.erase(std::next(stray).base());
  --counts["cut_slices"], ++counts["partial_overlaps"];
  emit_strays(stack, kMaxStrays);
}

void Nester::record_ancestors(Stack& stack, Stray& stray) {
  for (int32_t index = -1; index < stack.entries.size(); ++index) {
    Entry& entry = stack.entries[index];
    if (index >= 0 && entry.span.start > stray.span.start) break;
    int64_t self = compute_self_until(stack.entries, index, stray.span.start + stray.span.duration);
    stray.ancestors[{entry.span.start, entry.span.depth}] = self;
    entry.has_stray = true;
  }
}

// Takes from the stray's ancestors the self time that they have had since it was cut, and returns the sum.
int64_t Nester::reclaim_self(Stack& stack, const Stray& stray, int64_t time) {
  int64_t total = 0;
  auto reclaim = [&](const Span& span, auto compute_self) {
    auto ancestor = stray.ancestors.find({span.start, span.depth});
    int64_t amount = ancestor == stray.ancestors.end() ? 0 : std::max<int64_t>(0, compute_self() - ancestor->second);
    total += amount;
    return amount;
  };
  for (int32_t index = -1; index < stack.entries.size(); ++index)
    if (Entry& entry = stack.entries[index]; entry.has_stray)
      entry.covered += reclaim(entry.span, [&] { return compute_self_until(stack.entries, index, time); });
  for (std::vector<Stray>* list : {&stack.strays, &stack.stray_ancestors})
    for (Stray& ended : *list) ended.span.self -= reclaim(ended.span, [&] { return ended.span.self; });
  return total;
}

// Gives up waiting for the ends of all but the last `keep` strays.
void Nester::emit_strays(Stack& stack, size_t keep) {
  for (std::vector<Stray>* list : {&stack.strays, &stack.stray_ancestors}) {
    for (; list->size() > keep; list->erase(list->begin()))
      spans.append(list->front().columns.data()) = list->front().span;
    if (stack.strays.empty()) keep = 0;
  }
}

[[gnu::always_inline]] inline bool Nester::apply(const Event& event, Phase phase, size_t width, Stack& stack) {
  // A queue that holds nothing but whole kernels needs no order.
  if (phase != Phase::kComplete || !is_leaf(event.category())) stack.nests = true;
  if (event.time >= stack.latest) {
    stack.latest = event.time;
  } else if (stack.nests) {
    return false;
  }
  settle(stack, event, phase, width);
  phase == Phase::kEnd ? close(stack, event, width) : open(stack, event, phase, width);
  return true;
}

// Judges the events up to the first one after time 0. Tracers write 0 for a time of a kernel that they could not
// measure, so that it seems to take no time, or to have run since the clock began. Time 0 is a real one only if the
// recording's clock starts there, which that first later event tells.
bool Nester::admits_early(const int64_t* row) {
  constexpr int64_t kSecond = 1'000'000'000, kHour = 3600 * kSecond;
  const Event& event = Events::head(row);
  if (event.time > 0) {
    judge_doubtful(event.time < kSecond);
    return true;
  }
  if (event.time <= kEarliest) {
    ++counts["invalid_events"];
    return false;
  }
  if (event.time < 0) last_time_ = kNever + kEarliest;  // so that no duration overflows
  bool is_whole_leaf = event.phase() == Phase::kComplete && is_leaf(event.category());
  if (starts_at_zero_ || !is_whole_leaf || event.time || (event.extent && event.extent < kHour)) return true;
  if (early_until_) {
    doubtful_.append(row + Events::kHeadWords) = event;
  } else {
    ++counts["untimed"];
  }
  return false;
}

// For any event. `feed` has a shorter way for the usual ones.
[[gnu::noinline]] bool Nester::apply(const int64_t* row) {
  const Event& event = Events::head(row);
  if (event.phase() == Phase::kDropped) return true;
  if (event.time <= early_until_ && !admits_early(row)) return true;
  bool is_backward = event.phase() == Phase::kComplete && event.extent < 0;
  int64_t length = event.phase() == Phase::kComplete ? event.extent : 0;
  if (is_backward || length > last_time_ - std::max<int64_t>(event.time, 0)) {
    ++counts[is_backward ? "negative_duration" : "invalid_events"];
    return true;
  }
  // Async ids are without number, so a stack is dropped once nothing on it is open, and they share one order.
  if (event.async() && event.time < std::exchange(latest_async_, event.time)) return false;
  Stack& stack = event.async() ? async_.try_emplace(event.extent, width_).first->second : stack_of(event.track);
  bool is_in_order = apply(event, event.phase(), width_, stack);
  if (event.async() && stack.strays.empty() && !stack.open) {
    drain(stack);
    async_.erase(event.extent);
  }
  return is_in_order || event.async();
}

Nester::Stack& Nester::stack_of(int32_t track) {
  auto index = static_cast<size_t>(static_cast<uint32_t>(track));
  if (index > kMaxTracks) throw LimitError(kMaxTracks, "tracks");
  if (index >= tracks_.size()) tracks_.resize(index + 1);
  if (!tracks_[index]) tracks_[index] = std::make_unique<Stack>(width_);
  return *tracks_[index];
}

[[gnu::noinline]] void Nester::judge_doubtful(bool starts_at_zero) {
  early_until_ = 0, starts_at_zero_ = starts_at_zero;
  for (size_t index = 0; index < doubtful_.size(); ++index) apply(doubtful_.row(index));
  doubtful_.clear();
}

// Ends first, then complete events from long to short, then the rest as written. An end whose begin has the same
// timestamp is among the rest, so that the two make a span of length 0.
void Nester::flush_ties() {
  std::vector<std::tuple<int, int64_t, bool, size_t>> order;
  std::map<std::pair<bool, int64_t>, std::vector<uint32_t>> begun;
  for (size_t index = 0; index < ties_.size(); ++index) {
    const Event& event = Events::head(ties_.row(index));
    bool is_first = event.phase() == Phase::kEnd, is_long = event.phase() == Phase::kComplete && event.extent > 0;
    if (is_first || event.phase() == Phase::kBegin) {
      std::vector<uint32_t>& tags = begun[{event.async(), event.async() ? event.extent : event.track}];
      if (!is_first) tags.push_back(event.name.tag);
      if (is_first && !tags.empty() && (!event.name.tag || event.name.tag == tags.back())) {
        tags.pop_back();
        is_first = false;
      }
    }
    order.emplace_back(is_first  ? 0
                       : is_long ? 1
                                 : 2,
                       is_long ? -event.extent : 0, is_long && is_leaf(event.category()), index);
  }
  std::sort(order.begin(), order.end());
  for (const auto& entry : order) apply(ties_.row(std::get<size_t>(entry)));
  ties_.clear();
}

[[gnu::always_inline]] inline bool Nester::feed(const int64_t* rows, size_t count, size_t width) {
  size_t event_width = width ? ties_.width() : Events::kHeadWords;
  bool order_ties = order_ties_;
  for (const int64_t *row = rows, *end = rows + count * event_width; row != end; row += event_width) {
    const Event& event = Events::head(row);
    if (static_cast<uint32_t>(event.name.id) >= traits_.name_count || event.category() >= traits_.category_count)
      throw std::out_of_range("an event's name or category is not in the vocabulary");
    if (order_ties) {
      if (!ties_.empty() && ties_.row(0)[0] != event.time) flush_ties();
      if (!ties_.empty() || row + event_width == end || row[event_width] == event.time) {
        if (ties_.size() == kMaxTies) throw LimitError(kMaxTies, "events at one timestamp");
        ties_.append(row + Events::kHeadWords) = event;
        continue;
      }
    }
    auto track = static_cast<uint32_t>(event.track);
    Stack* stack = track < tracks_.size() && event.time > early_until_ && event.time <= last_time_
                       ? tracks_[track].get()
                       : nullptr;
    auto is_usual = [&](Phase phase) {
      return stack && (event.code & (Event::kAsync | Event::kPhaseMask)) == Event::encode(phase, 0);
    };
    bool is_in_order;
    if (is_usual(Phase::kComplete) &&
        static_cast<uint64_t>(event.extent) <= static_cast<uint64_t>(last_time_ - event.time)) {
      is_in_order = apply(event, Phase::kComplete, width, *stack);
    } else if (is_usual(Phase::kBegin)) {
      is_in_order = apply(event, Phase::kBegin, width, *stack);
    } else if (is_usual(Phase::kEnd)) {
      is_in_order = apply(event, Phase::kEnd, width, *stack);
    } else {
      is_in_order = apply(row);
    }
    if (!is_in_order) return false;
  }
  return true;
}

// Another thread may use the paths, but not while the result lives.
std::unique_lock<std::mutex> Nester::begin(const Traits& traits) {
  traits_ = traits;
  return paths_ ? std::unique_lock(paths_->lock) : std::unique_lock<std::mutex>();
}

bool Nester::feed(const int64_t* rows, size_t count, const Traits& traits) {
  auto guard = begin(traits);
  return width_ ? feed(rows, count, width_) : feed(rows, count, 0);
}

void Nester::drain(Stack& stack) {
  emit_strays(stack, 0);
  for (; stack.entries.size(); pop(stack)) {
    Entry& entry = stack.entries.top();
    if (entry.open) {
      ++counts["unfinished_slices"];
      // Its children pass to its parent. They are taken as one interval, which ends where the last of them does.
      cover(stack.entries[entry.parent], entry.covered_until - entry.covered, entry.covered_until);
    } else {
      emit(entry, width_);
    }
  }
}

void Nester::finish(const Traits& traits) {
  auto guard = begin(traits);
  flush_ties();
  if (early_until_) judge_doubtful(true);
  for (const std::unique_ptr<Stack>& stack : tracks_)
    if (stack) drain(*stack);
  for (auto& entry : async_) drain(entry.second);
}

}  // namespace flatstat
