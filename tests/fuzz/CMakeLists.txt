# One libFuzzer program for each file, at build-fuzz/tests/fuzz/fuzz_<name>.
foreach(name container decoder model y4m)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE nvc_codec nvc_io)
  target_include_directories(fuzz_${name} SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_compile_definitions(fuzz_${name} PRIVATE NVC_TINY_MODEL="${PROJECT_SOURCE_DIR}/data/golden/tiny.nvm")
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
