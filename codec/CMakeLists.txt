# All that reading a stream needs. It builds without the encoder.
file(GLOB_RECURSE decoder_sources CONFIGURE_DEPENDS common/*.cpp syntax/*.cpp decoder/*.cpp container/*.cpp)
add_library(nvc_decoder STATIC ${decoder_sources})
target_include_directories(nvc_decoder SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(nvc_decoder PUBLIC nvc_nn nvc_entropy nvc_kernels fmt::fmt)

file(GLOB_RECURSE encoder_sources CONFIGURE_DEPENDS encoder/*.cpp)
add_library(nvc_codec STATIC ${encoder_sources})
target_link_libraries(nvc_codec PUBLIC nvc_decoder)

set_source_files_properties(common/built_in_models.cpp PROPERTIES
  COMPILE_DEFINITIONS NVC_MODEL_FOLDER="${PROJECT_SOURCE_DIR}/data"
  OBJECT_DEPENDS "${PROJECT_SOURCE_DIR}/data/default.nvm;${PROJECT_SOURCE_DIR}/data/0.1.0.nvm")
