# What `hotlens trace --gl` preloads, and the layer of `--vulkan`.
enable_language(ASM)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_file(GL_REGISTRY khronos-api/gl.xml PATHS /usr/share REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_file(GLX_REGISTRY khronos-api/glx.xml PATHS /usr/share REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_file(VULKAN_REGISTRY vulkan/registry/vk.xml PATHS /usr/share REQUIRED NO_CMAKE_FIND_ROOT_PATH)
# Debian has no registry of EGL, so its headers stand in.
find_path(EGL_HEADERS eglext.h PATHS /usr/include/EGL REQUIRED NO_CMAKE_FIND_ROOT_PATH)

add_library(timed_calls OBJECT runtime/calls/stubs.c runtime/calls/entry.S)
hotlens_runs_in_program(timed_calls)
target_include_directories(timed_calls PUBLIC runtime)
target_link_libraries(timed_calls PUBLIC hotlens_private)

function(hotlens_graphics_library api)
  set(generator ${PROJECT_SOURCE_DIR}/scripts/graphics_commands.py)
  add_custom_command(OUTPUT ${api}_commands.c DEPENDS ${generator} ${ARGN} VERBATIM
                     COMMAND Python3::Interpreter ${generator} ${api}_commands.c ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS runtime/${api}/*.c)
  add_library(hotlens-${api} SHARED ${sources} ${api}_commands.c)
  hotlens_runs_in_program(hotlens-${api})
  target_link_libraries(hotlens-${api} PRIVATE timed_calls hotlens_private)
  # A cross build takes the APIs' headers from this machine.
  target_compile_options(hotlens-${api} PRIVATE -idirafter${EGL_HEADERS}/..)
  # The Vulkan loader closes a layer with each instance.
  target_link_options(hotlens-${api} PRIVATE -Wl,-z,nodelete)
  add_dependencies(trace hotlens-${api})
  install(TARGETS hotlens-${api} DESTINATION ${runtime_install_dir})
endfunction()

hotlens_graphics_library(gl ${GL_REGISTRY} ${GLX_REGISTRY} ${EGL_HEADERS}/egl.h ${EGL_HEADERS}/eglext.h)
hotlens_graphics_library(vulkan ${VULKAN_REGISTRY})

# In a folder of its own, because the loader reads every JSON file there.
configure_file(runtime/vulkan/hotlens_layer.json vulkan/hotlens_layer.json COPYONLY)
install(FILES runtime/vulkan/hotlens_layer.json DESTINATION ${runtime_install_dir}/vulkan)
install(FILES include/hotlens_gl.h TYPE INCLUDE)
