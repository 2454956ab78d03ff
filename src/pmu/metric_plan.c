#include "pmu/metric_plan.h"

#include "base/error.h"
#include "pmu/event.h"

/* What a formula has used: an event, by the name under which it is counted, or another metric. */
struct need {
    const char *event;
    const struct model_metric *metric;
};

struct planner {
    const struct metric_request *request;
    struct metric_plan *plan;
    GHashTable *spellings; /* by key; "" for an event that cannot be counted */
    GHashTable *planned;   /* metrics */
    VEC(struct need) trail;
    size_t group_size;
};

static bool has_mark(const struct cpu_model *model, const char *event, const char *mark)
{
    const struct model_event *known = cpu_model_event(model, event);
    return known && words_have(known->encoding, mark);
}

static const char *spelling_of(struct planner *planner, const char *name)
{
    const struct metric_request *request = planner->request;
    g_autofree char *key = metric_event_key(request->model, name);
    char *spelling = g_hash_table_lookup(planner->spellings, key);
    if (spelling)
        return spelling;
    struct perf_event_attr attr = {0};
    const struct model_event *known = cpu_model_event(request->model, name);
    bool is_generic = event_parse_name(name, &attr);
    /* Software events need no group, and are counted anyway. */
    spelling = is_generic ? attr.type == PERF_TYPE_SOFTWARE ? g_strdup("") : event_name(&attr)
                          : g_strdup(known ? known->name : "");
    if (*spelling && request->can_count && !request->can_count(spelling, request->context))
        *spelling = '\0';
    g_hash_table_insert(planner->spellings, g_steal_pointer(&key), spelling);
    return spelling;
}

static bool need_event(const char *name, double *value, void *context)
{
    struct planner *planner = context;
    const char *spelling = spelling_of(planner, name);
    vec_push(&planner->trail, (struct need){.event = spelling});
    *value = 1;
    return *spelling;
}

static bool need_metric(const struct model_metric *metric, double *value, void *context);

static bool trace(struct planner *planner, const char *formula, double *value)
{
    struct metric_source source = {planner->request->model, planner->request->facts, need_event, need_metric, planner,
                                   &planner->trail.count};
    return metric_evaluate(&source, formula, value);
}

static bool need_metric(const struct model_metric *metric, double *value, void *context)
{
    struct planner *planner = context;
    size_t mark = planner->trail.count;
    bool is_possible = trace(planner, metric->formula, value);
    planner->trail.count = mark;
    vec_push(&planner->trail, (struct need){.metric = metric});
    return is_possible;
}

static bool group_has(const struct planned_group *group, const char *event)
{
    VEC_EACH(member, &group->events)
        if (strcmp(*member, event) == 0)
            return true;
    return false;
}

static void group_add(const struct cpu_model *model, struct planned_group *group, const char *event)
{
    if (group_has(group, event))
        return;
    vec_push(&group->events, g_strdup(event));
    char **events = group->events.items;
    if (has_mark(model, event, "leader")) {
        char *leader = events[group->events.count - 1];
        memmove(events + 1, events, (group->events.count - 1) * sizeof *events);
        events[0] = leader;
    }
}

/* Into the group that lacks the fewest of them and has room. */
static void place(struct planner *planner, const struct planned_group *wanted)
{
    const struct cpu_model *model = planner->request->model;
    struct planned_group *best = NULL;
    size_t fewest = SIZE_MAX;
    VEC_EACH(group, &planner->plan->groups) {
        size_t lacking = 0;
        size_t size = 0;
        VEC_EACH(member, &group->events)
            size += !has_mark(model, *member, "fixed");
        size_t size_before = size;
        VEC_EACH(event, &wanted->events) {
            lacking += !group_has(group, *event);
            size += !group_has(group, *event) && !has_mark(model, *event, "fixed");
        }
        if (lacking < fewest && size <= MAX(planner->group_size, size_before)) {
            best = group;
            fewest = lacking;
        }
    }
    if (!best) {
        vec_push(&planner->plan->groups, (struct planned_group){0});
        best = &planner->plan->groups.items[planner->plan->groups.count - 1];
    }
    VEC_EACH(event, &wanted->events)
        group_add(model, best, *event);
}

static void group_clear(struct planned_group *group)
{
    VEC_EACH(event, &group->events)
        g_free(*event);
    vec_clear(&group->events);
}

static void add_leader(struct planner *planner, struct planned_group *group)
{
    const struct cpu_model *model = planner->request->model;
    VEC_EACH(event, &model->events)
        if (words_have(event->encoding, "leader") && *spelling_of(planner, event->name))
            group_add(model, group, event->name);
}

static bool plan_metric(struct planner *planner, const struct model_metric *metric)
{
    const struct cpu_model *model = planner->request->model;
    size_t start = planner->trail.count;
    double value;
    bool is_possible = trace(planner, metric->formula, &value);
    size_t end = is_possible && g_hash_table_add(planner->planned, (void *)metric) ? planner->trail.count : start;
    struct planned_group wanted = {0};
    for (size_t i = start; i < end; i++) {
        struct need need = planner->trail.items[i];
        if (need.metric)
            plan_metric(planner, need.metric);
        else
            group_add(model, &wanted, need.event);
        if (need.event && has_mark(model, need.event, "led"))
            add_leader(planner, &wanted);
    }
    if (wanted.events.count)
        place(planner, &wanted);
    group_clear(&wanted);
    planner->trail.count = start;
    return is_possible;
}

static bool is_in_set(const struct model_metric *metric, const struct data_row *set)
{
    g_autofree char *names = g_strconcat(set->fields[0], " ", set->fields[1], NULL);
    g_auto(GStrv) own = g_strsplit(metric->sets, " ", -1);
    for (char **name = own; *name; name++)
        if (words_have(names, *name))
            return true;
    return false;
}

static bool fail_unknown(const struct cpu_model *model, const char *name, GError **error)
{
    g_autoptr(GString) sets = g_string_new(NULL);
    DATA_EACH(row, &model->table, "set")
        g_string_append_printf(sets, "%s%.*s", sets->len ? ", " : "", (int)strcspn(row->fields[0], " "),
                               row->fields[0]);
    return fail_as(error, ERROR_USAGE, "'%s' is neither a metric nor one of the sets: %s", name, sets->str);
}

static bool plan_name(struct planner *planner, const char *name, GError **error)
{
    const struct cpu_model *model = planner->request->model;
    const struct data_row *set = data_find(&model->table, "set", name);
    if (set && words_have(set->fields[0], BANDWIDTH_SET))
        return planner->plan->wants_bandwidth = true;
    bool is_known = set;
    bool is_possible = false;
    VEC_EACH(metric, &model->metrics) {
        if (metric->kind && (set ? is_in_set(metric, set) : names_match(metric->id, name))) {
            is_known = true;
            is_possible |= plan_metric(planner, metric);
        }
    }
    if (!is_possible)
        vec_push(&planner->plan->impossible, name);
    return is_known || fail_unknown(model, name, error);
}

bool metric_plan_make(const struct metric_request *request, struct metric_plan *plan, GError **error)
{
    g_autoptr(GHashTable) spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) planned = g_hash_table_new(NULL, NULL);
    struct planner planner = {request, plan, spellings, .planned = planned};
    double size = 0;
    trace(&planner, "group_size", &size);
    planner.group_size = (size_t)MAX(size - request->reserved_counters, 2);
    bool is_planned = true;
    for (char *const *name = request->names; is_planned && *name; name++)
        is_planned = plan_name(&planner, *name, error);
    vec_clear(&planner.trail);
    return is_planned;
}

char *planned_group_text(const struct planned_group *group)
{
    GString *text = g_string_new(NULL);
    VEC_EACH(event, &group->events)
        g_string_append_printf(text, "%c%s", text->len ? ',' : '{', *event);
    return g_string_free(g_string_append(text, "}"), FALSE);
}

void metric_plan_clear(struct metric_plan *plan)
{
    VEC_EACH(group, &plan->groups)
        group_clear(group);
    vec_clear(&plan->groups);
    vec_clear(&plan->impossible);
}
