#include "model/data_finder.h"

#include "symbols/variables.h"

struct data_finder *data_finder_new(struct memory_profile *memory, const struct machine *machine)
{
    struct data_finder *finder = g_new0(struct data_finder, 1);
    finder->memory = memory;
    finder->machine = machine;
    finder->variables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)variables_free);
    return finder;
}

void data_finder_free(struct data_finder *finder)
{
    if (finder)
        g_hash_table_unref(finder->variables);
    g_free(finder);
}

/* Cuts the range down to the side of [start, end) that `address` is on. True if that is the inside. */
static bool narrow(struct data_range *range, uint64_t address, uint64_t start, uint64_t end)
{
    bool is_inside = address >= start && address < end;
    if (address >= start)
        range->start = MAX(range->start, is_inside ? start : MIN(end, address));
    if (address < start || is_inside)
        range->end = MIN(range->end, is_inside ? end : start);
    return is_inside;
}

static void find_neighbours(const struct address_space *space, uint64_t address, const struct mapping *neighbours[2],
                            struct data_range *range)
{
    address_space_neighbours(space, address, neighbours);
    for (int i = 0; i < 2; i++)
        if (neighbours[i])
            narrow(range, address, neighbours[i]->start, neighbours[i]->end);
}

static struct variables *variables_of(struct data_finder *finder, struct module *module)
{
    struct variables *variables = g_hash_table_lookup(finder->variables, module);
    if (!variables && module_image(module)) {
        struct debug_search search = {module->set->search.symfs, module->identity.path, false};
        g_hash_table_insert(finder->variables, module, variables = variables_new(module->image, &search));
    }
    return variables;
}

/* Going by where a binary's code is finds its .bss too, which is anonymous, and needs no record of data mappings. */
static bool find_in_binary(struct data_finder *finder, struct machine_process *process, const struct mapping *code,
                           uint64_t address, struct data_range *range, struct data_object *object)
{
    const struct mapping *latest = address_space_find(&process->data_space, code->start);
    bool was_unloaded = latest && latest->module != code->module;
    struct variables *variables = was_unloaded ? NULL : variables_of(finder, code->module);
    uint64_t shift;
    if (!variables || !variables_code_shift(variables, code->module_address, code->end - code->start, &shift))
        return false;
    uint64_t bias = code->start - code->module_address - shift;
    struct variable found = variables_extent(variables);
    if (!narrow(range, address, bias + found.start, bias + found.end))
        return false;
    found = variables_find(variables, address - bias);
    narrow(range, address, bias + found.start, bias + found.end);
    *object = found.name ? (struct data_object){found.name, code->module->name, found.start, found.end - found.start}
                         : (struct data_object){.name = code->module->name};
    return true;
}

static struct data_object find_in_process(struct data_finder *finder, struct machine_process *process, uint64_t address,
                                          struct data_range *range)
{
    const struct mapping *code[2];
    const struct mapping *data[2];
    struct data_object object;
    find_neighbours(&process->space, address, code, range);
    for (int i = 0; i < 2; i++)
        if (code[i] && find_in_binary(finder, process, code[i], address, range, &object))
            return object;
    find_neighbours(&process->data_space, address, data, range);
    const struct mapping *mapping = data[0] && data[0]->start <= address ? data[0] : code[0];
    if (!mapping || mapping->start > address)
        return (struct data_object){.name = "[unknown]"};
    if (strcmp(mapping->module->name, ANONYMOUS_DATA_NAME) == 0)
        return (struct data_object){ANONYMOUS_DATA_NAME, NULL, mapping->start, mapping->end - mapping->start};
    return (struct data_object){.name = mapping->module->name};
}

struct data_range data_finder_search(struct data_finder *finder, struct machine_process *process, uint64_t address)
{
    struct data_range range = {0, UINT64_MAX, finder->machine->map_version, process->profile_id, 0};
    struct data_object object = {.name = "[kernel]"};
    narrow(&range, address, FIRST_KERNEL_ADDRESS, UINT64_MAX);
    if (!is_kernel_data(address))
        object = find_in_process(finder, process, address, &range);
    range.object = memory_profile_object_id(finder->memory, object);
    return range;
}
