#include "analysis/diff/comparison.h"

#include "analysis/trust.h"
#include "base/text.h"
#include "model/exact_counts.h"
#include "symbols/demangle.h"

static const double NOTABLE_LOSS = 0.01;

bool diff_check_tables(char *const *tables, GError **error)
{
    return report_check_ids(tables, (const char *const[]){"changes", DIFF_PATHS_TABLE, "all", NULL}, error);
}

bool diff_needs_stacks(const struct diff_options *options)
{
    VEC_EACH(gate, &options->gates)
        if (gate->name)
            return true;
    return options->report->by_inclusive || report_asks_for_table(options->report, DIFF_PATHS_TABLE);
}

struct comparison *comparison_new(const struct diff_options *options)
{
    struct comparison *comparison = g_new(struct comparison, 1);
    *comparison =
        (struct comparison){options, .notes = document_new(), .paths = path_tree_rooted(), .path_measure = NO_ID};
    return comparison;
}

static void code_list_clear(struct code_list *list)
{
    vec_clear(&list->items);
    id_map_clear(&list->ids);
}

void comparison_free(struct comparison *comparison)
{
    if (!comparison)
        return;
    EACH_SIDE(side) {
        struct side_runs *own = &comparison->sides[side];
        VEC_EACH(figures, &own->runs) {
            vec_clear(&figures->entries);
            vec_clear(&figures->readings);
        }
        vec_clear(&own->runs);
        code_list_clear(&own->lines);
        code_list_clear(&own->instructions);
        id_map_clear(&own->builds);
        id_map_clear(&own->described);
    }
    id_map_clear(&comparison->spellings);
    string_pool_clear(&comparison->names);
    vec_clear(&comparison->measures);
    document_free(comparison->notes);
    path_tree_clear(&comparison->paths);
    vec_clear(&comparison->path_costs);
    vec_clear(&comparison->rows);
    vec_clear(&comparison->values);
    g_free(comparison);
}

void comparison_note_spent_budget(struct comparison *comparison, uint64_t budget_ns)
{
    comparison->spent_budget_ns = budget_ns;
}

void comparison_pair_runs(struct comparison *comparison)
{
    comparison->is_paired = true;
}

uint32_t gather_measure(struct gatherer *gatherer, struct measure measure, struct reading reading)
{
    struct comparison *comparison = gatherer->comparison;
    measure.event = string_pool_intern(&comparison->names, measure.event);
    uint32_t id = 0;
    for (; id < comparison->measures.count; id++) {
        struct measure *known = &comparison->measures.items[id];
        if (known->subject == measure.subject && known->event == measure.event) {
            known->is_main |= measure.is_main;
            break;
        }
    }
    if (id == comparison->measures.count)
        vec_push(&comparison->measures, measure);
    vec_extend_to(&gatherer->figures->readings, (size_t)id + 1);
    if (gatherer->figures->readings.items[id].is_there)
        return NO_ID;
    reading.is_there = true;
    gatherer->figures->readings.items[id] = reading;
    return id;
}

void gather_value(struct gatherer *gatherer, uint32_t measure, const char *name, double value)
{
    if (measure != NO_ID)
        vec_push(&gatherer->figures->entries,
                 (struct entry){measure, string_pool_id(&gatherer->comparison->names, name), NO_ID, .value = value});
}

void gather_total(struct gatherer *gatherer, struct measure measure, struct reading reading, double value)
{
    gather_value(gatherer, gather_measure(gatherer, measure, reading), TOTAL_NAME, value);
}

const char *row_name(struct comparison *comparison, const struct row *row)
{
    bool is_function = measure_is_of_functions(row->measure);
    g_autofree char *plain = is_function && !comparison->options->keeps_mangled_names ? demangle(row->name) : NULL;
    return plain ? string_pool_intern(&comparison->names, plain) : row->name;
}

static char *contents_of(const struct gatherer *gatherer, const struct run *run)
{
    const struct zones *zones = &run->timeline.zones;
    bool has_profile = false;
    VEC_EACH(event, &run->profile.events)
        has_profile |= gather_takes_event(gatherer, event);
    const char *kinds[] = {!has_profile                      ? NULL
                           : profile_is_exact(&run->profile) ? "exact counts"
                                                             : "samples",
                           run->schedule ? "a schedule" : NULL, zones->list.count ? "zones" : NULL,
                           zones->frame_count ? "frames" : NULL};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i])
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", kinds[i]);
    if (!text->len)
        g_string_append(text, run->counters.totals.count        ? "counters"
                              : run->timeline.gauges.list.count ? "gauges"
                                                                : "no costs");
    return g_string_free(text, FALSE);
}

static void keep_settings(struct gatherer *gatherer, const struct run *run)
{
    const struct run_facts *facts = &run->facts;
    g_autoptr(GString) events = g_string_new(NULL);
    bool is_exact = false;
    VEC_EACH(event, &run->profile.events) {
        is_exact |= event->is_exact;
        if (gather_takes_event(gatherer, event))
            g_string_append_printf(events, "%s%s", events->len ? ", " : "", event->name);
    }
    g_autofree char *rate = facts->frequency ? g_strdup_printf("%" G_GUINT64_FORMAT " Hz", facts->frequency) : NULL;
    g_autoptr(GString) caches = g_string_new(NULL);
    for (size_t level = 0; level < G_N_ELEMENTS(facts->caches); level++)
        if (facts->caches[level] && *facts->caches[level])
            g_string_append_printf(caches, "%s%s", caches->len ? "; " : "", facts->caches[level]);
    g_autofree char *contents = contents_of(gatherer, run);
    const char *settings[SETTING_COUNT] = {
        [SETTING_CONTENTS] = contents,
        [SETTING_CPU] = facts->cpu_model ? facts->cpu_model : run->counters.cpu_id,
        [SETTING_ARCHITECTURE] = facts->architecture,
        [SETTING_CPU_LEVEL] = facts->cpu_level || !is_exact ? facts->cpu_level : "native",
        [SETTING_CACHES] = caches->len ? caches->str : NULL,
        [SETTING_EVENTS] = events->len ? events->str : NULL,
        [SETTING_RATE] = rate,
        [SETTING_SAMPLER] = facts->sampler,
        [SETTING_KERNEL] = facts->kernel_release,
    };
    for (size_t i = 0; i < SETTING_COUNT; i++)
        gatherer->figures->settings[i] = string_pool_intern(&gatherer->comparison->names, settings[i]);
}

static void add_note(struct document *notes, const char *label, const struct finding *finding)
{
    VEC_EACH(known, &notes->findings)
        if (strcmp(known->id, finding->id) == 0)
            return;
    const char *texts[] = {finding->id, finding->evidence, finding->advice};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        texts[i] = texts[i] ? document_text(notes, "%s", texts[i]) : NULL;
    const char *message = g_str_has_prefix(finding->message, label)
                              ? document_text(notes, "%s", finding->message)
                              : document_text(notes, "%s: %s", label, finding->message);
    document_add_finding(notes, texts[0], finding->severity, message, texts[1], texts[2]);
}

/* What is missing from a file would pass for a gain. */
static void keep_notes(struct comparison *comparison, const struct run *run, const char *label)
{
    g_autoptr(report_document) own = document_new();
    trust_add_caveats(own, run, SEVERITY_WARNING);
    double lost = (double)run->lost_records / (double)MAX(run->lost_records + run->sample_records, 1);
    if (lost > NOTABLE_LOSS)
        document_add_finding(own, "lost_samples", SEVERITY_WARNING,
                             document_text(own, "%s of the records were lost", text_percent(lost).text),
                             "its costs are too low by about as much", "record at a lower rate, or with larger rings");
    if (run->timeline.zones.dropped_events)
        document_add_finding(own, "dropped_zones", SEVERITY_WARNING,
                             document_text(own, "%s zone events were dropped",
                                           text_with_commas(run->timeline.zones.dropped_events).text),
                             "its zones' totals are too low", "trace fewer zones");
    VEC_EACH(finding, &own->findings)
        add_note(comparison->notes, label, finding);
}

static uint32_t thread_name_of(struct comparison *comparison, const char *command)
{
    enum {
        LONGEST_NAME = 15
    };
    static const char during[] = " during: "; /* after what was recorded, if that was not only the command */
    const char *lead = command ? strstr(command, during) : NULL;
    command = lead ? lead + strlen(during) : command;
    g_autofree char *program = command ? g_strndup(command, strcspn(command, " ")) : NULL;
    g_autofree char *base = program ? g_path_get_basename(program) : NULL;
    g_autofree char *name = g_strndup(base, LONGEST_NAME);
    return string_pool_id(&comparison->names, name);
}

void comparison_add(struct comparison *comparison, enum side side, struct run *run, const char *label)
{
    struct side_runs *own = &comparison->sides[side];
    if (!own->runs.count) {
        own->label = string_pool_intern(&comparison->names, label);
        own->command = string_pool_intern(&comparison->names, run->facts.command);
        own->program = thread_name_of(comparison, run->facts.command);
    }
    vec_push(&own->runs, (struct figures){.repeats = run->counters.repeats, .exit_status = run->facts.exit_status});
    g_autoptr(report_document) scratch = document_new();
    struct report_options everything = {.syntax = comparison->options->report->syntax};
    struct gatherer gatherer = {comparison, own, &own->runs.items[own->runs.count - 1],
                                .view = {scratch, run, &run->profile, &everything}};
    VEC_EACH(caveat, &run->caveats)
        gatherer.figures->is_damaged |=
            strcmp(caveat->id, CAVEAT_DAMAGED_FILE) == 0 || strcmp(caveat->id, CAVEAT_UNFINISHED_FILE) == 0;
    if ((run->schedule || run->counters.takes_whole_cpus) && !run->facts.has_exit_status)
        gatherer.figures->watched_ns = run->duration_ns;
    keep_settings(&gatherer, run);
    keep_notes(comparison, run, label);
    gather_timeline(&gatherer);
    gather_profile(&gatherer);
    gather_counters(&gatherer);
    view_clear(&gatherer.view);
}

struct document *comparison_document(struct comparison *comparison)
{
    struct document *document = document_new();
    const struct diff_options *options = comparison->options;
    if (report_wants_table(options->report, "changes"))
        add_changes_table(comparison, document);
    if (report_asks_for_table(options->report, DIFF_PATHS_TABLE))
        add_paths_table(comparison, document);
    describe_comparison(comparison, document);
    document_sort_findings(document);
    return document;
}
