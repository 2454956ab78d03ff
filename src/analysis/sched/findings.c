/* What is wrong with a schedule. Each rule names its worst case only; docs/scheduling.md has the thresholds. */
#include "analysis/sched/core_classes.h"
#include "analysis/sched/rows.h"
#include "analysis/sched/tables.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/whole.h"

/* Shorter troubles are within the noise of any machine. */
static const uint64_t LEAST_JUDGED_NS = 20 * NS_PER_MS;

static double part_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static const char *thread_text(struct view *view, const struct sched_thread *thread)
{
    return document_text(view->document, "%s (%d)", thread->name ? thread->name : "Thread", thread->tid);
}

/* The most idle CPU's share of idle time, among those of other classes than `except`. */
static double most_idle(struct view *view, enum core_class except)
{
    const struct schedule *schedule = view->run->schedule;
    const struct core_classes *classes = view_core_classes(view);
    uint64_t idle_ns = 0;
    for (size_t cpu = 0; cpu < schedule->cpus.count; cpu++)
        if (except == CORE_CLASS_COUNT || classes->of_cpu[cpu] < except)
            idle_ns = MAX(idle_ns, schedule->cpus.items[cpu].idle_ns);
    return part_of(idle_ns, schedule->length_ns);
}

static void check_little_cores(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    enum class_source source = view_core_classes(view)->source;
    double spare = most_idle(view, CORE_LITTLE);
    if (!source || spare < 0.5)
        return;
    g_autofree class_times *times = sched_class_times(view);
    const struct sched_thread *worst = NULL;
    uint64_t worst_ns = MAX(schedule->length_ns / 2, LEAST_JUDGED_NS);
    for (size_t id = 0; id < schedule->threads.count; id++) {
        const struct sched_thread *thread = &schedule->threads.items[id];
        uint64_t little_ns = times[id][CORE_LITTLE];
        if (little_ns >= worst_ns && part_of(little_ns, thread->state_ns[THREAD_RUNNING]) >= 0.8 &&
            sched_minds_thread(view, thread)) {
            worst = thread;
            worst_ns = little_ns;
        }
    }
    struct document *document = view->document;
    if (worst)
        document_add_finding(
            document, "stuck_on_little_cores", source == CLASSES_BY_SEEN_FREQUENCY ? SEVERITY_INFO : SEVERITY_WARNING,
            document_text(document, "%s is busy, but stays on little cores", thread_text(view, worst)),
            document_text(document, "it ran there for %s, %s of its time, while a larger core was %s idle",
                          text_duration(worst_ns).text,
                          text_percent(part_of(worst_ns, worst->state_ns[THREAD_RUNNING])).text,
                          text_percent(spare).text),
            "check its affinity, its cpuset and its uclamp.max");
}

static const char *main_preempter(struct view *view, const struct sched_thread *thread)
{
    const struct schedule *schedule = view->run->schedule;
    const struct sched_pair *worst = NULL;
    VEC_EACH(pair, &schedule->preemptions)
        if (&schedule->threads.items[pair->thread] == thread && (!worst || pair->wait_ns > worst->wait_ns))
            worst = pair;
    if (!worst || worst->wait_ns < thread->state_ns[THREAD_RUNNABLE] / 4)
        return "";
    return document_text(view->document, "; %s of that after %s preempted it", text_duration(worst->wait_ns).text,
                         thread_text(view, &schedule->threads.items[worst->cause]));
}

static void check_run_queues(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    const struct sched_thread *worst = NULL;
    uint64_t worst_ns = MAX(schedule->length_ns / 20, LEAST_JUDGED_NS);
    VEC_EACH(thread, &schedule->threads) {
        uint64_t runnable_ns = thread->state_ns[THREAD_RUNNABLE];
        uint64_t run_ns = thread->state_ns[THREAD_RUNNING];
        /* One that hardly runs is background work, which is meant to wait. */
        if (runnable_ns >= worst_ns && runnable_ns >= run_ns / 4 && run_ns >= schedule->length_ns / 50 &&
            sched_minds_thread(view, thread)) {
            worst = thread;
            worst_ns = runnable_ns;
        }
    }
    /* Waits are not any one CPU's, so they cannot be set against the running on some. */
    if (!worst || schedule->chooses_cpus)
        return;
    struct document *document = view->document;
    uint64_t run_ns = worst->state_ns[THREAD_RUNNING];
    document_add_finding(document, "run_queue_delay", SEVERITY_WARNING,
                         document_text(document, "%s waited for a CPU for %s of the time that it wanted one",
                                       thread_text(view, worst),
                                       text_percent(part_of(worst_ns, worst_ns + run_ns)).text),
                         document_text(document, "it ran for %s and was runnable for %s%s", text_duration(run_ns).text,
                                       text_duration(worst_ns).text, main_preempter(view, worst)),
                         most_idle(view, CORE_CLASS_COUNT) > 0.5
                             ? "another CPU was mostly idle: check its affinity and cpuset, or look at a shorter --time"
                             : "run fewer busy threads than there are CPUs, or raise its priority");
}

static void check_interrupts(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    const struct sched_irq *worst = NULL;
    VEC_EACH(irq, &schedule->irqs) {
        bool is_storm = irq->handlers.total_ns >= schedule->length_ns / 10 ||
                        part_of(irq->handlers.count, schedule->length_ns) * NS_PER_SECOND >= 50000;
        if (is_storm && (!worst || irq->handlers.total_ns > worst->handlers.total_ns))
            worst = irq;
    }
    if (!worst || schedule->length_ns < LEAST_JUDGED_NS)
        return;
    struct document *document = view->document;
    const struct irq_source *source = &schedule->irq_sources.items[worst->source];
    double rate = part_of(worst->handlers.count, schedule->length_ns) * NS_PER_SECOND;
    document_add_finding(
        document, "interrupt_storm", SEVERITY_WARNING,
        document_text(document, "The %s %s takes %s of CPU %u", irq_kind_names[source->kind], source->name,
                      text_percent(part_of(worst->handlers.total_ns, schedule->length_ns)).text, worst->cpu),
        document_text(document, "it came %s times a second, for %s each", text_with_commas(whole_part(rate)).text,
                      text_duration(mean_length(&worst->handlers).number).text),
        source->kind == IRQ_IPI ? "keep threads that wake each other on one CPU, or hand over work in larger batches"
                                : "coalesce the device's interrupts, or move them off the busy threads' CPUs");
}

struct slowness {
    uint64_t capped_ns, slow_ns;
    uint32_t khz; /* the highest at which it was capped, or else slow */
};

static uint32_t top_khz_of(const struct sched_cpu *cpu)
{
    return MAX(cpu->top_khz, cpu->highest_cap_khz);
}

static struct slowness *measure_slowness(const struct schedule *schedule)
{
    struct slowness *slowness = g_new0(struct slowness, schedule->cpus.count + 1);
    g_autofree uint32_t *seen_khz = g_new0(uint32_t, schedule->cpus.count + 1);
    VEC_EACH(level, &schedule->levels)
        seen_khz[level->cpu] = MAX(seen_khz[level->cpu], level->khz);
    VEC_EACH(level, &schedule->levels) {
        uint32_t top_khz = MAX(top_khz_of(&schedule->cpus.items[level->cpu]), seen_khz[level->cpu]);
        if (level->busy_at_cap_ns && level->khz < 0.9 * top_khz) {
            slowness[level->cpu].capped_ns += level->busy_at_cap_ns;
            slowness[level->cpu].khz = MAX(slowness[level->cpu].khz, level->khz);
        }
    }
    VEC_EACH(stay, &schedule->stays) {
        const struct sched_level *level = &schedule->levels.items[stay->level];
        struct slowness *cpu = &slowness[level->cpu];
        uint32_t top_khz = MAX(top_khz_of(&schedule->cpus.items[level->cpu]), seen_khz[level->cpu]);
        if (!cpu->capped_ns && level->khz && level->khz < 0.7 * top_khz) {
            cpu->slow_ns += stay->run_ns;
            cpu->khz = MAX(cpu->khz, level->khz);
        }
    }
    return slowness;
}

/* A governor raises the frequency of a CPU that is always busy, unless something holds it down. */
static void check_frequency_caps(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    g_autofree struct slowness *slowness = measure_slowness(schedule);
    uint32_t worst = NO_ID;
    uint64_t worst_ns = LEAST_JUDGED_NS;
    for (uint32_t cpu = 0; cpu < schedule->cpus.count; cpu++) {
        uint64_t held_ns = slowness[cpu].capped_ns + slowness[cpu].slow_ns;
        if (held_ns >= worst_ns && part_of(held_ns, schedule->length_ns) >= (slowness[cpu].capped_ns ? 0.1 : 0.8)) {
            worst = cpu;
            worst_ns = held_ns;
        }
    }
    if (worst == NO_ID)
        return;
    struct document *document = view->document;
    document_add_finding(
        document, "frequency_cap", SEVERITY_WARNING,
        document_text(document, "CPU %u is busy, but held at %s MHz or less", worst,
                      text_with_commas(slowness[worst].khz / 1000).text),
        document_text(document, "it ran threads %s for %s of the trace",
                      slowness[worst].capped_ns ? "at a lowered limit" : "below 70% of its top frequency",
                      text_percent(part_of(worst_ns, schedule->length_ns)).text),
        "check for thermal throttling, a power-saving mode, and scaling_max_freq");
}

void sched_examine(struct view *view)
{
    if (!view->run->schedule)
        return;
    check_little_cores(view);
    check_run_queues(view);
    check_interrupts(view);
    check_frequency_caps(view);
}
