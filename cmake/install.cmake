# What `cmake --install` and `cpack` take.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS nvc)
install(TARGETS nvc_library nvc_decoding_library EXPORT nvc INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/nvc TYPE INCLUDE)
install(DIRECTORY docs/ examples TYPE DOC)
install(DIRECTORY plugins/ffmpeg TYPE DOC USE_SOURCE_PERMISSIONS)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nvc)
install(EXPORT nvc NAMESPACE nvc:: FILE nvc-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(nvc-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/nvc-config-version.cmake DESTINATION ${package_folder})

# Relative, since the prefix may be chosen as late as the install.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/nvc.pc.in nvc.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/nvc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

function(install_manual kind name folder)
  set(file ${PROJECT_BINARY_DIR}/manual/${name})
  add_custom_command(OUTPUT ${file} COMMAND nvc manual ${kind} > ${file} DEPENDS nvc VERBATIM)
  target_sources(manual PRIVATE ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

# The program prints these, so it must run here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual)
  add_custom_target(manual ALL)
  install_manual(man nvc.1 ${CMAKE_INSTALL_MANDIR}/man1)
  install_manual(bash nvc ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install_manual(zsh _nvc ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install_manual(fish nvc.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

set(CPACK_GENERATOR DEB)
# A VHDL compiler is also called nvc.
set(CPACK_PACKAGE_NAME nvc-codec)
set(CPACK_PACKAGE_CONTACT "The nvc project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "The nvc program, libnvc with its C header, and a GStreamer plug-in. Streams decode\nto the same bytes on every CPU and GPU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION video)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ffmpeg, mpv")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The plug-in needs the package's own libnvc.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
