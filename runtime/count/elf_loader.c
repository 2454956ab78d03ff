#include "elf_loader.h"

#include "monitor.h"
#include "regions.h"

#include <sys/mman.h>

bool elf_read(struct elf_file *file, int fd)
{
    Elf64_Ehdr *header = &file->header;
    *file = (struct elf_file){.fd = fd};
    if (SYS(pread64, fd, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != EM_X86_64 || (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
        header->e_phentsize != sizeof *file->segments || header->e_phnum > MAX_SEGMENTS)
        return false;
    long size = (long)(header->e_phnum * sizeof *file->segments);
    return SYS(pread64, fd, file->segments, size, header->e_phoff) == size && elf_segment(file, PT_LOAD);
}

const Elf64_Phdr *elf_segment(const struct elf_file *file, uint32_t type)
{
    for (unsigned i = 0; i < file->header.e_phnum; i++)
        if (file->segments[i].p_type == type)
            return &file->segments[i];
    return NULL;
}

bool elf_interpreter(const struct elf_file *file, char path[LAUNCH_PATH_BYTES])
{
    const Elf64_Phdr *segment = elf_segment(file, PT_INTERP);
    if (!segment)
        return false;
    long size = SYS(pread64, file->fd, path, MIN(segment->p_filesz, LAUNCH_PATH_BYTES - 1), segment->p_offset);
    path[MAX(size, 0)] = 0;
    return true;
}

static long map_or_refuse(uint64_t address, uint64_t size, int protection, int flags, int fd, uint64_t offset)
{
    long result = SYS(mmap, address, size, protection, MAP_PRIVATE | flags, fd, offset);
    if (is_error(result))
        refuse_at("the program's file cannot be mapped", address);
    return result;
}

static void map_segment(const struct elf_file *file, const Elf64_Phdr *segment, bool is_guest)
{
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t address = file->bias + segment->p_vaddr;
    uint64_t start = ALIGN_DOWN(address, PAGE_BYTES);
    uint64_t offset = segment->p_offset - (address - start);
    uint64_t contents_end = address + segment->p_filesz;
    uint64_t file_end = segment->p_filesz ? ALIGN_UP(contents_end, PAGE_BYTES) : start;
    uint64_t end = ALIGN_UP(address + segment->p_memsz, PAGE_BYTES);
    if (file_end > start)
        map_or_refuse(start, file_end - start, protection, MAP_FIXED, file->fd, offset);
    if (file_end > contents_end && segment->p_memsz > segment->p_filesz && protection & PROT_WRITE)
        memset((void *)contents_end, 0, file_end - contents_end);
    if (end > file_end)
        map_or_refuse(file_end, end - file_end, protection | PROT_WRITE, MAP_FIXED | MAP_ANONYMOUS, -1, 0);
    if (is_guest && end > start)
        regions_map((struct region){.start = start, .end = end, .protection = protection}, file->fd, offset);
}

void elf_map(struct elf_file *file, bool is_guest)
{
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    uint64_t alignment = PAGE_BYTES;
    const Elf64_Phdr *end = file->segments + file->header.e_phnum;
    for (const Elf64_Phdr *segment = file->segments; segment < end; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        low = MIN(low, ALIGN_DOWN(segment->p_vaddr, PAGE_BYTES));
        high = MAX(high, ALIGN_UP(segment->p_vaddr + segment->p_memsz, PAGE_BYTES));
        alignment = MAX(alignment, segment->p_align & -segment->p_align);
    }
    if (file->header.e_type == ET_DYN) {
        uint64_t size = high - low + alignment - PAGE_BYTES;
        long room = map_or_refuse(0, size, PROT_NONE, MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        SYS(munmap, room, size);
        file->bias = ALIGN_UP(room - low, alignment);
    } else if (is_runtime_memory(low, high)) {
        refuse_at("the program is linked where the engine lies", low);
    }
    for (const Elf64_Phdr *segment = file->segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            map_segment(file, segment, is_guest);
}

uint64_t elf_segments_address(const struct elf_file *file)
{
    for (unsigned i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && file->header.e_phoff - segment->p_offset < segment->p_filesz)
            return file->bias + segment->p_vaddr + file->header.e_phoff - segment->p_offset;
    }
    return file->bias;
}
