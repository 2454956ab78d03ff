/* Functions in the style of hand-written kernels, with no call-frame information or a wrong one. See shapes.c. */
#define BEGIN(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

    .text
#ifdef __x86_64__

BEGIN(bare_saves_registers)
    push %rbx
    push %rbp
    sub $24, %rsp
    mov %rdi, %rbx
    mov $2, %ebp
1:  call *%rbx
    dec %ebp
    jnz 1b
    add $24, %rsp
    pop %rbp
    pop %rbx
    ret
END(bare_saves_registers)

/* As OpenBLAS's kernels do. */
BEGIN(bare_realigns)
    sub $96, %rsp
    mov %rbx, (%rsp)
    mov %rbp, 8(%rsp)
    mov %rsp, %rbx
    sub $4000, %rsp
    and $-4096, %rsp
    xor %ebp, %ebp
    call *%rdi
    mov %rbx, %rsp
    mov (%rsp), %rbx
    mov 8(%rsp), %rbp
    add $96, %rsp
    ret
END(bare_realigns)

/* As OpenSSL and x264 do. */
BEGIN(bare_keeps_sp_in_frame)
    push %rbp
    mov %rsp, %rax
    sub $64, %rsp
    and $-64, %rsp
    mov %rax, 32(%rsp)
    xor %ebp, %ebp
    call *%rdi
    mov 32(%rsp), %rsp
    pop %rbp
    ret
END(bare_keeps_sp_in_frame)

BEGIN(bare_jumps_through_table)
    push %rbx
    call *%rdi
    lea 1f(%rip), %rbx
    jmp *%rbx
1:  pop %rbx
    ret
END(bare_jumps_through_table)

/* The call that never returns runs on into the next function. */
BEGIN(bare_may_not_return)
    push %rbx
    test %esi, %esi
    jnz 1f
    call *%rdi
    pop %rbx
    ret
1:  call abort@PLT
END(bare_may_not_return)

BEGIN(bare_tail_calls)
    push %rbx
    call *%rdi
    pop %rbx
    jmp getpid@PLT
END(bare_tail_calls)

BEGIN(misdescribed)
    .cfi_startproc
    push $0
    push $0
    push $0
    call *%rdi
    add $24, %rsp
    ret
    .cfi_endproc
END(misdescribed)

#else

BEGIN(bare_saves_registers)
    sub sp, sp, #48
    stp x19, x29, [sp]
    str x30, [sp, #32]
    mov x19, x0
    mov x29, #2
1:  blr x19
    subs x29, x29, #1
    b.ne 1b
    ldp x19, x29, [sp]
    ldr x30, [sp, #32]
    add sp, sp, #48
    ret
END(bare_saves_registers)

BEGIN(bare_realigns)
    stp x19, x30, [sp, #-16]!
    mov x19, sp
    sub x1, sp, #4000
    and sp, x1, #-4096
    blr x0
    mov sp, x19
    ldp x19, x30, [sp], #16
    ret
END(bare_realigns)

BEGIN(bare_keeps_sp_in_frame)
    str x30, [sp, #-16]!
    mov x2, sp
    sub x1, sp, #64
    and sp, x1, #-64
    str x2, [sp, #32]
    blr x0
    ldr x2, [sp, #32]
    mov sp, x2
    ldr x30, [sp], #16
    ret
END(bare_keeps_sp_in_frame)

BEGIN(bare_jumps_through_table)
    str x30, [sp, #-16]!
    blr x0
    adr x1, 1f
    br x1
1:  ldr x30, [sp], #16
    ret
END(bare_jumps_through_table)

/* The call that never returns runs on into the next function. */
BEGIN(bare_may_not_return)
    str x30, [sp, #-16]!
    cbnz w1, 1f
    blr x0
    ldr x30, [sp], #16
    ret
1:  bl abort
END(bare_may_not_return)

BEGIN(bare_tail_calls)
    str x30, [sp, #-16]!
    blr x0
    ldr x30, [sp], #16
    b getpid
END(bare_tail_calls)

BEGIN(misdescribed)
    .cfi_startproc
    stp x19, x30, [sp, #-16]!
    blr x0
    ldp x19, x30, [sp], #16
    ret
    .cfi_endproc
END(misdescribed)

#endif
    .section .note.GNU-stack, "", %progbits
