#include "analysis/page/paths.h"

#include "analysis/page/trees.h"
#include "base/whole.h"

enum {
    MOST_NODES = 100000
};

static const struct column node_columns[] = {{.id = "depth"},
                                             {.id = "name"},
                                             {.id = "before"},
                                             {.id = "after"},
                                             {.id = "self_before"},
                                             {.id = "self_after"},
                                             {0}};

static double amount_of(struct value value)
{
    return value.kind == VALUE_REAL ? value.real : (double)value.number;
}

/* Never more than its caller's, so a node that is kept has its callers kept. */
static double weight_of(const struct table *paths, size_t row)
{
    return amount_of(table_cell(paths, row, "before")) + amount_of(table_cell(paths, row, "after"));
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE(*(const double *)right, *(const double *)left);
}

/* That of the heaviest node for which there is no room; negative if all fit. */
static double heaviest_left_out(const struct table *paths)
{
    size_t count = table_row_count(paths);
    if (count <= MOST_NODES)
        return -1;
    g_autofree double *weights = g_new(double, count);
    for (size_t row = 0; row < count; row++)
        weights[row] = weight_of(paths, row);
    qsort(weights, count, sizeof *weights, compare_weights);
    return weights[MOST_NODES];
}

void paths_draw(struct document *drawings, const struct table *paths)
{
    struct table *names = document_add_table(drawings, "names", NULL, tree_name_columns);
    struct table *trees = document_add_table(drawings, "trees", NULL, tree_list_columns);
    struct table *nodes = document_add_table(drawings, "nodes", NULL, node_columns);
    double left_out = heaviest_left_out(paths);
    double totals[2] = {0};
    enum value_kind unit = VALUE_COUNT;
    struct id_map name_ids = {0};
    for (size_t row = 0; row < table_row_count(paths); row++) {
        struct value depth = table_cell(paths, row, "depth");
        struct value sides[] = {table_cell(paths, row, "before"), table_cell(paths, row, "after")};
        for (size_t side = 0; side < 2 && !depth.integer; side++)
            totals[side] += amount_of(sides[side]);
        unit = sides[0].kind == VALUE_NANOSECONDS ? VALUE_NANOSECONDS : unit;
        if (weight_of(paths, row) <= left_out)
            continue;
        struct value function = table_cell(paths, row, "function");
        struct value module = table_cell(paths, row, "module");
        uint32_t name = id_map_intern(&name_ids, (uintptr_t)function.text, (uint32_t)(uintptr_t)module.text,
                                      table_row_count(names));
        if (name == table_row_count(names))
            table_add_row(names, function, module, FLAG_VALUE(false), NULL_VALUE);
        table_add_row(nodes, depth, COUNT_VALUE(name), sides[0], sides[1], table_cell(paths, row, "self_before"),
                      table_cell(paths, row, "self_after"));
    }
    id_map_clear(&name_ids);
    for (size_t side = 0; side < 2 && table_row_count(nodes); side++)
        table_add_row(trees, table_cell(paths, 0, "event"), NULL_VALUE, FLAG_VALUE(false), NULL_VALUE,
                      ((struct value){unit, .number = whole_part(totals[side] + 0.5)}), NULL_VALUE, COUNT_VALUE(0),
                      COUNT_VALUE(table_row_count(nodes)),
                      left_out < 0 ? NULL_VALUE : (struct value){unit, .number = whole_part(left_out / 2) + 1});
}
