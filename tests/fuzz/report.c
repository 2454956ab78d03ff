/* Reads any bytes as a recording, and reports them in every way. */
#include "analysis/report.h"
#include "formats/folded/writer.h"
#include "formats/read.h"
#include "formats/script/writer.h"
#include "model/naming.h"
#include "render/render.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(readability-identifier-naming)

static void report(const struct input *input, FILE *out)
{
    g_autoptr(recorded_run) run = run_new();
    run->profile.keeps_threads_apart = true;
    if (!run_read_input(run, input, &(struct read_options){0}, NULL))
        return;
    profile_name_locations(&run->profile, DETAIL_SOURCE);
    struct report_options options = {.length = REPORT_BRIEF, .tables = (char *[]){"all", NULL}};
    g_autoptr(report_document) document = report_build(run, &options, NULL);
    if (document) {
        render_text(document, &(struct text_style){.width = 60, .wraps = true}, out);
        render_json(document, out);
        render_csv(document, out);
    }
    folded_write(&run->profile, 0, out);
}

static void take_samples(struct run *run, const struct sample_batch *batch, void *writer)
{
    script_write(writer, run, batch);
}

static void script(const struct input *input, FILE *out)
{
    g_autoptr(recorded_run) run = run_new();
    struct script_options options = {.has_header = true};
    struct script_writer *writer = script_writer_new(&options, out);
    run_read_input(run, input, &(struct read_options){.take_samples = take_samples, .context = writer}, NULL);
    script_writer_free(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) // NOLINT(readability-identifier-naming)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    struct input input = {.name = "input", .bytes = bytes};
    FILE *out = fopen("/dev/null", "we");
    if (!out)
        return 0;
    report(&input, out);
    script(&input, out);
    fclose(out);
    return 0;
}
