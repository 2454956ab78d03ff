#include "analysis/deep/inquiry.h"

#include "analysis/deep/loop_shape.h"
#include "analysis/diagnosis.h"
#include "analysis/own_code.h"
#include "base/text.h"
#include "model/exact_counts.h"

enum {
    LEAST_SAMPLES = 15
};

static const double HOT_SHARE = 0.05;

static struct view *open_view(struct run *run, const struct report_options *options)
{
    struct view *view = g_new(struct view, 1);
    *view = (struct view){.document = document_new(), .run = run, .profile = &run->profile, .options = options};
    if (!profile_is_exact(view->profile)) {
        named_stacks_build(&view->stacks, view->profile);
        if (run_has_profile(run))
            view_select_event(view, view->profile->events.items->cost.samples ? view_main_event(view) : 0);
    }
    diagnosis_examine(view);
    return view;
}

static void close_view(struct view *view)
{
    if (!view)
        return;
    view_clear(view);
    document_free(view->document);
    g_free(view);
}

/* Those who run the system's programs cannot change their loops. */
static bool can_be_changed(const struct module *module)
{
    const char *path = module->identity.path;
    return module_is_file(module) && module_is_own(module) && path &&
           !g_regex_match_simple("^(/usr)?/(s?bin|lib[^/]*)/", path, 0, 0);
}

static bool is_hot(const struct view *view, struct cost cost)
{
    return cost.samples >= LEAST_SAMPLES && cpu_share_of(view, cost.total) >= HOT_SHARE;
}

static bool decode_and_keep(struct inquiry *inquiry, struct routine *routine)
{
    investigation_find_code(inquiry->investigation, routine->module, routine->start, &routine->code);
    if (!routine_decode(inquiry->first, routine))
        return false;
    investigation_keep_code(inquiry->investigation, routine->module, routine->start, &routine->code);
    return true;
}

static void add_stretches(struct inquiry *inquiry, struct routine *routine)
{
    const struct view *view = inquiry->first;
    if (!decode_and_keep(inquiry, routine))
        return;
    region_list regions = regions_of(view, routine);
    VEC_EACH(region, &regions) {
        struct stretch stretch = {.region = *region};
        EACH_INSTRUCTION_OF(i, &stretch)
            cost_add(&stretch.cost, routine_costs(view, routine, i)[view->event_id]);
        if (is_hot(view, stretch.cost))
            vec_push(&inquiry->stretches, stretch);
    }
    vec_clear(&regions);
}

void inquiry_open(struct inquiry *inquiry, struct run *run, const struct report_options *options,
                  struct document *document)
{
    *inquiry = (struct inquiry){document, run->investigation, open_view(run, options), .cpu_part = 1};
    inquiry->times = summary_command_times(inquiry->first);
    for (size_t kind = 0; kind < PASS_COUNT; kind++)
        if (run->investigation->passes[kind].run)
            inquiry->passes[kind] = open_view(run->investigation->passes[kind].run, options);
    inquiry->routines = routines_gather(inquiry->first, NULL);
    for (unsigned i = 0; i < inquiry->routines->len; i++) {
        struct routine *routine = inquiry->routines->pdata[i];
        if (!is_hot(inquiry->first, routine->totals[inquiry->first->event_id]))
            continue;
        if (strstr(profile_function_name(&run->profile, routine->function), "pthread_spin_lock"))
            inquiry->waits_in_spin_lock |=
                !decode_and_keep(inquiry, routine) || waits_for_lock(inquiry->first, routine);
        else if (can_be_changed(routine->module))
            add_stretches(inquiry, routine);
    }
}

void inquiry_close(struct inquiry *inquiry)
{
    g_ptr_array_unref(inquiry->routines);
    close_view(inquiry->first);
    for (size_t kind = 0; kind < PASS_COUNT; kind++)
        close_view(inquiry->passes[kind]);
    vec_clear(&inquiry->stretches);
    vec_clear(&inquiry->leads);
}

double inquiry_count(const struct run *run, const char *event)
{
    VEC_EACH(counter, &run->counters.totals)
        if (counter->state == COUNT_MEASURED && strcspn(counter->event, ":") == strlen(event) &&
            g_str_has_prefix(counter->event, event))
            return counter->value;
    return 0;
}

double cpu_share_of(const struct view *view, uint64_t total)
{
    double share = share_value(total, view->event->cost.total).real;
    struct command_times times = summary_command_times(view);
    return view->event->excludes_kernel && times.user_ns ? share * (double)times.user_ns / (double)times.cpu_ns : share;
}

struct place place_of(struct profile *profile, const struct frame *frame)
{
    bool has_line = frame->file != NO_ID && frame->line;
    return (struct place){profile_function_name(profile, frame->function),
                          has_line ? string_pool_text(&profile->strings, frame->file) : NULL, frame->line};
}

const char *inquiry_short_name(const struct inquiry *inquiry, const char *function)
{
    g_autofree char *name = text_shorten_name(function, 40);
    return document_text(inquiry->document, "%s", name);
}
