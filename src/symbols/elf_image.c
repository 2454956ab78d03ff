#include "symbols/elf_image.h"

#include "base/error.h"
#include "base/file.h"
#include "base/vec.h"

struct elf_image {
    char *path;
    GBytes *bytes;
    Elf *elf;
    GElf_Ehdr header;
    struct build_id build_id;
    VEC(GElf_Phdr) segments;
};

static const uint8_t *file_range(const struct elf_image *image, uint64_t offset, uint64_t size)
{
    size_t file_size;
    const uint8_t *file = g_bytes_get_data(image->bytes, &file_size);
    return offset <= file_size && size <= file_size - offset ? file + offset : NULL;
}

static void look_for_build_id(struct elf_image *image, uint64_t offset, uint64_t size, uint64_t alignment)
{
    const uint8_t *notes = file_range(image, offset, size);
    if (notes && !image->build_id.size)
        image->build_id = build_id_in_notes(notes, size, alignment == 8 ? 8 : 4);
}

static void read_layout(struct elf_image *image)
{
    /* Sections come first: a separate debug file keeps program headers that no longer match its contents. */
    GElf_Shdr section;
    for (Elf_Scn *scn = elf_nextscn(image->elf, NULL); scn; scn = elf_nextscn(image->elf, scn))
        if (gelf_getshdr(scn, &section) && section.sh_type == SHT_NOTE)
            look_for_build_id(image, section.sh_offset, section.sh_size, section.sh_addralign);

    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            vec_push(&image->segments, segment);
        else if (segment.p_type == PT_NOTE)
            look_for_build_id(image, segment.p_offset, segment.p_filesz, segment.p_align);
    }
}

struct elf_image *elf_image_from_bytes(GBytes *bytes, const char *path, GError **error)
{
    g_autoptr(elf_image) image = g_new0(struct elf_image, 1);
    image->path = g_strdup(path);
    image->bytes = g_bytes_ref(bytes);
    elf_version(EV_CURRENT);
    image->elf = elf_memory((char *)g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    if (!image->elf || !gelf_getehdr(image->elf, &image->header)) {
        fail(error, "%s: not an ELF file", path);
        return NULL;
    }
    read_layout(image);
    return g_steal_pointer(&image);
}

struct elf_image *elf_image_from_fd(int fd, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_map(fd, error);
    return bytes ? elf_image_from_bytes(bytes, path, error) : NULL;
}

struct elf_image *elf_image_open(const char *path, GError **error)
{
    AUTO_FD int fd = file_open_regular(path, error);
    return fd >= 0 ? elf_image_from_fd(fd, path, error) : NULL;
}

void elf_image_free(struct elf_image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    g_bytes_unref(image->bytes);
    vec_clear(&image->segments);
    g_free(image->path);
    g_free(image);
}

Elf *elf_image_elf(const struct elf_image *image)
{
    return image->elf;
}

GBytes *elf_image_bytes(const struct elf_image *image)
{
    return image->bytes;
}

const char *elf_image_path(const struct elf_image *image)
{
    return image->path;
}

const GElf_Ehdr *elf_image_header(const struct elf_image *image)
{
    return &image->header;
}

const struct build_id *elf_image_build_id(const struct elf_image *image)
{
    return &image->build_id;
}

bool elf_image_offset_to_vaddr(const struct elf_image *image, uint64_t file_offset, uint64_t *elf_vaddr)
{
    VEC_EACH(segment, &image->segments) {
        if (file_offset - segment->p_offset < segment->p_filesz) {
            *elf_vaddr = file_offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

const uint8_t *elf_image_bytes_at(const struct elf_image *image, uint64_t elf_vaddr, size_t *size)
{
    VEC_EACH(segment, &image->segments) {
        uint64_t skipped = elf_vaddr - segment->p_vaddr;
        if (skipped < segment->p_filesz) {
            *size = segment->p_filesz - skipped;
            return file_range(image, segment->p_offset + skipped, *size);
        }
    }
    return NULL;
}

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *scn = elf_nextscn(image->elf, NULL); scn; scn = elf_nextscn(image->elf, scn))
        if (gelf_getshdr(scn, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(image->elf, names, header->sh_name), name) == 0)
            return scn;
    return NULL;
}

struct cursor elf_image_raw_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
    Elf_Data *data = elf_rawdata(elf_image_section(image, name, header), NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : (struct cursor){0};
}
