#include "formats/callgrind/writer.h"

#include "base/buffer.h"
#include "base/id_map.h"

enum {
    FLUSH_BYTES = 1 << 16
};

/* Each has its own numbering. */
enum name_kind {
    NAME_OBJECT,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KINDS
};

struct callgrind_writer {
    FILE *out;
    const struct callgrind_file_header *header;
    byte_buffer text;
    struct id_map names[NAME_KINDS];
    struct callgrind_position last;
    bool has_function;
    bool has_position; /* to which the next may be relative */
};

static void put(struct callgrind_writer *writer, const char *text)
{
    buffer_put(&writer->text, text, strlen(text));
}

static inline void put_char(struct callgrind_writer *writer, char c)
{
    vec_push(&writer->text, (uint8_t)c);
}

static inline void put_number(struct callgrind_writer *writer, uint64_t number, unsigned base)
{
    char digits[20];
    unsigned count = 0;
    do
        digits[count++] = "0123456789abcdef"[number % base];
    while (number /= base);
    for (uint8_t *next = buffer_extend(&writer->text, count); count;)
        *next++ = (uint8_t)digits[--count];
}

/* The format has no escapes, and a line break would end the name. */
static void put_line_end(struct callgrind_writer *writer, const char *text)
{
    for (; *text; text++)
        put_char(writer, *text == '\n' || *text == '\r' ? ' ' : *text);
    put_char(writer, '\n');
}

static void put_field(struct callgrind_writer *writer, const char *key, uint64_t number)
{
    put(writer, key);
    put_number(writer, number, 10);
    put_char(writer, '\n');
}

static void put_name(struct callgrind_writer *writer, const char *key, enum name_kind kind, const char *name)
{
    struct id_map *names = &writer->names[kind];
    size_t known = names->count;
    put(writer, key);
    put(writer, "=(");
    put_number(writer, id_map_intern(names, (uintptr_t)name, 0, known) + 1, 10);
    put(writer, names->count == known ? ")" : ") ");
    put_line_end(writer, names->count == known ? "" : name && *name ? name : "???");
}

static void put_costs(struct callgrind_writer *writer, const uint64_t *costs, bool drops_last_zeros)
{
    size_t count = writer->header->event_count;
    while (drops_last_zeros && count > 1 && !costs[count - 1])
        count--;
    for (size_t i = 0; i < count; i++) {
        put_char(writer, ' ');
        put_number(writer, costs[i], 10);
    }
    put_char(writer, '\n');
}

static void flush(struct callgrind_writer *writer)
{
    fwrite(writer->text.items, 1, writer->text.count, writer->out);
    writer->text.count = 0;
}

struct callgrind_writer *callgrind_writer_begin(FILE *out, const struct callgrind_file_header *header)
{
    struct callgrind_writer *writer = g_new(struct callgrind_writer, 1);
    *writer = (struct callgrind_writer){.out = out, .header = header};
    put(writer, "# callgrind format\nversion: 1\ncreator: hotlens-" HOTLENS_VERSION "\n");
    put_field(writer, "pid: ", header->pid);
    put(writer, "cmd: ");
    put_line_end(writer, header->command);
    put_field(writer, "part: ", header->part);
    if (header->thread)
        put_field(writer, "thread: ", header->thread);
    for (char *const *description = header->descriptions; *description; description++) {
        put(writer, "desc: ");
        put_line_end(writer, *description);
    }
    for (size_t i = 0; i < header->object_count; i++) {
        if (!header->objects[i].build_id.size)
            continue;
        put(writer, "# build-id: ");
        put(writer, build_id_text(&header->objects[i].build_id).hex);
        put_char(writer, ' ');
        put_line_end(writer, header->objects[i].path);
    }
    put(writer, "\npositions: instr line\nevents:");
    for (size_t i = 0; i < header->event_count; i++) {
        put_char(writer, ' ');
        put(writer, header->events[i]);
    }
    put(writer, "\nsummary:");
    put_costs(writer, header->totals, false);
    return writer;
}

void callgrind_writer_end(struct callgrind_writer *writer)
{
    put(writer, "\ntotals:");
    put_costs(writer, writer->header->totals, false);
    flush(writer);
    for (size_t i = 0; i < NAME_KINDS; i++)
        id_map_clear(&writer->names[i]);
    vec_clear(&writer->text);
    g_free(writer);
}

static void move_to(struct callgrind_writer *writer, const struct callgrind_position *at)
{
    struct callgrind_position *last = &writer->last;
    if (!writer->has_function || at->function != last->function || at->function_file != last->function_file ||
        at->object != last->object) {
        put_char(writer, '\n');
        if (!writer->has_function || at->object != last->object)
            put_name(writer, "ob", NAME_OBJECT, at->object);
        put_name(writer, "fl", NAME_FILE, at->function_file);
        put_name(writer, "fn", NAME_FUNCTION, at->function);
        *last = *at;
        last->file = at->function_file;
        writer->has_function = true;
        writer->has_position = false;
    }
    if (at->file != last->file)
        put_name(writer, at->file == at->function_file ? "fe" : "fi", NAME_FILE, at->file);
    last->file = at->file;
}

static void put_difference(struct callgrind_writer *writer, uint64_t value, uint64_t last)
{
    put_char(writer, value == last ? '*' : value > last ? '+' : '-');
    if (value != last)
        put_number(writer, value > last ? value - last : last - value, 10);
}

static void put_absolute(struct callgrind_writer *writer, const struct callgrind_position *at)
{
    put(writer, "0x");
    put_number(writer, at->address, 16);
    put_char(writer, ' ');
    put_number(writer, at->line, 10);
}

static void put_cost_line(struct callgrind_writer *writer, const struct callgrind_position *at, const uint64_t *costs)
{
    if (writer->has_position) {
        put_difference(writer, at->address, writer->last.address);
        put_char(writer, ' ');
        put_difference(writer, at->line, writer->last.line);
    } else {
        put_absolute(writer, at);
    }
    put_costs(writer, costs, true);
    writer->last = *at;
    writer->has_position = true;
    if (writer->text.count >= FLUSH_BYTES)
        flush(writer);
}

void callgrind_write_cost(struct callgrind_writer *writer, const struct callgrind_position *at, const uint64_t *costs)
{
    move_to(writer, at);
    put_cost_line(writer, at, costs);
}

void callgrind_write_call(struct callgrind_writer *writer, const struct callgrind_position *site,
                          const struct callgrind_position *target, uint64_t calls, const uint64_t *inclusive_costs)
{
    move_to(writer, site);
    if (target->object != site->object)
        put_name(writer, "cob", NAME_OBJECT, target->object);
    if (target->function_file != site->file || target->function_file != site->function_file)
        put_name(writer, "cfi", NAME_FILE, target->function_file);
    put_name(writer, "cfn", NAME_FUNCTION, target->function);
    put(writer, "calls=");
    put_number(writer, calls, 10);
    put_char(writer, ' ');
    put_absolute(writer, target);
    put_char(writer, '\n');
    /* Readers differ on whether the target moves the base of a relative position. */
    writer->has_position = false;
    put_cost_line(writer, site, inclusive_costs);
}
