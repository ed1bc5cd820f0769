find_package(CLI11 2.1 REQUIRED)

# What nvc-train shares.
set(shared_sources arguments.cpp console.cpp interrupt.cpp options.cpp program.cpp)
add_library(nvc_cli STATIC ${shared_sources})
target_link_libraries(nvc_cli PUBLIC nvc_codec nvc_io PRIVATE CLI11::CLI11 fmt::fmt)

file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${shared_sources})
add_executable(nvc ${sources})
# libnvc is linked in, since the commands that measure need the core behind it too.
target_link_libraries(nvc PRIVATE nvc_api nvc_cli nvc_eval nvc_layers fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(nvc SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(program.cpp manual.cpp PROPERTIES COMPILE_DEFINITIONS NVC_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 and the JSON library doubles their compile time and gains nothing.
set_source_files_properties(arguments.cpp bench.cpp completions.cpp info.cpp model.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_target_properties(nvc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
