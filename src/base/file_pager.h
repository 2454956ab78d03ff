/* A thread that maps a file's pages ahead of its reader, and gives back those behind it. */
#pragma once

#include <stdint.h>

struct file_pager;

struct file_pager *file_pager_new(const uint8_t *mapping_end); /* NULL if no thread can be started */

/* As file_give_back_pages(), for a reader that has come to `end`. */
void file_pager_move_on(struct file_pager *pager, const uint8_t *start, const uint8_t *end);

void file_pager_free(struct file_pager *pager); /* before the file is unmapped */
