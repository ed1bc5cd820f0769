# NVC_TORCH_DIR holds libtorch's include/ and lib/: an unpacked libtorch, or the folder of PyTorch's package.
foreach(name torch_cpu c10)
  find_library(NVC_LIBRARY_${name} ${name} PATHS ${NVC_TORCH_DIR}/lib NO_DEFAULT_PATH NO_CACHE REQUIRED)
endforeach()
add_library(nvc_torch INTERFACE)
target_include_directories(nvc_torch SYSTEM INTERFACE ${NVC_TORCH_DIR}/include)
target_link_libraries(nvc_torch INTERFACE ${NVC_LIBRARY_torch_cpu} ${NVC_LIBRARY_c10})
target_compile_definitions(nvc_torch INTERFACE AT_PER_OPERATOR_HEADERS)
# libtorch finds what it needs by itself when it is loaded.
target_link_options(nvc_torch INTERFACE LINKER:--allow-shlib-undefined)

# What is free of libtorch.
set(plain_sources data/camera.cpp data/sampler.cpp data/scene.cpp kernels/run_on_cpu.cpp
                  model/architecture.cpp model/graph_builder.cpp model/new_model.cpp model/tables.cpp model/weights.cpp optimiser/schedule.cpp)
add_library(nvc_train_plain STATIC ${plain_sources})
target_link_libraries(nvc_train_plain PUBLIC nvc_codec PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(model/architecture.cpp model/graph_builder.cpp optimiser/schedule.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_options(nvc_train_plain PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-strict-aliasing>)

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources main.cpp ${plain_sources})
add_library(nvc_train STATIC ${sources})
# libtorch brings headers of another version of fmt, and no library for them.
target_link_libraries(nvc_train PUBLIC nvc_train_plain nvc_torch nvc_codec nvc_io fmt::fmt-header-only)
# This code only queues work, and libtorch's headers are slow to optimise and to parse.
target_compile_options(nvc_train PRIVATE -O0)
set_target_properties(nvc_train PROPERTIES UNITY_BUILD ON)

add_executable(nvc-train main.cpp)
target_link_libraries(nvc-train PRIVATE nvc_train nvc_cli)
target_compile_options(nvc-train PRIVATE -O0)
set_target_properties(nvc-train PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NVC_HAVE_CUDA)
  target_sources(nvc_train_plain PRIVATE kernels/run_on_gpu.cu)
  add_hopper_sources(nvc_train_plain kernels/hopper)
endif()
if(NVC_HAVE_CUDA AND EXISTS ${NVC_TORCH_DIR}/lib/libtorch_cuda.so)
  target_compile_definitions(nvc_train PRIVATE NVC_TRAIN_CUDA)
  target_include_directories(nvc_train SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(nvc_torch INTERFACE ${NVC_TORCH_DIR}/lib/libtorch_cuda.so ${NVC_TORCH_DIR}/lib/libc10_cuda.so)
else()
  message(STATUS "nvc: building nvc-train for the CPU only")
endif()
