/* Whatever the binary and the sample hold, a walk ends, stays in bounds and names only addresses that are code. */
#include "unit.h"

#include "symbols/go_table.h"
#include "unwind/unwind.h"

#include <dlfcn.h>
#include <stdlib.h>

#define CODE_ADDRESS UINT64_C(0x550000000000)
#define STACK_ADDRESS UINT64_C(0x7f0000000000)
#define GENERATED_SIZE 0x10000

enum {
    STACK_WORDS = 256,
    CHAIN_LENGTH = 16
};

struct program {
    struct unwind_table *table;
    uint64_t size;
    GElf_Shdr text;
};

/* The whole file is mapped as code, and generated code follows it. */
static bool find_code(void *context, uint64_t address, struct code_region *region)
{
    const struct program *program = context;
    uint64_t end = CODE_ADDRESS + program->size;
    *region = address < end ? (struct code_region){CODE_ADDRESS, end, 0, program->table, false}
                            : (struct code_region){end, end + GENERATED_SIZE, 0, NULL, true};
    return address >= region->start && address < region->end;
}

static uint64_t random_code_address(GRand *rand, const struct program *program)
{
    return CODE_ADDRESS + program->text.sh_offset + (g_rand_int(rand) % program->text.sh_size & ~UINT64_C(3));
}

static uint64_t random_word(GRand *rand, const struct program *program)
{
    switch (g_rand_int_range(rand, 0, 8)) {
    case 0:
        return (uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand);
    case 1:
        return CODE_ADDRESS + program->size + g_rand_int_range(rand, 1, GENERATED_SIZE);
    case 2:
    case 3:
        return STACK_ADDRESS + (uint64_t)g_rand_int_range(rand, -4, STACK_WORDS + 4) * 8;
    default:
        return random_code_address(rand, program);
    }
}

static void unwind_random_sample(GRand *rand, struct program *program, enum unwind_arch arch)
{
    static struct unwound_stack stack;
    uint64_t registers[64];
    uint64_t chain[CHAIN_LENGTH];
    uint64_t words[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        registers[i % 64] = chain[i % CHAIN_LENGTH] = words[i] = random_word(rand, program);
    unsigned sp = arch == UNWIND_X86_64 ? 7 : 31;
    registers[sp] = STACK_ADDRESS;
    registers[sp + 1] = chain[0] = g_rand_int(rand) % 8 ? random_code_address(rand, program) : registers[0];

    size_t size = g_rand_int_range(rand, 0, sizeof words);
    g_autofree uint8_t *copy = g_memdup2(words, size);
    struct unwind_sample sample = {
        .arch = arch,
        .register_mask = g_rand_int(rand) % 16 ? unwind_register_mask(arch) : random_word(rand, program),
        .registers = (const uint8_t *)registers,
        .stack = copy,
        .stack_size = size,
        .stack_is_whole = g_rand_boolean(rand),
        .fp_chain = (const uint8_t *)chain,
        .fp_chain_length = g_rand_int_range(rand, 0, CHAIN_LENGTH + 1),
    };
    unwind_stack(&sample, &(struct code_finder){find_code, .context = program}, &stack);
    assert_in_range(stack.end, STACK_COMPLETE, STACK_END_COUNT - 1);
    assert_in_range(stack.depth, 0, UNWIND_MAX_FRAMES);
    for (size_t i = 1; i < stack.depth; i++)
        assert_in_range(stack.addresses[i], CODE_ADDRESS, CODE_ADDRESS + program->size + GENERATED_SIZE);
}

static void damage_section(GRand *rand, const struct elf_image *original, uint8_t *bytes, const char *name)
{
    GElf_Shdr section;
    if (!elf_image_section(original, name, &section) || g_rand_boolean(rand))
        return;
    for (uint64_t count = section.sh_size / 50; count; count--)
        bytes[section.sh_offset + g_rand_int(rand) % section.sh_size] = g_rand_int(rand);
}

static void look_up_go_functions(GRand *rand, const struct elf_image *image, const GElf_Shdr *text)
{
    struct go_table *table = go_table_load(image);
    for (int i = 0; table && i < 200; i++) {
        uint64_t address = text->sh_addr + g_rand_int(rand) % text->sh_size;
        struct go_function function;
        const char *file;
        uint32_t line;
        if (go_table_function_at(table, address, &function) &&
            go_table_source_at(table, &function, address, &file, &line))
            assert_true(strlen(file) && strlen(function.name));
    }
    go_table_free(table);
}

/* The same bytes serve as noise for the other architecture. */
static void unwind_in_damaged_copies(const char *path)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(2);
    g_autoptr(elf_image) original = elf_image_open(path, NULL);
    assert_non_null(original);
    for (int round = 0; round < 16; round++) {
        enum unwind_arch arch = round % 2 ? UNWIND_AARCH64 : UNWIND_X86_64;
        struct program program = {0};
        const void *clean = g_bytes_get_data(elf_image_bytes(original), &program.size);
        Elf64_Ehdr *header = g_memdup2(clean, program.size);
        header->e_machine = arch == UNWIND_X86_64 ? EM_X86_64 : EM_AARCH64;
        static const char *const sections[] = {".eh_frame", ".eh_frame_hdr", ".text", ".gopclntab", ".dynsym"};
        for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
            damage_section(rand, original, (uint8_t *)header, sections[i]);
        g_autoptr(GBytes) bytes = g_bytes_new_take(header, program.size);
        g_autoptr(elf_image) image = elf_image_from_bytes(bytes, path, NULL);
        assert_non_null(elf_image_section(original, ".text", &program.text));
        program.table = unwind_table_new(image);
        for (int i = 0; i < 300; i++)
            unwind_random_sample(rand, &program, arch);
        look_up_go_functions(rand, image, &program.text);
        unwind_table_free(program.table);
    }
}

TEST(damaged_library)
{
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    unwind_in_damaged_copies(library.dli_fname);
}

TEST(damaged_go_program)
{
    g_autofree char *gofmt = g_find_program_in_path("gofmt");
    if (!gofmt)
        skip();
    unwind_in_damaged_copies(gofmt);
}

TEST(other_architectures_give_the_sampled_address_alone)
{
    static struct unwound_stack stack;
    const uint64_t i386_registers[] = {[8] = 0x8048123, [11] = 0};
    struct unwind_sample sample = {
        .arch = UNWIND_OTHER, .register_mask = 0xfff, .registers = (const uint8_t *)i386_registers};
    unwind_stack(&sample, &(struct code_finder){find_code, .context = NULL}, &stack);
    assert_int_equal(stack.depth, 1);
    assert_int_equal(stack.addresses[0], 0x8048123);
    assert_int_equal(stack.end, STACK_CUT_ARCHITECTURE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_library),
        cmocka_unit_test(damaged_go_program),
        cmocka_unit_test(other_architectures_give_the_sampled_address_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
