#include "formats/perf/hiperf.h"

#include "formats/perf/stream.h"

enum {
    FEATURE_SYMBOL_FILES = 192,
    FEATURE_WORKLOAD = 193,
    FEATURE_RECORD_TIME = 194,
    FEATURE_CPU_OFF = 195,
    FEATURE_STACK_TABLE = 197,
};

/* A node is an address, its caller's index, and a bit that sets the address's upper bits. A sample's reference is its
 * leaf's index, then the chain's length. */
enum {
    ADDRESS_BITS = 40,
    INDEX_BITS = 23,
    INDEX_MASK = (1 << INDEX_BITS) - 1,
};

/* HarmonyOS's own kernel adds a list of processes to a sample, just before the stack copy. */
#define SAMPLE_SERVER_PIDS (UINT64_C(1) << 31)

bool hiperf_wrote(const struct perf_file *file)
{
    return file->features[FEATURE_SYMBOL_FILES].remaining || file->features[FEATURE_RECORD_TIME].remaining;
}

bool hiperf_traces_off_cpu(const struct perf_file *file)
{
    return file->features[FEATURE_CPU_OFF].remaining > 0;
}

void hiperf_describe(const struct perf_file *file, struct run_facts *facts)
{
    struct cursor feature = file->features[FEATURE_WORKLOAD];
    const char *workload = feature_string(&feature);
    facts->recorder = "hiperf";
    if (*workload)
        facts->command = workload;
}

static void add_build_id(struct module_set *modules, const char *path, const char *hex)
{
    struct build_id id = build_id_take_hex(&hex);
    if (id.size && !*hex)
        module_set_add_build_id(modules, path, &id);
}

/* A kernel module is listed by its path, but mapped by its name. */
static struct symbol_file *kernel_module_file(struct symbol_files *files, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    name[strcspn(name, ".")] = '\0';
    return symbol_files_add(files, g_strdelimit(name, "-", '_'));
}

static void read_symbol_file(struct cursor *feature, struct symbol_files *files, bool is_arm)
{
    enum {
        FILE_KERNEL_MODULE = 1 /* its addresses count from the start of its memory */
    };
    const char *path = feature_string(feature);
    uint32_t type = cursor_u32(feature);
    struct symbol_file *file =
        type == FILE_KERNEL_MODULE ? kernel_module_file(files, path) : symbol_files_add(files, path);
    file->code_address = cursor_u64(feature);
    file->code_offset = cursor_u64(feature);
    file->has_code_offset = true;
    if (type == FILE_KERNEL_MODULE || file->code_address == UINT64_MAX)
        file->code_address = file->code_offset = 0;
    add_build_id(files->modules, path, feature_string(feature));
    for (uint32_t count = cursor_u32(feature); count && !feature->overrun; count--) {
        uint64_t address = cursor_u64(feature) & ~(uint64_t)is_arm; /* the lowest bit marks Thumb code */
        uint32_t size = cursor_u32(feature);
        symbol_file_add(files, file, address, size, cursor_split(feature, cursor_u32(feature)));
    }
}

static void read_process_stacks(struct cursor *feature, struct hiperf_stacks *stacks)
{
    uint32_t pid = cursor_u32(feature);
    cursor_u32(feature); /* the size of hiperf's hash table */
    for (uint32_t count = cursor_u32(feature); count && !feature->overrun; count--) {
        uint32_t index = cursor_u32(feature);
        id_map_intern(&stacks->node_ids, index, pid, stacks->nodes.count);
        vec_push(&stacks->nodes, cursor_u64(feature));
    }
}

void hiperf_read_features(struct perf_file *file, struct symbol_files *files, struct hiperf_stacks *stacks)
{
    struct cursor arch = file->features[FEATURE_ARCH];
    const char *arch_name = feature_string(&arch);
    bool is_arm = g_str_has_prefix(arch_name, "arm") || g_str_has_prefix(arch_name, "aarch");
    static const unsigned ids[] = {FEATURE_SYMBOL_FILES, FEATURE_STACK_TABLE};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        struct cursor feature = file->features[ids[i]];
        for (uint32_t count = feature.remaining ? cursor_u32(&feature) : 0; count && !feature.overrun; count--) {
            if (ids[i] == FEATURE_SYMBOL_FILES)
                read_symbol_file(&feature, files, is_arm);
            else
                read_process_stacks(&feature, stacks);
        }
        if (feature.overrun)
            perf_file_note_damage(file, perf_file_offset_of(file, feature.next), "hiperf's %s are damaged",
                                  ids[i] == FEATURE_SYMBOL_FILES ? "symbol tables" : "stacks");
    }
    symbol_file_fill_sizes(symbol_files_add(files, KERNEL_MODULE_NAME));
    /* The list would be taken for the size of the copy, and hiperf has unwound the copy already. */
    VEC_EACH(event, &file->events.list)
        if (event->attr.sample_type & SAMPLE_SERVER_PIDS)
            event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
}

bool hiperf_expand_sample(const struct hiperf_stacks *stacks, const uint8_t *record, const struct perf_sample *sample,
                          byte_buffer *out)
{
    /* The chain is left empty, and the reference follows the last field. */
    const uint8_t *end = record + record_size(record) - 8;
    if (!stacks->nodes.count || !sample->chain || sample->chain_length || sample->chain > end)
        return false;
    uint64_t reference = load_u64(end);
    uint64_t limit = MIN(reference >> INDEX_BITS, (uint64_t)(UINT16_MAX - record_size(record)) / 8);
    size_t chain_at = (size_t)(sample->chain - record);
    out->count = 0;
    buffer_put(out, record, chain_at);
    uint64_t length = 0;
    for (uint64_t index = reference & INDEX_MASK; index && length < limit; length++) {
        uint32_t id = id_map_get(&stacks->node_ids, index, (uint32_t)sample->pid);
        if (id == NO_ID)
            break;
        uint64_t node = stacks->nodes.items[id];
        uint64_t upper_bits = UINT64_MAX << ADDRESS_BITS;
        buffer_put_u64(out, node >> 63 ? node | upper_bits : node & ~upper_bits);
        index = node >> ADDRESS_BITS & INDEX_MASK;
    }
    buffer_put(out, sample->chain, record_size(record) - chain_at);
    uint16_t size = (uint16_t)out->count;
    memcpy(out->items + chain_at - 8, &length, sizeof length);
    memcpy(out->items + offsetof(struct perf_event_header, size), &size, sizeof size);
    return true;
}

void hiperf_stacks_clear(struct hiperf_stacks *stacks)
{
    id_map_clear(&stacks->node_ids);
    vec_clear(&stacks->nodes);
}
