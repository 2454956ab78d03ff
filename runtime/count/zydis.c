#include "zydis.h"

#include "elf_loader.h"
#include "monitor.h"

#include <asm/prctl.h>

struct zydis zydis;

static bool may_write_fs;
static uint64_t guest_fs, own_tls[8];
static _Alignas(16) uint8_t guest_vectors[512];

struct library {
    uint64_t bias;
    uint64_t dynamic[DT_NUM];
};

static void fail_inside(void)
{
    refuse("the instruction decoder has failed");
}

static const Elf64_Sym *symbols_of(const struct library *library)
{
    return (const Elf64_Sym *)(library->bias + library->dynamic[DT_SYMTAB]);
}

static const char *name_of(const struct library *library, const Elf64_Sym *symbol)
{
    return (const char *)(library->bias + library->dynamic[DT_STRTAB] + symbol->st_name);
}

static uint64_t address_of(const struct library *library, const Elf64_Sym *symbol)
{
    static const struct {
        const char *name;
        const void *function;
    } imports[] = {{"memcpy", memcpy},       {"memset", memset},       {"memmove", memmove}, {"strlen", strlen},
                   {"__memcpy_chk", memcpy}, {"__memset_chk", memset}, {"memcmp", memcmp}};
    if (symbol->st_shndx != SHN_UNDEF)
        return library->bias + symbol->st_value;
    for (size_t i = 0; i < LENGTH(imports); i++)
        if (strcmp(imports[i].name, name_of(library, symbol)) == 0)
            return (uint64_t)imports[i].function;
    return (uint64_t)fail_inside;
}

static void relocate(const struct library *library, unsigned table, unsigned size)
{
    const Elf64_Rela *first = (const Elf64_Rela *)(library->bias + library->dynamic[table]);
    for (const Elf64_Rela *entry = first; entry < first + library->dynamic[size] / sizeof *entry; entry++) {
        uint64_t symbol = ELF64_R_SYM(entry->r_info);
        *(uint64_t *)(library->bias + entry->r_offset) =
            entry->r_addend + (symbol ? address_of(library, symbols_of(library) + symbol) : library->bias);
    }
}

/* An even entry is an address, and an odd one a bitmap of the words that follow. */
static void relocate_packed(const struct library *library)
{
    const uint64_t *entries = (const uint64_t *)(library->bias + library->dynamic[DT_RELR]);
    uint64_t *next = NULL;
    for (size_t i = 0; i < library->dynamic[DT_RELRSZ] / sizeof *entries; i++) {
        if (entries[i] % 2 == 0) {
            next = (uint64_t *)(library->bias + entries[i]);
            *next++ += library->bias;
            continue;
        }
        for (unsigned bit = 1; next && bit < 64; bit++, next++)
            if (entries[i] >> bit & 1)
                *next += library->bias;
    }
}

/* Only the hash table knows how many symbols there are, but the linker puts no other table among them. */
static void *find_function(const struct library *library, const char *name)
{
    for (const Elf64_Sym *symbol = symbols_of(library); symbol->st_name < library->dynamic[DT_STRSZ]; symbol++)
        if (strcmp(name, name_of(library, symbol)) == 0)
            return (void *)address_of(library, symbol);
    return fail_inside;
}

void zydis_load(int fd, bool has_fs_instructions)
{
    struct elf_file file;
    if (!elf_read(&file, fd) || !elf_segment(&file, PT_DYNAMIC))
        refuse("libZydis cannot be loaded");
    elf_map(&file, false);
    SYS(close, fd);

    struct library library = {.bias = file.bias};
    for (const Elf64_Dyn *entry = (void *)(file.bias + elf_segment(&file, PT_DYNAMIC)->p_vaddr); entry->d_tag; entry++)
        if (entry->d_tag < DT_NUM)
            library.dynamic[entry->d_tag] = entry->d_un.d_val;
    relocate(&library, DT_RELA, DT_RELASZ);
    relocate(&library, DT_JMPREL, DT_PLTRELSZ);
    relocate_packed(&library);

    may_write_fs = has_fs_instructions;
    zydis.decode_instruction = find_function(&library, "ZydisDecoderDecodeInstruction");
    zydis.decode_operands = find_function(&library, "ZydisDecoderDecodeOperands");
    zydis.enclosing_register = find_function(&library, "ZydisRegisterGetLargestEnclosing");
    typeof(ZydisDecoderInit) *initialise = find_function(&library, "ZydisDecoderInit");
    zydis_enter();
    initialise(&zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    zydis_leave();
}

static void set_fs(uint64_t base)
{
    if (may_write_fs)
        __asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
    else
        SYS(arch_prctl, ARCH_SET_FS, base);
}

void zydis_enter(void)
{
    __asm__ volatile("fxsave64 %0" : "=m"(guest_vectors) : : "memory");
    if (may_write_fs)
        __asm__ volatile("rdfsbase %0" : "=r"(guest_fs));
    else
        SYS(arch_prctl, ARCH_GET_FS, &guest_fs);
    set_fs((uint64_t)own_tls);
}

void zydis_leave(void)
{
    set_fs(guest_fs);
    __asm__ volatile("fxrstor64 %0" : : "m"(guest_vectors) : "memory");
}
