/* Builds and frees a short list for each request. The fix takes its nodes from an array on the stack. */
#include "planted.h"

enum {
    NODES = 64,
    REQUESTS = 60000
};

struct node {
    struct node *next;
    unsigned value;
};

OPAQUE static unsigned sum_of(const struct node *list)
{
    unsigned sum = 0;
    for (; list; list = list->next)
        sum += list->value;
    return sum;
}

static unsigned serve_from_heap(unsigned request)
{
    struct node *list = NULL;
    for (unsigned i = 0; i < NODES; i++) {
        struct node *node = malloc(sizeof *node); /* PROBLEM */
        if (!node)
            abort();
        *node = (struct node){list, request + i};
        list = node;
    }
    unsigned sum = sum_of(list);
    for (struct node *next; list; list = next) {
        next = list->next;
        free(list);
    }
    return sum;
}

static unsigned serve_from_array(unsigned request)
{
    struct node nodes[NODES];
    for (unsigned i = 0; i < NODES; i++)
        nodes[i] = (struct node){i ? &nodes[i - 1] : NULL, request + i};
    return sum_of(&nodes[NODES - 1]);
}

int main(int argc, char **argv)
{
    bool is_fixed = wants_fix(argc, argv);
    unsigned sum = 0;
    for (unsigned request = 0; request < REQUESTS; request++)
        sum += is_fixed ? serve_from_array(request) : serve_from_heap(request);
    printf("%u\n", sum);
}
