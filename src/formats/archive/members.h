/* The files inside a zip or tar archive. */
#pragma once

#include "formats/archive/unpack.h"

bool members_are_in(struct cursor bytes);

struct members;

struct members *members_open(struct cursor bytes, GError **error); /* borrows them */
void members_free(struct members *members);

/* Moves to the next regular file and gives its path, which lasts until the next call. NULL after the last. */
const char *members_next(struct members *members);
bool members_unpack(struct members *members, struct unpacking *unpacking, GError **error); /* as unpack_stream() */

/* 0 unless it has a fraction: whole seconds are rounded down, or made up for the sake of a reproducible archive. */
uint64_t members_modified_real_ns(const struct members *members);

/* Why the list ended early, or the last member had a fault; NULL if neither is so. */
const char *members_problem(const struct members *members);

typedef struct members archive_members;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(archive_members, members_free)
