#include "count/namer.h"

#include "symbols/demangle.h"

#include <inttypes.h>

static struct counted_binary *binary_of(const struct namer *namer, uint64_t spot)
{
    return spot & SPOT_GENERATED ? NULL : namer->binaries->all.items[spot_binary(spot)];
}

static uint64_t spot_moved_to(uint64_t spot, uint64_t offset)
{
    return spot + ((offset - spot_offset(spot)) << SPOT_EVENT_BITS);
}

static uint64_t address_of(const struct namer *namer, uint64_t spot)
{
    const struct counted_binary *binary = binary_of(namer, spot);
    uint64_t elf_vaddr;
    return binary && elf_image_offset_to_vaddr(binary->image, spot_offset(spot), &elf_vaddr) ? elf_vaddr
                                                                                             : spot_offset(spot);
}

static bool look_up(struct namer *namer, uint64_t spot, struct symbol_answer *answer)
{
    struct counted_binary *binary = binary_of(namer, spot);
    if (binary)
        return symbolizer_lookup(binary_symbolizer(binary), spot_offset(spot), answer);
    if (!namer->has_looked_for_jit)
        namer->jit = jit_symbols_load(&namer->process, &(struct symbol_search){.same_machine = true});
    namer->has_looked_for_jit = true;
    return namer->jit && jit_symbols_lookup(namer->jit, spot_offset(spot), 0, answer);
}

/* Code that nothing describes is split where calls have entered it. */
static uint64_t start_of_nameless(const struct namer *namer, uint64_t spot)
{
    const struct counted_binary *binary = binary_of(namer, spot);
    const struct function_start *known = binary ? binary_function_at(binary, spot_offset(spot)) : NULL;
    uint64_t start = spot_moved_to(spot, known ? known->file_offset : 0);
    if (known && known->flags & FUNCTION_ENTRY)
        return start;
    const uint64_t *targets = namer->costs->call_targets.items;
    size_t low = 0;
    for (size_t high = namer->costs->call_targets.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (targets[middle] > spot)
            high = middle;
        else
            low = middle + 1;
    }
    return low ? MAX(start, targets[low - 1]) : start;
}

static struct named_function describe_function(struct namer *namer, uint64_t start)
{
    struct symbol_answer answer;
    struct source_frame frame =
        look_up(namer, start, &answer) ? answer.frames[answer.frame_count - 1] : (struct source_frame){0};
    g_autofree char *name = frame.function       ? demangle(frame.function)
                            : spot_offset(start) ? g_strdup_printf("0x%016" PRIx64, address_of(namer, start))
                                                 : NULL;
    return (struct named_function){string_pool_intern(&namer->strings, name ? name : frame.function),
                                   string_pool_intern(&namer->strings, frame.file ? frame.file : frame.function_file),
                                   frame.line};
}

static struct callgrind_position position_in(struct namer *namer, uint64_t spot, uint32_t index)
{
    const struct named_function *function = &namer->functions.items[index];
    const struct counted_binary *binary = binary_of(namer, spot);
    return (struct callgrind_position){
        binary ? binary->path : NULL, function->file, function->name, function->file, function->line,
        address_of(namer, spot)};
}

struct callgrind_position namer_position(struct namer *namer, uint64_t spot)
{
    struct symbol_answer answer;
    bool is_known = look_up(namer, spot, &answer);
    struct source_frame innermost = is_known ? answer.frames[0] : (struct source_frame){0};
    uint64_t start = is_known && answer.frames[answer.frame_count - 1].function
                         ? spot_moved_to(spot, answer.function_start)
                         : start_of_nameless(namer, spot);
    uint32_t index = id_map_intern(&namer->function_by_start, start, 0, namer->functions.count);
    if (index == namer->functions.count) {
        struct named_function function = describe_function(namer, start);
        vec_push(&namer->functions, function);
    }
    struct callgrind_position position = position_in(namer, spot, index);
    if (innermost.file != namer->last_file)
        namer->last_file_interned = string_pool_intern(&namer->strings, innermost.file);
    namer->last_file = innermost.file;
    position.file = innermost.file ? namer->last_file_interned : position.file;
    position.line = innermost.line;
    return position;
}

struct callgrind_position namer_target(struct namer *namer, uint64_t spot)
{
    uint32_t index = id_map_get(&namer->function_by_start, spot, 0);
    return index == NO_ID ? namer_position(namer, spot) : position_in(namer, spot, index);
}

void namer_clear(struct namer *namer)
{
    jit_symbols_free(namer->jit);
    string_pool_clear(&namer->strings);
    id_map_clear(&namer->function_by_start);
    vec_clear(&namer->functions);
}
