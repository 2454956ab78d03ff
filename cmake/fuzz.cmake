# The program `fuzz`: under Clang's libFuzzer with HOTLENS_FUZZ, and otherwise under the tests' seeded driver.
if(HOTLENS_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -gline-tables-only -Wno-error)
  add_executable(fuzz)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_executable(fuzz tests/fuzz/seeded.c)
endif()
target_sources(fuzz PRIVATE tests/fuzz/targets.c tests/fuzz/recording.c tests/fuzz/binary.c tests/fuzz/copies.c
  src/trace/gpu_load.c)
target_link_libraries(fuzz formats analysis render)
