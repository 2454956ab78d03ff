#include "formats/perf/print/library.h"

#include "base/crash_guard.h"
#include "base/text.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* The library follows a field's 16-bit offset and length without looking at the size of the data. */
    PADDED_SIZE = (2 << 16) + 16,
    TRIAL_SECONDS = 5,
    PRINTED_BITS = 10,
    MOST_CRASHES = 100, /* each leaks what the library had allocated */
};

struct printed {
    const struct library_format *format;
    GString *raw, *text;
};

struct library_printer {
    struct perf_file *file;
    struct module_set *modules;
    uint8_t long_size;
    struct cursor constant_strings;
    GPtrArray *formats;

    bool sought_kernel;
    struct symbolizer *kernel;
    uint8_t *padded;
    unsigned crashes;
    struct trace_seq line;
    struct printed printed[1 << PRINTED_BITS]; /* by a hash of the sample's bytes */
};

static void free_format(void *pointer)
{
    struct library_format *format = pointer;
    g_clear_pointer(&format->parser, tep_free);
    g_free(format->text);
    g_free(format);
}

struct library_printer *library_printer_new(struct perf_file *file, struct module_set *modules, uint8_t long_size,
                                            struct cursor constant_strings)
{
    struct library_printer *printer = g_new(struct library_printer, 1);
    *printer = (struct library_printer){file,
                                        modules,
                                        long_size,
                                        constant_strings,
                                        g_ptr_array_new_with_free_func(free_format),
                                        .padded = crash_guard_allocate(PADDED_SIZE)};
    tep_set_loglevel(TEP_LOG_NONE);
    trace_seq_init(&printer->line);
    return printer;
}

void library_printer_free(struct library_printer *printer)
{
    g_ptr_array_unref(printer->formats);
    trace_seq_destroy(&printer->line);
    g_clear_pointer(&printer->kernel, symbolizer_free);
    for (size_t i = 0; i < G_N_ELEMENTS(printer->printed); i++) {
        if (printer->printed[i].raw) {
            g_string_free(printer->printed[i].raw, TRUE);
            g_string_free(printer->printed[i].text, TRUE);
        }
    }
    crash_guard_free(printer->padded, PADDED_SIZE);
    g_free(printer);
}

struct library_format *library_format_new(struct library_printer *printer, const char *system, struct cursor text,
                                          uint64_t offset)
{
    struct library_format *format = g_new(struct library_format, 1);
    *format =
        (struct library_format){printer, system, g_strndup((const char *)text.next, text.remaining), .offset = offset};
    g_ptr_array_add(printer->formats, format);
    return format;
}

struct library_format *library_format_vary(const struct library_format *format, const char *print_format)
{
    int fields_length = (int)(strstr(format->text, PRINT_FORMAT_LABEL) - format->text);
    g_autofree char *text =
        g_strdup_printf("%.*s" PRINT_FORMAT_LABEL " %s\n", fields_length, format->text, print_format);
    return library_format_new(format->printer, format->system, cursor_over(text, strlen(text)), format->offset);
}

const char *library_printer_function(struct library_printer *printer, uint64_t *address)
{
    struct module_set *set = printer->modules;
    struct symbol_answer answer;
    if (!name_table_lookup(&set->kernel->carried_names, *address, 0, &answer)) {
        g_autoptr(GError) problem = NULL;
        if (!printer->sought_kernel)
            printer->kernel = symbolizer_for_kernel(&set->kernel_identity, &set->search, DETAIL_FUNCTIONS, &problem);
        printer->sought_kernel = true;
        if (!printer->kernel || !symbolizer_lookup(printer->kernel, *address, &answer))
            return NULL;
    }
    *address = answer.function_start;
    return answer.frames[answer.frame_count - 1].function;
}

static char *kernel_function_at(void *printer, unsigned long long *address, char **module)
{
    uint64_t start = *address;
    const char *name = library_printer_function(printer, &start);
    *address = start;
    *module = NULL;
    return (char *)name;
}

static bool fields_fit(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if ((unsigned)field->offset > UINT16_MAX || (unsigned)field->size > UINT16_MAX || field->arraylen > UINT16_MAX)
            return false;
    return true;
}

/* Lines of `0xADDRESS : "text"`. The library looks for an escaped line end to drop, and so reads before the start of a
 * short text unless that is given one. */
static void add_constant_strings(struct tep_handle *parser, struct cursor strings)
{
    g_autofree char *copy = g_strndup((const char *)strings.next, strings.remaining);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *quoted = strchr(line, '"');
        if (!quoted)
            continue;
        char padded[8];
        if (strlen(quoted) < 4) {
            g_snprintf(padded, sizeof padded, "\"%.*s\\n\"", (int)strcspn(quoted + 1, "\""), quoted + 1);
            quoted = padded;
        }
        tep_register_print_string(parser, quoted, g_ascii_strtoull(line, NULL, 16));
    }
}

static bool parse(struct library_format *format)
{
    struct tep_handle *parser = format->parser = tep_alloc();
    tep_set_long_size(parser, format->printer->long_size);
    tep_set_flag(parser, TEP_NSEC_OUTPUT);
    add_constant_strings(parser, format->printer->constant_strings);
    tep_parse_event(parser, format->text, strlen(format->text), format->system);
    const struct tep_event *event = format->event = tep_get_first_event(parser);
    return event && fields_fit(event->format.common_fields) && fields_fit(event->format.fields);
}

struct printing {
    const struct library_format *format;
    struct tep_record record;
    struct trace_seq *line;
};

static void print_with_library(void *context)
{
    struct printing *printing = context;
    if (printing->format->event->flags & TEP_EVENT_FL_FAILED) {
        trace_seq_puts(printing->line, "[FAILED TO PARSE]");
        tep_record_print_fields(printing->line, &printing->record, printing->format->event);
    } else {
        tep_print_event(printing->format->parser, printing->line, &printing->record, "%s", TEP_PRINT_INFO);
    }
}

/* The library divides by fields, and takes lengths from them, unchecked. */
static bool print(const struct library_format *format, const uint8_t *raw, size_t size)
{
    struct library_printer *printer = format->printer;
    memcpy(printer->padded, raw, size);
    struct printing printing = {format, {.data = printer->padded, .size = (int)size}, &printer->line};
    trace_seq_reset(&printer->line);
    bool is_printed = printer->crashes < MOST_CRASHES && crash_guard_call(print_with_library, &printing);
    printer->crashes = MIN(printer->crashes + !is_printed, MOST_CRASHES);
    trace_seq_terminate(&printer->line);
    memset(printer->padded, 0, size);
    return is_printed;
}

static void end_trial(G_GNUC_UNUSED int signal_number)
{
    _exit(1);
}

/* The library trusts a format, and a damaged one can make it crash or spin. So a child process goes first. */
static bool survives_trial(struct library_format *format, const uint8_t *raw, size_t size)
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
        if (!parse(format))
            _exit(1);
        print(format, raw, size);
        _exit(0);
    }
    int status = 1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

bool library_format_prepare(struct library_format *format, const uint8_t *raw, size_t size)
{
    if (format->was_tried)
        return format->event;
    format->was_tried = true;
    if (survives_trial(format, raw, size) && parse(format))
        tep_set_function_resolver(format->parser, kernel_function_at, format->printer);
    else
        perf_file_note_damage(format->printer->file, format->offset,
                              "a tracepoint's format cannot be used, so its fields are not shown");
    return format->event;
}

/* The library is slow, and the same interrupts and states recur. */
bool library_format_print(struct library_format *format, const uint8_t *raw, size_t size, byte_buffer *out)
{
    uint64_t hash = (uintptr_t)format;
    for (size_t at = 0; at + 8 <= size; at += 8)
        hash = (hash ^ hash >> 32 ^ load_u64(raw + at)) * UINT64_C(0x9e3779b97f4a7c15);
    struct printed *slot = &format->printer->printed[hash >> (64 - PRINTED_BITS)];
    if (!slot->raw)
        *slot = (struct printed){NULL, g_string_new(NULL), g_string_new(NULL)};
    g_assert(slot->raw);
    if (slot->format != format || slot->raw->len != size || memcmp(slot->raw->str, raw, size) != 0) {
        if (!library_format_prepare(format, raw, size) || !print(format, raw, size))
            return false;
        slot->format = format;
        g_string_append_len(g_string_truncate(slot->raw, 0), (const char *)raw, (gssize)size);
        text_append_printable(g_string_truncate(slot->text, 0), format->printer->line.buffer);
    }
    buffer_put(out, slot->text->str, slot->text->len);
    return true;
}

void library_format_note_failure(const struct library_format *format)
{
    perf_file_note_damage(format->printer->file, format->offset,
                          "a tracepoint's format fails on some samples, so their fields are not shown");
}
