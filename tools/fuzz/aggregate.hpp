// What the fuzz targets share: a small vocabulary, and the nester and the sketches that follow each decoder.
#pragma once

#include <cassert>

#include "core/lexicon.hpp"
#include "core/nester.hpp"
#include "core/order.hpp"
#include "stats/moments.hpp"
#include "stats/sketch.hpp"

namespace flatstat {

const int32_t kIdentities[] = {0, 1, 2, 1, 4, 5, 6, 7}, kNames[] = {0, 0, 512, 0, 0, 0, 0, 0};
const int32_t kCategoryTraits[] = {256, Traits::kLeaf, 0, Traits::kOverlay, Traits::kFrame, 256, 256, 256};
const Traits kTraits{kIdentities, kNames, kCategoryTraits, 8, 8};

inline Lexicon lexicon(bool with_arguments) {
  auto id = [](Text text) { return static_cast<int32_t>(hash_text(text) % 8); };
  Lexicon result{TextCache(id), TextCache(id), TextCache(id), {}};
  if (with_arguments)
    result.wanted = {
        {Form::kText, {"grid_size", "grid", "a.b"}}, {Form::kNumber, {"bytes"}}, {Form::kWhole, {"corr_id"}}};
  return result;
}

// Offers `data` in growing chunks as Python does, each in memory of its own so that any overrun shows.
template <class Feed>
void in_chunks(Text data, size_t step, Feed feed) {
  for (size_t at = 0, end = 0; end < data.size(); step *= 2) {
    end = std::min(data.size(), end + step);
    for (bool again = true; again;) {
      std::vector<char> chunk(data.begin() + at, data.begin() + end);
      size_t used = feed(Text(chunk.data(), chunk.size()), end == data.size(), again);
      assert(used <= chunk.size());
      at += used;
    }
  }
}

inline void aggregate(Events& events, bool sorted, bool order_ties) {
  size_t size = events.size(), width = events.width();
  std::vector<uint64_t> order(size), spare(size);
  std::iota(order.begin(), order.end(), 0);
  if (sorted && size) stable_order({events.row(0), static_cast<ptrdiff_t>(width)}, size, order.data(), spare.data());
  Groups paths(2);
  size_t arguments = width - Events::kHeadWords;
  Nester nester(arguments, {{256, Nester::kName}, {512, static_cast<int32_t>(arguments) - 1}}, &paths, order_ties);
  for (uint64_t index : order) {
    if (nester.feed(events.row(index), 1, kTraits)) continue;
    assert(!sorted);
    return;
  }
  nester.finish(kTraits);
  Sketches sketches(8);
  RowMoments<int64_t> moments;
  for (size_t index = 0; index < nester.spans.size(); ++index) {
    const Span& span = nester.spans.head(nester.spans.row(index));
    assert(0 <= span.self && span.self <= span.duration && span.depth <= int{kMaxDepth});
    moments.add(span.duration, span.self, span.outermost);
    sketches.add<int64_t>({&span.name, 1}, {&span.duration, 1}, 1);
  }
}

}  // namespace flatstat
