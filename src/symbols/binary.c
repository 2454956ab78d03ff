#include "symbols/binary.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "symbols/debuginfod.h"
#include "symbols/store.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define VDSO_PATH "[vdso]"
#define DELETED_SUFFIX " (deleted)"

/* What a file must show when no build id was recorded. */
enum proof {
    PROOF_NONE,      /* the user pointed at it, or the kernel did */
    PROOF_INODE,     /* it is the file that was mapped */
    PROOF_UNCHANGED, /* and it has not been written since */
};

struct finder {
    const struct binary_identity *identity;
    uint64_t recorded_real_ns;
    struct elf_image *found;
    GError *error; /* the most telling failure so far */
};

bool search_is_of_this_boot(const struct symbol_search *search)
{
    return search->same_machine && !search->may_be_other_kernel &&
           search->recorded_real_ns > clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
}

char *perf_store_path(const struct build_id *id, const char *kind)
{
    struct build_id_text text = build_id_text(id);
    return g_strdup_printf("%s/.debug/.build-id/%.2s/%s/%s", g_get_home_dir(), text.hex, text.hex + 2, kind);
}

static struct elf_image *own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    if (!header)
        return NULL;
    g_autoptr(GBytes) bytes = g_bytes_new(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    return elf_image_from_bytes(bytes, VDSO_PATH, NULL);
}

struct build_id binary_vdso_build_id(void)
{
    g_autoptr(elf_image) vdso = own_vdso();
    return vdso ? *elf_image_build_id(vdso) : (struct build_id){0};
}

/* Devices are not compared: btrfs and overlayfs show stat() another than the one that the kernel records. overlayfs
 * may also put a layer's number in the inode's high bits. */
static bool is_same_inode(const struct binary_identity *identity, int fd, const struct stat *status)
{
    if (identity->inode && (uint32_t)identity->inode != (uint32_t)status->st_ino)
        return false;
    long generation = 0; /* tells a rebuilt file that got the old one's number; not every file system has one */
    return !identity->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 || !generation ||
           (uint32_t)generation == (uint32_t)identity->inode_generation;
}

static bool check_file(const struct finder *finder, int fd, const char *path, enum proof proof, GError **error)
{
    struct stat status;
    if (finder->identity->build_id.size || proof == PROOF_NONE)
        return true;
    if (fstat(fd, &status) != 0)
        return fail_errno(error, "%s", path);
    if (!is_same_inode(finder->identity, fd, &status))
        return fail_as(error, ERROR_MISMATCH, "%s: replaced since it ran, and no build id was recorded", path);
    uint64_t changed_ns = (uint64_t)status.st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_ctim.tv_nsec;
    if (proof == PROOF_UNCHANGED && changed_ns > finder->recorded_real_ns)
        return fail_as(error, ERROR_MISMATCH, "%s: changed since the recording, which has no build id for it", path);
    return true;
}

/* A separate debug file has the right id, but not the code or its file offsets. */
static bool has_code(const struct elf_image *image)
{
    GElf_Shdr section;
    if (elf_image_section(image, ".text", &section))
        return true;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_image_elf(image), i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_filesz < segment.p_memsz)
            return false;
    return true;
}

static bool check_image(const struct build_id *recorded, const struct elf_image *image, GError **error)
{
    const struct build_id *id = elf_image_build_id(image);
    if (recorded->size && !build_id_equal(id, recorded))
        return fail_as(error, ERROR_MISMATCH, "%s: not the build that ran (its id is %s, not %s)",
                       elf_image_path(image), id->size ? build_id_text(id).hex : "missing",
                       build_id_text(recorded).hex);
    return has_code(image) || fail(error, "%s: holds debug information but no code", elf_image_path(image));
}

static int telling(const GError *error)
{
    if (g_error_matches(error, HOTLENS_ERROR, ERROR_MISMATCH))
        return 2;
    return !g_error_matches(error, HOTLENS_ERROR, ERROR_NOT_FOUND);
}

/* Takes over `image` and `error`, either of which may be NULL. */
static void consider(struct finder *finder, struct elf_image *image, GError *error)
{
    if (image && check_image(&finder->identity->build_id, image, &error))
        finder->found = image;
    else
        elf_image_free(image);
    if (error && (!finder->error || telling(error) > telling(finder->error))) {
        g_clear_error(&finder->error);
        finder->error = g_steal_pointer(&error);
    }
    g_clear_error(&error);
}

/* Takes over `path`. */
static void try_path(struct finder *finder, char *path, enum proof proof)
{
    if (!finder->found) {
        GError *error = NULL;
        AUTO_FD int fd = file_open_regular(path, &error);
        bool fits = fd >= 0 && check_file(finder, fd, path, proof, &error);
        struct elf_image *image = fits ? elf_image_from_fd(fd, path, &error) : NULL;
        consider(finder, image, error);
    }
    g_free(path);
}

static void try_stores(struct finder *finder, const char *perf_kind)
{
    const struct build_id *id = &finder->identity->build_id;
    if (finder->found || !id->size)
        return;
    g_autoptr(GBytes) kept = store_get(id, STORE_BINARY);
    g_autofree char *kept_path = store_path(id, STORE_BINARY);
    consider(finder, kept ? elf_image_from_bytes(kept, kept_path, NULL) : NULL, NULL);

    g_autofree char *path = perf_store_path(id, perf_kind);
    if (!finder->found)
        consider(finder, elf_image_open(path, NULL), NULL);
}

static struct elf_image *conclude(struct finder *finder, GError **error)
{
    if (finder->found)
        g_clear_error(&finder->error);
    else if (finder->error)
        g_propagate_error(error, finder->error);
    else
        fail_as(error, ERROR_NOT_FOUND, "%s: no copy here is known to be the one that ran", finder->identity->path);
    return finder->found;
}

static char *path_without_suffix(const char *path)
{
    return g_strndup(path, strlen(path) - (g_str_has_suffix(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0));
}

static struct elf_image *find_vdso(struct finder *finder, bool is_this_kernels, GError **error)
{
    if (finder->identity->build_id.size || is_this_kernels)
        consider(finder, own_vdso(), NULL);
    try_stores(finder, "vdso");
    return conclude(finder, error);
}

struct elf_image *binary_find(const struct symbol_search *search, const struct binary_identity *identity,
                              GError **error)
{
    struct finder finder = {.identity = identity, .recorded_real_ns = search->recorded_real_ns};
    if (strcmp(identity->path, VDSO_PATH) == 0)
        return find_vdso(&finder, search_is_of_this_boot(search), error);

    g_autofree char *path = path_without_suffix(identity->path);
    if (search->symfs)
        try_path(&finder, g_build_filename(search->symfs, path, NULL), PROOF_NONE);
    if (search->symfs && identity->build_id.size) {
        g_autofree char *name = g_path_get_basename(path);
        try_path(&finder, g_build_filename(search->symfs, name, NULL), PROOF_NONE);
    }
    bool was_deleted = strcmp(path, identity->path) != 0;
    if (identity->build_id.size || search->has_only_paths || (search->same_machine && identity->inode && !was_deleted))
        try_path(&finder, g_strdup(path), PROOF_UNCHANGED);
    try_stores(&finder, "elf");
    return conclude(&finder, error);
}

struct elf_image *binary_download(const struct binary_identity *identity)
{
    return debuginfod_fetch(&identity->build_id, DEBUGINFOD_EXECUTABLE);
}

struct elf_image *binary_find_live(const struct binary_identity *identity, pid_t pid, uint64_t start, uint64_t end,
                                   GError **error)
{
    struct finder finder = {.identity = identity};
    if (strcmp(identity->path, VDSO_PATH) == 0)
        return find_vdso(&finder, start > UINT32_MAX, error); /* a 32-bit program gets another */

    /* With no id and no inode, only the process's own view of the files proves anything. */
    bool is_checkable = identity->build_id.size || identity->inode;
    g_autofree char *path = path_without_suffix(identity->path);
    bool was_deleted = strcmp(path, identity->path) != 0;
    if (is_checkable)
        try_path(&finder, g_strdup(path), PROOF_INODE);
    try_path(&finder, g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end), PROOF_INODE);
    if (!finder.found && finder.error && !g_error_matches(finder.error, HOTLENS_ERROR, ERROR_MISMATCH))
        g_clear_error(&finder.error); /* map_files is for administrators; its refusal explains nothing */
    if (is_checkable || !was_deleted)
        try_path(&finder, g_strdup_printf("/proc/%d/root%s", pid, path), PROOF_INODE);
    if (is_checkable && !finder.found) {
        /* An ordinary user's only way to a deleted program. It is most often some other file, which is no fault. */
        struct finder program = {.identity = identity};
        try_path(&program, g_strdup_printf("/proc/%d/exe", pid), PROOF_INODE);
        finder.found = conclude(&program, NULL);
    }
    try_stores(&finder, "elf");
    return conclude(&finder, error);
}
