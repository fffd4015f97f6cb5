// The bindings of names and of SQLite's tables. They are one file, since nanobind is slow to compile.
#include <nanobind/stl/optional.h>

#include "bindings/bindings.hpp"
#include "core/name_table.hpp"
#include "sqlite/table.hpp"

namespace flatstat {
namespace {

// Applies a function to a name in UTF-8, with escapes for what that cannot hold.
template <class Function>
auto with_text(nb::handle name, Function function) {
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size)) return function(Text(text, size));
  PyErr_Clear();
  nb::bytes escaped(name.attr("encode")("utf-8", "backslashreplace"));
  return function(Text(escaped.c_str(), escaped.size()));
}

Priority priority_of(nb::handle name) { return with_text(name, priority); }

Priority cutoff_among(nb::handle names, size_t limit) {
  std::vector<Priority> all;
  for (nb::handle name : names) all.push_back(priority_of(name));
  require(limit < all.size());
  return cutoff_for(all, limit);
}

nb::list names_past(nb::handle names, Priority cutoff) {
  nb::list past;
  for (nb::handle name : names)
    if (with_text(name, [&](Text text) { return is_past(text, cutoff); })) past.append(name);
  return past;
}

// A matrix of `size` columns and how many of them `fill` has filled, or nothing if the table is unusual.
template <class Fill>
nb::object filled(const StoredTable& table, size_t size, Fill fill) {
  Owned<int64_t> words = allocate<int64_t>(table.width() * size);
  size_t count = 0;
  try {
    nb::gil_scoped_release unlocked;
    count = fill(words.data());
  } catch (const StoredTable::Unusual&) {
    return nb::none();
  }
  return nb::cast(words).attr("reshape")(table.width(), size)[nb::make_tuple(nb::ellipsis(), nb::slice(count))];
}

}  // namespace

void bind_names(nb::module_& m) {
  m.def("priority", &priority_of);
  m.def("cutoff_for", &cutoff_among).def("names_past", &names_past);
  using T = NameTable;
  nb::class_<T>(m, "NameTable")
      .def(nb::init<size_t, std::vector<std::string>>())
      .def("__len__", &T::ids)
      .def("plain_id",
           [](T& self, nb::handle name) { return with_text(name, [&](Text text) { return self.plain_id(text); }); })
      .def("admit",
           [](T& self, nb::handle name) { return with_text(name, [&](Text text) { return self.admit(text); }); })
      .def("take_news",
           [](T& self, size_t more) {
             T::News news = self.take_news(more);
             return std::pair(std::move(news.names), std::move(news.lost));
           })
      .def("take_dropped", &T::take_dropped)
      .def_prop_ro("cutoff", &T::cutoff)
      .def("lower_cutoff", &T::lower_cutoff);
}

void bind_tables(nb::module_& m) {
  nb::class_<StoredTable>(m, "StoredTable")
      .def(nb::init<int, size_t, size_t, uint32_t, std::vector<int>>())
      .def("is_ordered",
           [](StoredTable& self) {
             try {
               nb::gil_scoped_release unlocked;
               self.check_order();
             } catch (const StoredTable::Unusual&) {
               return false;
             }
             return true;
           })
      .def("scan",
           [](StoredTable& self, int64_t first, size_t most) {
             return filled(self, most, [&](int64_t* out) { return self.scan(first, out, most); });
           })
      .def("look_up", [](StoredTable& self, const Strided<int64_t>& rowids) {
        size_t size = rowids.shape(0);
        return filled(self, size, [&](int64_t* out) { return self.look_up(column(rowids, size), out, size), size; });
      });
}

}  // namespace flatstat
