#include "formats/archive/reader.h"

#include "base/count_folder.h"
#include "base/error.h"
#include "formats/archive/members.h"
#include "formats/zones/reader.h"
#include "model/investigation.h"

enum {
    DEEPEST_NESTING = 4,
    LONGEST_ATRACE_GREETING = 512, /* "capturing trace... done", or hitrace's log lines */
};

struct opening {
    struct run *run;
    const struct read_options *options;
    uint64_t bytes_left;
    unsigned depth;
    unsigned recordings;
    char *first_stranger; /* of the members that are no recordings */
};

static bool take_atrace_greeting(struct cursor *bytes, const char *last_line)
{
    size_t length = strlen(last_line);
    const uint8_t *found = memmem(bytes->next, MIN(bytes->remaining, LONGEST_ATRACE_GREETING), last_line, length);
    return found && cursor_take(bytes, (size_t)(found + length - bytes->next));
}

/* Where `adb shell` uses a terminal, that puts a CR before every LF, even in compressed data. */
static bool came_through_terminal(struct cursor bytes)
{
    return bytes.remaining && packing_of(bytes) == PACKING_NONE && take_atrace_greeting(&bytes, "TRACE:\r\n") &&
           packing_of(bytes) == PACKING_ZLIB;
}

static enum packing find_packing(struct cursor *bytes)
{
    enum packing packing = packing_of(*bytes);
    if (packing != PACKING_NONE || !bytes->remaining)
        return packing;
    return take_atrace_greeting(bytes, "TRACE:\n") ? packing_of(*bytes) : PACKING_NONE;
}

bool archive_file_is(GBytes *bytes)
{
    struct cursor all = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return members_are_in(all) || came_through_terminal(all) || find_packing(&all) != PACKING_NONE;
}

static bool open_layer(struct opening *opening, const struct input *input, GError **error);

static bool read_contents(struct opening *opening, const struct input *outer, GBytes *contents, GError **error)
{
    struct input input = {outer->name, contents, true, outer->modified_real_ns};
    if (archive_file_is(contents))
        return open_layer(opening, &input, error);
    opening->recordings++;
    return run_read_contents(opening->run, &input, opening->options, error);
}

static void add_caveat(struct opening *opening, const struct input *input, const char *fault)
{
    g_autofree char *message = g_strdup_printf("%s: %s", input->name, fault);
    run_add_caveat(opening->run, (struct caveat){CAVEAT_DAMAGED_FILE, message,
                                                 "only what could be unpacked is reported, and it may be wrong",
                                                 "copy the file again"});
}

static bool read_stream(struct opening *opening, const struct input *input, struct cursor bytes, GError **error)
{
    size_t size = bytes.remaining;
    enum packing packing = find_packing(&bytes);
    g_auto(open_spool) spool;
    struct unpacking unpacking = {&spool, &opening->bytes_left, .is_mapped = input->is_mapped};
    if (!spool_open(&spool, error) || !unpack_stream(&unpacking, packing, &bytes, error))
        return false;
    g_autofree char *fault = NULL;
    if (unpacking.fault) {
        fault = g_strdup_printf("offset %zu: the %s data %s", size - bytes.remaining, packing_name(packing),
                                unpacking.fault);
        if (!spool.size)
            return fail(error, "%s", fault);
        add_caveat(opening, input, fault);
    }
    g_autoptr(GBytes) contents = spool_map(&spool, error);
    if (contents && read_contents(opening, input, contents, error))
        return true;
    g_prefix_error(error, "%s%sinside %s: ", fault ? fault : "", fault ? "; " : "", packing_name(packing));
    return false;
}

static bool undo_terminal(struct opening *opening, const struct input *input, struct cursor bytes, GError **error)
{
    g_auto(open_spool) spool;
    bool is_fine = spool_open(&spool, error);
    while (is_fine && bytes.remaining) {
        const uint8_t *added = memmem(bytes.next, bytes.remaining, "\r\n", 2);
        size_t size = added ? (size_t)(added - bytes.next) : bytes.remaining;
        is_fine = spool_write(&spool, cursor_take(&bytes, size + (added != NULL)), size, error);
    }
    g_autoptr(GBytes) contents = is_fine ? spool_map(&spool, error) : NULL;
    return contents && read_contents(opening, input, contents, error);
}

/* Zones are joined with the samples and waits of their folder, so they wait for the rest of it. */
struct held_zones {
    char *path; /* NULL if there are none */
    struct input input;
};

static void held_zones_clear(struct held_zones *held)
{
    g_clear_pointer(&held->path, g_free);
    g_clear_pointer(&held->input.bytes, g_bytes_unref);
}

static bool read_held_zones(struct opening *opening, struct held_zones *held, GError **error)
{
    bool is_read = !held->path || read_contents(opening, &held->input, held->input.bytes, error);
    if (!is_read)
        g_prefix_error(error, "%s: ", held->path);
    held_zones_clear(held);
    return is_read;
}

static bool is_beside(const char *path, const char *other)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *other_folder = g_path_get_dirname(other);
    return strcmp(folder, other_folder) == 0;
}

static bool read_member(struct opening *opening, const struct input *input, struct members *members, const char *path,
                        struct held_zones *held, GError **error)
{
    g_auto(open_spool) spool;
    struct unpacking unpacking = {&spool, &opening->bytes_left, .is_mapped = input->is_mapped};
    if (!spool_open(&spool, error) || !members_unpack(members, &unpacking, error))
        return false;
    if (unpacking.fault) {
        if (!spool.size && !opening->recordings && !held->path)
            return fail(error, "%s", members_problem(members));
        g_autofree char *fault = g_strdup_printf("%s: %s", path, members_problem(members));
        add_caveat(opening, input, fault);
    }
    g_autoptr(GBytes) contents = spool_map(&spool, error);
    uint64_t modified_ns = members_modified_real_ns(members);
    struct input member = {input->name, .modified_real_ns = modified_ns ? modified_ns : input->modified_real_ns};
    if (contents && !held->path && zone_file_is(contents)) {
        member.bytes = g_steal_pointer(&contents);
        *held = (struct held_zones){g_strdup(path), member};
        return true;
    }
    if (!contents || bytes_are_recording(contents))
        return contents && read_contents(opening, &member, contents, error);
    if (!spool.size && g_str_has_suffix(path, UNWRITTEN_SUFFIX))
        return run_note_unwritten(opening->run, path, opening->options, error);
    if (spool.size && !opening->first_stranger)
        opening->first_stranger = g_strdup(path);
    return true;
}

/* As in a folder, hidden files, the older copies that perf and hotlens keep, and the further passes of an
 * investigation are left out. */
static bool is_left_out(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    for (size_t kind = 0; kind < PASS_COUNT; kind++) {
        g_autofree char *pass = g_build_filename(PASSES_FOLDER, pass_names[kind].file, NULL);
        if (strstr(path, pass))
            return true;
    }
    return name[0] == '.' || g_str_has_suffix(name, ".old");
}

/* Samples and waits are kept only if zones are known to follow. */
static void look_for_zones(struct run *run, struct cursor bytes)
{
    g_autoptr(archive_members) members = members_open(bytes, NULL);
    size_t count = 0;
    bool has_zones = false;
    for (const char *path; members && (count < 2 || !has_zones) && (path = members_next(members)); count++)
        has_zones |= g_str_has_suffix(path, ZONES_SUFFIX);
    if (has_zones && count > 1)
        zones_expect(&run->timeline.zones, true);
}

static bool read_members(struct opening *opening, const struct input *input, struct cursor bytes, GError **error)
{
    g_autoptr(archive_members) members = members_open(bytes, error);
    if (!members)
        return false;
    look_for_zones(opening->run, bytes);
    opening->run->job.is_from_folder = true;
    __attribute__((cleanup(held_zones_clear))) struct held_zones held = {0};
    for (const char *path; (path = members_next(members));) {
        if (held.path && (!is_beside(path, held.path) || g_str_has_suffix(path, ZONES_SUFFIX)) &&
            !read_held_zones(opening, &held, error))
            return false;
        if (!is_left_out(path) && !read_member(opening, input, members, path, &held, error)) {
            g_prefix_error(error, "%s: ", path);
            return false;
        }
    }
    if (!read_held_zones(opening, &held, error))
        return false;
    if (members_problem(members) && !opening->recordings)
        return fail(error, "the archive cannot be read: %s", members_problem(members));
    if (members_problem(members))
        add_caveat(opening, input, members_problem(members));
    return true;
}

static bool open_layer(struct opening *opening, const struct input *input, GError **error)
{
    if (opening->depth == DEEPEST_NESTING)
        return fail(error, "archives are nested more than %d deep", DEEPEST_NESTING);
    struct cursor bytes = cursor_over(g_bytes_get_data(input->bytes, NULL), g_bytes_get_size(input->bytes));
    opening->depth++;
    bool is_read = (members_are_in(bytes)          ? read_members
                    : came_through_terminal(bytes) ? undo_terminal
                                                   : read_stream)(opening, input, bytes, error);
    opening->depth--;
    return is_read;
}

bool archive_file_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct opening opening = {run, options, .bytes_left = unpack_limit(g_bytes_get_size(input->bytes))};
    run->file_count--; /* those inside count instead */
    bool is_read = open_layer(&opening, input, error);
    g_autofree char *stranger = opening.first_stranger;
    if (!is_read || !opening.recordings)
        return is_read && fail(error, "the archive holds no recording in a format that hotlens reads");
    g_autofree char *message =
        g_strdup_printf("%s: members such as %s were left out", input->name, stranger ? stranger : "");
    if (stranger)
        run_add_caveat(run,
                       (struct caveat){"unread_members", message, "they are in no format that hotlens reads", NULL});
    return true;
}
