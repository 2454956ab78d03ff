/* Reads any bytes as a recording, and puts it through the reports, renderers and exports. */
#include "targets.h"

#include "analysis/diff/diff.h"
#include "analysis/page/page.h"
#include "formats/callgrind/export.h"
#include "formats/folded/writer.h"
#include "formats/perfetto/writer.h"
#include "formats/pprof/writer.h"
#include "formats/read.h"
#include "formats/script/writer.h"
#include "formats/speedscope/writer.h"
#include "formats/sqlite/database.h"
#include "model/naming.h"
#include "model/zones_profile.h"
#include "render/render.h"

static const struct report_options all_tables = {.length = REPORT_BRIEF, .tables = (char *[]){"all", NULL}};

static void render(const struct document *document, FILE *out)
{
    if (!document)
        return;
    render_text(document, &(struct text_style){.width = 60, .wraps = true}, out);
    render_markdown(document, out);
    render_json(document, out);
    render_csv(document, out);
}

static void report(struct run *run, FILE *out)
{
    g_autoptr(report_document) document = report_build(run, &all_tables, NULL);
    render(document, out);
}

static void annotate_and_compare(struct run *run, FILE *out)
{
    struct report_options usual = {.length = REPORT_BRIEF};
    g_autoptr(report_document) listing = annotate_build(run, &usual, &(struct annotate_options){0}, NULL);
    render(listing, out);

    struct sample_filter filter = {0};
    struct diff_options options = {&usual, &filter, .tolerance = DIFF_TOLERANCE, .noise = DIFF_NOISE};
    g_autoptr(run_comparison) comparison = comparison_new(&options);
    EACH_SIDE(side)
        comparison_add(comparison, side, run, "input");
    g_autoptr(report_document) changes =
        comparison_judge(comparison, &(struct diff_outcome){0}, NULL) ? comparison_document(comparison) : NULL;
    render(changes, out);
}

static void draw_page(struct run *run, FILE *out)
{
    struct report_options options = {.length = REPORT_FULL};
    g_autoptr(report_document) document = report_build(run, &options, NULL);
    if (!document)
        return;
    g_auto(visual_page) page = page_of_report(document);
    page_draw_run(&page, run, &options, &(struct annotate_options){0});
    render_html(&page, out);
}

static uint32_t first_sampled_event(const struct profile *profile)
{
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (profile->events.items[event].cost.samples)
            return event;
    return NO_ID;
}

static void export_stacks(struct run *run, FILE *out)
{
    uint32_t event = first_sampled_event(&run->profile);
    event = event == NO_ID ? zones_add_to_profile(run) : event;
    if (event == NO_ID)
        return;
    folded_write(&run->profile, event, out);
    g_autoptr(report_document) flame = page_draw_flame(run, event);
    render_flame_svg(flame, "input", out);
    pprof_write(run, out);
    callgrind_export(run, out);
}

static void export_timelines(struct run *run, FILE *out)
{
    speedscope_write(run, out);
    if (perfetto_can_hold(run))
        perfetto_write(run, out);
    g_autoptr(report_document) document = report_build(run, &(struct report_options){0}, NULL);
    if (document)
        database_export(run, document, out, NULL);
}

static void take_samples(struct run *run, const struct sample_batch *batch, void *writer)
{
    script_write(writer, run, batch);
}

/* What is kept while reading differs by command. */
static const struct use {
    void (*apply)(struct run *run, FILE *out); /* NULL to print the samples */
    bool keeps_threads, keeps_times, drops_addresses;
} uses[] = {
    {.apply = report},
    {.apply = report, .keeps_threads = true, .drops_addresses = true},
    {.apply = annotate_and_compare},
    {.apply = draw_page, .keeps_threads = true, .keeps_times = true},
    {.apply = export_stacks, .keeps_threads = true},
    {.apply = export_timelines, .keeps_threads = true, .keeps_times = true},
    {.apply = NULL},
};

static void read_for(const struct use *use, GBytes *bytes, FILE *out)
{
    g_autoptr(recorded_run) run = run_new();
    run->profile.keeps_threads_apart = use->keeps_threads;
    run->profile.log.is_wanted = use->keeps_times;
    run->timeline.tracks.are_wanted = run->timeline.tracks.keeps_sched_events = use->keeps_times;

    struct script_options script = {.has_header = true};
    struct script_writer *writer = use->apply ? NULL : script_writer_new(&script, out);
    struct read_options options = {
        .drops_addresses = use->drops_addresses, .take_samples = writer ? take_samples : NULL, .context = writer};
    bool is_read = run_read_input(run, &(struct input){.name = "input", .bytes = bytes}, &options, NULL);
    run_end_reading(run);
    if (!use->apply) {
        script_writer_free(writer);
    } else if (is_read && run->facts.file) {
        profile_name_locations(&run->profile, DETAIL_SOURCE);
        use->apply(run, out);
    }
}

void fuzz_recording(GBytes *bytes, FILE *out)
{
    /* One use for each input keeps a run short, and the hash makes it the same one when a failure is replayed. */
    read_for(&uses[g_bytes_hash(bytes) % G_N_ELEMENTS(uses)], bytes, out);
}

/* Only printing reads their print formats. */
void fuzz_tracepoints(GBytes *bytes, FILE *out)
{
    read_for(&(struct use){.apply = NULL}, bytes, out);
}
