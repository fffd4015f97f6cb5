// A libFuzzer target for one native reader, with the nester and the sketches behind it. -DCHROME chooses JSON.
#include "aggregate.hpp"
#include "chrome/decoder.hpp"
#include "perfetto/decoder.hpp"

using namespace flatstat;

namespace {

#ifdef CHROME
using Decoder = ChromeDecoder;

// The whole events in the data. Spaces follow each comma, since damaged arguments are read with more care at the very
// end of the data.
std::vector<std::string> records_in(Text data) {
  std::vector<std::string> records;
  for (size_t at = 0; (at = data.find('{', at)) != Text::npos; ++at) {
    JsonCursor cursor(data.substr(at));
    if (!cursor.object([](auto&, auto&) {})) continue;
    records.push_back(std::string(data.data() + at, cursor.position()) + ',' + std::string(16, ' '));
    at = static_cast<size_t>(cursor.position() - data.data()) - 1;
  }
  return records;
}

std::unique_ptr<Decoder> new_decoder(bool with_arguments) {
  auto decoder = std::make_unique<Decoder>(lexicon(with_arguments));
  decoder->open_array();
  return decoder;
}
#else
using Decoder = PerfettoDecoder;

// The packets in the data, each in its frame.
std::vector<std::string> records_in(Text data) {
  std::vector<std::string> records;
  Counts counts;
  Framing(counts).split(data, true, [&](Text packet, bool) {
    records.push_back({'\n', static_cast<char>(packet.size() | 128), static_cast<char>(packet.size() >> 7)});
    records.back() += packet;
    return true;
  });
  return records;
}

std::unique_ptr<Decoder> new_decoder(bool with_arguments) {
  return std::make_unique<Decoder>(lexicon(with_arguments), std::vector<std::string>{"k"});
}
#endif

// A decoder goes by what it remembers only for a record that has more data behind it. So records that it gets all at
// once must give what they give one by one.
void compare_with_parsing(Text data, size_t choice) {
  std::unique_ptr<Decoder> remembering = new_decoder(choice & 1), parsing = new_decoder(choice & 1);
  if (choice & 2) remembering->sample_category = parsing->sample_category = lexicon(false).category;
  std::vector<std::string> records = records_in(data);
  std::string all;
  for (size_t times : {3, 1, 1, 2}) {
    for (const std::string& record : records) {
      for (size_t time = 0; time < times; ++time) {
        if (parsing->feed(record, false) < record.size()) return;
        all += record;
      }
    }
  }
  for (Text rest = all; !rest.empty();) {
    size_t used = remembering->feed(rest, false);
    if (!used) return;
    rest.remove_prefix(used);
  }
  auto words = [](Events& events) { return std::vector<int64_t>(events.row(0), events.row(events.size())); };
  assert(words(remembering->events) == words(parsing->events) && remembering->counts == parsing->counts);
}

void read(Text data, size_t choice) {
  size_t step = 1 + choice / 4 % 512;
#ifdef CHROME
  ChromeDecoder decoder(lexicon(choice & 1));
  if (choice & 1) decoder.sample_category = lexicon(false).category;
  in_chunks(data, step, [&](Text chunk, bool last, bool& again) {
    if (!decoder.in_array) decoder.open_array();
    size_t used = decoder.feed(chunk, last);
    again = !decoder.in_array && used < chunk.size();
    return used;
  });
  decoder.labels();
  aggregate(decoder.events, true, decoder.has_complete);
#else
  Framing::starts_trace(data);
  PerfettoDecoder decoder(lexicon(choice & 1), {"rocm_kernel_dispatch", "k"});
  if (choice & 1) decoder.sample_category = lexicon(false).category;
  bool streams = choice & 2;
  size_t resolved = 0;
  auto resolve = [&] {
    size_t size = decoder.events.size();
    if (resolved < size) decoder.resolve(decoder.events.row(resolved), size - resolved);
    resolved = size;
    decoder.tracks.take_labels();
  };
  in_chunks(data, step, [&](Text chunk, bool last, bool& again) {
    size_t used = decoder.feed(chunk, last);
    again = !decoder.compressed.empty();
    if (streams) resolve();
    return used;
  });
  decoder.finish();
  resolve();
  bool revised = decoder.revised();
  assert(streams || !revised);  // or the file would be read again for ever
  aggregate(decoder.events, !streams, false);
#endif
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    Text text(reinterpret_cast<const char*>(data), size);
    read(text, hash_text(text));
    compare_with_parsing(text, hash_text(text));
  } catch (const LimitError&) {
  }
  return 0;
}
