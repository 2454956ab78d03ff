#include "count/shared_memory.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define FILE_BYTES ((1 + MAX_SLOTS) * SHARED_PART_BYTES)

bool shared_memory_open(struct shared_memory *memory, const struct count_settings *settings, GError **error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < FILE_BYTES)
        return fail(error, "the counts live in a huge, sparse memory file, which `ulimit -f` forbids");
    int fd = memfd_create("hotlens counts", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *journal = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, FILE_BYTES) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        journal = mmap(NULL, SHARED_PART_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (journal == MAP_FAILED) {
        fail_errno(error, "cannot make memory for the counts");
        close(fd);
        return false;
    }
    *memory = (struct shared_memory){settings, fd, journal};
    return true;
}

void shared_memory_close(struct shared_memory *memory)
{
    if (!memory->journal)
        return;
    munmap(memory->journal, SHARED_PART_BYTES);
    close(memory->fd);
    memory->journal = NULL;
}

static uint32_t journal_size(const struct shared_memory *memory)
{
    uint32_t size = __atomic_load_n(&memory->journal->size, __ATOMIC_ACQUIRE);
    return MIN(size, SHARED_PART_BYTES - sizeof *memory->journal) / 8 * 8;
}

uint32_t shared_memory_add_object(struct shared_memory *memory, uint64_t base, uint32_t index,
                                  const struct counted_binary *binary)
{
    uint32_t id = journal_size(memory);
    size_t table_bytes = binary->functions.count * sizeof *binary->functions.items;
    size_t size = sizeof(struct object_record) + table_bytes;
    if (id + size >= SHARED_PART_BYTES)
        return 0;
    struct object_record *object = (struct object_record *)((char *)memory->journal + id);
    *object = (struct object_record){{RECORD_OBJECT, size, id}, base, index, binary->functions.count};
    memcpy(object->functions, binary->functions.items, table_bytes);
    __atomic_store_n(&memory->journal->size, id + size, __ATOMIC_RELEASE);
    return id;
}

static size_t least_size(const struct record_head *head)
{
    const struct block_record *block = (const struct block_record *)head;
    switch (head->kind) {
    case RECORD_OBJECT:
        return sizeof(struct object_record);
    case RECORD_BLOCK:
        return offsetof(struct block_record, lengths) + block->instruction_count +
               block->probe_count * sizeof(struct probe);
    case RECORD_ARC:
        return sizeof(struct arc_record);
    default:
        return SIZE_MAX;
    }
}

const struct record_head *shared_memory_next_record(const struct shared_memory *memory,
                                                    const struct record_head *previous, bool *is_damaged)
{
    const char *start = (const char *)memory->journal;
    size_t offset = previous ? (size_t)((const char *)previous - start) + previous->size : sizeof *memory->journal;
    size_t size = journal_size(memory);
    if (offset >= size)
        return NULL;
    const struct record_head *head = (const struct record_head *)(start + offset);
    if (head->size % 8 == 0 && head->size >= least_size(head) && offset + head->size <= size)
        return head;
    *is_damaged = true;
    return NULL;
}

const struct object_record *shared_memory_object(const struct shared_memory *memory, uint32_t id)
{
    if (!id || id % 8 || id >= journal_size(memory))
        return NULL;
    const struct object_record *object = (const struct object_record *)((const char *)memory->journal + id);
    return object->head.kind == RECORD_OBJECT && object->head.object == id ? object : NULL;
}

unsigned shared_memory_slot_count(const struct shared_memory *memory)
{
    return MIN(memory->journal->slot_count, (unsigned)MAX_SLOTS);
}

/* Unlike a mapping, this leaves untouched pages without memory. */
static void read_slot(const struct shared_memory *memory, unsigned slot, uint64_t offset, void *to, size_t size)
{
    if (size && pread(memory->fd, to, size, (off_t)((1 + slot) * SHARED_PART_BYTES + offset)) != (ssize_t)size)
        memset(to, 0, size);
}

static uint64_t frames_size(const struct thread_totals *totals, const struct count_settings *settings)
{
    uint64_t size = totals->top - totals->bottom + frame_bytes(settings);
    return size <= SHARED_PART_BYTES - SLOT_FRAMES_OFFSET ? size : 0;
}

struct thread_snapshot shared_memory_thread(const struct shared_memory *memory, unsigned slot)
{
    struct thread_snapshot thread;
    read_slot(memory, slot, 0, &thread.totals, sizeof thread.totals);
    uint64_t size = frames_size(&thread.totals, memory->settings);
    thread.frames = g_malloc(size);
    thread.frame_count = size / frame_bytes(memory->settings);
    read_slot(memory, slot, SLOT_FRAMES_OFFSET, thread.frames, size);
    return thread;
}

const struct call_frame *snapshot_frame(const struct thread_snapshot *thread, const struct count_settings *settings,
                                        size_t index)
{
    return (const struct call_frame *)(thread->frames + index * frame_bytes(settings));
}

uint64_t snapshot_total(const struct thread_snapshot *thread, enum count_event event)
{
    uint64_t total = event == EVENT_IR ? 0 : thread->totals.simulated[event];
    for (size_t i = 0; event == EVENT_IR && i < TOTAL_STRIPES; i++)
        total += thread->totals.stripes[i];
    return total;
}

static void add_open_calls(const struct shared_memory *memory, unsigned slot, counter_list *sums)
{
    const struct count_settings *settings = memory->settings;
    struct thread_snapshot thread = shared_memory_thread(memory, slot);
    size_t first = thread.frame_count;
    while (thread.totals.is_collecting && first && snapshot_frame(&thread, settings, first - 1)->arc)
        first--;
    struct id_map callees = {0};
    for (size_t i = first; i < thread.frame_count; i++) {
        const struct call_frame *frame = snapshot_frame(&thread, settings, i);
        size_t costs = frame->arc / sizeof(uint64_t) + 1;
        if (id_map_intern(&callees, frame->callee, 0, i) != i || costs + settings_costs(settings) > sums->count)
            continue;
        /* A running thread may have opened the frame since its totals were read. */
        for (unsigned event = 0; event < settings_costs(settings); event++)
            sums->items[costs + event] +=
                MAX(0, (int64_t)(snapshot_total(&thread, event) - frame->entry_totals[event]));
    }
    id_map_clear(&callees);
    g_free(thread.frames);
}

/* The index of the first counter from `next` on whose page a thread has touched. Most threads run little of the code.
 */
static size_t skip_untouched(const struct shared_memory *memory, unsigned slot, size_t next)
{
    off_t start = (off_t)((1 + slot) * SHARED_PART_BYTES);
    off_t data = lseek(memory->fd, start + (off_t)(next * sizeof(uint64_t)), SEEK_DATA);
    return data >= 0 ? (data - start) / sizeof(uint64_t) : errno == ENXIO ? SIZE_MAX : next;
}

void shared_memory_add_counters(const struct shared_memory *memory, unsigned slot, counter_list *sums)
{
    size_t end = MIN(memory->journal->counters_end, SLOT_FRAMES_OFFSET) / sizeof(uint64_t);
    vec_extend_to(sums, end);
    uint64_t piece[1024] = {0};
    size_t next = SLOT_COUNTERS_OFFSET / sizeof *piece;
    for (; (next = skip_untouched(memory, slot, next)) < end; next += G_N_ELEMENTS(piece)) {
        size_t count = MIN(end - next, G_N_ELEMENTS(piece));
        read_slot(memory, slot, next * sizeof *piece, piece, count * sizeof *piece);
        for (size_t i = 0; i < count; i++)
            sums->items[next + i] += piece[i];
    }
    /* In this order a call that returns meanwhile is left for the next reading, and never counted twice. */
    add_open_calls(memory, slot, sums);
}
