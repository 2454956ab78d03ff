# Builds data/*.txt into the program, as the data_files of src/pmu/data.h.
file(GLOB data_paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*.txt)
set(data_texts "")
set(data_entries "")
foreach(path ${data_paths})
  cmake_path(GET path STEM name)
  string(MAKE_C_IDENTIFIER "data_${name}" symbol)
  string(APPEND data_texts "extern const char ${symbol}[];\n__asm__(\".pushsection .rodata\\n${symbol}: "
                           ".incbin \\\"${path}\\\"\\n.byte 0\\n.popsection\");\n")
  string(APPEND data_entries "{\"${name}\", ${symbol}},\n")
endforeach()
set(data_source ${PROJECT_BINARY_DIR}/data_files.c)
file(CONFIGURE OUTPUT ${data_source} CONTENT "#include \"pmu/data.h\"\n#pragma GCC visibility push(hidden)\n${data_texts}
const struct data_file data_files[] = {\n${data_entries}{0}};\n")
set_source_files_properties(${data_source} PROPERTIES OBJECT_DEPENDS "${data_paths}")
target_sources(pmu PRIVATE ${data_source})
