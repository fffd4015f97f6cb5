// The extension module, and its advice to the allocator.
#include "bindings/decoders.hpp"

using namespace flatstat;

namespace {

void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  mallopt(M_ARENA_MAX, 2);  // or each thread would keep freed memory of its own
#endif
}

}  // namespace

NB_MODULE(_core, m) {
  nb::set_leak_warnings(false);  // an interrupted read exits with its objects alive
  nb::exception<LimitError>(m, "LimitError");
  bind_names(m);
  bind_tables(m);
  bind_readers(m);
  decoders::bind_xplane_and_otf2(m);
  bind_sorting(m);
  bind_statistics(m);
  m.def("keep_freed_memory", &keep_freed_memory).def("return_freed_memory", &return_freed_memory);
}
