/* libdw gives the range of one unwind rule but not that of its FDE, so the few fields that hold it are read here.
 * The layout is in the Linux Standard Base, "Exception Frames". */
#include "symbols/fde_table.h"

#include "base/cursor.h"
#include "base/order.h"
#include "symbols/range_index.h"

#include <dwarf.h>

struct fde_table {
    const struct elf_image *image;
    uint64_t header_vaddr;
    const uint8_t *search_table; /* the linker's sorted pairs of code and FDE, relative to header_vaddr */
    size_t search_count;
    struct range_index scanned; /* in its place, for a file that has none */
};

struct field_reader {
    struct cursor cursor;
    uint64_t end_vaddr;
    bool is_64_bit;
};

static struct field_reader reader_at(const struct elf_image *image, uint64_t elf_vaddr)
{
    size_t size = 0;
    const uint8_t *bytes = elf_image_bytes_at(image, elf_vaddr, &size);
    size = bytes ? size : 0;
    return (struct field_reader){cursor_over(bytes, size), elf_vaddr + size,
                                 elf_image_header(image)->e_ident[EI_CLASS] == ELFCLASS64};
}

static uint64_t reader_vaddr(const struct field_reader *reader)
{
    return reader->end_vaddr - reader->cursor.remaining;
}

static uint64_t read_number(struct field_reader *reader, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return reader->is_64_bit ? cursor_u64(&reader->cursor) : cursor_u32(&reader->cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(&reader->cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(&reader->cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(&reader->cursor);
    default:
        reader->cursor.overrun = true;
        return 0;
    }
}

static uint64_t read_address(struct field_reader *reader, uint8_t encoding)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? reader_vaddr(reader) : 0;
    return base + read_number(reader, encoding);
}

/* How the FDEs of a CIE write addresses. */
static uint8_t address_encoding(const struct elf_image *image, uint64_t cie_vaddr)
{
    struct field_reader reader = reader_at(image, cie_vaddr);
    cursor_u64(&reader.cursor); /* length and id */
    uint8_t version = cursor_u8(&reader.cursor);
    const char *augmentation = cursor_string(&reader.cursor);
    cursor_varint(&reader.cursor); /* code alignment */
    cursor_varint(&reader.cursor); /* data alignment */
    if (version == 1)              /* return address register */
        cursor_u8(&reader.cursor);
    else
        cursor_varint(&reader.cursor);

    for (const char *letter = augmentation; *letter && !reader.cursor.overrun; letter++) {
        if (*letter == 'z')
            cursor_varint(&reader.cursor);
        else if (*letter == 'L')
            cursor_u8(&reader.cursor);
        else if (*letter == 'P')
            read_number(&reader, cursor_u8(&reader.cursor));
        else if (*letter == 'R')
            return cursor_u8(&reader.cursor);
    }
    return reader.cursor.overrun ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

/* Empty for a CIE or a damaged entry. */
static struct range read_fde(const struct elf_image *image, uint64_t fde_vaddr)
{
    struct field_reader reader = reader_at(image, fde_vaddr + sizeof(uint32_t));
    uint32_t cie_distance = cursor_u32(&reader.cursor);
    if (!cie_distance)
        return (struct range){0};
    uint8_t encoding = address_encoding(image, fde_vaddr + sizeof(uint32_t) - cie_distance);
    uint64_t start = read_address(&reader, encoding);
    uint64_t size = read_number(&reader, encoding);
    return reader.cursor.overrun ? (struct range){0} : (struct range){.start = start, .end = start + size};
}

static void find_search_table(struct fde_table *table)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_image_elf(table->image), i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        struct field_reader reader = reader_at(table->image, segment.p_vaddr);
        const uint8_t *version_and_encodings = cursor_take(&reader.cursor, 4);
        if (!version_and_encodings || version_and_encodings[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
            return;
        read_number(&reader, version_and_encodings[1]);
        uint64_t count = read_number(&reader, version_and_encodings[2]);
        table->header_vaddr = segment.p_vaddr;
        table->search_table = cursor_take_array(&reader.cursor, count, 2 * sizeof(int32_t));
        table->search_count = table->search_table ? count : 0;
    }
}

static void scan_entries(struct fde_table *table)
{
    GElf_Shdr section;
    if (!elf_image_section(table->image, ".eh_frame", &section))
        return;
    struct field_reader reader = reader_at(table->image, section.sh_addr);
    while (!reader.cursor.overrun && reader_vaddr(&reader) - section.sh_addr < section.sh_size) {
        struct range code = read_fde(table->image, reader_vaddr(&reader));
        uint32_t length = cursor_u32(&reader.cursor);
        if (length && cursor_take(&reader.cursor, length) && code.start < code.end)
            range_index_add(&table->scanned, code.start, code.end, 0);
    }
    range_index_sort(&table->scanned);
}

struct fde_table *fde_table_load(const struct elf_image *image)
{
    struct fde_table *table = g_new0(struct fde_table, 1);
    table->image = image;
    find_search_table(table);
    if (!table->search_count)
        scan_entries(table);
    return table;
}

void fde_table_free(struct fde_table *table)
{
    if (!table)
        return;
    range_index_clear(&table->scanned);
    g_free(table);
}

static uint64_t search_table_field(const struct fde_table *table, size_t row, size_t column)
{
    return table->header_vaddr + (uint64_t)(int32_t)load_u32(table->search_table + (2 * row + column) * 4);
}

static bool find_in_search_table(const struct fde_table *table, uint64_t elf_vaddr, uint64_t *start, uint64_t *end)
{
    size_t rank = BISECT(i, table->search_count, search_table_field(table, i, 0) <= elf_vaddr);
    struct range code = rank ? read_fde(table->image, search_table_field(table, rank - 1, 1)) : (struct range){0};
    if (code.start <= elf_vaddr && elf_vaddr < code.end) {
        *start = code.start;
        *end = code.end;
        return true;
    }
    if (code.end <= elf_vaddr)
        *start = MAX(*start, code.end);
    if (rank < table->search_count)
        *end = MIN(*end, search_table_field(table, rank, 0));
    return false;
}

bool fde_table_find(const struct fde_table *table, uint64_t elf_vaddr, uint64_t *start, uint64_t *end)
{
    if (table->search_count)
        return find_in_search_table(table, elf_vaddr, start, end);
    const struct range *code = range_index_find(&table->scanned, elf_vaddr);
    if (!code) {
        range_index_narrow_to_gap(&table->scanned, elf_vaddr, start, end);
        return false;
    }
    *start = code->start;
    *end = code->end;
    return true;
}
