cmake_minimum_required(VERSION 3.25)
project(nvc VERSION 0.1.0 DESCRIPTION "A bit-exact neural video codec" LANGUAGES CXX)

option(NVC_WITH_CUDA "Build the CUDA back end when nvcc is found" ON)
option(NVC_WITH_LIBAV "Read and write all video formats through libav when it is found" ON)
option(NVC_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(NVC_BUILD_FUZZERS "Build the libFuzzer programs; the fuzz preset has the flags for them" OFF)
option(NVC_WERROR "Treat compiler warnings as errors" OFF)
set(NVC_TORCH_DIR "" CACHE PATH "libtorch's folder; if set, nvc-train is built too")

include(cmake/compiler.cmake)
include(cmake/cuda.cmake)
include(cmake/dependencies.cmake)

block()
  # Their time goes into optimising, and what is inlined where decides their speed.
  set(CMAKE_UNITY_BUILD OFF)
  add_subdirectory(kernels)
endblock()
add_subdirectory(nn)
add_subdirectory(entropy)
add_subdirectory(codec)
# Optimising instrumented code is slow, and what follows takes little of the time.
add_compile_options($<$<CONFIG:Sanitize>:-O0>)
add_subdirectory(codec/api)
add_subdirectory(io)
add_subdirectory(apps/common)
add_subdirectory(apps/eval)
add_subdirectory(apps/nvc)
if(NVC_TORCH_DIR)
  add_subdirectory(apps/train)
endif()

include(cmake/install.cmake)

add_subdirectory(apps/kernel_bench)

if(NVC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(NVC_BUILD_TESTS OR NVC_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
