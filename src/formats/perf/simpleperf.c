#include "formats/perf/simpleperf.h"

#include "formats/perf/stream.h"

enum {
    FEATURE_FILE = 128,
    FEATURE_META_INFO = 129,
    FEATURE_FILE2 = 132,
    FEATURE_INIT_MAP = 134,
};

enum {
    RECORD_KERNEL_SYMBOLS = 32769,
    RECORD_DSO = 32770,
    RECORD_SYMBOL = 32771,
    RECORD_SPLIT = 32772,
    RECORD_SPLIT_END = 32773,
    RECORD_LONG_TRACING_DATA = 32777,
};

enum file_type {
    FILE_KERNEL,
    FILE_KERNEL_MODULE,
    FILE_ELF,
    FILE_DEX,
    FILE_SYMBOL_MAP,
};

/* NULL if there is no such key. */
static const char *meta_info(const struct perf_file *file, const char *wanted)
{
    for (struct cursor pairs = file->features[FEATURE_META_INFO]; pairs.remaining && !pairs.overrun;) {
        const char *key = cursor_string(&pairs);
        const char *value = cursor_string(&pairs);
        if (*value && strcmp(key, wanted) == 0)
            return value;
    }
    return NULL;
}

bool simpleperf_wrote(const struct perf_file *file)
{
    struct cursor command = file->features[FEATURE_COMMAND_LINE];
    cursor_u32(&command);
    return file->features[FEATURE_META_INFO].remaining || file->features[FEATURE_FILE].remaining ||
           g_str_has_suffix(feature_string(&command), "simpleperf");
}

bool simpleperf_traces_off_cpu(const struct perf_file *file)
{
    return g_strcmp0(meta_info(file, "trace_offcpu"), "true") == 0;
}

struct cursor simpleperf_first_records(const struct perf_file *file)
{
    return file->features[FEATURE_INIT_MAP];
}

void simpleperf_describe(const struct perf_file *file, struct run_facts *facts, GStringChunk *strings)
{
    g_autofree char *recorder = g_strjoin(" ", "simpleperf", meta_info(file, "simpleperf_version"), NULL);
    facts->recorder = g_string_chunk_insert(strings, recorder);
    if (!facts->kernel_release)
        facts->kernel_release = meta_info(file, "kernel_version");
    const char *device = meta_info(file, "product_props"); /* maker:model:name */
    if (device && !facts->host)
        facts->host = g_strdelimit(g_string_chunk_insert(strings, device), ":", ' ');
}

/* A line of "name,type,config" for each event. */
static void name_events(struct perf_file *file)
{
    const char *list = meta_info(file, "event_type_info");
    g_auto(GStrv) lines = g_strsplit(list ? list : "", "\n", -1);
    for (size_t i = 0; lines[i] && i < file->events.list.count; i++)
        perf_event_set_name(&file->events.list.items[i], cursor_over(lines[i], strcspn(lines[i], ",")));
}

const char *simpleperf_merge_jit_path(const char *path, uint64_t *offset)
{
    static const char *const caches[][2] = {{"_jit_app_cache:", "[JIT app cache]"},
                                            {"_jit_zygote_cache:", "[JIT zygote cache]"}};
    for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
        const char *found = strstr(path, caches[i][0]);
        if (found) {
            *offset += g_ascii_strtoull(found + strlen(caches[i][0]), NULL, 10) << 32;
            return caches[i][1];
        }
    }
    return path;
}

/* One entry of either feature. */
struct file_entry {
    const char *path;
    uint64_t type;
    struct symbol_file table;
};

static struct symbol_file *file_of_type(struct symbol_files *files, uint64_t type, const char *path)
{
    /* A runtime's map, "perf-PID.map", names a process's generated code. */
    const char *map = type == FILE_SYMBOL_MAP ? g_strrstr(path, "perf-") : NULL;
    g_autofree char *map_path = map ? g_strconcat("/tmp/", map, NULL) : NULL;
    return symbol_files_add(files, type == FILE_KERNEL ? KERNEL_MODULE_NAME : map ? map_path : path);
}

static void keep_entry(struct symbol_files *files, struct file_entry *entry)
{
    struct symbol_file *table = &entry->table;
    if (entry->type == FILE_DEX)
        table->code_address = table->code_offset = 0;
    table->has_code_offset = entry->type == FILE_DEX || (table->has_code_offset && table->code_offset != UINT64_MAX);

    uint64_t shift = table->code_offset - table->code_address;
    const char *path = simpleperf_merge_jit_path(entry->path, &shift);
    struct symbol_file *file = file_of_type(files, entry->type, path);
    if (path == entry->path) {
        file->code_address = table->code_address;
        file->code_offset = table->code_offset;
        shift = 0;
    }
    file->has_code_offset = table->has_code_offset || path != entry->path;
    VEC_EACH(symbol, &table->symbols)
        vec_push(&file->symbols, (struct listed_symbol){symbol->address + shift, symbol->size, symbol->name});
}

static struct cursor string_in(struct cursor *body)
{
    const char *text = cursor_string(body);
    return cursor_over(text, strlen(text));
}

static bool read_plain_entry(struct symbol_files *files, struct cursor body, struct file_entry *entry)
{
    entry->path = cursor_string(&body);
    entry->type = cursor_u32(&body);
    entry->table.code_address = cursor_u64(&body);
    for (uint32_t count = cursor_u32(&body); count && !body.overrun; count--) {
        uint64_t address = cursor_u64(&body);
        uint32_t size = cursor_u32(&body);
        symbol_file_add(files, &entry->table, address, size, string_in(&body));
    }
    entry->table.has_code_offset = entry->type != FILE_DEX && body.remaining >= 8;
    if (entry->table.has_code_offset)
        entry->table.code_offset = cursor_u64(&body);
    return !body.overrun;
}

/* A field of a protocol buffer. simpleperf's messages have only numbers and runs of bytes. */
struct proto_field {
    uint64_t id;
    uint64_t number;
    struct cursor bytes;
};

static bool next_field(struct cursor *message, struct proto_field *field)
{
    enum {
        WIRE_VARINT = 0,
        WIRE_BYTES = 2
    };
    if (!message->remaining)
        return false;
    uint64_t tag = cursor_varint(message);
    *field = (struct proto_field){.id = tag >> 3, .number = cursor_varint(message)};
    if ((tag & 7) == WIRE_BYTES)
        field->bytes = cursor_split(message, field->number);
    else if ((tag & 7) != WIRE_VARINT)
        message->overrun = true;
    return !message->overrun;
}

/* Zero if absent, which is how a zero is written. */
static struct proto_field field_of(struct cursor message, uint64_t id)
{
    for (struct proto_field field; next_field(&message, &field);)
        if (field.id == id)
            return field;
    return (struct proto_field){0};
}

static bool read_proto_entry(struct symbol_files *files, struct cursor body, struct file_entry *entry)
{
    enum {
        PATH = 1,
        TYPE,
        CODE_ADDRESS,
        SYMBOL,
        DEX_DETAILS,
        ELF_DETAILS,
        KERNEL_MODULE_DETAILS
    };
    for (struct proto_field field; next_field(&body, &field);) {
        if (field.id == PATH && field.bytes.remaining) {
            entry->path = g_string_chunk_insert_len(files->modules->strings, (const char *)field.bytes.next,
                                                    (gssize)field.bytes.remaining);
        } else if (field.id == TYPE) {
            entry->type = field.number;
        } else if (field.id == CODE_ADDRESS) {
            entry->table.code_address = field.number;
        } else if (field.id == SYMBOL) {
            symbol_file_add(files, &entry->table, field_of(field.bytes, 1).number, field_of(field.bytes, 2).number,
                            field_of(field.bytes, 3).bytes);
        } else if (field.id == ELF_DETAILS || field.id == KERNEL_MODULE_DETAILS) {
            entry->table.code_offset = field_of(field.bytes, 1).number;
            entry->table.has_code_offset = true;
        }
    }
    return !body.overrun;
}

static void read_entries(struct perf_file *file, unsigned id, struct symbol_files *files)
{
    for (struct cursor feature = file->features[id]; feature.remaining;) {
        const uint8_t *start = feature.next;
        struct cursor body = cursor_split(&feature, cursor_u32(&feature));
        struct file_entry entry = {.path = ""};
        bool is_whole =
            id == FEATURE_FILE ? read_plain_entry(files, body, &entry) : read_proto_entry(files, body, &entry);
        if (is_whole)
            keep_entry(files, &entry);
        vec_clear(&entry.table.symbols);
        if (!is_whole) {
            perf_file_note_damage(file, perf_file_offset_of(file, start), "simpleperf's symbol tables are damaged");
            return;
        }
    }
}

bool simpleperf_read_features(struct perf_file *file, struct symbol_files *files)
{
    name_events(file);
    unsigned id = file->features[FEATURE_FILE2].remaining ? FEATURE_FILE2 : FEATURE_FILE;
    read_entries(file, id, files);
    return file->features[id].remaining > 0;
}

/* The text of /proc/kallsyms. A newer file's own table says all that is needed. */
static void take_kernel_symbols(struct symbol_files *files, struct cursor text)
{
    struct symbol_file *kernel = symbol_files_add(files, KERNEL_MODULE_NAME);
    if (kernel->symbols.count || !text.remaining)
        return;
    g_autofree char *copy = g_strndup((const char *)text.next, text.remaining);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = g_ascii_strtoull(line, &line, 16);
        if (address && strlen(line) > 3 && strchr("TtWw", line[1]))
            symbol_file_add(files, kernel, address, 0, cursor_over(line + 3, strcspn(line + 3, " \t")));
    }
    symbol_file_fill_sizes(kernel);
}

static void take_dso(struct simpleperf_records *records, struct cursor body)
{
    uint64_t type = cursor_u64(&body);
    uint64_t id = cursor_u64(&body);
    uint64_t code_address = cursor_u64(&body);
    struct symbol_file *file = file_of_type(records->files, type, cursor_string(&body));
    file->code_address = code_address;
    if (id_map_intern(&records->file_ids, id, 0, records->numbered_files.count) == records->numbered_files.count)
        vec_push(&records->numbered_files, file);
}

static void take_symbol(struct simpleperf_records *records, struct cursor body)
{
    uint64_t address = cursor_u64(&body);
    uint64_t size = cursor_u64(&body);
    uint32_t index = id_map_get(&records->file_ids, cursor_u64(&body), 0);
    if (index != NO_ID)
        symbol_file_add(records->files, records->numbered_files.items[index], address, size, string_in(&body));
}

static void take_whole_record(struct simpleperf_records *records, const uint8_t *record, size_t size)
{
    struct cursor body = cursor_over(record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
    uint32_t type = record_type(record);
    if (type == RECORD_DSO) {
        take_dso(records, body);
    } else if (type == RECORD_SYMBOL) {
        take_symbol(records, body);
    } else if (type == RECORD_KERNEL_SYMBOLS) {
        take_kernel_symbols(records->files, cursor_split(&body, cursor_u32(&body)));
    } else if (type == RECORD_TRACING_DATA || type == RECORD_LONG_TRACING_DATA) {
        struct cursor data = cursor_split(&body, cursor_u32(&body));
        records->tracing_data.count = 0;
        buffer_put(&records->tracing_data, data.next, data.remaining);
    }
}

void simpleperf_take_record(struct simpleperf_records *records, const uint8_t *record, size_t size)
{
    if (record_type(record) == RECORD_SPLIT) {
        buffer_put(&records->split, record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
    } else if (record_type(record) != RECORD_SPLIT_END) {
        take_whole_record(records, record, size);
    } else {
        if (records->split.count >= RECORD_HEADER_SIZE)
            take_whole_record(records, records->split.items, records->split.count);
        records->split.count = 0;
    }
}

void simpleperf_records_clear(struct simpleperf_records *records)
{
    id_map_clear(&records->file_ids);
    vec_clear(&records->numbered_files);
    vec_clear(&records->split);
    vec_clear(&records->tracing_data);
}
