#include "unit.h"

#include "model/machine.h"

enum {
    ADDRESSES = 6000, /* enough for several blocks */
    SPACES = 3,
};

static void check_space(struct address_space *space, const uint64_t *expected)
{
    uint64_t mapped_end = 0;
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *found = address_space_find(space, address);
        assert_int_equal(found ? found->module_address + address - found->start : 0, expected[address]);
        const struct mapping *neighbours[2];
        address_space_neighbours(space, address, neighbours);
        if (!found || found->start == address)
            assert_int_equal(neighbours[1] ? neighbours[1]->end : 0, mapped_end);
        mapped_end = found ? address + 1 : mapped_end;
    }
}

TEST(mappings_replace_each_other_as_mmap_does_and_forks_stay_apart)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    struct address_space spaces[SPACES] = {0};
    static uint64_t expected[SPACES][ADDRESSES];
    size_t most_blocks = 0;
    for (uint64_t round = 1; round < 40000; round++) {
        int own = g_rand_int_range(random, 0, SPACES);
        uint64_t start = (uint64_t)g_rand_int_range(random, 0, ADDRESSES);
        uint64_t size = (uint64_t)g_rand_int_range(random, 0, round % 500 ? 8 : ADDRESSES / 2);
        uint64_t end = MIN(start + size, ADDRESSES);
        address_space_map(&spaces[own], &(struct mapping){start, end, round * ADDRESSES, NULL});
        for (uint64_t address = start; address < end; address++)
            expected[own][address] = round * ADDRESSES + address - start;
        most_blocks = MAX(most_blocks, spaces[own].blocks.count);
        if (round % 250)
            continue;
        check_space(&spaces[own], expected[own]);
        int child = g_rand_int_range(random, 0, SPACES);
        address_space_copy(&spaces[child], &spaces[own]);
        memmove(expected[child], expected[own], sizeof expected[own]);
    }
    assert_true(most_blocks > 4);
    for (size_t i = 0; i < SPACES; i++)
        address_space_clear(&spaces[i]);
}

TEST(tasks_that_have_exited_are_forgotten)
{
    struct module_set *modules = module_set_new(&(struct symbol_search){0});
    struct machine *machine = machine_new(modules);
    machine_exec(machine, 1, 1, "shell");
    for (pid_t pid = 2; pid < 20000; pid++) {
        machine_fork(machine, 1, 1, 1, pid, pid, true);
        machine_exec(machine, 1, pid, "tool");
        machine_exit(machine, 1, pid, pid);
        assert_string_equal(machine_task(machine, pid, pid)->name, "tool");
    }
    assert_in_range(g_hash_table_size(machine->tasks) + g_hash_table_size(machine->processes), 2, 2000);
    assert_string_equal(machine_task(machine, 1, 1)->name, "shell");
    machine_free(machine);
    module_set_free(modules);
}

TEST(a_fork_shares_the_mappings_until_either_side_changes_them)
{
    struct address_space parent = {0};
    struct address_space children[2] = {0};
    address_space_map(&parent, &(struct mapping){100, 200, 1, NULL});
    address_space_copy(&children[0], &parent);
    address_space_copy(&children[1], &children[0]);
    assert_ptr_equal(address_space_find(&children[1], 150), address_space_find(&parent, 150));

    address_space_map(&parent, &(struct mapping){100, 200, 2, NULL});
    address_space_map(&children[0], &(struct mapping){300, 400, 3, NULL});
    assert_int_equal(address_space_find(&parent, 150)->module_address, 2);
    address_space_clear(&parent);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(address_space_find(&children[i], 150)->module_address, 1);
        assert_int_equal(address_space_find(&children[i], 350) != NULL, i == 0);
        address_space_clear(&children[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(mappings_replace_each_other_as_mmap_does_and_forks_stay_apart),
                                       cmocka_unit_test(tasks_that_have_exited_are_forgotten),
                                       cmocka_unit_test(a_fork_shares_the_mappings_until_either_side_changes_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
