/* A thread's way to room for its events: a slot, and then one chunk after another. A signal handler may come here at
 * any moment, so each step is either one instruction or taken with signals blocked. */
#include "base/clock.h"
#include "runtime.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL struct hl_cursor_ *hl_cursor_; /* stays NULL without the counter, so that every event comes here */
static THREAD_LOCAL struct local_thread *own;

void forget_thread(void)
{
    hl_cursor_ = NULL;
    own = NULL;
}

static uint64_t stamp(uint32_t code)
{
    return (trace_memory->uses_counter ? hl_counter_() : clock_now_ns()) << WORD_CODE_BITS | code;
}

static uint64_t set_blocked_signals(uint64_t mask)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
    return before;
}

static struct shared_thread *shared_of(const struct local_thread *thread)
{
    return &trace_memory->threads[thread - local_memory()->threads];
}

/* The slot that another copy of the library has claimed. */
static struct local_thread *find_thread(pid_t tid)
{
    struct local_thread *threads = local_memory()->threads;
    for (struct local_thread *thread = threads + trace_memory->threads_used; thread-- > threads;)
        if (__atomic_load_n(&thread->tid, __ATOMIC_ACQUIRE) == tid && thread->serial == shared_of(thread)->serial)
            return thread;
    return NULL;
}

/* ThreadSanitizer cannot see how slots change hands, and would object to pthread_mutex_init(). It does understand that
 * a mutex is taken over from the dead. */
static void hold_for_life(struct shared_thread *shared)
{
    if (!shared->serial)
        shared->life.__data = trace_memory->unused_life.__data;
    if (pthread_mutex_trylock(&shared->life) == EOWNERDEAD)
        pthread_mutex_consistent(&shared->life);
}

static struct local_thread *claim_thread(pid_t tid)
{
    uint32_t slot = 0;
    for (uint32_t state; slot < MAX_THREADS; slot++)
        if ((state = trace_memory->threads[slot].state) == SLOT_FREE &&
            atomic_compare_exchange_strong(&trace_memory->threads[slot].state, &state, SLOT_CLAIMED))
            break;
    if (slot == MAX_THREADS)
        return NULL;
    for (uint32_t used = trace_memory->threads_used; used <= slot;)
        atomic_compare_exchange_weak(&trace_memory->threads_used, &used, slot + 1);

    struct shared_thread *shared = &trace_memory->threads[slot];
    pid_t pid = getpid();
    shared->pid = (uint32_t)pid;
    shared->tid = (uint32_t)tid;
    shared->flags = tid == pid && pid != loading_pid ? ZONE_THREAD_WAS_FORKED : 0;
    shared->pid_namespace = own_pid_namespace();
    shared->claimed_ns = clock_now_ns();
    syscall(SYS_prctl, PR_GET_NAME, shared->name);
    for (size_t i = 0; i < TASK_NAME_BYTES; i++)
        shared->process[i] = (tid == pid ? shared->name : process_name)[i];
    hold_for_life(shared);

    struct local_thread *thread = &local_memory()->threads[slot];
    __atomic_store_n(&thread->tid, tid, __ATOMIC_RELEASE);
    __atomic_store_n(&thread->serial, shared->serial, __ATOMIC_RELEASE);
    thread->cursor.next = 0;
    thread->chunk = 0;
    shared->state = SLOT_LIVE;
    return thread;
}

static struct local_thread *attach_thread(void)
{
    int saved_errno = errno;
    uint64_t blocked = set_blocked_signals(UINT64_MAX);
    pid_t tid = (pid_t)syscall(SYS_gettid);
    struct local_thread *thread = find_thread(tid);
    own = thread = thread ? thread : claim_thread(tid);
    hl_cursor_ = thread && trace_memory->uses_counter ? &thread->cursor : NULL;
    set_blocked_signals(blocked);
    errno = saved_errno;
    return thread;
}

/* The lowest, so that few pages are ever used. 0 if there is none. */
static uint32_t lowest_free_chunk(void)
{
    uint32_t count = trace_memory->greeting.chunk_count;
    for (uint32_t first = 0; first < count; first += 64) {
        uint64_t available = ~trace_memory->taken_chunks[first / 64];
        if (available) {
            uint32_t number = first + (uint32_t)__builtin_ctzll(available) + 1;
            return number <= count ? number : 0;
        }
    }
    return 0;
}

static uint32_t take_chunk(void)
{
    for (uint32_t number; (number = lowest_free_chunk());) {
        uint64_t bit = UINT64_C(1) << (number - 1) % 64;
        if (!(atomic_fetch_or(&trace_memory->taken_chunks[(number - 1) / 64], bit) & bit))
            return number;
    }
    return 0;
}

static void put_other(_Atomic uint64_t *room, uint64_t word, struct other_event event)
{
    uint64_t payloads[OTHER_WORDS - 1];
    other_event_pack(event, payloads);
    for (size_t i = 0; i < OTHER_WORDS - 1; i++)
        atomic_store_explicit(&room[i + 1], payloads[i], memory_order_relaxed);
    atomic_store_explicit(room, word, memory_order_release);
}

static void move_to_chunk(struct local_thread *thread, uint32_t number)
{
    struct shared_thread *shared = shared_of(thread);
    struct chunk *chunk = &trace_memory->chunks[number - 1];
    /* For a thread that has filled one, a call is cheaper than a fault for each page. */
    if (thread->chunk && !local_memory()->is_mapped[number - 1]) {
        local_memory()->is_mapped[number - 1] = true;
        madvise(chunk, sizeof *chunk, MADV_POPULATE_WRITE);
    }
    _Atomic uint64_t *room = chunk->words;
    uint64_t dropped = atomic_exchange(&shared->dropped, (shared->dropped | DROPPED_MASK) + 1) & DROPPED_MASK;
    if (dropped) {
        put_other(room, stamp(WORD_OTHER), (struct other_event){.kind = ZONE_OTHER_GAP, .first = dropped});
        room += OTHER_WORDS;
    }
    *(thread->chunk ? &trace_memory->chunks[thread->chunk - 1].next : &shared->first_chunk) = number;
    thread->chunk = number;
    __atomic_store_n(&thread->cursor.next, (uintptr_t)room, __ATOMIC_RELAXED);
}

static bool has_room(struct local_thread *thread)
{
    uintptr_t next = __atomic_load_n(&thread->cursor.next, __ATOMIC_SEQ_CST);
    /* Each reservation that fails moves it on, and it must not creep through the next chunk's header. */
    while (next && !(next & HL_ROOM_MASK_))
        if (__atomic_compare_exchange_n(&thread->cursor.next, &next, 0, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            return false;
    return next;
}

static void refill(struct local_thread *thread)
{
    int saved_errno = errno;
    uint64_t blocked = set_blocked_signals(UINT64_MAX);
    uint32_t number = has_room(thread) ? 0 : take_chunk();
    if (number)
        move_to_chunk(thread, number);
    set_blocked_signals(blocked);
    errno = saved_errno;
}

/* NULL if the event is dropped, which is counted. */
static struct local_thread *thread_with_room(void)
{
    if (trace_is_over(trace_memory)) {
        __atomic_store_n(&hl_recording_, 0, __ATOMIC_RELAXED);
        forget_thread();
        return NULL;
    }
    struct local_thread *thread = own && own->tid ? own : attach_thread();
    if (!thread) {
        trace_memory->dropped++;
        return NULL;
    }
    for (;;) {
        uint64_t dropped = shared_of(thread)->dropped;
        if (has_room(thread))
            return thread;
        if (lowest_free_chunk())
            refill(thread);
        else if (atomic_compare_exchange_strong(&shared_of(thread)->dropped, &dropped, dropped + 1))
            return NULL;
    }
}

/* NULL if the chunk has no more. */
static _Atomic uint64_t *reserve(struct local_thread *thread, size_t words)
{
    _Atomic uint64_t *room = (_Atomic uint64_t *)hl_reserve_(&thread->cursor, words * sizeof *room);
    if ((uintptr_t)room & HL_ROOM_MASK_ && (uintptr_t)(room + words - 1) & HL_ROOM_MASK_)
        return room;
    for (; (uintptr_t)room & HL_ROOM_MASK_; room++)
        *room = WORD_PAYLOAD;
    return NULL;
}

/* The time is read before room is reserved, as in the header. A handler that comes between then seems to have come
 * just before the event; the other way round, its zones would be squeezed to nothing. */
void hl_record_slowly_(uint32_t code)
{
    if (!hl_recording()) {
        forget_thread(); /* another thread saw the trace end, and this one's cursor must not creep on */
        return;
    }
    uint64_t end = code & WORD_END ? stamp(code) : 0; /* finding room is no part of the zone */
    for (struct local_thread *thread; (thread = thread_with_room());) {
        uint64_t word = end ? end : stamp(code);
        _Atomic uint64_t *room = reserve(thread, 1);
        if (room) {
            atomic_store_explicit(room, word, memory_order_release);
            return;
        }
    }
}

void record_other(hl_id name, struct other_event event)
{
    for (struct local_thread *thread; hl_recording() && (thread = thread_with_room());) {
        uint64_t word = stamp(name | WORD_OTHER);
        _Atomic uint64_t *room = reserve(thread, OTHER_WORDS);
        if (room) {
            put_other(room, word, event);
            return;
        }
    }
}
