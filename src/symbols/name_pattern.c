#include "symbols/name_pattern.h"

#include "symbols/demangle.h"

static char *without_copy_suffix(const char *name)
{
    static const char *const suffixes[] = {".constprop.", ".isra.", ".lto_priv.", ".llvm.", ".specialized."};
    const char *dot = strchr(name, '.');
    for (size_t i = 0; dot && i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_prefix(dot, suffixes[i]) && !strstr(dot, ".part.") && !strstr(dot, ".cold"))
            return g_strndup(name, (size_t)(dot - name));
    return NULL;
}

struct spellings spellings_of(const char *linkage_name)
{
    char *original = without_copy_suffix(linkage_name);
    const char *name = original ? original : linkage_name;
    char *readable = demangle(name);
    if (!readable)
        return (struct spellings){{g_strdup(linkage_name), original}};
    /* Without its parameters, a part of a function could not be told from the whole. */
    return (struct spellings){
        {g_strdup(linkage_name), readable, strstr(readable, " [clone ") ? NULL : demangle_briefly(name), original}};
}

void spellings_clear(struct spellings *names)
{
    for (size_t i = 0; i < MAX_SPELLINGS; i++)
        g_free(names->texts[i]);
}

bool spellings_match(const struct spellings *names, GPatternSpec *pattern)
{
    for (size_t i = 0; i < MAX_SPELLINGS; i++)
        if (names->texts[i] && g_pattern_spec_match_string(pattern, names->texts[i]))
            return true;
    return false;
}

const char *pattern_core(const char *pattern)
{
    const char *last = strrchr(pattern, ':') ? strrchr(pattern, ':') + 1 : pattern;
    bool is_abbreviated = g_str_has_prefix(pattern, "std::"); /* "Sa" stands for std::allocator */
    return is_abbreviated || pattern[strspn(pattern, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_:")] ? "" : last;
}
