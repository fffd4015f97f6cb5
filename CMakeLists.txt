cmake_minimum_required(VERSION 3.26)
project(flatstat LANGUAGES CXX)

option(FLATSTAT_WERROR "Treat compiler warnings as errors" OFF)
option(FLATSTAT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

add_compile_options(-include cstdio)  # nanobind uses it without including it, which fails with libc++ under abi3
nanobind_add_module(_core STABLE_ABI NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS
  flatstat/_native/bindings/module.cpp
  flatstat/_native/bindings/names_tables.cpp
  flatstat/_native/bindings/readers.cpp
  flatstat/_native/bindings/sorting.cpp
  flatstat/_native/bindings/statistics.cpp
  flatstat/_native/bindings/xplane_otf2.cpp
  flatstat/_native/chrome/decoder.cpp
  flatstat/_native/core/nester.cpp
  flatstat/_native/otf2/decoder.cpp
  flatstat/_native/perfetto/decoder.cpp
  flatstat/_native/perfetto/tracks.cpp
  flatstat/_native/xplane/decoder.cpp)
target_include_directories(_core PRIVATE flatstat/_native)

# nanobind's own sources compile in less than half the time as one file. The library's name depends on the ABI.
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endforeach()

target_compile_options(_core PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${FLATSTAT_WERROR}>:-Werror>)
if(FLATSTAT_SANITIZE)
  # -g1 gives a report its files and lines. Without optimization, the tests would lose more time than the build gains.
  target_compile_options(_core PRIVATE -g1 -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  # The headers are instrumented once if the sources are one file. Their file-local names must therefore differ.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(_core PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_options(_core PRIVATE -fsanitize=address,undefined)
endif()

install(TARGETS _core LIBRARY DESTINATION flatstat/_native)
