// The bindings of the XPlane and OTF2 decoders. They are one file, since nanobind's headers are slow to compile.
#include "bindings/decoders.hpp"
#include "otf2/decoder.hpp"
#include "xplane/decoder.hpp"

namespace flatstat::decoders {
namespace {

template <class Decoder>
nb::class_<Decoder> with_events(nb::module_& m, const char* name) {
  return nb::class_<Decoder>(m, name)
      .def("take", [](Decoder& self) { return take(self.events); })
      .def_prop_ro("waiting", [](const Decoder& self) { return self.events.size(); })
      .def("counts", [](const Decoder& self) { return dictionary(self.counts); });
}

void bind_xplane(nb::module_& m) {
  using X = XPlaneDecoder;
  with_events<X>(m, "XPlaneDecoder")
      .def("__init__",
           [](X* self, nb::handle vocabulary, const Keys& arguments, nb::handle marks) {
             new (self) X(lexicon(vocabulary, arguments), cache(marks, "of_event"), cache(marks, "of_stat"));
           })
      .def("open_plane", &X::open_plane)
      .def("define_event",
           [](X& self, const nb::bytes& entry) {
             self.define_event({entry.c_str(), entry.size()});
           })
      .def("define_stat",
           [](X& self, const nb::bytes& entry) {
             self.define_stat({entry.c_str(), entry.size()});
           })
      .def("open_line",
           [](X& self, int32_t track, int64_t start, const std::vector<uint32_t>& categories,
              std::vector<std::pair<std::string, std::string>> arguments) {
             require(categories.size() == X::kMarkSets);
             X::Line line{track, start, {}, std::move(arguments)};
             std::copy(categories.begin(), categories.end(), line.categories.begin());
             self.open_line(line);
           })
      .def(
          "feed", [](X& self, const Dense<uint8_t>& data, bool last) { return self.feed(text(data), last); },
          Unlocked())
      .def_ro("has_late_parent", &X::has_late_parent);
}

using RegionFields = std::tuple<int32_t, uint32_t, uint32_t, bool>;

Otf2Decoder::Region region_of(nb::handle given) {
  auto [name, tag, category, is_work] = nb::cast<RegionFields>(given);
  return {{name, tag}, category, is_work};
}

void bind_otf2(nb::module_& m) {
  using O = Otf2Decoder;
  with_events<O>(m, "Otf2Decoder")
      .def("__init__",
           [](O* self, nb::handle vocabulary, const Keys& arguments, nb::object given, uint64_t ticks_per_second,
              uint64_t first, std::vector<Otf2Clock::Offset> offsets) {
             O::Location location;
             location.region = [given](uint32_t sort, uint32_t id) {
               return region_of(given.attr("region")(sort, id));
             };
             location.text = [given](uint32_t sort, uint32_t id) {
               return nb::cast<std::string>(given.attr("text")(sort, id));
             };
             location.track = nb::cast<int32_t>(given.attr("track"));
             location.work_track = nb::cast<int32_t>(given.attr("work_track"));
             location.put = region_of(given.attr("put")), location.get = region_of(given.attr("get"));
             new (self) O(lexicon(vocabulary, arguments), location, {ticks_per_second, first, std::move(offsets)});
           })
      .def("feed", [](O& self, const Dense<uint8_t>& data) { return self.feed(text(data)); })
      .def("finish", &O::finish)
      .def_prop_ro("state",
                   [](const O& self) {
                     constexpr const char* kStates[] = {"in chunk", "chunk ended", "file ended", "broken"};
                     return kStates[static_cast<int>(self.state)];
                   })
      .def_ro("records", &O::records);
}

}  // namespace

void bind_xplane_and_otf2(nb::module_& m) { bind_xplane(m), bind_otf2(m); }

}  // namespace flatstat::decoders
