#include "analysis/annotate_subject.h"

#include "analysis/call_tables.h"

#include "analysis/code_tables.h"
#include "analysis/routine.h"
#include "base/error.h"
#include "base/text.h"
#include "symbols/source_file.h"

enum {
    TRIED_ROUTINES = 20
};

static void choose_no_functions(struct view *view)
{
    view->has_choice = true;
    view->choice = (struct code_choice){g_new0(bool, view->profile->functions.count), view->profile->functions.count,
                                        .file = NO_ID};
}

const char *subject_choose_function(struct view *view, uint32_t function)
{
    choose_no_functions(view);
    view->choice.functions[function] = true;
    return profile_function_name(view->profile, function);
}

/* An ordinary user cannot read the kernel's code, and has come to see some; but not of a trifle. */
const char *subject_choose_hottest(struct view *view)
{
    if (view->event->is_exact)
        return subject_choose_function(view, hottest_function(view, &(struct cost){0}));
    g_autoptr(GPtrArray) routines = routines_gather(view, NULL);
    const struct routine *hottest = routines->pdata[0];
    const struct routine *chosen = NULL;
    for (unsigned i = 0; i < MIN(routines->len, TRIED_ROUTINES) && !chosen; i++) {
        struct routine *routine = routines->pdata[i];
        if (routine->totals[view->event_id].total < hottest->totals[view->event_id].total / 4)
            break;
        const struct location *sampled = &view->profile->locations.items[routine->hits.items->location];
        if (location_frames(view->profile, sampled)->line || routine_decode(view, routine))
            chosen = routine;
    }
    if (chosen && chosen != hottest)
        document_add_finding(
            view->document, "hottest_unreadable", SEVERITY_WARNING,
            document_text(view->document, "%s is hotter, with %s of %s, but its code cannot be read",
                          profile_function_name(view->profile, hottest->function),
                          text_percent(view_share(view, hottest->totals[view->event_id]).real).text, view->event->name),
            document_text(view->document, "%s", hottest->problem->message), "name it to see its sampled addresses");
    return subject_choose_function(view, (chosen ? chosen : hottest)->function);
}

static bool is_ending_of(const char *ending, const char *path)
{
    const char *rest = g_str_has_suffix(path, ending) ? path + strlen(path) - strlen(ending) : NULL;
    return rest && (rest == path || rest[-1] == '/');
}

/* The sampled files that `wanted` may mean: those that end with it or, if it is a file here, that it shares the longest
 * ending with. */
static GPtrArray *match_files(const struct profile *profile, const char *wanted)
{
    g_autofree char *here = g_file_test(wanted, G_FILE_TEST_IS_REGULAR) ? g_canonicalize_filename(wanted, NULL) : NULL;
    g_autofree bool *was_seen = g_new0(bool, profile->strings.strings.count);
    GPtrArray *paths = g_ptr_array_new();
    unsigned best = 1;
    VEC_EACH(frame, &profile->frames) {
        if (frame->file == NO_ID || was_seen[frame->file])
            continue;
        was_seen[frame->file] = true;
        const char *path = string_pool_text(&profile->strings, frame->file);
        unsigned score = here ? path_common_ending(here, path) : is_ending_of(wanted, path);
        if (score > best)
            g_ptr_array_set_size(paths, 0);
        best = MAX(best, score);
        if (score == best)
            g_ptr_array_add(paths, (char *)path);
    }
    return paths;
}

/* Compilers split and copy a function, under its name with an ending. In Go's names a dot means something else. */
static bool is_copy_name(const char *name, const char *stem)
{
    static const char *const endings[] = {"cold", "part.", "isra.", "constprop.", "lto_priv.", "llvm.", "specialized."};
    for (size_t i = 0; g_str_has_prefix(name, stem) && i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_prefix(name + strlen(stem), endings[i]))
            return true;
    return false;
}

void subject_note_copies(struct view *view)
{
    const struct function *functions = view->profile->functions.items;
    size_t count = view->choice.function_count;
    size_t chosen = 0;
    while (!view->choice.functions[chosen])
        chosen++;
    const char *name = functions[chosen].linkage_name;
    g_autofree char *stem = g_strconcat(name, ".", NULL);
    g_autofree struct cost *self = NULL;
    struct cost sum = {0};
    uint32_t hottest = NO_ID;
    for (uint32_t id = 0; id < count; id++) {
        if (functions[id].module != functions[chosen].module || !is_copy_name(functions[id].linkage_name, stem))
            continue;
        self = self ? self : self_by_outer_function(view);
        cost_add(&sum, self[id]);
        hottest = hottest == NO_ID || self[id].total > self[hottest].total ? id : hottest;
    }
    if (!sum.total)
        return;
    struct document *document = view->document;
    document_add_finding(document, "other_copies", SEVERITY_INFO,
                         document_text(document, "The compiler's copies and parts of it have another %s of %s",
                                       text_percent(view_share(view, sum).real).text, view->event->name),
                         document_text(document, "the hottest is %s", functions[hottest].linkage_name),
                         "annotate that, or the source file, which adds them up");
}

bool subject_choose_named(struct view *view, const char *wanted, const char **subject, GError **error)
{
    struct profile *profile = view->profile;
    /* Findings give places as FILE:LINE, and people paste those. */
    bool has_line = g_regex_match_simple(":[0-9]+$", wanted, 0, 0);
    g_autofree char *file = has_line ? g_strndup(wanted, (size_t)(strrchr(wanted, ':') - wanted)) : g_strdup(wanted);
    g_autoptr(GPtrArray) paths = match_files(profile, file);
    if (paths->len == 1) {
        *subject = paths->pdata[0];
        view->has_choice = true;
        view->choice.file = string_pool_id(&profile->strings, *subject);
        return true;
    }
    if (paths->len) {
        g_ptr_array_add(paths, NULL);
        g_autofree char *list = g_strjoinv("\n  ", (char **)paths->pdata);
        return fail(error, "'%s' could be several files:\n  %s", wanted, list);
    }
    if (!view_choose_function(view, error)) {
        if (!view->chosen_name && strchr(wanted, '.')) {
            g_clear_error(error);
            fail(error, "no %s function or source file is called '%s'; files are known for code built with -g",
                 view->event->is_exact ? "counted" : "sampled", wanted);
        }
        return false;
    }
    *subject = view->chosen_name;
    choose_no_functions(view);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        view->choice.functions[function] = view_is_chosen(view, function);
    return true;
}
