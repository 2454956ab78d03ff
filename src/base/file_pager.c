#include "base/file_pager.h"

#include "base/file.h"

#include <sys/mman.h>
#include <unistd.h>

/* The reader maps the nearer pages itself meanwhile; on the same page table the two would wait for each other. */
enum {
    NEAREST_AHEAD = 6 << 20,
    FARTHEST_AHEAD = 8 << 20,
};

struct file_pager {
    GThreadPool *thread;
    const uint8_t *mapping_end;
};

struct stretch {
    const uint8_t *start, *end;
};

static void turn_pages(void *job, void *context)
{
    const struct file_pager *pager = context;
    g_autofree struct stretch *passed = job;
    size_t left = (size_t)(pager->mapping_end - passed->end);
    uintptr_t page = (uintptr_t)passed->end - (uintptr_t)passed->end % (uintptr_t)getpagesize();
    if (left > NEAREST_AHEAD)
        madvise((void *)(page + NEAREST_AHEAD), MIN(left, FARTHEST_AHEAD) - NEAREST_AHEAD, MADV_POPULATE_READ);
    file_give_back_pages(passed->start, passed->end);
}

struct file_pager *file_pager_new(const uint8_t *mapping_end)
{
    struct file_pager *pager = g_new(struct file_pager, 1);
    g_autoptr(GError) error = NULL;
    *pager = (struct file_pager){g_thread_pool_new(turn_pages, pager, 1, true, &error), mapping_end};
    if (error)
        g_clear_pointer(&pager, file_pager_free);
    return pager;
}

void file_pager_move_on(struct file_pager *pager, const uint8_t *start, const uint8_t *end)
{
    /* On a busy machine the thread may fall behind, and memory must not grow with that. */
    if (g_thread_pool_unprocessed(pager->thread))
        file_give_back_pages(start, end);
    else
        g_thread_pool_push(pager->thread, g_memdup2(&(struct stretch){start, end}, sizeof(struct stretch)), NULL);
}

void file_pager_free(struct file_pager *pager)
{
    if (pager->thread)
        g_thread_pool_free(pager->thread, false, true);
    g_free(pager);
}
