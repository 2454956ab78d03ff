#include "layout.h"

#ifdef __x86_64__
    .text

#include "function.inc"

/* Leaves the stack aligned and `above` bytes below the CFA in the frame pointer, where the caller's is. */
.macro SAVE above
    push %rbp
    .cfi_def_cfa_offset \above
    .cfi_offset %rbp, -\above
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    and $-16, %rsp
.endm

.macro RESTORE above
    lea -72(%rbp), %rsp
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
    pop %rbp
    .cfi_def_cfa %rsp, \above - 8
    .cfi_restore %rbp
.endm

/* The trampoline has pushed its probe. The ways on are kept in the red zone, which signals respect. */
FUNCTION probe_entry
    .cfi_def_cfa_offset 16
    lea -8(%rsp), %rsp
    .cfi_def_cfa_offset 24
    SAVE 32
    mov 16(%rbp), %rdi
    lea 32(%rbp), %rsi
    mov 24(%rbp), %rdx
    mov (%rbp), %rcx
    call call_enter
    mov %rax, 8(%rbp)
    mov 16(%rbp), %rdi
    mov (%rdi), %rdi
    mov %rdi, 16(%rbp)
    test %rax, %rax
    RESTORE 32
    lea 16(%rsp), %rsp
    .cfi_def_cfa_offset 8
    jz 1f
    lea 8(%rsp), %rsp
    .cfi_def_cfa_offset 0
    jmp *-24(%rsp)
    .cfi_def_cfa_offset 8
1:  jmp *-8(%rsp)
END probe_entry

/* It has the real return address, and the processor predicts that. */
FUNCTION probe_exit
    SAVE 16
    lea 16(%rbp), %rdi
    call call_leave
    RESTORE 16
    ret
END probe_exit

/* A stub has no frame. libgcc tells frames apart by their CFAs, so that is given one more than it is. */
FUNCTION stubs
    .cfi_personality 0x1b, call_unwind
    .cfi_def_cfa %rsp, 1
    .cfi_escape 0x16, 7, 2, 0x31, 0x1c /* rsp = CFA - 1 */
    /* rip = *(rip + 6 + the push's displacement): breg16 2, dup, deref_size 4, plus, plus_uconst 4, deref */
    .cfi_escape 0x16, 16, 9, 0x80, 2, 0x12, 0x94, 4, 0x22, 0x23, 4, 0x06
    .set index, 0
    .rept STUB_COUNT
    call *-16(%rsp)
    push stub_destinations + 8 * index(%rip)
    .byte 0xe9
    .long probe_exit - . - 4
    int3
    .set index, index + 1
    .endr
END stubs

/* x87, SSE, AVX and AVX-512: libc uses nothing else. */
#define VECTOR_STATE 0xe7

FUNCTION call_saving_vectors
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rdx
    lea -576(%rsp), %rsp
    sub %rdx, %rsp
    and $-64, %rsp
    mov %rdi, %rcx
    mov %rsi, %rdi
    test %rdx, %rdx
    jz 1f
    xor %edx, %edx
    .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
    mov %rdx, \offset(%rsp)
    .endr
    mov $VECTOR_STATE, %eax
    xsave64 (%rsp)
    call *%rcx
    xor %edx, %edx
    mov $VECTOR_STATE, %eax
    xrstor64 (%rsp)
    jmp 2f
1:  fxsave64 (%rsp)
    call *%rcx
    fxrstor64 (%rsp)
2:  leave
    .cfi_def_cfa %rsp, 8
    ret
END call_saving_vectors
#endif

    .section .note.GNU-stack, "", %progbits
