file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(nvc ${sources})
target_link_libraries(nvc PRIVATE nvc_cli nvc_eval nvc_layers fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(nvc SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(manual/manual.cpp PROPERTIES COMPILE_DEFINITIONS NVC_VERSION="${PROJECT_VERSION}")
# Optimising the JSON library doubles its compile time and gains nothing.
set_source_files_properties(measuring/bench.cpp manual/completions.cpp coding/info.cpp model/model.cpp
                            PROPERTIES COMPILE_OPTIONS -O1)
set_target_properties(nvc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
