/* Runs a target on its seeds and on repeatable mutations of them, with any compiler.
 * Usage: fuzz TARGET SEED RUNS FILE...   The input that is being tried is in the file last-input. */
#include "targets.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HANG_SECONDS = 60
};

static size_t below(GRand *chance, size_t end)
{
    return end ? g_rand_int(chance) % end : 0;
}

/* Sizes and counts go wrong at the ends of their types. */
static uint64_t edge_value(GRand *chance)
{
    static const unsigned bits[] = {0, 3, 7, 8, 12, 15, 16, 24, 31, 32, 40, 63, 64};
    unsigned shift = bits[below(chance, G_N_ELEMENTS(bits))];
    return (shift < 64 ? UINT64_C(1) << shift : 0) - below(chance, 2);
}

static void replace_number(GRand *chance, GString *input, size_t place)
{
    while (place < input->len && !g_ascii_isdigit(input->str[place]))
        place++;
    g_string_erase(input, (gssize)place, (gssize)strspn(input->str + place, G_CSET_DIGITS));
    static const char *const odd[] = {"-1", "1e308", "nan", "", "0.000000001", "99999999999999999999999"};
    g_autofree char *edge = g_strdup_printf("%" G_GUINT64_FORMAT, edge_value(chance));
    g_string_insert(input, (gssize)place, below(chance, 4) ? edge : odd[below(chance, G_N_ELEMENTS(odd))]);
}

static void mutate(GRand *chance, GString *input, bool is_text)
{
    size_t place = below(chance, input->len);
    size_t length = below(chance, below(chance, 2) ? 8 : 200) + 1;
    length = MIN(length, input->len - place);
    g_autoptr(GString) piece = g_string_new_len(input->str + place, (gssize)length);
    uint64_t edge = edge_value(chance);
    size_t width = (size_t)1 << below(chance, 4);
    size_t kind = below(chance, 16);
    if (kind == 0)
        g_string_truncate(input, place);
    else if (kind < (is_text ? 4 : 2))
        g_string_erase(input, (gssize)place, (gssize)length);
    else if (kind < (is_text ? 7 : 3))
        g_string_insert_len(input, (gssize)below(chance, input->len), piece->str, (gssize)length);
    else if (kind < (is_text ? 8 : 5))
        g_string_overwrite_len(input, below(chance, input->len), piece->str, (gssize)length);
    else if (kind < 10)
        g_string_overwrite_len(input, place, &(char){(char)(input->str[place] ^ 1 << below(chance, 8))}, 1);
    else if (is_text)
        replace_number(chance, input, place);
    else
        g_string_overwrite_len(input, place - place % width, (const char *)&edge, (gssize)width);
}

static void try_input(const char *target, const GString *input)
{
    g_file_set_contents_full("last-input", input->str, (gssize)input->len, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    alarm(HANG_SECONDS);
    fuzz_run(target, input->str, input->len);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        g_error("usage: fuzz TARGET SEED RUNS FILE...");
    size_t file_count = (size_t)argc - 4;
    size_t runs = file_count + strtoul(argv[3], NULL, 10);
    for (size_t run = 0; run < runs; run++) {
        /* Some files hold paths of this machine, which must not change how the others are mutated. */
        g_autoptr(GRand) chance =
            g_rand_new_with_seed_array((guint32[]){(guint32)strtoul(argv[2], NULL, 10), (guint32)run}, 2);
        const char *path = argv[4 + run % file_count];
        g_autofree char *seed = NULL;
        size_t size;
        if (!g_file_get_contents(path, &seed, &size, NULL))
            g_error("cannot read %s", path);
        g_autoptr(GString) input = g_string_new_len(seed, (gssize)size);
        for (size_t left = run < file_count ? 0 : 1 + below(chance, 6); left > 0; left--)
            mutate(chance, input, strlen(seed) == size);
        try_input(argv[1], input);
    }
    printf("%zu inputs\n", runs);
    return 0;
}
