#include "model/machine_code.h"

#include "base/clock.h"
#include "base/error.h"
#include "model/naming.h"

#include <sys/stat.h>

enum {
    /* Code without symbols or unwind tables is one "function" up to the next known one. */
    LARGEST_FUNCTION = 4 << 20
};

static bool is_in_function(struct symbolizer *symbolizer, uint64_t address, uint64_t start)
{
    struct symbol_answer answer;
    return symbolizer_lookup(symbolizer, address, &answer) && answer.function_start == start;
}

/* By bisection, which works on every kind of symbol table. */
static size_t function_size(struct symbolizer *symbolizer, uint64_t start, uint64_t inside)
{
    struct symbol_answer answer;
    if (!symbolizer_lookup(symbolizer, inside, &answer))
        return 0;
    uint64_t step = 1;
    for (; step < LARGEST_FUNCTION && is_in_function(symbolizer, inside + step, answer.function_start); step *= 2)
        inside += step;
    while (step /= 2)
        inside += is_in_function(symbolizer, inside + step, answer.function_start) ? step : 0;
    return MIN(inside + 1 - start, LARGEST_FUNCTION);
}

static bool fail_as_module(const struct module *module, GError **error)
{
    return module->problem ? fail(error, "%s", module->problem->message)
                           : fail(error, "%s has no code at that address", module->name);
}

static bool read_kernel_function(struct module *kernel, uint64_t start, uint64_t last_sampled,
                                 struct machine_code *code, GError **error)
{
    struct symbolizer *symbolizer = module_symbolizer(kernel, DETAIL_SOURCE, false);
    size_t size = symbolizer ? function_size(symbolizer, start, last_sampled) : 0;
    if (!size)
        return fail_as_module(kernel, error);
    code->address = start;
    code->bytes = kernel_read_code(symbolizer, start, size, &code->elf_machine, error);
    return code->bytes != NULL;
}

static bool read_file_function(struct module *module, uint64_t start, uint64_t last_sampled, struct machine_code *code,
                               GError **error)
{
    struct elf_image *image = module_image(module);
    if (!image || !elf_image_offset_to_vaddr(image, start, &code->address))
        return fail_as_module(module, error);

    /* A recording that carries its names has opened no symbols, and bounds need none of the slow DWARF. */
    struct symbolizer *own = module->symbolizer ? NULL
                                                : symbolizer_for_elf(image, module->identity.path, &module->set->search,
                                                                     DETAIL_FUNCTIONS, false);
    size_t size = function_size(own ? own : module->symbolizer, start, last_sampled);
    symbolizer_free(own);

    size_t available;
    const uint8_t *bytes = elf_image_bytes_at(image, code->address, &available);
    if (!size || !bytes)
        return fail_as_module(module, error);
    code->elf_machine = elf_image_header(image)->e_machine;
    code->bytes = g_bytes_new(bytes, MIN(size, available));
    return true;
}

bool module_read_function(struct module *module, uint64_t start, uint64_t last_sampled, struct machine_code *code,
                          GError **error)
{
    if (module->kind == MODULE_KERNEL)
        return read_kernel_function(module->set->kernel, start, last_sampled, code, error);
    if (module_is_file(module))
        return read_file_function(module, start, last_sampled, code, error);
    return fail(error, module->kind == MODULE_GENERATED ? "it was generated at run time, and not recorded"
                                                        : "it is in no recorded mapping");
}

bool module_function_around(struct module *module, uint64_t elf_vaddr, uint64_t *start, uint64_t *start_vaddr,
                            GError **error)
{
    if (!module_is_file(module))
        return fail(error, "it is in no file, or the counts do not say in which");
    struct symbolizer *symbolizer = module_symbolizer(module, DETAIL_SOURCE, true);
    size_t size;
    const uint8_t *bytes = symbolizer ? elf_image_bytes_at(module->image, elf_vaddr, &size) : NULL;
    if (!bytes)
        return fail_as_module(module, error);
    uint64_t offset = (uint64_t)(bytes - (const uint8_t *)g_bytes_get_data(elf_image_bytes(module->image), NULL));
    struct symbol_answer answer;
    if (!symbolizer_lookup(symbolizer, offset, &answer))
        return fail_as_module(module, error);
    *start = answer.function_start;
    *start_vaddr = elf_vaddr - (offset - *start);
    return true;
}

uint64_t module_built_real_ns(struct module *module)
{
    /* A copy in a store is younger than its original, but the original is older than the run. */
    uint64_t ran_ns = module->mapped_real_ns ? module->mapped_real_ns : module->set->search.recorded_real_ns;
    const struct elf_image *image = module_image(module);
    struct stat status;
    if (!image || stat(elf_image_path(image), &status) != 0)
        return ran_ns;
    uint64_t modified_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    return ran_ns ? MIN(ran_ns, modified_ns) : modified_ns;
}

uint64_t location_shown_address(const struct profile *profile, const struct location *location)
{
    const struct elf_image *image = module_image(profile_module(profile, location->module));
    uint64_t elf_vaddr;
    return image && elf_image_offset_to_vaddr(image, location->address, &elf_vaddr) ? elf_vaddr : location->address;
}
