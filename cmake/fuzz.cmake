# Instruments everything for libFuzzer, which needs Clang, and adds the program fuzz_report.
add_compile_options(-fsanitize=fuzzer-no-link -Wno-error)
add_executable(fuzz_report tests/fuzz/report.c)
target_link_libraries(fuzz_report formats analysis render)
target_link_options(fuzz_report PRIVATE -fsanitize=fuzzer)
