#include "analysis/access_totals.h"
#include "analysis/causes.h"
#include "analysis/deep/loop_counts.h"
#include "analysis/deep/loop_shape.h"
#include "analysis/diagnosis.h"
#include "analysis/own_code.h"
#include "base/whole.h"

#include <math.h>

enum {
    LEAST_SAMPLES = 10,
    LEAST_SIMULATED = 10000,
    BLOCKED_TRIPS = 64, /* an inner loop as short as this walks a tile */
    LEAST_VECTOR_TRIPS = 8,
};

static const double LEAST_GAIN = 0.1;
static const double VECTOR_GAIN = 7.0 / 8; /* with eight lanes */
static const double LEAST_MISS_RATE = 0.3;
static const double LEAST_MISPREDICT_RATE = 0.1;

/* In cycles, roughly. They only decide which cause matters, and whether any does. */
static const double INSTRUCTION_COST = 0.33, L1_MISS_COST = 5, LAST_MISS_COST = 50, MISPREDICT_COST = 15;
static const double LEAST_COST_PART = 0.33;
static const double LEAST_MISPREDICT_NS = 1.5; /* on any core */
static const double MOST_LONE_ATOMIC_NS = 12;  /* on a cache line that no other core wants */

static const char CACHE_ADVICE[] =
    "walk memory in order: swap or block the loops, or keep the data that is used together in one array";
static const char BRANCH_ADVICE[] = "sort or partition the data, or compute both sides and select without a branch";

struct judged {
    struct inquiry *inquiry;
    const struct stretch *stretch;
    const struct routine *routine;
    struct simulated_instruction *simulated;
    double share; /* of the CPU time */
};

/* The program's own line among the samples of the instructions from `first` to `last`; the costliest stack's. */
static bool find_sampled_place(const struct judged *judged, uint32_t first, uint32_t last, struct own_site *site)
{
    const struct view *view = judged->inquiry->first;
    uint64_t most = 0;
    EACH_COST_OF_EVENT(cost, view) {
        uint32_t i = stretch_instruction_at(judged->stretch, view->profile,
                                            view->profile->stacks.nodes.items[cost->stack].label);
        if (i >= first && i <= last && cost->cost.total > most) {
            most = cost->cost.total;
            *site = own_site_of(view->profile, cost->stack);
        }
    }
    return most;
}

/* Only the simulated pass knows the line of an instruction without samples, and only samples know the callers. */
static struct place place_of_instruction(const struct judged *judged, uint32_t at)
{
    const struct region *region = &judged->stretch->region;
    struct own_site site = {0};
    if (!find_sampled_place(judged, at, at, &site) && !find_sampled_place(judged, at, at + 2, &site))
        find_sampled_place(judged, region->first, region->last, &site);
    struct place place = place_of(judged->inquiry->first->profile, &site.frame);
    const struct frame *frame = judged->simulated[at].frame;
    const struct view *pass = judged->inquiry->passes[PASS_SIMULATED];
    if (pass && frame && frame_is_own_line(pass->profile, frame))
        place = (struct place){place.function, string_pool_text(&pass->profile->strings, frame->file), frame->line};
    return place;
}

static void add_lead(const struct judged *judged, uint32_t at, struct lead lead)
{
    struct inquiry *inquiry = judged->inquiry;
    lead.place = place_of_instruction(judged, at);
    lead.gain *= inquiry->cpu_part;
    lead.message =
        document_text(inquiry->document, "%s in %s", lead.message, inquiry_short_name(inquiry, lead.place.function));
    lead.evidence = document_text(inquiry->document, "this %s takes %s of the CPU time; %s",
                                  judged->stretch->region.head == NO_ID ? "code" : "loop",
                                  text_percent(judged->share).text, lead.evidence);
    vec_push(&inquiry->leads, lead);
}

static double simulated_sum(const struct judged *judged, enum simulated_count count)
{
    double sum = 0;
    EACH_INSTRUCTION_OF(i, judged->stretch)
        sum += judged->simulated[i].counts[count];
    return sum;
}

/* For each step of the loop around it; infinite if that is unknown. */
static double trips_of(const struct judged *judged)
{
    uint32_t head = judged->stretch->region.head;
    uint32_t outer = head == NO_ID ? NO_ID : judged->routine->links[head].outer;
    double entries = outer == NO_ID ? 0 : judged->simulated[outer].counts[SIMULATED_RUNS];
    return entries ? judged->simulated[head].counts[SIMULATED_RUNS] / entries : INFINITY;
}

/* The simulator has no prefetcher, so a stream misses there too, but it uses all of each line. An unrolled loop does
 * that with several instructions on the same registers. */
static bool wastes_lines(const struct judged *judged, uint32_t at)
{
    uint64_t address = routine_operands(judged->routine, at).address;
    double bytes = 0;
    double misses = 0;
    EACH_INSTRUCTION_OF(i, judged->stretch) {
        const double *counts = judged->simulated[i].counts;
        struct operands operands =
            counts[SIMULATED_ACCESSES] ? routine_operands(judged->routine, i) : (struct operands){0};
        unsigned width = judged->routine->instructions.items[i].width;
        if (operands.address == address) {
            bytes += counts[SIMULATED_ACCESSES] * (operands.access_bytes ? operands.access_bytes : width ? 32 : 16);
            misses += counts[SIMULATED_L1_MISSES];
        }
    }
    return bytes <= misses * LINE_BYTES / 2;
}

struct suspect {
    uint32_t at;
    double count, rate; /* of that instruction */
    double cycles;      /* of all such in the stretch */
};

static void accuse(struct suspect *suspect, uint32_t at, double count, double rate, double cycles)
{
    if (count > suspect->count)
        *suspect = (struct suspect){at, count, rate, suspect->cycles};
    suspect->cycles += cycles;
}

static struct suspect scattered_accesses(const struct judged *judged)
{
    struct suspect suspect = {0};
    bool is_tile = trips_of(judged) <= BLOCKED_TRIPS;
    EACH_INSTRUCTION_OF(i, judged->stretch) {
        const double *counts = judged->simulated[i].counts;
        double misses = counts[is_tile ? SIMULATED_LAST_MISSES : SIMULATED_L1_MISSES];
        /* A search down a tree hits at its top, and is still slow. */
        bool is_often = misses >= LEAST_MISS_RATE * counts[SIMULATED_ACCESSES] ||
                        (routine_operands(judged->routine, i).access_bytes * 4 * counts[SIMULATED_ACCESSES] <
                             counts[SIMULATED_LAST_MISSES] * LINE_BYTES &&
                         judged->routine->isa != ISA_AARCH64);
        if (misses >= LEAST_SIMULATED && is_often && wastes_lines(judged, i))
            accuse(&suspect, i, counts[SIMULATED_L1_MISSES], counts[SIMULATED_L1_MISSES] / counts[SIMULATED_ACCESSES],
                   counts[SIMULATED_L1_MISSES] * L1_MISS_COST + counts[SIMULATED_LAST_MISSES] * LAST_MISS_COST);
    }
    return suspect;
}

static struct suspect mispredicted_branches(const struct judged *judged)
{
    struct suspect suspect = {0};
    const struct inquiry *inquiry = judged->inquiry;
    const struct region *region = &judged->stretch->region;
    EACH_INSTRUCTION_OF(i, judged->stretch) {
        const double *counts = judged->simulated[i].counts;
        double missed = counts[SIMULATED_MISPREDICTS];
        /* Real predictors count a loop's trips, which the simulated one cannot. */
        bool is_only_exit = region->head != NO_ID && region->count_by_class[CLASS_CONTROL] == 1;
        if (missed >= LEAST_SIMULATED && missed >= LEAST_MISPREDICT_RATE * counts[SIMULATED_RUNS] && !is_only_exit)
            accuse(&suspect, i, missed, missed / counts[SIMULATED_RUNS], missed * MISPREDICT_COST);
    }
    /* They also learn far longer patterns, and then the code is faster than so many mispredictions would allow. */
    bool is_too_fast =
        judged->share * (double)inquiry->times.cpu_ns < suspect.cycles / MISPREDICT_COST * LEAST_MISPREDICT_NS;
    struct profile *profile = inquiry->first->profile;
    bool is_librarys =
        g_regex_match_simple("^(\\w+ )?std::", profile_function_name(profile, judged->routine->function), 0, 0);
    return is_too_fast || is_librarys ? (struct suspect){0} : suspect;
}

static bool judge_simulation(const struct judged *judged)
{
    struct document *document = judged->inquiry->document;
    struct suspect access = scattered_accesses(judged);
    struct suspect branch = mispredicted_branches(judged);
    double cycles = simulated_sum(judged, SIMULATED_RUNS) * INSTRUCTION_COST + access.cycles + branch.cycles;
    if (MAX(access.cycles, branch.cycles) <= LEAST_COST_PART * cycles)
        return false;
    struct lead lead = {.gain = judged->share, .is_simulated = true};
    if (access.cycles > branch.cycles) {
        const double *counts = judged->simulated[access.at].counts;
        lead.id = "cache_misses";
        lead.message = "Strided or scattered access causes cache misses";
        lead.evidence =
            document_text(document, "in a simulated cache, %s of this line's %s accesses miss L1 and %s the last level",
                          text_percent(access.rate).text, text_with_commas(whole_part(counts[SIMULATED_ACCESSES])).text,
                          text_percent(counts[SIMULATED_LAST_MISSES] / counts[SIMULATED_ACCESSES]).text);
        lead.advice = CACHE_ADVICE;
    } else {
        lead.id = "branch_mispredictions";
        lead.message = "An unpredictable branch is often mispredicted";
        lead.evidence = document_text(document, "a simulated predictor misses this branch %s times, %s of its runs",
                                      text_with_commas(whole_part(branch.count)).text, text_percent(branch.rate).text);
        lead.advice = BRANCH_ADVICE;
    }
    add_lead(judged, access.cycles > branch.cycles ? access.at : branch.at, lead);
    return true;
}

/* What memory samples and the memory controllers add, where those passes ran. */
static const char *memory_details(const struct judged *judged)
{
    struct view *const *passes = judged->inquiry->passes;
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(access_totals) totals = {0};
    if (passes[PASS_MEMORY])
        VEC_EACH(cell, &passes[PASS_MEMORY]->run->memory.by_location.list)
            if (cell->kind.operation == OPERATION_LOAD &&
                stretch_instruction_at(judged->stretch, passes[PASS_MEMORY]->profile, cell->owner) != NO_ID)
                access_totals_count(&totals, cell);
    if (totals.samples >= LEAST_SAMPLES && totals.latency)
        g_string_append_printf(text, "; its loads take %.0f cycles on average, most of them for %s",
                               (double)totals.latency / (double)totals.samples, level_names[costliest_level(&totals)]);
    if (passes[PASS_BANDWIDTH] && passes[PASS_BANDWIDTH]->diagnosis->bandwidth.memory.count) {
        g_string_append(text, "; the whole machine's memory: ");
        bandwidth_describe(&passes[PASS_BANDWIDTH]->diagnosis->bandwidth, text);
    }
    return document_text(judged->inquiry->document, "%s", text->str);
}

static bool judge_samples(const struct judged *judged, enum pass_kind kind, enum event_role role)
{
    const struct view *pass = judged->inquiry->passes[kind];
    struct sampled_count count = sampled_count_of(pass, judged->stretch, role);
    struct sampled_count work = sampled_count_of(pass, judged->stretch, ROLE_WORK);
    double rate = share_value(count.cost.total, work.cost.total).real * 1000;
    if (count.cost.samples < LEAST_SAMPLES || rate < causes_least_rate(role))
        return false;
    struct lead lead = {"cache_misses", "Strided or scattered access causes cache misses", .advice = CACHE_ADVICE};
    if (role == ROLE_BRANCH_MISS)
        lead = (struct lead){"branch_mispredictions", "An unpredictable branch is often mispredicted",
                             .advice = BRANCH_ADVICE};
    else if (has_vector_instructions(judged->stretch))
        lead = (struct lead){"memory_bandwidth", "Streaming through memory misses the caches",
                             .advice =
                                 "move fewer bytes: use smaller types, fuse passes, and reuse data while it is cached"};
    lead.gain = judged->share;
    lead.evidence = document_text(judged->inquiry->document, "it has %.1f %s for each 1,000 %s%s", rate, count.event,
                                  work.event, role == ROLE_BRANCH_MISS ? "" : memory_details(judged));
    add_lead(judged, count.hottest, lead);
    return true;
}

/* Whether the branch that tests an exchange went both ways in the simulated pass. */
static bool was_tried_again(const struct judged *judged, uint32_t exchange)
{
    uint32_t branch = branch_after(judged->routine, exchange);
    if (branch == NO_ID || branch + 1 == judged->routine->instructions.count)
        return false;
    double fell_through = judged->simulated[branch + 1].counts[SIMULATED_RUNS];
    return fell_through && fell_through != judged->simulated[branch].counts[SIMULATED_RUNS];
}

/* Atomics take most of a short loop's time even if each thread has its own. Then they are quick, and none waits. */
static bool atomics_are_undisturbed(const struct judged *judged, double share)
{
    const struct inquiry *inquiry = judged->inquiry;
    double atomics = 0;
    EACH_INSTRUCTION_OF(i, judged->stretch) {
        double runs = judged->simulated[i].counts[SIMULATED_RUNS];
        enum operation_kind kind = runs ? routine_operands(judged->routine, i).kind : OPERATES_OTHERWISE;
        if (kind == OPERATES_AS_PAUSE || (kind == OPERATES_AS_EXCHANGE && was_tried_again(judged, i)))
            return false;
        atomics += kind == OPERATES_AS_ATOMIC || kind == OPERATES_AS_EXCHANGE ? runs : 0;
    }
    return share * (double)inquiry->times.cpu_ns < atomics * MOST_LONE_ATOMIC_NS;
}

static bool judge_spinning(const struct judged *judged)
{
    const struct view *view = judged->inquiry->first;
    uint32_t at = 0;
    uint64_t total = view->profile->threads.count > 1 ? spinning_cost(view, judged->stretch, &at) : 0;
    if (total * 2 < judged->stretch->cost.total || atomics_are_undisturbed(judged, cpu_share_of(view, total)))
        return false;
    add_lead(judged, at,
             (struct lead){"lock_contention", "Threads contend for a spinlock or an atomic",
                           "most of that is on atomic instructions and pauses, a sign of lock contention",
                           "give each thread its own data and merge at the end, or do less while holding the lock",
                           .gain = cpu_share_of(view, total)});
    return true;
}

static void judge_vectors(const struct judged *judged)
{
    const struct region *loop = &judged->stretch->region;
    if (!could_be_vectorised(judged->stretch) || trips_of(judged) < LEAST_VECTOR_TRIPS)
        return;
    bool has_floats = has_float_arithmetic(judged->stretch);
    uint32_t at = loop->last;
    EACH_INSTRUCTION_OF(i, judged->stretch) {
        const struct machine_instruction *instruction = &judged->routine->instructions.items[i];
        /* A square root has a call for errno beside it, which never runs. */
        if (instruction->flow == FLOW_CALL && (judged->simulated[i].frame || !judged->simulated[loop->head].frame))
            return;
        at = instruction->traits & (has_floats ? FP_ARITHMETIC : READS_MEMORY) ? MIN(at, i) : at;
    }
    add_lead(judged, at,
             (struct lead){
                 "not_vectorised", "A loop is not vectorised",
                 document_text(judged->inquiry->document, "its %u instructions compute one %s at a time",
                               loop->instructions, has_floats ? "floating-point number" : "integer"),
                 has_floats
                     ? "build with -O3 -march=native and mark pointers restrict; sums and roots also need -ffast-math"
                     : "build with -O3 -march=native, and mark pointers restrict",
                 .gain = judged->share * VECTOR_GAIN, .is_remark = !has_floats});
}

/* Under ptrace, a fault's time is in the samples of the instruction that faulted. */
static double share_without_faults(const struct judged *judged)
{
    const struct inquiry *inquiry = judged->inquiry;
    double share = cpu_share_of(inquiry->first, judged->stretch->cost.total);
    if (g_strcmp0(inquiry->first->run->facts.sampler, "ptrace") != 0)
        return share;
    struct place place = place_of_instruction(judged, judged->stretch->region.first);
    VEC_EACH(lead, &inquiry->leads)
        if (g_strv_contains((const char *[]){"page_faults", "first_touch", NULL}, lead->id) &&
            g_str_equal(lead->place.function, place.function))
            share -= lead->gain / inquiry->cpu_part;
    return share;
}

void loop_leads_find(struct inquiry *inquiry)
{
    VEC_EACH(stretch, &inquiry->stretches) {
        g_autofree struct simulated_instruction *simulated =
            simulated_instructions_of(inquiry, stretch->region.routine);
        struct judged judged = {inquiry, stretch, stretch->region.routine, .simulated = simulated};
        judged.share = share_without_faults(&judged);
        if (judged.share * inquiry->cpu_part < LEAST_GAIN || judge_spinning(&judged))
            continue;
        inquiry->has_unsimulated_code |= inquiry->passes[PASS_SIMULATED] && !simulated_sum(&judged, SIMULATED_RUNS);
        if (!judge_samples(&judged, PASS_CACHES, ROLE_LAST_LEVEL_MISS) &&
            !judge_samples(&judged, PASS_CACHES, ROLE_L2_MISS) &&
            !judge_samples(&judged, PASS_BRANCHES, ROLE_BRANCH_MISS) && !judge_simulation(&judged))
            judge_vectors(&judged);
    }
}
