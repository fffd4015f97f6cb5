// A libFuzzer target for the XPlane decoder. Its input is one plane.
#include "aggregate.hpp"
#include "xplane/decoder.hpp"

using namespace flatstat;

namespace {

// The events of a plane, whose lines are offered in pieces that start at `step` bytes.
std::vector<int64_t> read(Text plane, size_t choice, size_t step) {
  auto marks = [](Text text) { return static_cast<int32_t>(hash_text(text) % XPlaneDecoder::kMarkSets); };
  XPlaneDecoder decoder(lexicon(choice & 1), TextCache(marks), TextCache(marks));
  decoder.open_plane(choice & 2);
  each_message(plane, message(4), [&](Text entry) { decoder.define_event(entry); });
  each_message(plane, message(5), [&](Text entry) { decoder.define_stat(entry); });
  XPlaneDecoder::Line line{0, 0, {}, {{"bytes", "7"}}};
  for (size_t set = 0; set < line.categories.size(); ++set) line.categories[set] = set % 8;
  each_message(plane, message(3), [&](Text whole) {
    const char* start = whole.data();  // of its first event
    for (Fields fields(whole); fields.more(); start = fields.position()) {
      Tag tag = fields.varint();
      if (tag == message(4)) break;
      fields.skip(tag);
    }
    ++line.track, line.start = find_field(whole, number(3)).int64();
    decoder.open_line(line);
    in_chunks(whole.substr(static_cast<size_t>(start - whole.data())), step, [&](Text chunk, bool last, bool& again) {
      again = false;
      return decoder.feed(chunk, last);
    });
  });
  aggregate(decoder.events, choice & 4, choice & 4);
  return {decoder.events.row(0), decoder.events.row(decoder.events.size())};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    Text plane(reinterpret_cast<const char*>(data), size);
    size_t choice = hash_text(plane);
    assert(read(plane, choice, 1 + choice / 8 % 64) == read(plane, choice, size + 1));
  } catch (const LimitError&) {
  }
  return 0;
}
