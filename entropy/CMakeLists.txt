file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(nvc_entropy STATIC ${sources})
target_link_libraries(nvc_entropy PUBLIC nvc_kernels)
