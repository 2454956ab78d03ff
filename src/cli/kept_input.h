/* Standard input, for a command that is run several times and must read the same each time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct kept_input;

struct kept_input *kept_input_new(GError **error);
void kept_input_free(struct kept_input *input); /* accepts NULL; leaves a file where the first run left it */

int kept_input_first(const struct kept_input *input);
void kept_input_end_first(struct kept_input *input);

/* A descriptor that is the input's own, set to its start; or -1 if the input could not be kept. */
int kept_input_again(struct kept_input *input);
