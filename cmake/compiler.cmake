if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of a source's time goes into the libraries' headers, so the presets compile each target as one unit.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Every target links this. Contracting a * b + c into an FMA would change decoded pictures.
add_library(nvc_options INTERFACE)
target_include_directories(nvc_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(nvc_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:NVC_VERSION="${PROJECT_VERSION}">)
target_compile_options(nvc_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow
                            -Wno-missing-field-initializers $<$<BOOL:${NVC_WERROR}>:-Werror>>)
