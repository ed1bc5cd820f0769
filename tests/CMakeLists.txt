# One program for each folder, at build/tests/<folder>_tests.
function(add_folder_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  # The time goes into the libraries; optimising the tests only slows the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endfunction()

add_folder_tests(kernels nvc_kernels)
add_folder_tests(nn nvc_codec nlohmann_json::nlohmann_json)
add_folder_tests(ops nvc_layers nvc_codec nlohmann_json::nlohmann_json)
# These compute their references themselves.
foreach(target kernels_tests ops_tests)
  target_compile_options(${target} PRIVATE -O1)
endforeach()
add_folder_tests(entropy nvc_entropy)
add_folder_tests(codec nvc_codec)
add_folder_tests(api nvc_api)
if(NVC_HAVE_CUDA)
  target_link_libraries(api_tests PRIVATE CUDA::cudart_static)
else()
  set_source_files_properties(api/cuda_stream_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
add_folder_tests(io nvc_io)
add_folder_tests(eval nvc_eval nlohmann_json::nlohmann_json)

add_folder_tests(golden nvc_codec)
add_executable(make_golden golden/generator/main.cpp golden/generator/tiny_model.cpp)
target_link_libraries(make_golden PRIVATE nvc_codec)
target_compile_options(make_golden PRIVATE -O0)
foreach(target golden_tests make_golden api_tests)
  target_compile_definitions(${target} PRIVATE NVC_GOLDEN_FOLDER="${PROJECT_SOURCE_DIR}/data/golden")
  target_include_directories(${target} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
endforeach()
add_custom_target(update_golden COMMAND make_golden USES_TERMINAL)

add_test(NAME scripts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/run.sh)
set_tests_properties(scripts PROPERTIES SKIP_RETURN_CODE 77)

add_folder_tests(cli nvc_codec nvc_io nlohmann_json::nlohmann_json)
target_compile_definitions(cli_tests PRIVATE NVC_PROGRAM_FOLDER="$<TARGET_FILE_DIR:nvc>")
set_source_files_properties(cli/recipes_test.cpp PROPERTIES
  COMPILE_DEFINITIONS NVC_RECIPES="${PROJECT_SOURCE_DIR}/docs/recipes.md")
add_dependencies(cli_tests nvc)

if(TARGET nvc-train)
  add_folder_tests(train nvc_train nvc_layers)
  target_compile_definitions(train_tests PRIVATE NVC_PROGRAM_FOLDER="$<TARGET_FILE_DIR:nvc>"
                                                 NVC_CONFIG_FOLDER="${PROJECT_SOURCE_DIR}/apps/train/configs")
  set_target_properties(train_tests PROPERTIES UNITY_BUILD ON)
  add_dependencies(train_tests nvc nvc-train)
endif()
