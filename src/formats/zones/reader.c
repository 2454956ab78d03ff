#include "formats/zones/reader.h"

#include "formats/mesa/names.h"
#include "formats/zones/call_stacks.h"
#include "formats/zones/function_names.h"
#include "model/zones.h"

#include <inttypes.h>

enum {
    BATCH_EVENTS = 1024,
    MOMENT_WINDOW = 1 << 19,
};

struct stream {
    uint32_t lane; /* NO_ID if it is no thread */
    bool starts_midway;
    uint64_t depth;
};

/* Gauges and async spans are shared between threads, whose events come in turns. So they are put in order first. */
struct moment {
    uint64_t time_ns;
    uint64_t value;
    uint32_t order;
    uint32_t stream;
    uint32_t name;
    enum zone_other kind;
};

struct reader {
    struct run *run;
    const struct zone_contents *contents;
    struct zone_feed *feed;
    uint64_t start_ns;      /* what times are counted from */
    uint64_t first_kept_ns; /* by a flight recorder, or 0 */
    bool has_several_processes;
    uint32_t *names; /* the model's, by number */
    struct stream *streams;
    VEC(struct moment) moments;
    VEC(uint32_t) gauge_ids;
    struct id_map gauges;

    uint32_t stream;
    size_t count;
    uint64_t times_ns[BATCH_EVENTS];
    uint32_t codes[BATCH_EVENTS];
};

bool zone_file_is(GBytes *bytes)
{
    size_t length = strlen(ZONE_FILE_MAGIC);
    return g_bytes_get_size(bytes) >= length && memcmp(g_bytes_get_data(bytes, NULL), ZONE_FILE_MAGIC, length) == 0;
}

static char *name_text(const struct zone_contents *contents, const struct zone_name *name)
{
    if (name->kind == ZONE_NAME_MARK) {
        const char *given = g_hash_table_lookup(contents->mark_names, GUINT_TO_POINTER(name->value));
        return given ? g_strdup(given) : g_strdup_printf("mark %d", (int)name->value);
    }
    if (name->kind == ZONE_NAME_FUNCTION && !*name->text && name->line < contents->names.count) {
        g_autofree char *module = g_path_get_basename(contents->names.items[name->line].text);
        return g_strdup_printf("%s+0x%" PRIx64, name->line ? module : "[unknown]", name->value);
    }
    return g_strdup(*name->text ? name->text : UNNAMED_ZONE);
}

static void add_names_and_lanes(struct reader *reader)
{
    const struct zone_contents *contents = reader->contents;
    reader->names = g_new(uint32_t, contents->names.count);
    VEC_EACH(name, &contents->names) {
        g_autofree char *text = name_text(contents, name);
        reader->names[name - contents->names.items] = zones_name(reader->feed, text, strlen(text));
    }
    reader->streams = g_new(struct stream, contents->threads.count);
    uint32_t pid = 0;
    VEC_EACH(thread, &contents->threads) {
        struct stream *stream = &reader->streams[thread - contents->threads.items];
        *stream = (struct stream){NO_ID, thread->flags & ZONE_THREAD_WAS_FORKED || reader->first_kept_ns, 0};
        if (!thread->tid)
            continue;
        stream->lane = zones_new_thread(reader->feed, (int32_t)thread->pid, (int32_t)thread->tid);
        if (*thread->name)
            zones_name_thread(reader->feed, stream->lane, thread->name);
        if (*thread->process)
            zones_name_process(reader->feed, (int32_t)thread->pid, thread->process);
        reader->has_several_processes |= pid && pid != thread->pid;
        pid = thread->pid;
    }
}

static uint64_t elapsed(const struct reader *reader, uint64_t time_ns)
{
    return MAX(time_ns, reader->start_ns) - reader->start_ns;
}

/* NO_ID if the filter leaves it out. */
static uint32_t gauge_of(struct reader *reader, const struct moment *moment)
{
    uint32_t index = id_map_intern(&reader->gauges, moment->name, moment->stream, reader->gauge_ids.count);
    if (index < reader->gauge_ids.count)
        return reader->gauge_ids.items[index];
    const struct zone_thread_facts *thread = &reader->contents->threads.items[moment->stream];
    const struct zone_name *name = &reader->contents->names.items[moment->name];
    g_autofree char *source = !thread->tid                    ? g_strdup(*thread->name ? thread->name : NULL)
                              : reader->has_several_processes ? g_strdup_printf("process %u", thread->pid)
                                                              : NULL;
    bool is_taken = !thread->tid || zones_takes_process(reader->feed, (int32_t)thread->pid);
    vec_push(&reader->gauge_ids,
             is_taken ? gauges_id(&reader->run->timeline.gauges, name->text,
                                  name->kind == ZONE_NAME_GAUGE && *name->file ? name->file : NULL, source)
                      : NO_ID);
    return reader->gauge_ids.items[index];
}

static void add_moment(struct reader *reader, const struct moment *moment)
{
    if (moment->kind != ZONE_OTHER_GAUGE) {
        zones_add_async(reader->feed,
                        (struct async_event){.pid = (int32_t)reader->contents->threads.items[moment->stream].pid,
                                             .name = reader->names[moment->name],
                                             .cookie = moment->value,
                                             .time_ns = moment->time_ns,
                                             .is_end = moment->kind == ZONE_OTHER_ASYNC_END});
        return;
    }
    uint64_t bits = __builtin_bswap64(moment->value);
    double value;
    memcpy(&value, &bits, sizeof value);
    uint32_t gauge = gauge_of(reader, moment);
    if (gauge != NO_ID)
        gauges_set(&reader->run->timeline.gauges, gauge, moment->time_ns, value);
}

static int compare_moments(const void *left, const void *right)
{
    const struct moment *a = left;
    const struct moment *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

static void add_oldest_moments(struct reader *reader, size_t count)
{
    struct moment *moments = reader->moments.items;
    bool is_in_order = true;
    for (size_t i = 1; i < reader->moments.count && is_in_order; i++)
        is_in_order = moments[i - 1].time_ns <= moments[i].time_ns;
    if (!is_in_order)
        vec_sort(&reader->moments, compare_moments);
    for (size_t i = 0; i < count; i++)
        add_moment(reader, &moments[i]);
    reader->moments.count -= count;
    for (size_t i = 0; i < reader->moments.count; i++) {
        moments[i] = moments[count + i];
        moments[i].order = (uint32_t)i;
    }
}

/* Leaves out the ends of zones that began before a fork, or before what a flight recorder kept. */
static void drop_orphans(struct reader *reader, struct stream *stream)
{
    size_t kept = 0;
    for (size_t i = 0; i < reader->count; i++) {
        enum zone_event_kind kind = reader->codes[i] & ((1 << ZONE_KIND_BITS) - 1);
        if (kind == ZONE_END && !stream->depth)
            continue;
        stream->depth += (uint64_t)(kind == ZONE_BEGIN) - (kind == ZONE_END);
        reader->times_ns[kept] = reader->times_ns[i];
        reader->codes[kept++] = reader->codes[i];
    }
    reader->count = kept;
}

static void add_batch(struct reader *reader)
{
    struct stream *stream = &reader->streams[reader->stream];
    if (stream->starts_midway)
        drop_orphans(reader, stream);
    if (stream->lane != NO_ID)
        zones_add_events(reader->feed, stream->lane, reader->times_ns, reader->codes, reader->count);
    reader->count = 0;
}

static void add_to_batch(struct reader *reader, uint64_t time_ns, enum zone_event_kind kind, uint32_t name)
{
    reader->times_ns[reader->count] = elapsed(reader, time_ns);
    reader->codes[reader->count] = zone_code(kind, name);
    if (++reader->count == BATCH_EVENTS)
        add_batch(reader);
}

static void add_gpu_span(struct reader *reader, uint32_t name, uint64_t time_ns, const uint64_t arguments[3])
{
    uint64_t start_ns = time_ns - (uint64_t)unzigzag(arguments[0]);
    uint32_t lane = zones_gpu_queue(reader->feed, (int32_t)reader->contents->threads.items[reader->stream].pid,
                                    reader->contents->names.items[arguments[2]].text);
    if (start_ns >= reader->first_kept_ns && start_ns + arguments[1] >= start_ns)
        zones_add_gpu_span(reader->feed, lane, reader->names[name], elapsed(reader, start_ns),
                           elapsed(reader, start_ns + arguments[1]));
}

static void read_other(struct reader *reader, uint32_t name, uint64_t time_ns, struct cursor *column)
{
    uint64_t kind = cursor_varint(column);
    uint64_t arguments[3];
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
        arguments[i] = cursor_varint(column);
    column->overrun |= kind == ZONE_OTHER_GPU_SPAN && arguments[2] >= reader->contents->names.count;
    if (column->overrun || time_ns < reader->first_kept_ns)
        return;
    uint32_t lane = reader->streams[reader->stream].lane;
    if (kind == ZONE_OTHER_FRAME && lane != NO_ID) {
        add_batch(reader);
        zones_add_frame(reader->feed, lane, elapsed(reader, time_ns), arguments[0]);
    } else if (kind == ZONE_OTHER_COUNT && lane != NO_ID) {
        zones_add_value(reader->feed, lane, reader->names[name], elapsed(reader, time_ns),
                        (double)unzigzag(arguments[0]));
    } else if (kind == ZONE_OTHER_GAUGE || kind == ZONE_OTHER_ASYNC_BEGIN || kind == ZONE_OTHER_ASYNC_END) {
        if (reader->moments.count == MOMENT_WINDOW)
            add_oldest_moments(reader, MOMENT_WINDOW / 2);
        struct moment moment = {elapsed(reader, time_ns), arguments[0], (uint32_t)reader->moments.count,
                                reader->stream,           name,         (enum zone_other)kind};
        vec_push(&reader->moments, moment);
    } else if (kind == ZONE_OTHER_GPU_SPAN) {
        add_gpu_span(reader, name, time_ns, arguments);
    } else if (kind == ZONE_OTHER_GAP) {
        add_batch(reader);
        zones_lose(reader->feed, lane, arguments[0]);
    }
}

static inline uint64_t take_varint(struct cursor *column)
{
    if (G_LIKELY(column->remaining && *column->next < 0x80)) {
        column->remaining--;
        return *column->next++;
    }
    return cursor_varint(column);
}

static inline uint64_t take_step(uint8_t first, struct cursor *rest)
{
    return first < 0x80 ? first : (first & 0x7f) | take_varint(rest) << 7;
}

/* False if the block is damaged. What comes before the damage is kept. */
static bool read_events(struct reader *reader, const struct cursor columns[ZONE_COLUMNS])
{
    struct cursor operations = columns[ZONE_COLUMN_OPERATIONS];
    struct cursor first = columns[ZONE_COLUMN_STEP_FIRST];
    struct cursor rest = columns[ZONE_COLUMN_STEP_REST];
    struct cursor arguments = columns[ZONE_COLUMN_ARGUMENTS];
    size_t name_count = 0; /* so that nothing is taken before the block has named a thread */
    uint64_t time_ns = 0;
    for (size_t i = 0; i < first.remaining; i++) {
        uint64_t operation = take_varint(&operations);
        uint64_t number = operation >> ZONE_OP_BITS;
        enum zone_operation kind = operation & ((1 << ZONE_OP_BITS) - 1);
        time_ns += take_step(first.next[i], &rest);
        if (G_UNLIKELY(operations.overrun || rest.overrun || (kind != ZONE_OP_THREAD && number >= name_count)))
            return false;
        if (G_LIKELY(kind <= ZONE_OP_END)) {
            _Static_assert((int)ZONE_OP_BEGIN == ZONE_BEGIN && (int)ZONE_OP_END == ZONE_END, "kinds carry over");
            if (G_LIKELY(time_ns >= reader->first_kept_ns))
                add_to_batch(reader, time_ns, (enum zone_event_kind)kind, reader->names[number]);
            continue;
        }
        if (kind == ZONE_OP_OTHER) {
            read_other(reader, (uint32_t)number, time_ns, &arguments);
        } else if (number < reader->contents->threads.count) {
            add_batch(reader);
            reader->stream = (uint32_t)number;
            time_ns = cursor_varint(&arguments);
            name_count = reader->contents->names.count;
        } else {
            return false;
        }
        if (arguments.overrun)
            return false;
    }
    return !operations.remaining && !rest.remaining && !arguments.remaining;
}

static bool unpack_columns(struct zone_blocks *blocks, struct zone_block *block, struct cursor columns[ZONE_COLUMNS])
{
    bool is_whole = true;
    for (size_t i = 0; i < ZONE_COLUMNS; i++)
        is_whole &= !(columns[i] = zone_block_part(blocks, block, i)).overrun;
    return is_whole;
}

/* The time of the first event, which comes after its block's first change of thread. */
static uint64_t first_event_ns(const struct input *input)
{
    struct zone_blocks blocks;
    struct zone_block block;
    struct cursor columns[ZONE_COLUMNS];
    uint64_t time_ns = 0;
    zone_blocks_start(&blocks, input);
    while (!time_ns && zone_blocks_next(&blocks, &block))
        if (block.type == ZONE_BLOCK_EVENTS && unpack_columns(&blocks, &block, columns) &&
            cursor_take(&columns[ZONE_COLUMN_STEP_FIRST], 1))
            time_ns = cursor_varint(&columns[ZONE_COLUMN_ARGUMENTS]) +
                      take_step(cursor_u8(&columns[ZONE_COLUMN_STEP_FIRST]), &columns[ZONE_COLUMN_STEP_REST]);
    zone_blocks_clear(&blocks);
    return time_ns;
}

/* Returns the offset of the first damaged block, or 0. */
static size_t read_blocks(struct reader *reader, const struct input *input, const struct read_options *options)
{
    struct zone_blocks blocks;
    size_t damage_offset = 0;
    bool is_in_damage = false;
    zone_blocks_start(&blocks, input);
    for (struct zone_block block; zone_blocks_next(&blocks, &block);) {
        struct cursor columns[ZONE_COLUMNS];
        if (block.type != ZONE_BLOCK_EVENTS)
            continue;
        bool is_whole = unpack_columns(&blocks, &block, columns) && read_events(reader, columns);
        add_batch(reader);
        for (size_t i = 0; !is_whole && !is_in_damage && i < reader->contents->threads.count; i++)
            zones_lose(reader->feed, reader->streams[i].lane, 0);
        is_in_damage = !is_whole;
        if (!is_whole && !damage_offset)
            damage_offset = block.offset;
        if (options->progress)
            options->progress((double)blocks.offset / (double)g_bytes_get_size(input->bytes), options->context);
    }
    zone_blocks_clear(&blocks);
    add_oldest_moments(reader, reader->moments.count);
    return damage_offset;
}

static void add_caveats(struct run *run, const struct zone_contents *contents, const char *name, size_t damage_offset)
{
    VEC_EACH(note, &contents->notes)
        run_add_caveat(run, *note);
    if (damage_offset) {
        g_autofree char *message = g_strdup_printf("%s: offset %zu: a block is damaged", name, damage_offset);
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "only what could be read is reported",
                                            "copy the file again, or trace again"});
    }
    if (!contents->ending.time_ns) {
        g_autofree char *message =
            g_strdup_printf("%s: offset %zu: the trace was not finished", name, contents->end_offset);
        run_add_caveat(run, (struct caveat){CAVEAT_UNFINISHED_FILE, message,
                                            "hotlens was killed, ran out of disk space or is still recording",
                                            "all that was written is reported"});
    }
    if (contents->ending.overwritten) {
        g_autofree char *cause =
            g_strdup_printf("the flight recorder let %" PRIu64 " earlier events go", contents->ending.overwritten);
        run_add_caveat(run, (struct caveat){"flight_recorder", "Only the end of the run is in the trace", cause,
                                            "keep more with --last"});
    }
}

bool zone_file_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    g_auto(zone_contents) contents = {0};
    if (!zone_contents_read(&contents, input, error))
        return false;
    if (options->mark_names) {
        g_hash_table_unref(contents.mark_names);
        if (!(contents.mark_names = mark_names_read(options->mark_names, error)))
            return false;
    }
    zone_name_functions(&contents, &options->search, NULL, NULL);
    contents.facts.file = input->name;

    g_autofree struct reader *reader = g_new0(struct reader, 1);
    reader->run = run;
    reader->contents = &contents;
    uint64_t first_ns = first_event_ns(input);
    reader->first_kept_ns = contents.ending.overwritten ? first_ns : 0;
    struct clock_anchor anchor = {MAX(contents.start_ns, reader->first_kept_ns), contents.start_ns, contents.real_ns,
                                  first_ns ? first_ns : contents.ending.time_ns};
    bool follows_its_schedule = run->file_count == 2 && run->schedule && !run_has_profile(run) &&
                                timeline_shares_clock(&run->timeline, &anchor);
    if (run->file_count == 1 || follows_its_schedule)
        run_set_facts(run, &contents.facts);
    reader->feed = zones_open(run, &options->filter, &anchor);
    reader->start_ns = zones_start_ns(reader->feed);
    add_names_and_lanes(reader);
    size_t damage_offset = read_blocks(reader, input, options);
    zones_lose(reader->feed, NO_ID, contents.ending.dropped);
    zones_close(reader->feed, elapsed(reader, contents.ending.time_ns));
    zone_add_call_stacks(run, &contents, options);
    add_caveats(run, &contents, input->name, contents.damage_offset ? contents.damage_offset : damage_offset);

    g_free(reader->names);
    g_free(reader->streams);
    vec_clear(&reader->moments);
    vec_clear(&reader->gauge_ids);
    id_map_clear(&reader->gauges);
    return true;
}
