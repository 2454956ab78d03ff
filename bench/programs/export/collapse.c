/* Folds perf script's stacks, from stdin to stdout, doing as little as a collapser can: it is the benchmark's peer. */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_STACK = 1 << 20,
    MOST_STACKS = 1 << 21,
};

static char stack[LONGEST_STACK];
static char *start = stack + LONGEST_STACK - 1; /* a stack comes leaf first, so it grows downwards */
static ENTRY *stacks[MOST_STACKS];
static size_t stack_count;

static void prepend(const char *name, size_t length)
{
    if (length + 1 > (size_t)(start - stack))
        abort();
    start -= length + 1;
    start[0] = ';';
    memcpy(start + 1, name, length);
}

static void count_stack(void)
{
    ENTRY *entry = hsearch((ENTRY){start + 1, NULL}, FIND);
    if (!entry)
        entry = stacks[stack_count++] = hsearch((ENTRY){strdup(start + 1), calloc(1, sizeof(size_t))}, ENTER);
    ++*(size_t *)entry->data;
    start = stack + LONGEST_STACK - 1;
}

int main(void)
{
    char thread[64] = "";
    char *line = NULL;
    size_t room = 0;
    hcreate(MOST_STACKS);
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
    for (size_t i = 0; i < stack_count; i++)
        printf("%s %zu\n", stacks[i]->key, *(size_t *)stacks[i]->data);
    free(line);
    return 0;
}
