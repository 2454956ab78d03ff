# `make package`: a .deb and a tarball in the build folder.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "hotlens maintainers")
set(CPACK_PACKAGE_VENDOR hotlens)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler that says why a Linux program is slow")
set(CPACK_PACKAGE_DESCRIPTION "Samples programs with complete call stacks, judges hardware counters, counts
instructions exactly, analyses scheduling, traces zones and graphics calls, and
compares runs. Reads and writes the files of perf and Callgrind.")
set(CPACK_PACKAGE_FILE_NAME hotlens-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Most are loaded only when needed, so dpkg-shlibdeps cannot see them; the last names the functions inside libc.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libarchive13, libdebuginfod1, libllvm15 | libllvm14 | libllvm19, libpfm4, libc6-dbg")
include(CPack)
