file(GLOB sources CONFIGURE_DEPENDS common/*.cpp syntax/*.cpp decoder/*.cpp encoder/*.cpp container/*.cpp)
add_library(nvc_codec STATIC ${sources})
target_include_directories(nvc_codec SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(nvc_codec PUBLIC nvc_nn nvc_entropy nvc_kernels fmt::fmt)

set(default_model ${PROJECT_SOURCE_DIR}/data/default.nvm)
set_source_files_properties(common/default_model.cpp PROPERTIES
  COMPILE_DEFINITIONS NVC_DEFAULT_MODEL_PATH="${default_model}"
  OBJECT_DEPENDS ${default_model})
