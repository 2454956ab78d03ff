#include "unit.h"

#include "model/machine.h"

enum {
    ADDRESSES = 200
};

TEST(mappings_replace_each_other_as_mmap_does)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    struct address_space space = {0};
    uint64_t expected[ADDRESSES] = {0};
    for (uint64_t round = 1; round < 2000; round++) {
        uint64_t start = (uint64_t)g_rand_int_range(random, 0, ADDRESSES);
        uint64_t size = (uint64_t)g_rand_int_range(random, 0, round % 50 ? 8 : ADDRESSES);
        uint64_t end = MIN(start + size, ADDRESSES);
        address_space_map(&space, &(struct mapping){start, end, round * 1000, NULL});
        for (uint64_t address = start; address < end; address++)
            expected[address] = round * 1000 + address - start;
        for (uint64_t address = 0; address < ADDRESSES; address++) {
            const struct mapping *found = address_space_find(&space, address);
            assert_int_equal(found ? found->module_address + address - found->start : 0, expected[address]);
        }
    }
    address_space_clear(&space);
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
    assert_ptr_equal(children[1].mappings.items, parent.mappings.items);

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
    const struct CMUnitTest tests[] = {cmocka_unit_test(mappings_replace_each_other_as_mmap_does),
                                       cmocka_unit_test(tasks_that_have_exited_are_forgotten),
                                       cmocka_unit_test(a_fork_shares_the_mappings_until_either_side_changes_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
