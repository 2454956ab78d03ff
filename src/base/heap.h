/* A binary heap in an array, for merging what is in order. A macro, so that the comparison is inlined.
 * `is_before` takes pointers to two items. */
#pragma once

#include <stddef.h>

/* Puts `item` where the item at `index` was, or as far below it as it belongs. */
#define HEAP_SINK(heap, count, index, item, is_before)                                        \
    do {                                                                                      \
        __auto_type items_ = (heap);                                                          \
        __auto_type item_ = (item);                                                           \
        size_t count_ = (count), place_ = (index);                                            \
        for (size_t child_; (child_ = 2 * place_ + 1) < count_; place_ = child_) {            \
            child_ += child_ + 1 < count_ && is_before(&items_[child_ + 1], &items_[child_]); \
            if (!is_before(&items_[child_], &item_))                                          \
                break;                                                                        \
            items_[place_] = items_[child_];                                                  \
        }                                                                                     \
        items_[place_] = item_;                                                               \
    } while (0)
