/* The section in which a recording carries the names of its own addresses. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/profile.h"

/* For a profile of one recording, with its locations named. */
void names_section_encode(const struct profile *profile, byte_buffer *out);

/* The section, unpacked and ready to hand out a module at a time. */
struct names_section;

struct names_section *names_section_open(struct cursor section, GError **error);
void names_section_free(struct names_section *names); /* accepts NULL */

/* Fills the module's carried names, if the section has any. They borrow strings that are added to the module's set. */
void names_section_give(struct names_section *names, struct module *module);
