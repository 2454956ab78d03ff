/* Seeded properties of the containers, against GLib's. */
#include "unit.h"

#include "base/path_tree.h"
#include "base/radix_sort.h"

struct pair {
    uint64_t key;
    uint64_t position;
};

static int compare_keys(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return COMPARE(((const struct pair *)left)->key, ((const struct pair *)right)->key);
}

TEST(radix_sort_is_a_stable_sort)
{
    static const uint64_t masks[] = {0, 0xf, 0xff00ff, UINT64_C(0xff00000000000003), UINT64_MAX};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t round = 0; round < 50; round++) {
        VEC(struct pair) pairs = {0};
        for (uint64_t i = 0, count = (uint64_t)g_rand_int_range(random, 1, 2000); i < count; i++) {
            uint64_t key = id_pair(g_rand_int(random), g_rand_int(random));
            vec_push(&pairs, (struct pair){key & masks[round % G_N_ELEMENTS(masks)], i});
        }
        g_autofree struct pair *expected = g_memdup2(pairs.items, pairs.count * sizeof *expected);
        g_qsort_with_data(expected, (int)pairs.count, sizeof *expected, compare_keys, NULL);
        vec_sort_by_key(&pairs);
        assert_memory_equal(pairs.items, expected, pairs.count * sizeof *expected);
        vec_clear(&pairs);
    }
}

TEST(equal_paths_and_no_others_share_a_node)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct path_tree tree = path_tree_rooted();
    for (int round = 0; round < 3000; round++) {
        char path[12] = "";
        uint32_t node = 0;
        for (int depth = 0, length = g_rand_int_range(random, 1, 10); depth < length; depth++) {
            path[depth] = (char)g_rand_int_range(random, 'a', 'e');
            node = path_tree_child(&tree, node, (uint32_t)path[depth]);
            if (!g_hash_table_contains(nodes, path))
                g_hash_table_insert(nodes, g_strdup(path), GUINT_TO_POINTER(g_hash_table_size(nodes) + 1));
            assert_int_equal(node, GPOINTER_TO_UINT(g_hash_table_lookup(nodes, path)));
        }
    }
    path_tree_clear(&tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(radix_sort_is_a_stable_sort),
                                       cmocka_unit_test(equal_paths_and_no_others_share_a_node)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
