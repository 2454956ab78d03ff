#include "pmu/catalog.h"

#include "pmu/event.h"
#include "pmu/libpfm.h"

#include <glob.h>
#include <inttypes.h>

static void add(struct catalog *catalog, struct catalog_entry entry)
{
    const char **texts[] = {&entry.name, &entry.aliases, &entry.source, &entry.encoding, &entry.meaning};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = *texts[i] && **texts[i] ? g_string_chunk_insert(catalog->strings, *texts[i]) : NULL;
    vec_push(&catalog->entries, entry);
}

static void add_names(struct catalog *catalog, const char *names, const char *source, const char *encoding,
                      const char *meaning)
{
    g_autofree char *name = first_word(names);
    add(catalog, (struct catalog_entry){name, names + strlen(name) + strspn(names + strlen(name), " "), source,
                                        encoding, meaning});
}

static struct catalog *catalog_new(void)
{
    struct catalog *catalog = g_new0(struct catalog, 1);
    catalog->strings = g_string_chunk_new(4096);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    vec_clear(&catalog->entries);
    g_string_chunk_free(catalog->strings);
    g_free(catalog);
}

struct makers_events {
    struct catalog *catalog;
    const struct cpu_model *model;
};

static void add_makers_event(const char *name, const char *meaning, void *context)
{
    const struct makers_events *events = context;
    struct libpfm_code code;
    if (cpu_model_event(events->model, name) || !libpfm_encode(NULL, name, &code))
        return;
    g_autofree char *encoding =
        g_strdup_printf(code.config1 ? "%#" PRIx64 ",config1=%#" PRIx64 : "%#" PRIx64, code.config, code.config1);
    add_names(events->catalog, name, "libpfm4", encoding, meaning);
}

struct catalog *catalog_of_model(const struct cpu_model *model, bool is_whole)
{
    struct catalog *catalog = catalog_new();
    VEC_EACH(event, &model->events) {
        g_autofree char *code = first_word(event->encoding);
        add_names(catalog, event->names, model->name, event->needs_listing ? code : event->encoding, event->meaning);
    }
    if (is_whole && cpu_model_libpfm_core(model))
        libpfm_each(cpu_model_libpfm_core(model), add_makers_event, &(struct makers_events){catalog, model});
    return catalog;
}

static void add_generic(struct catalog *catalog, bool with_hardware)
{
    struct data_table table = {0};
    data_table_add_file(&table, "kernel-events");
    VEC_EACH(row, &table.rows)
        if (with_hardware || strcmp(row->kind, "software") == 0)
            add_names(catalog, row->fields[0], row->kind, NULL, row->fields[1]);
    data_table_clear(&table);
}

static void add_core(struct catalog *catalog, const struct pmu *pmu, const struct cpu_model *model)
{
    g_auto(GStrv) names = pmu_list(pmu, "events");
    for (char **name = names; *name; name++) {
        const struct model_event *known = cpu_model_event(model, *name);
        g_autofree char *terms = pmu_read(pmu, "events/%s", *name);
        if (!event_parse_name(*name, &(struct perf_event_attr){0}))
            add_names(catalog, *name, pmu->name, terms, known ? known->meaning : NULL);
    }
    VEC_EACH(event, &model->events)
        if (!event->needs_listing && !g_strv_contains((const char *const *)names, event->name) &&
            strcmp(pmu->name, "cpu_atom") != 0)
            add_names(catalog, event->names, pmu->name, event->encoding, event->meaning);
}

static void add_other(struct catalog *catalog, const struct pmu *pmu, const struct data_table *uncore)
{
    g_auto(GStrv) names = pmu_list(pmu, "events");
    for (char **name = names; *name; name++) {
        const struct data_row *known = data_find(uncore, "event", *name);
        g_autofree char *terms = pmu_read(pmu, "events/%s", *name);
        g_autofree char *whole = g_strconcat(pmu->name, "/", *name, "/", NULL);
        add_names(catalog, whole, pmu->name, terms, known ? known->fields[3] : NULL);
    }
}

static void add_tracepoints(struct catalog *catalog, const struct pmu_host *host)
{
    g_autofree char *folder = pmu_host_tracefs(host);
    g_autofree char *pattern = folder ? g_strconcat(folder, "/*/*/id", NULL) : NULL;
    glob_t found = {0};
    if (pattern)
        glob(pattern, 0, NULL, &found);
    for (size_t i = 0; folder && i < found.gl_pathc; i++) {
        g_autofree char *name = g_path_get_dirname(found.gl_pathv[i] + strlen(folder) + 1);
        add_names(catalog, g_strdelimit(name, "/", ':'), "tracepoint", NULL, NULL);
    }
    globfree(&found);
}

static void add_host(struct catalog *catalog, struct pmu_host *host, bool with_tracepoints)
{
    struct data_table uncore = {0};
    data_table_add_file(&uncore, "uncore");
    VEC_EACH(pmu, &pmu_host_scan(host)->pmus) {
        if (pmu->is_core)
            add_core(catalog, pmu, pmu_host_model(host));
        else
            add_other(catalog, pmu, &uncore);
    }
    data_table_clear(&uncore);
    if (with_tracepoints)
        add_tracepoints(catalog, host);
}

static void add_makers_events(struct catalog *catalog, struct pmu_host *host)
{
    const char *core;
    if (pmu_host_uses_libpfm(host, &core) && host->core_count)
        libpfm_each(core, add_makers_event, &(struct makers_events){catalog, pmu_host_model(host)});
}

struct catalog *catalog_of_host(struct pmu_host *host, bool is_whole)
{
    struct catalog *catalog = catalog_new();
    add_generic(catalog, pmu_host_scan(host)->core_count > 0);
    add_host(catalog, host, is_whole);
    if (is_whole)
        add_makers_events(catalog, host);
    return catalog;
}

char *catalog_owner_of(const char *name)
{
    g_auto(GStrv) models = cpu_model_names();
    for (char **model = models; *model; model++)
        if (cpu_model_event(cpu_model_named(*model, NULL), name))
            return g_strdup(cpu_model_named(*model, NULL)->title);
    struct data_table uncore = {0};
    data_table_add_file(&uncore, "uncore");
    const struct data_row *row = data_find(&uncore, "event", name);
    char *owner = row ? first_word(row->fields[1]) : NULL;
    data_table_clear(&uncore);
    return owner;
}

struct nearest {
    char *wanted; /* folded */
    char *best;
    size_t distance;
};

/* Beyond a third of its letters, a name is another name. */
static struct nearest nearest_start(const char *name)
{
    return (struct nearest){name_folded(name), NULL, MIN(strlen(name), 64) / 3 + 2};
}

static size_t edit_distance(const char *from, const char *to)
{
    size_t length = strlen(to);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*from != to[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static void consider(struct nearest *nearest, const char *words)
{
    g_auto(GStrv) names = g_strsplit(words ? words : "", " ", -1);
    for (char **name = names; *name && strlen(nearest->wanted) < 256; name++) {
        g_autofree char *folded = name_folded(*name);
        g_auto(GStrv) on_pmu = g_strsplit(folded, "/", 3);
        size_t distance = edit_distance(nearest->wanted, g_strv_length(on_pmu) == 3 ? on_pmu[1] : folded);
        if (distance < nearest->distance) {
            nearest->distance = distance;
            g_free(nearest->best);
            nearest->best = g_strdup(*name);
        }
    }
}

static char *nearest_end(struct nearest *nearest)
{
    g_free(nearest->wanted);
    return nearest->best;
}

char *catalog_nearest(struct pmu_host *host, const char *name)
{
    struct nearest nearest = nearest_start(name);
    g_autoptr(event_catalog) catalog = catalog_new();
    add_generic(catalog, true);
    add_host(catalog, host, strchr(name, ':'));
    add_makers_events(catalog, host);
    VEC_EACH(entry, &catalog->entries) {
        consider(&nearest, entry->name);
        consider(&nearest, entry->aliases);
    }
    g_auto(GStrv) models = cpu_model_names();
    for (char **model = models; *model; model++)
        VEC_EACH(event, &cpu_model_named(*model, NULL)->events)
            consider(&nearest, event->names);
    return nearest_end(&nearest);
}

char *catalog_nearest_word(const char *words, const char *name)
{
    struct nearest nearest = nearest_start(name);
    consider(&nearest, words);
    return nearest_end(&nearest);
}

char *catalog_hint_for_term(const struct pmu *pmu, const char *term)
{
    g_auto(GStrv) events = pmu_list(pmu, "events");
    g_auto(GStrv) terms = pmu_list(pmu, "format");
    g_autofree char *event_words = g_strjoinv(" ", events);
    g_autofree char *term_words = g_strjoinv(" ", terms);
    struct nearest nearest = nearest_start(term);
    consider(&nearest, event_words);
    consider(&nearest, term_words);
    g_autofree char *best = nearest_end(&nearest);
    return best ? g_strdup_printf("; did you mean %s?", best)
                : g_strdup_printf("; its terms are %s period freq name", term_words);
}

char *catalog_hint_for_pmu(struct pmu_host *host, const char *name)
{
    struct nearest nearest = nearest_start(name);
    VEC_EACH(pmu, &pmu_host_scan(host)->pmus)
        consider(&nearest, pmu->name);
    g_autofree char *best = nearest_end(&nearest);
    return best ? g_strdup_printf("did you mean %s?", best)
                : g_strdup("load its driver, or run outside a virtual machine; hotlens events lists what is here");
}
