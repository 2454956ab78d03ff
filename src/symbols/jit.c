/* The formats are in the kernel's tools/perf/Documentation: jit-interface.txt and jitdump-specification.txt. */
#include "symbols/jit.h"

#include "base/cursor.h"
#include "base/id_map.h"
#include "symbols/jit_files.h"
#include "symbols/range_index.h"

/* V8, known by this in the header's padding, adds to each line's address the size of the ELF header that `perf inject`
 * puts before the code. */
#define V8_SIGNATURE 0xdeadbeefU

enum {
    V8_LINE_BIAS = 0x40,
    JITDUMP_MAGIC = 0x4A695444,
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_RECORD_HEADER_SIZE = 16,
    JITDUMP_FLAG_CYCLE_COUNTER = 1, /* its times are not on CLOCK_MONOTONIC */
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    JIT_CODE_DEBUG_INFO = 2,
};

struct jit_line {
    uint64_t offset; /* from the start of the function */
    const char *file;
    uint32_t line;
};

struct jit_function {
    const char *name;
    uint64_t since_ns;
    size_t first_line;
    size_t line_count;
};

struct jit_symbols {
    VEC(struct jit_function) functions; /* in the order in which they were written */
    VEC(struct jit_line) lines;
    struct range_index code;
    GStringChunk *strings;
    struct source_frame frame;
};

static void add_function(struct jit_symbols *symbols, uint64_t start, uint64_t size, struct jit_function function)
{
    range_index_add(&symbols->code, start, start + size, symbols->functions.count);
    vec_push(&symbols->functions, function);
}

/* "START SIZE NAME", in hexadecimal. */
static void read_map_line(struct jit_symbols *symbols, char *line)
{
    char *after_start;
    char *after_size;
    uint64_t start = g_ascii_strtoull(line, &after_start, 16);
    uint64_t size = g_ascii_strtoull(after_start, &after_size, 16);
    if (after_start == line || after_size == after_start || !g_ascii_isspace(*after_size))
        return;
    const char *name = g_strstrip(after_size);
    if (name[0])
        add_function(symbols, start, size, (struct jit_function){.name = name});
}

static void read_perf_map(struct jit_symbols *symbols, GBytes *file)
{
    size_t size;
    const char *text = g_bytes_get_data(file, &size);
    for (char *rest = size ? g_string_chunk_insert_len(symbols->strings, text, (gssize)size) : NULL; rest;)
        read_map_line(symbols, strsep(&rest, "\n"));
}

struct dump_reader {
    struct jit_symbols *symbols;
    uint64_t line_bias;
    struct id_map lines_by_address; /* lines come before the code that they describe */
    VEC(struct jit_function) announced;
    struct id_map function_by_index;
};

static void read_debug_info(struct dump_reader *reader, struct cursor *record)
{
    struct jit_symbols *symbols = reader->symbols;
    uint64_t start = cursor_u64(record);
    struct jit_function function = {.first_line = symbols->lines.count};
    const char *file = NULL;
    for (uint64_t left = cursor_u64(record); left; left--) {
        uint64_t address = cursor_u64(record);
        uint32_t line = cursor_u32(record);
        cursor_u32(record); /* discriminator */
        const char *name = cursor_string(record);
        uint64_t offset = address - start - reader->line_bias;
        if (record->overrun || offset > UINT32_MAX) { /* Node 20 writes stray bytes, zeros too, for some file names */
            function.line_count = 0;
            break;
        }
        if (strcmp(name, "\xff") != 0 && g_strcmp0(name, file) != 0) /* 0xff repeats the name before */
            file = g_utf8_validate(name, -1, NULL) ? g_string_chunk_insert_const(symbols->strings, name) : NULL;
        vec_push(&symbols->lines, (struct jit_line){offset, file, line});
        function.line_count++;
    }
    uint32_t slot = id_map_intern(&reader->lines_by_address, start, 0, reader->announced.count);
    vec_extend_to(&reader->announced, slot + 1);
    reader->announced.items[slot] = function;
}

static void read_code_load(struct dump_reader *reader, struct cursor *record, uint64_t time_ns)
{
    cursor_take_array(record, 2, sizeof(uint64_t)); /* pid and tid; vma */
    uint64_t start = cursor_u64(record);
    uint64_t size = cursor_u64(record);
    uint64_t index = cursor_u64(record);
    const char *name = cursor_string(record);
    if (record->overrun)
        return;

    struct jit_function function = {0};
    uint32_t slot = id_map_get(&reader->lines_by_address, start, 0);
    if (slot < reader->announced.count) {
        function = reader->announced.items[slot];
        reader->announced.items[slot].line_count = 0;
    }
    function.name = g_string_chunk_insert(reader->symbols->strings, name);
    function.since_ns = time_ns;
    id_map_intern(&reader->function_by_index, index, 0, reader->symbols->functions.count);
    add_function(reader->symbols, start, size, function);
}

static void read_code_move(struct dump_reader *reader, struct cursor *record, uint64_t time_ns)
{
    cursor_take_array(record, 3, sizeof(uint64_t)); /* pid and tid; vma; the old address */
    uint64_t start = cursor_u64(record);
    uint64_t size = cursor_u64(record);
    uint32_t moved = id_map_get(&reader->function_by_index, cursor_u64(record), 0);
    if (record->overrun || moved == NO_ID)
        return;
    struct jit_function function = reader->symbols->functions.items[moved];
    function.since_ns = time_ns;
    add_function(reader->symbols, start, size, function);
}

static void read_dump(struct jit_symbols *symbols, GBytes *file)
{
    struct cursor cursor = cursor_over(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    const uint8_t *header = cursor_take(&cursor, JITDUMP_HEADER_SIZE);
    if (!header || load_u32(header) != JITDUMP_MAGIC)
        return;
    cursor_take(&cursor, load_u32(header + 8) - JITDUMP_HEADER_SIZE);
    bool has_times = !(load_u64(header + 32) & JITDUMP_FLAG_CYCLE_COUNTER);

    struct dump_reader reader = {.symbols = symbols,
                                 .line_bias = load_u32(header + 16) == V8_SIGNATURE ? V8_LINE_BIAS : 0};
    while (cursor.remaining && !cursor.overrun) {
        uint32_t type = cursor_u32(&cursor);
        uint32_t size = cursor_u32(&cursor);
        uint64_t time_ns = cursor_u64(&cursor) * has_times;
        struct cursor record = cursor_split(&cursor, (uint64_t)size - JITDUMP_RECORD_HEADER_SIZE);
        if (type == JIT_CODE_LOAD)
            read_code_load(&reader, &record, time_ns);
        else if (type == JIT_CODE_MOVE)
            read_code_move(&reader, &record, time_ns);
        else if (type == JIT_CODE_DEBUG_INFO)
            read_debug_info(&reader, &record);
    }
    id_map_clear(&reader.lines_by_address);
    id_map_clear(&reader.function_by_index);
    vec_clear(&reader.announced);
}

struct jit_symbols *jit_symbols_load(const struct jit_source *source, const struct symbol_search *search)
{
    if (source->is_superseded)
        return NULL;
    g_autoptr(GBytes) map = jit_open_perf_map(source, search);
    g_autoptr(GBytes) dump = jit_open_dump(source, search);
    if (!map && !dump)
        return NULL;
    struct jit_symbols *symbols = g_new0(struct jit_symbols, 1);
    symbols->strings = g_string_chunk_new(1 << 16);
    if (map) /* first, so that the dump's timed names win */
        read_perf_map(symbols, map);
    if (dump)
        read_dump(symbols, dump);
    range_index_sort(&symbols->code);
    return symbols;
}

/* The last function put there by that time. Failing that, the first: a runtime may announce code that already ran. */
static const struct range *find_at_time(const struct jit_symbols *symbols, uint64_t address, uint64_t monotonic_ns)
{
    const struct range *latest = NULL;
    const struct range *first = NULL;
    for (const struct range *code = range_index_find(&symbols->code, address); code;
         code = range_index_find_next(&symbols->code, code, address)) {
        bool was_there = !monotonic_ns || symbols->functions.items[code->value].since_ns <= monotonic_ns;
        if (was_there && (!latest || code->value > latest->value))
            latest = code;
        if (!first || code->value < first->value)
            first = code;
    }
    return latest ? latest : first;
}

bool jit_symbols_lookup(struct jit_symbols *symbols, uint64_t address, uint64_t monotonic_ns,
                        struct symbol_answer *answer)
{
    const struct range *code = find_at_time(symbols, address, monotonic_ns);
    if (!code)
        return false;
    const struct jit_function *function = &symbols->functions.items[code->value];
    symbols->frame = (struct source_frame){.function = function->name};
    for (size_t i = 0; i < function->line_count; i++) {
        const struct jit_line *line = &symbols->lines.items[function->first_line + i];
        if (i == 0)
            symbols->frame.function_file = line->file;
        else if (line->offset > address - code->start)
            break;
        symbols->frame.file = line->file;
        symbols->frame.line = line->line;
    }
    *answer = (struct symbol_answer){&symbols->frame, 1, .function_start = code->start};
    return true;
}

void jit_symbols_free(struct jit_symbols *symbols)
{
    if (!symbols)
        return;
    vec_clear(&symbols->functions);
    vec_clear(&symbols->lines);
    range_index_clear(&symbols->code);
    g_string_chunk_free(symbols->strings);
    g_free(symbols);
}
