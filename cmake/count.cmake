# The runtime of `hotlens count`: a program without libc that src/count/x86_64.c carries inside hotlens.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  enable_language(ASM)
  set(runtime_dir ${PROJECT_SOURCE_DIR}/runtime/count)
  file(GLOB runtime_sources CONFIGURE_DEPENDS ${runtime_dir}/*.c ${runtime_dir}/*.S)
  add_executable(count_runtime ${runtime_sources})
  target_include_directories(count_runtime PRIVATE src)
  # It runs with the program's vector registers and thread pointer in place, and on stacks of its own.
  target_compile_options(count_runtime PRIVATE -O2 -ffreestanding -fpie -mgeneral-regs-only -fno-stack-protector
                         -fno-sanitize=all -fcf-protection=none -fno-strict-aliasing -U_FORTIFY_SOURCE)
  target_link_options(count_runtime PRIVATE -nostdlib -static -no-pie -fno-sanitize=all
                      -Wl,-T,${runtime_dir}/runtime.ld,--no-relax,--build-id=none)
  set_target_properties(count_runtime PROPERTIES LINK_DEPENDS ${runtime_dir}/runtime.ld)

  set(runtime_image ${PROJECT_BINARY_DIR}/count_runtime.image)
  add_custom_command(OUTPUT ${runtime_image} DEPENDS count_runtime
                     COMMAND ${CMAKE_OBJCOPY} --strip-all $<TARGET_FILE:count_runtime> ${runtime_image})
  set_source_files_properties(src/count/x86_64.c PROPERTIES OBJECT_DEPENDS ${runtime_image}
                              COMPILE_DEFINITIONS RUNTIME_IMAGE="${runtime_image}")
endif()
