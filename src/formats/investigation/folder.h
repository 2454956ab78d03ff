/* The folder of profile --deep. Its first run is the only file at the top, so every reader takes the folder for that
 * run. The other passes are in a folder within, with an index. */
#pragma once

#include "formats/read.h"
#include "model/investigation.h"

char *pass_path(const char *folder, enum pass_kind kind);

/* Reads and names the pass's file. If that fails, the pass has a problem instead of a run. */
void pass_read(struct investigation *investigation, const char *folder, enum pass_kind kind,
               const struct symbol_search *search);

bool investigation_save_index(struct investigation *investigation, const char *folder, GError **error);

/* Gives the run its further passes, if one of `paths` is such a folder and no other has added samples. */
bool investigation_read(struct run *run, char *const *paths, const struct symbol_search *search, GError **error);
