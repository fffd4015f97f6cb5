// The bindings of the decoders and the nester.
#include "bindings/decoders.hpp"
#include "chrome/decoder.hpp"
#include "core/members.hpp"
#include "core/nester.hpp"
#include "perfetto/decoder.hpp"

namespace flatstat {
namespace {

using namespace decoders;
using TraitArrays = std::tuple<Dense<int32_t>, Dense<int32_t>, Dense<int32_t>>;

nb::list tuples(const std::vector<TrackLabel>& labels) {
  nb::list result;
  for (const TrackLabel& t : labels)
    result.append(nb::make_tuple(decode(t.pid), decode(t.process), decode(t.tid), decode(t.thread), decode(t.name),
                                 t.part, t.scope));
  return result;
}

Traits traits(const TraitArrays& arrays) {
  const auto& [identities, names, categories] = arrays;
  return {identities.data(), names.data(), categories.data(), std::min(identities.size(), names.size()),
          categories.size()};
}

// The finished spans: a column for each member of `Span` by its name, and then the further columns.
nb::tuple take_spans(Nester& nester) {
  Records<Span>& spans = nester.spans;
  std::vector<Member> members;
  auto column_at = [&](size_t offset, auto value) {
    auto column = allocate<decltype(value)>(spans.size());
    members.push_back({offset, sizeof value, reinterpret_cast<char*>(column.data()), sizeof value});
    return column;
  };
  nb::dict fixed;
  Span span{};
  auto add = [&](const char* name, auto& member) {
    fixed[name] =
        column_at(static_cast<size_t>(reinterpret_cast<char*>(&member) - reinterpret_cast<char*>(&span)), member);
  };
  add("start", span.start), add("duration", span.duration), add("self", span.self), add("name", span.name);
  add("category", span.category), add("track", span.track), add("depth", span.depth), add("outermost", span.outermost);
  nb::list further;
  for (size_t word = spans.kHeadWords; word < spans.width(); ++word)
    further.append(column_at(word * sizeof(int64_t), int64_t{}));
  {
    nb::gil_scoped_release unlocked;
    split_records(spans.row(0), spans.width(), spans.size(), members);
    spans.clear();
  }
  return nb::make_tuple(fixed, further);
}

Owned<int64_t> complete_events(const Strided<int32_t>& names, const Strided<int32_t>& categories,
                               const Strided<int32_t>& tracks, const Strided<int64_t>& starts,
                               const Strided<int64_t>& durations, const std::vector<Strided<int64_t>>& arguments) {
  size_t size = starts.shape(0);
  auto [name, category, track] = std::tuple(column(names, size), column(categories, size), column(tracks, size));
  auto [start, duration] = std::pair(column(starts, size), column(durations, size));
  Events events(arguments.size());
  std::vector<int64_t> values(arguments.size());
  for (size_t at = 0; at < size; ++at) {
    for (size_t index = 0; index < arguments.size(); ++index) values[index] = column(arguments[index], size)[at];
    uint32_t code = Event::encode(Phase::kComplete, static_cast<uint32_t>(category[at]));
    events.append(values.data()) = {start[at], duration[at], {name[at], 0}, track[at], code};
  }
  return take(events);
}

void fill_categories(const Matrix& events, const Dense<int32_t>& by_track) {
  for (size_t at = 0; at < events.shape(0); ++at) {
    Event& event = Events::head(&events(at, 0));
    require(static_cast<size_t>(event.track) < by_track.size());
    if (!event.category() && event.phase() != Phase::kEnd)
      event.code = Event::encode(event.phase(), static_cast<uint32_t>(by_track(event.track)), event.async());
  }
}

Owned<int64_t> samples_among(const Matrix& events) {
  struct Sample {
    int64_t index, name, category, track, time, value;
  };
  Records<Sample> samples(0);
  for (size_t at = 0; at < events.shape(0); ++at) {
    const Event& event = Events::head(&events(at, 0));
    if (event.phase() != Phase::kSample) continue;
    samples.append(events.data()) = {
        static_cast<int64_t>(at), event.name.id, event.category(), event.track, event.time, event.extent};
  }
  return take(samples);
}

template <class Decoder>
nb::class_<Decoder> bind_decoder(nb::module_& m, const char* name) {
  return nb::class_<Decoder>(m, name)
      .def(
          "feed", [](Decoder& self, const Dense<uint8_t>& data, bool last) { return self.feed(text(data), last); },
          Unlocked())
      .def("read_samples", [](Decoder& self, nb::object category) { self.sample_category = cache(category); })
      .def("take", [](Decoder& self) { return take(self.events); })
      .def_prop_ro("waiting", [](const Decoder& self) { return self.events.size(); })
      .def("counts", [](const Decoder& self) { return dictionary(self.counts); });
}

}  // namespace

void bind_readers(nb::module_& m) {
  using P = PerfettoDecoder;
  bind_decoder<P>(m, "PerfettoDecoder")
      .def("__init__",
           [](P* self, nb::handle vocabulary, const Keys& arguments, std::vector<std::string> paired,
              std::vector<std::string> adjacent) {
             new (self) P(lexicon(vocabulary, arguments), std::move(paired), std::move(adjacent));
           })
      .def("compressed", [](const P& self) { return nb::bytes(self.compressed.data(), self.compressed.size()); })
      .def("finish", &P::finish, Unlocked())
      .def(
          "resolve",
          [](P& self, const Matrix& events) {
            require(events.shape(1) == self.events.width());
            self.resolve(events.data(), events.shape(0));
          },
          Unlocked())
      .def("revised", &P::revised, Unlocked())
      .def("parts", [](const P& self) { return self.tracks.parts(); })
      .def("labels", [](P& self) { return tuples(self.tracks.take_labels()); });

  m.def("looks_like_perfetto", [](const nb::bytes& head) {
    return Framing::starts_trace({head.c_str(), head.size()});
  });

  using C = ChromeDecoder;
  bind_decoder<C>(m, "ChromeDecoder")
      .def("__init__",
           [](C* self, nb::handle vocabulary, const Keys& arguments) { new (self) C(lexicon(vocabulary, arguments)); })
      .def("open_array", &C::open_array)
      .def(
          "adopt",
          [](C& self, C& other) {
            require(&self != &other && self.can_adopt(other));
            self.adopt(other);
          },
          Unlocked())
      .def("labels", [](const C& self) { return tuples(self.labels()); })
      .def_ro("in_array", &C::in_array)
      .def_ro("damage_at", &C::damage_at)
      .def_ro("has_complete", &C::has_complete);

  m.def("complete_events", &complete_events).def("fill_categories", &fill_categories, Unlocked());
  m.def("samples_among", &samples_among);
  m.attr("LEAF") = Traits::kLeaf, m.attr("OVERLAY") = Traits::kOverlay, m.attr("FRAME") = Traits::kFrame;
  nb::class_<Nester>(m, "Nester")
      .def(nb::init<size_t, std::vector<Nester::Enclosing>, Groups*, bool>(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::keep_alive<1, 4>())
      .def(
          "feed",
          [](Nester& self, const Matrix& events, const TraitArrays& arrays) {
            require(events.shape(1) == self.event_width());
            return self.feed(events.data(), events.shape(0), traits(arrays));
          },
          Unlocked())
      .def("finish", [](Nester& self, const TraitArrays& arrays) { self.finish(traits(arrays)); })
      .def_rw("path_depth", &Nester::path_depth)
      .def("take", &take_spans)
      .def("counts", [](const Nester& self) { return dictionary(self.counts); });
}

}  // namespace flatstat
