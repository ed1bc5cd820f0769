# Layers and weight quantisers built on the tensor operations. The codec does not link them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp ../compress/*.cpp)
add_library(nvc_layers STATIC ${sources})
target_link_libraries(nvc_layers PUBLIC nvc_ops nvc_nn)
