#include "cli/event_choice.h"

#include "base/file.h"
#include "capture/event_open.h"
#include "pmu/presets.h"

#include <errno.h>

/* In the order of their bits. */
const char *const branch_filter_names[] = {"u",        "k",        "hv",       "any",       "any_call",  "any_ret",
                                           "ind_call", "abort_tx", "in_tx",    "no_tx",     "cond",      "stack",
                                           "ind_jmp",  "call",     "no_flags", "no_cycles", "save_type", NULL};

bool take_branch_filter(void *field, const char *text, GError **error)
{
    const uint64_t modifiers = PERF_SAMPLE_BRANCH_PLM_ALL | PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
                               PERF_SAMPLE_BRANCH_TYPE_SAVE;
    uint64_t types = 0;
    g_auto(GStrv) words = g_strsplit(text ? text : "", ",", -1);
    for (char **word = words; *word; word++) {
        unsigned bit;
        if (!parse_choice(*word, branch_filter_names, &bit, error))
            return false;
        types |= UINT64_C(1) << bit;
    }
    *(uint64_t *)field = types & ~modifiers ? types : types | PERF_SAMPLE_BRANCH_ANY;
    return true;
}

/* The kernel's generic names parse everywhere, and only opening one tells whether this CPU has it. A denial is left for
 * the recording to explain. */
static bool opens(const struct event_spec *event)
{
    struct perf_event_attr attr = event->attr;
    attr.size = sizeof attr;
    attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
    attr.precise_ip = 0;
    AUTO_FD int fd = perf_event_open(&attr, 0, event->cpus ? (int)event->cpus->items[0] : -1);
    return fd >= 0 || event_errno_is_denial(errno);
}

bool expand_presets(struct record_plan *plan, bool is_quiet, GError **error)
{
    if (!plan->events)
        return true;
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) lacking = g_ptr_array_new_with_free_func(g_free);
    for (char **text = plan->events; *text; text++) {
        if (!is_preset(*text))
            g_ptr_array_add(events, g_strdup(*text));
        else if (!preset_expand(pmu_this_host(), *text, plan->period > 0, opens,
                                &(struct preset_choice){events, lacking}, error))
            return false;
    }
    for (unsigned i = 0; i < lacking->len && !is_quiet; i++)
        fprintf(stderr, "hotlens: this CPU has no event for %s, so they are left out\n", (char *)lacking->pdata[i]);
    g_strfreev(plan->events);
    g_ptr_array_add(events, NULL);
    plan->events = (char **)g_ptr_array_free(g_steal_pointer(&events), FALSE);
    return true;
}
