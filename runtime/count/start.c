/* The runtime is the executable of every counted process. It loads the program on the stack that the kernel made. */
#include "cache.h"
#include "cpu_level.h"
#include "elf_loader.h"
#include "exec.h"
#include "fast_paths.h"
#include "journal.h"
#include "links.h"
#include "monitor.h"
#include "own_path.h"
#include "routines.h"
#include "signal_actions.h"
#include "zydis.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/personality.h>
#include <linux/prctl.h>
#include <sys/mman.h>

_Static_assert(sizeof launch <= LAUNCH_BYTES, "runtime.ld");

struct first_stack {
    char **argv;
    char **envp;
    Elf64_auxv_t *auxv;
};

static struct first_stack read_stack(uint64_t *stack)
{
    struct first_stack parts = {.argv = (char **)stack + 1, .envp = (char **)stack + stack[0] + 2};
    char **end = parts.envp;
    while (*end)
        end++;
    parts.auxv = (Elf64_auxv_t *)(end + 1);
    return parts;
}

/* That of the terminator, which is 0, if there is none. */
static uint64_t *auxiliary(const struct first_stack *stack, uint64_t type)
{
    Elf64_auxv_t *entry = stack->auxv;
    while (entry->a_type != type && entry->a_type != AT_NULL)
        entry++;
    return &entry->a_un.a_val;
}

/* Exec needs a thread, but not one that counts. */
static _Noreturn void start_first_program(const struct first_stack *stack, struct task_group *group)
{
    static struct thread_state state;
    static struct thread thread;
    thread = (struct thread){.state = &state, .group = group, .scratch = reserve_memory(0, THREAD_SCRATCH_BYTES)};
    SYS(arch_prctl, ARCH_SET_GS, &state);
    cpu_level_check();
    if (is_error(SYS(personality, SYS(personality, 0xffffffff) | ADDR_NO_RANDOMIZE)))
        monitor_tell(MESSAGE_WARNING, 0,
                     "may not turn address randomisation off here, so counts that depend on addresses will vary");
    exec_first_program(&thread, stack->argv, stack->envp);
}

static void name_process(const struct first_stack *stack)
{
    const char *name = launch.path;
    for (const char *next = name; *next; next++)
        if (*next == '/')
            name = next + 1;
    SYS(prctl, PR_SET_NAME, name);
    for (char **word = stack->argv; *word; word++) {
        append_text(journal->command, sizeof journal->command, word == stack->argv ? "" : " ");
        append_text(journal->command, sizeof journal->command, *word);
        if (journal->command[sizeof journal->command - 2])
            break;
    }
}

static void add_vdso(uint64_t start)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    uint64_t size = ALIGN_UP(header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize, PAGE_BYTES);
    regions_map((struct region){start, start + size, (uint32_t)monitor_ask(MESSAGE_MAP, start, NULL, -1, NULL),
                                .protection = PROT_READ | PROT_EXEC},
                -1, 0);
}

static void make_stack_executable(uint64_t top)
{
    int protection = PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN;
    SYS(mprotect, top - PAGE_BYTES, PAGE_BYTES, protection);
    regions_protect(top - PAGE_BYTES, top, protection);
}

/* Returns the first instruction's address. */
static uint64_t load_program(const struct first_stack *stack)
{
    static struct elf_file program;
    static struct elf_file interpreter;
    static char interpreter_path[LAUNCH_PATH_BYTES];
    if (!elf_read(&program, launch.program_fd))
        refuse("the program's file changed while it was being started");
    own_path_start(program.fd);
    elf_map(&program, true);
    bool is_dynamic = elf_interpreter(&program, interpreter_path);
    SYS(close, program.fd);
    if (is_dynamic) {
        if (!elf_read(&interpreter, (int)SYS(open, interpreter_path, O_RDONLY)))
            refuse("the program's dynamic loader cannot be read");
        elf_map(&interpreter, true);
        SYS(close, interpreter.fd);
    }
    const Elf64_Phdr *stack_segment = elf_segment(&program, PT_GNU_STACK);
    if (stack_segment && stack_segment->p_flags & PF_X)
        make_stack_executable(ALIGN_UP(*auxiliary(stack, AT_EXECFN) + 1, PAGE_BYTES));
    if (*auxiliary(stack, AT_SYSINFO_EHDR))
        add_vdso(*auxiliary(stack, AT_SYSINFO_EHDR));

    *auxiliary(stack, AT_PHDR) = elf_segments_address(&program);
    *auxiliary(stack, AT_PHNUM) = program.header.e_phnum;
    *auxiliary(stack, AT_ENTRY) = program.bias + program.header.e_entry;
    *auxiliary(stack, AT_BASE) = interpreter.bias;
    *auxiliary(stack, AT_EXECFN) = (uint64_t)launch.path;
    return is_dynamic ? interpreter.bias + interpreter.header.e_entry : program.bias + program.header.e_entry;
}

void runtime_main(uint64_t *stack)
{
    static struct task_group group;
    struct first_stack parts = read_stack(stack);
    group.socket_fd = launch.socket_fd;
    monitor_use_group(&group);
    if (launch.program_fd < 0)
        start_first_program(&parts, &group);

    lock();
    journal_open(monitor_introduce(&group), NULL);
    name_process(&parts);
    cache_start();
    blocks_start();
    links_start();
    fast_paths_start();
    zydis_load(launch.decoder_fd, *auxiliary(&parts, AT_HWCAP2) & HWCAP2_FSGSBASE);
    struct thread *thread = thread_new();
    journal_close_file();
    thread->own_group = group;
    thread_attach(thread);
    monitor_use_group(NULL);
    struct registers *registers = thread_first_registers(thread, load_program(&parts));
    registers->general[RSP] = (uint64_t)stack;
    unlock();
    signal_actions_start(thread->group);
    enter_guest(registers);
}
