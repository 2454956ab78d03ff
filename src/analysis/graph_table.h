/* callgrind_annotate's --tree: each function of exact counts between its callers and its callees. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind call_graph_table;
