#include "model/counters.h"

const struct counter *counters_find(const struct counters *counters, const char *scope, const char *event)
{
    VEC_EACH(counter, &counters->totals)
        if (strcmp(counter->scope, scope) == 0 && strcmp(counter->event, event) == 0)
            return counter;
    return NULL;
}

void counters_add(struct counters *counters, const char *scope, const char *event, uint64_t value)
{
    const struct counter *known = counters_find(counters, scope, event);
    if (known)
        counters->totals.items[known - counters->totals.items].value += value;
    else
        vec_push(&counters->totals, (struct counter){g_strdup(scope), g_strdup(event), value});
}

void counters_clear(struct counters *counters)
{
    VEC_EACH(counter, &counters->totals) {
        g_free(counter->scope);
        g_free(counter->event);
    }
    vec_clear(&counters->totals);
}
