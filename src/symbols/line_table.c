/* DWARF 5, section 6.2, and its versions back to 2. libdw is not used for this: it sorts all of a unit's rows into one
 * list, where those of functions dropped by --gc-sections, which start at address 0, mix with real ones. It also runs
 * the whole program, at over 100 ns a row, when only a file name is wanted. */
#include "symbols/line_table.h"

#include "symbols/range_index.h"

#include <dwarf.h>

struct file_entry {
    const char *name;
    uint64_t directory;
    const char *path; /* made when first asked for */
};

struct row {
    uint64_t address;
    uint32_t file;
    uint32_t line;
};

/* Rows are not kept, as a profile asks for few of them. Each stretch says how to make its own again. */
struct stretch {
    struct row first;
    const uint8_t *rest; /* of the program */
};

enum {
    STRETCH_ROWS = 64
};

enum progress {
    MADE_ROW,
    ENDED_SEQUENCE,
    ENDED_PROGRAM,
};

typedef VEC(struct file_entry) file_entries;

struct line_table {
    const struct line_sections *sections;
    GStringChunk *strings;
    bool has_64_bit_offsets;
    uint8_t instruction_size;
    uint8_t opcode_base;
    struct {
        uint16_t address;
        int16_t line;
    } advances[UINT8_MAX + 1]; /* of the special opcodes */
    const uint8_t *operand_counts;
    file_entries directories; /* the first is the unit's own */
    file_entries files;

    struct cursor program;
    bool is_indexed;
    VEC(struct stretch) stretches;
    struct range_index code; /* values index `stretches` */
};

static uint64_t read_offset(const struct line_table *table, struct cursor *cursor)
{
    return table->has_64_bit_offsets ? cursor_u64(cursor) : cursor_u32(cursor);
}

static const char *string_at(struct cursor strings, uint64_t offset)
{
    cursor_take(&strings, offset);
    return cursor_string(&strings);
}

static void read_field(const struct line_table *table, struct cursor *header, uint64_t content, uint64_t form,
                       struct file_entry *entry)
{
    const char *text = NULL;
    uint64_t number = 0;
    switch (form) {
    case DW_FORM_string:
        text = cursor_string(header);
        break;
    case DW_FORM_line_strp:
        text = string_at(table->sections->line_str, read_offset(table, header));
        break;
    case DW_FORM_strp:
        text = string_at(table->sections->str, read_offset(table, header));
        break;
    case DW_FORM_sec_offset:
    case DW_FORM_strp_sup:
        read_offset(table, header);
        break;
    case DW_FORM_strx1 ... DW_FORM_strx4:
        cursor_take(header, form - DW_FORM_strx1 + 1);
        break;
    case DW_FORM_strx:
    case DW_FORM_sdata:
    case DW_FORM_udata:
        number = cursor_varint(header);
        break;
    case DW_FORM_flag:
    case DW_FORM_data1:
        number = cursor_u8(header);
        break;
    case DW_FORM_data2:
        number = cursor_u16(header);
        break;
    case DW_FORM_data4:
        number = cursor_u32(header);
        break;
    case DW_FORM_data8:
        number = cursor_u64(header);
        break;
    case DW_FORM_data16:
        cursor_take(header, 16);
        break;
    case DW_FORM_block:
        cursor_take(header, cursor_varint(header));
        break;
    case DW_FORM_block1:
        cursor_take(header, cursor_u8(header));
        break;
    case DW_FORM_block2:
        cursor_take(header, cursor_u16(header));
        break;
    case DW_FORM_block4:
        cursor_take(header, cursor_u32(header));
        break;
    default:
        header->overrun = true;
    }
    if (content == DW_LNCT_path)
        entry->name = text;
    else if (content == DW_LNCT_directory_index)
        entry->directory = number;
}

static void read_entries(const struct line_table *table, struct cursor *header, file_entries *entries)
{
    uint8_t field_count = cursor_u8(header);
    struct cursor formats = *header;
    for (int i = 0; i < 2 * field_count; i++)
        cursor_varint(header);
    for (uint64_t left = cursor_varint(header); left && field_count && !header->overrun; left--) {
        struct file_entry entry = {0};
        struct cursor format = formats;
        for (int i = 0; i < field_count; i++) {
            uint64_t content = cursor_varint(&format);
            read_field(table, header, content, cursor_varint(&format), &entry);
        }
        vec_push(entries, entry);
    }
}

static void read_entries_before_version_5(struct line_table *table, struct cursor *header, const char *unit_directory)
{
    vec_push(&table->directories, (struct file_entry){.name = unit_directory});
    for (const char *name = cursor_string(header); name[0]; name = cursor_string(header))
        vec_push(&table->directories, (struct file_entry){.name = name});
    vec_push(&table->files, (struct file_entry){0});
    for (const char *name = cursor_string(header); name[0]; name = cursor_string(header)) {
        vec_push(&table->files, (struct file_entry){.name = name, .directory = cursor_varint(header)});
        cursor_varint(header); /* time */
        cursor_varint(header); /* size */
    }
}

struct line_table *line_table_load(const struct line_sections *sections, uint64_t offset, const char *unit_directory,
                                   GStringChunk *strings)
{
    struct line_table *table = g_new(struct line_table, 1);
    struct cursor section = sections->line;
    cursor_take(&section, offset);
    uint32_t length = cursor_u32(&section);
    *table = (struct line_table){.sections = sections, .strings = strings, .has_64_bit_offsets = length == UINT32_MAX};
    struct cursor unit = cursor_split(&section, table->has_64_bit_offsets ? cursor_u64(&section) : length);
    uint16_t version = cursor_u16(&unit);
    if (version >= 5)
        cursor_u16(&unit); /* sizes of an address and a segment */

    struct cursor header = cursor_split(&unit, read_offset(table, &unit));
    table->instruction_size = cursor_u8(&header);
    cursor_take(&header, version >= 4 ? 2 : 1); /* operations in an instruction; is_stmt */
    int8_t line_base = (int8_t)cursor_u8(&header);
    uint8_t line_range = cursor_u8(&header);
    table->opcode_base = cursor_u8(&header);
    for (int step = 0; line_range && step <= UINT8_MAX - table->opcode_base; step++) {
        table->advances[table->opcode_base + step].address = (uint16_t)(step / line_range * table->instruction_size);
        table->advances[table->opcode_base + step].line = (int16_t)(step % line_range + line_base);
    }
    table->operand_counts = cursor_take(&header, (uint64_t)table->opcode_base - 1);
    if (version >= 5) {
        read_entries(table, &header, &table->directories);
        read_entries(table, &header, &table->files);
    } else {
        read_entries_before_version_5(table, &header, unit_directory);
    }

    if (header.overrun || version < 2 || version > 5 || !line_range)
        table->files.count = 0;
    else
        table->program = unit;
    return table;
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    vec_clear(&table->directories);
    vec_clear(&table->files);
    vec_clear(&table->stretches);
    range_index_clear(&table->code);
    g_free(table);
}

static void prepend_directory(const struct line_table *table, GString *path, uint64_t index)
{
    const char *directory = index < table->directories.count ? table->directories.items[index].name : NULL;
    if (directory && directory[0] && path->str[0] != '/')
        g_string_prepend(g_string_prepend_c(path, '/'), directory);
}

const char *line_table_file(struct line_table *table, uint64_t index)
{
    struct file_entry *file = index < table->files.count ? &table->files.items[index] : NULL;
    if (!file || !file->name || !file->name[0])
        return NULL;
    if (!file->path) {
        g_autoptr(GString) path = g_string_new(file->name);
        prepend_directory(table, path, file->directory);
        if (file->directory != 0)
            prepend_directory(table, path, 0);
        g_autofree char *rooted = g_canonicalize_filename(path->str, "/");
        file->path = g_string_chunk_insert_const(table->strings, rooted + (path->str[0] != '/'));
    }
    return file->path;
}

static inline int64_t read_signed_varint(struct cursor *cursor)
{
    size_t before = cursor->remaining;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (before - cursor->remaining);
    bool is_negative = bits && bits < 64 && value >> (bits - 1);
    return (int64_t)(is_negative ? value | UINT64_MAX << bits : value);
}

/* Returns whether it ends the sequence. */
static inline bool run_extended_opcode(struct cursor *program, struct row *state)
{
    struct cursor operation = cursor_split(program, cursor_varint(program));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_set_address)
        state->address = operation.remaining == 4 ? cursor_u32(&operation) : cursor_u64(&operation);
    return opcode == DW_LNE_end_sequence;
}

static inline __attribute__((always_inline)) enum progress run_to_row(const struct line_table *table,
                                                                      struct cursor *program, struct row *state)
{
    while (program->remaining && !program->overrun) {
        uint8_t opcode = cursor_u8(program);
        if (opcode >= table->opcode_base) {
            state->address += table->advances[opcode].address;
            state->line += (uint32_t)table->advances[opcode].line;
            return MADE_ROW;
        }
        switch (opcode) {
        case 0:
            if (run_extended_opcode(program, state))
                return ENDED_SEQUENCE;
            break;
        case DW_LNS_copy:
            return MADE_ROW;
        case DW_LNS_advance_pc:
            state->address += cursor_varint(program) * table->instruction_size;
            break;
        case DW_LNS_advance_line:
            state->line += (uint32_t)read_signed_varint(program);
            break;
        case DW_LNS_set_file:
            state->file = (uint32_t)cursor_varint(program);
            break;
        case DW_LNS_const_add_pc:
            state->address += table->advances[UINT8_MAX].address;
            break;
        case DW_LNS_fixed_advance_pc:
            state->address += cursor_u16(program);
            break;
        default:
            for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
                cursor_varint(program);
        }
    }
    return ENDED_PROGRAM;
}

static void index_program(struct line_table *table, const struct function_bounds *bounds)
{
    for (struct cursor program = table->program; program.remaining && !program.overrun;) {
        size_t first = table->stretches.count;
        struct row state = {.file = 1, .line = 1};
        enum progress progress;
        for (size_t row = 0; (progress = run_to_row(table, &program, &state)) == MADE_ROW; row++)
            if (row % STRETCH_ROWS == 0)
                vec_push(&table->stretches, (struct stretch){state, program.next});

        const struct stretch *stretches = table->stretches.items;
        if (progress != ENDED_SEQUENCE || first == table->stretches.count ||
            !function_bounds_is_code(bounds, stretches[first].first.address))
            table->stretches.count = first;
        for (size_t i = first; i < table->stretches.count; i++) {
            uint64_t end = i + 1 < table->stretches.count ? stretches[i + 1].first.address : state.address;
            if (stretches[i].first.address < end)
                range_index_add(&table->code, stretches[i].first.address, end, i);
        }
    }
    range_index_sort(&table->code);
    table->is_indexed = true;
}

bool line_table_find(struct line_table *table, const struct function_bounds *bounds, uint64_t elf_vaddr,
                     const char **file, uint32_t *line)
{
    if (!table->is_indexed)
        index_program(table, bounds);
    const struct range *code = range_index_find(&table->code, elf_vaddr);
    if (!code)
        return false;
    const struct stretch *stretch = &table->stretches.items[code->value];
    struct cursor program = table->program;
    cursor_take(&program, (uint64_t)(stretch->rest - program.next));
    struct row row = stretch->first;
    for (struct row next = row; run_to_row(table, &program, &next) == MADE_ROW && next.address <= elf_vaddr;)
        row = next;
    *file = line_table_file(table, row.file);
    *line = row.line;
    return true;
}
