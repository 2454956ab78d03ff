#include "analysis/sched/core_classes.h"
#include "cli/presentation.h"

static bool take_class(number_list cores[CORE_CLASS_COUNT], const char *text, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    unsigned class;
    if (g_strv_length(sides) != 2)
        return fail_as(error, ERROR_USAGE, "'%s' is not like big=6-7,middle=4-5,little=0-3", text);
    return parse_choice(g_strstrip(sides[0]), core_class_names, &class, error) &&
           parse_cpu_list(sides[1], &cores[class], error);
}

/* "big=6-7,middle=4-5,little=0-3", where a list may hold commas too. */
static bool take_cores(void *field, const char *text, GError **error)
{
    number_list *cores = field;
    g_auto(GStrv) parts = g_regex_split_simple(",(?=\\s*[A-Za-z])", text, 0, 0);
    for (char **part = parts; *part; part++)
        if (!take_class(cores, *part, error))
            return false;
    for (unsigned class = 1; class < CORE_CLASS_COUNT; class ++)
        VEC_EACH(cpu, &cores[class])
            for (unsigned other = 0; other < class; other++)
                if (number_list_has(&cores[other], *cpu))
                    return fail_as(error, ERROR_USAGE, "CPU %u is both %s and %s", *cpu, core_class_names[other],
                                   core_class_names[class]);
    return true;
}

#define FIELD(name) offsetof(struct report_options, name)

const struct option_spec schedule_options[] = {
    OPTION_HEADING("Schedules"),
    {"cores", 0, "CLASS=LIST,...", take_cores, FIELD(cores),
     .help = "the classes of core, such as big=6-7,middle=4-5,little=0-3"},
    {"khz", 0, "N", take_count, FIELD(khz), .help = "only this frequency, with the threads that ran at it"},
    {0},
};
