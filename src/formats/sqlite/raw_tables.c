#include "formats/sqlite/raw_tables.h"

#include "formats/sqlite/database.h"
#include "model/call_tree.h"
#include "model/exact_counts.h"

static struct value known_id(int32_t id)
{
    return id >= 0 ? INTEGER_VALUE(id) : NULL_VALUE;
}

static struct value count_if(bool is_known, uint64_t count)
{
    return is_known ? COUNT_VALUE(count) : NULL_VALUE;
}

static void fill_meta(struct raw_source *source, struct row_sink *sink)
{
    VEC_EACH(fact, &source->report->meta)
        add_row(sink, text_value(fact->id), fact->value);
}

static void fill_findings(struct raw_source *source, struct row_sink *sink)
{
    static const char *const severities[] = {"info", "warning", "severe"};
    VEC_EACH(finding, &source->report->findings)
        add_row(sink, text_value(finding->id), text_value(severities[finding->severity]), text_value(finding->message),
                text_value(finding->evidence), text_value(finding->advice), text_value(finding->location));
}

/* Each inlined function has a row of its own, after that of its caller. */
static const uint32_t *stack_ids(struct raw_source *source)
{
    const struct profile *profile = &source->run->profile;
    if (!source->stack_ids) {
        source->stack_ids = g_new0(uint32_t, profile->stacks.nodes.count);
        for (uint32_t node = ROOT_COUNT; node < profile->stacks.nodes.count; node++)
            source->stack_ids[node] = source->stack_ids[node - 1] + stack_leaf(profile, node)->frame_count;
    }
    return source->stack_ids;
}

static void fill_stacks(struct raw_source *source, struct row_sink *sink)
{
    struct profile *profile = &source->run->profile;
    const uint32_t *ids = stack_ids(source);
    struct named_stacks named;
    named_stacks_build(&named, profile);
    g_autofree uint32_t *depths = g_new0(uint32_t, profile->stacks.nodes.count);
    for (uint32_t node = ROOT_COUNT; node < profile->stacks.nodes.count; node++) {
        const struct location *location = stack_leaf(profile, node);
        uint32_t parent = ids[profile->stacks.nodes.items[node].parent];
        depths[node] = depths[profile->stacks.nodes.items[node].parent] + location->frame_count;
        for (uint32_t i = location->frame_count; i-- > 0; parent = ids[node] - i) {
            const struct frame *frame = &location_frames(profile, location)[i];
            add_row(sink, COUNT_VALUE(ids[node] - i), count_if(parent, parent), COUNT_VALUE(depths[node] - i - 1),
                    text_value(profile_function_name(profile, frame->function)),
                    text_value(profile_module(profile, location->module)->name),
                    text_value(string_pool_text(&profile->strings, frame->file)), count_if(frame->line, frame->line),
                    location->address ? ADDRESS_VALUE(location->address) : NULL_VALUE,
                    FLAG_VALUE(profile->functions.items[frame->function].is_inlined),
                    text_value(stack_end_text(named.of_node[node].end)));
        }
    }
    named_stacks_clear(&named);
}

static void fill_samples(struct raw_source *source, struct row_sink *sink)
{
    const struct profile *profile = &source->run->profile;
    const uint32_t *ids = stack_ids(source);
    VEC_EACH(sample, &profile->log.samples) {
        const struct profile_event *event = &profile->events.items[sample->event];
        const struct profile_thread *thread = &profile->threads.items[sample->thread];
        const struct profile_process *process = &profile->processes.items[thread->process];
        /* SQLite numbers the rows from 1, which is quicker than checking that a given id is new. */
        add_row(sink, NULL_VALUE, count_if(event->has_time, sample->time_ns), text_value(event->name),
                COUNT_VALUE(sample->cost), count_if(sample->cpu != NO_CPU, sample->cpu), known_id(process->pid),
                known_id(thread->tid), text_value(thread->name), COUNT_VALUE(ids[sample->stack]),
                count_if(process->has_rank, process->rank));
    }
}

static struct value trait_value(const struct access *access, enum access_trait trait)
{
    unsigned traits = access->kind.traits;
    return traits >> (trait - 1) & 1 ? FLAG_VALUE(traits >> trait & 1) : NULL_VALUE;
}

static void fill_accesses(struct raw_source *source, struct row_sink *sink)
{
    VEC_EACH(logged, &source->run->profile.log.accesses) {
        const struct access *access = &logged->access;
        add_row(sink, COUNT_VALUE(logged->sample + 1),
                text_value(access->kind.operation ? operation_names[access->kind.operation] : NULL),
                access->address ? ADDRESS_VALUE(access->address) : NULL_VALUE,
                text_value(access->kind.level ? level_names[access->kind.level] : NULL),
                count_if(access->kind.traits & TRAIT(TIMED), access->latency), trait_value(access, ACCESS_L1_MISS),
                trait_value(access, ACCESS_LLC_MISS), trait_value(access, ACCESS_TLB_MISS));
    }
}

static void fill_stack_costs(struct raw_source *source, struct row_sink *sink)
{
    const struct profile *profile = &source->run->profile;
    const uint32_t *ids = stack_ids(source);
    VEC_EACH(cost, &profile->costs) {
        const struct profile_event *event = &profile->events.items[cost->event];
        const struct profile_thread *thread = &profile->threads.items[cost->thread];
        const struct profile_process *process = &profile->processes.items[thread->process];
        add_row(sink, text_value(event->name), known_id(process->pid), known_id(thread->tid), text_value(thread->name),
                COUNT_VALUE(ids[cost->stack]), count_if(!event->is_exact && !event->is_summed, cost->cost.samples),
                COUNT_VALUE(cost->cost.total), count_if(process->has_rank, process->rank), text_value(process->host));
    }
}

static void fill_arcs(struct raw_source *source, struct row_sink *sink)
{
    struct profile *profile = &source->run->profile;
    VEC_EACH(event, &profile->events) {
        for (size_t id = 0; event->is_exact && id < profile->arcs.list.count; id++) {
            const struct call_arc *arc = &profile->arcs.list.items[id];
            const struct frame *site = location_frames(profile, &profile->locations.items[arc->site]);
            add_row(sink, text_value(event->name), known_id(profile->threads.items[arc->thread].tid),
                    text_value(profile_function_name(profile, arc->caller)),
                    text_value(profile_function_name(profile, arc->callee)),
                    text_value(string_pool_text(&profile->strings, site->file)), count_if(site->line, site->line),
                    count_if(profile->arcs.has_calls, arc->calls),
                    count_if(!profile->arcs.lacks_costs, arc_cost(event, id)));
        }
    }
}

static void add_slice(const struct run *run, struct track track, const struct slice *slice, struct row_sink *sink)
{
    static const char *const kinds[TRACK_KIND_COUNT] = {
        [TRACK_CPU_RUNS] = "run",      [TRACK_CPU_FREQUENCY] = "frequency", [TRACK_CPU_IDLE] = "idle",
        [TRACK_CPU_IRQ] = "irq",       [TRACK_THREAD_STATE] = "state",      [TRACK_ZONES] = "zone",
        [TRACK_ASYNC_ZONES] = "async", [TRACK_GPU_ZONES] = "gpu",           [TRACK_FRAMES] = "frame"};
    static const char *const states[THREAD_STATE_COUNT] = {[THREAD_RUNNING] = "running",
                                                           [THREAD_RUNNABLE] = "runnable",
                                                           [THREAD_SLEEPING] = "sleeping",
                                                           [THREAD_BLOCKED] = "blocked"};
    const char *name = NULL;
    if (track.kind == TRACK_CPU_RUNS) {
        const struct sched_thread *thread = &run->schedule->threads.items[slice->label];
        if (!thread->is_chosen)
            return;
        track = (struct track){TRACK_CPU_RUNS, track.cpu, thread->pid, thread->tid, .name = thread->name};
        name = thread->name;
    } else if (track.kind == TRACK_CPU_IRQ) {
        name = run->schedule->irq_sources.items[slice->label].name;
    } else if (track.kind == TRACK_THREAD_STATE) {
        name = states[slice->label];
    } else if (track_has_zones(&track)) {
        name = zones_text(&run->timeline.zones, slice->label);
    }
    bool has_value = track.kind == TRACK_CPU_FREQUENCY || track.kind == TRACK_CPU_IDLE || track.kind == TRACK_FRAMES;
    add_row(sink, text_value(kinds[track.kind]), text_value(name), count_if(has_value, slice->label),
            COUNT_VALUE(slice->start_ns), COUNT_VALUE(slice->end_ns), COUNT_VALUE(slice->end_ns - slice->start_ns),
            COUNT_VALUE(slice->depth), known_id(track.cpu), known_id(track.pid), known_id(track.tid),
            text_value(track.name));
}

static void fill_slices(struct raw_source *source, struct row_sink *sink)
{
    VEC_EACH(track, &source->run->timeline.tracks.list)
        VEC_EACH(slice, &track->slices)
            add_slice(source->run, *track, slice, sink);
}

static void fill_readings(struct raw_source *source, struct row_sink *sink)
{
    VEC_EACH(gauge, &source->run->timeline.gauges.list)
        VEC_EACH(reading, &gauge->readings)
            add_row(sink, text_value(gauge->name), text_value(gauge->source), text_value(gauge->unit),
                    COUNT_VALUE(reading->start_ns), COUNT_VALUE(reading->end_ns), REAL_VALUE(reading->value));
}

const struct raw_table raw_tables[] = {
    {"meta", "key, value", 0, fill_meta},
    {"findings", "id, severity, message, evidence, advice, location", 0, fill_findings},
    {"samples", "id INTEGER PRIMARY KEY, time_ns, event, cost, cpu, pid, tid, thread, stack INTEGER, rank",
     NEEDS_SAMPLES, fill_samples},
    {"accesses", "sample INTEGER PRIMARY KEY, operation, address, level, latency, l1_miss, llc_miss, tlb_miss",
     NEEDS_SAMPLES, fill_accesses},
    {"stacks", "id INTEGER PRIMARY KEY, parent INTEGER, depth, function, module, file, line, address, inlined, ending",
     0, fill_stacks},
    {"stack_costs", "event, pid, tid, thread, stack INTEGER, samples, cost, rank, host", NEEDS_THREADS,
     fill_stack_costs},
    {"arcs", "event, tid, caller, callee, file, line, calls, cost", NEEDS_THREADS, fill_arcs},
    {"slices", "kind, name, value, start_ns, end_ns, duration_ns, depth, cpu, pid, tid, thread", NEEDS_TRACKS,
     fill_slices},
    {"readings", "gauge, source, unit, start_ns, end_ns, value", NEEDS_TRACKS, fill_readings},
    {0},
};

/* Joining the names at each step up would copy a deep path over and over. */
const char raw_views[] =
    "CREATE VIEW paths(stack, path) AS SELECT leaf.id, ("
    "WITH RECURSIVE up(parent, depth, function) AS (SELECT leaf.parent, leaf.depth, leaf.function UNION ALL "
    "SELECT stacks.parent, stacks.depth, stacks.function FROM up JOIN stacks ON stacks.id = up.parent) "
    "SELECT group_concat(function, ';') FROM (SELECT function FROM up ORDER BY depth)) FROM stacks AS leaf";
