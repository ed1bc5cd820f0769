# General tensor operations. The codec does not link them, so they cost its users no build time.
file(GLOB portable_sources CONFIGURE_DEPENDS *.cpp reference/*.cpp)
add_library(nvc_ops STATIC ${portable_sources})
target_link_libraries(nvc_ops PUBLIC nvc_kernels)
# These only check arguments and queue kernels.
file(GLOB interface_sources CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(${interface_sources} PROPERTIES COMPILE_OPTIONS -O1)

file(GLOB simd_sources CONFIGURE_DEPENDS simd/*.cpp)
foreach(name avx2 avx512bw avx512vnni)
  if(TARGET nvc_kernels_${name})
    add_library(nvc_ops_${name} OBJECT ${simd_sources})
    target_link_libraries(nvc_ops_${name} PRIVATE nvc_options)
    target_compile_definitions(nvc_ops_${name} PRIVATE NVC_ISA=${name})
    target_compile_options(nvc_ops_${name} PRIVATE $<TARGET_PROPERTY:nvc_kernels_${name},COMPILE_OPTIONS>)
    target_sources(nvc_ops PRIVATE $<TARGET_OBJECTS:nvc_ops_${name}>)
  endif()
endforeach()

if(NVC_HAVE_CUDA)
  # Only sm_90a has wgmma, and its code runs on no other card.
  file(GLOB hopper_sources CONFIGURE_DEPENDS cuda/hopper/*.cu)
  add_library(nvc_ops_hopper OBJECT ${hopper_sources})
  target_link_libraries(nvc_ops_hopper PRIVATE nvc_options)
  set_target_properties(nvc_ops_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(nvc_ops_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)

  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(nvc_ops PRIVATE ${cuda_sources} $<TARGET_OBJECTS:nvc_ops_hopper>)
  set_source_files_properties(context.cpp PROPERTIES COMPILE_DEFINITIONS NVC_HAVE_CUDA)
  target_link_libraries(nvc_ops PRIVATE CUDA::cudart_static)
endif()
