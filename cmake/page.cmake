# Bundles web/ with esbuild and builds the results into the program, as the texts of src/render/assets.h.
find_program(ESBUILD esbuild REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_file(CHART_JS chart.mjs PATHS /usr/share/javascript/chart.js REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/src/*)
set(page_folder ${PROJECT_BINARY_DIR}/web)
set(page_assets "")
set(page_texts "")
foreach(name page.js page.css svg.js)
  string(MAKE_C_IDENTIFIER "asset_${name}" symbol)
  list(APPEND page_assets ${page_folder}/${name})
  string(APPEND page_texts "__asm__(\".pushsection .rodata\\n.globl ${symbol}\\n.hidden ${symbol}\\n${symbol}: "
                           ".incbin \\\"${page_folder}/${name}\\\"\\n.byte 0\\n.popsection\");\n")
endforeach()
add_custom_command(
  OUTPUT ${page_assets}
  COMMAND ${ESBUILD} page.ts page.css svg.ts --bundle --minify --target=es2021 --log-level=warning
          --alias:chart.js=${CHART_JS} --legal-comments=eof --outdir=${page_folder}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/web/src
  DEPENDS ${page_sources}
  COMMENT "Bundling the page"
  VERBATIM)
set(page_source ${PROJECT_BINARY_DIR}/page_assets.c)
file(CONFIGURE OUTPUT ${page_source} CONTENT "${page_texts}")
set_source_files_properties(${page_source} PROPERTIES OBJECT_DEPENDS "${page_assets}")
target_sources(render PRIVATE ${page_source})
install(FILES /usr/share/doc/libjs-chart.js/copyright DESTINATION share/doc/hotlens RENAME copyright.chart.js OPTIONAL)
