#include "journal.h"

#include "monitor.h"

#include <sys/mman.h>

static int open_fd;
static bool is_detached;

static long map_part(void *address, uint64_t part)
{
    int flags = MAP_SHARED | MAP_NORESERVE | (address ? MAP_FIXED : 0) | (is_detached ? MAP_ANONYMOUS : 0);
    return SYS(mmap, address, SHARED_PART_BYTES, PROT_READ | PROT_WRITE, flags, open_fd,
               is_detached ? 0 : part * SHARED_PART_BYTES);
}

static void *settle_part(long mapped)
{
    if (is_error(mapped))
        refuse("counting needs 1.3 GB of address space for each thread, which `ulimit -v` denies");
    SYS(madvise, mapped, SHARED_PART_BYTES, MADV_DONTDUMP);
    return (void *)mapped;
}

void journal_open(int memory_fd, const struct journal_header *inherited)
{
    open_fd = memory_fd;
    is_detached = memory_fd < 0;
    struct journal_header *fresh = settle_part(map_part(NULL, 0));
    if (inherited) {
        /* Writing is faster than faulting the pages in, but a limit on file sizes would apply to it. */
        SYS(madvise, fresh, ALIGN_UP(inherited->size, PAGE_BYTES), MADV_POPULATE_WRITE);
        memcpy(fresh + 1, journal + 1, inherited->size - sizeof *fresh);
        *fresh = *inherited;
    } else {
        fresh->counters_end = SLOT_COUNTERS_OFFSET;
        fresh->instrumentation = !launch.settings.instruments_at_start;
        PUBLISH(fresh->size, sizeof *fresh);
    }
    SYS(mremap, fresh, SHARED_PART_BYTES, SHARED_PART_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, journal);
}

void journal_close_file(void)
{
    SYS(close, open_fd);
    open_fd = -1;
}

void journal_map_slot(unsigned slot, char *address, const char *previous_part)
{
    if (open_fd >= 0 || is_detached) {
        settle_part(map_part(address, slot + 1));
        return;
    }
    /* With an old size of 0, mremap() maps more of a file for which we hold no descriptor. */
    settle_part(SYS(mremap, previous_part + SHARED_PART_BYTES - PAGE_BYTES, 0, PAGE_BYTES + SHARED_PART_BYTES,
                    MREMAP_MAYMOVE | MREMAP_FIXED, address - PAGE_BYTES));
}

uint32_t journal_new_counters(unsigned count)
{
    uint32_t first = journal->counters_end;
    if (first + count * sizeof(uint64_t) > SLOT_FRAMES_OFFSET)
        refuse_for_size();
    PUBLISH(journal->counters_end, first + count * sizeof(uint64_t));
    return first;
}

static void *begin_record(size_t size)
{
    if (journal->size + size > SHARED_PART_BYTES - PAGE_BYTES)
        refuse_for_size();
    return journal_record(journal->size);
}

static uint32_t end_record(struct record_head *head, enum record_kind kind, size_t size)
{
    uint32_t id = journal->size;
    head->kind = kind;
    head->size = ALIGN_UP(size, 8);
    PUBLISH(journal->size, id + head->size);
    return id;
}

uint32_t journal_add_block(const struct block_record *block, const uint8_t *lengths, const struct probe *probes)
{
    size_t probe_bytes = block->probe_count * sizeof *probes;
    size_t size = offsetof(struct block_record, lengths) + block->instruction_count + probe_bytes;
    struct block_record *record = begin_record(size);
    *record = *block;
    record->counter = journal_new_counters(1 + PROBE_COUNTERS * block->probe_count);
    memcpy(record->lengths, lengths, block->instruction_count);
    if (probe_bytes)
        memcpy(record->lengths + block->instruction_count, probes, probe_bytes);
    return end_record(&record->head, RECORD_BLOCK, size);
}

uint32_t journal_add_arc(uint64_t site, uint32_t object, uint64_t target, uint32_t target_object)
{
    struct arc_record *record = begin_record(sizeof *record);
    *record = (struct arc_record){
        {.object = object}, site, target, target_object, journal_new_counters(1 + settings_costs(&launch.settings))};
    end_record(&record->head, RECORD_ARC, sizeof *record);
    return record->counter;
}
