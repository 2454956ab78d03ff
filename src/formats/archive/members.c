#include "formats/archive/members.h"

#include "base/clock.h"
#include "base/file.h"
#include "formats/archive/library.h"

enum {
    BLOCK_SIZE = 256 << 10,
    RESIDENT_BYTES = 16 << 20,
    TAR_MAGIC_OFFSET = 257,
    TAR_HEADER_SIZE = 512,
};

struct members {
    void *library;
    struct archive *archive;
    struct cursor bytes;
    uint64_t resident;
    uint64_t modified_real_ns;
    const char *problem;
};

bool members_are_in(struct cursor bytes)
{
    return (bytes.remaining >= 4 && (memcmp(bytes.next, "PK\3\4", 4) == 0 || memcmp(bytes.next, "PK\5\6", 4) == 0)) ||
           (bytes.remaining >= TAR_HEADER_SIZE && !bytes.next[TAR_MAGIC_OFFSET - 1] &&
            memcmp(bytes.next + TAR_MAGIC_OFFSET, "ustar", 5) == 0);
}

static void note_problem(struct members *members)
{
    const char *problem = CALL(members, archive_error_string)(members->archive);
    members->problem = problem ? problem : "it is cut short or damaged";
}

struct members *members_open(struct cursor bytes, GError **error)
{
    void *library = archive_library_open(error);
    if (!library)
        return NULL;
    g_autoptr(archive_members) members = g_new(struct members, 1);
    *members = (struct members){.library = library, .bytes = bytes};
    members->archive = CALL(members, archive_read_new)();
    CALL(members, archive_read_support_format_zip)(members->archive);
    CALL(members, archive_read_support_format_tar)(members->archive);
    if (CALL(members, archive_read_open_memory)(members->archive, bytes.next, bytes.remaining) == ARCHIVE_OK)
        return g_steal_pointer(&members);
    note_problem(members);
    fail(error, "offset 0: the archive cannot be read: %s", members->problem);
    return NULL;
}

void members_free(struct members *members)
{
    CALL(members, archive_read_free)(members->archive);
    g_free(members);
}

const char *members_next(struct members *members)
{
    struct archive_entry *entry;
    int status;
    members->problem = NULL;
    /* It warns of a name that the locale cannot spell. */
    while ((status = CALL(members, archive_read_next_header)(members->archive, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        const char *path = CALL(members, archive_entry_pathname)(entry);
        uint64_t seconds = (uint64_t)CALL(members, archive_entry_mtime)(entry);
        uint64_t fraction = (uint64_t)CALL(members, archive_entry_mtime_nsec)(entry);
        members->modified_real_ns = fraction ? seconds * NS_PER_SECOND + fraction : 0;
        if (CALL(members, archive_entry_filetype)(entry) == AE_IFREG)
            return path ? path : "a member";
    }
    if (status != ARCHIVE_EOF)
        note_problem(members);
    return NULL;
}

bool members_unpack(struct members *members, struct unpacking *unpacking, GError **error)
{
    g_autofree uint8_t *block = g_malloc(BLOCK_SIZE);
    la_ssize_t size;
    while ((size = CALL(members, archive_read_data)(members->archive, block, BLOCK_SIZE)) > 0) {
        if (!unpack_put(unpacking, block, (size_t)size, error))
            return false;
        members->resident += (size_t)size;
        if (unpacking->is_mapped && members->resident > RESIDENT_BYTES) {
            file_give_back_pages(members->bytes.next, members->bytes.next + members->bytes.remaining);
            members->resident = 0;
        }
    }
    unpacking->fault = size < 0 ? "are damaged" : NULL;
    if (size < 0)
        note_problem(members);
    return true;
}

uint64_t members_modified_real_ns(const struct members *members)
{
    return members->modified_real_ns;
}

const char *members_problem(const struct members *members)
{
    return members->problem;
}
