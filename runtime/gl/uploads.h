#pragma once

#include "calls/stubs.h"

/* Counts the bytes that a finished call moved from the program's memory into a buffer or a texture. */
void uploads_count(const struct call *call);
