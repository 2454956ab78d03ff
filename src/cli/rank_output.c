#include "cli/rank_output.h"

#include "base/error.h"
#include "base/job_folder.h"
#include "base/text.h"

#include <stdio.h>

bool rank_settle_output(const char **output, bool *is_quiet, GError **error)
{
    const struct rank_tag *tag = rank_of_self();
    if (!tag)
        return true;
    const char *own = job_folder_join(*output, tag, error);
    if (!own)
        return false;
    if (!tag->rank && !*is_quiet) {
        g_autoptr(GString) folder = g_string_new(NULL);
        text_append_printable(folder, *output);
        fprintf(stderr, "hotlens: each rank writes a file in %s; afterwards: hotlens report %s\n", folder->str,
                folder->str);
    }
    *output = own;
    *is_quiet = true;
    return true;
}

bool rank_settle_plan(struct record_plan *plan, bool *is_quiet, GError **error)
{
    if (rank_shares_host() && !plan_measures_command(plan))
        return fail_as(error, ERROR_USAGE,
                       "each rank of this host would measure the same CPUs or processes; start one rank for each host");
    return rank_settle_output(&plan->output, is_quiet, error);
}
