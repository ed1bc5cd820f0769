# The tests link the objects, to compare them with the core that the library hides.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(nvc_api OBJECT ${sources})
target_include_directories(nvc_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(nvc_api PUBLIC nvc_codec)
set_source_files_properties(boundary.cpp PROPERTIES COMPILE_DEFINITIONS NVC_VERSION="${PROJECT_VERSION}")

add_library(nvc_library SHARED)
add_library(nvc::nvc ALIAS nvc_library)
target_link_libraries(nvc_library PRIVATE nvc_api)
target_include_directories(nvc_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(nvc_library PRIVATE LINKER:--version-script=${exports})
set_target_properties(nvc_library PROPERTIES
  OUTPUT_NAME nvc EXPORT_NAME nvc VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
