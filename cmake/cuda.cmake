# Sets NVC_HAVE_CUDA. The runtime is linked statically, so the program starts without a driver.
set(NVC_HAVE_CUDA OFF)
if(NVC_WITH_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT NVC_WITH_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "nvc: building without CUDA")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # Later cards compile the sm_80 PTX when they first load it.
  set(CMAKE_CUDA_ARCHITECTURES 80 90-real)
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(STATUS "nvc: building without CUDA, which needs nvcc 12 or later")
  return()
endif()
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # That release does not know nvcc's flag for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
find_package(CUDAToolkit REQUIRED)
set(NVC_HAVE_CUDA ON)

target_compile_options(nvc_options INTERFACE
  $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false --expt-relaxed-constexpr
                             -Xcompiler=-ffp-contract=off,-Wall,-Wextra,-Wno-missing-field-initializers
                             $<$<BOOL:${NVC_WERROR}>:--Werror=all-warnings>>)

# Adds a folder's *.cu to a library. Only sm_90a has wgmma, and its code runs on no other card.
function(add_hopper_sources library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cu)
  add_library(${library}_hopper OBJECT ${sources})
  target_link_libraries(${library}_hopper PRIVATE nvc_options)
  set_target_properties(${library}_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(${library}_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:${library}_hopper>)
endfunction()
