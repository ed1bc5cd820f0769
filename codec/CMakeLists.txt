file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(nvc_codec STATIC ${sources})
target_link_libraries(nvc_codec PUBLIC nvc_entropy nvc_kernels fmt::fmt)
