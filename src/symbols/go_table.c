/* The layouts are those of pcHeader, functab and _func in Go's runtime package. */
#include "symbols/go_table.h"

#include "base/cursor.h"
#include "base/order.h"

#define MAGIC_GO_1_16 0xfffffffaU
#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

/* Offsets in a function's record, after its entry address. */
enum {
    FIELD_NAME = 0,
    FIELD_FRAME_SIZES = 12,
    FIELD_FILES = 16,
    FIELD_LINES = 20,
    FIELD_UNIT = 28,
    FIELD_FLAGS = 33,
    FIELD_FLAGS_GO_1_20 = 37,
    FIELDS_SIZE = 36,
    FIELDS_SIZE_GO_1_20 = 40,
    FLAG_WRITES_SP = 2,
};

struct go_table {
    uint32_t magic;
    unsigned instruction_size;
    unsigned index_width; /* of an entry address or a record's offset */
    uint64_t function_count;
    uint64_t text_start;
    struct cursor names, units, files, values, functions;
};

static struct cursor skip(struct cursor cursor, uint64_t size)
{
    cursor_take(&cursor, size);
    return cursor;
}

static uint64_t read_word(struct cursor *cursor, unsigned width)
{
    return width == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static struct cursor bytes_at(const struct elf_image *image, uint64_t elf_vaddr)
{
    size_t size;
    const uint8_t *bytes = elf_image_bytes_at(image, elf_vaddr, &size);
    return cursor_over(bytes, bytes ? size : 0);
}

/* Some linkers leave a pointer of a position-independent binary zero, and give its value in the relocation alone. */
static uint64_t pointer_at(const struct elf_image *image, uint64_t elf_vaddr, unsigned width)
{
    struct cursor bytes = bytes_at(image, elf_vaddr);
    uint64_t value = read_word(&bytes, width);
    GElf_Shdr section;
    if (value || width != 8 || !elf_image_section(image, ".rela.dyn", &section))
        return value;
    bytes = bytes_at(image, section.sh_addr);
    for (uint64_t i = 0; i < section.sh_size / sizeof(Elf64_Rela) && !bytes.overrun; i++) {
        const uint8_t *relocation = cursor_take(&bytes, sizeof(Elf64_Rela));
        if (relocation && load_u64(relocation) == elf_vaddr)
            return load_u64(relocation + offsetof(Elf64_Rela, r_addend));
    }
    return 0;
}

/* From Go 1.26 on the header's field is zero, and only the runtime's moduledata has the address. */
static uint64_t find_text_start(const struct elf_image *image, uint64_t header_field, unsigned width)
{
    const unsigned text_word = 22;
    GElf_Shdr module;
    bool has_module = elf_image_section(image, ".go.module", &module);
    return pointer_at(image, has_module ? module.sh_addr + text_word * width : header_field, width);
}

/* Index `function_count` gives the end of the last function. */
static uint64_t entry_address(const struct go_table *table, uint64_t index)
{
    const uint8_t *entry = table->functions.next + index * 2 * table->index_width;
    return table->text_start + (table->index_width == 8 ? load_u64(entry) : load_u32(entry));
}

static bool read_header(const struct elf_image *image, uint64_t elf_vaddr, struct go_table *table)
{
    const struct cursor whole = bytes_at(image, elf_vaddr);
    struct cursor header = whole;
    *table = (struct go_table){.magic = cursor_u32(&header)};
    if ((table->magic != MAGIC_GO_1_16 && table->magic != MAGIC_GO_1_18 && table->magic != MAGIC_GO_1_20) ||
        cursor_u16(&header) != 0)
        return false;
    table->instruction_size = cursor_u8(&header);
    unsigned width = cursor_u8(&header);
    if (!table->instruction_size || (width != 4 && width != 8))
        return false;
    table->index_width = table->magic == MAGIC_GO_1_16 ? width : 4;
    table->function_count = read_word(&header, width);
    read_word(&header, width); /* the number of files */
    if (table->magic != MAGIC_GO_1_16) {
        table->text_start = find_text_start(image, elf_vaddr + (uint64_t)(header.next - whole.next), width);
        read_word(&header, width);
    }
    struct cursor *parts[] = {&table->names, &table->units, &table->files, &table->values, &table->functions};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        *parts[i] = skip(whole, read_word(&header, width));
    return !header.overrun && !table->functions.overrun && table->function_count &&
           table->function_count < table->functions.remaining / 2 / table->index_width &&
           (table->text_start || table->magic == MAGIC_GO_1_16) && bytes_at(image, entry_address(table, 0)).remaining;
}

static bool find_header(const struct elf_image *image, struct go_table *table)
{
    GElf_Shdr section;
    if (elf_image_section(image, ".gopclntab", &section) ||
        elf_image_section(image, ".data.rel.ro.gopclntab", &section))
        return read_header(image, section.sh_addr, table);

    /* The system's linker merges the table of a position-independent binary into other data. */
    if (!elf_image_section(image, ".go.buildinfo", &section) || !elf_image_section(image, ".data.rel.ro", &section))
        return false;
    struct cursor data = bytes_at(image, section.sh_addr);
    for (uint64_t offset = 0; offset < section.sh_size && !data.overrun; offset += 4)
        if (cursor_u32(&data) >= MAGIC_GO_1_18 && read_header(image, section.sh_addr + offset, table))
            return true;
    return false;
}

struct go_table *go_table_load(const struct elf_image *image)
{
    struct go_table table;
    return find_header(image, &table) ? g_memdup2(&table, sizeof table) : NULL;
}

void go_table_free(struct go_table *table)
{
    g_free(table);
}

bool go_table_predates_1_20(const struct go_table *table)
{
    return table->magic != MAGIC_GO_1_20;
}

bool go_table_function_at(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function)
{
    if (elf_vaddr < entry_address(table, 0) || elf_vaddr >= entry_address(table, table->function_count))
        return false;
    uint64_t low = BISECT(i, table->function_count - 1, entry_address(table, i + 1) <= elf_vaddr);
    struct cursor index = skip(table->functions, (low * 2 + 1) * table->index_width);
    struct cursor record = skip(skip(table->functions, read_word(&index, table->index_width)), table->index_width);
    bool has_start_line = table->magic == MAGIC_GO_1_20;
    const uint8_t *fields = cursor_take(&record, has_start_line ? FIELDS_SIZE_GO_1_20 : FIELDS_SIZE);
    if (!fields)
        return false;
    struct cursor name = skip(table->names, load_u32(fields + FIELD_NAME));
    *function = (struct go_function){
        .name = cursor_string(&name),
        .start = entry_address(table, low),
        .end = entry_address(table, low + 1),
        .switches_stack = fields[has_start_line ? FIELD_FLAGS_GO_1_20 : FIELD_FLAGS] & FLAG_WRITES_SP,
        .record = fields,
    };
    return *function->name;
}

/* A value table is pairs of a zigzag change of the value and the number of instructions for which it holds. */
static bool value_at(const struct go_table *table, const struct go_function *function, unsigned field,
                     uint64_t elf_vaddr, int32_t *result)
{
    uint32_t offset = load_u32(function->record + field);
    struct cursor pairs = skip(table->values, offset);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = function->start; offset;) {
        uint32_t change = (uint32_t)cursor_varint(&pairs);
        if (!change && end != function->start)
            break;
        value += (change >> 1) ^ -(change & 1);
        end += cursor_varint(&pairs) * table->instruction_size;
        if (pairs.overrun)
            break;
        if (elf_vaddr < end) {
            *result = (int32_t)value;
            return *result >= 0;
        }
    }
    return false;
}

bool go_table_source_at(const struct go_table *table, const struct go_function *function, uint64_t elf_vaddr,
                        const char **file, uint32_t *line)
{
    int32_t file_index;
    int32_t line_number;
    if (!value_at(table, function, FIELD_FILES, elf_vaddr, &file_index) ||
        !value_at(table, function, FIELD_LINES, elf_vaddr, &line_number))
        return false;
    struct cursor unit = skip(table->units, ((uint64_t)load_u32(function->record + FIELD_UNIT) + file_index) * 4);
    struct cursor name = skip(table->files, cursor_u32(&unit));
    *file = cursor_string(&name);
    *line = (uint32_t)line_number;
    return !unit.overrun && **file;
}

bool go_table_frame_size_at(const struct go_table *table, const struct go_function *function, uint64_t elf_vaddr,
                            int32_t *size)
{
    return value_at(table, function, FIELD_FRAME_SIZES, elf_vaddr, size);
}
