/* What the running kernel says of itself. */
#include "symbols/kernel.h"

#include <stdio.h>
#include <sys/utsname.h>

enum {
    ANCHOR_LINES_MAX = 5000 /* only per-CPU variables come before the text */
};

/* Reads no more of the list than it must: the kernel takes tens of milliseconds to print it all. */
static void find_anchor(struct kernel_identity *identity)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return;
    char line[1024];
    for (int i = 0, last = ANCHOR_LINES_MAX; i < last && fgets(line, sizeof line, file); i++) {
        bool is_text = g_str_has_suffix(line, " _text\n");
        if (is_text || g_str_has_suffix(line, " _stext\n")) {
            identity->anchor_symbol = is_text ? "_text" : "_stext";
            identity->anchor_address = g_ascii_strtoull(line, NULL, 16);
            last = is_text ? 0 : i + 10; /* perf prefers _text, which may follow at the same address */
        }
    }
    fclose(file);
}

static void *identify(G_GNUC_UNUSED void *unused)
{
    static struct utsname system;
    static struct kernel_identity identity = {.release = system.release, .anchor_symbol = "_text"};
    uname(&system);
    g_autofree char *notes = NULL;
    size_t size;
    if (g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL))
        identity.build_id = build_id_in_notes(notes, size, 4);
    find_anchor(&identity);
    return &identity;
}

struct kernel_identity kernel_running(void)
{
    static GOnce once = G_ONCE_INIT;
    return *(const struct kernel_identity *)g_once(&once, identify, NULL);
}

void kernel_each_module(void (*visit)(const struct kernel_module *module, void *context), void *context)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/modules", &text, NULL, NULL);
    for (char *rest = text; rest;) {
        /* name, size, users, dependents, state, address */
        g_auto(GStrv) fields = g_strsplit(strsep(&rest, "\n"), " ", 0);
        if (g_strv_length(fields) < 6)
            continue;
        struct kernel_module module = {fields[0], g_ascii_strtoull(fields[5], NULL, 16),
                                       g_ascii_strtoull(fields[1], NULL, 10)};
        if (module.start)
            visit(&module, context);
    }
}
