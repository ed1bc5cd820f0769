# What every build needs. A cross build makes do with this machine's headers and sources.
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

if(CMAKE_CROSSCOMPILING)
  add_library(fmt::fmt INTERFACE IMPORTED)
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
else()
  find_package(fmt REQUIRED)
endif()

if(NVC_BUILD_TESTS AND CMAKE_CROSSCOMPILING)
  find_path(GOOGLETEST_SOURCE_DIR googlemock/CMakeLists.txt PATHS /usr/src/googletest REQUIRED)
  block()
    # Optimising it only slows the build.
    set(CMAKE_CXX_FLAGS_RELEASE "")
    add_subdirectory(${GOOGLETEST_SOURCE_DIR} googletest EXCLUDE_FROM_ALL SYSTEM)
  endblock()
elseif(NVC_BUILD_TESTS)
  find_package(GTest REQUIRED)
endif()
