// What the Python bindings share: numpy arrays in and out. `_core.pyi` documents the bindings.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/base.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace flatstat {

namespace nb = nanobind;

void bind_names(nb::module_& m);
void bind_readers(nb::module_& m);
void bind_sorting(nb::module_& m);
void bind_statistics(nb::module_& m);
void bind_tables(nb::module_& m);

template <class T>
using Strided = nb::ndarray<const T, nb::ndim<1>, nb::device::cpu>;
template <class T>
using Dense = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using AnyColumn = nb::ndarray<nb::ro, nb::ndim<1>, nb::device::cpu>;
using Matrix = nb::ndarray<int64_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
template <class T>
using Owned = nb::ndarray<nb::numpy, T>;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

inline void return_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

inline void require(bool condition) {
  if (!condition) throw std::invalid_argument("arrays of the wrong shape");
}

template <class T>
Column<T> column(const Strided<T>& array, size_t size) {
  require(array.shape(0) == size);
  return {array.data(), array.stride(0)};
}

template <class T>
Owned<T> own(T* data, std::initializer_list<size_t> shape) {
  return Owned<T>(data, shape, nb::capsule(data, [](void* memory) noexcept { std::free(memory); }));
}

template <class T>
Owned<T> allocate(size_t size, size_t slack = 1) {
  void* memory = std::malloc((size + slack) * sizeof(T));
  if (!memory) throw std::bad_alloc();
  return own(static_cast<T*>(memory), {size});
}

}  // namespace flatstat
