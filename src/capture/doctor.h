/* What this machine lets this user measure, found by trying. */
#pragma once

#include "model/document.h"

/* Adds the table `checks`. */
void doctor_examine(struct document *document);
