/* The names of objects, files and functions, and their compression. */
#include "formats/callgrind/reader_state.h"

static uint32_t object_id(struct callgrind_reader *reader, const char *path)
{
    struct module *module = reader->modules->unknown;
    if (path)
        module = module_for_mapping(reader->modules, &(struct binary_identity){.path = path}, reader->part.pid);
    uint32_t id = profile_module_id(reader->profile, module);
    return reader->profile->modules.items[id].first_alike;
}

struct name reader_unknown_name(struct callgrind_reader *reader, enum name_kind kind)
{
    return (struct name){.id = kind == NAME_OBJECT ? object_id(reader, NULL)
                               : kind == NAME_FILE ? NO_ID
                                                   : string_pool_id(&reader->profile->strings, UNKNOWN_FUNCTION_NAME)};
}

/* Callgrind writes "f'2" for an f that runs inside another, and "f'caller" with --separate-callers. A Rust lifetime
 * or a primed name is neither. Returns whether the function is nested. */
static bool cut_context(const struct callgrind_reader *reader, char *name)
{
    for (char *mark = strchr(name + 1, '\''); mark; mark = strchr(mark + 1, '\'')) {
        char *end;
        uint64_t level = g_ascii_isdigit(mark[1]) ? g_ascii_strtoull(mark + 1, &end, 10) : 0;
        bool is_level = level > 1 && (!*end || *end == '\'');
        bool is_caller = reader->producer == PRODUCER_CALLGRIND && mark[1] && !strchr("<&(+, ", mark[-1]);
        if (is_level || is_caller) {
            *mark = '\0';
            return is_level;
        }
    }
    return false;
}

/* "(12)" and the blanks after it. The line is left alone if it does not start so. */
static bool take_name_number(struct line *line, uint64_t *number)
{
    struct line rest = {line->next + 1, line->end};
    if (*line->next != '(' || !line_take_number(&rest, number) || *rest.next != ')')
        return false;
    line->next = rest.next + 1;
    line_skip_blanks(line);
    return true;
}

/* Finds or adds. Producers count their names up from 1, so hashing is only for a number that is large for the file. */
static struct name *numbered_name(struct callgrind_reader *reader, enum name_kind kind, uint64_t number)
{
    if (number < reader->dense_numbers) {
        vec_extend_to(&reader->names[kind], number + 1);
        return &reader->names[kind].items[number];
    }
    size_t id = id_map_intern(&reader->sparse_ids, number, kind, reader->sparse_names.count);
    vec_extend_to(&reader->sparse_names, id + 1);
    return &reader->sparse_names.items[id];
}

static struct name name_from_text(struct callgrind_reader *reader, enum name_kind kind, struct line line)
{
    char *text = g_string_append_len(g_string_truncate(reader->scratch, 0), line.next, line.end - line.next)->str;
    bool is_nested = *g_strchomp(text) && kind == NAME_FUNCTION && cut_context(reader, text);
    reader->profile->arcs.knows_recursion |= is_nested;

    /* With --compress-mangled, what is left is the number of an earlier name. */
    struct line rest = {text, text + strlen(text)};
    uint64_t number;
    uint32_t id;
    if (take_name_number(&rest, &number) && !*rest.next && numbered_name(reader, kind, number)->is_defined)
        id = numbered_name(reader, kind, number)->id;
    else if (!*text || strcmp(text, "???") == 0)
        id = reader_unknown_name(reader, kind).id;
    else
        id = kind == NAME_OBJECT ? object_id(reader, text) : string_pool_id(&reader->profile->strings, text);
    return (struct name){id, is_nested, .is_defined = true};
}

struct name reader_take_name(struct callgrind_reader *reader, enum name_kind kind, struct line line)
{
    line_skip_blanks(&line);
    uint64_t number;
    if (!take_name_number(&line, &number))
        return name_from_text(reader, kind, line);
    if (line.next < line.end) {
        struct name name = name_from_text(reader, kind, line);
        return *numbered_name(reader, kind, number) = name;
    }
    struct name name = *numbered_name(reader, kind, number);
    if (name.is_defined)
        return name;
    reader_note_damage(reader, "no name has the number %" G_GUINT64_FORMAT, number);
    return reader_unknown_name(reader, kind);
}
