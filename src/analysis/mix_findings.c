#include "analysis/mix_findings.h"

#include "analysis/mix.h"
#include "base/text.h"
#include "pmu/presets.h"

#include <inttypes.h>
#include <math.h>

enum {
    LEAST_SAMPLES = 50,
    LEAST_FOR_LESSER = 100, /* ordinary code is near those thresholds, so chance alone would cross them */
    MOST_JUDGED = 3,
    NO_CLASS = CLASS_COUNT, /* the evidence allows several */
};

static const double HOT_SHARE = 0.1;
static const double STANDARD_ERRORS = 2.5;
static const double LEAST_ARITHMETIC = 0.1; /* of the instructions of a floating-point loop */

/* A dominant verdict explains the region, so no later one is given. */
static const struct rule {
    enum instruction_class class;
    double threshold;
    bool is_dominant;
    const char *id, *verdict, *subject, *advice;
    const char *preset, *simulation, *question; /* what would tell more, with a PMU and without; or NULL */
} rules[] = {
    {CLASS_LOAD, 0.5, true, "starved_of_data", "is starved of data", "loads", "touch less memory, or in order",
     "record -e cache", "count --cache-sim=yes", "which level misses"},
    {CLASS_FMA, 0.5, true, "compute_saturated", "is compute saturated", "FMAs",
     .advice = "it is near the core's limit: only less arithmetic, narrower types or more cores help"},
    {CLASS_CONTROL, 0.2, false, "branch_heavy", "is branch heavy", "branches",
     "sort the data, or replace tests by arithmetic", "record -e branch", "count --branch-sim=yes",
     "if they mispredict"},
    {CLASS_STORE, 0.1, false, "store_pressure", "is under store pressure", "stores",
     .advice = "keep values in registers, and write each result once and in order"},
};

/* An interrupt mostly lands just after the instruction that was slow, but on some cores on it. So with skid there are
 * two readings, and each leaves out what the other explains better. */
struct readings {
    uint64_t landed[NO_CLASS + 1];
    uint64_t one_before[NO_CLASS + 1];
    uint32_t branches;
};

/* An x86 sum that reads memory may be waiting for that or for the previous sum. A product rarely feeds itself,
 * nor does a sum in a loop that stores its results. */
static unsigned blamed_class(const struct region *region, const struct machine_instruction *instruction)
{
    if (!(instruction->traits & READS_MEMORY) || !(instruction->traits & FP_ARITHMETIC) ||
        region->count_by_class[CLASS_FMA] * 2 >= region->instructions)
        return instruction->class;
    return instruction->traits & IS_PRODUCT || region->count_by_class[CLASS_STORE] ? CLASS_LOAD : NO_CLASS;
}

/* x86 fuses a branch with the comparison before it, so a slow load there is reported after the branch. */
static unsigned blamed_branch(const struct routine *routine, uint32_t branch)
{
    const struct machine_instruction *instruction = &routine->instructions.items[branch];
    bool may_be_fused = routine->isa != ISA_AARCH64 && instruction->flow == FLOW_BRANCH && branch &&
                        instruction[-1].traits & READS_MEMORY;
    return may_be_fused ? NO_CLASS : CLASS_CONTROL;
}

/* For each instruction, the class of what runs before it. */
static uint8_t *classes_before(const struct region *region)
{
    const struct routine *routine = region->routine;
    const struct machine_instruction *instructions = routine->instructions.items;
    uint8_t *before = g_new0(uint8_t, routine->instructions.count);
    for (uint32_t i = region->first; i <= region->last; i++)
        before[i] = i == region->first                           ? NO_CLASS
                    : instructions[i - 1].class == CLASS_CONTROL ? blamed_branch(routine, i - 1)
                                                                 : blamed_class(region, &instructions[i - 1]);
    for (uint32_t i = region->first; i <= region->last; i++) {
        uint32_t target = instructions[i].traits & HAS_TARGET
                              ? instruction_index_at(instructions, routine->instructions.count, instructions[i].target)
                              : NO_ID;
        if (target <= region->first || target > region->last)
            continue;
        /* Where two paths meet, an ALU operation is the less likely to be slow. */
        unsigned class = blamed_branch(routine, i);
        bool only_jumps_come = instructions[target - 1].flow == FLOW_JUMP || instructions[target - 1].flow == FLOW_END;
        if (before[target] != class)
            before[target] = only_jumps_come || before[target] == CLASS_ALU ? class : NO_CLASS;
    }
    return before;
}

/* For each instruction, whether it is a quick one that a conditional branch leads to. */
static bool *quick_destinations(const struct region *region)
{
    const struct machine_instruction *instructions = region->routine->instructions.items;
    size_t count = region->routine->instructions.count;
    bool *is_quick = g_new0(bool, count + 1);
    for (uint32_t i = region->first; i < region->last; i++) {
        if (instructions[i].flow != FLOW_BRANCH)
            continue;
        const uint32_t destinations[] = {i + 1, instruction_index_at(instructions, count, instructions[i].target)};
        for (const uint32_t *to = destinations; to < destinations + 2 && *to != NO_ID; to++)
            is_quick[*to] = instructions[*to].class == CLASS_ALU && !(instructions[*to].traits & IS_SLOW);
    }
    return is_quick;
}

static struct readings read_region(const struct view *view, const struct region *region)
{
    const struct machine_instruction *instructions = region->routine->instructions.items;
    g_autofree uint8_t *before = view->event->has_skid ? classes_before(region) : NULL;
    g_autofree bool *is_destination = before ? quick_destinations(region) : NULL;
    uint64_t after_destinations = 0; /* AMD's cores first finish the instruction that a mispredicted branch led to */
    struct readings readings = {0};
    for (uint32_t i = region->first; i <= region->last; i++) {
        if (!region_has(region, i))
            continue;
        uint64_t total = routine_costs(view, region->routine, i)[view->event_id].total;
        bool follows_slow = before && i > region->first && instructions[i - 1].traits & (READS_MEMORY | IS_SLOW) &&
                            instructions[i - 1].class != instructions[i].class;
        /* Every loop has a closing branch, which says nothing of it. */
        bool closes_loop = region->head != NO_ID && i == region->last;
        readings.landed[follows_slow || closes_loop ? NO_CLASS : blamed_class(region, &instructions[i])] += total;
        readings.one_before[before ? before[i] : NO_CLASS] += total;
        after_destinations += before && i && is_destination[i - 1] ? total : 0;
        readings.branches += instructions[i].flow == FLOW_BRANCH;
    }
    readings.one_before[CLASS_CONTROL] = MAX(readings.one_before[CLASS_CONTROL], after_destinations);
    return readings;
}

double mix_share_of_class(const struct view *view, const struct routine *routine, enum instruction_class class)
{
    region_list regions = regions_of(view, routine);
    struct readings readings = read_region(view, regions.items);
    uint64_t total = regions.items->cost.total;
    vec_clear(&regions);
    return share_value(MAX(readings.landed[class], readings.one_before[class]), total).real;
}

static bool is_clearly_over(double share, double threshold, uint64_t samples)
{
    return share - threshold > STANDARD_ERRORS * sqrt(threshold * (1 - threshold) / (double)samples);
}

/* Whether the code is of the kind that the rule is about, and sampled well enough for it. */
static bool fits_code(const struct rule *rule, const struct region *region, const struct readings *readings)
{
    if (!rule->is_dominant && region->cost.samples < LEAST_FOR_LESSER)
        return false;
    if (rule->class == CLASS_CONTROL)
        return readings->branches >= 2;
    /* A few FMAs that take most of the time wait for each other, and leave the units idle. */
    return rule->class != CLASS_FMA || region->head == NO_ID ||
           region->count_by_class[CLASS_FMA] * 3 >= region->instructions;
}

static void add_finding(struct view *view, const struct region *region, const char *id, const char *verdict,
                        const char *evidence, const char *advice)
{
    struct document *document = view->document;
    const struct routine *routine = region->routine;
    const struct frame *source = region_source(view, region);
    /* Where an inlined function was chosen, the region has only its cost. */
    bool is_inlined = view->choice.functions && view->chosen_name && !view->choice.functions[routine->function];
    g_autofree char *name =
        text_shorten_name(is_inlined ? view->chosen_name : profile_function_name(view->profile, routine->function), 48);
    const char *message = region->head == NO_ID ? document_text(document, "%s %s", name, verdict)
                          : source              ? document_text(document, "A loop in %s %s", name, verdict)
                                                : document_text(document, "The loop at 0x%" PRIx64 " in %s %s",
                                                                routine->instructions.items[region->head].address, name, verdict);
    evidence = document_text(document, "it has %s of %s; %s", text_percent(view_share(view, region->cost).real).text,
                             view->event->name, evidence);
    document_add_finding(document, id, SEVERITY_INFO, message, evidence, advice)->location =
        source ? document_text(document, "%s:%u", string_pool_text(&view->profile->strings, source->file), source->line)
               : NULL;
}

static const char *advice_of(struct view *view, const struct rule *rule)
{
    if (!rule->question)
        return rule->advice;
    return document_text(view->document, "%s; %s tells %s", rule->advice,
                         view->run->counters.has_no_pmu ? rule->simulation : rule->preset, rule->question);
}

static void judge_classes(struct view *view, const struct region *region)
{
    struct readings readings = read_region(view, region);
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        double landed = (double)readings.landed[rule->class] / (double)region->cost.total;
        double shifted = (double)readings.one_before[rule->class] / (double)region->cost.total;
        if (!is_clearly_over(MAX(landed, shifted), rule->threshold, region->cost.samples) ||
            !fits_code(rule, region, &readings))
            continue;
        const char *evidence =
            document_text(view->document, "%s of that is %s %s%s", text_percent(MAX(landed, shifted)).text,
                          shifted > landed ? "just after" : "on", rule->subject,
                          view->event->has_skid ? ", which skid may blur" : "");
        add_finding(view, region, rule->id, rule->verdict, evidence, advice_of(view, rule));
        if (rule->is_dominant)
            return;
    }
}

static void judge_vectors(struct view *view, const struct region *loop)
{
    uint32_t scalar = loop->arithmetic_by_width[WIDTH_SCALAR];
    for (size_t width = WIDTH_SCALAR + 1; width < WIDTH_COUNT; width++)
        if (loop->arithmetic_by_width[width])
            return;
    if (loop->head == NO_ID || loop->has_inner_loop || loop->calls || scalar < LEAST_ARITHMETIC * loop->instructions)
        return;
    add_finding(view, loop, "not_vectorised", "is not vectorised",
                document_text(view->document, "its floating-point arithmetic, %u of %u instructions, is all scalar",
                              scalar, loop->instructions),
                "if its steps are independent, build with -O3 -march=native; sums also need -ffast-math or omp simd");
}

/* Innermost first: a region is judged unless hot loops within it have most of its cost. */
static void choose_regions(const struct view *view, const struct routine *routine, double least, region_list *chosen)
{
    region_list regions = regions_of(view, routine);
    g_autofree uint64_t *explained = g_new0(uint64_t, regions.count);
    for (size_t i = regions.count; i-- > 0;) {
        const struct region *region = &regions.items[i];
        if ((double)region->cost.total < least || (region->cost.samples < LEAST_SAMPLES && !routine->is_exact) ||
            explained[i] * 2 > region->cost.total)
            continue;
        vec_push(chosen, *region);
        for (size_t outer = 0; outer < i; outer++)
            explained[outer] += region_has(&regions.items[outer], region->head) ? region->cost.total - explained[i] : 0;
    }
    vec_clear(&regions);
}

static int compare_by_cost(const void *left, const void *right)
{
    return COMPARE(((const struct region *)right)->cost.total, ((const struct region *)left)->cost.total);
}

void mix_examine_routines(struct view *view, GPtrArray *routines, uint64_t whole)
{
    if (event_role(view->event->name) != ROLE_WORK || !whole)
        return;
    double least = HOT_SHARE * (double)whole;
    region_list chosen = {0};
    for (unsigned i = 0; i < routines->len; i++) {
        struct routine *routine = routines->pdata[i];
        if ((double)routine->totals[view->event_id].total >= least && routine_decode(view, routine))
            choose_regions(view, routine, least, &chosen);
    }
    vec_sort(&chosen, compare_by_cost);
    for (size_t i = 0; i < MIN(chosen.count, MOST_JUDGED); i++) {
        if (!view->event->is_exact) /* how often an instruction ran does not tell that it was slow */
            judge_classes(view, &chosen.items[i]);
        judge_vectors(view, &chosen.items[i]);
    }
    vec_clear(&chosen);
}

/* The kernel is left to annotate: few can change it, and its code takes privileges and time to read. */
void mix_examine(struct view *view)
{
    const struct profile *profile = view->profile;
    g_autofree struct cost *self = self_by_outer_function(view);
    g_autofree bool *is_hot = g_new(bool, profile->functions.count);
    bool has_hot = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        is_hot[i] = self[i].samples >= LEAST_SAMPLES && view_share(view, self[i]).real >= HOT_SHARE &&
                    module_is_file(profile_module(profile, profile->functions.items[i].module));
        has_hot |= is_hot[i];
    }
    if (!has_hot || view->event->is_exact || event_role(view->event->name) != ROLE_WORK)
        return;
    g_autoptr(GPtrArray) routines = routines_gather(view, is_hot);
    mix_examine_routines(view, routines, view->event->cost.total);
}
