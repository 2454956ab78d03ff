#include "model/investigation.h"

#include "model/run.h"

#include <inttypes.h>

const struct pass_name pass_names[PASS_COUNT] = {
    {"waits", "waits.data", "where threads wait"},
    {"faults", "faults.data", "page faults"},
    {"topdown", "topdown.json", "top-down counters"},
    {"caches", "caches.data", "cache refills by level"},
    {"branches", "branches.data", "mispredicted branches"},
    {"memory", "memory.data", "memory samples"},
    {"bandwidth", "bandwidth.json", "memory bandwidth"},
    {"simulated", "simulated.out", "simulated caches and branches"},
};

struct investigation *investigation_new(void)
{
    struct investigation *investigation = g_new0(struct investigation, 1);
    investigation->index = g_key_file_new();
    return investigation;
}

void investigation_free(struct investigation *investigation)
{
    if (!investigation)
        return;
    for (struct pass *pass = investigation->passes; pass < investigation->passes + PASS_COUNT; pass++) {
        g_free(pass->reason);
        g_free(pass->problem);
        run_free(pass->run);
    }
    g_key_file_unref(investigation->index);
    g_free(investigation);
}

static char *code_group(const struct module *module, uint64_t start)
{
    g_autofree char *key = g_uri_escape_string(module->key, "/", false);
    return g_strdup_printf("code %s+0x%" PRIx64, key, start);
}

void investigation_keep_code(struct investigation *investigation, const struct module *module, uint64_t start,
                             const struct machine_code *code)
{
    g_autofree char *group = code_group(module, start);
    g_autofree char *text = g_base64_encode(g_bytes_get_data(code->bytes, NULL), g_bytes_get_size(code->bytes));
    g_key_file_set_uint64(investigation->index, group, "machine", code->elf_machine);
    g_key_file_set_uint64(investigation->index, group, "address", code->address);
    g_key_file_set_value(investigation->index, group, "bytes", text);
}

bool investigation_find_code(const struct investigation *investigation, const struct module *module, uint64_t start,
                             struct machine_code *code)
{
    g_autofree char *group = code_group(module, start);
    g_autofree char *text = g_key_file_get_value(investigation->index, group, "bytes", NULL);
    size_t size = 0;
    g_autofree uint8_t *bytes = text ? g_base64_decode(text, &size) : NULL;
    if (size)
        *code =
            (struct machine_code){.bytes = g_bytes_new(bytes, size),
                                  .address = g_key_file_get_uint64(investigation->index, group, "address", NULL),
                                  .elf_machine = g_key_file_get_uint64(investigation->index, group, "machine", NULL)};
    return size;
}
