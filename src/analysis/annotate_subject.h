/* Chooses the code that an annotation is about: each sets the view's choice, and gives the name of it. */
#pragma once

#include "analysis/view.h"

const char *subject_choose_function(struct view *view, uint32_t function);
const char *subject_choose_hottest(struct view *view);
bool subject_choose_named(struct view *view, const char *wanted, const char **subject, GError **error); /* or a file */

/* Adds a finding if the compiler's copies of the chosen function have a cost. */
void subject_note_copies(struct view *view);
