// The bindings of groups, moments, the slowest calls and sketches.
#include "bindings/bindings.hpp"
#include "stats/groups.hpp"
#include "stats/moments.hpp"
#include "stats/sketch.hpp"
#include "stats/slowest.hpp"

namespace flatstat {
namespace {

nb::tuple look_up(Groups& groups, const std::vector<AnyColumn>& columns) {
  require(!columns.empty() && columns.size() == groups.width());
  size_t size = columns[0].shape(0), width = groups.width(), known = 0, total = 0;
  for (const auto& array : columns)
    require(array.shape(0) == size && (array.dtype() == nb::dtype<int32_t>() || array.dtype() == nb::dtype<int64_t>()));
  Owned<int32_t> ids = allocate<int32_t>(size);
  auto is_id = [](const auto& array) { return array.itemsize() == sizeof(int32_t); };
  auto of_ids = [](const auto& array) {
    return Column<int32_t>{static_cast<const int32_t*>(array.data()), array.stride(0)};
  };
  auto look_up_all = [&] {
    if (width == 2 && is_id(columns[0]) && is_id(columns[1]))
      return groups.look_up_pairs(of_ids(columns[0]), of_ids(columns[1]), size, ids.data());
    constexpr size_t kBlock = 256;
    std::vector<int64_t> keys(kBlock * width);
    for (size_t first = 0; first < size; first += kBlock) {
      size_t count = std::min(kBlock, size - first);
      for (size_t index = 0; index < width; ++index) {
        auto gather = [&](auto column) {
          for (size_t at = 0; at < count; ++at) keys[at * width + index] = column[first + at];
        };
        const auto& array = columns[index];
        is_id(array) ? gather(of_ids(array))
                     : gather(Column<int64_t>{static_cast<const int64_t*>(array.data()), array.stride(0)});
      }
      groups.look_up(keys.data(), count, ids.data() + first);
    }
  };
  {
    nb::gil_scoped_release unlocked;
    std::lock_guard guard(groups.lock);
    known = groups.size(), look_up_all(), total = groups.size();
  }
  Owned<int64_t> firsts = allocate<int64_t>(total - known);
  for (size_t at = 0, next = known; next < total; ++at)
    if (static_cast<size_t>(ids.data()[at]) == next) firsts.data()[next++ - known] = static_cast<int64_t>(at);
  return nb::make_tuple(ids, firsts);
}

nb::object python_number(long double sum) { return nb::float_(static_cast<double>(sum)); }

nb::object python_number(__int128 sum) {
  nb::object low = nb::int_(static_cast<uint64_t>(sum));
  return sum >> 64 ? (nb::int_(static_cast<int64_t>(sum >> 64)) << nb::int_(64)) + low : low;
}

template <class Value>
void bind_moments(nb::module_& m, const char* name) {
  using M = Moments<Value>;
  nb::class_<M>(m, name)
      .def(nb::init<>())
      .def(
          "add",
          [](M& self, const Strided<int32_t>& rows, const Strided<Value>& values, const Strided<int64_t>& self_times,
             const Strided<bool>& outermost) {
            size_t size = rows.shape(0);
            auto [row, value, self_time, is_outermost] =
                std::tuple(column(rows, size), column(values, size), column(self_times, size), column(outermost, size));
            self.add(row, value, self_time, is_outermost, size);
          },
          Unlocked())
      .def("rows", [](const M& self) {
        nb::list result;
        for (const auto& row : self.rows)
          result.append(nb::make_tuple(row.count, python_number(row.total), python_number(row.self),
                                       python_number(row.outer), row.low, row.high, row.squares()));
        return result;
      });
}

template <class Value>
void bind_slowest(nb::module_& m, const char* name) {
  using S = Slowest<Value>;
  nb::class_<S>(m, name)
      .def(nb::init<size_t>())
      .def(
          "add",
          [](S& self, const Strided<int32_t>& rows, const Strided<Value>& values, const Strided<int64_t>& starts,
             const Strided<int32_t>& tracks) {
            size_t size = rows.shape(0);
            self.add(column(rows, size), column(values, size), column(starts, size), column(tracks, size), size);
          },
          Unlocked())
      .def("calls", [](const S& self) {
        size_t size = 0, at = 0;
        for (const auto& calls : self.rows) size += calls.size();
        auto [rows, values, starts, tracks] = std::tuple(allocate<int32_t>(size), allocate<Value>(size),
                                                         allocate<int64_t>(size), allocate<int32_t>(size));
        for (size_t row = 0; row < self.rows.size(); ++row) {
          for (const auto& call : self.rows[row]) {
            rows.data()[at] = static_cast<int32_t>(row), values.data()[at] = call.value;
            starts.data()[at] = call.start, tracks.data()[at++] = call.track;
          }
        }
        return nb::make_tuple(rows, values, starts, tracks);
      });
}

template <class Value>
void add_values(Sketches& self, const Strided<int32_t>& rows, const Strided<Value>& values) {
  self.add(column(rows, rows.shape(0)), column(values, rows.shape(0)), rows.shape(0));
}

void merge(Sketches& self, const Dense<int32_t>& rows, const Dense<int64_t>& shifts, const Dense<int64_t>& offsets,
           const Dense<int64_t>& keys, const Dense<int64_t>& counts) {
  require(shifts.size() == rows.size() && offsets.size() == rows.size() + 1 && keys.size() == counts.size());
  for (size_t at = 0; at < rows.size(); ++at) {
    auto first = static_cast<size_t>(offsets(at)), last = static_cast<size_t>(offsets(at + 1));
    require(first <= last && last <= keys.size());
    if (rows(at) >= 0)
      self.merge(rows(at), static_cast<int>(shifts(at)), keys.data() + first, counts.data() + first, last - first);
  }
}

nb::tuple drain(Sketches& self, size_t rows) {
  self.rows.resize(rows);
  Owned<int64_t> shifts = allocate<int64_t>(rows), offsets = allocate<int64_t>(rows + 1);
  int64_t* offset = offsets.data();
  size_t most = 0, unreturned = 0;
  for (const Sketch& sketch : self.rows) most += sketch.size(self.shop.limit);
  Owned<int64_t> keys = allocate<int64_t>(most), counts = allocate<int64_t>(most);
  offset[0] = 0;
  for (size_t at = 0; at < rows; ++at) {
    Sketch& sketch = self.rows[at];
    unreturned += sketch.bytes();
    size_t size = sketch.drain(keys.data() + offset[at], counts.data() + offset[at], self.shop);
    shifts.data()[at] = sketch.shift();
    offset[at + 1] = offset[at] + static_cast<int64_t>(size);
    if (unreturned > 32 << 20) return_freed_memory(), unreturned = 0;  // or the buckets would take their memory twice
  }
  self.rows = std::vector<Sketch>();
  nb::slice filled(offset[rows]);
  return nb::make_tuple(shifts, offsets, nb::cast(keys)[filled], nb::cast(counts)[filled]);
}

// For each value, which of its row's intervals holds it, or -1. A row's intervals are disjoint and ascending.
template <class Value>
Owned<int32_t> locate(const Strided<int32_t>& rows, const Strided<Value>& values, const Dense<int64_t>& firsts,
                      const Dense<int64_t>& lasts, const Dense<double>& lows, const Dense<double>& highs) {
  size_t size = rows.shape(0);
  require(firsts.size() == lasts.size() && lows.size() == highs.size());
  auto [row, value] = std::pair(column(rows, size), column(values, size));
  Owned<int32_t> result = allocate<int32_t>(size);
  int32_t* out = result.data();
  nb::gil_scoped_release unlocked;
  for (size_t at = 0; at < size; ++at) {
    out[at] = -1;
    if (row[at] < 0) continue;
    require(static_cast<size_t>(row[at]) < firsts.size() && static_cast<size_t>(lasts(row[at])) <= lows.size());
    auto wanted = static_cast<double>(value[at]);
    auto first = static_cast<size_t>(firsts(row[at])), last = static_cast<size_t>(lasts(row[at])), found = first;
    for (size_t interval = first; interval < last; ++interval) found += highs(interval) < wanted;
    if (found < last && lows(found) <= wanted) out[at] = static_cast<int32_t>(found);
  }
  return result;
}

// Combines each value into the state of its group, in order, and gives the state as it was before.
template <bool kGreatest>
Owned<int64_t> running(const Strided<int32_t>& groups, const Strided<int64_t>& values,
                       const nb::ndarray<int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>& states) {
  size_t size = groups.shape(0);
  auto [group, value] = std::pair(column(groups, size), column(values, size));
  Owned<int64_t> before = allocate<int64_t>(size);
  for (size_t at = 0; at < size; ++at) {
    require(static_cast<size_t>(group[at]) < states.size());
    int64_t& state = states.data()[group[at]];
    before.data()[at] = state;
    state = kGreatest ? std::max(state, value[at])
                      : static_cast<int64_t>(static_cast<uint64_t>(state) + static_cast<uint64_t>(value[at]));
  }
  return before;
}

}  // namespace

void bind_statistics(nb::module_& m) {
  nb::class_<Groups>(m, "Groups")
      .def(nb::init<size_t>())
      .def("look_up", &look_up)
      .def("__len__",
           [](Groups& self) {
             std::lock_guard guard(self.lock);
             return self.size();
           })
      .def("__getitem__", [](Groups& self, size_t group) {
        std::lock_guard guard(self.lock);
        require(group < self.size());
        return std::vector<int64_t>(self.tuple(group), self.tuple(group) + self.width());
      });
  bind_moments<int64_t>(m, "WholeMoments");
  bind_moments<double>(m, "RealMoments");
  bind_slowest<int64_t>(m, "WholeSlowest");
  bind_slowest<double>(m, "RealSlowest");
  nb::class_<Sketches>(m, "Sketches")
      .def(nb::init<size_t>())
      .def("add", &add_values<int64_t>, Unlocked())
      .def("add", &add_values<double>, Unlocked())
      .def("merge", &merge, Unlocked())
      .def("drain", &drain)
      .def("memory", [](const Sketches& self) {
        size_t bytes = 0;
        for (const Sketch& sketch : self.rows) bytes += sketch.bytes();
        return bytes;
      });
  m.def("locate", &locate<int64_t>).def("locate", &locate<double>);
  m.def("running_max", &running<true>, nb::arg(), nb::arg(), nb::arg().noconvert());
  m.def("running_sum", &running<false>, nb::arg(), nb::arg(), nb::arg().noconvert());
}

}  // namespace flatstat
