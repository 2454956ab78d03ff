/* One kind of error: the origin says what, callers add where, and the command prints it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define HOTLENS_ERROR (hotlens_error_quark())
GQuark hotlens_error_quark(void);

enum error_code {
    ERROR_FAILED,
    ERROR_USAGE,          /* the command line is wrong */
    ERROR_DENIED,         /* the system refuses this user */
    ERROR_NOT_FOUND,      /* no such program or file */
    ERROR_NOT_EXECUTABLE, /* the program exists but cannot be started */
    ERROR_MISMATCH,       /* a binary is not the one that was recorded */
    ERROR_UNFIT,          /* the format cannot hold the data */
};

/* These return false, so that a function can end with `return fail(...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_as(GError **error, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3); /* appends ": " and errno's text */
