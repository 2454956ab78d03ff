#include "formats/stat/given.h"

#include "formats/stat/line.h"

enum {
    MAX_NODES = 1024
};

/* "Front-End Bound (%)" and "tma_frontend_bound" are both "frontendbound". */
static char *plain_letters(const char *name)
{
    GString *plain = g_string_new(NULL);
    for (name += g_ascii_strncasecmp(name, "tma_", 4) == 0 ? 4 : 0; *name && *name != '('; name++)
        if (g_ascii_isalnum(*name))
            g_string_append_c(plain, g_ascii_tolower(*name));
    return g_string_free(plain, FALSE);
}

static GHashTable *index_metrics(void)
{
    const struct cpu_model *model = cpu_model_for_id(NULL);
    GHashTable *metrics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    VEC_EACH(metric, &model->metrics) {
        const struct data_row *row = data_find(&model->table, "alias", metric->id);
        if (!metric_is_topdown(metric) && !row)
            continue;
        g_autofree char *all = g_strconcat(metric->id, " ", row ? row->fields[1] : NULL, NULL);
        g_auto(GStrv) names = g_strsplit(g_strchomp(all), " ", -1);
        for (char **name = names; *name; name++)
            g_hash_table_insert(metrics, plain_letters(*name), metric);
        g_hash_table_insert(metrics, plain_letters(metric->title), metric);
    }
    return metrics;
}

const struct model_metric *given_metric(struct given *given, const char *name)
{
    if (!given->metrics)
        given->metrics = index_metrics();
    g_autofree char *plain = plain_letters(name);
    return g_hash_table_lookup(given->metrics, plain);
}

static bool is_within(const struct counters *counters, uint32_t node, const char *id)
{
    for (; node < counters->shares.count; node = counters->shares.items[node].parent)
        if (strcmp(counters->shares.items[node].id, id) == 0)
            return true;
    return false;
}

uint32_t given_node(struct given *given, const char *name, uint32_t parent)
{
    struct counters *counters = given->counters;
    const struct model_metric *metric = given_metric(given, name);
    /* Nothing is a part of itself: DevKit's "Mem Bound", under "Memory Bound", is DRAM. */
    if (metric && *metric->parent && is_within(counters, parent, metric->id))
        metric = NULL;
    if (metric && !metric_is_topdown(metric))
        parent = OUTSIDE_TREE;
    else if (metric && (parent == NO_ID || !*metric->parent))
        parent = *metric->parent ? given_node(given, metric->parent, NO_ID) : NO_ID;
    g_autofree char *title = g_strdelimit(g_strdup(name), "_", ' ');
    g_autofree char *id = g_strdelimit(name_folded(name), " ", '_');
    struct given_share share = {metric ? metric->id : string_pool_intern(&counters->strings, id),
                                metric ? metric->title : string_pool_intern(&counters->strings, title),
                                .parent = parent};
    VEC_EACH(known, &counters->shares)
        if (known->id == share.id && (metric || known->parent == parent))
            return (uint32_t)(known - counters->shares.items);
    if (counters->shares.count == MAX_NODES)
        return NO_ID;
    vec_push(&counters->shares, share);
    return (uint32_t)counters->shares.count - 1;
}

/* Arm's tool gives "Backend Stalled Cycles" as well as, or on cores without slot events instead of, "Backend Bound". */
void given_add(struct given *given, uint32_t node, const char *name, double value)
{
    struct given_share *share = &given->counters->shares.items[node];
    bool is_of_cycles = strcasestr(name, "cycles") && share->parent == NO_ID;
    if (share->count && is_of_cycles && !share->is_of_cycles)
        return;
    if (is_of_cycles != share->is_of_cycles)
        share->sum = share->count = 0;
    share->is_of_cycles = is_of_cycles;
    share->sum += value;
    share->count++;
}

bool given_take(struct given *given, const char *name, double value)
{
    const struct model_metric *metric = given_metric(given, name);
    uint32_t node = metric ? given_node(given, name, NO_ID) : NO_ID;
    if (node != NO_ID)
        given_add(given, node, name, strcmp(metric->kind, "ratio") == 0 ? value : value / 100);
    return node != NO_ID;
}

bool parse_share(const char *word, double *value)
{
    g_autofree char *number = g_strndup(word, strcspn(word, "%"));
    return parse_local_number(g_strstrip(number), true, value);
}

static const char *back_over(const char *start, const char *end, bool digits)
{
    while (end > start && (bool)g_ascii_isdigit(end[-1]) == digits)
        end--;
    return end;
}

void given_take_remark(struct given *given, const char *line)
{
    const char *sign = strstr(line, "% ");
    if (!sign || !(sign[2] == ' ' || (sign > line && sign[-1] == ' ')))
        return;
    /* A hybrid CPU's kinds of core are not averaged. Only the first of a kind's lines names it. */
    given->is_of_small_core = strstr(line, "cpu_atom") || (given->is_of_small_core && !strstr(line, "cpu_core"));
    const char *after = sign + strspn(sign, "% ");
    g_autofree char *name = g_strndup(after, strspn(after, G_CSET_a_2_z G_CSET_DIGITS "_"));
    bool is_id = strchr(name, '_') || strcmp(name, "retiring") == 0;
    const struct model_metric *metric = is_id ? given_metric(given, name) : NULL;
    const char *end = back_over(line, sign, false);
    const char *decimals = back_over(line, end, true);
    if (!metric || !metric_is_topdown(metric) || given->is_of_small_core || decimals == line ||
        !strchr(".,", decimals[-1]) || memmem(end, (size_t)(sign - end), "nan", 3))
        return;
    const char *start = back_over(line, decimals - 1, true);
    g_autofree char *number = g_strndup(start, (size_t)(end - start));
    double value;
    if (parse_share(number, &value))
        given_take(given, name, start > line && start[-1] == '-' ? 0 : value);
}

void given_clear(struct given *given)
{
    g_clear_pointer(&given->metrics, g_hash_table_unref);
}
