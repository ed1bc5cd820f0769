find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GST IMPORTED_TARGET gstreamer-1.0>=1.20 gstreamer-audio-1.0 gstreamer-base-1.0
    gstreamer-pbutils-1.0 gstreamer-video-1.0)
endif()
if(NOT GST_FOUND)
  message(STATUS "nvc: building without the GStreamer plug-in")
  return()
endif()

# Each element has functions of the same names.
set(CMAKE_UNITY_BUILD OFF)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gstnvc MODULE ${sources})
target_link_libraries(gstnvc PRIVATE nvc::nvc nvc_options PkgConfig::GST)

# GStreamer looks only in its own folder, which on Debian is named for the architecture.
pkg_get_variable(own_prefix gstreamer-1.0 prefix)
pkg_get_variable(own_folder gstreamer-1.0 pluginsdir)
file(RELATIVE_PATH folder ${own_prefix} ${own_folder})
set_target_properties(gstnvc PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gstreamer)
install(TARGETS gstnvc DESTINATION ${folder})
install(FILES desktop/nvc-codec.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages)
install(FILES desktop/nvc-codec.thumbnailer DESTINATION ${CMAKE_INSTALL_DATADIR}/thumbnailers)
install(FILES desktop/nvc-codec-totem.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
