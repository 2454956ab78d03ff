/* The stubs, and the one routine that they all jump to. Both ABIs pass integers and floats in separate registers and
 * the rest in 8-byte stack slots, so a call of any signature can be passed on by copying those.
 *
 * Stub N calls call_enter(&call, N), then call.real with the caller's arguments, then call_leave(&call). */
#include "calls/layout.h"

    .text
    .balign 16
    .globl stub_code
    .hidden stub_code
    .type stub_code, %function
    .type hotlens_timed_call, %function

#ifdef __x86_64__

#define CALL(offset) (offset - CALL_BYTES)(%rbp)

stub_code:
    .cfi_startproc
    .set number, 0
    .rept STUB_COUNT
    endbr64
    mov $number, %r11d
    {disp32} jmp hotlens_timed_call
    int3
    .set number, number + 1
    .endr
    .cfi_endproc
    .size stub_code, . - stub_code

hotlens_timed_call:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $CALL_BYTES, %rsp
    .set number, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    mov %\register, CALL(CALL_WORDS + 8 * number)
    .set number, number + 1
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movsd %xmm\n, CALL(CALL_FLOATS + 8 * \n)
    .endr
    lea 16(%rbp), %rax
    mov %rax, CALL(CALL_STACK)
    mov %rsp, %rdi
    mov %r11d, %esi
    call call_enter

    mov CALL(CALL_STACK_WORDS), %rcx
    test %rcx, %rcx
    jz 2f
    test $1, %cl
    jz 1f
    push %rcx /* keeps the stack aligned */
1:  push 8(%rbp, %rcx, 8)
    dec %rcx
    jnz 1b
2:  .set number, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    mov CALL(CALL_WORDS + 8 * number), %\register
    .set number, number + 1
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movsd CALL(CALL_FLOATS + 8 * \n), %xmm\n
    .endr
    call *CALL(CALL_REAL)

    mov %rax, CALL(CALL_RESULT)
    movsd %xmm0, CALL(CALL_FLOATS)
    lea CALL(0), %rdi
    call call_leave
    mov CALL(CALL_RESULT), %rax
    movsd CALL(CALL_FLOATS), %xmm0
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc

#else

#define CALL(offset) [x29, (16 + offset)]

stub_code:
    .cfi_startproc
    .set number, 0
    .rept STUB_COUNT
    bti c
    mov w9, number
    b hotlens_timed_call
    brk 0
    .set number, number + 1
    .endr
    .cfi_endproc
    .size stub_code, . - stub_code

    .macro arguments operation
    \operation x0, x1, CALL(CALL_WORDS)
    \operation x2, x3, CALL(CALL_WORDS + 16)
    \operation x4, x5, CALL(CALL_WORDS + 32)
    \operation x6, x7, CALL(CALL_WORDS + 48)
    \operation d0, d1, CALL(CALL_FLOATS)
    \operation d2, d3, CALL(CALL_FLOATS + 16)
    \operation d4, d5, CALL(CALL_FLOATS + 32)
    \operation d6, d7, CALL(CALL_FLOATS + 48)
    .endm

hotlens_timed_call:
    .cfi_startproc
    stp x29, x30, [sp, -(16 + CALL_BYTES)]!
    .cfi_def_cfa_offset 16 + CALL_BYTES
    .cfi_offset x29, -(16 + CALL_BYTES)
    .cfi_offset x30, -(8 + CALL_BYTES)
    mov x29, sp
    .cfi_def_cfa_register x29
    arguments stp
    add x10, x29, 16 + CALL_BYTES
    str x10, CALL(CALL_STACK)
    add x0, x29, 16
    mov w1, w9
    bl call_enter

    ldp x10, x11, CALL(CALL_STACK)
    cbz x11, 2f
    sub x12, x29, x11, lsl 3
    and sp, x12, -16
1:  sub x11, x11, 1
    ldr x12, [x10, x11, lsl 3]
    str x12, [sp, x11, lsl 3]
    cbnz x11, 1b
2:  arguments ldp
    ldr x16, CALL(CALL_REAL)
    blr x16

    str x0, CALL(CALL_RESULT)
    str d0, CALL(CALL_FLOATS)
    add x0, x29, 16
    bl call_leave
    ldr x0, CALL(CALL_RESULT)
    ldr d0, CALL(CALL_FLOATS)
    mov sp, x29
    ldp x29, x30, [sp], 16 + CALL_BYTES
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc

#endif
    .size hotlens_timed_call, . - hotlens_timed_call

    .section .note.GNU-stack, "", %progbits
