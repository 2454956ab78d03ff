#include "analysis/page/track_list.h"

enum section {
    SECTION_FRAMES,
    SECTION_RUNS,
    SECTION_FREQUENCY,
    SECTION_IDLE,
    SECTION_IRQ,
    SECTION_GPU,
    SECTION_GAUGES,
    SECTION_THREADS,
    SECTION_PROCESSES,
};

static const struct {
    const char *kind, *group;
    enum section section;
} kinds[TRACK_KIND_COUNT] = {
    [TRACK_CPU_RUNS] = {"runs", "CPUs", SECTION_RUNS},
    [TRACK_CPU_FREQUENCY] = {"frequency", "Frequency", SECTION_FREQUENCY},
    [TRACK_CPU_IDLE] = {"idle", "Idle states", SECTION_IDLE},
    [TRACK_CPU_IRQ] = {"irq", "Interrupts", SECTION_IRQ},
    [TRACK_THREAD_STATE] = {"state", NULL, SECTION_THREADS},
    [TRACK_ZONES] = {"zones", NULL, SECTION_THREADS},
    [TRACK_ASYNC_ZONES] = {"async", NULL, SECTION_THREADS},
    [TRACK_GPU_ZONES] = {"gpu", "GPU", SECTION_GPU},
    [TRACK_FRAMES] = {"frames", "Frames", SECTION_FRAMES},
};

const struct column slice_label_columns[] = {{.id = "name"}, {.id = "tid"}, {.id = "process"}, {.id = "kind"}, {0}};

bool slice_is_blank(const struct drawn_track *track, const struct slice *slice)
{
    if (track->about.kind == TRACK_THREAD_STATE)
        return slice->label != THREAD_RUNNING && slice->label != THREAD_RUNNABLE && slice->label != THREAD_BLOCKED;
    return track->about.kind == TRACK_CPU_FREQUENCY && !slice->label;
}

static void add_label(const struct run *run, const struct drawn_track *track, uint32_t label, struct table *labels)
{
    static const char *const states[THREAD_STATE_COUNT] = {
        [THREAD_RUNNING] = "running", [THREAD_RUNNABLE] = "runnable", [THREAD_BLOCKED] = "blocked"};
    if (track->is_of_processes) {
        const struct profile_process *process = &run->profile.processes.items[label];
        table_add_row(labels, text_value(process->name), INTEGER_VALUE(process->pid), NULL_VALUE, NULL_VALUE);
    } else if (track->about.kind == TRACK_CPU_RUNS) {
        const struct sched_thread *thread = &run->schedule->threads.items[label];
        table_add_row(labels, text_value(thread->name), INTEGER_VALUE(thread->tid), text_value(thread->process),
                      NULL_VALUE);
    } else if (track->about.kind == TRACK_CPU_IRQ) {
        const struct irq_source *source = &run->schedule->irq_sources.items[label];
        table_add_row(labels, text_value(source->name), NULL_VALUE, NULL_VALUE,
                      text_value(irq_kind_names[source->kind]));
    } else {
        const char *name =
            track->about.kind == TRACK_THREAD_STATE ? states[label] : zones_text(&run->timeline.zones, label);
        table_add_row(labels, text_value(name), NULL_VALUE, NULL_VALUE, NULL_VALUE);
    }
}

struct value slice_value(const struct run *run, const struct drawn_track *track, uint32_t label, struct table *labels,
                         struct id_map *ids)
{
    enum track_kind kind = track->about.kind;
    if (track->gauge)
        return REAL_VALUE(track->gauge->readings.items[label].value);
    if (kind == TRACK_CPU_FREQUENCY || kind == TRACK_CPU_IDLE || kind == TRACK_FRAMES)
        return COUNT_VALUE(label);
    uint32_t row = id_map_intern(ids, label, kind, table_row_count(labels));
    if (row == table_row_count(labels))
        add_label(run, track, label, labels);
    return COUNT_VALUE(row);
}

static struct drawn_track draw_track(const struct track *track, struct document *document)
{
    struct drawn_track drawn = {kinds[track->kind].group, track->name, kinds[track->kind].kind, *track,
                                .section = kinds[track->kind].section};
    if (track->cpu >= 0)
        drawn.name = document_text(document, "CPU %d", track->cpu);
    else if (track->kind == TRACK_ASYNC_ZONES)
        drawn.name = "async";
    else if (track->tid >= 0)
        drawn.name = document_text(document, "%s %d", track->name ? track->name : "thread", track->tid);
    return drawn;
}

/* What a process or thread has been busy for, which gives its place. */
struct owner {
    const char *name, *title;
    uint64_t busy_ns;
};

/* g_int64_hash() may take only the low half. */
static unsigned hash_owner(const void *key)
{
    return (unsigned)id_map_hash(*(const uint64_t *)key, 0);
}

/* Finds or adds. A tid of 0 stands for the process. */
static struct owner *owner_of(GHashTable *owners, int32_t pid, int32_t tid)
{
    uint64_t key = id_pair((uint32_t)MAX(pid, 0), (uint32_t)tid);
    struct owner *owner = g_hash_table_lookup(owners, &key);
    if (!owner)
        g_hash_table_insert(owners, g_memdup2(&key, sizeof key), owner = g_new0(struct owner, 1));
    return owner;
}

static uint64_t busy_time(const struct track *track)
{
    uint64_t busy_ns = 0;
    VEC_EACH(slice, &track->slices)
        if (track->kind == TRACK_THREAD_STATE ? slice->label == THREAD_RUNNING
                                              : track->kind == TRACK_ZONES && !slice->depth)
            busy_ns += slice->end_ns - slice->start_ns;
    return busy_ns;
}

/* A process is a group. The busiest come first, and so do their busiest threads, each with its tracks together. */
static void group_threads(track_list *tracks, const struct run *run, struct document *document)
{
    g_autoptr(GHashTable) owners = g_hash_table_new_full(hash_owner, g_int64_equal, g_free, g_free);
    for (size_t i = 0; run->schedule && i < run->schedule->threads.count; i++)
        if (run->schedule->threads.items[i].process)
            owner_of(owners, run->schedule->threads.items[i].pid, 0)->name = run->schedule->threads.items[i].process;
    VEC_EACH(lane, &run->timeline.zones.lanes)
        if (lane->process)
            owner_of(owners, lane->pid, 0)->name = lane->process;
    VEC_EACH(track, tracks) {
        uint64_t busy_ns = track->section == SECTION_THREADS ? busy_time(&track->about) : 0;
        owner_of(owners, track->about.pid, 0)->busy_ns += busy_ns;
        owner_of(owners, track->about.pid, track->about.tid)->busy_ns += busy_ns;
    }
    VEC_EACH(track, tracks) {
        int32_t pid = track->about.pid;
        struct owner *process = owner_of(owners, pid, 0);
        if (track->section != SECTION_THREADS)
            continue;
        if (!process->title)
            process->title =
                pid > 0 ? document_text(document, "%s %d", process->name ? process->name : "Process", pid) : "Threads";
        track->group = process->title;
        track->group_weight = process->busy_ns;
        track->weight = owner_of(owners, pid, track->about.tid)->busy_ns;
    }
}

static struct drawn_track own_track(const char *group, const char *name, const char *kind, enum section section)
{
    return (struct drawn_track){
        group, name, kind, {TRACK_KIND_COUNT, -1, -1, -1, .name = NULL}, .owns_slices = true, .section = section};
}

static void add_gauges(track_list *tracks, const struct run *run, struct document *document)
{
    VEC_EACH(gauge, &run->timeline.gauges.list) {
        const char *name = gauge->source ? document_text(document, "%s (%s)", gauge->name, gauge->source) : gauge->name;
        struct drawn_track track = own_track("Gauges", name, "gauge", SECTION_GAUGES);
        track.gauge = gauge;
        track.weight = UINT32_MAX - tracks->count;
        for (uint32_t i = 0; i < gauge->readings.count; i++)
            vec_push(&track.about.slices,
                     (struct slice){gauge->readings.items[i].start_ns, gauge->readings.items[i].end_ns, i, 0});
        vec_sort(&track.about.slices, slice_compare_starts);
        if (track.about.slices.count)
            vec_push(tracks, track);
    }
}

static void add_processes(track_list *tracks, const struct run *run)
{
    struct drawn_track track = own_track("Processes", "alive", "processes", SECTION_PROCESSES);
    track.is_of_processes = true;
    VEC_EACH(life, &run->timeline.lives)
        vec_push(&track.about.slices,
                 (struct slice){life->start_ns, MAX(life->end_ns, life->start_ns), life->process, 0});
    slices_stack(track.about.slices.items, track.about.slices.count);
    vec_push(tracks, track);
}

static int compare_tracks(const void *left, const void *right)
{
    const struct drawn_track *a = left;
    const struct drawn_track *b = right;
    int orders[] = {COMPARE(a->section, b->section),
                    COMPARE(b->group_weight, a->group_weight),
                    COMPARE(MAX(a->about.pid, 0), MAX(b->about.pid, 0)),
                    COMPARE(b->weight, a->weight),
                    COMPARE(a->about.cpu, b->about.cpu),
                    COMPARE(a->about.tid, b->about.tid),
                    COMPARE(a->about.kind, b->about.kind)};
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

track_list track_list_of(const struct run *run, struct document *document)
{
    track_list tracks = {0};
    VEC_EACH(track, &run->timeline.tracks.list)
        if (track->slices.count)
            vec_push(&tracks, draw_track(track, document));
    group_threads(&tracks, run, document);
    add_gauges(&tracks, run, document);
    if (run->timeline.lives.count > 1)
        add_processes(&tracks, run);
    vec_sort(&tracks, compare_tracks);
    return tracks;
}

void track_list_clear(track_list *tracks)
{
    VEC_EACH(track, tracks)
        if (track->owns_slices)
            vec_clear(&track->about.slices);
    vec_clear(tracks);
}
