#include "analysis/sched/rows.h"

#include "analysis/sched/core_classes.h"

ordered_rows sched_rank_threads(const struct view *view, struct table *table,
                                uint64_t (*weigh)(const struct sched_thread *thread))
{
    const struct schedule *schedule = view->run->schedule;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < schedule->threads.count; id++) {
        const struct sched_thread *thread = &schedule->threads.items[id];
        uint64_t weight = thread->is_chosen ? weigh(thread) : 0;
        if (weight)
            vec_push(&rows, (struct ordered_row){0, weight, (uint64_t)thread->tid, id});
    }
    ordered_rows_rank(&rows, view, table);
    return rows;
}

class_times *sched_class_times(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    const struct core_classes *classes = view_core_classes(view);
    class_times *times = g_new0(class_times, schedule->threads.count + 1);
    VEC_EACH(stay, &schedule->stays)
        times[stay->thread][classes->of_cpu[schedule->levels.items[stay->level].cpu]] += stay->run_ns;
    return times;
}

const char *sched_cause_name(const struct view *view, const struct sched_pair *pair)
{
    const struct schedule *schedule = view->run->schedule;
    if (pair->cause_kind == CAUSE_THREAD)
        return schedule->threads.items[pair->cause].name;
    if (pair->cause == NO_ID)
        return "[interrupt]";
    const struct irq_source *source = &schedule->irq_sources.items[pair->cause];
    return document_text(view->document, "[%s %s]", irq_kind_names[source->kind], source->name);
}
