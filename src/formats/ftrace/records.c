#include "formats/ftrace/records.h"

#include "base/id_map.h"
#include "base/vec.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"

enum {
    COMMON_SIZE = 8, /* id, flags, preempt count, tid */
    COMMON_FLAGS_OFFSET = 2,
    COMMON_TID_OFFSET = 4,
    LONGEST_FORMAT_LINE = 256,
    STATE_PARKED = 0x40, /* from Linux 4.14; dead before */
};

enum placement {
    ABSENT,
    NUMBER,   /* for a name, the address of one of the kernel's constant strings */
    ARRAY,    /* of size 0, up to the record's end */
    DATA_LOC, /* an offset in the record and a length */
    REL_LOC,  /* likewise, from the field's end */
};

struct field {
    enum placement placement;
    uint16_t offset, size;
};

/* Which member of the event a field fills. */
enum role {
    TID,
    NAME,
    PREV_TID,
    PREV_NAME,
    PREV_STATE,
    TARGET_CPU,
    VALUE,
    ROLE_COUNT
};

/* Linux's name for each field, then those of HongMeng and of vendors' kernels. An event needs all but its names. */
static const char *const field_names[SCHED_EVENT_KIND_COUNT][ROLE_COUNT] = {
    [SCHED_EVENT_SWITCH] = {"next_pid next_tid", "next_comm nname", "prev_pid prev_tid", "prev_comm pname",
                            "prev_state pstate"},
    [SCHED_EVENT_WAKING] = {"pid", "comm pname", [TARGET_CPU] = "target_cpu"},
    [SCHED_EVENT_WAKEUP] = {"pid", "comm pname", [TARGET_CPU] = "target_cpu"},
    [SCHED_EVENT_NEW_TASK] = {"pid", "comm", [VALUE] = "clone_flags"},
    [SCHED_EVENT_FORK] = {"child_pid", "child_comm", "parent_pid", "parent_comm"},
    [SCHED_EVENT_RENAME] = {"pid common_pid", "newcomm"}, /* Linux 6.14 has no pid */
    [SCHED_EVENT_EXIT] = {"pid", "comm"},
    [SCHED_EVENT_FREQUENCY] = {[TARGET_CPU] = "cpu_id", "state"},
    [SCHED_EVENT_FREQUENCY_CAP] = {[TARGET_CPU] = "cpu_id", "max_freq max"},
    [SCHED_EVENT_IDLE] = {[TARGET_CPU] = "cpu_id", "state"},
    [SCHED_EVENT_IRQ_ENTRY] = {[NAME] = "name", [VALUE] = "irq"},
    [SCHED_EVENT_IRQ_EXIT] = {[VALUE] = "irq"},
    [SCHED_EVENT_SOFTIRQ_ENTRY] = {[VALUE] = "vec"},
    [SCHED_EVENT_SOFTIRQ_EXIT] = {[VALUE] = "vec"},
    [SCHED_EVENT_IPI_ENTRY] = {[NAME] = "reason"},
    [SCHED_EVENT_MARKER] = {[NAME] = "buf buffer name trace_name"},
};

struct event_format {
    struct cursor text;
    bool is_parsed;
    enum sched_kind kind;
    uint32_t type;
    size_t least_size;
    bool knows_parked;
    struct field fields[ROLE_COUNT];
    struct field marker_phase; /* of a driver's marker, which comes in parts: its letter, or whether it begins */
};

struct ftrace_formats {
    struct schedule *schedule;
    VEC(struct event_format *) by_id;
    struct event_format undescribed; /* hitrace leaves out the formats of some events that it records */
    struct id_map string_ids;        /* by address */
    VEC(struct text_span) strings;
    GString *marker;
};

struct ftrace_formats *ftrace_formats_new(struct schedule *schedule)
{
    struct ftrace_formats *formats = g_new0(struct ftrace_formats, 1);
    formats->schedule = schedule;
    formats->undescribed.text = cursor_over("name: other", strlen("name: other"));
    formats->marker = g_string_new(NULL);
    return formats;
}

void ftrace_formats_free(struct ftrace_formats *formats)
{
    if (!formats)
        return;
    VEC_EACH(format, &formats->by_id)
        g_free(*format);
    vec_clear(&formats->by_id);
    id_map_clear(&formats->string_ids);
    vec_clear(&formats->strings);
    g_string_free(formats->marker, TRUE);
    g_free(formats);
}

/* Takes a line, and copies its start. */
static bool take_line(struct cursor *text, char line[LONGEST_FORMAT_LINE])
{
    if (!text->remaining)
        return false;
    const uint8_t *end = memchr(text->next, '\n', text->remaining);
    size_t length = end ? (size_t)(end - text->next) : text->remaining;
    *(char *)mempcpy(line, cursor_take(text, length + (end != NULL)), MIN(length, LONGEST_FORMAT_LINE - 1)) = '\0';
    return true;
}

static void add_one_format(struct ftrace_formats *formats, struct cursor text)
{
    struct cursor lines = text;
    char line[LONGEST_FORMAT_LINE];
    take_line(&lines, line); /* the name */
    if (!take_line(&lines, line) || !g_str_has_prefix(line, "ID:"))
        return;
    uint64_t id = g_ascii_strtoull(line + strlen("ID:"), NULL, 10);
    if (id > UINT16_MAX)
        return;
    vec_extend_to(&formats->by_id, id + 1); // NOLINT(bugprone-sizeof-expression): its items are pointers
    if (!formats->by_id.items[id])
        formats->by_id.items[id] = g_memdup2(&(struct event_format){.text = text}, sizeof(struct event_format));
}

void ftrace_formats_add(struct ftrace_formats *formats, struct cursor text)
{
    while (text.remaining && !text.overrun) {
        const uint8_t *next = memmem(text.next, text.remaining, "\nname: ", strlen("\nname: "));
        add_one_format(formats, cursor_split(&text, next ? (size_t)(next + 1 - text.next) : text.remaining));
    }
}

/* 0xffff800010e5d0a8 : "Rescheduling interrupts" */
void ftrace_formats_add_strings(struct ftrace_formats *formats, struct cursor text)
{
    char line[LONGEST_FORMAT_LINE];
    for (const char *start = (const char *)text.next; take_line(&text, line); start = (const char *)text.next) {
        const char *open = strchr(line, '"'), *close = strrchr(line, '"');
        size_t count = formats->strings.count;
        if (open != close && id_map_intern(&formats->string_ids, g_ascii_strtoull(line, NULL, 16), 0, count) == count)
            vec_push(&formats->strings, (struct text_span){start + (open + 1 - line), (size_t)(close - open - 1)});
    }
}

void ftrace_formats_add_list(struct ftrace_formats *formats, struct cursor *data)
{
    for (uint32_t count = cursor_u32(data); count && !data->overrun; count--)
        add_one_format(formats, cursor_split(data, cursor_u64(data)));
}

void ftrace_formats_add_systems(struct ftrace_formats *formats, struct cursor *data)
{
    for (uint32_t count = cursor_u32(data); count && !data->overrun; count--) {
        cursor_string(data);
        ftrace_formats_add_list(formats, data);
    }
}

bool tracing_header_is(struct cursor data)
{
    return data.remaining >= strlen(TRACING_MAGIC) && memcmp(data.next, TRACING_MAGIC, strlen(TRACING_MAGIC)) == 0;
}

struct tracing_header tracing_header_read(struct cursor *data)
{
    data->overrun |= !tracing_header_is(*data);
    cursor_take(data, strlen(TRACING_MAGIC));
    struct tracing_header header = {.version = cursor_string(data)};
    header.is_big_endian = cursor_u8(data);
    header.long_size = cursor_u8(data) == 4 ? 4 : 8;
    header.page_size = cursor_u32(data);
    return header;
}

void ftrace_formats_add_tracing_data(struct ftrace_formats *formats, struct cursor *data, struct tracing_header *header)
{
    cursor_string(data);
    header->page_format = cursor_split(data, cursor_u64(data));
    cursor_string(data); /* the layout of an entry's header, which never changes */
    cursor_take(data, cursor_u64(data));
    ftrace_formats_add_list(formats, data);
    ftrace_formats_add_systems(formats, data);
    cursor_take(data, cursor_u32(data)); /* kernel symbols */
    ftrace_formats_add_strings(formats, cursor_split(data, cursor_u32(data)));
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : UINT64_MAX;
}

/* field:char prev_comm[16];	offset:8;	size:16;	signed:1; */
static struct field parse_field(char *line, struct text_span wanted)
{
    char *end = strchr(line, ';');
    if (!end || !strstr(line, "field:"))
        return (struct field){0};
    uint64_t offset = number_after(end, "offset:"), size = number_after(end, "size:");
    *end = '\0';
    bool is_array = end > line && end[-1] == ']' && strrchr(line, '[');
    const char *name_end = is_array ? strrchr(line, '[') : end, *name = name_end;
    while (name > line && (g_ascii_isalnum(name[-1]) || name[-1] == '_'))
        name--;
    if ((size_t)(name_end - name) != wanted.length || memcmp(name, wanted.text, wanted.length) != 0 ||
        offset > UINT16_MAX || size > UINT16_MAX)
        return (struct field){0};
    enum placement placement = strstr(line, "__data_loc") && size == 4  ? DATA_LOC
                               : strstr(line, "__rel_loc") && size == 4 ? REL_LOC
                               : is_array || size == 0 || size > 8      ? ARRAY
                                                                        : NUMBER;
    return (struct field){placement, (uint16_t)offset, (uint16_t)size};
}

/* The first that the format has of `names`, which are separated by spaces. */
static struct field find_field(struct cursor text, const char *names)
{
    for (const char *name = names; name && *name;) {
        struct text_span wanted = {name, strcspn(name, " ")};
        char line[LONGEST_FORMAT_LINE];
        for (struct cursor lines = text; take_line(&lines, line);) {
            struct field field = parse_field(line, wanted);
            if (field.placement != ABSENT)
                return field;
        }
        name += wanted.length + (name[wanted.length] == ' ');
    }
    return (struct field){0};
}

unsigned ftrace_format_field_size(struct cursor text, const char *names)
{
    return find_field(text, names).size;
}

static void parse_format(struct ftrace_formats *formats, struct event_format *format)
{
    char line[LONGEST_FORMAT_LINE] = "";
    take_line(&(struct cursor){format->text.next, format->text.remaining, false}, line);
    const char *name = g_strstrip(strchr(line, ':') ? strchr(line, ':') + 1 : line);
    format->is_parsed = true;
    format->type = schedule_event_type(formats->schedule, (struct text_span){name, strlen(name)});
    format->kind = schedule_type_kind(formats->schedule, format->type);
    format->least_size = COMMON_SIZE;
    format->knows_parked = memmem(format->text.next, format->text.remaining, "40, \"P\"", strlen("40, \"P\""));
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const char *names = field_names[format->kind][role];
        format->fields[role] = find_field(format->text, names);
        if (names && role != NAME && role != PREV_NAME && format->fields[role].placement != NUMBER)
            format->least_size = SIZE_MAX; /* no record will do */
    }
    if (format->kind == SCHED_EVENT_MARKER) {
        format->marker_phase = find_field(format->text, "type trace_type start trace_begin");
        format->fields[TID] = find_field(format->text, "pid");
        format->fields[VALUE] = find_field(format->text, "value");
    }
    for (enum role role = 0; role <= ROLE_COUNT; role++) {
        struct field field = role < ROLE_COUNT ? format->fields[role] : format->marker_phase;
        /* A record may end inside its last array. */
        size_t end = (size_t)field.offset + (field.placement == ARRAY ? 0 : field.size);
        format->least_size = MAX(format->least_size, end);
    }
}

static inline uint64_t load_number(struct field field, const uint8_t *record)
{
    if (field.placement != NUMBER)
        return 0;
    const uint8_t *bytes = record + field.offset;
    return field.size == 4   ? load_u32(bytes)
           : field.size == 8 ? load_u64(bytes)
           : field.size == 2 ? load_u16(bytes)
                             : *bytes;
}

static inline struct text_span load_text(const struct ftrace_formats *formats, struct field field,
                                         const uint8_t *record, size_t size)
{
    if (field.placement == ABSENT)
        return (struct text_span){0};
    if (field.placement == NUMBER) {
        uint32_t id = id_map_get(&formats->string_ids, load_number(field, record), 0);
        return id == NO_ID ? (struct text_span){0} : formats->strings.items[id];
    }
    size_t offset = field.offset, most = field.size;
    if (field.placement != ARRAY) {
        most = load_u16(record + offset + 2);
        offset = load_u16(record + offset) + (field.placement == REL_LOC ? offset + 4 : 0);
    }
    if (offset >= size)
        return (struct text_span){0};
    const char *text = (const char *)record + offset;
    return (struct text_span){text, strnlen(text, most ? MIN(most, size - offset) : size - offset)};
}

static inline enum thread_state load_state(const struct event_format *format, const uint8_t *record)
{
    uint64_t bits = load_number(format->fields[PREV_STATE], record);
    return bits == STATE_PARKED && format->knows_parked ? THREAD_SLEEPING : thread_state_of_bits(bits);
}

static void finish_marker(struct ftrace_formats *formats, const struct event_format *format, const uint8_t *record,
                          struct sched_event *event)
{
    if (event->name.length && event->name.text[event->name.length - 1] == '\n')
        event->name.length--;
    if (format->marker_phase.placement != NUMBER)
        return;
    uint64_t phase = load_number(format->marker_phase, record);
    char letter = (char)(phase == 0 ? 'E' : phase == 1 ? 'B' : phase);
    g_string_printf(formats->marker, "%c|%d|", letter, event->tid);
    g_string_append_len(formats->marker, event->name.length ? event->name.text : "", (gssize)event->name.length);
    if (letter == 'C')
        g_string_append_printf(formats->marker, "|%d", (int32_t)event->value);
    event->name = (struct text_span){formats->marker->str, formats->marker->len};
}

bool ftrace_record_decode(struct ftrace_formats *formats, const uint8_t *record, size_t size, struct sched_event *event)
{
    if (size < COMMON_SIZE)
        return false;
    size_t id = load_u16(record);
    struct event_format *format = id < formats->by_id.count ? formats->by_id.items[id] : NULL;
    format = format ? format : &formats->undescribed;
    if (G_UNLIKELY(!format->is_parsed))
        parse_format(formats, format);
    if (size < format->least_size)
        return false;
    const struct field *fields = format->fields;
    event->type = format->type;
    event->current_tid = (int32_t)load_u32(record + COMMON_TID_OFFSET);
    event->current_pid = NO_TASK;
    event->in_interrupt = record[COMMON_FLAGS_OFFSET] & FTRACE_INTERRUPT_FLAGS;
    event->current_name = (struct text_span){0};
    event->tid = (int32_t)load_number(fields[TID], record);
    event->name = load_text(formats, fields[NAME], record, size);
    event->prev_tid = (int32_t)load_number(fields[PREV_TID], record);
    event->prev_name = load_text(formats, fields[PREV_NAME], record, size);
    event->prev_state = format->kind == SCHED_EVENT_SWITCH ? load_state(format, record) : THREAD_UNKNOWN;
    event->target_cpu = (uint32_t)load_number(fields[TARGET_CPU], record);
    event->value = load_number(fields[VALUE], record);
    if (format->kind == SCHED_EVENT_MARKER)
        finish_marker(formats, format, record, event);
    return true;
}
