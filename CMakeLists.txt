cmake_minimum_required(VERSION 3.20)
project(hotlens VERSION 0.1.0 LANGUAGES C)

option(HOTLENS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HOTLENS_TESTS "Build the unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GNU_SOURCE HOTLENS_VERSION="${PROJECT_VERSION}")
add_link_options(-Wl,--as-needed)
if(HOTLENS_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # As a shared library beside ASan, UBSan ignores the log_path by which the tests find its reports.
  add_link_options(-fsanitize=address,undefined -static-libasan -static-libubsan)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET glib-2.0 libdw libelf libzstd liblzma libdeflate yajl libtraceevent)

# One library per folder of src/. A part may use only the parts that it lists.
function(hotlens_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
  if(NOT sources)
    return()
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

hotlens_part(base PkgConfig::LIBRARIES m)
hotlens_part(pmu base)
hotlens_part(symbols base iberty)
hotlens_part(disasm base Zydis)
hotlens_part(unwind symbols Zydis)
hotlens_part(model unwind)
hotlens_part(formats model unwind pmu)
hotlens_part(analysis disasm model)
hotlens_part(render model)
hotlens_part(capture formats)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
if(cli_sources)
  add_executable(hotlens ${cli_sources})
  target_link_libraries(hotlens capture analysis render)
  install(TARGETS hotlens)
endif()

add_executable(word_count EXCLUDE_FROM_ALL examples/word_count.c)

install(FILES LICENSE DESTINATION share/doc/hotlens RENAME copyright)
install(DIRECTORY docs/ DESTINATION share/doc/hotlens)
include(cmake/package.cmake)

if(HOTLENS_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
