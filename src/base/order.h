/* Common orders, and the search of what is in order. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* How many of the positions below `count` meet `is_before`, an expression in `index` that holds up to some position and
 * for none after it. A macro, so that a look-up for each sample makes no calls. */
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is a declared name
#define BISECT(index, count, is_before)                      \
    ({                                                       \
        size_t bisect_low_ = 0, bisect_high_ = (count);      \
        while (bisect_low_ < bisect_high_) {                 \
            size_t index = (bisect_low_ + bisect_high_) / 2; \
            if (is_before)                                   \
                bisect_low_ = index + 1;                     \
            else                                             \
                bisect_high_ = index;                        \
        }                                                    \
        bisect_low_;                                         \
    })
// NOLINTEND(bugprone-macro-parentheses)

static inline int compare_u32(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* For an array of strings: "cpu2" comes before "cpu10". */
static inline int compare_numbered_names(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}
