#include "symbols/kallsyms.h"

#include "base/error.h"
#include "base/order.h"
#include "symbols/range_index.h"

#define TABLE_MAGIC "hlksym01"

enum {
    /* The list gives no sizes. This is allowed to a symbol that has no neighbour in its own module. */
    LAST_SYMBOL_SIZE = 8192
};

struct table_entry {
    uint64_t start;
    uint32_t size : 30;
    uint32_t owner : 2;
    uint32_t name_offset; /* from the start of the table */
};

/* Followed by the entries, and then by their names. */
struct table {
    char magic[8];
    uint64_t size;
    uint64_t stamp;
    uint64_t text_address;
    uint64_t stext_address;
    uint64_t core_end;
    uint64_t count;
};

struct listed_symbol {
    const char *name;
    const char *module; /* "" in the core kernel */
    char type;
};

struct listing {
    VEC(struct listed_symbol) symbols;
    struct range_index order;
    struct table header;
};

/* "ffffffffc0a01000 t name\t[module]" */
static void parse_line(struct listing *listing, char *line)
{
    uint64_t address = 0;
    for (; g_ascii_isxdigit(*line); line++)
        address = address << 4 | (uint64_t)((*line & 0xf) + (*line > '9' ? 9 : 0));
    if (!address || line[0] != ' ' || !line[1] || line[2] != ' ')
        return;
    char *name_end = line + 3 + strcspn(line + 3, " \t\r");
    struct listed_symbol symbol = {line + 3, name_end + strspn(name_end, " \t\r"), line[1]};
    *name_end = '\0';

    if (!symbol.module[0] && strcmp(symbol.name, "_text") == 0)
        listing->header.text_address = address;
    else if (!symbol.module[0] && strcmp(symbol.name, "_stext") == 0)
        listing->header.stext_address = address;
    if (!symbol.module[0])
        listing->header.core_end = MAX(listing->header.core_end, address);
    if (symbol.name[0] == '$' || g_str_has_prefix(symbol.name, ".L"))
        return;
    range_index_add(&listing->order, address, address, listing->symbols.count);
    vec_push(&listing->symbols, symbol);
}

static bool is_code(const struct listed_symbol *symbol)
{
    return strchr("tTwW", symbol->type) && strcmp(symbol->name, "_etext") != 0 &&
           strcmp(symbol->name, "_einittext") != 0;
}

/* Lower is better. Section boundaries such as __sched_text_start share their address with a function. */
static size_t alias_rank(const struct listed_symbol *symbol)
{
    const char *name = symbol->name;
    bool is_boundary = name[0] == '_' && (g_str_has_suffix(name, "text") || strstr(name, "text_"));
    return (size_t)!is_code(symbol) << 24 | (size_t)is_boundary << 16 | strspn(name, "_") << 1 | (symbol->type != 'T');
}

static enum kallsyms_owner owner_of(const struct listed_symbol *symbol)
{
    if (!symbol->module[0])
        return KALLSYMS_CORE;
    bool is_generated = g_str_has_prefix(symbol->module, "[bpf]") || g_str_has_prefix(symbol->module, "[__builtin__");
    return is_generated ? KALLSYMS_GENERATED : KALLSYMS_MODULE;
}

static GBytes *build_table(const struct listing *listing)
{
    const struct range *order = listing->order.ranges.items;
    size_t count = listing->order.ranges.count;
    GString *block = g_string_new(NULL);
    g_string_set_size(block, sizeof(struct table) + count * sizeof(struct table_entry));
    memset(block->str, 0, block->len);

    struct table header = listing->header;
    for (size_t i = 0, next = 0; i < count; i = next) {
        const struct listed_symbol *best = &listing->symbols.items[order[i].value];
        for (next = i + 1; next < count && order[next].start == order[i].start; next++)
            if (alias_rank(&listing->symbols.items[order[next].value]) < alias_rank(best))
                best = &listing->symbols.items[order[next].value];
        if (!is_code(best))
            continue;

        enum kallsyms_owner owner = owner_of(best);
        uint64_t size = next < count ? order[next].start - order[i].start : LAST_SYMBOL_SIZE;
        bool has_neighbour = next < count && owner != KALLSYMS_GENERATED && size < 1 << 20 &&
                             strcmp(listing->symbols.items[order[next].value].module, best->module) == 0;
        ((struct table_entry *)(block->str + sizeof header))[header.count++] = (struct table_entry){
            order[i].start, has_neighbour ? size : MIN(size, LAST_SYMBOL_SIZE), owner, (uint32_t)block->len};
        g_string_append_len(block, best->name, (gssize)strlen(best->name) + 1);
    }
    header.size = block->len;
    memcpy(block->str, &header, sizeof header);
    return g_string_free_to_bytes(block);
}

GBytes *kallsyms_read(const char *path, uint64_t stamp, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    struct listing listing = {.header = {.magic = TABLE_MAGIC, .stamp = stamp}};
    for (char *rest = text; rest;)
        parse_line(&listing, strsep(&rest, "\n"));
    range_index_sort(&listing.order);

    GBytes *table = listing.symbols.count ? build_table(&listing) : NULL;
    vec_clear(&listing.symbols);
    range_index_clear(&listing.order);
    if (!table)
        fail_as(error, ERROR_DENIED, "%s: shows no addresses; kernel.kptr_restrict hides them from ordinary users",
                path);
    return table;
}

bool kallsyms_is_valid(GBytes *table)
{
    size_t size;
    const struct table *header = g_bytes_get_data(table, &size);
    return size > sizeof *header && memcmp(header->magic, TABLE_MAGIC, sizeof header->magic) == 0 &&
           header->size == size && header->count <= (size - sizeof *header) / sizeof(struct table_entry) &&
           ((const char *)header)[size - 1] == '\0';
}

uint64_t kallsyms_stamp(GBytes *table)
{
    return ((const struct table *)g_bytes_get_data(table, NULL))->stamp;
}

uint64_t kallsyms_anchor(GBytes *table, const char *name)
{
    const struct table *header = g_bytes_get_data(table, NULL);
    if (g_strcmp0(name, "_text") == 0)
        return header->text_address;
    return g_strcmp0(name, "_stext") == 0 ? header->stext_address : 0;
}

bool kallsyms_is_in_core(GBytes *table, uint64_t address)
{
    const struct table *header = g_bytes_get_data(table, NULL);
    return header->stext_address && header->stext_address <= address && address <= header->core_end;
}

bool kallsyms_find(GBytes *table, uint64_t address, struct kallsyms_symbol *symbol)
{
    const struct table *header = g_bytes_get_data(table, NULL);
    const struct table_entry *entries = (const struct table_entry *)(header + 1);
    size_t rank = BISECT(i, header->count, entries[i].start <= address);
    if (!rank)
        return false;
    const struct table_entry *entry = &entries[rank - 1];
    if (address - entry->start >= entry->size || entry->name_offset >= header->size)
        return false;
    *symbol = (struct kallsyms_symbol){(const char *)header + entry->name_offset, entry->start, entry->owner};
    return true;
}
