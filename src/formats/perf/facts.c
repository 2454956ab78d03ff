#include "formats/perf/facts.h"

#include "base/error.h"

#include <inttypes.h>

/* The section is a version, then pairs of NUL-terminated keys and values. Readers skip keys that they do not know, so
 * the version changes only if a key changes its meaning. */
enum {
    FACTS_VERSION = 1
};

#define COUNTER_PREFIX "counter." /* the first files have a key for each total, in place of "counts" */

static const struct fact_field {
    const char *key;
    size_t offset;
    bool is_text;
} fields[] = {
    {"command", offsetof(struct recording_facts, run.command), true},
    {"rank", offsetof(struct recording_facts, run.rank), true},
    {"recorder", offsetof(struct recording_facts, run.recorder), true},
    {"sampler", offsetof(struct recording_facts, run.sampler), true},
    {"call_graph", offsetof(struct recording_facts, run.call_graph), true},
    {"counts", offsetof(struct recording_facts, counts), true},
    {"stack_bytes", offsetof(struct recording_facts, run.stack_bytes), false},
    {"start_ns", offsetof(struct recording_facts, start_ns), false},
    {"end_ns", offsetof(struct recording_facts, end_ns), false},
    {"clock.monotonic_raw", offsetof(struct recording_facts, snapshot_ns), false},
    {"clock.real", offsetof(struct recording_facts, real_ns), false},
    {"clock.monotonic", offsetof(struct recording_facts, monotonic_ns), false},
    {"clock.boot", offsetof(struct recording_facts, boot_ns), false},
};

void recording_facts_clear(struct recording_facts *facts)
{
    vec_clear(&facts->caveats);
    vec_clear(&facts->cpus);
    vec_clear(&facts->ranks);
    counters_clear(&facts->counters);
}

static void put_text(byte_buffer *out, const char *key, const char *text)
{
    if (text) {
        buffer_put_string(out, key);
        buffer_put_string(out, text);
    }
}

static void put_number(byte_buffer *out, const char *key, uint64_t number)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64, number);
    put_text(out, key, text);
}

void recording_facts_encode(const struct recording_facts *facts, byte_buffer *out)
{
    buffer_put_u32(out, FACTS_VERSION);
    for (const struct fact_field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if (field->is_text)
            put_text(out, field->key, G_STRUCT_MEMBER(const char *, facts, field->offset));
        else
            put_number(out, field->key, G_STRUCT_MEMBER(uint64_t, facts, field->offset));
    }
    if (facts->run.has_exit_status)
        put_number(out, "exit_status", (uint64_t)facts->run.exit_status);
    VEC_EACH(cpu, &facts->cpus) {
        g_autofree char *text =
            g_strdup_printf("%u %u %u %u %u", cpu->cpu, cpu->capacity, cpu->top_khz, cpu->first_khz, cpu->cap_khz);
        put_text(out, "cpu", text);
    }
    VEC_EACH(rank, &facts->ranks) {
        g_autofree char *text = g_strdup_printf("%u %u %u", rank->pid, rank->rank, rank->size);
        put_text(out, "launched_rank", text);
    }
    VEC_EACH(caveat, &facts->caveats) {
        put_text(out, "caveat", caveat->id);
        put_text(out, "caveat.message", caveat->message);
        put_text(out, "caveat.cause", caveat->cause);
        put_text(out, "caveat.cure", caveat->cure);
    }
}

static void take_cpu(struct recording_facts *facts, const char *text)
{
    uint32_t numbers[5];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = (uint32_t)g_ascii_strtoull(text, (char **)&text, 10);
    vec_push(&facts->cpus, (struct cpu_facts){numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]});
}

static void take_launched_rank(struct recording_facts *facts, const char *text)
{
    uint32_t numbers[3];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = (uint32_t)g_ascii_strtoull(text, (char **)&text, 10) & INT32_MAX;
    vec_push(&facts->ranks, (struct launched_rank){numbers[0], numbers[1], numbers[2]});
}

static void take_fact(struct recording_facts *facts, const char *key, const char *value)
{
    uint64_t number = g_ascii_strtoull(value, NULL, 10);
    for (const struct fact_field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if (strcmp(key, field->key) != 0)
            continue;
        if (field->is_text)
            G_STRUCT_MEMBER(const char *, facts, field->offset) = value;
        else
            G_STRUCT_MEMBER(uint64_t, facts, field->offset) = number;
    }
    struct caveat *caveat = facts->caveats.count ? &facts->caveats.items[facts->caveats.count - 1] : NULL;
    if (strcmp(key, "exit_status") == 0) {
        facts->run.has_exit_status = true;
        facts->run.exit_status = (int)(uint8_t)number;
    } else if (g_str_has_prefix(key, COUNTER_PREFIX)) {
        counters_add(&facts->counters, SCOPE_COMMAND, key + strlen(COUNTER_PREFIX), number);
    } else if (strcmp(key, "cpu") == 0) {
        take_cpu(facts, value);
    } else if (strcmp(key, "launched_rank") == 0) {
        take_launched_rank(facts, value);
    } else if (strcmp(key, "caveat") == 0) {
        vec_push(&facts->caveats, (struct caveat){.id = value, .message = value});
    } else if (caveat && strcmp(key, "caveat.message") == 0) {
        caveat->message = value;
    } else if (caveat && strcmp(key, "caveat.cause") == 0) {
        caveat->cause = value;
    } else if (caveat && strcmp(key, "caveat.cure") == 0) {
        caveat->cure = value;
    }
}

static const char *string_feature(const struct perf_file *file, enum feature id)
{
    struct cursor feature = file->features[id];
    const char *text = feature_string(&feature);
    return *text ? text : NULL;
}

static const char *command_line(const struct perf_file *file, GStringChunk *strings)
{
    struct cursor feature = file->features[FEATURE_COMMAND_LINE];
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t count = cursor_u32(&feature); count && !feature.overrun; count--) {
        const char *word = feature_string(&feature);
        const char *slash = strrchr(word, '/');
        g_string_append(line->len ? g_string_append_c(line, ' ') : line, !line->len && slash ? slash + 1 : word);
    }
    return line->len ? g_string_chunk_insert(strings, line->str) : NULL;
}

static void read_perf_features(const struct perf_file *file, struct recording_facts *facts, GStringChunk *strings)
{
    facts->run.host = string_feature(file, FEATURE_HOSTNAME);
    facts->run.kernel_release = string_feature(file, FEATURE_OS_RELEASE);
    facts->run.architecture = string_feature(file, FEATURE_ARCH);
    facts->run.cpu_model = string_feature(file, FEATURE_CPU_MODEL);
    facts->run.command = command_line(file, strings);
    const char *version = string_feature(file, FEATURE_VERSION);
    g_autofree char *recorder = version ? g_strconcat("perf ", version, NULL) : NULL;
    facts->run.recorder = recorder ? g_string_chunk_insert(strings, recorder) : NULL;

    struct cursor clock = file->features[FEATURE_CLOCK_DATA];
    cursor_take(&clock, 8); /* the version and the clock's id */
    facts->real_ns = cursor_u64(&clock);
    facts->snapshot_ns = cursor_u64(&clock);
}

bool recording_facts_read(const struct perf_file *file, struct recording_facts *facts, GStringChunk *strings,
                          bool *is_ours, GError **error)
{
    *facts = (struct recording_facts){0};
    read_perf_features(file, facts, strings);
    struct cursor section = file->features[FEATURE_HOTLENS_FACTS];
    *is_ours = section.remaining > 0;
    if (!*is_ours)
        return true;
    uint64_t offset = (uint64_t)(section.next - file->base);
    uint32_t version = cursor_u32(&section);
    if (version > FACTS_VERSION)
        return fail(error, "offset %" PRIu64 ": format version %u is from a newer hotlens; this one reads up to %d",
                    offset, version, FACTS_VERSION);
    while (section.remaining && !section.overrun) {
        const char *key = cursor_string(&section);
        take_fact(facts, key, cursor_string(&section));
    }
    return true;
}
