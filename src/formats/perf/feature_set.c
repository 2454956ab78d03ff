#include "formats/perf/feature_set.h"

#include "base/clock.h"

#include <sys/sysinfo.h>

enum {
    PERF_COMPRESSION_ZSTD = 1
};

void put_portable_attr(byte_buffer *out, const struct perf_event_attr *attr)
{
    struct perf_event_attr portable = *attr;
    portable.size = PERF_ATTR_SIZE_VER7;
    buffer_put(out, &portable, PERF_ATTR_SIZE_VER7);
}

static void end_section(struct feature_set *set, enum feature id)
{
    const struct perf_section *last = set->sections.count ? &set->sections.items[set->sections.count - 1] : NULL;
    uint64_t offset = last ? last->offset + last->size : 0;
    vec_push(&set->sections, (struct perf_section){offset, set->contents.count - offset});
    set->present[id / 64] |= UINT64_C(1) << id % 64;
}

static void put_string(byte_buffer *out, const char *text)
{
    size_t size = strlen(text) + 1;
    size_t padding = -size % 8;
    buffer_put_u32(out, (uint32_t)(size + padding));
    buffer_put(out, text, size);
    buffer_put_zeros(out, padding);
}

static void add_string(struct feature_set *set, enum feature id, const char *text)
{
    if (text) {
        put_string(&set->contents, text);
        end_section(set, id);
    }
}

static void add_words(struct feature_set *set, enum feature id, const uint32_t *words, size_t count)
{
    buffer_put(&set->contents, words, count * sizeof *words);
    end_section(set, id);
}

static void add_events(struct feature_set *set, const struct perf_events *events)
{
    byte_buffer *out = &set->contents;
    buffer_put_u32(out, (uint32_t)events->list.count);
    buffer_put_u32(out, PERF_ATTR_SIZE_VER7);
    VEC_EACH(event, &events->list) {
        put_portable_attr(out, &event->attr);
        buffer_put_u32(out, 1);
        put_string(out, event->name);
        buffer_put_u64(out, perf_event_index(events, event) + 1);
    }
    end_section(set, FEATURE_EVENT_DESC);
}

void feature_set_build(struct feature_set *set, const struct perf_events *events, const struct recording_facts *facts,
                       const byte_buffer *tracing_data, const byte_buffer *trace_index, const byte_buffer *names)
{
    *set = (struct feature_set){0};
    byte_buffer *out = &set->contents;
    buffer_put(out, tracing_data->items, tracing_data->count);
    if (tracing_data->count)
        end_section(set, FEATURE_TRACING_DATA);
    add_string(set, FEATURE_HOSTNAME, facts->run.host);
    add_string(set, FEATURE_OS_RELEASE, facts->run.kernel_release);
    add_string(set, FEATURE_ARCH, facts->run.architecture);
    add_words(set, FEATURE_CPU_COUNT, (uint32_t[]){(uint32_t)get_nprocs_conf(), (uint32_t)get_nprocs()}, 2);
    add_string(set, FEATURE_CPU_MODEL, facts->run.cpu_model);
    buffer_put_u32(out, 1);
    add_string(set, FEATURE_COMMAND_LINE, facts->run.command ? facts->run.command : "hotlens");
    add_events(set, events);
    if (trace_index->count) {
        buffer_put_u64(out, trace_index->count / sizeof(struct perf_section));
        buffer_put(out, trace_index->items, trace_index->count);
        end_section(set, FEATURE_AUXTRACE);
    }
    add_words(set, FEATURE_COMPRESSED,
              (uint32_t[]){0, PERF_COMPRESSION_ZSTD, SAMPLE_COMPRESSION_LEVEL, 1, MAX_UNPACKED_RECORD}, 5);

    buffer_put_u32(out, 1);
    buffer_put_u32(out, RECORDING_CLOCK);
    buffer_put_u64(out, facts->real_ns);
    buffer_put_u64(out, facts->snapshot_ns);
    end_section(set, FEATURE_CLOCK_DATA);

    recording_facts_encode(facts, out);
    end_section(set, FEATURE_HOTLENS_FACTS);
    if (names) {
        buffer_put(out, names->items, names->count);
        end_section(set, FEATURE_HOTLENS_NAMES);
    }
}

void feature_set_clear(struct feature_set *set)
{
    vec_clear(&set->contents);
    vec_clear(&set->sections);
}
