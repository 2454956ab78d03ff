#include "symbols/kcore.h"

#include "base/error.h"
#include "base/file.h"

#include <gelf.h>
#include <inttypes.h>
#include <unistd.h>

#define KCORE "/proc/kcore"

/* It cannot be mapped, so it is not an elf_image. */
static bool find_offset(int fd, uint64_t address, size_t size, off_t *offset, unsigned *elf_machine)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    GElf_Phdr segment;
    bool is_found = false;
    for (int i = 0; !is_found && gelf_getehdr(elf, &header) && gelf_getphdr(elf, i, &segment); i++) {
        is_found = segment.p_type == PT_LOAD && size <= segment.p_filesz &&
                   address - segment.p_vaddr <= segment.p_filesz - size;
        *offset = (off_t)(segment.p_offset + (address - segment.p_vaddr));
        *elf_machine = header.e_machine;
    }
    elf_end(elf);
    return is_found;
}

GBytes *kcore_read(uint64_t address, size_t size, unsigned *elf_machine, GError **error)
{
    AUTO_FD int fd = file_open_regular(KCORE, error);
    if (fd < 0)
        return NULL;
    off_t offset;
    g_autofree uint8_t *bytes = g_malloc(size);
    if (find_offset(fd, address, size, &offset, elf_machine) && pread(fd, bytes, size, offset) == (ssize_t)size)
        return g_bytes_new_take(g_steal_pointer(&bytes), size);
    fail(error, KCORE " has nothing at 0x%" PRIx64, address);
    return NULL;
}
