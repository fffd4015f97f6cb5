// The spans of one track that may yet enclose others.
#pragma once

#include <memory>

#include "core/base.hpp"

namespace flatstat {

struct Span {
  int64_t start, duration, self;
  int32_t name, category, track;
  int16_t depth;
  bool outermost;  // no enclosing span has the same name and category
  bool padding;
};
static_assert(sizeof(Span) == 40);

struct Entry {
  Span span;              // without its duration and self time
  int64_t covered;        // by the union of the spans that started later
  int64_t end;            // kNever while it is open
  int64_t covered_until;  // the latest end of a child
  int64_t deadline;       // the earliest end of this entry and those beneath it
  uint64_t lineage;       // a Bloom filter of its own identity and its ancestors'
  uint32_t tag;
  int32_t identity, traits;
  int32_t parent;  // its index, or -1
  bool open;
  bool crosses;      // it or an ancestor outlasts a span that is beneath it on the stack
  bool has_own_end;  // an end event closed it
  bool has_stray;    // it was open around a stray that was cut
  bool is_removed;   // by `remove_over`
  bool is_stray;     // it was cut at the end of such a parent, but has a name by which its own end may yet come

  int64_t* columns() { return reinterpret_cast<int64_t*>(this + 1); }
  const int64_t* columns() const { return reinterpret_cast<const int64_t*>(this + 1); }
};

// A stack of entries, each followed by `width` columns. Beneath them, at the index -1, lies a root that never ends
// and has no traits or values, so that an empty stack and a span without a parent need no special care.
class Entries {
 public:
  explicit Entries(size_t width) : stride_(static_cast<ptrdiff_t>(sizeof(Entry) + width * sizeof(int64_t))) {
    grow();
    Entry& root = top() = {};
    root.span.depth = -1, root.end = root.deadline = kNever, root.covered_until = kMissing;
    std::fill_n(root.columns(), width, kMissing);
  }

  int32_t size() const { return size_; }
  Entry& operator[](int32_t index) const { return *reinterpret_cast<Entry*>(first_ + index * stride_); }
  Entry& top() const { return *reinterpret_cast<Entry*>(top_); }

  // Makes sure of the place above the top, and returns it. References to entries may then be void.
  [[gnu::always_inline]] Entry& next() {
    if (size_ == capacity_) grow();
    return *reinterpret_cast<Entry*>(top_ + stride_);
  }

  void push() { ++size_, top_ += stride_; }  // what `next` returned
  void pop() { --size_, top_ -= stride_; }
  void shorten(int32_t size) { size_ = size, top_ = first_ + (size - 1) * stride_; }
  void move(int32_t from, int32_t to) { std::memcpy(&(*this)[to], &(*this)[from], static_cast<size_t>(stride_)); }

 private:
  [[gnu::noinline]] void grow() {
    capacity_ = 2 * capacity_ + 1;
    std::unique_ptr<char[]> larger(new char[static_cast<size_t>((capacity_ + 1) * stride_)]);
    if (memory_) std::copy_n(memory_.get(), (size_ + 1) * stride_, larger.get());
    memory_ = std::move(larger), first_ = memory_.get() + stride_;
    shorten(size_);
  }

  char *top_ = nullptr, *first_ = nullptr;
  ptrdiff_t stride_;
  int32_t size_ = 0, capacity_ = 0;
  std::unique_ptr<char[]> memory_;
};

}  // namespace flatstat
