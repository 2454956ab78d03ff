#include "symbols/debug_file.h"
#include "symbols/dwarf_frames.h"
#include "symbols/function_bounds.h"
#include "symbols/go_table.h"
#include "symbols/kept_frames.h"
#include "symbols/plt.h"
#include "symbols/symbolizer_kind.h"

enum {
    LARGE_DWARF_BYTES = 4 << 20 /* of .debug_info, packed or not; less is read in a few milliseconds */
};

struct elf_symbolizer {
    struct symbolizer base;
    struct elf_image *image;
    struct elf_image *debug_image;
    struct elf_image *embedded_image;
    struct function_bounds *bounds;
    struct plt *plt;
    const struct elf_image *described; /* has the DWARF, if that is wanted */
    struct debug_search debug_search;  /* owns its strings */
    bool has_sought_dwarf;
    struct dwarf_frames *dwarf;
    struct kept_frames *kept;
    struct go_table *go;
    bool has_symtab;
    struct source_frame frame;
};

static void refine_from_go_table(struct elf_symbolizer *symbolizer, uint64_t elf_vaddr, struct symbol_answer *answer)
{
    struct source_frame *frame = &symbolizer->frame;
    struct go_function function;
    if (!go_table_function_at(symbolizer->go, elf_vaddr, &function))
        return;
    frame->function = frame->function ? frame->function : function.name;
    answer->function_start = function.start;
    frame->function_file = NULL;
    go_table_source_at(symbolizer->go, &function, function.start, &frame->function_file, &frame->line);
    go_table_source_at(symbolizer->go, &function, elf_vaddr, &frame->file, &frame->line);
}

static void refine_from_dwarf(struct elf_symbolizer *symbolizer, uint64_t elf_vaddr, struct symbol_answer *answer)
{
    struct kept_frames *kept = symbolizer->kept;
    if (kept && kept_frames_find(kept, elf_vaddr, answer))
        return;
    if (!symbolizer->has_sought_dwarf)
        symbolizer->dwarf = dwarf_frames_load(symbolizer->described, symbolizer->bounds, &symbolizer->debug_search);
    symbolizer->has_sought_dwarf = true;
    if (symbolizer->dwarf && dwarf_frames_refine(symbolizer->dwarf, elf_vaddr, answer) && kept)
        kept_frames_add(kept, elf_vaddr, answer);
}

static bool lookup_vaddr(struct symbolizer *base, uint64_t elf_vaddr, struct symbol_answer *answer)
{
    struct elf_symbolizer *symbolizer = (struct elf_symbolizer *)base;
    *answer = (struct symbol_answer){.frames = &symbolizer->frame, .frame_count = 1};
    const char *stub = plt_name_at(symbolizer->plt, elf_vaddr, &answer->function_start);
    if (stub) {
        symbolizer->frame = (struct source_frame){.function = stub};
        return true;
    }

    struct function_extent extent;
    if (!function_bounds_around(symbolizer->bounds, elf_vaddr, &extent))
        return false;
    symbolizer->frame = (struct source_frame){.function = extent.name, .function_file = extent.file};
    answer->function_start = extent.start;
    if (symbolizer->go)
        refine_from_go_table(symbolizer, elf_vaddr, answer);
    /* Without a symbol table, nothing says where the code of an exported label ends. */
    bool is_open_ended = extent.source == EXTENT_GAP || (extent.source == EXTENT_LABEL && !symbolizer->has_symtab);
    if (symbolizer->described)
        refine_from_dwarf(symbolizer, elf_vaddr, answer);
    if (is_open_ended && g_strcmp0(answer->frames[answer->frame_count - 1].function, extent.name) == 0)
        answer->undescribed_vaddr = elf_vaddr;
    /* All stubs may share one unwind entry with the code before them. */
    if (!is_open_ended && !symbolizer->go && !symbolizer->described && extent.alike_end > elf_vaddr &&
        !plt_name_at(symbolizer->plt, extent.alike_end - 1, &(uint64_t){0}))
        answer->alike_bytes = extent.alike_end - elf_vaddr;
    return true;
}

static bool lookup_file_offset(struct symbolizer *base, uint64_t file_offset, struct symbol_answer *answer)
{
    struct elf_symbolizer *symbolizer = (struct elf_symbolizer *)base;
    uint64_t elf_vaddr;
    if (!elf_image_offset_to_vaddr(symbolizer->image, file_offset, &elf_vaddr) ||
        !lookup_vaddr(base, elf_vaddr, answer))
        return false;
    answer->function_start += file_offset - elf_vaddr;
    return true;
}

static void free_symbolizer(struct symbolizer *base)
{
    struct elf_symbolizer *symbolizer = (struct elf_symbolizer *)base;
    kept_frames_save_and_free(symbolizer->kept);
    dwarf_frames_free(symbolizer->dwarf);
    g_free((char *)symbolizer->debug_search.symfs);
    g_free((char *)symbolizer->debug_search.recorded_path);
    go_table_free(symbolizer->go);
    plt_free(symbolizer->plt);
    function_bounds_free(symbolizer->bounds);
    elf_image_free(symbolizer->debug_image);
    elf_image_free(symbolizer->embedded_image);
    g_free(symbolizer);
}

static void add_stripped_symbols(struct elf_symbolizer *symbolizer)
{
    if (symbolizer->debug_image && elf_has_symtab(symbolizer->debug_image)) {
        function_bounds_add_symbols(symbolizer->bounds, symbolizer->debug_image);
        return;
    }
    symbolizer->embedded_image = debug_file_embedded(symbolizer->image);
    if (symbolizer->embedded_image)
        function_bounds_add_symbols(symbolizer->bounds, symbolizer->embedded_image);
}

/* An answer also has the names of the symbols, which a debug file may bring even if the DWARF is the program's. */
static struct kept_frames *kept_frames_if_large(const struct elf_symbolizer *symbolizer)
{
    const struct elf_image *image = symbolizer->image;
    GElf_Shdr info;
    if (!elf_image_section(symbolizer->described, ".debug_info", &info) || info.sh_size < LARGE_DWARF_BYTES)
        return NULL;
    g_autofree char *sizes = g_strdup_printf("%zu.%zu", g_bytes_get_size(elf_image_bytes(image)),
                                             g_bytes_get_size(elf_image_bytes(symbolizer->debug_image ?: image)));
    return kept_frames_load(elf_image_build_id(image), sizes);
}

struct symbolizer *symbolizer_for_elf(struct elf_image *image, const char *recorded_path,
                                      const struct symbol_search *search, enum symbol_detail detail, bool may_download)
{
    struct elf_symbolizer *symbolizer = g_new0(struct elf_symbolizer, 1);
    symbolizer->base = (struct symbolizer){lookup_file_offset, free_symbolizer};
    symbolizer->image = image;
    symbolizer->bounds = function_bounds_load(image);
    symbolizer->plt = plt_load(image, symbolizer->bounds);

    bool is_complete = elf_has_symtab(image) && (elf_has_dwarf(image) || detail == DETAIL_FUNCTIONS);
    symbolizer->debug_search = (struct debug_search){g_strdup(search->symfs), g_strdup(recorded_path), may_download};
    if (!is_complete) {
        symbolizer->debug_image = debug_file_find(image, &symbolizer->debug_search);
        add_stripped_symbols(symbolizer);
    }
    symbolizer->has_symtab = elf_has_symtab(image) || symbolizer->embedded_image ||
                             (symbolizer->debug_image && elf_has_symtab(symbolizer->debug_image));
    const struct elf_image *described = elf_has_dwarf(image) ? image : symbolizer->debug_image;
    if (described && elf_has_dwarf(described) && detail == DETAIL_SOURCE) {
        symbolizer->described = described;
        symbolizer->kept = kept_frames_if_large(symbolizer);
    }
    symbolizer->go = go_table_load(image);
    return &symbolizer->base;
}

struct symbolizer *symbolizer_for_elf_vaddrs(struct elf_image *image, const struct symbol_search *search,
                                             enum symbol_detail detail)
{
    struct symbolizer *symbolizer = symbolizer_for_elf(image, NULL, search, detail, false);
    symbolizer->lookup = lookup_vaddr;
    return symbolizer;
}

const char *symbolizer_slot_name(struct symbolizer *symbolizer, uint64_t elf_vaddr)
{
    return plt_slot_name(((struct elf_symbolizer *)symbolizer)->plt, elf_vaddr);
}
