#include "targets.h"

#include "analysis/thresholds.h"
#include "base/file.h"
#include "formats/mesa/names.h"
#include "pmu/event_list.h"
#include "pmu/formula.h"
#include "symbols/jit.h"
#include "symbols/kallsyms.h"
#include "symbols/kept_frames.h"
#include "symbols/store.h"
#include "trace/gpu_load.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libdeflate.h>
#include <unistd.h>

enum {
    NO_SUCH_PID = 5000000, /* above the kernel's limit */
};

const char *save(const char *path, GBytes *bytes)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    unlink(path); /* ext4 writes a file to the disk at once if it was truncated */
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (!file_write_at(fd, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0))
        g_error("cannot write %s", path);
    return path;
}

static char *text_of(GBytes *bytes)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    return g_strndup(size ? data : "", size);
}

static void fuzz_kallsyms(GBytes *bytes, FILE *out)
{
    /* The store keeps the table that was made of the text, so that is input too. */
    g_autoptr(GBytes) table =
        kallsyms_is_valid(bytes) ? g_bytes_ref(bytes) : kallsyms_read(save("kallsyms", bytes), 0, NULL);
    struct kallsyms_symbol symbol;
    for (uint64_t place = 0; table && place < PLACES; place++)
        if (kallsyms_find(table, kallsyms_anchor(table, "_text") + place * 64, &symbol))
            print(symbol.name, out);
}

/* Finds the even places among the store's answers, and adds the rest. */
static void use_answers(FILE *out)
{
    struct kept_frames *kept = kept_frames_load(&(struct build_id){.bytes = {1}, .size = 1}, "fuzz");
    for (uint64_t place = 0; place < PLACES; place += 2) {
        struct symbol_answer answer = {&(struct source_frame){"main", "a.c", "b.h", 1}, .frame_count = 1};
        if (kept_frames_find(kept, place, &answer))
            print_answer(&answer, out);
        else
            kept_frames_add(kept, place, &answer);
    }
    kept_frames_save_and_free(kept);
}

static void fuzz_answers(GBytes *bytes, FILE *out)
{
    static glob_t entry;
    if (!entry.gl_pathc) {
        use_answers(out);
        g_autofree char *folder = store_directory();
        g_autofree char *pattern = g_strconcat(folder, "/*.fuzz.*", NULL);
        if (glob(pattern, 0, NULL, &entry) != 0)
            g_error("the store has no %s", pattern);
    }
    GByteArray *checked = g_bytes_unref_to_array(g_bytes_ref(bytes));
    uint32_t crc = libdeflate_crc32(0, checked->data, checked->len); /* or nothing of it would be read */
    g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(g_byte_array_append(checked, (uint8_t *)&crc, sizeof crc));
    for (size_t i = 0; i < entry.gl_pathc; i++) /* each build has its own */
        save(entry.gl_pathv[i], whole);
    use_answers(out);
}

static void fuzz_jit(GBytes *bytes, FILE *out)
{
    g_autofree char *map = g_strdup_printf("tmp/perf-%d.map", NO_SUCH_PID);
    save(map, bytes);
    struct jit_source source = {.pid = NO_SUCH_PID, .jitdump_path = save("jit.dump", bytes)};
    struct jit_symbols *symbols = jit_symbols_load(&source, &(struct symbol_search){.symfs = "."});
    struct symbol_answer answer;
    for (uint64_t place = 0; symbols && place < PLACES; place++)
        if (jit_symbols_lookup(symbols, 0x1000 + place * 4, place % 5 * 100, &answer))
            print_answer(&answer, out);
    jit_symbols_free(symbols);
}

static void fuzz_events(GBytes *bytes, FILE *out)
{
    static struct pmu_host *host;
    host = host ? host : pmu_host_new("machine");
    g_autofree char *text = text_of(bytes);
    g_auto(event_list) events = {0};
    event_list_parse(host, text, NULL, &events, NULL);
    VEC_EACH(event, &events)
        print(event->name, out);
    g_auto(event_parts) parts = {0};
    event_parts_split(text, &parts);
}

static bool value_by_length(const char *name, double *value, G_GNUC_UNUSED void *context)
{
    *value = (double)strlen(name) - 1;
    return strlen(name) % 4 != 0;
}

static void fuzz_formula(GBytes *bytes, G_GNUC_UNUSED FILE *out)
{
    g_autofree char *text = text_of(bytes);
    formula_evaluate(text, &(struct formula_names){.value_of = value_by_length}, &(double){0});
}

static void fuzz_thresholds(GBytes *bytes, G_GNUC_UNUSED FILE *out)
{
    g_autofree char *text = text_of(bytes);
    thresholds_check(text, NULL);
}

static void fuzz_marks(GBytes *bytes, G_GNUC_UNUSED FILE *out)
{
    GHashTable *names = mark_names_read(save("marks.h", bytes), NULL);
    g_clear_pointer(&names, g_hash_table_unref);
}

static void take_gauge(void *out, const char *name, G_GNUC_UNUSED double value)
{
    print(name, out);
}

static void fuzz_fdinfo(GBytes *bytes, FILE *out)
{
    save("proc/10/fdinfo/3", bytes);
    if (g_mkdir_with_parents("proc/10/fd", 0700) != 0 ||
        (symlink("/dev/dri/renderD128", "proc/10/fd/3") != 0 && errno != EEXIST))
        g_error("cannot make proc/10/fd");
    struct gpu_load *load = gpu_load_new(".");
    for (uint64_t time_ns = 1; time_ns <= 2; time_ns++)
        gpu_load_poll(load, 10, time_ns, take_gauge, out);
    gpu_load_free(load);
}

static const struct target {
    const char *name;
    void (*run)(GBytes *bytes, FILE *out);
} targets[] = {
    {"recording", fuzz_recording},     {"binary", fuzz_binary},
    {"kallsyms", fuzz_kallsyms},       {"jit", fuzz_jit},
    {"events", fuzz_events},           {"formula", fuzz_formula},
    {"thresholds", fuzz_thresholds},   {"marks", fuzz_marks},
    {"fdinfo", fuzz_fdinfo},           {"answers", fuzz_answers},
    {"package", fuzz_package},         {"copies", fuzz_copies},
    {"tracepoints", fuzz_tracepoints},
};

const char *__lsan_default_suppressions(void); // NOLINT

/* The library loses a token of each tracepoint format that it cannot parse. */
const char *__lsan_default_suppressions(void) // NOLINT
{
    return "leak:libtraceevent.so";
}

void fuzz_run(const char *name, const void *data, size_t size)
{
    static FILE *out;
    out = out ? out : fopen("/dev/null", "we");
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    /* A copy on the heap, since ASan sees no read past the end of a mapped file. */
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    for (const struct target *target = targets; target < targets + G_N_ELEMENTS(targets); target++)
        if (g_str_has_prefix(name, target->name)) {
            target->run(bytes, out);
            return;
        }
    g_error("%s is no target", name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) // NOLINT(readability-identifier-naming)
{
    const char *name = g_getenv("FUZZ_TARGET");
    fuzz_run(name ? name : "recording", data, size);
    return 0;
}
