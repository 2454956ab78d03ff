/* All that the visual report holds. Everything is a table, so its renderer needs to know nothing else. */
#pragma once

#include "model/document.h"

struct page {
    const struct document *report; /* borrowed */
    struct document *drawings;     /* trees and tracks; docs/page.md lists its tables */
    GPtrArray *annotations;        /* a document for each of the hottest functions */
};

static inline struct page page_of_report(const struct document *report)
{
    return (struct page){report, document_new(), g_ptr_array_new_with_free_func((GDestroyNotify)document_free)};
}

static inline void page_clear(struct page *page)
{
    document_free(page->drawings);
    g_clear_pointer(&page->annotations, g_ptr_array_unref);
}

typedef struct page visual_page;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(visual_page, page_clear)
