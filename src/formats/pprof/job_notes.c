#include "formats/pprof/job_notes.h"

#include <inttypes.h>

/* Their fields are separated by tabs. */
#define RANK_NOTE "#rank\t"
#define CAVEAT_NOTE "#caveat\t"

GPtrArray *job_notes_of(const struct run *run)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    VEC_EACH(rank, &run->job.ranks) {
        g_autofree char *tag = rank_tag_text(&rank->tag);
        g_ptr_array_add(notes, g_strdup_printf(RANK_NOTE "%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%d", tag,
                                               rank->duration_ns, rank->user_ns, rank->system_ns, rank->exit_status));
    }
    VEC_EACH(caveat, &run->caveats)
        if (caveat_is_about_file(caveat) && strcmp(caveat->id, CAVEAT_MISSING_RANKS) != 0)
            g_ptr_array_add(notes, g_strdup_printf(CAVEAT_NOTE "%s\t%s\t%s\t%s", caveat->id,
                                                   caveat->cause ? caveat->cause : "", caveat->cure ? caveat->cure : "",
                                                   caveat->message));
    return notes;
}

bool job_note_is_rank(const char *comment)
{
    return g_str_has_prefix(comment, RANK_NOTE);
}

bool job_note_take(struct run *run, const char *comment, const struct sample_filter *filter, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(comment, "\t", job_note_is_rank(comment) ? -1 : 5);
    if (g_str_has_prefix(comment, CAVEAT_NOTE) && g_strv_length(fields) == 5)
        run_add_caveat(
            run, (struct caveat){fields[1], fields[4], *fields[2] ? fields[2] : NULL, *fields[3] ? fields[3] : NULL});
    struct job_rank rank = {0};
    if (!job_note_is_rank(comment) || g_strv_length(fields) < 6 || !rank_tag_parse(fields[1], &rank.tag))
        return true;
    if (!filter_takes_rank(filter, rank.tag.rank)) {
        run->job.left_out++;
        return true;
    }
    rank.duration_ns = g_ascii_strtoull(fields[2], NULL, 10);
    rank.user_ns = g_ascii_strtoull(fields[3], NULL, 10);
    rank.system_ns = g_ascii_strtoull(fields[4], NULL, 10);
    rank.exit_status = (uint8_t)g_ascii_strtoull(fields[5], NULL, 10);
    return job_add_merged_rank(run, &rank, error);
}
