# The extension module. With libnvc and the Python sources, it makes the package in python/ of the build folder.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Its own sources do not compile as one unit.
set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(nvc_python NB_SUPPRESS_WARNINGS native.cpp)
target_link_libraries(nvc_python PRIVATE nvc::nvc nvc_options)
set(package ${CMAKE_BINARY_DIR}/python/nvc)
set_target_properties(nvc_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/nvc nvc/*.py)
foreach(name ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/nvc/${name} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS nvc_python DESTINATION nvc COMPONENT python)
  # A wheel cannot hold links.
  install(FILES $<TARGET_FILE:nvc_library> RENAME $<TARGET_SONAME_FILE_NAME:nvc_library> DESTINATION nvc
    COMPONENT python)
  install(TARGETS nvc DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
