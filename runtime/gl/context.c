#include "gl/context.h"

#include <GL/gl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "gl/gpu_time.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context *contexts;
static unsigned contexts_made;

static __thread struct {
    struct context *context;
    const void *library; /* an address in the one that made it current */
    bool is_egl;
} current __attribute__((tls_model("initial-exec")));

static struct context **find(uint64_t handle)
{
    struct context **link = &contexts;
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

static void free_context(struct context *context)
{
    if (context->gl.next != context->gl.oldest)
        HL_COUNT("GPU spans unfinished at their context's end", context->gl.next - context->gl.oldest);
    free(context);
}

void context_forget(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    struct context **link = find(handle), *context = *link;
    if (context) {
        *link = context->next;
        context->handle = 0;
        if (!context->in_use)
            free_context(context);
    }
    pthread_mutex_unlock(&lock);
}

static struct context *find_or_add(uint64_t handle)
{
    struct context **link = find(handle);
    if (!*link && (*link = calloc(1, sizeof **link))) {
        (*link)->handle = handle;
        (*link)->number = ++contexts_made;
    }
    return *link;
}

void context_make_current(uint64_t handle, const struct call *call)
{
    pthread_mutex_lock(&lock);
    if (current.context && --current.context->in_use == 0 && !current.context->handle)
        free_context(current.context);
    current.context = handle ? find_or_add(handle) : NULL;
    if (current.context)
        current.context->in_use++;
    pthread_mutex_unlock(&lock);
    current.library = call->real;
    current.is_egl = command_name(call->command)[0] == 'e';
}

static void *real_function(const char *name)
{
    return stub_real_near(command_find(name), current.library);
}

/* A function of the current context's library, which is not timed. Asking clears the program's EGL error, so all are
 * found at once, when the context is first made current. */
static hl_gl_function context_function(const char *name)
{
    hl_gl_loader load = real_function(current.is_egl ? "eglGetProcAddress" : "glXGetProcAddressARB");
    hl_gl_function function = load ? load(name) : NULL;
    /* Before version 1.5, EGL gives extensions only. */
    return function && !is_stub(function) ? function : (hl_gl_function)real_function(name);
}

/* A list does not reserve the names of its queries until it is called. The names passed over stay free for it. */
static void gen_unlisted_query(int count, unsigned *query)
{
    int tries = UINT16_MAX;
    do
        current.context->gen_queries(count, query);
    while (*query && lists_may_use_query(*query) && --tries);
}

static void examine(struct context *context)
{
    struct hl_gl *gl = &context->gl;
    context->examined = true;
    if (!hl_gl_identify_(gl, context_function))
        return;
    context->has_pixel_buffers = gl->version >= (gl->is_es ? 30 : 21) ||
                                 hl_gl_has_(gl, gl->is_es ? "GL_NV_pixel_buffer_object" : "GL_ARB_pixel_buffer_object");
    context->get_bound_buffer = (buffer_getter *)context_function("glGetBufferParameteriv");
    context->get_named_buffer = (buffer_getter *)context_function("glGetNamedBufferParameteriv");
    context->get_named_buffer_ext = (buffer_getter *)context_function("glGetNamedBufferParameterivEXT");
    char queue[32];
    snprintf(queue, sizeof queue, "GL context %u", context->number);
    if (gpu_time_is_wanted(gl->get_string(GL_RENDERER)))
        hl_gl_start_(gl, queue, context_function);
    context->gen_queries = gl->gen_queries;
    gl->gen_queries = gen_unlisted_query;
}

struct context *context_current(void)
{
    struct context *context = current.context;
    if (!context || context->lists.place != OUTSIDE_PRIMITIVE || !hl_recording())
        return NULL;
    if (!context->examined)
        examine(context);
    return context;
}

struct list_state *context_lists(void)
{
    return current.context ? &current.context->lists : NULL;
}
