file(GLOB sources CONFIGURE_DEPENDS *.cpp backward/*.cpp)
add_library(nvc_nn STATIC ${sources})
target_include_directories(nvc_nn SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(nvc_nn PUBLIC nvc_kernels PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

add_subdirectory(layers)
