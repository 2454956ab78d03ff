/* Functions whose first instructions are hard to move. Each takes a number and gives one that is checked. */
#include "../count/check.h"

long datum = 40;

long helper(long number)
{
    return number + 1;
}

long (*helper_pointer)(long) = helper;

#define FUNCTION(name, code)                                                                  \
    long name(long);                                                                          \
    __asm__(".text; .p2align 4; .type " #name ", %function; " #name ": .cfi_startproc\n" code \
            "\n.cfi_endproc; .size " #name ", . - " #name "; .p2align 4")

#ifdef __x86_64__
FUNCTION(entry_loads, "mov datum(%rip), %rax; add %rdi, %rax; ret");
FUNCTION(entry_compares, "cmpq $40, datum(%rip); sete %al; movzbl %al, %eax; ret");
FUNCTION(entry_branches, "test %edi, %edi; jz 1f; mov $5, %eax; ret; 1: mov $6, %eax; ret");
FUNCTION(entry_jumps, "jmp helper");
FUNCTION(entry_calls,
         "push %rax; .cfi_adjust_cfa_offset 8; call *helper_pointer(%rip); pop %rcx; .cfi_adjust_cfa_offset -8; ret");
FUNCTION(entry_is_tiny, "mov %edi, %eax; ret");
FUNCTION(entry_has_loop, "xor %eax, %eax; 1: add $2, %eax; dec %edi; jnz 1b; ret");
FUNCTION(entry_is_loop, "1: sub $1, %rdi; jg 1b; lea 9(%rdi), %rax; ret");
FUNCTION(entry_is_shared, "mov %rdi, %rax; .Lshared: add $100, %rax; ret");
FUNCTION(sharer, "lea 1(%rdi), %rax; .byte 0xe9; .long .Lshared - . - 4");
/* Its caller counts on registers that any call may change, as GCC's -fipa-ra does. */
FUNCTION(keeper,
         "push %rax; .cfi_adjust_cfa_offset 8; mov %rdi, %r11; mov %rdi, %r10; mov %rdi, %rcx; movq %rdi, %xmm9;"
         "call entry_is_tiny; add %r11, %rax; add %r10, %rax; add %rcx, %rax; movq %xmm9, %rcx; add %rcx, %rax;"
         "pop %rcx; .cfi_adjust_cfa_offset -8; ret");
#else
FUNCTION(entry_loads, "adrp x1, datum; ldr x1, [x1, :lo12:datum]; add x0, x0, x1; ret");
FUNCTION(entry_compares, "ldr x0, 1f; ret; .p2align 3; 1: .quad 1");
FUNCTION(entry_branches, "cbz x0, 1f; mov x0, 5; ret; 1: mov x0, 6; ret");
FUNCTION(entry_jumps, "b helper");
FUNCTION(entry_calls, "tbnz x0, 1, 1f; ret; 1: b helper");
FUNCTION(entry_is_tiny, "ret");
FUNCTION(entry_has_loop, "mov x1, 0; 1: add x1, x1, 2; subs x0, x0, 1; b.ne 1b; mov x0, x1; ret");
FUNCTION(entry_is_loop, "1: subs x0, x0, 1; b.gt 1b; add x0, x0, 9; ret");
FUNCTION(entry_is_shared, "adr x1, .; .Lshared: add x0, x0, 100; ret");
FUNCTION(sharer, "add x0, x0, 1; b .Lshared");
FUNCTION(keeper,
         "str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; mov x9, x0; mov x15, x0; mov x8, x0;"
         "fmov d20, x0; bl entry_is_tiny; add x0, x0, x9; add x0, x0, x15; add x0, x0, x8; fmov x1, d20;"
         "add x0, x0, x1; ldr x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore x30; ret");
#endif

int main(void)
{
    CHECK(entry_loads(2) == 42 && entry_compares(0) == 1);
    CHECK(entry_branches(1) == 5 && entry_branches(0) == 6);
    CHECK(entry_jumps(1) == 2 && entry_calls(2) == 3);
    CHECK(keeper(3) == 15);
    CHECK(entry_has_loop(4) == 8 && entry_is_loop(5) == 9);
    CHECK(entry_is_shared(1) == 101 && sharer(1) == 102);
    return 0;
}
