#include "cli/perf_habits.h"

#include "pmu/data.h"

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
    {"lock", NULL, "hotlens --off-cpu -- CMD, which shows where threads wait"},
    {"stat", "report", "hotlens report"},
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
    return words_have("sched mem stat", command) && g_strcmp0(next, "record") == 0;
}

#define SAMPLING "record profile mem"

static const struct option_habit {
    const char *commands, *options;
    const char *advice;
    const char *value_pattern; /* NULL for an option that we lack */
} option_habits[] = {
    {SAMPLING, "--all-kernel", .advice = "give the event the modifier k, as in -e cpu-clock:k"},
    {SAMPLING, "-u --uid", .advice = "use -p \"$(pgrep -u USER)\""},
    {SAMPLING, "-G --cgroup", .advice = "use -p \"$(cat /sys/fs/cgroup/NAME/cgroup.procs)\""},
    {SAMPLING, "-W --weight --phys-data", .advice = "hotlens mem records the latency and address of each access"},
    {SAMPLING, "--switch-events", .advice = "use --off-cpu for where threads wait, or hotlens sched for every switch"},
    {SAMPLING, "--overwrite --switch-output --max-size --control",
     .advice = "limit the recording with -D and --duration, or choose a stretch later with report --time"},
    {SAMPLING, "-I --intr-regs --user-regs", .advice = "registers are used for the stack, and not kept; leave it out"},
    {SAMPLING, "-r --realtime", .advice = "start hotlens with chrt"},
    {SAMPLING, "--filter", .advice = "record all, and choose later with the filters of report, or with query"},
    {"mem", "-D --delay -i --no-inherit", .advice = "record all, and choose later with report --time or --thread"},
    {"stat", "-i --no-inherit", .advice = "hotlens -- CMD splits a command by process and thread"},
    {"stat", "--all-user --all-kernel", .advice = "give the events the modifier u or k, as in -e cycles:u"},
    {"stat", "--per-core --per-socket --per-die --per-node", .advice = "-A keeps the CPUs apart, and -C chooses some"},
    {"stat", "--metric-only", .advice = "use --table metrics"},
    {"stat", "--interval-count", .advice = "use --duration"},
    {"stat", "--append --log-fd", .advice = "with -x or -j the lines go to stderr, so redirect that: 2>>FILE"},
    {"stat", "--pre --post -S --sync", .advice = "loop in the shell with -o, and give the files to hotlens diff"},
    {"stat", "--no-scale", .advice = "counts are always scaled; the counters table says for how long each ran"},
    {"report", "-t", "it chooses threads here; for separated fields, use --format csv", "^[[:punct:][:space:]]$"},
    {"report", "-g", "use hotlens export --to folded", "^folded"},
    {"report", "--tui --gtk", .advice = "--open shows the report in a browser"},
    {"report", "--header-only --stats", .advice = "use --table events; with --format json, meta has the header"},
    {"report", "-D --dump-raw-trace", .advice = "hotlens script lists the samples"},
    {"report", "--symbol-filter", .advice = "use --function NAME"},
    {"report", "-b --branch-stack --branch-history", .advice = "use --table branches"},
    {"report", "-T --threads", .advice = "use --table threads"},
    {"report", "--group", .advice = "use --table by_event"},
    {"report", "--max-stack", .advice = "shorten the tree with --top or --percent-limit"},
    {"report", "-U --hide-unresolved", .advice = "choose the modules that have names, with --module"},
    {"report", "-w --column-widths", .advice = "--format csv has whole names"},
    {"report diff", "--percentage", .advice = "shares are always of what passes the filters; leave it out"},
    {"report annotate", "--stdio-color", .advice = "only a terminal gets colours, and NO_COLOR=1 turns them off"},
    {"annotate", "--tui --gtk", .advice = "--open shows the listing in a browser"},
    {"annotate", "--asm-raw", .advice = "objdump -d shows the bytes, at the same addresses"},
    {"script", "-S --symbols", .advice = "use report --function NAME, or query"},
    {"script", "-s --script -g --gen-script", .advice = "hotlens query takes SQL"},
    {"diff", "-c", "it chooses threads here; the table has both the difference and the ratio", "^(delta|ratio|wdiff)"},
    {"diff", "--compute --period -F --formula", .advice = "the table has both the difference and the ratio"},
    {"diff", "-S --symbols", .advice = "use --function NAME"},
    {"diff", "-s --sort", .advice = "rows are functions; --function NAME compares lines"},
    {"count", "--dump-before --dump-after --zero-before",
     .advice = "use --toggle-collect NAME, or hotlens control dump and zero"},
    {"count", "--dump-every-bb", "hotlens control dump writes the counts so far", "^(?!0$)"},
    {"count", "--separate-callers", "report --tree=caller splits a function's cost by caller", "^(?!0$)"},
    {"count", "--collect-systime", "hotlens --off-cpu -- CMD shows the time in system calls", "^(?!no$)"},
    {"count", "--cacheuse", "--cache-sim=yes counts the misses of each line", "^(?!no$)"},
    {"count", "--simulate-hwpref --simulate-wb --collect-bus", .advice = "the caches have only --I1, --D1 and --LL"},
    {"count", "--separate-recs --fn-skip --skip-plt", .advice = "each function has one row; leave it out"},
    {"count", "--combine-dumps", .advice = "hotlens report adds up the files of a folder"},
    {"count", "--log-file", .advice = "-q leaves stderr to the program; hotlens report -o FILE writes the report"},
};

const char *perf_habit_for_option(const char *command, const char *option, const char *value)
{
    for (const struct option_habit *habit = option_habits; habit < option_habits + G_N_ELEMENTS(option_habits); habit++)
        if (!value == !habit->value_pattern && words_have(habit->commands, command) &&
            words_have(habit->options, option) && (!value || g_regex_match_simple(habit->value_pattern, value, 0, 0)))
            return habit->advice;
    return NULL;
}
