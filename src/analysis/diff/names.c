#include "analysis/diff/names.h"

#include "symbols/demangle.h"

#include <glib.h>

#define WORD_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

static bool may_be_unstable(const char *name)
{
    return strpbrk(name, ".@[") || strstr(name, "::h");
}

static bool is_mangled_rust(const char *name)
{
    const char *hash = g_strrstr(name, "17h");
    return g_str_has_prefix(name, "_R") ||
           (g_str_has_prefix(name, "_ZN") && hash && strspn(hash + 3, "0123456789abcdef") == 16);
}

char *stable_name(const char *name)
{
    static GRegex *unstable;
    if (g_once_init_enter(&unstable))
        g_once_init_leave(&unstable, g_regex_new("(?<=.)(\\.(cold|localalias|(cold|part|isra|constprop|lto_priv|llvm|"
                                                 "specialized|__uniq)(\\.\\d+)+))+$"
                                                 "|( \\[clone \\.(?!_omp_fn)[^]]*\\])+$|@@?[A-Z][A-Z_+]*_[\\d.]+$"
                                                 "|::h[\\da-f]{16}\\b|(?<=\\w)\\[[\\da-f]{12,16}\\]",
                                                 G_REGEX_RAW, 0, NULL));
    g_autofree char *rust = is_mangled_rust(name) ? demangle(name) : NULL;
    if (!rust && !may_be_unstable(name))
        return NULL;
    return g_regex_replace_literal(unstable, rust ? rust : name, -1, 0, "", 0, NULL);
}

/* Drops what is inside parentheses and, if asked, angle brackets, and the qualifiers after the parameters. */
static char *bare_name(const char *name, bool keeps_templates)
{
    GString *bare = g_string_new(NULL);
    const char *parameters_end = strrchr(name, ')');
    const char *end = parameters_end && !strpbrk(parameters_end, ":.") ? parameters_end + 1 : name + strlen(name);
    int depth = 0;
    for (const char *next = name; next < end; next++) {
        depth += *next == '(' || *next == '[' || (*next == '<' && !keeps_templates);
        if (depth <= 0)
            g_string_append_c(bare, *next);
        depth -= *next == ')' || *next == ']' || (*next == '>' && !keeps_templates);
    }
    return g_string_free(bare, FALSE);
}

char *name_without_signature(const char *name)
{
    g_autofree char *plain = demangle(name);
    const char *whole = plain ? plain : name;
    const char *end = strrchr(whole, ')');
    for (int depth = 1; end && depth; depth += end ? (*end == ')') - (*end == '(') : 0)
        end = end > whole ? end - 1 : NULL;
    if (!end || end == whole || strpbrk(strrchr(whole, ')'), ":."))
        return NULL;
    const char *start = end;
    for (int depth = 0; start > whole && (depth || start[-1] != ' ' || end[-1] != '>'); start--)
        depth += (start[-1] == '>' || start[-1] == ')') - (start[-1] == '<' || start[-1] == '(');
    return g_strndup(start, (size_t)(end - start));
}

static bool ends_with_name(const char *name, const char *wanted)
{
    if (!g_str_has_suffix(name, wanted))
        return false;
    size_t start = strlen(name) - strlen(wanted);
    return !start || strchr(": ./", name[start - 1]);
}

bool name_is_meant(const char *name, const char *wanted)
{
    if (strcmp(name, wanted) == 0)
        return true;
    /* Demangling is slow, and a plain word is in the mangled name as it is. */
    if (!wanted[strspn(wanted, WORD_LETTERS)] && !strstr(name, wanted))
        return false;
    g_autofree char *plain = demangle(name);
    g_autofree char *with_templates = bare_name(plain ? plain : name, true);
    g_autofree char *bare = bare_name(plain ? plain : name, false);
    return (plain && ends_with_name(plain, wanted)) || ends_with_name(with_templates, wanted) ||
           ends_with_name(bare, wanted);
}
