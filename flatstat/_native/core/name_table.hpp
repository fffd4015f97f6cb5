// The names that a vocabulary has admitted. It stays bounded by lowering a cutoff, and numbers most names by itself,
// so that a trace with a name for each call costs no Python for each call. Any thread may use it.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "core/priority.hpp"

namespace flatstat {

class NameTable {
 public:
  // What has happened since Python last asked.
  struct News {
    std::vector<std::optional<std::string>> names;  // of the next ids; none stands for [other]
    std::vector<int32_t> lost;                      // earlier ids that now stand for [other]
  };

  // At least `limit` names stay. A name is plain unless it holds one of `words`, in any letter case. Without words,
  // none is.
  NameTable(size_t limit, std::vector<std::string> words) : limit_(limit), words_(std::move(words)) {
    for (const std::string& word : words_) begins_word_[folded(word[0])] = true;
  }

  size_t ids() const { return ids_; }

  // The id of a plain name, or of [other] if it is past the cutoff. Python must describe any other name.
  std::optional<int32_t> plain_id(Text name) {
    if (!is_plain(name)) return {};
    std::lock_guard guard(lock_);
    Entry* entry = entry_of(name);
    int32_t& id = entry ? entry->id : other_;
    if (id < 0) id = static_cast<int32_t>(ids_++), news_.names.emplace_back(entry ? std::optional(name) : std::nullopt);
    return id;
  }

  // Whether a name that Python describes may have a row.
  bool admit(Text name) {
    std::lock_guard guard(lock_);
    Entry* entry = entry_of(name);
    if (entry) entry->is_described = true;
    return entry;
  }

  // Leaves the `more` ids after those of the news to the caller.
  News take_news(size_t more) {
    std::lock_guard guard(lock_);
    ids_ += more;
    return std::exchange(news_, {});
  }

  // The names that `admit` has admitted, and that have since fallen past the cutoff.
  std::vector<std::string> take_dropped() {
    std::lock_guard guard(lock_);
    return std::exchange(dropped_, {});
  }

  std::optional<Priority> cutoff() const {
    std::lock_guard guard(lock_);
    return cutoff_;
  }

  void lower_cutoff(Priority cutoff) {
    std::lock_guard guard(lock_);
    cutoff_ = std::min(cutoff, cutoff_.value_or(cutoff));
  }

 private:
  struct Entry {
    Priority priority;
    size_t offset, size;  // in `texts_`
    uint32_t hash;
    int32_t id = -1;
    bool is_described = false;
  };

  struct Slot {
    uint32_t hash = 0, place = 0;  // in `admitted_`, from 1
  };

  static uint8_t folded(char c) { return static_cast<uint8_t>(c | 32); }

  // Python sees a name that is not UTF-8 with escapes, and an empty one as [No name].
  bool is_plain(Text name) const {
    auto is_alike = [](char own, char wanted) { return folded(own) == folded(wanted); };
    for (size_t at = 0; at < name.size(); ++at) {
      if (name[at] & 128) return false;
      if (!begins_word_[folded(name[at])]) continue;
      for (const std::string& word : words_)
        if (word.size() <= name.size() - at && std::equal(word.begin(), word.end(), name.begin() + at, is_alike))
          return false;
    }
    return !words_.empty() && !name.empty();
  }

  Text text_of(const Entry& entry) const { return {texts_.data() + entry.offset, entry.size}; }

  // The first slot for this hash that is free or passes the test.
  template <class Test>
  Slot& find(uint32_t hash, Test test) {
    for (size_t at = hash;; ++at)
      if (Slot& slot = slots_[at & (slots_.size() - 1)]; !slot.place || (slot.hash == hash && test(slot))) return slot;
  }

  Entry* entry_of(Text name) {
    if (admitted_.size() > limit_ * 3 / 2) make_room();
    if (cutoff_ && is_past(name, *cutoff_)) return nullptr;
    if (2 * admitted_.size() >= slots_.size()) index(2 * slots_.size());
    auto hash = static_cast<uint32_t>(hash_text(name));
    Slot& slot = find(hash, [&](Slot each) { return text_of(admitted_[each.place - 1]) == name; });
    if (!slot.place) {
      admitted_.push_back({priority(name), texts_.size(), name.size(), hash});
      texts_.append(name);
      slot = {hash, static_cast<uint32_t>(admitted_.size())};
    }
    return &admitted_[slot.place - 1];
  }

  void index(size_t slots) {
    slots_.assign(slots, {});
    uint32_t place = 0;
    for (const Entry& entry : admitted_) find(entry.hash, [](Slot) { return false; }) = {entry.hash, ++place};
  }

  void make_room() {
    std::vector<Priority> all;
    all.reserve(admitted_.size());
    for (const Entry& entry : admitted_) all.push_back(entry.priority);
    Priority cutoff = cutoff_for(all, limit_);
    cutoff_ = std::min(cutoff, cutoff_.value_or(cutoff));
    auto first_new = static_cast<int32_t>(ids_ - news_.names.size());
    size_t kept = 0, bytes = 0;
    for (Entry entry : admitted_) {
      if (entry.priority < *cutoff_ || !entry.size) {
        std::memmove(&texts_[bytes], &texts_[entry.offset], entry.size);
        entry.offset = bytes, bytes += entry.size;
        admitted_[kept++] = entry;
        continue;
      }
      if (entry.is_described) dropped_.emplace_back(text_of(entry));
      if (entry.id >= first_new) news_.names[static_cast<size_t>(entry.id - first_new)].reset();
      if (entry.id >= 0 && entry.id < first_new) news_.lost.push_back(entry.id);
    }
    admitted_.resize(kept), texts_.resize(bytes);
    index(slots_.size());
  }

  const size_t limit_;
  const std::vector<std::string> words_;
  mutable std::mutex lock_;
  std::array<bool, 256> begins_word_{};
  std::vector<Entry> admitted_;
  std::string texts_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);  // a hash table of `admitted_`
  std::optional<Priority> cutoff_;
  std::atomic<size_t> ids_ = 0;
  int32_t other_ = -1;
  News news_;
  std::vector<std::string> dropped_;
};

}  // namespace flatstat
