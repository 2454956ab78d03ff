/* hotlens_gl.h on a simulated GPU, whose clock is narrow, drifts and starts anywhere, and whose results come late. */
#include <glib.h>
#include <setjmp.h>
#include <stdint.h>

#include <cmocka.h>

/* In place of hotlens.h. */
#define HOTLENS_H
#define hl_recording() 1
#define hl_name(name) ((void)(name), 1)
#define hl_now_ns() (now_ns += 100)
#define hl_dropped(count) (dropped += (count))
typedef uint32_t hl_id;
static uint64_t now_ns, dropped, recorded;
static void hl_gpu_span(hl_id queue, hl_id name, uint64_t start_ns, uint64_t end_ns);

#include <hotlens_gl.h>

enum {
    FRAMES = 600,
    FRAME_NS = 16000000
};

static struct {
    int bits, disjoint;
    unsigned queries;
    double rate;
    uint64_t origin, delay_ns;
    uint64_t done_ns[2 * HL_GL_SPANS_ + 1];
} gpu;
static uint64_t true_start_ns[FRAMES], true_end_ns[FRAMES];
static struct hl_gl gl;

static uint64_t reading_at(uint64_t time_ns)
{
    return (gpu.origin + (uint64_t)((double)time_ns * gpu.rate)) & UINT64_MAX >> (64 - gpu.bits);
}

static const char *get_string(unsigned name)
{
    return name == HL_GL_VERSION_ ? "OpenGL ES 2.0" : "GL_EXT_disjoint_timer_query_2 GL_EXT_disjoint_timer_query";
}

static void get_integer(unsigned name, int *value)
{
    assert_int_equal(name, HL_GL_GPU_DISJOINT_);
    *value = gpu.disjoint;
    gpu.disjoint = 0;
}

static void get_time(unsigned name, uint64_t *value)
{
    assert_int_equal(name, HL_GL_TIMESTAMP_);
    *value = reading_at(now_ns);
}

static void gen_queries(int count, unsigned *queries)
{
    assert_int_equal(count, 1);
    *queries = ++gpu.queries;
}

static void query_counter(unsigned query, unsigned target)
{
    assert_int_equal(target, HL_GL_TIMESTAMP_);
    gpu.done_ns[query] = now_ns + gpu.delay_ns;
}

static void get_bits(unsigned target, unsigned name, int *value)
{
    (void)target, (void)name;
    *value = gpu.bits;
}

static void get_result(unsigned query, unsigned name, uint64_t *value)
{
    *value = gpu.done_ns[query] <= now_ns;
    if (name == HL_GL_QUERY_RESULT_) {
        assert_true(*value); /* otherwise it would have waited */
        *value = reading_at(gpu.done_ns[query]);
    }
}

static hl_gl_function load(const char *name)
{
    const struct {
        const char *name;
        void *function;
    } known[] = {{"glGetString", get_string},
                 {"glGetIntegerv", get_integer},
                 {"glGetInteger64vEXT", get_time},
                 {"glGenQueriesEXT", gen_queries},
                 {"glQueryCounterEXT", query_counter},
                 {"glGetQueryivEXT", get_bits},
                 {"glGetQueryObjectui64vEXT", get_result}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].function;
    return abort;
}

static void hl_gpu_span(hl_id queue, hl_id name, uint64_t start_ns, uint64_t end_ns)
{
    /* The drift is unknown for the first second. */
    uint64_t tolerance_ns = name < FRAMES / 5 ? 120000 : 2000;
    assert_int_equal(queue, 1);
    assert_in_range(start_ns, true_start_ns[name] - tolerance_ns, true_start_ns[name] + tolerance_ns);
    assert_in_range(end_ns, true_end_ns[name] - tolerance_ns, true_end_ns[name] + tolerance_ns);
    recorded++;
}

static void start(GRand *random)
{
    now_ns = 5000000000;
    dropped = recorded = gpu.queries = 0;
    gpu.bits = g_rand_boolean(random) ? 30 : g_rand_int_range(random, 31, 65);
    gpu.rate = g_rand_double_range(random, 0.9999, 1.0001);
    gpu.origin = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    gpu.delay_ns = g_rand_int_range(random, 0, 3 * FRAME_NS);
    assert_true(hl_gl_init(&gl, "GPU", load));
}

static void draw(GRand *random, int disjoint_frame)
{
    for (int frame = 0; frame < FRAMES; frame++) {
        true_start_ns[frame] = now_ns + gpu.delay_ns;
        hl_gl_begin(&gl, frame);
        now_ns += g_rand_int_range(random, 1000, FRAME_NS);
        true_end_ns[frame] = now_ns + gpu.delay_ns;
        hl_gl_end(&gl);
        now_ns += FRAME_NS / 2;
        if (frame == disjoint_frame) {
            gpu.disjoint = 1;
            gpu.origin += 123456789;
        }
        hl_gl_collect(&gl);
    }
    now_ns += gpu.delay_ns;
    hl_gl_collect(&gl);
}

static void spans_land_on_our_clock_without_waiting(void **state)
{
    (void)state;
    for (int seed = 0; seed < 100; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        start(random);
        draw(random, seed % 2 ? 10 : -1);
        assert_int_equal(recorded + dropped, FRAMES);
        assert_in_range(dropped, seed % 2, seed % 2 * 7);
        assert_in_range(gpu.queries, 2, 14);
    }
}

static void a_full_ring_and_deep_nesting_drop_and_count(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    start(random);
    for (int i = 0; i < HL_GL_DEPTH_ + 3; i++)
        hl_gl_begin(&gl, 0);
    for (int i = 0; i < HL_GL_DEPTH_ + 9; i++)
        hl_gl_end(&gl);
    assert_int_equal(dropped, 3);
    for (int i = 0; i < HL_GL_SPANS_; i++) {
        hl_gl_begin(&gl, 0);
        hl_gl_end(&gl);
    }
    assert_int_equal(dropped, 3 + HL_GL_DEPTH_);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_land_on_our_clock_without_waiting),
        cmocka_unit_test(a_full_ring_and_deep_nesting_drop_and_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
