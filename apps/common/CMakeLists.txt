find_package(CLI11 2.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(nvc_cli STATIC ${sources})
target_link_libraries(nvc_cli PUBLIC nvc_codec nvc_io PRIVATE CLI11::CLI11 fmt::fmt)
# Optimising CLI11 doubles its compile time and gains nothing.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
