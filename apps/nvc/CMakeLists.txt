find_package(CLI11 2.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(nvc ${sources})
target_link_libraries(nvc PRIVATE nvc_codec nvc_eval nvc_io CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(nvc SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS NVC_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 and the JSON library doubles their compile time and gains nothing.
set_source_files_properties(arguments.cpp info.cpp bench.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_target_properties(nvc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
