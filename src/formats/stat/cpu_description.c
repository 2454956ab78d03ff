#include "formats/stat/cpu_description.h"

#include "base/error.h"
#include "base/text_lines.h"
#include "pmu/cpu_model.h"
#include "pmu/host.h"

static char *described_cpu(GBytes *bytes)
{
    size_t size;
    const char *start = g_bytes_get_data(bytes, &size);
    g_autofree char *text = g_strndup(start, MIN(size, LONGEST_LINE));
    g_autofree char *name = description_field(text, "Model name");
    bool is_lscpu = strstr(text, "Architecture:") && strstr(text, "CPU(s):");
    char *id = cpu_id_from_description(text);
    /* On Arm, lscpu gives only the core's name. */
    const struct cpu_model *model = !id && is_lscpu && name ? cpu_model_named(name, NULL) : NULL;
    return id ? id : is_lscpu ? g_strdup(model ? model->name : "") : NULL;
}

bool cpu_description_is(GBytes *bytes)
{
    g_autofree char *id = described_cpu(bytes);
    return id;
}

bool cpu_description_read(struct run *run, const struct input *input, G_GNUC_UNUSED const struct read_options *options,
                          GError **error)
{
    g_autofree char *id = described_cpu(input->bytes);
    run->counters.cpu_id = string_pool_intern(&run->counters.strings, id);
    return *id || fail(error, "it does not tell which core this is; give /proc/cpuinfo, or --cpu MODEL");
}
