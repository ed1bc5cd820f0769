# nvc_compress is what `nvc model compress` needs, and nvc_layers adds the layers. The codec links neither.
file(GLOB compress_sources CONFIGURE_DEPENDS ../compress/*.cpp)
add_library(nvc_compress STATIC ${compress_sources} initial_table.cpp ldlq.cpp)
target_link_libraries(nvc_compress PUBLIC nvc_ops_core nvc_nn)
add_library(nvc_layers STATIC convolutions.cpp quantized_linear.cpp)
target_link_libraries(nvc_layers PUBLIC nvc_compress nvc_ops)
