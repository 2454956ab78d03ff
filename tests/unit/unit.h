/* cmocka with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h" /* before cmocka, whose fail() is a macro */

#include <cmocka.h>
#include <glib.h>

/* Each test takes cmocka's state argument, which ours do not use. */
#define TEST(name) static void name(G_GNUC_UNUSED void **state)
