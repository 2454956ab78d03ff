#include "formats/script/fields.h"

#include "base/error.h"

#include <linux/perf_event.h>

static const char *const field_names[] = {"comm",  "pid",      "tid",    "cpu",     "time",      "period",  "event",
                                          "trace", "ip",       "sym",    "symoff",  "dso",       "srcline", "dsoff",
                                          "addr",  "data_src", "weight", "ins_lat", "phys_addr", "access",  NULL};

/* perf's other fields. Taking one away is no error. */
static const char *const absent_names[] = {"iregs",          "uregs",          "brstack",       "brstacksym",
                                           "brstackinsn",    "brstackinsnlen", "brstackdisasm", "brstackoff",
                                           "brcntr",         "bpf-output",     "callindent",    "insn",
                                           "insnlen",        "disasm",         "synth",         "metric",
                                           "misc",           "srccode",        "ipc",           "tod",
                                           "data_page_size", "code_page_size", "machine_pid",   "vcpu",
                                           "cgroup",         "retire_lat",     "flags",         NULL};

/* In the order of the kernel's PERF_TYPE_ numbers. */
static const char *const type_names[] = {"hw", "sw", "trace", "hw-cache", "raw", "break", NULL};

enum {
    DEFAULT_FIELDS = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_PERIOD | FIELD_EVENT | FIELD_TRACE |
                     FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO,
};

/* That of the closing NULL if it is not there. */
static unsigned index_of(const char *const *names, const char *name)
{
    unsigned index = 0;
    while (names[index] && strcmp(names[index], name) != 0)
        index++;
    return index;
}

static bool parse_list(const char *list, unsigned *added, unsigned *removed, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    bool replaces = !*words;
    for (char **word = words; *word; word++)
        replaces |= **word != '+' && **word != '-';
    if (replaces) {
        *added = 0;
        *removed = ~0U;
    }
    for (char **word = words; *word; word++) {
        const char *name = *word + (**word == '+' || **word == '-');
        unsigned index = index_of(field_names, name);
        bool is_perfs = g_strv_contains(absent_names, name);
        if (!field_names[index] && !(is_perfs && **word == '-')) {
            g_autofree char *known = g_strjoinv(", ", (char **)field_names);
            return fail_as(error, ERROR_USAGE, "%s field '%s'; the fields are %s",
                           is_perfs ? "only perf prints the" : "unknown", name, known);
        }
        *removed |= 1U << index;
        *added = **word == '-' ? *added & ~(1U << index) : *added | 1U << index;
    }
    return true;
}

bool field_choice_parse(struct field_choice *choice, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    if (!parts[0])
        return fail_as(error, ERROR_USAGE, "the list of fields is empty");
    if (parts[1]) {
        unsigned type = index_of(type_names, parts[0]);
        if (!type_names[type])
            return fail_as(error, ERROR_USAGE,
                           "unknown type of event '%s'; the types are hw, sw, trace, hw-cache, raw and break",
                           parts[0]);
        return parse_list(parts[1], &choice->added[type], &choice->removed[type], error);
    }
    for (unsigned type = 0; type < FIELD_EVENT_TYPES; type++)
        if (!parse_list(text, &choice->added[type], &choice->removed[type], error))
            return false;
    return true;
}

unsigned field_choice_for(const struct field_choice *choice, const struct profile_event *event, bool shows_stack)
{
    unsigned type = MIN(event->perf_type, FIELD_EVENT_TYPES - 1);
    unsigned fields = DEFAULT_FIELDS | (event->tells_operation ? FIELD_ACCESS : 0U);
    if (type == PERF_TYPE_TRACEPOINT)
        fields &= ~(FIELD_PERIOD | (shows_stack ? 0U : FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO));
    fields = (fields & ~choice->removed[type]) | choice->added[type];
    if (!event->has_accesses)
        fields &= ~(unsigned)ACCESS_FIELDS;
    if (fields & FIELD_DSOFF)
        fields |= FIELD_DSO;
    return fields & ~((event->has_cpu ? 0U : FIELD_CPU) | (event->has_time ? 0U : FIELD_TIME));
}
