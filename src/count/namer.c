#include "count/namer.h"

#include "base/order.h"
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
    size_t low = BISECT(i, namer->costs->call_targets.count, targets[i] <= spot);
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

static struct instruction_source look_up_source(struct namer *namer, uint64_t spot)
{
    struct symbol_answer answer;
    if (!look_up(namer, spot, &answer))
        return (struct instruction_source){.spot = spot};
    return (struct instruction_source){.spot = spot,
                                       .alike_bytes = MIN(answer.alike_bytes, UINT16_MAX),
                                       .file = answer.frames->file,
                                       .line = answer.frames->line,
                                       .function_start = answer.function_start,
                                       .has_function_name = answer.frames[answer.frame_count - 1].function != NULL};
}

/* Parts mostly ask in the same order. */
static struct instruction_source recall_source(struct namer *namer, struct counted_binary *binary, uint64_t spot)
{
    uint32_t index = namer->next_source;
    if (index >= binary->sources.count || binary->sources.items[index].spot != spot)
        index = id_map_intern(&binary->source_by_spot, spot, 0, binary->sources.count);
    if (index == binary->sources.count)
        vec_push(&binary->sources, look_up_source(namer, spot));
    namer->next_source = index + 1;
    return binary->sources.items[index];
}

static struct instruction_source source_at(struct namer *namer, uint64_t spot)
{
    struct counted_binary *binary = binary_of(namer, spot);
    if ((spot - namer->last_source.spot) >> SPOT_EVENT_BITS >= namer->last_source.alike_bytes)
        namer->last_source =
            binary && binary->part_count > 1 ? recall_source(namer, binary, spot) : look_up_source(namer, spot);
    return namer->last_source;
}

struct callgrind_position namer_position(struct namer *namer, uint64_t spot)
{
    struct instruction_source innermost = source_at(namer, spot);
    uint64_t start =
        innermost.has_function_name ? spot_moved_to(spot, innermost.function_start) : start_of_nameless(namer, spot);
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
