/* The folder that a count of several files leaves in place of one. Any other folder is the user's. */
#pragma once

#include <stdbool.h>

#define COUNT_FILE_PREFIX "callgrind.out."

bool is_count_folder(const char *path);
void count_folder_remove(const char *path); /* if it is one */
