/* A typed growable array. GArray costs a call and a memcpy per append, which shows on per-sample paths.
 * A zeroed VEC is empty. Growing moves the items, so tables refer to each other by index. */
#pragma once

#include "base/memory.h"

#include <glib.h>

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

static inline void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = MAX(needed, MAX(*capacity * 2, 8));
    return memory_prefer_huge_pages(g_realloc_n(items, *capacity, item_size), *capacity * item_size);
}

#define vec_reserve(vec, needed)                                                                            \
    (G_UNLIKELY((needed) > (vec)->capacity)                                                                 \
         ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (needed), sizeof(*(vec)->items))) \
         : (void)0)

/* Appends a value, which must not refer to the array itself. */
#define vec_push(vec, ...) (vec_reserve(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

/* Grows to `size` items if shorter; the new ones are zero. */
#define vec_extend_to(vec, size)                                                                        \
    do {                                                                                                \
        size_t vec_size_ = (size);                                                                      \
        if (vec_size_ > (vec)->count) {                                                                 \
            vec_reserve(vec, vec_size_);                                                                \
            memset((vec)->items + (vec)->count, 0, (vec_size_ - (vec)->count) * sizeof(*(vec)->items)); \
            (vec)->count = vec_size_;                                                                   \
        }                                                                                               \
    } while (0)

#define vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_sort_with(vec, compare, context) \
    ((vec)->count > 1 ? qsort_r((vec)->items, (vec)->count, sizeof(*(vec)->items), compare, context) : (void)0)

#define vec_clear(vec) (g_free((vec)->items), (void)memset((vec), 0, sizeof(*(vec))))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declared name
#define VEC_EACH(item, vec) for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
