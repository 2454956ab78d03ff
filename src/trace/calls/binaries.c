#include "trace/calls/binaries.h"

#include "base/file.h"
#include "symbols/binary.h"
#include "symbols/demangle.h"
#include "symbols/name_pattern.h"
#include "trace/calls/candidates.h"
#include "trace/calls/planner.h"

void probed_binaries_want(struct probed_binaries *binaries, const char *pattern)
{
    const char *file = strrchr(pattern, '@');
    g_autofree char *name = file ? g_strndup(pattern, (size_t)(file - pattern)) : g_strdup(pattern);
    vec_push(&binaries->wanted,
             (struct wanted_function){g_strdup(pattern), g_strdup(pattern_core(name)), g_pattern_spec_new(name),
                                      file ? g_pattern_spec_new(file + 1) : NULL, false});
}

void probed_binaries_clear(struct probed_binaries *binaries)
{
    VEC_EACH(wanted, &binaries->wanted) {
        g_free(wanted->text);
        g_free(wanted->core);
        g_pattern_spec_free(wanted->name);
        g_clear_pointer(&wanted->file, g_pattern_spec_free);
    }
    VEC_EACH(binary, &binaries->all) {
        unwind_table_free(binary->table);
        function_bounds_free(binary->bounds);
        elf_image_free(binary->debug_image);
        elf_image_free(binary->image);
        g_free(binary->path);
    }
    VEC_EACH(refusal, &binaries->refusals)
        g_free(refusal->first_name);
    vec_clear(&binaries->wanted);
    vec_clear(&binaries->all);
    vec_clear(&binaries->refusals);
    vec_clear(&binaries->sites);
}

struct function_bounds *probed_binary_bounds(struct probed_binary *binary)
{
    if (!binary->bounds) {
        binary->bounds = function_bounds_load(binary->image);
        if (binary->debug_image)
            function_bounds_add_symbols(binary->bounds, binary->debug_image);
    }
    return binary->bounds;
}

static void refuse(struct probed_binaries *binaries, const char *name, const char *reason)
{
    VEC_EACH(refusal, &binaries->refusals)
        if (strcmp(refusal->reason, reason) == 0) {
            refusal->count++;
            return;
        }
    vec_push(&binaries->refusals, (struct refusal_count){reason, g_strdup(name), 1});
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(!a->refusal, !b->refusal);
}

/* Of several aliases, the one that reports use if it was asked for. */
static char *zone_name(struct probed_binary *binary, const struct candidate *first, const struct candidate *end)
{
    struct function_extent extent = {0};
    function_bounds_around(probed_binary_bounds(binary), first->address, &extent);
    const char *name = first->name;
    for (const struct candidate *alias = first; alias < end; alias++)
        name = g_strcmp0(alias->name, extent.name) == 0 ? alias->name : name;
    char *readable = demangle(name);
    return readable ? readable : g_strdup(name);
}

static const char *plan_probe(struct probed_binary *binary, struct planner *planner, struct probe_plan *probe,
                              bool is_global)
{
    if (elf_image_section(binary->image, ".go.buildinfo", &(GElf_Shdr){0}))
        return "it is in a Go program, whose collector reads return addresses";
    struct site entry = probed_binary_site(binary, probe->function | ADDRESS_IS_EXACT);
    if (!step_is_at_entry(&entry.step) && !(entry.lacks_rule && is_global))
        return "it is not known to be entered by a call";
    return elf_image_header(binary->image)->e_machine == EM_X86_64 ? plan_x86_64(planner, probe)
                                                                   : plan_aarch64(planner, probe);
}

static bool has_writable_code(const struct elf_image *image)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_image_elf(image), i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_flags & PF_W)
            return true;
    return false;
}

static uint32_t write_plan(struct probed_binaries *binaries, struct probed_binary *binary, const candidate_list *found)
{
    size_t start = binaries->plan_bytes = (binaries->plan_bytes + 8) & -(size_t)8;
    size_t size = sizeof(struct binary_plan) + found->count * sizeof(struct probe_plan);
    if (start + sizeof(struct binary_plan) > PLAN_ARENA_BYTES)
        return 0;
    struct binary_plan *plan = (struct binary_plan *)(binaries->memory->plans + start);
    struct planner planner = {.image = binary->image, .bounds = found->count ? probed_binary_bounds(binary) : NULL};
    uint32_t count = 0;
    for (const struct candidate *first = found->items, *end = first; end < found->items + found->count; first = end) {
        while (end < found->items + found->count && end->address == first->address)
            end++;
        g_autofree char *name = first->name ? zone_name(binary, first, end) : NULL;
        struct probe_plan probe = {.function = first->address, .name = name ? (uint32_t)size : 0};
        const char *refusal = start + size + NAME_TEXT_LIMIT > PLAN_ARENA_BYTES ? "too many functions were asked for"
                              : first->refusal                                  ? first->refusal
                                               : plan_probe(binary, &planner, &probe, first->is_global);
        if (refusal) {
            refuse(binaries, name ? name : "any function that dlopen() loads", refusal);
            continue;
        }
        plan->probes[count++] = probe;
        size += name ? MIN(g_strlcpy((char *)plan + size, name, NAME_TEXT_LIMIT) + 1, NAME_TEXT_LIMIT) : 0;
    }
    planner_clear(&planner);
    plan->binary = (uint32_t)binaries->all.count;
    plan->probe_count = count;
    plan->has_writable_code = has_writable_code(binary->image);
    binaries->plan_bytes += count ? size : sizeof *plan;
    return (uint32_t)start;
}

uint32_t probed_binaries_plan(struct probed_binaries *binaries, const char *path, uint64_t inode, uint64_t loader_hook)
{
    struct probed_binary opened = {0};
    bool is_vdso = strcmp(path, "[vdso]") == 0;
    bool is_there = is_vdso || (stat(path, &opened.identity) == 0 && opened.identity.st_ino == inode);
    VEC_EACH(known, &binaries->all)
        if (is_there && file_is_unchanged(&known->identity, &opened.identity))
            return known->plan;
    opened.image = !is_there ? NULL
                   : is_vdso ? binary_find_live(&(struct binary_identity){.path = path}, 0, UINT64_MAX, 0, NULL)
                             : elf_image_open(path, NULL);
    if (!opened.image) {
        g_autofree char *name = g_strconcat("any function of ", path, NULL);
        refuse(binaries, name, "hotlens cannot read that file, or sees another at its path");
        return 0;
    }
    opened.path = g_strdup(path);
    opened.table = unwind_table_new(opened.image);
    vec_push(&binaries->all, opened);
    struct probed_binary *binary = &binaries->all.items[binaries->all.count - 1];

    candidate_list found = {0};
    if (loader_hook)
        vec_push(&found, (struct candidate){.address = loader_hook});
    else if (!is_vdso && !strstr(path, "/libhotlens"))
        found = find_candidates(binaries, binary);
    vec_sort(&found, compare_candidates);
    binary->plan = write_plan(binaries, binary, &found);
    VEC_EACH(candidate, &found)
        g_free(candidate->name);
    vec_clear(&found);
    return binary->plan;
}

uint32_t probed_binaries_site(struct probed_binaries *binaries, uint32_t binary, uint64_t address)
{
    if (binary > binaries->all.count || binaries->sites.count + 1 == MAX_SITES)
        return 0;
    _Atomic uint32_t *bucket = &binaries->memory->site_buckets[bucket_of(address, binary)];
    struct site site = probed_binary_site(&binaries->all.items[binary - 1], address);
    site.binary = binary;
    site.next = *bucket;
    vec_push(&binaries->sites, site);
    binaries->memory->sites[binaries->sites.count] = site;
    *bucket = (uint32_t)binaries->sites.count;
    return (uint32_t)binaries->sites.count;
}
