// A libFuzzer target for the OTF2 decoder. Its input is one chunk of events, without the header.
#include "aggregate.hpp"
#include "otf2/decoder.hpp"

using namespace flatstat;

namespace {

void read(Text chunk, uint64_t choice) {
  Otf2Decoder::Location location;
  location.region = [](uint32_t, uint32_t id) {
    return Otf2Decoder::Region{{static_cast<int32_t>(id % 8), id % 11}, id % 8, id % 8 == 1};
  };
  location.text = [](uint32_t, uint32_t id) { return id % 2 ? "bytes" : "grid"; };
  location.work_track = 1;
  if (choice & 2) location.put = {{1, 20}, 1, true}, location.get = {{2, 21}, 1, true};
  auto any = [&] { return choice = mix(choice, 1), choice >> choice % 64; };  // of any size
  bool with_arguments = choice & 1, sorted = choice & 4, is_plain = choice & 8;
  std::vector<Otf2Clock::Offset> offsets(choice / 16 % 4);
  for (auto& offset : offsets) offset = {any(), static_cast<int64_t>(any() - any())};
  Otf2Clock clock = is_plain ? Otf2Clock(1'000'000'000, 0, {}) : Otf2Clock{any(), any(), offsets};
  Otf2Decoder decoder(lexicon(with_arguments), location, clock);
  assert(decoder.feed(chunk) <= chunk.size());
  assert(decoder.state != Otf2Decoder::State::kInChunk || decoder.events.size() >= Otf2Decoder::kBlock);
  decoder.finish();
  aggregate(decoder.events, sorted, false);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    Text chunk(reinterpret_cast<const char*>(data), size);
    read(chunk, hash_text(chunk));
  } catch (const LimitError&) {
  }
  return 0;
}
