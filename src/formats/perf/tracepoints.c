#include "formats/perf/tracepoints.h"

#include "base/crash_guard.h"
#include "base/text.h"
#include "formats/perf/stream.h"
#include "model/profile.h"

#include <errno.h>
#include <event-parse.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* The library follows a field's 16-bit offset and length without looking at the size of the data. */
    PADDED_SIZE = (2 << 16) + 16,
    TRIAL_SECONDS = 5,
    PRINTED_BITS = 10,
    MOST_CRASHES = 100, /* each leaks what the library had allocated */
};

struct tracepoint {
    const char *system;
    struct cursor format;
    bool was_tried;
    struct tep_handle *parser;
    struct tep_event *event; /* NULL if the format is of no use */
};

struct printed {
    GString *raw, *text;
};

struct tracepoints {
    struct perf_file *file;
    struct module_set *modules;
    bool is_indexed;
    uint8_t long_size;
    struct cursor constant_strings; /* of the kernel, by address */
    struct id_map ids;
    VEC(struct tracepoint) list;

    bool sought_kernel;
    struct symbolizer *kernel;
    uint8_t *padded;
    unsigned crashes;
    struct trace_seq line;
    GString *texts[SAMPLE_BATCH_SIZE];
    size_t next_text;
    struct printed printed[1 << PRINTED_BITS]; /* by a hash of the sample's bytes */
};

struct tracepoints *tracepoints_new(struct perf_file *file, struct module_set *modules)
{
    struct tracepoints *tracepoints = g_new0(struct tracepoints, 1);
    tracepoints->file = file;
    tracepoints->modules = modules;
    return tracepoints;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    VEC_EACH(tracepoint, &tracepoints->list)
        g_clear_pointer(&tracepoint->parser, tep_free);
    for (size_t i = 0; i < SAMPLE_BATCH_SIZE && tracepoints->texts[i]; i++)
        g_string_free(tracepoints->texts[i], TRUE);
    if (tracepoints->padded)
        trace_seq_destroy(&tracepoints->line);
    g_clear_pointer(&tracepoints->kernel, symbolizer_free);
    for (size_t i = 0; i < G_N_ELEMENTS(tracepoints->printed); i++) {
        if (tracepoints->printed[i].raw) {
            g_string_free(tracepoints->printed[i].raw, TRUE);
            g_string_free(tracepoints->printed[i].text, TRUE);
        }
    }
    id_map_clear(&tracepoints->ids);
    vec_clear(&tracepoints->list);
    crash_guard_free(tracepoints->padded, PADDED_SIZE);
    g_free(tracepoints);
}

/* The rest of the line that starts with `label`, to be freed; NULL if there is none. */
static char *format_line(struct cursor format, const char *label)
{
    const char *found = format.remaining ? memmem(format.next, format.remaining, label, strlen(label)) : NULL;
    if (!found)
        return NULL;
    const char *start = found + strlen(label);
    const char *end = memchr(start, '\n', (size_t)((const char *)format.next + format.remaining - start));
    return end ? g_strndup(start, (size_t)(end - start)) : NULL;
}

static void index_system(struct tracepoints *tracepoints, struct cursor *data, const char *system)
{
    for (uint32_t count = cursor_u32(data); count && !data->overrun; count--) {
        struct cursor format = cursor_split(data, cursor_u64(data));
        g_autofree char *id = format_line(format, "\nID: ");
        size_t known = tracepoints->list.count;
        if (id && id_map_intern(&tracepoints->ids, g_ascii_strtoull(id, NULL, 10), 0, known) == known)
            vec_push(&tracepoints->list, (struct tracepoint){.system = system, .format = format});
    }
}

static void index_formats(struct tracepoints *tracepoints, struct cursor data)
{
    static const char magic[] = "\x17\x08\x44tracing";
    data.overrun = data.remaining < strlen(magic) || memcmp(data.next, magic, strlen(magic)) != 0;
    cursor_take(&data, strlen(magic));
    cursor_string(&data); /* the version */
    cursor_u8(&data);     /* the byte order */
    tracepoints->long_size = cursor_u8(&data) == 4 ? 4 : 8;
    cursor_u32(&data); /* the page size */
    for (int i = 0; i < 2; i++) {
        cursor_string(&data); /* the layouts of ftrace's pages and of its records */
        cursor_take(&data, cursor_u64(&data));
    }
    index_system(tracepoints, &data, "ftrace");
    for (uint32_t count = cursor_u32(&data); count && !data.overrun; count--)
        index_system(tracepoints, &data, cursor_string(&data));
    if (data.overrun)
        perf_file_note_damage(tracepoints->file, perf_file_offset_of(tracepoints->file, data.next),
                              "the descriptions of tracepoints are damaged");
    cursor_take(&data, cursor_u32(&data)); /* kernel symbols, which perf leaves empty */
    tracepoints->constant_strings = cursor_split(&data, cursor_u32(&data));
}

static struct tracepoint *find(struct tracepoints *tracepoints, uint64_t id)
{
    struct cursor data = tracepoints->file->features[FEATURE_TRACING_DATA];
    if (!tracepoints->is_indexed && data.remaining) {
        tracepoints->is_indexed = true;
        index_formats(tracepoints, data);
    }
    uint32_t index = id_map_get(&tracepoints->ids, id, 0);
    return index == NO_ID ? NULL : &tracepoints->list.items[index];
}

char *tracepoints_name(struct tracepoints *tracepoints, uint64_t id)
{
    const struct tracepoint *tracepoint = find(tracepoints, id);
    g_autofree char *name = tracepoint ? format_line(tracepoint->format, "name: ") : NULL;
    return name ? g_strconcat(tracepoint->system, ":", name, NULL) : NULL;
}

static char *kernel_function_at(void *context, unsigned long long *address, char **module)
{
    struct tracepoints *tracepoints = context;
    struct module_set *set = tracepoints->modules;
    struct symbol_answer answer;
    *module = NULL;
    if (!name_table_lookup(&set->kernel->carried_names, *address, 0, &answer)) {
        g_autoptr(GError) problem = NULL;
        if (!tracepoints->sought_kernel)
            tracepoints->kernel =
                symbolizer_for_kernel(&set->kernel_identity, &set->search, DETAIL_FUNCTIONS, &problem);
        tracepoints->sought_kernel = true;
        if (!tracepoints->kernel || !symbolizer_lookup(tracepoints->kernel, *address, &answer))
            return NULL;
    }
    *address = answer.function_start;
    return (char *)answer.frames[answer.frame_count - 1].function;
}

static bool fields_fit(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if ((unsigned)field->offset > UINT16_MAX || (unsigned)field->size > UINT16_MAX || field->arraylen > UINT16_MAX)
            return false;
    return true;
}

/* Lines of `0xADDRESS : "text"`. The library's own reader of them goes out of bounds on a short one. */
static void add_constant_strings(struct tep_handle *parser, struct cursor strings)
{
    g_autofree char *copy = g_strndup((const char *)strings.next, strings.remaining);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *quoted = strchr(line, '"');
        if (quoted && strlen(quoted) >= 4)
            tep_register_print_string(parser, quoted, g_ascii_strtoull(line, NULL, 16));
    }
}

static bool parse(const struct tracepoints *tracepoints, struct tracepoint *tracepoint)
{
    struct tep_handle *parser = tracepoint->parser = tep_alloc();
    tep_set_long_size(parser, tracepoints->long_size);
    tep_set_flag(parser, TEP_NSEC_OUTPUT);
    add_constant_strings(parser, tracepoints->constant_strings);
    tep_parse_event(parser, (const char *)tracepoint->format.next, tracepoint->format.remaining, tracepoint->system);
    const struct tep_event *event = tracepoint->event = tep_get_first_event(parser);
    return event && fields_fit(event->format.common_fields) && fields_fit(event->format.fields);
}

struct printing {
    const struct tracepoint *tracepoint;
    struct tep_record record;
    struct trace_seq *line;
};

static void print_with_library(void *context)
{
    struct printing *printing = context;
    if (printing->tracepoint->event->flags & TEP_EVENT_FL_FAILED) {
        trace_seq_puts(printing->line, "[FAILED TO PARSE]");
        tep_record_print_fields(printing->line, &printing->record, printing->tracepoint->event);
    } else {
        tep_print_event(printing->tracepoint->parser, printing->line, &printing->record, "%s", TEP_PRINT_INFO);
    }
}

/* The library divides by fields, and takes lengths from them, unchecked. */
static void print(struct tracepoints *tracepoints, const struct tracepoint *tracepoint, const uint8_t *raw, size_t size)
{
    memcpy(tracepoints->padded, raw, size);
    struct printing printing = {tracepoint, {.data = tracepoints->padded, .size = (int)size}, &tracepoints->line};
    trace_seq_reset(&tracepoints->line);
    if (tracepoints->crashes == MOST_CRASHES || !crash_guard_call(print_with_library, &printing)) {
        tracepoints->crashes = MIN(tracepoints->crashes + 1, MOST_CRASHES);
        trace_seq_reset(&tracepoints->line);
        trace_seq_puts(&tracepoints->line, "[FAILED TO PRINT]");
        perf_file_note_damage(tracepoints->file, perf_file_offset_of(tracepoints->file, tracepoint->format.next),
                              "a tracepoint's format fails on some samples, so their fields are not shown");
    }
    trace_seq_terminate(&tracepoints->line);
    memset(tracepoints->padded, 0, size);
}

static void end_trial(G_GNUC_UNUSED int signal_number)
{
    _exit(1);
}

/* The library trusts a format, and a damaged one can make it crash or spin. So a child process goes first. */
static bool survives_trial(struct tracepoints *tracepoints, struct tracepoint *tracepoint, const uint8_t *raw,
                           size_t size)
{
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel discards the verdict */
    pid_t child = fork();
    if (child == 0) {
        static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
        for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
            signal(faults[i], end_trial);
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        alarm(TRIAL_SECONDS);
        if (!parse(tracepoints, tracepoint))
            _exit(1);
        print(tracepoints, tracepoint, raw, size);
        _exit(0);
    }
    int status = 1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

static void prepare(struct tracepoints *tracepoints, struct tracepoint *tracepoint, const uint8_t *raw, size_t size)
{
    if (!tracepoints->padded) {
        tep_set_loglevel(TEP_LOG_NONE);
        tracepoints->padded = crash_guard_allocate(PADDED_SIZE);
        trace_seq_init(&tracepoints->line);
    }
    tracepoint->was_tried = true;
    if (survives_trial(tracepoints, tracepoint, raw, size) && parse(tracepoints, tracepoint))
        tep_set_function_resolver(tracepoint->parser, kernel_function_at, tracepoints);
    else
        perf_file_note_damage(tracepoints->file, perf_file_offset_of(tracepoints->file, tracepoint->format.next),
                              "a tracepoint's format cannot be used, so its fields are not shown");
}

/* Valid until the next call. The library is slow, and the same switches and interrupts recur. */
static const char *text_of(struct tracepoints *tracepoints, const struct tracepoint *tracepoint, const uint8_t *raw,
                           size_t size)
{
    uint64_t hash = 0;
    for (size_t at = 0; at + 8 <= size; at += 8)
        hash = (hash ^ hash >> 32 ^ load_u64(raw + at)) * UINT64_C(0x9e3779b97f4a7c15);
    struct printed *slot = &tracepoints->printed[hash >> (64 - PRINTED_BITS)];
    if (!slot->raw)
        *slot = (struct printed){g_string_new(NULL), g_string_new(NULL)};
    if (slot->raw->len != size || memcmp(slot->raw->str, raw, size) != 0) {
        print(tracepoints, tracepoint, raw, size);
        g_string_append_len(g_string_truncate(slot->raw, 0), (const char *)raw, (gssize)size);
        text_append_printable(g_string_truncate(slot->text, 0), tracepoints->line.buffer);
    }
    return slot->text->str;
}

const char *tracepoints_text(struct tracepoints *tracepoints, const uint8_t *raw, size_t size)
{
    struct tracepoint *tracepoint = size >= sizeof(uint16_t) ? find(tracepoints, load_u16(raw)) : NULL;
    if (tracepoint && !tracepoint->was_tried)
        prepare(tracepoints, tracepoint, raw, size);
    if (!tracepoint || !tracepoint->event)
        return NULL;
    GString **text = &tracepoints->texts[tracepoints->next_text++ % SAMPLE_BATCH_SIZE];
    *text = *text ? g_string_truncate(*text, 0) : g_string_new(NULL);
    return g_string_append(*text, text_of(tracepoints, tracepoint, raw, size))->str;
}
