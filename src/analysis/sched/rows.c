#include "analysis/sched/rows.h"

#include "analysis/sched/core_classes.h"

static int compare_rows(const void *left, const void *right)
{
    const struct sched_row *a = left;
    const struct sched_row *b = right;
    return a->group != b->group     ? COMPARE(a->group, b->group)
           : a->weight != b->weight ? COMPARE(b->weight, a->weight)
           : a->tie != b->tie       ? COMPARE(a->tie, b->tie)
                                    : COMPARE(a->id, b->id);
}

void sched_rows_rank(sched_rows *rows, const struct view *view, struct table *table)
{
    vec_sort(rows, compare_rows);
    size_t kept = 0;
    size_t in_group = 0;
    uint64_t group = 0;
    VEC_EACH(row, rows) {
        in_group = row->group == group ? in_group + 1 : 1;
        group = row->group;
        if (!view->top || in_group <= view->top)
            rows->items[kept++] = *row;
    }
    table->omitted_rows += rows->count - kept;
    rows->count = kept;
}

sched_rows sched_rank_threads(const struct view *view, struct table *table,
                              uint64_t (*weigh)(const struct sched_thread *thread))
{
    const struct schedule *schedule = view->run->schedule;
    sched_rows rows = {0};
    for (uint32_t id = 0; id < schedule->threads.count; id++) {
        const struct sched_thread *thread = &schedule->threads.items[id];
        uint64_t weight = thread->is_chosen ? weigh(thread) : 0;
        if (weight)
            vec_push(&rows, (struct sched_row){0, weight, (uint64_t)thread->tid, id});
    }
    sched_rows_rank(&rows, view, table);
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
