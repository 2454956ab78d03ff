#include "analysis/page/latencies.h"

#include "analysis/access_totals.h"

static const struct column columns[] = {{"operation", "Op", COLUMN_PLAIN},    {"level", "Level", COLUMN_PLAIN},
                                        {"from", "From", COLUMN_PLAIN},       {"below", "Below", COLUMN_PLAIN},
                                        {"samples", "Samples", COLUMN_PLAIN}, {0}};

/* 1, 2, 3, 4, 6, 8, 12, ...: each is the edge of one of the histogram's own buckets, so the counts are exact. */
static uint64_t next_edge(uint64_t edge)
{
    return edge < 2 ? edge + 1 : edge & (edge - 1) ? edge / 3 * 4 : edge / 2 * 3;
}

static void add_bars(struct table *table, enum operation operation, enum level level, const struct histogram *latencies)
{
    uint64_t all = histogram_count_below(latencies, UINT64_MAX);
    for (uint64_t from = 0, counted = 0; counted < all; from = next_edge(from)) {
        uint64_t samples = histogram_count_below(latencies, next_edge(from)) - counted;
        counted += samples;
        if (samples)
            table_add_row(table, text_value(operation_names[operation]), text_value(level_names[level]),
                          COUNT_VALUE(from), COUNT_VALUE(next_edge(from)), COUNT_VALUE(samples));
    }
}

void latencies_draw(struct document *drawings, const struct run *run)
{
    struct table *table = document_add_table(drawings, "latencies", "Latency in cycles", columns);
    g_auto(access_groups) groups = access_groups_make(&run->memory.by_location, &run->profile, group_by_level);
    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
        for (enum level level = 0; level < LEVEL_COUNT && operation_touches_memory(operation); level++) {
            const struct access_group *group = access_groups_find(&groups, (struct group_key){operation, level});
            if (group) {
                g_auto(access_totals) totals = access_group_totals(&groups, group);
                add_bars(table, operation, level, &totals.latencies);
            }
        }
    }
}
