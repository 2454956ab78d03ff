#include "workshop.h"

#include "symbols/kept_frames.h"

enum {
    SESSIONS = 4,
    ADDRESSES = 300
};

static const struct build_id id = {.bytes = {1, 2, 3}, .size = 3};
static const char *const words[] = {"main", NULL, "a.c", "", "_ZN3app3runEv"};

static struct source_frame frame_for(uint64_t address, size_t depth)
{
    return (struct source_frame){words[(address + depth) % 5], words[address / 5 % 5], words[address / 25 % 5],
                                 (uint32_t)(address * 7 + depth)};
}

static void assert_answer_is_for(uint64_t address, const struct symbol_answer *answer)
{
    assert_int_equal(answer->frame_count, 1 + address % 3);
    for (size_t i = 0; i < answer->frame_count; i++) {
        struct source_frame expected = frame_for(address, i);
        assert_int_equal(g_strcmp0(answer->frames[i].function, expected.function), 0);
        assert_int_equal(g_strcmp0(answer->frames[i].function_file, expected.function_file), 0);
        assert_int_equal(g_strcmp0(answer->frames[i].file, expected.file), 0);
        assert_int_equal(answer->frames[i].line, expected.line);
    }
}

static void add(struct kept_frames *kept, uint64_t address)
{
    const struct source_frame frames[] = {frame_for(address, 0), frame_for(address, 1), frame_for(address, 2)};
    kept_frames_add(kept, address, &(struct symbol_answer){frames, .frame_count = 1 + address % 3});
}

TEST(each_session_finds_all_that_earlier_ones_added_and_no_more)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    bool was_added[ADDRESSES] = {0};
    for (int session = 0; session < SESSIONS; session++) {
        struct kept_frames *kept = kept_frames_load(&id, "growing");
        for (uint64_t address = ADDRESSES; address--;) {
            struct symbol_answer answer;
            assert_int_equal(kept_frames_find(kept, address, &answer), was_added[address]);
            if (was_added[address])
                assert_answer_is_for(address, &answer);
            else if ((was_added[address] = g_rand_boolean(random)))
                add(kept, address);
        }
        kept_frames_save_and_free(kept);
    }
}

static bool has_address_1(const char *variant)
{
    struct kept_frames *kept = kept_frames_load(&id, variant);
    bool has = kept_frames_find(kept, 1, &(struct symbol_answer){0});
    add(kept, 1);
    kept_frames_save_and_free(kept);
    return has;
}

TEST(another_variant_and_a_cut_entry_give_nothing)
{
    assert_false(has_address_1("first"));
    assert_true(has_address_1("first"));
    assert_false(has_address_1("second"));
    run("find \"$XDG_CACHE_HOME\" -name '*.first.*' -exec truncate -s 30 {} +");
    assert_false(has_address_1("first"));
    assert_true(has_address_1("first"));
}

TEST(an_entry_with_any_byte_changed_gives_nothing)
{
    assert_false(has_address_1("damaged"));
    g_autofree char *path = g_strchomp(shell("find \"$XDG_CACHE_HOME\" -name '*.damaged.*'"));
    g_autofree char *bytes = NULL;
    size_t size;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    for (size_t i = 0; i < size; i++) {
        bytes[i] ^= 1;
        assert_true(g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
        assert_false(has_address_1("damaged"));
        bytes[i] ^= 1;
    }
    assert_true(has_address_1("damaged"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_session_finds_all_that_earlier_ones_added_and_no_more),
        cmocka_unit_test(another_variant_and_a_cut_entry_give_nothing),
        cmocka_unit_test(an_entry_with_any_byte_changed_gives_nothing),
    };
    return cmocka_run_group_tests(tests, enter_workshop, leave_workshop);
}
