#include "formats/pprof/writer.h"

#include "base/error.h"
#include "base/protobuf_writer.h"
#include "formats/pprof/format.h"
#include "formats/pprof/job_notes.h"
#include "model/call_tree.h"
#include "model/whole_stacks.h"

#include <inttypes.h>
#include <libdeflate.h>

enum {
    GZIP_LEVEL = 1,
    MAPPING_SPACE_BITS = 36, /* no file is larger */
    PAGE_MASK = 0xfff,
};

struct mapping {
    uint32_t id; /* 0 if nothing refers to it */
    uint64_t lowest, highest;
    uint64_t base;
    bool has_lines;
};

struct pprof_stream {
    struct run *run;
    struct profile *profile;
    byte_buffer out;
    FILE *file;
    bool is_packed;
    size_t event_count; /* when the types were written */
    struct string_pool strings;
    struct named_stacks stacks;
    uint32_t *columns; /* for each event, that of its total; the number of samples is before it */
    size_t column_count;
    struct mapping *mappings;     /* for each module */
    VEC(uint32_t) location_ids;   /* 0 for one that nothing refers to */
    VEC(uint32_t) used_locations; /* in the order of their ids, which follow those of the cut markers */
    bool has_marker[STACK_END_COUNT];
    struct id_map function_ids;
};

static uint32_t string_index(struct pprof_stream *writer, const char *text)
{
    /* Readers may refuse a whole file for one string that is not UTF-8, and the kernel cuts threads' names anywhere. */
    g_autofree char *mended = text && !g_utf8_validate(text, -1, NULL) ? g_utf8_make_valid(text, -1) : NULL;
    return text ? string_pool_id(&writer->strings, mended ? mended : text) : 0;
}

static void put_string(struct pprof_stream *writer, uint32_t number, const char *text)
{
    proto_put_unless_zero(&writer->out, number, string_index(writer, text));
}

static bool has_sample_counts(const struct profile_event *event)
{
    return !event->is_exact && !event->is_summed;
}

static const char *unit_of(const struct profile_event *event)
{
    return event->counts_time ? "nanoseconds" : event->unit ? event->unit : "count";
}

static void put_type(struct pprof_stream *writer, uint32_t number, const char *name, const char *unit,
                     const char *event, unsigned flags)
{
    size_t type = proto_begin(&writer->out, number);
    put_string(writer, PPROF_TYPE_NAME, name);
    put_string(writer, PPROF_TYPE_UNIT, unit);
    put_string(writer, PPROF_TYPE_EVENT, event);
    proto_put_unless_zero(&writer->out, PPROF_TYPE_FLAGS, flags);
    proto_end(&writer->out, type);
}

/* Servers know CPU time as "samples" and "cpu", and make a metric's name of any other type's, in which ':' separates.
 */
static char *type_name(const struct profile *profile, const struct profile_event *event, GHashTable *taken)
{
    bool is_cpu_time = event->counts_time &&
                       (g_str_has_prefix(event->name, "cpu-clock") || g_str_has_prefix(event->name, "task-clock"));
    char *name = g_strcanon(g_strdup(is_cpu_time ? "cpu" : event->name), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
    if (g_hash_table_contains(taken, name)) {
        g_autofree char *plain = name;
        name = g_strdup_printf("%s_%td", plain, event - profile->events.items + 1);
    }
    g_hash_table_add(taken, name);
    return name;
}

static void put_types(struct pprof_stream *writer)
{
    const struct profile *profile = writer->profile;
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const struct profile_event *main_event = NULL;
    const char *main_name = NULL;
    VEC_EACH(event, &profile->events) {
        const char *name = type_name(profile, event, taken);
        if (has_sample_counts(event)) {
            bool is_first = !writer->column_count && strcmp(name, "samples") != 0;
            g_autofree char *samples = is_first ? g_strdup("samples") : g_strconcat(name, "_samples", NULL);
            put_type(writer, PPROF_SAMPLE_TYPE, samples, "count", NULL, PPROF_IS_SAMPLES);
            writer->column_count++;
        }
        put_type(writer, PPROF_SAMPLE_TYPE, name, unit_of(event), event->name,
                 event->counts_waiting * PPROF_IS_WAITING | !event->has_stacks * PPROF_LACKS_STACKS |
                     event->excludes_kernel * PPROF_EXCLUDES_KERNEL | event->has_skid * PPROF_HAS_SKID);
        writer->columns[event - profile->events.items] = (uint32_t)writer->column_count++;
        if (!main_event || (!main_event->cost.total && event->cost.total)) {
            main_event = event;
            main_name = name;
        }
    }
    if (!main_event)
        return;
    put_string(writer, PPROF_DEFAULT_TYPE, main_name);
    put_type(writer, PPROF_PERIOD_TYPE, main_name, unit_of(main_event), NULL, 0);
    struct cost cost = main_event->cost;
    proto_put_number(&writer->out, PPROF_PERIOD,
                     has_sample_counts(main_event) && cost.samples ? MAX(cost.total / cost.samples, 1) : 1);
}

/* Numbers are written as text: servers drop numeric labels, and pprof drops one that is 0. */
static void put_label(struct pprof_stream *writer, byte_buffer *labels, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    size_t label = proto_begin(labels, PPROF_SAMPLE_LABEL);
    proto_put_number(labels, PPROF_LABEL_KEY, string_index(writer, key));
    proto_put_number(labels, PPROF_LABEL_TEXT, string_index(writer, text));
    proto_end(labels, label);
}

static void put_number_label(struct pprof_stream *writer, byte_buffer *labels, const char *key, bool is_known,
                             int64_t number)
{
    char text[24];
    g_snprintf(text, sizeof text, "%" PRId64, number);
    put_label(writer, labels, key, is_known ? text : NULL);
}

static void make_labels(struct pprof_stream *writer, uint32_t thread_id, byte_buffer *labels)
{
    labels->count = 0;
    if (!writer->profile->keeps_threads_apart)
        return;
    const struct profile_thread *thread = &writer->profile->threads.items[thread_id];
    const struct profile_process *process = &writer->profile->processes.items[thread->process];
    put_label(writer, labels, "thread", thread->name);
    put_number_label(writer, labels, "tid", thread->tid, thread->tid);
    put_label(writer, labels, "process", process->name);
    put_number_label(writer, labels, "pid", process->pid, process->pid);
    put_label(writer, labels, "host", process->host);
    put_number_label(writer, labels, "rank", process->has_rank, process->rank);
}

static uint32_t location_id(struct pprof_stream *writer, uint32_t location)
{
    if (!writer->location_ids.items[location]) {
        writer->location_ids.items[location] = STACK_END_COUNT + (uint32_t)writer->used_locations.count;
        vec_push(&writer->used_locations, location);
    }
    return writer->location_ids.items[location];
}

static void put_stack(struct pprof_stream *writer, uint32_t stack)
{
    const struct path_node *nodes = writer->profile->stacks.nodes.items;
    size_t locations = proto_begin(&writer->out, PPROF_SAMPLE_LOCATIONS);
    uint32_t root = stack;
    for (; root >= ROOT_COUNT; root = nodes[root].parent)
        buffer_put_varint(&writer->out, location_id(writer, nodes[root].label));
    if (root < STACK_END_COUNT && writer->stacks.of_node[stack].end != STACK_COMPLETE) {
        buffer_put_varint(&writer->out, root);
        writer->has_marker[root] = true;
    }
    proto_end(&writer->out, locations);
    uint32_t stored = root == ROOT_AS_RECORDED ? PPROF_ROOT_UNCHECKED
                      : root == ROOT_NO_STACK  ? PPROF_ROOT_NO_STACK
                                               : root;
    proto_put_number(&writer->out, PPROF_SAMPLE_ROOT, stored + 1);
}

static void put_samples(struct pprof_stream *writer, const stack_costs *costs)
{
    g_autofree uint64_t *values = g_new(uint64_t, writer->column_count);
    byte_buffer labels = {0};
    for (size_t next = 0; next < costs->count;) {
        const struct stack_cost *first = &costs->items[next];
        if (!next || first[-1].thread != first->thread)
            make_labels(writer, first->thread, &labels);
        memset(values, 0, writer->column_count * sizeof *values);
        for (const struct stack_cost *cost = first;
             next < costs->count && cost->thread == first->thread && cost->stack == first->stack; cost++, next++) {
            values[writer->columns[cost->event]] += cost->cost.total;
            if (has_sample_counts(&writer->profile->events.items[cost->event]))
                values[writer->columns[cost->event] - 1] += cost->cost.samples;
        }
        size_t sample = proto_begin(&writer->out, PPROF_SAMPLE);
        put_stack(writer, first->stack);
        size_t packed = proto_begin(&writer->out, PPROF_SAMPLE_VALUES);
        for (size_t i = 0; i < writer->column_count; i++)
            buffer_put_varint(&writer->out, values[i]);
        proto_end(&writer->out, packed);
        buffer_put(&writer->out, labels.items, labels.count);
        proto_end(&writer->out, sample);
    }
    vec_clear(&labels);
}

static struct mapping *mapping_of(const struct pprof_stream *writer, const struct location *location)
{
    return &writer->mappings[writer->profile->modules.items[location->module].first_alike];
}

/* An exact count's address is no file offset, and so has no place in a mapping. */
static uint64_t address_of(const struct pprof_stream *writer, const struct location *location)
{
    const struct profile *profile = writer->profile;
    bool is_counted = !location->is_given && profile->exact_frame_ids.count && !location->function_start;
    return is_counted && module_is_file(profile_module(profile, location->module)) ? 0 : location->address;
}

static void put_mapping(struct pprof_stream *writer, const struct module *module, struct mapping *mapping, uint32_t id)
{
    /* A profile has offsets in files, whatever process they were in. Each file gets a place of its own. */
    mapping->id = id;
    mapping->base =
        module_is_file(module) && !(mapping->highest >> MAPPING_SPACE_BITS) ? (uint64_t)id << MAPPING_SPACE_BITS : 0;
    const struct build_id *build_id =
        module == module->set->kernel ? &module->set->kernel_identity.build_id : &module->identity.build_id;
    uint64_t offset = mapping->lowest & ~(uint64_t)PAGE_MASK;
    byte_buffer *out = &writer->out;
    size_t message = proto_begin(out, PPROF_MAPPING);
    proto_put_number(out, PPROF_ID, id);
    proto_put_number(out, PPROF_MAPPING_START, mapping->base + offset);
    proto_put_number(out, PPROF_MAPPING_LIMIT, mapping->base + MIN(mapping->highest | PAGE_MASK, UINT64_MAX - 1) + 1);
    proto_put_number(out, PPROF_MAPPING_OFFSET, offset);
    put_string(writer, PPROF_MAPPING_PATH, module->identity.path);
    put_string(writer, PPROF_MAPPING_BUILD_ID, build_id_text(build_id).hex);
    proto_put_number(out, PPROF_MAPPING_HAS_FUNCTIONS, true);
    for (uint32_t flag = PPROF_MAPPING_HAS_FILES; flag <= PPROF_MAPPING_HAS_INLINED; flag++)
        proto_put_unless_zero(out, flag, mapping->has_lines);
    proto_end(out, message);
}

static void put_mappings(struct pprof_stream *writer)
{
    const struct profile *profile = writer->profile;
    VEC_EACH(id, &writer->used_locations) {
        const struct location *location = &profile->locations.items[*id];
        struct mapping *mapping = mapping_of(writer, location);
        uint64_t address = address_of(writer, location);
        if (address)
            mapping->lowest = mapping->lowest ? MIN(mapping->lowest, address) : address;
        mapping->highest = MAX(mapping->highest, address);
        mapping->has_lines |= location_frames(profile, location)->line > 0;
        mapping->id = NO_ID;
    }
    /* The first is taken for the program itself. */
    uint32_t count = 0;
    for (enum module_kind kind = 0; kind < MODULE_KIND_COUNT; kind++)
        for (uint32_t i = 0; i < profile->modules.count; i++)
            if (writer->mappings[i].id && profile_module(profile, i)->kind == kind)
                put_mapping(writer, profile_module(profile, i), &writer->mappings[i], ++count);
}

/* pprof's function has the file of its lines, so one of ours may become several. */
static uint32_t function_id(struct pprof_stream *writer, const struct frame *frame)
{
    struct profile *profile = writer->profile;
    size_t next = writer->function_ids.count + 1;
    uint32_t id = id_map_intern(&writer->function_ids, frame->function, frame->file, next);
    if (id < next)
        return id;
    const struct function *function = &profile->functions.items[frame->function];
    const char *file = frame->file != NO_ID ? string_pool_text(&profile->strings, frame->file) : function->file;
    size_t message = proto_begin(&writer->out, PPROF_FUNCTION);
    proto_put_number(&writer->out, PPROF_ID, id);
    put_string(writer, PPROF_FUNCTION_NAME, profile_function_name(profile, frame->function));
    put_string(writer, PPROF_FUNCTION_LINKAGE_NAME, function->linkage_name);
    put_string(writer, PPROF_FUNCTION_FILE, file);
    if (g_strcmp0(file, function->file) != 0)
        proto_put_number(&writer->out, PPROF_FUNCTION_OWN_FILE, string_index(writer, function->file) + 1);
    proto_end(&writer->out, message);
    return id;
}

static void put_location(struct pprof_stream *writer, uint32_t id, uint32_t mapping, uint64_t address,
                         const struct frame *frames, size_t frame_count)
{
    for (size_t i = 0; i < frame_count; i++)
        function_id(writer, &frames[i]);
    byte_buffer *out = &writer->out;
    size_t message = proto_begin(out, PPROF_LOCATION);
    proto_put_number(out, PPROF_ID, id);
    proto_put_unless_zero(out, PPROF_LOCATION_MAPPING, mapping);
    proto_put_unless_zero(out, PPROF_LOCATION_ADDRESS, address);
    for (size_t i = 0; i < frame_count; i++) {
        size_t line = proto_begin(out, PPROF_LOCATION_LINE);
        proto_put_number(out, PPROF_LINE_FUNCTION,
                         id_map_get(&writer->function_ids, frames[i].function, frames[i].file));
        proto_put_unless_zero(out, PPROF_LINE_NUMBER, frames[i].line);
        proto_end(out, line);
    }
    proto_end(out, message);
}

static void put_locations(struct pprof_stream *writer)
{
    const struct profile *profile = writer->profile;
    for (uint32_t end = STACK_COMPLETE + 1; end < STACK_END_COUNT; end++)
        if (writer->has_marker[end])
            put_location(writer, end, 0, 0, &(struct frame){writer->stacks.cut_function[end], 0, NO_ID}, 1);
    VEC_EACH(id, &writer->used_locations) {
        const struct location *location = &profile->locations.items[*id];
        const struct mapping *mapping = mapping_of(writer, location);
        uint64_t address = address_of(writer, location);
        put_location(writer, writer->location_ids.items[*id], mapping->id, address ? mapping->base + address : 0,
                     location_frames(profile, location), location->frame_count);
    }
}

static void put_facts(struct pprof_stream *writer)
{
    const struct run *run = writer->run;
    g_autofree char *command = g_strconcat(PPROF_COMMAND_COMMENT, run->facts.command, NULL);
    g_autofree char *lost = g_strdup_printf(PPROF_LOST_COMMENT "%" PRIu64, run->lost_records);
    put_string(writer, PPROF_COMMENT, run->facts.command ? command : NULL);
    put_string(writer, PPROF_COMMENT, run->lost_records ? lost : NULL);
    put_string(writer, PPROF_COMMENT, whole_stacks_are_estimated(writer->profile) ? PPROF_ESTIMATE_COMMENT : NULL);
    g_autoptr(GPtrArray) notes = job_notes_of(run);
    for (unsigned i = 0; i < notes->len; i++)
        put_string(writer, PPROF_COMMENT, notes->pdata[i]);
    proto_put_unless_zero(&writer->out, PPROF_DURATION_NS, run->duration_ns);
    const struct module_set *first = run->module_sets->len ? run->module_sets->pdata[0] : NULL;
    uint64_t ended_ns = first ? first->search.recorded_real_ns : 0;
    proto_put_unless_zero(&writer->out, PPROF_TIME_NS, ended_ns - MIN(ended_ns, run->duration_ns));
}

static void write_gzipped(const byte_buffer *bytes, FILE *out)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    size_t bound = libdeflate_gzip_compress_bound(compressor, bytes->count);
    g_autofree void *packed = g_malloc(bound);
    fwrite(packed, 1, libdeflate_gzip_compress(compressor, bytes->items, bytes->count, packed, bound), out);
    libdeflate_free_compressor(compressor);
}

/* Fields can be joined end to end, and so can gzip's members. */
static void write_pending(struct pprof_stream *writer)
{
    if (writer->is_packed)
        write_gzipped(&writer->out, writer->file);
    else if (writer->out.count)
        fwrite(writer->out.items, 1, writer->out.count, writer->file);
    writer->out.count = 0;
}

struct pprof_stream *pprof_stream_open(struct run *run, FILE *out, bool is_packed)
{
    struct pprof_stream *writer = g_new(struct pprof_stream, 1);
    *writer = (struct pprof_stream){run, &run->profile, .file = out, .is_packed = is_packed};
    string_pool_id(&writer->strings, "");
    return writer;
}

static bool put_costs(struct pprof_stream *writer, GError **error)
{
    struct profile *profile = writer->profile;
    if (!writer->event_count) {
        writer->event_count = profile->events.count;
        writer->columns = g_new(uint32_t, profile->events.count);
        put_types(writer);
    }
    if (profile->events.count > writer->event_count)
        return fail(error, "the event %s is not in the first files; choose the events with -e",
                    profile->events.items[writer->event_count].name);
    stack_costs costs = whole_stacks_build(profile);
    vec_extend_to(&writer->location_ids, profile->locations.count);
    named_stacks_clear(&writer->stacks);
    named_stacks_build(&writer->stacks, profile);
    put_samples(writer, &costs);
    vec_clear(&costs);
    return true;
}

bool pprof_stream_flush(struct pprof_stream *writer, GError **error)
{
    if (!put_costs(writer, error))
        return false;
    write_pending(writer);
    struct profile *profile = writer->profile;
    profile->costs.count = profile->first_costs.count = 0;
    id_map_empty(&profile->cost_ids);
    return true;
}

bool pprof_stream_finish(struct pprof_stream *writer, GError **error)
{
    if (!put_costs(writer, error))
        return false;
    writer->mappings = g_new0(struct mapping, writer->profile->modules.count);
    put_mappings(writer);
    put_locations(writer);
    put_facts(writer);
    VEC_EACH(text, &writer->strings.strings)
        proto_put_text(&writer->out, PPROF_STRING, *text);
    write_pending(writer);
    return true;
}

void pprof_stream_free(struct pprof_stream *writer)
{
    vec_clear(&writer->out);
    string_pool_clear(&writer->strings);
    named_stacks_clear(&writer->stacks);
    g_free(writer->columns);
    g_free(writer->mappings);
    vec_clear(&writer->location_ids);
    vec_clear(&writer->used_locations);
    id_map_clear(&writer->function_ids);
    g_free(writer);
}

void pprof_write(struct run *run, FILE *out)
{
    struct pprof_stream *writer = pprof_stream_open(run, out, true);
    pprof_stream_finish(writer, NULL);
    pprof_stream_free(writer);
}
