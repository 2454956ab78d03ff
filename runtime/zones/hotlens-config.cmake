# find_package(hotlens) gives hotlens::hotlens, the shared library, and hotlens::static.
if(NOT TARGET hotlens::hotlens)
  get_filename_component(hotlens_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
  add_library(hotlens::hotlens SHARED IMPORTED)
  add_library(hotlens::static STATIC IMPORTED)
  set_target_properties(hotlens::hotlens PROPERTIES IMPORTED_LOCATION "${hotlens_prefix}/lib/libhotlens.so.0")
  set_target_properties(hotlens::static PROPERTIES IMPORTED_LOCATION "${hotlens_prefix}/lib/libhotlens.a")
  set_target_properties(hotlens::hotlens hotlens::static PROPERTIES
                        INTERFACE_INCLUDE_DIRECTORIES "${hotlens_prefix}/include")
  unset(hotlens_prefix)
endif()
