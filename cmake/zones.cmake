# libhotlens, which traced programs link, and the part of hotlens that collects from it.
set(runtime_install_dir lib/hotlens) # of what hotlens preloads; see trace_runtime_path()
target_compile_definitions(trace PRIVATE RUNTIME_FROM_PROGRAM="../${runtime_install_dir}")

# Code that runs inside a traced program, which may have other sanitizers or none.
function(hotlens_runs_in_program target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all)
  # Bound at once, since a signal handler may be the first to call.
  target_link_options(${target} PRIVATE -fno-sanitize=all -Wl,-z,defs,-z,now)
endfunction()

file(GLOB zones_sources CONFIGURE_DEPENDS runtime/zones/*.c)
list(APPEND zones_sources src/trace/collector.c src/trace/shared.c src/trace/ticks.c src/formats/zones/writer.c
     src/base/launcher.c)
set_source_files_properties(runtime/zones/names.c PROPERTIES COMPILE_OPTIONS -fno-builtin)

add_library(hotlens_shared SHARED ${zones_sources})
hotlens_runs_in_program(hotlens_shared)
target_link_options(hotlens_shared PRIVATE -Wl,-z,nodelete)
set_target_properties(hotlens_shared PROPERTIES OUTPUT_NAME hotlens VERSION ${PROJECT_VERSION} SOVERSION 0)

# A copy that whatever links it keeps to itself. All copies in a process record into one trace.
add_library(hotlens_private OBJECT ${zones_sources})
hotlens_runs_in_program(hotlens_private)
target_compile_definitions(hotlens_private PUBLIC "HL_API=__attribute__((visibility(\"hidden\")))")

# One object, so that its constructor is always linked and its inner names cannot clash with a program's.
set(zones_archive ${PROJECT_BINARY_DIR}/libhotlens.a)
add_custom_command(OUTPUT ${zones_archive} DEPENDS $<TARGET_OBJECTS:hotlens_private> COMMAND_EXPAND_LISTS VERBATIM
                   COMMAND ${CMAKE_LINKER} -r -o libhotlens.o $<TARGET_OBJECTS:hotlens_private>
                   COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=hl_* libhotlens.o
                   COMMAND ${CMAKE_AR} rcsD ${zones_archive} libhotlens.o)
add_custom_target(hotlens_static ALL DEPENDS ${zones_archive})
add_dependencies(hotlens_static hotlens_private)

add_library(hotlens-functions SHARED runtime/zones/functions/hooks.c src/symbols/build_id.c)
hotlens_runs_in_program(hotlens-functions)
target_link_libraries(hotlens-functions PRIVATE hotlens_private)
add_dependencies(trace hotlens_shared hotlens_static hotlens-functions)

include(CMakePackageConfigHelpers)
configure_file(runtime/zones/hotlens.pc.in hotlens.pc @ONLY)
write_basic_package_version_file(hotlens-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS hotlens_shared DESTINATION lib)
install(TARGETS hotlens-functions DESTINATION ${runtime_install_dir})
install(FILES ${zones_archive} DESTINATION lib)
install(FILES include/hotlens.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/hotlens.pc DESTINATION lib/pkgconfig)
install(FILES runtime/zones/hotlens-config.cmake ${PROJECT_BINARY_DIR}/hotlens-config-version.cmake
        DESTINATION lib/cmake/hotlens)
