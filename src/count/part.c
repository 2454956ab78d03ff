#include "count/part.h"

#include "count/count.h"
#include "count/namer.h"
#include "formats/rank_file.h"
#include "symbols/store.h"

static const char *const event_names[COUNT_EVENTS] = {"Ir",   "Dr",   "Dw", "I1mr", "D1mr", "D1mw", "ILmr",
                                                      "DLmr", "DLmw", "Bc", "Bcm",  "Bi",   "Bim"};

struct part_writer {
    bool lacks_inclusive; /* they follow the stack pointer, so they would be wrong */
    const struct part *part;
    struct callgrind_writer *writer;
    struct namer namer;
    unsigned event_count;
    uint8_t events[COUNT_EVENTS]; /* those of the file */
};

typedef VEC(struct callgrind_object) object_list;

static void choose_events(struct part_writer *out)
{
    const struct count_settings *settings = out->part->settings;
    for (unsigned event = 0; event < COUNT_EVENTS; event++)
        if (event == EVENT_IR || (event < EVENT_BC ? settings->simulates_caches : settings->simulates_branches))
            out->events[out->event_count++] = event;
}

static void select_costs(const struct part_writer *out, const uint64_t *all, uint64_t selected[COUNT_EVENTS])
{
    for (unsigned i = 0; i < out->event_count; i++)
        selected[i] = all[out->events[i]];
}

static char **describe(const struct part *part, bool lacks_inclusive)
{
    static const char *const cache_names[CACHE_LEVELS] = {"I1", "D1", "LL"};
    GPtrArray *lines = g_ptr_array_new();
    for (size_t i = 0; i < CACHE_LEVELS && part->settings->simulates_caches; i++) {
        const struct cache_geometry *cache = &part->settings->caches[i];
        g_ptr_array_add(lines, g_strdup_printf("%s cache: %u B, %u B, %u-way associative", cache_names[i], cache->bytes,
                                               cache->line_bytes, cache->ways));
    }
    if (part->settings->cpu_level)
        g_ptr_array_add(lines, g_strconcat("CPU level: ", cpu_level_names[part->settings->cpu_level], NULL));
    if (rank_of_self())
        g_ptr_array_add(lines, g_strconcat(CALLGRIND_RANK_DESCRIPTION, rank_text_of_self(), NULL));
    if (lacks_inclusive)
        g_ptr_array_add(lines, g_strdup(CALLGRIND_NO_INCLUSIVE "Go moves its stacks"));
    g_ptr_array_add(lines, g_strconcat("Trigger: ", part->trigger, NULL));
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}

static object_list keep_binaries(const struct costs *costs, struct counted_binaries *binaries, bool *has_go)
{
    object_list objects = {0};
    uint32_t last = NO_ID;
    VEC_EACH(cost, &costs->self) {
        if (cost->spot_and_event & SPOT_GENERATED || spot_binary(cost->spot_and_event) == last)
            continue;
        last = spot_binary(cost->spot_and_event);
        struct counted_binary *binary = binaries->all.items[last];
        const struct build_id *id = elf_image_build_id(binary->image);
        *has_go |= elf_image_section(binary->image, ".go.buildinfo", &(GElf_Shdr){0}) != NULL;
        vec_push(&objects, (struct callgrind_object){binary->path, *id});
        /* The file is whole without the copy, which only annotate misses, and says so. */
        if (id->size && !binary->part_count)
            store_keep(elf_image_bytes(binary->image), id, NULL);
        binary->part_count++;
    }
    return objects;
}

static void write_call(struct part_writer *out, const struct callgrind_position *site, const struct call_cost *call)
{
    uint64_t costs[COUNT_EVENTS] = {0};
    if (!out->lacks_inclusive)
        select_costs(out, call->counters + 1, costs);
    struct callgrind_position target = namer_target(&out->namer, call->target);
    /* One that began before this part has cost but no call, which readers would take for the caller's own cost. */
    callgrind_write_call(out->writer, site, &target, MAX(call->counters[0], 1), costs);
}

static void write_costs(struct part_writer *out)
{
    const struct costs *costs = out->part->costs;
    const uint64_t event_mask = (1 << SPOT_EVENT_BITS) - 1;
    for (size_t self = 0, call = 0; self < costs->self.count || call < costs->calls.count;) {
        uint64_t spot =
            MIN(self < costs->self.count ? costs->self.items[self].spot_and_event & ~event_mask : UINT64_MAX,
                call < costs->calls.count ? costs->calls.items[call].site : UINT64_MAX);
        struct callgrind_position position = namer_position(&out->namer, spot);
        uint64_t sums[1 << SPOT_EVENT_BITS] = {0};
        size_t first = self;
        for (; self < costs->self.count && (costs->self.items[self].spot_and_event & ~event_mask) == spot; self++)
            sums[costs->self.items[self].spot_and_event & event_mask] += costs->self.items[self].cost;
        select_costs(out, sums, sums);
        if (self > first)
            callgrind_write_cost(out->writer, &position, sums);
        for (; call < costs->calls.count && costs->calls.items[call].site == spot; call++)
            write_call(out, &position, &costs->calls.items[call]);
    }
}

void part_write(const struct part *part, struct counted_binaries *binaries, FILE *out)
{
    struct part_writer writer = {
        .part = part,
        .namer = {binaries, part->costs, .process = {.pid = part->pid, .started_real_ns = part->started_real_ns}}};
    choose_events(&writer);
    const char *names[COUNT_EVENTS];
    for (unsigned i = 0; i < writer.event_count; i++)
        names[i] = event_names[writer.events[i]];
    uint64_t totals[COUNT_EVENTS];
    select_costs(&writer, part->costs->totals, totals);
    object_list objects = keep_binaries(part->costs, binaries, &writer.lacks_inclusive);
    g_auto(GStrv) descriptions = describe(part, writer.lacks_inclusive);
    struct callgrind_file_header header = {.pid = part->pid,
                                           .part = part->number,
                                           .thread = part->thread,
                                           .command = part->command,
                                           .descriptions = descriptions,
                                           .objects = objects.items,
                                           .object_count = objects.count,
                                           .events = names,
                                           .totals = totals,
                                           .event_count = writer.event_count};
    writer.writer = callgrind_writer_begin(out, &header);
    write_costs(&writer);
    callgrind_writer_end(writer.writer);
    namer_clear(&writer.namer);
    vec_clear(&objects);
}
