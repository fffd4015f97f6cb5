// The bindings that sort and move entries.
#include <optional>

#include "bindings/bindings.hpp"
#include "core/members.hpp"
#include "core/order.hpp"
#include "core/packing.hpp"

namespace flatstat {
namespace {

constexpr size_t kWorthUnlocking = 4096;  // entries; getting Python's lock back takes longer than copying fewer

Owned<int64_t> order(const Strided<int64_t>& keys) {
  size_t size = keys.shape(0);
  Owned<int64_t> result = allocate<int64_t>(size), spare = allocate<int64_t>(size);
  nb::gil_scoped_release unlocked;
  stable_order(column(keys, size), size, reinterpret_cast<uint64_t*>(result.data()),
               reinterpret_cast<uint64_t*>(spare.data()));
  return result;
}

Owned<uint8_t> pack(const Packing& self, const Matrix& rows, const Dense<int64_t>& order) {
  auto is_row = [&](int64_t index) { return static_cast<size_t>(index) < rows.shape(0); };
  require(rows.shape(1) == self.width() && std::all_of(order.data(), order.data() + order.size(), is_row));
  Owned<uint8_t> packed = allocate<uint8_t>(order.size() * self.stride(), Packing::kSlack);
  nb::gil_scoped_release unlocked;
  self.pack(rows.data(), order.data(), order.size(), packed.data());
  return packed;
}

void unpack(const Packing& self, const Dense<uint8_t>& packed, const Matrix& rows) {
  require(rows.shape(1) == self.width() && packed.size() >= rows.shape(0) * self.stride() + Packing::kSlack);
  self.unpack(packed.data(), rows.shape(0), rows.data());
}

// Each member follows the one before it without a gap.
template <class Sizes>
std::pair<std::vector<Member>, size_t> members_and_width(const Sizes& sizes) {
  std::vector<Member> members;
  size_t offset = 0;
  for (size_t size : sizes) {
    require(size == 1 || size == 2 || size == 4 || size == 8);
    members.push_back({std::exchange(offset, offset + size), size, nullptr, 0});
  }
  return {members, (offset + 7) / 8};
}

// The members for these columns, each of which must have all the `chosen` indices.
std::pair<std::vector<Member>, size_t> members_of(const std::vector<AnyColumn>& columns, const Dense<int64_t>& chosen) {
  std::vector<size_t> sizes;
  for (const AnyColumn& column : columns) sizes.push_back(column.itemsize());
  auto [members, width] = members_and_width(sizes);
  uint64_t reach = 0;
  for (size_t at = 0; at < chosen.size(); ++at) reach = std::max(reach, static_cast<uint64_t>(chosen.data()[at]));
  for (size_t at = 0; at < columns.size(); ++at) {
    require(reach < columns[at].shape(0) || !chosen.size());
    members[at].column = static_cast<char*>(const_cast<void*>(columns[at].data()));
    members[at].stride = columns[at].stride(0) * static_cast<ptrdiff_t>(sizes[at]);
  }
  return {members, width};
}

Owned<int64_t> records_of(const std::vector<AnyColumn>& columns, const Dense<int64_t>& chosen) {
  auto [members, width] = members_of(columns, chosen);
  auto* words = static_cast<int64_t*>(std::calloc(chosen.size() * width + 1, sizeof(int64_t)));
  if (!words) throw std::bad_alloc();
  Owned<int64_t> records = own(words, {chosen.size(), width});
  nb::gil_scoped_release unlocked;
  join_columns(members, chosen.data(), chosen.size(), width, words);
  return records;
}

std::vector<Owned<uint8_t>> columns_of(const Matrix& records, const std::vector<size_t>& sizes) {
  auto [members, width] = members_and_width(sizes);
  require(records.shape(1) == width);
  std::vector<Owned<uint8_t>> columns;
  for (Member& member : members)
    member.column =
        reinterpret_cast<char*>(columns.emplace_back(allocate<uint8_t>(records.shape(0) * member.size)).data());
  nb::gil_scoped_release unlocked;
  split_records(records.data(), width, records.shape(0), members);
  return columns;
}

std::vector<Owned<uint8_t>> entries_at(const std::vector<AnyColumn>& columns, const Dense<int64_t>& chosen) {
  std::vector<Member> members = members_of(columns, chosen).first;
  std::vector<Owned<uint8_t>> picked;
  for (const Member& member : members) picked.push_back(allocate<uint8_t>(chosen.size() * member.size));
  std::optional<nb::gil_scoped_release> unlocked;
  if (chosen.size() > kWorthUnlocking) unlocked.emplace();
  for (size_t at = 0; at < members.size(); ++at) pick(members[at], chosen.data(), chosen.size(), picked[at].data());
  return picked;
}

}  // namespace

void bind_sorting(nb::module_& m) {
  m.def("stable_order", &order).def("records_of", &records_of).def("columns_of", &columns_of);
  m.def("entries_at", &entries_at);
  nb::class_<Packing>(m, "Packing")
      .def(
          "__init__",
          [](Packing* self, const Matrix& rows) { new (self) Packing(rows.data(), rows.shape(0), rows.shape(1)); },
          Unlocked())
      .def_prop_ro("stride", &Packing::stride)
      .def_ro_static("slack", &Packing::kSlack)
      .def("pack", &pack)
      .def("unpack", &unpack, Unlocked());
}

}  // namespace flatstat
