#include "analysis/sched/core_classes.h"

const char *const core_class_names[CORE_CLASS_COUNT + 1] = {"big", "middle", "little", NULL};

/* Like cores can differ by a few percent, as the favoured ones of x86 do. */
static const double ALIKE = 0.9;

static void measure_cpus(const struct schedule *schedule, enum class_source source, uint32_t *strengths)
{
    for (size_t i = 0; i < schedule->cpus.count; i++) {
        const struct sched_cpu *cpu = &schedule->cpus.items[i];
        strengths[i] = source == CLASSES_BY_CAPACITY        ? cpu->capacity
                       : source == CLASSES_BY_TOP_FREQUENCY ? cpu->top_khz
                                                            : cpu->highest_cap_khz;
    }
    if (source == CLASSES_BY_SEEN_FREQUENCY)
        VEC_EACH(level, &schedule->levels)
            strengths[level->cpu] = MAX(strengths[level->cpu], level->khz);
}

/* Returns whether the measure is there at all. */
static bool detect(const struct schedule *schedule, enum class_source source, struct core_classes *classes)
{
    g_autofree uint32_t *strengths = g_new(uint32_t, schedule->cpus.count);
    measure_cpus(schedule, source, strengths);
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (size_t i = 0; i < schedule->cpus.count; i++) {
        least = strengths[i] ? MIN(least, strengths[i]) : least;
        most = MAX(most, strengths[i]);
    }
    if (least >= ALIKE * most)
        return most;
    classes->source = source;
    for (size_t i = 0; i < schedule->cpus.count; i++)
        if (strengths[i])
            classes->of_cpu[i] = strengths[i] >= ALIKE * most    ? CORE_BIG
                                 : ALIKE * strengths[i] <= least ? CORE_LITTLE
                                                                 : CORE_MIDDLE;
    return true;
}

const struct core_classes *view_core_classes(struct view *view)
{
    if (view->core_classes)
        return view->core_classes;
    const struct schedule *schedule = view->run->schedule;
    struct core_classes *classes = view->core_classes =
        g_malloc0(sizeof *classes + schedule->cpus.count * sizeof classes->of_cpu[0]);
    for (uint32_t cpu = 0; cpu < schedule->cpus.count; cpu++) {
        classes->of_cpu[cpu] = CORE_CLASS_COUNT;
        for (enum core_class class = 0; class < CORE_CLASS_COUNT; class ++) {
            if (view->options->cores[class].count)
                classes->source = CLASSES_GIVEN;
            if (number_list_has(&view->options->cores[class], cpu))
                classes->of_cpu[cpu] = class;
        }
    }
    for (enum class_source source = CLASSES_BY_CAPACITY; !classes->source && source <= CLASSES_BY_SEEN_FREQUENCY;
         source++)
        if (detect(schedule, source, classes))
            break;
    return classes;
}
