/* One ELF file in memory. libelf's handle is not thread-safe, so one thread uses an image at a time. */
#pragma once

#include "base/cursor.h"
#include "symbols/build_id.h"

#include <gelf.h>
#include <glib.h>

struct elf_image;

struct elf_image *elf_image_open(const char *path, GError **error);
struct elf_image *elf_image_from_fd(int fd, const char *path, GError **error);           /* the caller keeps `fd` */
struct elf_image *elf_image_from_bytes(GBytes *bytes, const char *path, GError **error); /* writable bytes */
void elf_image_free(struct elf_image *image);                                            /* accepts NULL */

typedef struct elf_image elf_image;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(elf_image, elf_image_free)

Elf *elf_image_elf(const struct elf_image *image);
GBytes *elf_image_bytes(const struct elf_image *image);
const char *elf_image_path(const struct elf_image *image);
const GElf_Ehdr *elf_image_header(const struct elf_image *image);
const struct build_id *elf_image_build_id(const struct elf_image *image);

/* Where the loader puts a file offset. lld and mold let segments share a page, so this goes by the exact offset and
 * never by where a mapping starts. */
bool elf_image_offset_to_vaddr(const struct elf_image *image, uint64_t file_offset, uint64_t *elf_vaddr);

/* The bytes from `elf_vaddr` to the end of its segment, or NULL. */
const uint8_t *elf_image_bytes_at(const struct elf_image *image, uint64_t elf_vaddr, size_t *size);

/* NULL if there is no such section or it has no contents. */
Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header);

/* Its bytes as they are in the file, packed or not; empty if there are none. */
struct cursor elf_image_raw_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
