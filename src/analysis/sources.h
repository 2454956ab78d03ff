/* The source files that an annotation reads, each opened once, and what is wrong with them. */
#pragma once

#include "analysis/view.h"
#include "symbols/source_file.h"

struct sources {
    struct view *view;
    struct source_search search;
    GHashTable *files; /* by the id of the recorded path; NULL for one that is missing */
};

void sources_init(struct sources *sources, struct view *view, const struct source_search *search);
void sources_clear(struct sources *sources);

/* NULL if it cannot be found. A file that is newer than the binary of `module` gets a finding. */
const struct source_file *sources_file(struct sources *sources, uint32_t file, struct module *module);
