/* Trace points for hotlens, in C and C++. They record under `hotlens trace -- CMD` or with HOTLENS_TRACE=FILE, and
 * otherwise cost a load and a branch. -DHOTLENS_DISABLE compiles them away, and the library is then not needed.
 *
 *     void draw(void)
 *     {
 *         HL_ZONE("draw");
 *         HL_COUNT("bytes uploaded", size);
 *     }
 *
 * Everything here may be called on any thread, in a signal handler and after fork(). Nothing changes errno. */
#ifndef HOTLENS_H
#define HOTLENS_H

#include <stdint.h>

/* A name, as recorded. It is 0 while nothing is recording, and every call does nothing with 0. */
typedef uint32_t hl_id;

/* The macros take names that never change, usually literals, and look each up once. For others, use hl_name().
 * Their other arguments are evaluated only while something is recording. */

/* Times the rest of the enclosing block. */
#define HL_ZONE(name) HL_ZONE_ID(HL_ID(name))
#define HL_FUNCTION() HL_ZONE(__func__)

/* A zone that is not a block. Both calls give the same name, on the same thread, and zones nest. */
#define HL_BEGIN(name) hl_begin(HL_ID(name))
#define HL_END(name) hl_end(HL_ID(name))

/* A span that may overlap others and end on another thread. `key` tells apart the open spans of a name in a process. */
#define HL_ASYNC_BEGIN(name, key) HL_WITH_(hl_async_begin, name, key)
#define HL_ASYNC_END(name, key) HL_WITH_(hl_async_end, name, key)

/* Amounts add up, like bytes uploaded. A gauge holds until its next value, like the length of a queue. */
#define HL_COUNT(name, amount) HL_WITH_(hl_count, name, amount)
#define HL_GAUGE(name, value) HL_WITH_(hl_gauge, name, value)

#ifdef __cplusplus
extern "C" {
#endif

#define HL_INLINE_ static __inline__ __attribute__((always_inline, unused, no_instrument_function))
#define HL_JOIN_(a, b) a##b
#define HL_UNIQUE_(prefix, number) HL_JOIN_(prefix, number)

#ifndef HOTLENS_DISABLE

#ifndef HL_API
#define HL_API __attribute__((visibility("default")))
#endif

/* The id of a name that never changes. */
#define HL_ID(name)                                           \
    __extension__({                                           \
        static hl_id hl_cache_;                               \
        hl_cached_name(&hl_cache_, name, __FILE__, __LINE__); \
    })

/* Times the rest of the enclosing block under an id. */
#define HL_ZONE_ID(id) \
    const hl_id HL_UNIQUE_(hl_zone_, __COUNTER__) __attribute__((cleanup(hl_leave_), unused)) = hl_enter_(id)

/* Copies a name that was made at run time. Equal names have equal ids, which last as long as the process. */
HL_API hl_id hl_name(const char *name);

/* Ends a frame and starts the next. */
HL_API void hl_frame(void);

/* Names the calling thread in the trace. Without it, a thread has the name that the system gives it. */
HL_API void hl_thread_name(const char *name);

HL_API void hl_count(hl_id name, int64_t amount);
HL_API void hl_gauge(hl_id name, double value);
HL_API void hl_async_begin(hl_id name, uint64_t key);
HL_API void hl_async_end(hl_id name, uint64_t key);

/* An even id begins a zone and the next odd id ends it. `hotlens trace --names FILE` names them from #defines. */
HL_API void hl_mark(int id);
/* hl_count(), under a number that is named in the same way. */
HL_API void hl_mark_count(int id, int64_t amount);

/* CLOCK_MONOTONIC_RAW. */
HL_API uint64_t hl_now_ns(void);

/* Work that a GPU has finished, with times on the clock of hl_now_ns(). Spans of a queue nest or follow each other. */
HL_API void hl_gpu_span(hl_id queue, hl_id name, uint64_t start_ns, uint64_t end_ns);

/* Adds events that the caller had to give up, such as GPU spans, to the count of those dropped. */
HL_API void hl_dropped(uint32_t events);

/* What ends in an underscore serves the inline functions, and is not for programs. */
struct hl_cursor_ {
    uintptr_t next; /* where this thread's next event goes */
};
enum {
    HL_BEGIN_ = 0,
    HL_END_ = 1,
    HL_TIME_SHIFT_ = 20,   /* an event is one word: the counter's low bits, above an id and a kind */
    HL_ROOM_MASK_ = 0xff00 /* none of these bits is set in `next` when the buffer is used up */
};
HL_API extern int hl_recording_;
HL_API extern __thread struct hl_cursor_ *hl_cursor_ __attribute__((tls_model("initial-exec")));
HL_API hl_id hl_register_(hl_id *cache, const char *name, const char *file, int line) __attribute__((cold));
HL_API void hl_record_slowly_(uint32_t code);

HL_INLINE_ int hl_recording(void)
{
    return __atomic_load_n(&hl_recording_, __ATOMIC_RELAXED);
}

/* The id of `name`, kept in `*cache`, which starts as 0. So a table of names costs nothing until they are used.
 * `file` may be null. */
HL_INLINE_ hl_id hl_cached_name(hl_id *cache, const char *name, const char *file, int line)
{
    hl_id id;

    if (!hl_recording())
        return 0;
    id = __atomic_load_n(cache, __ATOMIC_RELAXED);
    return __builtin_expect(id != 0, 1) ? id : hl_register_(cache, name, file, line);
}

#if defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__))
#define HL_HAS_COUNTER_ 1
HL_INLINE_ uint64_t hl_counter_(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}
#endif

/* One instruction, so that a signal handler gets other room. Only this thread comes here, so x86 needs no lock. */
HL_INLINE_ uintptr_t hl_reserve_(struct hl_cursor_ *cursor, uintptr_t bytes)
{
#ifdef __x86_64__
    __asm__ __volatile__("xadd {%0, %1|%1, %0}" : "+r"(bytes), "+m"(cursor->next) : : "cc");
    return bytes;
#else
    return __atomic_fetch_add(&cursor->next, bytes, __ATOMIC_RELAXED);
#endif
}

HL_INLINE_ void hl_record_(uint32_t code)
{
#ifdef HL_HAS_COUNTER_
    struct hl_cursor_ *cursor = hl_cursor_;

    if (__builtin_expect(!!cursor, 1)) {
        uint64_t event = hl_counter_() << HL_TIME_SHIFT_ | code;
        uintptr_t room = hl_reserve_(cursor, sizeof event);

        if (__builtin_expect((room & HL_ROOM_MASK_) != 0, 1)) {
#ifdef __cplusplus
            __atomic_store_n(reinterpret_cast<uint64_t *>(room), event, __ATOMIC_RELEASE);
#else
            __atomic_store_n((uint64_t *)room, event, __ATOMIC_RELEASE);
#endif
            return;
        }
    }
#endif
    hl_record_slowly_(code);
}

HL_INLINE_ void hl_begin(hl_id name)
{
    if (name)
        hl_record_(name | HL_BEGIN_);
}

HL_INLINE_ void hl_end(hl_id name)
{
    if (name)
        hl_record_(name | HL_END_);
}

HL_INLINE_ hl_id hl_enter_(hl_id name)
{
    hl_begin(name);
    return name;
}

HL_INLINE_ void hl_leave_(const hl_id *name)
{
    hl_end(*name);
}

#define HL_WITH_(call, name, argument) (hl_recording() ? call(HL_ID(name), argument) : (void)0)

#else /* HOTLENS_DISABLE */

/* Arguments still count as used, and their types are still checked. */
#define HL_ID(name) (0 ? hl_name(name) : 0U)
#define HL_ZONE_ID(id) const hl_id HL_UNIQUE_(hl_zone_, __COUNTER__) __attribute__((unused)) = (0 ? (id) : 0U)
#define HL_WITH_(call, name, argument) (0 ? call(HL_ID(name), argument) : (void)0)
#define HL_UNUSED_ __attribute__((unused))

/* clang-format off */
HL_INLINE_ int hl_recording(void) { return 0; }
HL_INLINE_ hl_id hl_name(const char *name HL_UNUSED_) { return 0; }
HL_INLINE_ hl_id hl_cached_name(hl_id *cache HL_UNUSED_, const char *name HL_UNUSED_, const char *file HL_UNUSED_,
                                int line HL_UNUSED_) { return 0; }
HL_INLINE_ void hl_begin(hl_id name HL_UNUSED_) {}
HL_INLINE_ void hl_end(hl_id name HL_UNUSED_) {}
HL_INLINE_ void hl_frame(void) {}
HL_INLINE_ void hl_thread_name(const char *name HL_UNUSED_) {}
HL_INLINE_ void hl_count(hl_id name HL_UNUSED_, int64_t amount HL_UNUSED_) {}
HL_INLINE_ void hl_gauge(hl_id name HL_UNUSED_, double value HL_UNUSED_) {}
HL_INLINE_ void hl_async_begin(hl_id name HL_UNUSED_, uint64_t key HL_UNUSED_) {}
HL_INLINE_ void hl_async_end(hl_id name HL_UNUSED_, uint64_t key HL_UNUSED_) {}
HL_INLINE_ void hl_mark(int id HL_UNUSED_) {}
HL_INLINE_ void hl_mark_count(int id HL_UNUSED_, int64_t amount HL_UNUSED_) {}
HL_INLINE_ uint64_t hl_now_ns(void) { return 0; }
HL_INLINE_ void hl_gpu_span(hl_id queue HL_UNUSED_, hl_id name HL_UNUSED_, uint64_t start_ns HL_UNUSED_,
                            uint64_t end_ns HL_UNUSED_) {}
HL_INLINE_ void hl_dropped(uint32_t events HL_UNUSED_) {}
/* clang-format on */

#endif /* HOTLENS_DISABLE */

#ifdef __cplusplus
}
#endif

#endif
