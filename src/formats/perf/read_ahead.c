#include "formats/perf/read_ahead.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/order.h"
#include "formats/perf/sparse_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LEAST_FILE_BYTES = 16 << 20,
    COMPARED_BYTES = 1024,
    STRETCH_BYTES = 256 << 10,
    MOST_RECORDS = 1024, /* in a stretch */
    SAMPLES_APART = 640, /* of the two places where heads are read at once */
    PREFETCHED_BYTES = 1024,
    CACHE_LINE = 64,
    STRETCHES_AHEAD = 6,
    STRETCHES_KEPT = 10, /* records wait for two rounds before they are delivered */
    STRETCHES = STRETCHES_AHEAD + STRETCHES_KEPT,
};

/* Records that follow each other in the file. */
struct stretch {
    size_t count;
    bool is_last; /* something else follows it */
    struct sparse_records records;
    uint32_t places[MOST_RECORDS];      /* in its bytes */
    uint64_t offsets[MOST_RECORDS + 1]; /* in the file, and then the end */
};

struct read_ahead {
    struct sparse_reader reader;
    struct stretch stretches[STRETCHES]; /* a ring */
    size_t passed;                       /* records of the current stretch */
    struct sparse_reader own_reader;     /* the caller's thread's */
    struct sparse_records late_record;   /* one that has waited too long */

    GThread *thread;
    GMutex lock;
    GCond changed;
    size_t current, newest; /* the caller's stretch and the last that was filled, counted from the start */
    bool is_closed;
};

static void fill(struct sparse_reader *reader, struct stretch *stretch, uint64_t offset, uint64_t limit)
{
    stretch->count = stretch->records.bytes.count = stretch->records.gaps.count = 0;
    stretch->is_last = false;
    stretch->offsets[0] = offset;
    while (stretch->count < MOST_RECORDS && stretch->records.bytes.count < STRETCH_BYTES && offset < limit &&
           !stretch->is_last) {
        stretch->places[stretch->count] = (uint32_t)stretch->records.bytes.count;
        size_t size = sparse_reader_append(reader, offset, &stretch->records);
        stretch->is_last = !size;
        stretch->count += size != 0;
        stretch->offsets[stretch->count] = offset += size;
    }
}

static uint64_t end_of(const struct stretch *stretch)
{
    return stretch->offsets[stretch->count];
}

static struct stretch *stretch_at(struct read_ahead *ahead, size_t number)
{
    return &ahead->stretches[number % STRETCHES];
}

static void *keep_ahead(void *context)
{
    struct read_ahead *ahead = context;
    g_mutex_lock(&ahead->lock);
    while (!ahead->is_closed) {
        size_t newest = ahead->newest;
        if (stretch_at(ahead, newest)->is_last || newest - ahead->current == STRETCHES_AHEAD) {
            g_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        /* The stacks are most of the reading, and are left to a caller that would otherwise wait. */
        bool has_time = newest > ahead->current + 1;
        struct stretch *stretch = stretch_at(ahead, newest + 1);
        g_mutex_unlock(&ahead->lock);
        fill(&ahead->reader, stretch, end_of(stretch_at(ahead, newest)), UINT64_MAX);
        if (has_time)
            sparse_records_fill_gaps(&stretch->records, ahead->reader.fd);
        g_mutex_lock(&ahead->lock);
        ahead->newest++;
        g_cond_signal(&ahead->changed);
    }
    g_mutex_unlock(&ahead->lock);
    return NULL;
}

/* -1 unless the input's name leads to these very bytes: it may have come from a pipe or an archive, or been replaced.
 */
static int open_again(const struct perf_file *file, const struct input *input)
{
    int fd = input->name ? file_open_regular(input->name, NULL) : -1;
    struct stat status;
    uint8_t head[COMPARED_BYTES];
    if (fd < 0 || fstat(fd, &status) != 0 || (uint64_t)status.st_size != file->size ||
        (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec != input->modified_real_ns ||
        pread(fd, head, sizeof head, 0) != sizeof head || memcmp(head, file->base, sizeof head) != 0)
        file_close(&fd);
    else
        posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return fd;
}

struct read_ahead *read_ahead_new(const struct perf_file *file, const struct input *input, bool skips_stacks)
{
    bool has_copies = file->events.longest_copy >= LEAST_SPARSE_BYTES;
    int fd = has_copies && file->size >= LEAST_FILE_BYTES ? open_again(file, input) : -1;
    int second_fd = fd >= 0 ? open_again(file, input) : -1; /* two threads would contend for one */
    if (second_fd < 0) {
        file_close(&fd);
        return NULL;
    }
    struct read_ahead *ahead = g_new0(struct read_ahead, 1);
    ahead->reader = ahead->own_reader = (struct sparse_reader){file, fd, .skips_stacks = skips_stacks};
    ahead->own_reader.fd = second_fd;
    ahead->stretches[0].is_last = true;
    g_mutex_init(&ahead->lock);
    g_cond_init(&ahead->changed);
    if (!skips_stacks)
        ahead->thread = g_thread_try_new("read ahead", keep_ahead, ahead, NULL);
    return ahead;
}

void read_ahead_free(struct read_ahead *ahead)
{
    if (ahead->thread) {
        g_mutex_lock(&ahead->lock);
        ahead->is_closed = true;
        g_cond_signal(&ahead->changed);
        g_mutex_unlock(&ahead->lock);
        g_thread_join(ahead->thread);
    }
    g_mutex_clear(&ahead->lock);
    g_cond_clear(&ahead->changed);
    close(ahead->reader.fd);
    close(ahead->own_reader.fd);
    sparse_reader_clear(&ahead->reader);
    sparse_reader_clear(&ahead->own_reader);
    for (size_t i = 0; i < STRETCHES; i++)
        sparse_records_clear(&ahead->stretches[i].records);
    sparse_records_clear(&ahead->late_record);
    g_free(ahead);
}

struct guessed {
    struct read_ahead *ahead;
    uint64_t start, limit;
};

static void *fill_guessed(void *context)
{
    struct guessed *guessed = context;
    struct read_ahead *ahead = guessed->ahead;
    fill(&ahead->reader, stretch_at(ahead, ahead->current + 2), guessed->start, guessed->limit);
    return NULL;
}

/* Without stacks, following the heads is all the work. So a second thread starts further on, where a sample seems to
 * be, and its stretch is kept if the first arrives just there. */
static void fill_two(struct read_ahead *ahead, uint64_t offset)
{
    uint64_t span = (uint64_t)SAMPLES_APART * ahead->reader.file->events.longest_copy;
    struct guessed guessed = {ahead, sparse_reader_guess(&ahead->own_reader, offset + span), offset + 2 * span};
    GThread *thread = guessed.start ? g_thread_try_new("read ahead", fill_guessed, &guessed, NULL) : NULL;
    struct stretch *first = stretch_at(ahead, ++ahead->newest);
    fill(&ahead->own_reader, first, offset, thread ? guessed.start : UINT64_MAX);
    if (thread)
        g_thread_join(thread);
    ahead->newest += thread && !first->is_last && end_of(first) == guessed.start;
}

static void move_on(struct read_ahead *ahead, uint64_t offset)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ahead->lock);
    if (stretch_at(ahead, ahead->current)->is_last || (!ahead->thread && !ahead->reader.skips_stacks))
        fill(&ahead->reader, stretch_at(ahead, ++ahead->newest), offset, UINT64_MAX);
    else if (!ahead->thread && ahead->newest == ahead->current)
        fill_two(ahead, offset);
    while (ahead->newest == ahead->current)
        g_cond_wait(&ahead->changed, &ahead->lock);
    ahead->current++;
    /* Waking it costs about as much as a stretch, so it gets several to do. */
    if (!stretch_at(ahead, ahead->newest)->is_last && ahead->newest - ahead->current <= STRETCHES_AHEAD / 2)
        g_cond_signal(&ahead->changed);
}

const uint8_t *read_ahead_next(struct read_ahead *ahead, uint64_t offset, size_t *size)
{
    struct stretch *stretch = stretch_at(ahead, ahead->current);
    if (offset >= end_of(stretch) + stretch->is_last) {
        move_on(ahead, offset);
        stretch = stretch_at(ahead, ahead->current);
        sparse_records_fill_gaps(&stretch->records, ahead->own_reader.fd);
        ahead->passed = 0;
    }
    if (ahead->passed == stretch->count)
        return NULL;
    /* Another core may have written the next one, whose head and innermost frames will be wanted. */
    size_t next = stretch->places[MIN(ahead->passed + 1, stretch->count - 1)];
    for (size_t at = next; at < MIN(next + PREFETCHED_BYTES, stretch->records.bytes.count); at += CACHE_LINE)
        __builtin_prefetch(stretch->records.bytes.items + at, 0, 2);
    *size = stretch->offsets[ahead->passed + 1] - offset;
    return stretch->records.bytes.items + stretch->places[ahead->passed++];
}

const uint8_t *read_ahead_again(struct read_ahead *ahead, uint64_t offset)
{
    for (size_t back = 0; back < STRETCHES_KEPT && back <= ahead->current; back++) {
        const struct stretch *stretch = stretch_at(ahead, ahead->current - back);
        if (offset < stretch->offsets[0])
            continue;
        size_t rank = BISECT(i, stretch->count, stretch->offsets[i] < offset);
        if (rank < stretch->count && stretch->offsets[rank] == offset)
            return stretch->records.bytes.items + stretch->places[rank];
    }
    ahead->late_record.bytes.count = 0;
    if (!sparse_reader_append(&ahead->own_reader, offset, &ahead->late_record))
        return NULL;
    sparse_records_fill_gaps(&ahead->late_record, ahead->own_reader.fd);
    return ahead->late_record.bytes.items;
}
