# The library that `trace --function` preloads.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  enable_language(ASM)
  file(GLOB probes_sources CONFIGURE_DEPENDS runtime/probes/*.c)
  add_library(hotlens-probes SHARED ${probes_sources} runtime/probes/${CMAKE_SYSTEM_PROCESSOR}.S)
  hotlens_runs_in_program(hotlens-probes)
  # A probe calls nothing of libc's unasked: that could be traced, or change vector registers.
  target_compile_options(hotlens-probes PRIVATE -mgeneral-regs-only -fno-builtin -fno-stack-protector
                         $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},aarch64>:-mbranch-protection=none>)
  target_link_options(hotlens-probes PRIVATE -Wl,-z,initfirst,-z,nodelete)
  target_link_libraries(hotlens-probes PRIVATE hotlens_private)
  add_dependencies(trace hotlens-probes)
  install(TARGETS hotlens-probes DESTINATION ${runtime_install_dir})
endif()
