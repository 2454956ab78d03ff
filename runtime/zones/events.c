/* The calls of hotlens.h that are not inline. */
#include "base/clock.h"
#include "runtime.h"

#include <errno.h>

enum {
    CACHED_MARKS = 4096
};

hl_id hl_name(const char *name)
{
    return intern_name((struct zone_name){.text = name});
}

hl_id hl_register_(hl_id *cache, const char *name, const char *file, int line)
{
    hl_id id = intern_name((struct zone_name){.text = name, .file = file, .line = (uint32_t)line});
    __atomic_store_n(cache, id, __ATOMIC_RELEASE);
    return id;
}

static void record_named(hl_id name, enum zone_other kind, uint64_t value)
{
    if (name)
        record_other(name, (struct other_event){.kind = kind, .first = value});
}

void hl_frame(void)
{
    if (!hl_recording())
        return;
    int saved_errno = errno;
    struct timespec ran = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran);
    errno = saved_errno;
    uint64_t cpu_ns = (uint64_t)ran.tv_sec * NS_PER_SECOND + (uint64_t)ran.tv_nsec;
    record_other(0, (struct other_event){.kind = ZONE_OTHER_FRAME, .first = cpu_ns});
}

void hl_thread_name(const char *name)
{
    record_other(hl_name(name), (struct other_event){.kind = OTHER_THREAD_NAME});
}

void hl_count(hl_id name, int64_t amount)
{
    record_named(name, ZONE_OTHER_COUNT, zigzag(amount));
}

void hl_gauge(hl_id name, double value)
{
    union {
        double value;
        uint64_t bits;
    } gauge = {value};
    record_named(name, ZONE_OTHER_GAUGE, __builtin_bswap64(gauge.bits));
}

void hl_async_begin(hl_id name, uint64_t key)
{
    record_named(name, ZONE_OTHER_ASYNC_BEGIN, key);
}

void hl_async_end(hl_id name, uint64_t key)
{
    record_named(name, ZONE_OTHER_ASYNC_END, key);
}

static hl_id mark_name(uint32_t number)
{
    static hl_id cache[CACHED_MARKS];
    hl_id id = number < CACHED_MARKS ? __atomic_load_n(&cache[number], __ATOMIC_RELAXED) : 0;
    if (id)
        return id;
    id = intern_name((struct zone_name){.kind = ZONE_NAME_MARK, .value = number});
    if (number < CACHED_MARKS)
        __atomic_store_n(&cache[number], id, __ATOMIC_RELEASE);
    return id;
}

void hl_mark(int id)
{
    hl_id name = hl_recording() ? mark_name((uint32_t)id & ~1U) : 0;
    if (name)
        hl_record_(name | (id & 1 ? HL_END_ : HL_BEGIN_));
}

void hl_mark_count(int id, int64_t amount)
{
    if (hl_recording())
        hl_count(mark_name((uint32_t)id), amount);
}

uint64_t hl_now_ns(void)
{
    return clock_now_ns();
}

void hl_gpu_span(hl_id queue, hl_id name, uint64_t start_ns, uint64_t end_ns)
{
    if (queue && name)
        record_other(name, (struct other_event){ZONE_OTHER_GPU_SPAN, queue, start_ns, end_ns});
}

void hl_dropped(uint32_t events)
{
    if (hl_recording())
        trace_memory->dropped += events;
}
