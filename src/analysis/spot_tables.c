#include "analysis/spot_tables.h"

#include "analysis/access_totals.h"
#include "analysis/memory_tables.h"
#include "base/radix_sort.h"

enum {
    LEAST_HANDOVERS = 4
};

enum sharing_kind sharing_of(const struct hot_spot *line)
{
    const struct sharing *sharing = line->sharing;
    if (!sharing)
        return line->modified ? SHARING_UNCLEAR : SHARING_NONE;
    if (!line->stores && !line->modified)
        return SHARING_READ_ONLY;
    if (sharing->handovers < LEAST_HANDOVERS)
        return SHARING_UNCLEAR;
    /* Where only loads were sampled, any offset may be the one that is written. A few meetings prove nothing: one
     * thread often sets up what the others then use apart. */
    uint64_t meetings = sharing->written_offsets ? sharing->written_meetings : sharing->meetings;
    return 4 * meetings >= sharing->handovers ? SHARING_TRUE : SHARING_FALSE;
}

const char *line_contents(struct view *view, const struct hot_spot *line)
{
    const char *name = data_object_name(view, line->object);
    if (!line->sharing || line->sharing->other_object == line->object)
        return name;
    return document_text(view->document, "%s and %s", name, data_object_name(view, line->sharing->other_object));
}

const char *line_offsets(struct view *view, const struct hot_spot *line)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint64_t bits = line->sharing ? line->sharing->offsets : 0; bits; bits &= bits - 1)
        g_string_append_printf(text, "%s%d", text->len ? "," : "", __builtin_ctzll(bits));
    return text->len ? document_text(view->document, "%s", text->str) : NULL;
}

struct ranked_spot {
    uint64_t order;
    const struct hot_spot *spot;
};

typedef VEC(struct ranked_spot) spot_ranking;

static struct value process_of(const struct view *view, const struct hot_spot *spot)
{
    return spot->process == NO_ID ? NULL_VALUE : INTEGER_VALUE(view->profile->processes.items[spot->process].pid);
}

static struct value count_if(const struct hot_spot *spot, unsigned known_trait, uint64_t count)
{
    return spot->traits & known_trait || count ? COUNT_VALUE(count) : NULL_VALUE;
}

static void fill_pages(struct view *view, struct table *table)
{
    struct access_totals all = totals_of_memory_accesses(&view->run->memory);
    spot_ranking rows = {0};
    VEC_EACH(page, &view->run->memory.pages.list)
        if ((double)page->samples >= view->options->least_share * (double)all.samples)
            vec_push(&rows, (struct ranked_spot){~page->samples, page});
    vec_sort_by_key(&rows);
    VEC_EACH(row, &rows) {
        const struct hot_spot *page = row->spot;
        if (view_has_room(view, table))
            table_add_row(
                table, share_value(page->samples, all.samples), COUNT_VALUE(page->samples), COUNT_VALUE(page->stores),
                mean_latency(page->latency, page->timed_samples), count_if(page, TRAIT(LLC_KNOWN), page->llc_misses),
                count_if(page, TRAIT(TLB_KNOWN), page->tlb_misses), count_if(page, TRAIT(LLC_KNOWN), page->remote),
                ADDRESS_VALUE(page->address), process_of(view, page), text_value(data_object_name(view, page->object)));
    }
    vec_clear(&rows);
}

const struct table_kind memory_pages_table = {"memory_pages",
                                              "Hottest pages",
                                              (const struct column[]){{"share", "Share", COLUMN_PLAIN},
                                                                      {"samples", "Samples", COLUMN_PLAIN},
                                                                      {"stores", NULL, COLUMN_PLAIN},
                                                                      {"mean_latency", "Mean", COLUMN_PLAIN},
                                                                      {"llc_misses", "LLC miss", COLUMN_PLAIN},
                                                                      {"tlb_misses", "TLB miss", COLUMN_PLAIN},
                                                                      {"remote", NULL, COLUMN_PLAIN},
                                                                      {"address", "Page", COLUMN_PLAIN},
                                                                      {"pid", NULL, COLUMN_PLAIN},
                                                                      {"data", "Data", COLUMN_NAME},
                                                                      {0}},
                                              fill_pages,
                                              run_has_accesses,
                                              .is_for_whole_run = true};

static void add_line_row(struct view *view, struct table *table, const struct hot_spot *line, uint64_t all_latency)
{
    static const char *const verdicts[] = {"none", "read-only", "unclear", "true", "false"};
    const struct sharing *sharing = line->sharing;
    table_add_row(table, line->timed_samples ? share_value(line->latency, all_latency) : NULL_VALUE,
                  COUNT_VALUE(line->samples), COUNT_VALUE(line->stores),
                  mean_latency(line->latency, line->timed_samples), count_if(line, TRAIT(SNOOP_KNOWN), line->snoops),
                  count_if(line, TRAIT(SNOOP_KNOWN), line->modified), COUNT_VALUE(sharing ? sharing->threads.count : 1),
                  COUNT_VALUE(sharing ? sharing->handovers : 0), text_value(verdicts[sharing_of(line)]),
                  ADDRESS_VALUE(line->address), process_of(view, line), text_value(line_offsets(view, line)),
                  text_value(line_contents(view, line)), text_value(instruction_name(view, line->location)));
}

/* Lines that are only read cost nothing to share, so they come last, and a reader is spared the doubtful ones too. */
static void fill_sharing(struct view *view, struct table *table)
{
    bool is_complete = view->options->length == REPORT_FULL;
    spot_ranking rows = {0};
    VEC_EACH(line, &view->run->memory.lines.list) {
        enum sharing_kind kind = sharing_of(line);
        uint64_t rank = MIN(kind, SHARING_TRUE);
        if (kind >= SHARING_TRUE || line->modified || (is_complete && kind != SHARING_NONE))
            vec_push(&rows, (struct ranked_spot){~(rank << 62 | (line->latency + line->samples)), line});
    }
    vec_sort_by_key(&rows);
    uint64_t all_latency = totals_of_memory_accesses(&view->run->memory).latency;
    VEC_EACH(row, &rows)
        if (view_has_room(view, table))
            add_line_row(view, table, row->spot, all_latency);
    vec_clear(&rows);
}

const struct table_kind memory_sharing_table = {"memory_sharing",
                                                "Cache lines that threads share",
                                                (const struct column[]){{"latency_share", "Latency", COLUMN_PLAIN},
                                                                        {"samples", "Samples", COLUMN_PLAIN},
                                                                        {"stores", NULL, COLUMN_PLAIN},
                                                                        {"mean_latency", NULL, COLUMN_PLAIN},
                                                                        {"snoops", NULL, COLUMN_PLAIN},
                                                                        {"hitm", NULL, COLUMN_PLAIN},
                                                                        {"threads", "Threads", COLUMN_PLAIN},
                                                                        {"handovers", NULL, COLUMN_PLAIN},
                                                                        {"sharing", "Sharing", COLUMN_PLAIN},
                                                                        {"address", "Line", COLUMN_PLAIN},
                                                                        {"pid", NULL, COLUMN_PLAIN},
                                                                        {"offsets", "Offsets", COLUMN_PLAIN},
                                                                        {"data", "Data", COLUMN_NAME},
                                                                        {"instruction", NULL, COLUMN_PLAIN},
                                                                        {0}},
                                                fill_sharing,
                                                run_has_accesses,
                                                .is_for_whole_run = true};
