add_library(nvc_io STATIC
  image_sequence.cpp input_file.cpp output_file.cpp parse.cpp part_file.cpp pixel_format.cpp playlist.cpp
  printable.cpp privacy.cpp raw_source.cpp track_cutter.cpp video_files.cpp video_reader.cpp video_writer.cpp
  y4m_header.cpp)
target_link_libraries(nvc_io PUBLIC nvc_options PRIVATE nvc_kernels fmt::fmt)

if(NVC_WITH_LIBAV)
  find_package(PkgConfig)
endif()
if(NVC_WITH_LIBAV AND PKG_CONFIG_FOUND)
  # The versions of FFmpeg 5.1.
  pkg_check_modules(LIBAV IMPORTED_TARGET
    libavformat>=59.27 libavcodec>=59.37 libavfilter>=8.44 libavutil>=57.28 libswresample>=4.7 libswscale>=6.7)
endif()

if(NVC_WITH_LIBAV AND LIBAV_FOUND)
  file(GLOB libav_sources CONFIGURE_DEPENDS libav/*.cpp)
  target_sources(nvc_io PRIVATE ${libav_sources})
  target_link_libraries(nvc_io PRIVATE PkgConfig::LIBAV)
else()
  message(STATUS "nvc: building without libav, for Y4M and raw YUV only")
  target_sources(nvc_io PRIVATE libav_absent.cpp)
endif()
