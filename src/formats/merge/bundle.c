#include "formats/merge/bundle.h"

#include "base/clock.h"
#include "base/count_folder.h"
#include "base/file.h"
#include "base/spool.h"
#include "formats/archive/library.h"
#include "formats/perf/file.h"
#include "formats/zones/reader.h"

#include <errno.h>
#include <zstd.h>

enum {
    PIECE_SIZE = 2 << 20,
    ZSTD_LEVEL = 1,
};

struct bundle {
    const struct merge_plan *plan;
    void *library;
    struct archive *tar;
    ZSTD_CCtx *zstd;
    size_t count;
};

static bool fail_to_write(struct bundle *bundle, GError **error)
{
    errno = CALL(bundle, archive_errno)(bundle->tar);
    return fail_errno(error, "cannot write the merged file");
}

/* Gives back the previous piece, so that memory does not follow the file's size. Returns the size of the next. */
static size_t next_piece(const struct input *input, size_t offset, const uint8_t **piece)
{
    size_t size;
    *piece = (const uint8_t *)g_bytes_get_data(input->bytes, &size) + offset;
    if (input->is_mapped && offset)
        file_give_back_pages(*piece - MIN(offset, PIECE_SIZE), *piece);
    return MIN(size - offset, PIECE_SIZE);
}

/* A member's size comes before its bytes, hence the spool. */
static GBytes *compress_whole(struct bundle *bundle, const struct input *input, GError **error)
{
    g_auto(open_spool) spool;
    g_autofree uint8_t *packed = g_malloc(ZSTD_COMPRESSBOUND(PIECE_SIZE));
    bool is_fine = spool_open(&spool, error);
    const uint8_t *piece;
    for (size_t offset = 0, size; is_fine && (size = next_piece(input, offset, &piece)); offset += size) {
        size_t length = ZSTD_compress2(bundle->zstd, packed, ZSTD_COMPRESSBOUND(PIECE_SIZE), piece, size);
        is_fine = ZSTD_isError(length) ? fail(error, "cannot compress it: %s", ZSTD_getErrorName(length))
                                       : spool_write(&spool, packed, length, error);
    }
    return is_fine ? spool_map(&spool, error) : NULL;
}

static bool write_member(struct bundle *bundle, const struct input *member, GError **error)
{
    size_t total = g_bytes_get_size(member->bytes);
    struct archive_entry *entry = CALL(bundle, archive_entry_new)();
    CALL(bundle, archive_entry_set_pathname)(entry, member->name);
    CALL(bundle, archive_entry_set_mode)(entry, AE_IFREG | 0600);
    CALL(bundle, archive_entry_set_size)(entry, (la_int64_t)total);
    /* The time tells whether a binary was rebuilt since. The reader trusts only one that has a fraction. */
    long fraction = (long)MAX(member->modified_real_ns % NS_PER_SECOND, 1);
    CALL(bundle, archive_entry_set_mtime)(entry, (time_t)(member->modified_real_ns / NS_PER_SECOND), fraction);
    bool is_fine = CALL(bundle, archive_write_header)(bundle->tar, entry) == ARCHIVE_OK;
    CALL(bundle, archive_entry_free)(entry);
    const uint8_t *piece;
    for (size_t offset = 0; is_fine && offset < total; offset += PIECE_SIZE) {
        size_t size = next_piece(member, offset, &piece);
        is_fine = CALL(bundle, archive_write_data)(bundle->tar, piece, size) == (la_ssize_t)size;
    }
    return is_fine || fail_to_write(bundle, error);
}

static bool add_file(const struct input *input, const struct rank_tag *tag, void *context, GError **error)
{
    struct bundle *bundle = context;
    const struct merge_plan *plan = bundle->plan;
    bool is_empty = !g_bytes_get_size(input->bytes);
    if (!tag && !is_empty && plan->read.filter.rank_ranges.count)
        return fail(error, "it is not one rank's file, and is merged whole; give --rank to report instead");
    if (plan->read.progress)
        plan->read.progress(bundle->count < plan->count ? (double)bundle->count / (double)plan->count : -1,
                            plan->read.context);
    bool has_zones = zone_file_is(input->bytes);
    bool is_verbatim = is_empty || has_zones || perf_file_is(input->bytes);
    g_autoptr(GString) name = g_string_new(NULL);
    if (tag)
        g_string_printf(name, RANK_FILE_PREFIX "%u.%s.data/", tag->rank, tag->host);
    g_autofree char *base = g_path_get_basename(input->name);
    if (is_empty && g_str_has_suffix(base, UNWRITTEN_SUFFIX))
        base[strlen(base) - strlen(UNWRITTEN_SUFFIX)] = '\0';
    ++bundle->count;
    if (is_empty) /* the warning names it */
        g_string_append(name, base);
    else
        g_string_append_printf(name, "%zu", bundle->count);
    g_string_append(name, is_empty ? UNWRITTEN_SUFFIX : has_zones ? ZONES_SUFFIX : is_verbatim ? ".data" : ".zst");
    g_autoptr(GBytes) bytes = is_verbatim ? g_bytes_ref(input->bytes) : compress_whole(bundle, input, error);
    struct input member = {name->str, bytes, input->is_mapped || !is_verbatim, input->modified_real_ns};
    return bytes && write_member(bundle, &member, error);
}

struct run *bundle_files(const struct merge_plan *plan, FILE *out, GError **error)
{
    if (filter_narrows_run(&plan->read.filter) || plan->read.filter.events) {
        fail_as(error, ERROR_USAGE,
                "these files are merged whole, so only --rank applies; give other filters to report");
        return NULL;
    }
    struct bundle bundle = {plan, .library = archive_library_open(error)};
    if (!bundle.library)
        return NULL;
    bundle.tar = CALL(&bundle, archive_write_new)();
    bundle.zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(bundle.zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(bundle.zstd, ZSTD_c_checksumFlag, 1);
    CALL(&bundle, archive_write_set_format_pax)(bundle.tar);
    struct read_options options = plan->read;
    options.progress = NULL;
    options.copy = add_file;
    options.context = &bundle;
    g_autoptr(recorded_run) run = run_new();
    bool is_whole =
        (CALL(&bundle, archive_write_open_FILE)(bundle.tar, out) == ARCHIVE_OK || fail_to_write(&bundle, error)) &&
        run_read_all(run, plan->paths, plan->count, &options, error) &&
        (CALL(&bundle, archive_write_close)(bundle.tar) == ARCHIVE_OK || fail_to_write(&bundle, error));
    CALL(&bundle, archive_write_free)(bundle.tar);
    ZSTD_freeCCtx(bundle.zstd);
    return is_whole ? g_steal_pointer(&run) : NULL;
}
