#include "model/job.h"

#include "base/error.h"
#include "base/order.h"
#include "base/whole.h"
#include "model/run.h"

void job_clear(struct parallel_job *job)
{
    vec_clear(&job->ranks);
    vec_clear(&job->counts);
    vec_clear(&job->lane_ranks);
    id_map_clear(&job->positions);
    id_map_clear(&job->files);
}

static uint32_t add_rank(struct parallel_job *job, const struct job_rank *rank)
{
    uint32_t position = id_map_intern(&job->positions, rank->tag.rank, 0, job->ranks.count);
    if (position == job->ranks.count)
        vec_push(&job->ranks, *rank);
    return position;
}

static bool is_of_job(const struct parallel_job *job, const struct rank_tag *tag, GError **error)
{
    const struct rank_tag *first = job->ranks.count ? &job->ranks.items[0].tag : tag;
    return (strcmp(first->job, tag->job) == 0 && first->size == tag->size) ||
           fail(error, "its rank %u is of another job than the ranks before it; to compare two jobs, use hotlens diff",
                tag->rank);
}

static bool fail_twice(const struct rank_tag *tag, GError **error)
{
    return fail(error, "rank %u is given twice", tag->rank);
}

bool job_begin_file(struct run *run, const struct rank_tag *tag, uint64_t fingerprint, struct rank_reading *reading,
                    GError **error)
{
    struct parallel_job *job = &run->job;
    if (!is_of_job(job, tag, error))
        return false;
    size_t known_files = job->files.count;
    uint32_t position = add_rank(job, &(struct job_rank){.tag = *tag});
    const struct job_rank *rank = &job->ranks.items[position];
    if (rank->tag.capture != tag->capture || id_map_get(&job->positions, tag->rank, 1) != NO_ID ||
        id_map_intern(&job->files, fingerprint, tag->rank, known_files) < known_files)
        return fail_twice(tag, error);

    if (position != job->latest_rank)
        job->first_own_process = run->profile.processes.count;
    job->latest_rank = position;
    *reading = (struct rank_reading){position, run->profile.processes.count, run->duration_ns, run->counters};
    run->profile.keeps_threads_apart |= !run->profile.costs.count;
    run->counters = (struct counters){0};
    run->duration_ns = rank->duration_ns;
    run->timeline.overlay = rank->overlay;
    return true;
}

static uint64_t time_of(const struct counters *counters, const char *event)
{
    const struct counter *counter = counters_find(counters, SCOPE_COMMAND, event);
    return counter ? whole_part(counter->value) : 0;
}

/* Ranks run side by side, so the job lasts as long as its slowest, and needs room for its largest. */
static bool is_level(const char *event)
{
    return strcmp(event, COUNTER_WALL_TIME) == 0 || strcmp(event, COUNTER_PEAK_MEMORY) == 0;
}

static void add_counts(struct counters *sum, const struct counters *own)
{
    counters_start_round(sum);
    VEC_EACH(counter, &own->totals) {
        const struct counter_series *series = &own->series.items[counter->series];
        struct count count = {counter->scope, counter->event,  series->unit,    series->group,      counter->state,
                              counter->value, counter->missed, counter->spread, counter->running_ns};
        const struct counter *level = is_level(count.event) ? counters_find(sum, count.scope, count.event) : NULL;
        if (level)
            count.value = MAX(count.value - level->value, 0);
        counters_record(sum, &count);
    }
    /* The intervals of different ranks do not line up. */
    if (own->totals.count)
        sum->intervals.count = sum->readings.count = 0;
}

static void keep_rank_counts(struct run *run, uint32_t position, const struct counters *own)
{
    VEC_EACH(counter, &own->totals) {
        const struct counter *sum = counters_find(&run->counters, SCOPE_COMMAND, counter->event);
        if (sum && counter == counters_find(own, SCOPE_COMMAND, counter->event))
            vec_push(&run->job.counts, (struct rank_count){position, sum->series, counter->value});
    }
}

static void end_counters(struct run *run, struct rank_reading *reading)
{
    struct counters own = run->counters;
    struct job_rank *rank = &run->job.ranks.items[reading->position];
    rank->user_ns = MAX(rank->user_ns, time_of(&own, COUNTER_USER_TIME));
    rank->system_ns = MAX(rank->system_ns, time_of(&own, COUNTER_SYSTEM_TIME));
    if (reading->others.totals.count) {
        run->counters = reading->others;
        add_counts(&run->counters, &own);
        reading->others = own;
    }
    keep_rank_counts(run, reading->position, &own);
    counters_clear(&reading->others);
}

void job_end_file(struct run *run, struct rank_reading *reading)
{
    struct parallel_job *job = &run->job;
    struct job_rank *rank = &job->ranks.items[reading->position];
    rank->duration_ns = run->duration_ns ? run->duration_ns : time_of(&run->counters, COUNTER_WALL_TIME);
    rank->overlay = run->timeline.overlay;
    run->duration_ns = MAX(run->duration_ns, reading->longest_ns);
    end_counters(run, reading);

    struct profile *profile = &run->profile;
    for (size_t i = reading->first_process; i < profile->processes.count; i++) {
        profile->processes.items[i].has_rank = true;
        profile->processes.items[i].rank = rank->tag.rank;
        profile->processes.items[i].host = string_pool_intern(&profile->strings, rank->tag.host);
    }
    while (job->lane_ranks.count < run->timeline.zones.lanes.count)
        vec_push(&job->lane_ranks, reading->position);
}

bool job_add_merged_rank(struct run *run, const struct job_rank *rank, GError **error)
{
    struct parallel_job *job = &run->job;
    if (!is_of_job(job, &rank->tag, error))
        return false;
    if (job_position(job, rank->tag.rank) != NO_ID)
        return fail_twice(&rank->tag, error);
    id_map_intern(&job->positions, rank->tag.rank, 1, add_rank(job, rank));
    run->duration_ns = MAX(run->duration_ns, rank->duration_ns);
    if (!rank->user_ns && !rank->system_ns)
        return true;
    const struct count times[] = {{.event = COUNTER_WALL_TIME, .value = (double)rank->duration_ns},
                                  {.event = COUNTER_USER_TIME, .value = (double)rank->user_ns},
                                  {.event = COUNTER_SYSTEM_TIME, .value = (double)rank->system_ns}};
    struct counters own = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        counters_record(&own, &(struct count){SCOPE_COMMAND, times[i].event, "ns", .state = COUNT_MEASURED,
                                              .value = times[i].value});
    add_counts(&run->counters, &own);
    counters_clear(&own);
    return true;
}

bool job_adopt_processes(struct run *run, size_t first)
{
    bool has_any = false;
    for (size_t i = first; i < run->profile.processes.count; i++) {
        const struct profile_process *process = &run->profile.processes.items[i];
        struct job_rank rank = {.tag = {.rank = process->rank, .job = UNKNOWN_JOB}};
        g_strlcpy(rank.tag.host, process->host ? process->host : "", sizeof rank.tag.host);
        if (process->has_rank)
            add_rank(&run->job, &rank);
        has_any |= process->has_rank;
    }
    return has_any;
}

/* Such as "2, 5-7"; NULL if none is known to be missing. */
static char *missing_ranks(const struct parallel_job *job, size_t *count)
{
    enum {
        LONGEST_LIST = 60
    };
    VEC(uint32_t) present = {0};
    VEC_EACH(rank, &job->ranks)
        vec_push(&present, rank->tag.rank);
    if (job->ranks.count && job->ranks.items[0].tag.size)
        vec_push(&present, job->ranks.items[0].tag.size);
    vec_sort(&present, compare_u32);
    GString *list = g_string_new(NULL);
    uint32_t next = 0;
    *count = 0;
    VEC_EACH(rank, &present) {
        if (*rank > next && list->len < LONGEST_LIST) {
            g_string_append_printf(list, "%s%u", list->len ? ", " : "", next);
            if (*rank - 1 > next)
                g_string_append_printf(list, "-%u", *rank - 1);
        } else if (*rank > next && !g_str_has_suffix(list->str, "...")) {
            g_string_append(list, ", ...");
        }
        *count += *rank > next ? *rank - next : 0;
        next = *rank + 1;
    }
    vec_clear(&present);
    return g_string_free(list, !*count);
}

static void note_failures(struct run *run)
{
    const struct job_rank *first = NULL;
    size_t count = 0;
    VEC_EACH(rank, &run->job.ranks)
        if (rank->exit_status && !count++)
            first = rank;
    if (!first)
        return;
    g_autofree char *message = g_strdup_printf("%zu of the ranks failed", count);
    g_autofree char *cause = g_strdup_printf("rank %u ended with status %d", first->tag.rank, first->exit_status);
    run_add_caveat(run, (struct caveat){"failed_ranks", message, cause, NULL});
}

void job_note_gaps(struct run *run)
{
    const struct parallel_job *job = &run->job;
    if (job->ranks.count < 2 && !job->is_from_folder) /* one rank's file is plainly not the job */
        return;
    note_failures(run);
    size_t count;
    g_autofree char *missing = missing_ranks(job, &count);
    if (!missing)
        return;
    g_autofree char *message =
        g_strdup_printf("%zu of the job's ranks %s missing: %s", count, count == 1 ? "is" : "are", missing);
    run_add_caveat(run, (struct caveat){CAVEAT_MISSING_RANKS, message, "sums and means are over the others",
                                        "if the hosts do not share the folder, gather their files into one"});
}
