#include "formats/perf/tracing_data.h"

#include "pmu/event_list.h"

#include <glob.h>
#include <unistd.h>

static void put_file(byte_buffer *out, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = NULL;
    size_t size = 0;
    g_file_get_contents(path, &text, &size, NULL);
    buffer_put_u64(out, size);
    buffer_put(out, text, size);
}

/* Its name leads there, unless name= has replaced it. NULL if it is not found. */
static char *folder_of(const char *tracefs, const struct perf_event *event)
{
    g_auto(event_parts) parts;
    event_parts_split(event->name, &parts);
    g_autofree char *pattern = parts.is_tracepoint ? g_strdup_printf("%s/%s/%s/id", tracefs, parts.pmu, parts.name)
                                                   : g_strconcat(tracefs, "/*/*/id", NULL);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    char *folder = NULL;
    for (size_t i = 0; !folder && i < found.gl_pathc; i++) {
        g_autofree char *id = NULL;
        if (g_file_get_contents(found.gl_pathv[i], &id, NULL, NULL) &&
            g_ascii_strtoull(id, NULL, 10) == event->attr.config)
            folder = g_path_get_dirname(found.gl_pathv[i]);
    }
    globfree(&found);
    return folder;
}

/* An IPI gives its reason as the address of one. */
static void put_constant_strings(byte_buffer *out, const char *tracefs, const struct perf_events *events)
{
    g_autofree char *path = g_build_filename(tracefs, "..", "printk_formats", NULL);
    g_autofree char *text = NULL;
    size_t size = 0;
    VEC_EACH(event, &events->list)
        if (!text && g_str_has_prefix(event->name, "ipi:"))
            g_file_get_contents(path, &text, &size, NULL);
    buffer_put_u32(out, (uint32_t)size);
    buffer_put(out, text, size);
}

/* trace-cmd's layout, version 0.6, with each tracepoint as a system of its own. */
void tracing_data_encode(const struct perf_events *events, byte_buffer *out)
{
    g_autofree char *tracefs = NULL;
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    VEC_EACH(event, &events->list) {
        if (event->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        tracefs = tracefs ? tracefs : pmu_host_tracefs(pmu_this_host());
        char *folder = tracefs ? folder_of(tracefs, event) : NULL;
        if (folder)
            g_ptr_array_add(folders, folder);
    }
    if (!tracefs || !folders->len)
        return;

    buffer_put_string(out, "\x17\x08\x44tracing0.6");
    buffer_put(out, (uint8_t[]){G_BYTE_ORDER == G_BIG_ENDIAN, sizeof(long)}, 2);
    buffer_put_u32(out, (uint32_t)getpagesize());
    static const char *const headers[] = {"header_page", "header_event"};
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        buffer_put_string(out, headers[i]);
        put_file(out, tracefs, headers[i]);
    }
    buffer_put_u32(out, 0); /* ftrace's own events */
    buffer_put_u32(out, folders->len);
    for (unsigned i = 0; i < folders->len; i++) {
        g_autofree char *system = g_path_get_dirname((char *)folders->pdata[i] + strlen(tracefs) + 1);
        buffer_put_string(out, system);
        buffer_put_u32(out, 1);
        put_file(out, folders->pdata[i], "format");
    }
    buffer_put_u32(out, 0); /* kernel symbols */
    put_constant_strings(out, tracefs, events);
    buffer_put_u64(out, 0); /* saved command names */
}
