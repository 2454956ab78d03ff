#include "base/error.h"

#include <errno.h>

GQuark hotlens_error_quark(void)
{
    return g_quark_from_static_string("hotlens");
}

bool fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(HOTLENS_ERROR, ERROR_FAILED, format, arguments));
    va_end(arguments);
    return false;
}

bool fail_as(GError **error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(HOTLENS_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
    const char *cause = g_strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *subject = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(error, "%s: %s", subject, cause);
}
