#include "formats/investigation/folder.h"

#include "base/count_folder.h"
#include "base/error.h"
#include "model/naming.h"

enum {
    INDEX_VERSION = 1
};

char *pass_path(const char *folder, enum pass_kind kind)
{
    return g_build_filename(folder, PASSES_FOLDER, pass_names[kind].file, NULL);
}

void pass_read(struct investigation *investigation, const char *folder, enum pass_kind kind,
               const struct symbol_search *search)
{
    struct pass *pass = &investigation->passes[kind];
    g_autofree char *path = pass_path(folder, kind);
    g_autoptr(recorded_run) run = run_new();
    run->profile.keeps_threads_apart = kind == PASS_WAITS;
    g_autoptr(GError) error = NULL;
    if (!run_read(run, path, &(struct read_options){.search = *search}, &error)) {
        pass->problem = g_strdup(error->message);
        return;
    }
    run_end_reading(run);
    profile_name_locations(&run->profile, DETAIL_SOURCE);
    pass->run = g_steal_pointer(&run);
}

static void set_text(GKeyFile *index, const char *group, const char *key, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    if (valid)
        g_key_file_set_string(index, group, key, valid);
}

bool investigation_save_index(struct investigation *investigation, const char *folder, GError **error)
{
    GKeyFile *index = investigation->index;
    g_key_file_set_integer(index, "hotlens", "version", INDEX_VERSION);
    for (size_t kind = 0; kind < PASS_COUNT; kind++) {
        const struct pass *pass = &investigation->passes[kind];
        set_text(index, pass_names[kind].id, "reason", pass->reason);
        set_text(index, pass_names[kind].id, "problem", pass->problem);
        if (pass->was_cut)
            g_key_file_set_boolean(index, pass_names[kind].id, "cut", true);
    }
    g_autofree char *path = g_build_filename(folder, PASSES_INDEX, NULL);
    return g_key_file_save_to_file(index, path, error);
}

static bool read_passes(struct investigation *investigation, const char *folder, const struct symbol_search *search,
                        GError **error)
{
    GKeyFile *index = investigation->index;
    g_autofree char *index_path = g_build_filename(folder, PASSES_INDEX, NULL);
    if (!g_key_file_load_from_file(index, index_path, G_KEY_FILE_NONE, NULL))
        return fail(error, "%s: the index of the passes is damaged; report the files one at a time", index_path);
    if (g_key_file_get_integer(index, "hotlens", "version", NULL) != INDEX_VERSION)
        return fail(error, "%s: is of a version that this hotlens does not know", index_path);
    for (size_t kind = 0; kind < PASS_COUNT; kind++) {
        struct pass *pass = &investigation->passes[kind];
        pass->reason = g_key_file_get_string(index, pass_names[kind].id, "reason", NULL);
        pass->problem = g_key_file_get_string(index, pass_names[kind].id, "problem", NULL);
        pass->was_cut = g_key_file_get_boolean(index, pass_names[kind].id, "cut", NULL);
        if (pass->reason && !pass->problem)
            pass_read(investigation, folder, kind, search);
    }
    return true;
}

bool investigation_read(struct run *run, char *const *paths, const struct symbol_search *search, GError **error)
{
    for (char *const *path = paths; *path && run->module_sets->len == 1; path++) {
        g_autofree char *index_path = g_build_filename(*path, PASSES_INDEX, NULL);
        if (g_file_test(index_path, G_FILE_TEST_IS_REGULAR)) {
            run->investigation = investigation_new();
            return read_passes(run->investigation, *path, search, error);
        }
    }
    return true;
}
