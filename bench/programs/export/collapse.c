/* Folds perf script's stacks, from stdin to stdout, doing as little as a collapser can: it is the benchmark's peer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_STACK = 1 << 20,
    MOST_STACKS = 1 << 18,
};

static char stack[LONGEST_STACK];
static char *start = stack + LONGEST_STACK - 1; /* a stack comes leaf first, so it grows downwards */
static struct entry {
    char *text;
    size_t count;
} stacks[2 * MOST_STACKS];
static size_t stack_count;

static void prepend(const char *name, size_t length)
{
    if (length + 1 > (size_t)(start - stack))
        abort();
    start -= length + 1;
    start[0] = ';';
    memcpy(start + 1, name, length);
}

/* Not hsearch(), whose hash sees only a key's first bytes: all stacks would collide, and slow the peer unfairly. */
static void count_stack(void)
{
    size_t hash = 0;
    for (const char *next = start; *next; next++)
        hash = hash * 31 + (unsigned char)*next;
    struct entry *entry;
    do
        entry = &stacks[hash++ % (sizeof stacks / sizeof *stacks)];
    while (entry->text && strcmp(entry->text, start + 1) != 0);
    if (!entry->count++) {
        entry->text = strdup(start + 1);
        stack_count++;
    }
    start = stack + LONGEST_STACK - 1;
}

int main(void)
{
    char thread[64] = "";
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0 && stack_count < MOST_STACKS) {
        if (line[0] == '\t') {
            const char *name = line + 1 + strspn(line + 1, " ");
            name += strcspn(name, " ") + 1;
            const char *offset = strstr(name, "+0x");
            prepend(name, offset ? (size_t)(offset - name) : strcspn(name, " \n"));
        } else if (line[0] == '\n') {
            prepend(thread, strlen(thread));
            count_stack();
        } else {
            snprintf(thread, sizeof thread, "%.*s", (int)strcspn(line, " "), line);
        }
    }
    for (size_t i = 0; i < sizeof stacks / sizeof *stacks; i++)
        if (stacks[i].text)
            printf("%s %zu\n", stacks[i].text, stacks[i].count);
    free(line);
    return stack_count == MOST_STACKS;
}
