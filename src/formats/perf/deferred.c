#include "formats/perf/deferred.h"

#include "base/buffer.h"

enum {
    MAX_WAITING_SAMPLES = 65536
};

static void deliver_with(struct deferred_samples *deferred, GPtrArray *records, struct cursor user_chain)
{
    byte_buffer chain = {0};
    for (unsigned i = 0; i < records->len; i++) {
        const struct perf_event *event = perf_event_of(deferred->events, records->pdata[i]);
        struct perf_sample sample;
        if (!event || !perf_sample_parse(&event->attr, records->pdata[i], &sample) || !sample_is_deferred(&sample))
            continue;
        chain.count = 0;
        buffer_put(&chain, sample.chain, 8 * ((size_t)sample.chain_length - 2));
        buffer_put_u64(&chain, PERF_CONTEXT_USER);
        buffer_put(&chain, user_chain.next, user_chain.remaining);
        sample.chain = chain.items;
        sample.chain_length = (uint32_t)(chain.count / 8);
        deferred->deliver(event, &sample, deferred->context);
    }
    deferred->count -= records->len;
    vec_clear(&chain);
}

static void give_up(G_GNUC_UNUSED void *cookie, void *records, void *deferred)
{
    deliver_with(deferred, records, (struct cursor){0});
}

void deferred_finish(struct deferred_samples *deferred)
{
    if (deferred->by_cookie)
        g_hash_table_foreach(deferred->by_cookie, give_up, deferred);
    g_clear_pointer(&deferred->by_cookie, g_hash_table_unref);
    g_clear_pointer(&deferred->cookie_of_thread, g_hash_table_unref);
}

static void settle(struct deferred_samples *deferred, void *cookie, struct cursor user_chain)
{
    GPtrArray *records = deferred->by_cookie ? g_hash_table_lookup(deferred->by_cookie, cookie) : NULL;
    if (records) {
        deliver_with(deferred, records, user_chain);
        g_hash_table_remove(deferred->by_cookie, cookie);
    }
}

void deferred_add(struct deferred_samples *deferred, const uint8_t *record, const struct perf_sample *sample)
{
    if (!deferred->by_cookie) {
        deferred->by_cookie = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
        deferred->cookie_of_thread = g_hash_table_new(NULL, NULL);
    }
    void *cookie = GSIZE_TO_POINTER(perf_sample_chain_entry(sample, sample->chain_length - 1));
    /* A new cookie means that the thread has left the kernel since, so the stack of its last one will never come. */
    void *previous = g_hash_table_lookup(deferred->cookie_of_thread, GINT_TO_POINTER(sample->tid));
    if (previous != cookie) {
        settle(deferred, previous, (struct cursor){0});
        g_hash_table_insert(deferred->cookie_of_thread, GINT_TO_POINTER(sample->tid), cookie);
    }
    GPtrArray *records = g_hash_table_lookup(deferred->by_cookie, cookie);
    if (!records)
        g_hash_table_insert(deferred->by_cookie, cookie, records = g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(records, g_memdup2(record, record_size(record)));
    if (++deferred->count > MAX_WAITING_SAMPLES)
        deferred_finish(deferred);
}

void deferred_take_chain(struct deferred_samples *deferred, struct cursor record_body)
{
    void *cookie = GSIZE_TO_POINTER(cursor_u64(&record_body));
    uint64_t length = cursor_u64(&record_body);
    settle(deferred, cookie, cursor_split(&record_body, 8 * MIN(length, UINT16_MAX)));
}
