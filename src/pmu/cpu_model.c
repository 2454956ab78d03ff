#include "pmu/cpu_model.h"

#include "base/error.h"

static GHashTable *loaded; /* by file */

/* The first field of a file's own row, found without parsing the file: only one model is ever wanted whole. */
static char *own_field(const struct data_file *file, const char *kind)
{
    g_autofree char *start = g_strconcat("\n", kind, " | ", NULL);
    const char *row = strstr(file->text, start);
    const char *field = row ? row + strlen(start) : "";
    return g_strchomp(g_strndup(field, strcspn(field, "|\n")));
}

static size_t position_of(GHashTable *index, const char *name)
{
    g_autofree char *key = name_folded(name);
    return GPOINTER_TO_SIZE(g_hash_table_lookup(index, key)) - 1;
}

/* A later row replaces an earlier one of the same name, in its place. */
static size_t claim_position(GHashTable *index, const char *words, size_t next)
{
    g_auto(GStrv) names = g_strsplit(words, " ", -1);
    size_t position = MIN(position_of(index, names[0]), next);
    for (char **name = names; *name; name++)
        g_hash_table_insert(index, name_folded(*name), GSIZE_TO_POINTER(position + 1));
    return position;
}

static void add_event(struct cpu_model *model, const char *const *fields)
{
    size_t position = claim_position(model->events_by_name, fields[0], model->events.count);
    vec_extend_to(&model->events, position + 1);
    g_free(model->events.items[position].name);
    model->events.items[position] = (struct model_event){
        first_word(fields[0]),           fields[0], fields[1], g_ascii_strtoull(fields[1], NULL, 0),
        words_have(fields[1], "listed"), fields[2]};
}

static void add_metric(struct cpu_model *model, const struct data_row *row)
{
    const char *const *fields = row->fields;
    size_t position = claim_position(model->metrics_by_id, fields[0], model->metrics.count);
    vec_extend_to(&model->metrics, position + 1);
    struct model_metric *metric = &model->metrics.items[position];
    if (strcmp(row->kind, "metric") == 0)
        *metric = (struct model_metric){fields[0], "", fields[1], fields[2], fields[3], fields[4]};
    else if (metric->id)
        metric->formula = fields[1];
    else
        *metric = (struct model_metric){fields[0], .formula = fields[1]};
    if (strcmp(row->kind, "let") == 0 && metric->kind && *fields[2])
        metric->kind = fields[2];
}

static const struct cpu_model *load(const struct data_file *file)
{
    if (!loaded)
        loaded = g_hash_table_new(NULL, NULL);
    struct cpu_model *model = g_hash_table_lookup(loaded, file);
    if (model)
        return model;
    model = g_new0(struct cpu_model, 1);
    g_hash_table_insert(loaded, (void *)file, model);
    model->events_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    model->metrics_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *names = own_field(file, "model");
    model->name = first_word(names);
    data_table_add_text(&model->table, file->text);
    model->title = data_find(&model->table, "model", model->name)->fields[1];
    VEC_EACH(row, &model->table.rows) {
        model->is_fallback |= strcmp(row->kind, "fallback") == 0;
        if (strcmp(row->kind, "event") == 0)
            add_event(model, row->fields);
        else if (strcmp(row->kind, "metric") == 0 || strcmp(row->kind, "let") == 0)
            add_metric(model, row);
    }
    return model;
}

static const struct cpu_model *find(const char *kind, bool (*fits)(const char *words, const char *text),
                                    const char *text)
{
    for (const struct data_file *file = data_files; text && file->name; file++) {
        g_autofree char *words = own_field(file, kind);
        if (fits(words, text))
            return load(file);
    }
    return NULL;
}

static const struct cpu_model *find_by_id(const char *id)
{
    const struct cpu_model *model = find("match", words_glob, id);
    return model ? model : find("fallback", words_glob, id);
}

const struct cpu_model *cpu_model_named(const char *name, GError **error)
{
    const struct cpu_model *model = find("model", words_have, name);
    if (model || (model = find_by_id(name)))
        return model;
    g_auto(GStrv) names = cpu_model_names();
    g_autofree char *list = g_strjoinv(", ", names);
    fail_as(error, ERROR_USAGE, "unknown CPU model '%s'; the models are %s", name, list);
    return NULL;
}

const struct cpu_model *cpu_model_for_id(const char *id)
{
    const struct cpu_model *model = find_by_id(id);
    return model ? model : find("model", words_have, GENERIC_CPU);
}

const struct cpu_model *cpu_model_guess(const char *event)
{
    return find("sign", words_glob, event);
}

char **cpu_model_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const struct data_file *file = data_files; file->name; file++) {
        g_autofree char *words = own_field(file, "model");
        g_autofree char *name = first_word(words);
        if (*name)
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

const struct model_event *cpu_model_event(const struct cpu_model *model, const char *name)
{
    size_t position = position_of(model->events_by_name, name);
    return position < model->events.count ? &model->events.items[position] : NULL;
}

const struct model_event *cpu_model_event_with_code(const struct cpu_model *model, uint64_t code)
{
    VEC_EACH(event, &model->events)
        if (event->code == code)
            return event;
    return NULL;
}

const char *cpu_model_libpfm_core(const struct cpu_model *model)
{
    DATA_EACH(row, &model->table, "libpfm")
        return row->fields[0];
    return NULL;
}

const struct model_metric *cpu_model_metric(const struct cpu_model *model, const char *id)
{
    size_t position = GPOINTER_TO_SIZE(g_hash_table_lookup(model->metrics_by_id, id)) - 1;
    return position < model->metrics.count ? &model->metrics.items[position] : NULL;
}

bool metric_is_topdown(const struct model_metric *metric)
{
    return metric->kind && words_have("slots cycles parent", metric->kind);
}
