// Reads most packets without parsing them, by remembering the layouts of earlier ones.
//
// A writer's packets have few layouts: the same fields at the same offsets, with other values. Parsing a packet with
// a `LayoutLearner` notes which bits decided the parser's branches, and where each value was read and stored. A packet
// that agrees in those bits would take the same branches, so its values are copied straight from their offsets.
//
// Most packets even *repeat* an earlier one: they differ only in what the parser skips or reads with `read_varying`.
// All that was concluded from the earlier packet's other values then holds for them too.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "core/block.hpp"
#include "perfetto/wire.hpp"

namespace flatstat {

// The bits that a packet must have, wherever a mask is set.
class Pattern {
 public:
  static constexpr size_t kBlocks = 3, kStride = kBlocks * sizeof(Block);  // it reads a multiple of so many bytes

  void set_masks(const uint8_t* masks, size_t size) {
    stretches_.resize((size + kStride - 1) / kStride);
    for (size_t at = 0; at < stretches_.size(); ++at) std::memcpy(stretches_[at].masks, masks + at * kStride, kStride);
  }

  void set_bits(const char* packet) {
    for (Stretch& stretch : stretches_)
      for (size_t at = 0; at < kBlocks; ++at, packet += sizeof(Block))
        stretch.bits[at] = load_block(packet) & stretch.masks[at];
  }

  [[gnu::always_inline]] bool matches(const char* packet) const {
    Block difference = {};
    const Stretch* stretch = stretches_.data();
    do {
      for (size_t at = 0; at < kBlocks; ++at, packet += sizeof(Block))
        difference |= (load_block(packet) & stretch->masks[at]) ^ stretch->bits[at];
    } while (++stretch != stretches_.data() + stretches_.size());
    return bits_of(difference == 0) == 0xFFFF;
  }

 private:
  struct Stretch {
    Block masks[kBlocks], bits[kBlocks];
  };
  std::vector<Stretch> stretches_;
};

// Where a varint lies in the packets of one layout. The default one is absent, and reads as 0.
struct NumberField {
  uint64_t mask = 0, high_mask = 0;  // of its first eight bytes, and of any others
  size_t at = 0;

  [[gnu::always_inline]] uint64_t in(const char* packet) const {
    uint64_t value = join_groups(load_word(packet + at) & mask);
    return high_mask ? value | join_groups(load_word(packet + at + 8) & high_mask) << 56 : value;
  }
};

struct Layout {
  static constexpr size_t kMaxSize = 1024;
  static constexpr size_t kSlack = Pattern::kStride;  // so many bytes are read behind a packet

  Pattern fitting, repeating;
  std::vector<std::pair<uint64_t*, NumberField>> numbers;
  std::vector<std::pair<Text*, size_t>> texts;  // with their offsets

  // Writes the values of a packet that fits to the variables that the parser filled when the layout was learned.
  [[gnu::always_inline]] void fetch(const char* packet) const {
    for (const auto& [target, field] : numbers) *target = field.in(packet);
    for (const auto& [target, at] : texts) *target = {packet + at, target->size()};
  }

  NumberField field_of(const uint64_t& variable) const {
    for (const auto& [target, field] : numbers)
      if (target == &variable) return field;
    return {};
  }
};

// Stands in for `Fields` in a parser, which may branch on what `varint` returns but not on what it reads otherwise.
class LayoutLearner {
 public:
  // For each byte of the packet, the bits that another must share to fit its layout, and to repeat it.
  struct Masks {
    uint8_t fitting[Layout::kMaxSize + Layout::kSlack] = {}, repeating[Layout::kMaxSize + Layout::kSlack] = {};
  };

  LayoutLearner(Text packet, Layout& layout, Masks& masks) : LayoutLearner(packet, packet, layout, masks) {
    layout.numbers.clear(), layout.texts.clear();
  }

  LayoutLearner inside(Text message) const { return {message, packet_, layout_, masks_}; }
  bool more() const { return fields_.more(); }
  bool damaged() const { return fields_.damaged(); }

  uint64_t varint() { return masked_varint(kAll, kAll); }

  void read(uint64_t& target) { read_number(target, kAll); }
  void read_varying(uint64_t& target) { read_number(target, kLength); }

  void read(Text& target) {
    read_varying(target);
    std::fill_n(masks_.repeating + layout_.texts.back().second, target.size(), kAll);
  }

  void read_varying(Text& target) {
    target = fields_.take(varint());
    layout_.texts.push_back({&target, static_cast<size_t>(target.data() - packet_.data())});
  }

  void skip(Tag tag) {
    if (field_number(tag) && wire_type(tag) == kVarint) return void(masked_varint(kLength, kLength));
    if (field_number(tag) && wire_type(tag) == kDelimited) return void(fields_.take(varint()));
    fields_.skip(tag);
  }

  // Makes the layout usable. It is called only if the packet was parsed without damage.
  void complete() {
    layout_.fitting.set_masks(masks_.fitting, packet_.size());
    layout_.repeating.set_masks(masks_.repeating, packet_.size());
    layout_.fitting.set_bits(packet_.data());
  }

 private:
  static constexpr uint8_t kAll = 0xFF, kLength = 0x80;  // the top bits of a varint's bytes tell its length

  LayoutLearner(Text message, Text packet, Layout& layout, Masks& masks)
      : fields_(message), packet_(packet), layout_(layout), masks_(masks) {}

  size_t offset() const { return static_cast<size_t>(fields_.position() - packet_.data()); }

  uint64_t masked_varint(uint8_t fitting, uint8_t repeating) {
    size_t first = offset();
    uint64_t value = fields_.varint();
    std::fill(masks_.fitting + first, masks_.fitting + offset(), fitting);
    std::fill(masks_.repeating + first, masks_.repeating + offset(), repeating);
    return value;
  }

  void read_number(uint64_t& target, uint8_t repeating) {
    size_t first = offset();
    target = masked_varint(kLength, repeating);
    if (damaged()) return;
    auto& numbers = layout_.numbers;
    auto is_same = [&](const auto& number) { return number.first == &target; };
    numbers.erase(std::remove_if(numbers.begin(), numbers.end(), is_same), numbers.end());  // the last value wins
    auto mask = [](size_t size) { return size ? uint64_t{0x7F7F7F7F7F7F7F7F} >> 8 * (8 - size) : 0; };
    size_t size = offset() - first, low = std::min<size_t>(size, 8);
    numbers.push_back({&target, {mask(low), mask(size - low), first}});
  }

  Fields fields_;
  Text packet_;
  Layout& layout_;
  Masks& masks_;
};

// `Parsed::parse(wire)` fills a new `Parsed` from `Fields` or a `LayoutLearner`, and returns false on damage.
// A `Conclusion` is what the caller keeps for the packets that repeat one.
// A packet must have from 1 to `Layout::kMaxSize` bytes, and `Layout::kSlack` behind it.
template <class Parsed, class Conclusion>
class LayoutCache {
 public:
  struct Entry {
    uint64_t era = 0;  // in which `conclusion` was drawn
    Conclusion conclusion;
    Layout layout;
    Parsed parsed;
  };

  // What was concluded from a packet that this one repeats, if anything.
  [[gnu::always_inline]] const Conclusion* recall(Text bytes) const {
    for (const std::unique_ptr<Entry>& entry : by_size_[bytes.size()]) {
      if (!entry) break;
      if (entry->era == era_ && entry->layout.repeating.matches(bytes.data())) return &entry->conclusion;
    }
    return nullptr;
  }

  // The entry of the packet's layout, with its values in `parsed`. Null if the layout is not known.
  Entry* parse(Text bytes) {
    for (const std::unique_ptr<Entry>& entry : by_size_[bytes.size()]) {
      if (!entry) break;
      if (!entry->layout.fitting.matches(bytes.data())) continue;
      entry->layout.fetch(bytes.data());
      return entry.get();
    }
    return ++misses_ % kMissesPerLayout ? nullptr : learn(bytes);
  }

  // For the packets that repeat this one, until `forget_conclusions` or the next call for its layout.
  void conclude(Entry& entry, Text bytes, const Conclusion& conclusion) {
    entry.layout.repeating.set_bits(bytes.data());
    entry.conclusion = conclusion, entry.era = era_;
  }

  void forget_conclusions() { ++era_; }

 private:
  static constexpr size_t kLayoutsPerSize = 4;
  static constexpr size_t kMissesPerLayout = 17;  // learning is slow, and wasted on packets that never repeat

  // The newest layout comes first, and the oldest is given up.
  [[gnu::noinline]] Entry* learn(Text bytes) {
    if (!spare_) spare_ = std::make_unique<Entry>();
    LayoutLearner::Masks masks;
    LayoutLearner wire(bytes, spare_->layout, masks);
    if (!(spare_->parsed = {}).parse(wire)) return nullptr;
    wire.complete();
    spare_->era = 0;
    for (std::unique_ptr<Entry>& entry : by_size_[bytes.size()]) std::swap(entry, spare_);
    return by_size_[bytes.size()][0].get();
  }

  std::vector<std::array<std::unique_ptr<Entry>, kLayoutsPerSize>> by_size_{Layout::kMaxSize + 1};
  std::unique_ptr<Entry> spare_;
  uint64_t era_ = 1;
  size_t misses_ = 0;
};

}  // namespace flatstat
