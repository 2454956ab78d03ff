#include "analysis/sources.h"

#include "base/text.h"
#include "model/machine_code.h"

void sources_init(struct sources *sources, struct view *view, const struct source_search *search)
{
    *sources =
        (struct sources){view, *search, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)source_file_free)};
}

void sources_clear(struct sources *sources)
{
    g_hash_table_unref(sources->files);
}

static void check_age(struct document *document, const struct source_file *file, struct module *module)
{
    uint64_t built_ns = module_built_real_ns(module);
    if (!built_ns || file->modified_real_ns <= built_ns)
        return;
    document_add_finding(
        document, "source_newer", SEVERITY_WARNING,
        document_text(document, "%s is newer than %s, so its lines may have moved", file->path, module->name),
        "the line numbers are right for the source as it was built",
        "give that version with --source-root, or build and record again");
}

const struct source_file *sources_file(struct sources *sources, uint32_t file, struct module *module)
{
    void *key = GUINT_TO_POINTER(file); // NOLINT(performance-no-int-to-ptr)
    void *known;
    if (g_hash_table_lookup_extended(sources->files, key, NULL, &known))
        return known;
    struct source_file *found =
        source_file_find(&sources->search, string_pool_text(&sources->view->profile->strings, file));
    g_hash_table_insert(sources->files, key, found);
    if (found && !is_system_header(found->path)) /* upgrades touch those without changing them */
        check_age(sources->view->document, found, module);
    return found;
}
