/* Counts the words of a made-up text, slowly: each is looked up by walking a list.
 * The profile shows the walk (find_word, inlined into count_words) and the strcmp that it calls. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEXT_WORDS = 250000,
    VOCABULARY = 4000
};

struct word {
    char text[16];
    unsigned count;
};

static struct word text[TEXT_WORDS];
static struct word seen[VOCABULARY];
static size_t seen_count;

__attribute__((noinline)) static void make_text(void)
{
    uint64_t random = 1;
    for (size_t i = 0; i < TEXT_WORDS; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        snprintf(text[i].text, sizeof text[i].text, "word%u", (unsigned)(random >> 33) % VOCABULARY);
    }
}

static inline struct word *find_word(const struct word *word)
{
    for (size_t i = 0; i < seen_count; i++)
        if (strcmp(seen[i].text, word->text) == 0)
            return &seen[i];
    seen[seen_count] = *word;
    return &seen[seen_count++];
}

__attribute__((noinline)) static void count_words(void)
{
    for (size_t i = 0; i < TEXT_WORDS; i++)
        find_word(&text[i])->count++;
}

static int by_falling_count(const void *left, const void *right)
{
    const struct word *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

int main(void)
{
    make_text();
    count_words();
    qsort(seen, seen_count, sizeof *seen, by_falling_count);
    printf("%zu different words; the commonest is %s, %u times\n", seen_count, seen[0].text, seen[0].count);
    return 0;
}
