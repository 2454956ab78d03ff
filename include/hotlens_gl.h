/* GPU zones for OpenGL and OpenGL ES, from timer queries that are read without waiting. It needs no GL header.
 *
 *     static struct hl_gl gpu;                    // one for each context
 *     hl_gl_init(&gpu, "GPU", get_proc_address);
 *     while (running) {
 *         {
 *             HL_GL_ZONE(&gpu, "shadows");
 *             draw_shadows();
 *         }
 *         swap_buffers();
 *         hl_gl_collect(&gpu);
 *         hl_frame();
 *     }
 *     hl_gl_destroy(&gpu);
 *
 * Call these only while the context is current, and not inside glBegin or glNewList. They raise no GL error. While
 * nothing is recording they make no GL call, and -DHOTLENS_DISABLE compiles them away. */
#ifndef HOTLENS_GL_H
#define HOTLENS_GL_H

#include "hotlens.h"

#include <string.h>

/* Times, on the GPU, the commands that the rest of the enclosing block issues. Zones nest. */
#define HL_GL_ZONE(gl, name)                                                                                  \
    struct hl_gl *const HL_UNIQUE_(hl_gl_zone_, __COUNTER__) __attribute__((cleanup(hl_gl_leave_), unused)) = \
        hl_gl_enter_(gl, HL_ID(name))

/* Finds a GL function by name, as eglGetProcAddress does. */
typedef void (*hl_gl_function)(void);
typedef hl_gl_function (*hl_gl_loader)(const char *name);

enum {
    HL_GL_SPANS_ = 4096, /* that wait for their results; further ones are dropped, and counted */
    HL_GL_DEPTH_ = 32,
    HL_GL_VERSION_ = 0x1F02,
    HL_GL_EXTENSIONS_ = 0x1F03,
    HL_GL_NUM_EXTENSIONS_ = 0x821D,
    HL_GL_QUERY_COUNTER_BITS_ = 0x8864,
    HL_GL_QUERY_RESULT_ = 0x8866,
    HL_GL_QUERY_RESULT_AVAILABLE_ = 0x8867,
    HL_GL_TIMESTAMP_ = 0x8E28,
    HL_GL_GPU_DISJOINT_ = 0x8FBB,
    HL_GL_QUERY_BUFFER_ = 0x9192,
    HL_GL_QUERY_BUFFER_BINDING_ = 0x9193
};

struct hl_gl_span_ {
    hl_id name;
    unsigned queries[2]; /* the second is 0 while the span is open */
    unsigned depth;
    uint64_t issued_ns;
};

/* Its fields are not for programs. */
struct hl_gl {
    hl_id queue; /* 0 unless the timer works */
    int version; /* 33 for 3.3 */
    int is_es, has_query_buffers;
    int disjoint; /* the GL's flag, which reading clears, has been seen set */

    const char *(*get_string)(unsigned name);
    const char *(*get_string_at)(unsigned name, unsigned index);
    void (*get_integer)(unsigned name, int *value);
    void (*get_integer64)(unsigned name, int64_t *value);
    void (*bind_buffer)(unsigned target, unsigned buffer);
    void (*gen_queries)(int count, unsigned *queries);
    void (*delete_queries)(int count, const unsigned *queries);
    void (*query_counter)(unsigned query, unsigned target);
    void (*get_query)(unsigned target, unsigned name, int *value);
    void (*get_result)(unsigned query, unsigned name, uint64_t *value);

    /* The GPU's clock has `bits` bits, read `gpu_ns` at `cpu_ns`, and takes `rate` of our nanoseconds for one. */
    int bits;
    uint64_t gpu_ns, cpu_ns, last_end_ns;
    double rate;

    unsigned oldest, next; /* of `spans`, which is a ring in the order of beginning */
    unsigned depth, spare_count;
    struct hl_gl_span_ *open[HL_GL_DEPTH_];
    struct hl_gl_span_ spans[HL_GL_SPANS_];
    unsigned spare[2 * HL_GL_SPANS_]; /* queries that have been read; drivers pay for each, so few are made */
};

#define HL_GL_INLINE_ static __inline__ __attribute__((unused, no_instrument_function))
#ifdef __cplusplus
#define HL_GL_CAST_(type, value) static_cast<type>(value)
#else
#define HL_GL_CAST_(type, value) ((type)(value))
#endif

HL_GL_INLINE_ int hl_gl_load_(void *field, hl_gl_loader load, const char *name)
{
    hl_gl_function function = load(name);

    memcpy(field, &function, sizeof function);
    return !!function;
}

HL_GL_INLINE_ int hl_gl_has_(const struct hl_gl *gl, const char *extension)
{
    size_t length = strlen(extension);
    const char *list;
    int count = 0;

    if (gl->version >= 30) { /* a core profile has no single list */
        gl->get_integer(HL_GL_NUM_EXTENSIONS_, &count);
        while (count-- > 0)
            if (!strcmp(gl->get_string_at(HL_GL_EXTENSIONS_, HL_GL_CAST_(unsigned, count)), extension))
                return 1;
        return 0;
    }
    for (list = gl->get_string(HL_GL_EXTENSIONS_); list && (list = strstr(list, extension)); list += length)
        if (list[length] == ' ' || !list[length])
            return 1;
    return 0;
}

/* Learns the version, which is all that hl_gl_has_() needs. */
HL_GL_INLINE_ int hl_gl_identify_(struct hl_gl *gl, hl_gl_loader load)
{
    const char *text;

    if (!hl_gl_load_(&gl->get_string, load, "glGetString") || !hl_gl_load_(&gl->get_integer, load, "glGetIntegerv"))
        return 0;
    text = gl->get_string(HL_GL_VERSION_);
    if (!text || !strchr(text, '.'))
        return 0;
    gl->is_es = !strncmp(text, "OpenGL ES", 9);
    text = strchr(text, '.');
    gl->version = (text[-1] - '0') * 10 + text[1] - '0';
    return gl->version < 30 || hl_gl_load_(&gl->get_string_at, load, "glGetStringi");
}

HL_GL_INLINE_ int hl_gl_load_timer_(struct hl_gl *gl, hl_gl_loader load)
{
    const int es = gl->is_es;

    if (es ? !hl_gl_has_(gl, "GL_EXT_disjoint_timer_query") : gl->version < 33 && !hl_gl_has_(gl, "GL_ARB_timer_query"))
        return 0;
    if (!es && gl->version < 32 && !hl_gl_has_(gl, "GL_ARB_sync")) /* glGetInteger64v has an address even so */
        return 0;
    gl->has_query_buffers = !es && (gl->version >= 44 || hl_gl_has_(gl, "GL_ARB_query_buffer_object"));
    return hl_gl_load_(&gl->get_integer64, load, es && gl->version < 30 ? "glGetInteger64vEXT" : "glGetInteger64v") &&
           hl_gl_load_(&gl->bind_buffer, load, "glBindBuffer") &&
           hl_gl_load_(&gl->gen_queries, load, es ? "glGenQueriesEXT" : "glGenQueries") &&
           hl_gl_load_(&gl->delete_queries, load, es ? "glDeleteQueriesEXT" : "glDeleteQueries") &&
           hl_gl_load_(&gl->query_counter, load, es ? "glQueryCounterEXT" : "glQueryCounter") &&
           hl_gl_load_(&gl->get_query, load, es ? "glGetQueryivEXT" : "glGetQueryiv") &&
           hl_gl_load_(&gl->get_result, load, es ? "glGetQueryObjectui64vEXT" : "glGetQueryObjectui64v");
}

/* The distance from `guess` to the nearest time at which the GPU's clock shows `reading`. */
HL_GL_INLINE_ int64_t hl_gl_unwrap_(const struct hl_gl *gl, uint64_t reading, uint64_t guess)
{
    return HL_GL_CAST_(int64_t, (reading - guess) << (64 - gl->bits)) >> (64 - gl->bits);
}

/* GPU nanoseconds from the last calibration to `reading`, which was taken at about `near_ns`. */
HL_GL_INLINE_ double hl_gl_since_(const struct hl_gl *gl, uint64_t reading, uint64_t near_ns)
{
    const uint64_t guess = near_ns - gl->cpu_ns;

    return HL_GL_CAST_(double, HL_GL_CAST_(int64_t, guess) + hl_gl_unwrap_(gl, reading, gl->gpu_ns + guess));
}

HL_GL_INLINE_ uint64_t hl_gl_cpu_time_(const struct hl_gl *gl, uint64_t reading, uint64_t near_ns)
{
    return gl->cpu_ns + HL_GL_CAST_(uint64_t, HL_GL_CAST_(int64_t, hl_gl_since_(gl, reading, near_ns) * gl->rate));
}

/* Reads the GPU's clock between two readings of ours, and keeps the tightest of a few tries. */
HL_GL_INLINE_ void hl_gl_calibrate_(struct hl_gl *gl)
{
    uint64_t tightest = UINT64_MAX, cpu_ns = 0, gpu_ns = 0;
    double rate;
    int tries;

    for (tries = 0; tries < 4 && tightest > 2000; tries++) {
        const uint64_t before = hl_now_ns();
        int64_t reading = 0;
        uint64_t width;

        gl->get_integer64(HL_GL_TIMESTAMP_, &reading);
        width = hl_now_ns() - before;
        if (width < tightest) {
            tightest = width;
            cpu_ns = before + width / 2;
            gpu_ns = HL_GL_CAST_(uint64_t, reading);
        }
    }
    rate = HL_GL_CAST_(double, cpu_ns - gl->cpu_ns) / hl_gl_since_(gl, gpu_ns, cpu_ns);
    gl->rate = gl->cpu_ns && rate > 0.99 && rate < 1.01 ? rate : 1; /* more than that is a jump, not drift */
    gl->cpu_ns = cpu_ns;
    gl->gpu_ns = gpu_ns;
}

HL_GL_INLINE_ int hl_gl_read_disjoint_(struct hl_gl *gl)
{
    int disjoint = 0;

    if (gl->is_es)
        gl->get_integer(HL_GL_GPU_DISJOINT_, &disjoint);
    gl->disjoint |= disjoint;
    return disjoint;
}

HL_GL_INLINE_ int hl_gl_start_(struct hl_gl *gl, const char *queue, hl_gl_loader load)
{
    if (!hl_gl_load_timer_(gl, load))
        return 0;
    gl->get_query(HL_GL_TIMESTAMP_, HL_GL_QUERY_COUNTER_BITS_, &gl->bits);
    if (gl->bits < 30 || gl->bits > 64)
        return 0;
    hl_gl_read_disjoint_(gl);
    hl_gl_calibrate_(gl);
    gl->queue = hl_name(queue);
    return 1;
}

/* Prepares `gl` for the current context, whose zones go on the track `queue`. Returns whether they will be recorded;
 * if not, the other calls do nothing. On OpenGL ES, they read and so clear GL_GPU_DISJOINT_EXT. */
HL_GL_INLINE_ int hl_gl_init(struct hl_gl *gl, const char *queue, hl_gl_loader load)
{
    gl->queue = 0;
    if (!hl_recording())
        return 0;
    memset(gl, 0, sizeof *gl);
    return hl_gl_identify_(gl, load) && hl_gl_start_(gl, queue, load);
}

HL_GL_INLINE_ unsigned hl_gl_stamp_(struct hl_gl *gl)
{
    unsigned query = 0;

    if (gl->spare_count)
        query = gl->spare[--gl->spare_count];
    else
        gl->gen_queries(1, &query);
    if (query) /* a lost context gives none */
        gl->query_counter(query, HL_GL_TIMESTAMP_);
    return query;
}

/* A zone that is not a block. */
HL_GL_INLINE_ void hl_gl_begin(struct hl_gl *gl, hl_id name)
{
    struct hl_gl_span_ *span;

    if (!hl_recording() || !gl->queue)
        return;
    if (gl->depth >= HL_GL_DEPTH_ || gl->next - gl->oldest == HL_GL_SPANS_) {
        hl_dropped(1);
        if (gl->depth < HL_GL_DEPTH_)
            memset(&gl->open[gl->depth], 0, sizeof gl->open[0]);
    } else {
        span = gl->open[gl->depth] = &gl->spans[gl->next++ % HL_GL_SPANS_];
        span->name = name;
        span->depth = gl->depth;
        span->issued_ns = hl_now_ns();
        span->queries[0] = hl_gl_stamp_(gl);
        span->queries[1] = 0;
    }
    gl->depth++;
}

HL_GL_INLINE_ void hl_gl_end(struct hl_gl *gl)
{
    if (hl_recording() && gl->queue && gl->depth && --gl->depth < HL_GL_DEPTH_ && gl->open[gl->depth])
        gl->open[gl->depth]->queries[1] = hl_gl_stamp_(gl);
}

HL_GL_INLINE_ void hl_gl_recycle_oldest_(struct hl_gl *gl)
{
    const struct hl_gl_span_ *span = &gl->spans[gl->oldest++ % HL_GL_SPANS_];
    int i;

    for (i = 1; i >= 0; i--)
        if (span->queries[i])
            gl->spare[gl->spare_count++] = span->queries[i];
}

/* Gives up every span whose result has not been read. */
HL_GL_INLINE_ void hl_gl_discard_(struct hl_gl *gl)
{
    hl_dropped(gl->next - gl->oldest);
    while (gl->oldest != gl->next)
        hl_gl_recycle_oldest_(gl);
    memset(gl->open, 0, sizeof gl->open);
}

/* How many of the oldest spans have their results. */
HL_GL_INLINE_ unsigned hl_gl_count_ready_(const struct hl_gl *gl)
{
    unsigned index;

    for (index = gl->oldest; index != gl->next; index++) {
        const struct hl_gl_span_ *span = &gl->spans[index % HL_GL_SPANS_];
        uint64_t ready = 0;

        if (span->queries[0] && span->queries[1])
            gl->get_result(span->queries[1], HL_GL_QUERY_RESULT_AVAILABLE_, &ready);
        if (!ready)
            break;
    }
    return index - gl->oldest;
}

HL_GL_INLINE_ void hl_gl_record_oldest_(struct hl_gl *gl)
{
    const struct hl_gl_span_ *span = &gl->spans[gl->oldest % HL_GL_SPANS_];
    uint64_t start = 0, end = 0;

    gl->get_result(span->queries[0], HL_GL_QUERY_RESULT_, &start);
    gl->get_result(span->queries[1], HL_GL_QUERY_RESULT_, &end);
    start = hl_gl_cpu_time_(gl, start, span->issued_ns);
    end = hl_gl_cpu_time_(gl, end, start);
    if (!span->depth && start < gl->last_end_ns) /* a calibration has moved the clock back */
        start = gl->last_end_ns;
    if (end < start)
        end = start;
    if (!span->depth)
        gl->last_end_ns = end;
    hl_gpu_span(gl->queue, span->name, start, end);
    hl_gl_recycle_oldest_(gl);
}

/* Records the zones that the GPU has finished, and never waits for one. Call it once a frame, after the swap. */
HL_GL_INLINE_ void hl_gl_collect(struct hl_gl *gl)
{
    int buffer = 0;
    unsigned ready;

    if (!hl_recording() || !gl->queue || gl->oldest == gl->next)
        return;
    if (gl->has_query_buffers) /* results would be written into the bound one */
        gl->get_integer(HL_GL_QUERY_BUFFER_BINDING_, &buffer);
    if (buffer)
        gl->bind_buffer(HL_GL_QUERY_BUFFER_, 0);
    ready = hl_gl_count_ready_(gl);
    if (hl_gl_read_disjoint_(gl)) {
        hl_gl_discard_(gl);
        gl->cpu_ns = ready = 0;
    }
    if (!gl->cpu_ns || hl_now_ns() - gl->cpu_ns > 1000000000)
        hl_gl_calibrate_(gl);
    while (ready--)
        hl_gl_record_oldest_(gl);
    if (buffer)
        gl->bind_buffer(HL_GL_QUERY_BUFFER_, HL_GL_CAST_(unsigned, buffer));
}

HL_GL_INLINE_ void hl_gl_delete_queries_(struct hl_gl *gl)
{
    hl_gl_discard_(gl);
    gl->delete_queries(HL_GL_CAST_(int, gl->spare_count), gl->spare);
    gl->spare_count = 0;
}

/* Collects once more and deletes the queries. Zones that are not finished count as dropped; glFinish() avoids that. */
HL_GL_INLINE_ void hl_gl_destroy(struct hl_gl *gl)
{
    if (!hl_recording() || !gl->queue)
        return;
    hl_gl_collect(gl);
    hl_gl_delete_queries_(gl);
    gl->queue = 0;
}

HL_GL_INLINE_ struct hl_gl *hl_gl_enter_(struct hl_gl *gl, hl_id name)
{
    hl_gl_begin(gl, name);
    return gl;
}

HL_GL_INLINE_ void hl_gl_leave_(struct hl_gl *const *gl)
{
    hl_gl_end(*gl);
}

#endif
