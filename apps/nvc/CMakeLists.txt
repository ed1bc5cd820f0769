file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(nvc ${sources})
target_link_libraries(nvc PRIVATE nvc_cli nvc_eval nvc_compress fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(nvc SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
# The time goes into the libraries; optimising this only slows the build.
target_compile_options(nvc PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(nvc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
