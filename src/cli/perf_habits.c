#include "cli/perf_habits.h"

#include <glib.h>

static const struct {
    const char *command, *next, *instead;
} habits[] = {
    {"top", NULL, "hotlens -p PID --duration 5s, or -a for the whole machine"},
    {"c2c", NULL, "hotlens mem -- CMD, which finds false sharing"},
    {"probe", NULL, "hotlens trace --function NAME -- CMD"},
    {"evlist", NULL, "hotlens report --table events"},
    {"buildid-list", NULL, "hotlens report --table modules --format csv"},
    {"archive", NULL, "the recording alone, which holds the names of its functions"},
    {"inject", NULL, "the recording as it is, since the names of generated code are read with it"},
    {"mem", "report", "hotlens report --mem-mode"},
    {"sched", "latency", "hotlens report --table wakeup_latency"},
    {"sched", "timehist", "hotlens report --open, which has a timeline"},
    {"sched", "map", "hotlens report --open, which has a timeline"},
    {"sched", "script", "hotlens script"},
};

char *perf_habit_advice(const char *command, const char *next)
{
    for (size_t i = 0; i < G_N_ELEMENTS(habits); i++)
        if (g_str_equal(command, habits[i].command) && (!habits[i].next || g_strcmp0(next, habits[i].next) == 0))
            return g_strdup_printf("in place of perf %s%s%s, use %s", command, habits[i].next ? " " : "",
                                   habits[i].next ? next : "", habits[i].instead);
    return NULL;
}

bool perf_habit_adds_record(const char *command, const char *next)
{
    return (g_str_equal(command, "sched") || g_str_equal(command, "mem")) && g_strcmp0(next, "record") == 0;
}
