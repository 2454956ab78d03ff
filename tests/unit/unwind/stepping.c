/* Single-steps a program and, at every instruction, compares the unwound stack with the calls that were seen to happen.
 * With arguments it does that for any single-threaded command, and prints the counts. */
#include "unit.h"

#include "base/cursor.h"
#include "base/vec.h"
#include "unwind/table.h"
#include "unwind/unwind.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    COPY_SIZE = 256 * 1024,
    SMALL_COPY_SIZE = 128,
    MAX_CHAIN = 127,
    SKID = 40,
    X86_SP = 7, /* in a sample */
    X86_IP = 8,
};

struct call {
    uint64_t return_address;
    uint64_t sp; /* after the return */
};

enum precise_kind {
    INTERRUPTS_REGISTERS,
    OWN_REGISTERS, /* as they were after the instruction */
    PRECISE_KINDS
};

struct tally {
    unsigned steps, wrong, cut;
    unsigned carried; /* stacks that the frame-pointer walk took further than a small copy alone */
    struct {
        unsigned samples, right, wrong;
    } precise[PRECISE_KINDS];
};

struct tracee {
    pid_t pid;
    uint64_t entry_point;
    uint64_t registers[33]; /* in the order of unwind_register_mask() */
    uint64_t pc, sp, fp, link;
    uint64_t precise_registers[33];
    struct unwound_stack precise;
    uint8_t stack[COPY_SIZE];
    size_t stack_size;
    VEC(struct code_region) regions;
    GHashTable *tables; /* by path */
    GPtrArray *images;
    VEC(struct call) calls;
    struct tally tally;
};

#ifdef __x86_64__
static const enum unwind_arch host = UNWIND_X86_64;

static void take_registers(struct tracee *tracee, const struct user_regs_struct *r)
{
    const uint64_t values[] = {r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, r->rip,
                               r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    memcpy(tracee->registers, values, sizeof values);
    tracee->pc = r->rip;
    tracee->sp = r->rsp;
    tracee->fp = r->rbp;
}

static struct call call_just_made(const struct tracee *tracee)
{
    return (struct call){load_u64(tracee->stack), tracee->sp + 8};
}

static bool has_just_called(const struct tracee *tracee, uint64_t last_pc, uint64_t last_sp)
{
    /* musl's _start calls the function that follows it, which otherwise looks like a push. */
    return tracee->sp == last_sp - 8 && load_u64(tracee->stack) - last_pc - 1 < 15 &&
           (tracee->pc != load_u64(tracee->stack) || (uint8_t)ptrace(PTRACE_PEEKTEXT, tracee->pid, last_pc, 0) == 0xe8);
}

static void prepare_step(G_GNUC_UNUSED const struct tracee *tracee)
{
}
#else
static const enum unwind_arch host = UNWIND_AARCH64;

static void take_registers(struct tracee *tracee, const struct user_regs_struct *r)
{
    memcpy(tracee->registers, r, sizeof tracee->registers);
    tracee->pc = r->pc;
    tracee->sp = r->sp;
    tracee->fp = r->regs[29];
    tracee->link = r->regs[30];
}

static struct call call_just_made(const struct tracee *tracee)
{
    return (struct call){tracee->link, tracee->sp};
}

static bool has_just_called(const struct tracee *tracee, uint64_t last_pc, G_GNUC_UNUSED uint64_t last_sp)
{
    uint32_t word = (uint32_t)ptrace(PTRACE_PEEKTEXT, tracee->pid, last_pc, 0);
    return word >> 26 == 0x25 || word >> 10 == 0x358fc0;
}

/* A stepped exclusive store always fails. With one thread, `stxr; cbnz` may become `stlr; nop`. */
static void prepare_step(const struct tracee *tracee)
{
    uint64_t words = ptrace(PTRACE_PEEKTEXT, tracee->pid, tracee->pc, 0);
    if ((words & 0xff0000003fe00000) == 0x3500000008000000)
        ptrace(PTRACE_POKETEXT, tracee->pid, tracee->pc, (words & 0xc00003ff) | 0xd503201f089ffc00);
}
#endif

static size_t read_memory(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    ssize_t got =
        process_vm_readv(tracee->pid, &(struct iovec){bytes, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    return MAX(got, 0);
}

static void read_state(struct tracee *tracee)
{
    struct user_regs_struct registers;
    assert_int_equal(ptrace(PTRACE_GETREGSET, tracee->pid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}),
                     0);
    take_registers(tracee, &registers);
    tracee->stack_size = read_memory(tracee, tracee->sp, tracee->stack, COPY_SIZE);
}

static struct unwind_table *table_of(struct tracee *tracee, const char *path, const struct code_region *region)
{
    struct unwind_table *table = g_hash_table_lookup(tracee->tables, path);
    if (table)
        return table;
    struct elf_image *image = NULL;
    if (strcmp(path, "[vdso]") == 0) {
        size_t size = region->end - region->start;
        void *copy = g_malloc(size);
        g_autoptr(GBytes) bytes = g_bytes_new_take(copy, read_memory(tracee, region->start, copy, size));
        image = elf_image_from_bytes(bytes, path, NULL);
    } else {
        image = elf_image_open(path, NULL);
    }
    if (!image)
        return NULL;
    g_ptr_array_add(tracee->images, image);
    table = unwind_table_new(image);
    g_hash_table_insert(tracee->tables, g_strdup(path), table);
    return table;
}

static void read_regions(struct tracee *tracee)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tracee->pid);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    tracee->regions.count = 0;
    for (char **line = lines; **line; line++) {
        struct code_region region = {0};
        char mode[5];
        int name = 0;
        sscanf(*line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &region.start, &region.end, mode,
               &region.file_offset, &name);
        if (mode[2] != 'x')
            continue;
        region.generated = !(*line)[name];
        region.table = region.generated ? NULL : table_of(tracee, *line + name, &region);
        vec_push(&tracee->regions, region);
    }
}

static bool find_code(void *context, uint64_t address, struct code_region *found)
{
    const struct tracee *tracee = context;
    VEC_EACH(region, &tracee->regions) {
        if (address >= region->start && address < region->end) {
            *found = *region;
            return true;
        }
    }
    return false;
}

/* As the kernel does it: blindly. */
static size_t walk_frame_pointers(const struct tracee *tracee, uint64_t *chain)
{
    size_t length = 0;
    chain[length++] = tracee->pc;
    uint64_t record[2] = {tracee->fp};
    while (length < MAX_CHAIN) {
        uint64_t offset = record[0] - tracee->sp;
        if (tracee->stack_size >= 16 && offset <= tracee->stack_size - 16)
            memcpy(record, tracee->stack + offset, 16);
        else if (read_memory(tracee, record[0], record, 16) != 16)
            break;
        chain[length++] = record[1];
    }
    return length;
}

static void complain(struct tracee *tracee, unsigned *count, const char *what, const struct unwound_stack *stack)
{
    struct code_region region = {0};
    uint64_t last = stack->addresses[stack->depth - 1];
    find_code(tracee, tracee->pc, &region);
    if (++*count <= 10)
        print_message("%s at %" PRIx64 " (offset %" PRIx64 "): %zu of %zu frames, to %" PRIx64 ", end %d\n", what,
                      tracee->pc, tracee->pc - region.start + region.file_offset, stack->depth, tracee->calls.count + 1,
                      last, stack->end);
}

static const struct unwound_stack *unwind_and_compare(struct tracee *tracee, const struct unwind_sample *sample)
{
    static struct unwound_stack stack;
    unwind_stack(sample, &(struct code_finder){find_code, .context = tracee}, &stack);
    size_t callers = stack.depth - 1;
    bool is_true = stack.addresses[0] == tracee->pc && callers <= tracee->calls.count &&
                   (stack.end != STACK_COMPLETE || callers == tracee->calls.count);
    for (size_t i = 1; is_true && i <= callers; i++)
        is_true = stack.addresses[i] == tracee->calls.items[tracee->calls.count - i].return_address;
    if (!is_true)
        complain(tracee, &tracee->tally.wrong, sample->fp_chain ? "wrong with frame pointers" : "wrong", &stack);
    return &stack;
}

static uint64_t function_at(struct tracee *tracee, uint64_t pc)
{
    struct code_region code = {0};
    uint64_t start;
    bool is_known =
        find_code(tracee, pc, &code) && code.table &&
        unwind_table_function_around(code.table, pc - code.start + code.file_offset, &start, &(uint64_t){0});
    return is_known ? code.start - code.file_offset + start : pc;
}

static void check_precise(struct tracee *tracee, struct unwind_sample sample, enum precise_kind kind)
{
    static uint8_t copy[COPY_SIZE];
    static struct unwound_stack stack;
    uint64_t registers[G_N_ELEMENTS(tracee->registers)];
    memcpy(registers, kind == OWN_REGISTERS ? tracee->precise_registers : tracee->registers, sizeof registers);
    registers[X86_IP] = tracee->precise.addresses[0];
    sample.registers = (const uint8_t *)registers;
    sample.stack = copy;
    sample.stack_size = read_memory(tracee, registers[X86_SP], copy, COPY_SIZE);
    unwind_stack(&sample, &(struct code_finder){find_code, .context = tracee}, &stack);
    bool is_true = stack.depth == tracee->precise.depth && stack.addresses[0] == tracee->precise.addresses[0];
    for (size_t i = 1; is_true && i < stack.depth; i++)
        is_true = function_at(tracee, stack.addresses[i] - 1) == function_at(tracee, tracee->precise.addresses[i] - 1);
    tracee->tally.precise[kind].samples++;
    tracee->tally.precise[kind].right += stack.end == STACK_COMPLETE && is_true;
    tracee->tally.precise[kind].wrong += stack.end == STACK_COMPLETE && !is_true;
}

/* A precise sample has the address of an earlier instruction, and the memory and the chain of the interrupt. */
static void check_skid(struct tracee *tracee, const struct unwind_sample *sample, const struct unwound_stack *stack)
{
    unsigned skid = tracee->tally.steps % SKID;
    if (skid == 0)
        tracee->precise = *stack;
    else if (skid == 1)
        memcpy(tracee->precise_registers, tracee->registers, sizeof tracee->registers);
    if (host == UNWIND_X86_64 && skid % 4 == 2 && tracee->precise.depth && tracee->precise.end == STACK_COMPLETE) {
        check_precise(tracee, *sample, INTERRUPTS_REGISTERS);
        check_precise(tracee, *sample, OWN_REGISTERS);
    }
}

static void check(struct tracee *tracee)
{
    struct code_region region;
    if (!find_code(tracee, tracee->pc, &region))
        read_regions(tracee);
    struct unwind_sample sample = {
        .arch = host,
        .register_mask = unwind_register_mask(host),
        .registers = (const uint8_t *)tracee->registers,
        .stack = tracee->stack,
        .stack_size = tracee->stack_size,
        .stack_is_whole = tracee->stack_size < COPY_SIZE,
    };
    const struct unwound_stack *stack = unwind_and_compare(tracee, &sample);
    tracee->tally.steps++;
    if (stack->end != STACK_COMPLETE)
        complain(tracee, &tracee->tally.cut, "cut", stack);

    uint64_t chain[MAX_CHAIN];
    size_t chain_length = walk_frame_pointers(tracee, chain);
    struct unwind_sample chained = sample;
    chained.fp_chain = (const uint8_t *)chain;
    chained.fp_chain_length = chain_length;
    check_skid(tracee, &chained, stack);
    sample.stack_size = MIN(sample.stack_size, SMALL_COPY_SIZE);
    sample.stack_is_whole = false;
    size_t depth_without_chain = unwind_and_compare(tracee, &sample)->depth;
    sample.fp_chain = (const uint8_t *)chain;
    sample.fp_chain_length = chain_length;
    tracee->tally.carried += unwind_and_compare(tracee, &sample)->depth > depth_without_chain;
}

static void note_calls_and_returns(struct tracee *tracee, uint64_t last_pc, uint64_t last_sp, bool entered_handler)
{
    if (entered_handler)
        vec_push(&tracee->calls, (struct call){last_pc, last_sp});
    if (entered_handler || has_just_called(tracee, last_pc, last_sp)) {
        struct call call = call_just_made(tracee);
        while (tracee->calls.count && tracee->calls.items[tracee->calls.count - 1].sp <= call.sp)
            tracee->calls.count--; /* left by longjmp */
        vec_push(&tracee->calls, call);
        return;
    }
    /* Code that has popped its return address is still in its call; longjmp leaves several at once. */
    for (; tracee->calls.count; tracee->calls.count--) {
        const struct call *call = &tracee->calls.items[tracee->calls.count - 1];
        if (tracee->sp == call->sp && tracee->pc == call->return_address) {
            tracee->calls.count--;
            break;
        }
        if (tracee->sp <= call->sp)
            break;
    }
}

static uint64_t entry_point(struct tracee *tracee)
{
    if (tracee->entry_point)
        return tracee->entry_point;
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", tracee->pid);
    g_autofree char *vector = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &vector, &size, NULL));
    for (size_t at = 0; at + 16 <= size; at += 16)
        if (load_u64((uint8_t *)vector + at) == AT_ENTRY)
            tracee->entry_point = load_u64((uint8_t *)vector + at + 8);
    return tracee->entry_point;
}

static struct tally step_through(char **command)
{
    g_autofree struct tracee *tracee = g_new0(struct tracee, 1);
    g_autoptr(GPtrArray) images = tracee->images = g_ptr_array_new_with_free_func((GDestroyNotify)elf_image_free);
    g_autoptr(GHashTable) tables = tracee->tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)unwind_table_free);
    /* On one CPU, a step need not wake another. */
    cpu_set_t cpu;
    CPU_ZERO(&cpu);
    CPU_SET(sched_getcpu(), &cpu);
    sched_setaffinity(0, sizeof cpu, &cpu);
    tracee->pid = fork();
    if (!tracee->pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execve(command[0], command, (char *[]){NULL});
        _exit(127);
    }
    int status;
    int pending_signal = 0;
    while (waitpid(tracee->pid, &status, 0) > 0 && WIFSTOPPED(status)) {
        uint64_t last_pc = tracee->pc;
        uint64_t last_sp = tracee->sp;
        read_state(tracee);
        if (last_pc && tracee->pc != last_pc)
            note_calls_and_returns(tracee, last_pc, last_sp, pending_signal);
        if (tracee->pc == entry_point(tracee))
            tracee->calls.count = 0; /* musl's loader jumps here from inside its own calls */
        check(tracee);
        pending_signal = WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGCHLD ? 0 : WSTOPSIG(status);
        prepare_step(tracee);
        ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, pending_signal);
    }
    assert_int_equal(status, 0);
    vec_clear(&tracee->regions);
    vec_clear(&tracee->calls);
    return tracee->tally;
}

static struct tally step_through_shapes(const char *compiler)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *program = g_build_filename(folder, "shapes", NULL);
    g_autofree char *sources = g_shell_quote(SOURCE_DIR "/tests/programs/stacks");
    g_autofree char *build = g_strdup_printf("%s %s/shapes.c %s/bare.S -o '%s'", compiler, sources, sources, program);
    int status;
    assert_true(g_spawn_command_line_sync(build, NULL, NULL, &status, NULL));
    assert_int_equal(status, 0);
    struct tally tally = step_through((char *[]){program, NULL});
    g_unlink(program);
    g_rmdir(folder);
    assert_in_range(tally.steps, 1000, UINT_MAX);
    assert_int_equal(tally.wrong, 0);
    return tally;
}

TEST(every_instruction_of_a_lazily_bound_program)
{
    assert_int_equal(step_through_shapes("gcc -O2 -fomit-frame-pointer -Wl,-z,lazy").cut, 0);
}

TEST(plt_without_call_frame_information)
{
    assert_int_equal(step_through_shapes("gcc -O2 -fuse-ld=lld -Wl,-z,lazy -fstack-clash-protection").cut, 0);
}

TEST(static_program_without_a_search_table)
{
    struct tally tally = step_through_shapes("gcc -O2 -static");
    assert_int_equal(tally.cut, 0);
    /* A few functions are called again, from elsewhere, before the interrupt. */
    for (int kind = 0; kind < PRECISE_KINDS; kind++) {
        assert_in_range(tally.precise[kind].right, tally.precise[kind].samples / 2, UINT_MAX);
        assert_in_range(tally.precise[kind].wrong, 0, tally.precise[kind].samples / (kind == OWN_REGISTERS ? 100 : 10));
    }
}

TEST(debug_frame_alone)
{
    assert_int_equal(step_through_shapes("gcc -O2 -static -g -fno-asynchronous-unwind-tables -fno-unwind-tables").cut,
                     0);
}

TEST(compiled_code_without_any_tables)
{
    /* While the stack is being realigned, one slot is written through one register and read through another. */
    assert_in_range(step_through_shapes("gcc -O2 -static -fno-asynchronous-unwind-tables -fno-unwind-tables").cut, 0,
                    1);
}

TEST(stripped_code_without_any_tables)
{
    struct tally tally = step_through_shapes("gcc -O2 -static -s -fno-asynchronous-unwind-tables -fno-unwind-tables");
    assert_in_range(tally.cut, 0, tally.steps / 100);
}

TEST(frame_pointers_carry_a_small_copy_further)
{
    assert_in_range(step_through_shapes("gcc -O2 -static -fno-omit-frame-pointer").carried, 100, UINT_MAX);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        struct tally tally = step_through(argv + 1);
        printf("steps %u wrong %u cut %u carried %u\n", tally.steps, tally.wrong, tally.cut, tally.carried);
        for (int kind = 0; kind < PRECISE_KINDS; kind++)
            printf("precise %u right %u wrong %u\n", tally.precise[kind].samples, tally.precise[kind].right,
                   tally.precise[kind].wrong);
        return tally.wrong != 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_a_lazily_bound_program),
        cmocka_unit_test(plt_without_call_frame_information),
        cmocka_unit_test(static_program_without_a_search_table),
        cmocka_unit_test(debug_frame_alone),
        cmocka_unit_test(compiled_code_without_any_tables),
        cmocka_unit_test(stripped_code_without_any_tables),
        cmocka_unit_test(frame_pointers_carry_a_small_copy_further),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
