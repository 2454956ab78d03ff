#include "count/binaries.h"

#include "base/file.h"
#include "base/order.h"
#include "base/radix_sort.h"
#include "symbols/debug_file.h"
#include "symbols/function_bounds.h"
#include "symbols/name_pattern.h"

static const struct symbol_search this_machine = {.same_machine = true};

struct code_section {
    uint64_t file_offset;
    uint64_t elf_vaddr;
    uint64_t size;
    bool is_plt;
};

typedef VEC(struct code_section) section_list;

static bool is_plt(const struct counted_binaries *binaries, const struct elf_image *image, const GElf_Shdr *section)
{
    Elf *elf = elf_image_elf(image);
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    const char *name = elf_strptr(elf, names, section->sh_name);
    size_t size = 0;
    const uint8_t *code = elf_image_bytes_at(image, section->sh_addr, &size);
    return name && (g_str_has_prefix(name, ".plt") || strcmp(name, ".iplt") == 0) && code &&
           binaries->engine->is_plain_plt(code, MIN(size, section->sh_size));
}

static section_list find_code(const struct counted_binaries *binaries, const struct elf_image *image)
{
    section_list code = {0};
    Elf *elf = elf_image_elf(image);
    GElf_Shdr section;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn)) && gelf_getshdr(scn, &section);)
        if (section.sh_flags & SHF_EXECINSTR && section.sh_type == SHT_PROGBITS && section.sh_size)
            vec_push(&code, (struct code_section){section.sh_offset, section.sh_addr, section.sh_size,
                                                  is_plt(binaries, image, &section)});
    GElf_Phdr segment;
    for (int i = 0, has_sections = code.count > 0; !has_sections && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            vec_push(&code, (struct code_section){segment.p_offset, segment.p_vaddr, segment.p_filesz, false});
    vec_sort_by_key(&code);
    return code;
}

static void add_start(struct counted_binary *binary, uint64_t file_offset, uint32_t flags)
{
    if (file_offset > UINT32_MAX)
        return;
    while (binary->functions.count && binary->functions.items[binary->functions.count - 1].file_offset >= file_offset)
        binary->functions.count--;
    vec_push(&binary->functions, (struct function_start){(uint32_t)file_offset, flags});
}

static void add_section(struct counted_binary *binary, struct function_bounds *bounds,
                        const struct code_section *section)
{
    add_start(binary, section->file_offset, section->is_plt ? FUNCTION_STUBS : 0);
    struct function_extent extent;
    for (uint64_t at = section->elf_vaddr; !section->is_plt && at - section->elf_vaddr < section->size &&
                                           function_bounds_around(bounds, at, &extent) && extent.end > at;
         at = extent.end)
        add_start(binary, section->file_offset + at - section->elf_vaddr,
                  extent.source != EXTENT_GAP && extent.start == at ? FUNCTION_ENTRY : 0);
    add_start(binary, section->file_offset + section->size, 0);
}

static bool matches_toggle(struct counted_binaries *binaries, const char *name)
{
    g_auto(spellings) names = spellings_of(name);
    bool matches = false;
    for (size_t i = 0; binaries->toggles[i]; i++) {
        g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(binaries->toggles[i]);
        vec_extend_to(&binaries->toggle_has_matched, i + 1);
        if (spellings_match(&names, pattern))
            matches = binaries->toggle_has_matched.items[i] = true;
    }
    return matches;
}

static void mark_toggles(struct counted_binaries *binaries, struct counted_binary *binary)
{
    struct symbolizer *names = symbolizer_for_elf(binary->image, binary->path, &this_machine, DETAIL_FUNCTIONS, false);
    VEC_EACH(function, &binary->functions) {
        struct symbol_answer answer;
        if (function->flags & FUNCTION_ENTRY && symbolizer_lookup(names, function->file_offset, &answer) &&
            answer.frames->function && !g_str_has_suffix(answer.frames->function, ".cold") &&
            matches_toggle(binaries, answer.frames->function))
            function->flags |= FUNCTION_TOGGLE;
    }
    symbolizer_free(names);
}

static void find_functions(struct counted_binaries *binaries, struct counted_binary *binary)
{
    struct function_bounds *bounds = function_bounds_load(binary->image);
    g_autoptr(elf_image) debug_image =
        elf_has_symtab(binary->image)
            ? NULL
            : debug_file_find(binary->image, &(struct debug_search){.recorded_path = binary->path});
    if (debug_image && elf_has_symtab(debug_image))
        function_bounds_add_symbols(bounds, debug_image);
    add_start(binary, 0, 0);
    section_list code = find_code(binaries, binary->image);
    VEC_EACH(section, &code)
        add_section(binary, bounds, section);
    vec_clear(&code);
    for (uint32_t i = 0; i + 1 < binary->functions.count; i++)
        if (binary->functions.items[i].flags & FUNCTION_STUBS)
            vec_push(&binary->stubs, &binary->functions.items[i]);
    function_bounds_free(bounds);
    if (binaries->toggles)
        mark_toggles(binaries, binary);
}

uint32_t binaries_add(struct counted_binaries *binaries, int fd)
{
    struct stat identity = {0};
    if (fd >= 0 && (fstat(fd, &identity) != 0 || !S_ISREG(identity.st_mode)))
        return NO_ID;
    VEC_EACH(known, &binaries->all)
        if (file_is_unchanged(&(*known)->identity, &identity))
            return (uint32_t)(known - binaries->all.items);

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = fd < 0 ? g_strdup("[vdso]") : g_file_read_link(link, NULL);
    if (!path)
        return NO_ID;
    struct elf_image *image = fd < 0 ? binary_find_live(&(struct binary_identity){.path = path}, 0, UINT64_MAX, 0, NULL)
                                     : elf_image_from_fd(fd, path, NULL);
    if (!image)
        return NO_ID;
    struct counted_binary *binary = g_new(struct counted_binary, 1);
    *binary = (struct counted_binary){.path = g_steal_pointer(&path), .identity = identity, .image = image};
    find_functions(binaries, binary);
    vec_push(&binaries->all, binary);
    return (uint32_t)binaries->all.count - 1;
}

void binaries_clear(struct counted_binaries *binaries)
{
    VEC_EACH(binary, &binaries->all) {
        symbolizer_free((*binary)->symbolizer);
        elf_image_free((*binary)->image);
        vec_clear(&(*binary)->functions);
        vec_clear(&(*binary)->stubs);
        id_map_clear(&(*binary)->source_by_spot);
        vec_clear(&(*binary)->sources);
        g_free((*binary)->path);
        g_free(*binary);
    }
    vec_clear(&binaries->all);
    vec_clear(&binaries->toggle_has_matched);
}

const struct function_start *binary_function_at(const struct counted_binary *binary, uint64_t file_offset)
{
    const struct function_start *functions = binary->functions.items;
    return &functions[BISECT(i, binary->functions.count, functions[i].file_offset <= file_offset) - 1];
}

bool binary_has_stub_at(const struct counted_binary *binary, uint64_t file_offset)
{
    size_t started = BISECT(i, binary->stubs.count, binary->stubs.items[i]->file_offset <= file_offset);
    return started && file_offset < binary->stubs.items[started - 1][1].file_offset;
}

struct symbolizer *binary_symbolizer(struct counted_binary *binary)
{
    if (!binary->symbolizer)
        binary->symbolizer = symbolizer_for_elf(binary->image, binary->path, &this_machine, DETAIL_SOURCE, false);
    return binary->symbolizer;
}
