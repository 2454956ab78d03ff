#include "trace/collector.h"

#include "base/clock.h"
#include "trace/ticks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TURN_CHUNKS = 32,             /* of one thread, before the others have theirs */
    BEHIND_CHUNKS = 128,          /* moved without a rest */
    HOLE_WORDS = 4 * OTHER_WORDS, /* the most that nested signal handlers leave unwritten in a row */
};
#define BUSY_SLEEP_NS NS_PER_MS
#define IDLE_SLEEP_NS (5 * NS_PER_MS)
#define FLUSH_NS (250 * NS_PER_MS) /* what is lost if the collector itself is killed */
#define QUARANTINE_NS (2 * NS_PER_SECOND)

struct followed_thread {
    struct zone_stream stream;
    uint32_t chunk;
    uint32_t position;
    bool has_hole;     /* in this chunk */
    bool has_own_name; /* from hl_thread_name() */
    uint64_t named_ns; /* `stream.last_ns` when the system was last asked for its name */
    char name[TASK_NAME_BYTES];
};

struct collector {
    struct trace_memory *memory;
    int fd;
    uint32_t chunk_count;
    bool uses_counter;
    uint64_t pid_namespace;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
    struct zone_writer *writer;
    struct tick_clock clock;
    uint64_t flushed_ns;
    uint64_t event_count;
    uint32_t unrested_chunks;
    uint32_t quarantined;
    uint64_t quarantine_ends_ns[MAX_CHUNKS];
    uint32_t name_numbers[NAME_SLOTS]; /* in the file, or 0 */
    struct followed_thread threads[MAX_THREADS];
};

struct collector *collector_new(uint32_t buffer_mb)
{
    struct collector *collector =
        mmap(NULL, sizeof *collector, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (collector == MAP_FAILED)
        return NULL;
    collector->chunk_count = buffer_mb * (1024 * 1024 / CHUNK_BYTES);
    collector->memory = trace_memory_create(collector->chunk_count, &collector->fd);
    if (!collector->memory) {
        int cause = errno;
        collector_free(collector);
        errno = cause;
        return NULL;
    }
    collector->uses_counter = collector->memory->uses_counter = counter_is_reliable();
    collector->pid_namespace = own_pid_namespace();
    tick_clock_update(&collector->clock, clock_reading_now(collector->uses_counter));
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    if (collector->memory)
        munmap(collector->memory, trace_memory_size(collector->chunk_count));
    if (collector->fd >= 0)
        close(collector->fd);
    munmap(collector, sizeof *collector);
}

/* Not through libc, which knows nothing of the lone collector's process. */
void collector_bind_to_thread(struct collector *collector)
{
    _Atomic uint32_t *life = &collector->memory->collector_life;
    collector->robust_entry.next = &collector->robust_head.list;
    collector->robust_head = (struct robust_list_head){
        .list = {&collector->robust_entry}, .futex_offset = (intptr_t)life - (intptr_t)&collector->robust_entry};
    *life = (uint32_t)syscall(SYS_gettid);
    syscall(SYS_set_robust_list, &collector->robust_head, sizeof collector->robust_head);
}

int collector_fd(const struct collector *collector)
{
    return collector->fd;
}

struct trace_memory *collector_memory(const struct collector *collector)
{
    return collector->memory;
}

bool collector_is_behind(const struct collector *collector)
{
    return collector->unrested_chunks > BEHIND_CHUNKS;
}

uint64_t collector_event_count(const struct collector *collector)
{
    return collector->event_count;
}

/* Names */

struct name_copy {
    struct zone_name name;
    char text[NAME_TEXT_LIMIT], file[NAME_TEXT_LIMIT];
};

static size_t copy_text(char copy[NAME_TEXT_LIMIT], const struct trace_memory *memory, size_t offset)
{
    size_t length = 0;
    while (length < NAME_TEXT_LIMIT - 1 && offset + length < NAME_ARENA_BYTES &&
           (copy[length] = (char)memory->arena[offset + length]))
        length++;
    copy[length] = '\0';
    return offset + length + 1;
}

static void copy_name(struct name_copy *copy, struct trace_memory *memory, uint32_t slot)
{
    uint32_t offset = memory->names[slot];
    struct shared_name shared;
    if (!offset || offset > NAME_ARENA_BYTES - sizeof shared) {
        copy->name = (struct zone_name){.text = slot == TOO_MANY_NAMES ? "[too many names]" : "[unknown]"};
        return;
    }
    memcpy(&shared, memory->arena + offset, sizeof shared);
    copy_text(copy->file, memory, copy_text(copy->text, memory, offset + sizeof shared));
    copy->name = (struct zone_name){shared.kind, shared.value, shared.line, copy->text, copy->file};
}

static uint32_t slot_of(uint64_t word)
{
    return (word & WORD_CODE_MASK) >> WORD_KIND_BITS;
}

static uint32_t name_number(struct collector *collector, uint32_t slot, bool may_be_function)
{
    if (slot && !collector->name_numbers[slot]) {
        struct name_copy copy;
        copy_name(&copy, collector->memory, slot);
        if (copy.name.kind == ZONE_NAME_FUNCTION)
            copy.name.line = may_be_function ? name_number(collector, copy.name.line % NAME_SLOTS, false) : 0;
        collector->name_numbers[slot] = zone_write_name(collector->writer, &copy.name);
    }
    return collector->name_numbers[slot];
}

/* Threads */

static struct shared_thread *shared_of(struct collector *collector, const struct followed_thread *thread)
{
    return &collector->memory->threads[thread - collector->threads];
}

static void describe_thread(struct collector *collector, struct followed_thread *thread, const char *name)
{
    const struct shared_thread *shared = shared_of(collector, thread);
    char process[TASK_NAME_BYTES] = "";
    memcpy(process, shared->process, sizeof process - 1);
    zone_write_thread(collector->writer, &thread->stream,
                      &(struct zone_thread_facts){shared->pid, shared->tid, shared->flags, name, process});
}

static bool has_ended(const struct shared_thread *shared)
{
    return __atomic_load_n(&shared->life.__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED;
}

/* A thread is often named by its creator, after it has started. */
static void follow_renaming(struct collector *collector, struct followed_thread *thread)
{
    struct shared_thread *shared = shared_of(collector, thread);
    if (thread->has_own_name || shared->pid_namespace != collector->pid_namespace)
        return;
    thread->named_ns = thread->stream.last_ns;
    char path[64];
    char name[TASK_NAME_BYTES];
    snprintf(path, sizeof path, "/proc/%u/task/%u/comm", shared->pid, shared->tid);
    if (read_task_name(path, name) && strcmp(name, thread->name) != 0 && !has_ended(shared)) {
        memcpy(thread->name, name, sizeof name);
        describe_thread(collector, thread, name);
    }
}

/* Events */

static void write_gap(struct collector *collector, struct followed_thread *thread, uint64_t time_ns, uint64_t dropped)
{
    zone_write_other(collector->writer, &thread->stream, time_ns, 0, ZONE_OTHER_GAP, (uint64_t[3]){dropped});
}

static void write_other(struct collector *collector, struct followed_thread *thread, uint64_t word,
                        struct other_event event)
{
    uint64_t time_ns = tick_clock_ns(&collector->clock, word);
    time_ns = time_ns > thread->stream.last_ns ? time_ns : thread->stream.last_ns;
    uint64_t arguments[3] = {event.first};
    if (event.kind == OTHER_THREAD_NAME) {
        struct name_copy copy;
        copy_name(&copy, collector->memory, slot_of(word));
        thread->has_own_name = true;
        describe_thread(collector, thread, copy.name.text);
        return;
    }
    if (event.kind == ZONE_OTHER_GPU_SPAN) {
        arguments[0] = zigzag((int64_t)(time_ns - event.first));
        arguments[1] = event.second > event.first ? event.second - event.first : 0;
        arguments[2] = name_number(collector, slot_of(event.queue), true);
    }
    zone_write_other(collector->writer, &thread->stream, time_ns, name_number(collector, slot_of(word), true),
                     event.kind, arguments);
}

static uint64_t word_at(struct chunk *chunk, uint32_t position)
{
    return position < CHUNK_WORDS ? atomic_load_explicit(&chunk->words[position], memory_order_acquire) : 0;
}

/* Nearly all events: begins and ends whose names are known. Slot 0 has no number, so an unwritten word stops it too. */
static void move_zones(struct collector *collector, struct followed_thread *thread, struct chunk *chunk)
{
    _Static_assert((int)CHUNK_WORDS <= ZONE_PEN_EVENTS && (int)WORD_END == ZONE_OP_END, "one pen writes a chunk");
    const struct tick_scale scale = collector->clock.scale;
    struct zone_pen pen = zone_pen_take(collector->writer, &thread->stream);
    uint32_t position = thread->position;
    for (; position < CHUNK_WORDS; position++) {
        uint64_t word = word_at(chunk, position);
        uint32_t number = collector->name_numbers[slot_of(word)];
        if (__builtin_expect(!number || word & WORD_PAYLOAD, 0))
            break;
        zone_pen_write(&pen, number << ZONE_OP_BITS | (word & WORD_END), tick_scale_ns(&scale, word));
    }
    zone_pen_put_back(collector->writer, &thread->stream, pen);
    thread->position = position;
}

/* Up to the first word that is not written yet. */
static void move_words(struct collector *collector, struct followed_thread *thread, struct chunk *chunk)
{
    uint32_t start = thread->position;
    for (uint64_t word; (word = word_at(chunk, thread->position));) {
        enum word_kind kind = word & WORD_KIND_MASK;
        thread->position++;
        if (kind == WORD_OTHER) {
            uint64_t payloads[OTHER_WORDS - 1];
            for (size_t i = 0; i < OTHER_WORDS - 1; i++)
                payloads[i] = word_at(chunk, thread->position++);
            write_other(collector, thread, word, other_event_unpack(payloads));
        } else if (kind != WORD_PAYLOAD) {
            (kind == WORD_BEGIN ? zone_write_begin : zone_write_end)(collector->writer, &thread->stream,
                                                                     tick_clock_ns(&collector->clock, word),
                                                                     name_number(collector, slot_of(word), true));
            if (!collector->clock.has_jumped)
                move_zones(collector, thread, chunk);
        }
    }
    collector->event_count += thread->position - start;
}

/* A signal handler that interrupts an event and never returns leaves a hole, with later words beyond it. */
static bool skip_hole(struct collector *collector, struct followed_thread *thread, struct chunk *chunk, bool is_full)
{
    uint32_t next = thread->position + 1;
    while (next < CHUNK_WORDS && !word_at(chunk, next))
        if (next++ - thread->position > HOLE_WORDS && !is_full)
            return false;
    if (next >= CHUNK_WORDS && !is_full)
        return false;
    if (!word_at(chunk, thread->position)) {
        write_gap(collector, thread, 0, 1);
        thread->position = next;
        thread->has_hole = true;
    }
    return true;
}

/* Chunks */

static bool is_chunk(const struct collector *collector, uint32_t number)
{
    return number && number <= collector->chunk_count;
}

static struct chunk *chunk_at(struct collector *collector, uint32_t number)
{
    return is_chunk(collector, number) ? &collector->memory->chunks[number - 1] : NULL;
}

static void free_chunk(struct collector *collector, uint32_t number, uint32_t words)
{
    memset((void *)chunk_at(collector, number), 0,
           CHUNK_HEADER_BYTES + 8 * (words < CHUNK_WORDS ? words : CHUNK_WORDS));
    collector->memory->taken_chunks[(number - 1) / 64] &= ~(UINT64_C(1) << (number - 1) % 64);
}

static void leave_chunk(struct collector *collector, struct followed_thread *thread, uint32_t next)
{
    if (thread->has_hole) { /* the handler may yet return, and the hole be filled */
        collector->quarantine_ends_ns[thread->chunk - 1] = collector->clock.latest.ns + QUARANTINE_NS;
        collector->quarantined++;
    } else {
        free_chunk(collector, thread->chunk, thread->position);
    }
    thread->chunk = next;
    thread->position = 0;
    thread->has_hole = false;
}

static void end_quarantines(struct collector *collector)
{
    for (uint32_t i = 0; collector->quarantined && i < collector->chunk_count; i++)
        if (collector->quarantine_ends_ns[i] && collector->quarantine_ends_ns[i] < collector->clock.latest.ns) {
            collector->quarantine_ends_ns[i] = 0;
            collector->quarantined--;
            free_chunk(collector, i + 1, CHUNK_WORDS);
        }
}

/* Returns how many chunks it finished. Unless `is_last`, a hole is waited for until the thread is far beyond it. */
static uint32_t move_chunks(struct collector *collector, struct followed_thread *thread, uint32_t limit, bool is_last)
{
    if (!thread->chunk)
        thread->chunk = shared_of(collector, thread)->first_chunk;
    uint32_t count = 0;
    for (struct chunk *chunk; count < limit && (chunk = chunk_at(collector, thread->chunk));) {
        struct chunk *next = chunk_at(collector, chunk->next); /* first: once there is one, this chunk is full */
        move_words(collector, thread, chunk);
        if (thread->position < CHUNK_WORDS) {
            if (!(is_last || (next && next->next)) || !skip_hole(collector, thread, chunk, next))
                break;
        } else if (next) {
            leave_chunk(collector, thread, (uint32_t)(next - collector->memory->chunks) + 1);
            collector->unrested_chunks++;
            count++;
        } else {
            break;
        }
    }
    return count;
}

static void write_last_gap(struct collector *collector, struct followed_thread *thread)
{
    uint64_t dropped = atomic_fetch_and(&shared_of(collector, thread)->dropped, ~DROPPED_MASK) & DROPPED_MASK;
    if (dropped)
        write_gap(collector, thread, collector->clock.latest.ns, dropped);
}

static void retire_thread(struct collector *collector, struct followed_thread *thread)
{
    struct shared_thread *shared = shared_of(collector, thread);
    write_last_gap(collector, thread);
    if (is_chunk(collector, thread->chunk))
        leave_chunk(collector, thread, 0);
    *thread = (struct followed_thread){0};
    shared->first_chunk = 0;
    shared->serial++;
    shared->state = SLOT_FREE;
}

enum round {
    ROUND_USUAL,
    ROUND_CATCHING_UP,
    ROUND_LAST,
};

/* Returns whether the thread has more. */
static bool attend_thread(struct collector *collector, struct followed_thread *thread, enum round round, bool flushes)
{
    struct shared_thread *shared = shared_of(collector, thread);
    bool is_new = !thread->stream.number;
    if (is_new) {
        memcpy(thread->name, shared->name, sizeof thread->name - 1);
        describe_thread(collector, thread, thread->name);
    }
    bool is_gone = has_ended(shared);
    uint32_t limit = round == ROUND_USUAL ? TURN_CHUNKS : collector->chunk_count;
    bool has_more = move_chunks(collector, thread, limit, is_gone || round == ROUND_LAST) == limit;
    if (is_gone && !has_more)
        retire_thread(collector, thread);
    else if (round != ROUND_USUAL)
        write_last_gap(collector, thread);
    if (!is_gone && (is_new || (flushes && thread->named_ns != thread->stream.last_ns)))
        follow_renaming(collector, thread);
    return has_more;
}

/* The earliest thread that had this one's ids until it exec'd and is not retired yet, or else this one. */
static struct followed_thread *first_with_ids(struct collector *collector, struct followed_thread *thread,
                                              uint32_t used)
{
    const struct shared_thread *threads = collector->memory->threads;
    const struct shared_thread *first = shared_of(collector, thread);
    if (thread->stream.number || first->tid != first->pid)
        return thread;
    for (const struct shared_thread *other = threads; other < threads + used; other++)
        if (other->state == SLOT_LIVE && other->tid == first->tid && other->claimed_ns < first->claimed_ns &&
            has_ended(other))
            first = other;
    return &collector->threads[first - threads];
}

/* A reader joins samples by thread id, so it needs all events from before an exec first. */
static bool attend_in_order(struct collector *collector, uint32_t slot, uint32_t used, enum round round, bool flushes)
{
    struct followed_thread *thread = &collector->threads[slot];
    struct followed_thread *first;
    for (uint32_t turn = 0; turn < used && (first = first_with_ids(collector, thread, used)) != thread; turn++)
        attend_thread(collector, first, ROUND_CATCHING_UP, flushes);
    return attend_thread(collector, thread, round, flushes);
}

static bool make_round(struct collector *collector, struct zone_writer *writer, enum round round)
{
    collector->writer = writer;
    tick_clock_update(&collector->clock, clock_reading_now(collector->uses_counter));
    bool flushes = round != ROUND_USUAL || collector->clock.latest.ns - collector->flushed_ns >= FLUSH_NS;
    bool has_more = false;
    uint32_t used = collector->memory->threads_used;
    used = used < MAX_THREADS ? used : MAX_THREADS;
    for (uint32_t i = 0; i < used; i++)
        if (collector->memory->threads[i].state == SLOT_LIVE)
            has_more |= attend_in_order(collector, i, used, round, flushes);
    if (flushes) {
        collector->flushed_ns = collector->clock.latest.ns;
        end_quarantines(collector);
        zone_writer_flush(writer);
    }
    return has_more;
}

uint64_t collector_drain(struct collector *collector, struct zone_writer *writer)
{
    if (make_round(collector, writer, ROUND_USUAL))
        return 0;
    bool is_busy = collector->unrested_chunks;
    collector->unrested_chunks = 0;
    return is_busy ? BUSY_SLEEP_NS : IDLE_SLEEP_NS;
}

struct zone_ending collector_catch_up(struct collector *collector, struct zone_writer *writer)
{
    make_round(collector, writer, ROUND_CATCHING_UP);
    return (struct zone_ending){.time_ns = collector->clock.latest.ns, .dropped = collector->memory->dropped};
}

struct zone_ending collector_end(struct collector *collector, struct zone_writer *writer)
{
    collector->memory->collector_life = FUTEX_OWNER_DIED;
    make_round(collector, writer, ROUND_LAST);
    /* A daemon that the command left would otherwise keep the pages. */
    fallocate(collector->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, sizeof(struct trace_memory),
              (off_t)collector->chunk_count * CHUNK_BYTES);
    return (struct zone_ending){.time_ns = collector->clock.latest.ns, .dropped = collector->memory->dropped};
}

bool collector_has_live_threads(const struct collector *collector)
{
    for (uint32_t i = 0; i < collector->memory->threads_used && i < MAX_THREADS; i++)
        if (collector->threads[i].stream.number)
            return true;
    return false;
}
