#include "gl/gpu_time.h"

#include <stdlib.h>

#include "gl/context.h"

/* So that what the driver does for the queries is not taken for the program's work. */
#define OWN_ZONE "hotlens: timer queries"

#define SPANS_WORTH_A_FLUSH 256

static enum {
    GPU_TIMING_DEFAULT,
    GPU_TIMING_BATCHES, /* from the first command that draws to the next swap or flush */
    GPU_TIMING_CALLS,
    GPU_TIMING_OFF,
} gpu_timing;

__attribute__((constructor)) static void read_setting(void)
{
    const char *setting = getenv("HOTLENS_GPU_TIME");
    if (setting)
        gpu_timing = !strcmp(setting, "calls") ? GPU_TIMING_CALLS
                     : !strcmp(setting, "off") ? GPU_TIMING_OFF
                                               : GPU_TIMING_BATCHES;
}

bool gpu_time_is_wanted(const char *renderer)
{
    /* llvmpipe stamps the time anew in each tile, so a whole frame seems to take as long as its last tile. Under
     * Zink, recent versions instead finish all drawing before they say whether a result is ready. */
    if (gpu_timing == GPU_TIMING_DEFAULT)
        return renderer && !strstr(renderer, "llvmpipe");
    return gpu_timing != GPU_TIMING_OFF;
}

/* A query inside glNewList would become part of the list. */
static bool may_query(const struct context *context)
{
    return context->gl.queue && !context->lists.mode;
}

static void begin_span(struct context *context, const struct call *call)
{
    if (context->in_span || !may_query(context))
        return;
    HL_ZONE(OWN_ZONE);
    hl_gl_begin(&context->gl, gpu_timing == GPU_TIMING_CALLS ? call->zone : HL_ID("GL commands"));
    context->in_span = true;
}

static void end_span(struct context *context)
{
    if (!context->in_span || !may_query(context))
        return;
    HL_ZONE(OWN_ZONE);
    hl_gl_end(&context->gl);
    context->in_span = false;
}

static void collect(struct context *context)
{
    if (context->gl.oldest == context->gl.next)
        return;
    HL_ZONE(OWN_ZONE);
    hl_gl_collect(&context->gl);
}

static bool owns_query(const struct hl_gl *gl, unsigned query)
{
    for (unsigned i = 0; i < gl->spare_count; i++)
        if (gl->spare[i] == query)
            return true;
    for (unsigned i = gl->oldest; i != gl->next; i++)
        if (gl->spans[i % HL_GL_SPANS_].queries[0] == query || gl->spans[i % HL_GL_SPANS_].queries[1] == query)
            return true;
    return false;
}

/* Old programs pick their queries' names without asking, and may pick one of ours. */
static void yield_query(struct context *context, unsigned query)
{
    if (query && owns_query(&context->gl, query))
        hl_gl_delete_queries_(&context->gl);
}

/* Reading the flag clears it, so the program and the timer each pass on to the other what they read. */
static void share_disjoint(struct hl_gl *gl, const struct call *call)
{
    void *answer = (void *)call_argument(call, 1, 0);
    if ((uint32_t)call_argument(call, 0, 0) != HL_GL_GPU_DISJOINT_ || !answer || !gl->queue || !gl->is_es)
        return;
    bool was_set;
#define MERGE(type) (was_set = *(type *)answer != 0, *(type *)answer = was_set || gl->disjoint)
    switch (call->command->role) {
    case ROLE_GET_BOOLEAN:
        MERGE(uint8_t);
        break;
    case ROLE_GET_INTEGER:
        MERGE(int32_t);
        break;
    case ROLE_GET_INTEGER64:
        MERGE(int64_t);
        break;
    default:
        MERGE(float);
    }
    gl->disjoint = false;
    if (was_set) {
        hl_gl_discard_(gl);
        gl->cpu_ns = 0;
    }
}

void gpu_time_before(const struct call *call)
{
    struct context *context = context_current();
    if (!context)
        return;
    switch (call->command->role) {
    case ROLE_BEGIN:
    case ROLE_CALL_LIST:
    case ROLE_GPU_WORK:
        if (gpu_timing == GPU_TIMING_CALLS)
            end_span(context); /* of a list that may have stopped inside a primitive */
        begin_span(context, call);
        break;
    case ROLE_NEW_LIST:
    case ROLE_SWAP:
    case ROLE_FLUSH:
    case ROLE_FENCE:
        end_span(context);
        break;
    case ROLE_MAKE_CURRENT:
    case ROLE_DESTROY_CONTEXT:
        end_span(context);
        collect(context); /* it may be the last chance */
        break;
    case ROLE_USE_QUERY:
        yield_query(context, call_argument(call, 0, 0));
        break;
    case ROLE_DELETE_QUERIES:
        for (int i = 0; i < (int)call_argument(call, 0, 0) && call_argument(call, 1, 0); i++)
            yield_query(context, ((const unsigned *)call_argument(call, 1, 0))[i]);
        break;
    }
}

void gpu_time_after(const struct call *call)
{
    struct context *context = context_current();
    if (!context)
        return;
    switch (call->command->role) {
    case ROLE_END:
    case ROLE_CALL_LIST:
    case ROLE_GPU_WORK:
        if (gpu_timing == GPU_TIMING_CALLS)
            end_span(context);
        break;
    case ROLE_SWAP:
    case ROLE_FLUSH:
    case ROLE_MAKE_CURRENT:
        /* Only now have the queries been sent; asking about one that has not would flush it. */
        collect(context);
        break;
    case ROLE_FENCE: /* which sends nothing, but may be all that a program without a window does */
        if (context->gl.next - context->gl.oldest >= SPANS_WORTH_A_FLUSH)
            collect(context);
        break;
    case ROLE_GET_BOOLEAN:
    case ROLE_GET_INTEGER:
    case ROLE_GET_INTEGER64:
    case ROLE_GET_FLOAT:
        share_disjoint(&context->gl, call);
        break;
    }
}
