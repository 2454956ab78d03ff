/* What cmake/page.cmake bundles from web/ and builds into the program. */
#pragma once

extern const char asset_page_js[], asset_page_css[], asset_svg_js[];
