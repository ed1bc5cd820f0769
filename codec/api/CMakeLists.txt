# The tests link the objects, to compare them with the core that the libraries hide.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(encoding_sources ${CMAKE_CURRENT_SOURCE_DIR}/encoder.cpp ${CMAKE_CURRENT_SOURCE_DIR}/writer.cpp)
list(REMOVE_ITEM sources ${encoding_sources})
add_library(nvc_decoding_api OBJECT ${sources})
target_include_directories(nvc_decoding_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(nvc_decoding_api PUBLIC nvc_decoder)

add_library(nvc_api OBJECT ${encoding_sources})
target_link_libraries(nvc_api PUBLIC nvc_decoding_api nvc_codec $<TARGET_OBJECTS:nvc_decoding_api>)

function(add_c_library target name objects)
  add_library(${target} SHARED)
  add_library(nvc::${name} ALIAS ${target})
  target_link_libraries(${target} PRIVATE ${objects})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} EXPORT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

add_c_library(nvc_library nvc nvc_api)
# The engine, the decoder and the reader, for programs that only play.
add_c_library(nvc_decoding_library nvcdec nvc_decoding_api)
