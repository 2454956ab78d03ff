/* What translated code shares, and what C cannot say. routines.h describes each label. */
#include "layout.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

    .intel_syntax noprefix
    .text

.macro LABEL name
    .globl \name
\name:
.endm

.macro ROUTINE name
    .p2align 5
    LABEL \name
.endm

    .p2align 6
LABEL routines_begin
.Lcache:
LABEL routine_slow
    .skip 96

LABEL routine_indirect_exit
    mov gs:[STATE_TARGET], rcx
    mov rcx, gs:[STATE_SPILL]
    jmp .Lexit

LABEL routine_plain_return
    ret

LABEL routine_resume
    mov dword ptr gs:[STATE_EXIT_LINK], 0
LABEL routine_exit
.Lexit:
    mov gs:[STATE_GUEST_SP], rsp
    mov rsp, gs:[STATE_STACK]
    push qword ptr gs:[STATE_EXIT_LINK]
    call .Lgate
LABEL routine_leave
.Lleave:
    pop rsp
    jmp gs:[STATE_NEXT]

/* One trap, where stepping would take three or more, each far slower in a virtual machine. */
.Lleave_for_signal:
    pop rsp
    int3
LABEL routine_signal_stop
    jmp gs:[STATE_NEXT]

.macro POP_REGISTERS
    .irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    pop \register
    .endr
.endm

/* `popf` is slow, so it is kept for the flags that C code cannot run with, and for stepping towards a signal. */
ROUTINE routine_gate
.Lgate:
    pushfq
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp
    push \register
    .endr
    push qword ptr gs:[STATE_GUEST_SP]
    .irp register, rbx, rdx, rcx, rax
    push \register
    .endr
    test dword ptr [rsp + 128], FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK
    jz 1f
    push 0
    popfq
1:  mov byte ptr gs:[STATE_IS_IN_GATE], 1
    mov rdi, rsp
    push rdi
    movabs rax, offset gate_handle
    call rax
    pop rdi
.Lgate_exit:
    mov byte ptr gs:[STATE_IS_IN_GATE], 0
    mov rax, [rsp + 32]
    mov [rsp + 144], rax
    cmp byte ptr gs:[STATE_HAS_SIGNAL], 0
LABEL routine_gate_tail
    jne 2f
    mov eax, [rsp + 128]
    test eax, FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK
    jnz 3f
    xchg al, ah
    and al, 8 /* OF, which the addition recreates */
    add al, 0x78
    sahf
    POP_REGISTERS
    lea rsp, [rsp + 8]
    ret
2:  lea rax, [rip + .Lleave]
    cmp [rsp + 136], rax
    jne 4f
    add qword ptr [rsp + 136], .Lleave_for_signal - .Lleave
    jmp 3f
4:  or dword ptr [rsp + 128], FLAG_TRAP
3:  POP_REGISTERS
    popfq
    ret

/* The simulators are out of a direct call's reach. */
.irp name, fetch, data
ROUTINE routine_simulate_\name
    jmp [rip + 1f]
    .p2align 3
1:  .quad simulate_\name
.endr
LABEL routines_end

LABEL enter_guest
    mov rsp, rdi
    mov rax, [rip + cache]
    add rax, .Lgate_exit - .Lcache
    jmp rax

LABEL runtime_entry
    mov eax, SYS_arch_prctl
    mov edi, ARCH_SET_GS
    lea rsi, [rip + first_state]
    syscall
    mov rdi, rsp
    lea rsp, [rip + first_stack_top]
    call runtime_main

LABEL raw_syscall
    mov rax, rdi
    mov rdi, rsi
    mov rsi, rdx
    mov rdx, rcx
    mov r10, r8
    mov r8, r9
    mov r9, [rsp + 8]
    syscall
    mov byte ptr gs:[STATE_HAS_ENTERED_KERNEL], 1
    ret

LABEL guest_syscall
    mov rax, rdi
    mov rdi, [rsi]
    mov rdx, [rsi + 16]
    mov r10, [rsi + 24]
    mov r8, [rsi + 32]
    mov r9, [rsi + 40]
    mov rsi, [rsi + 8]
LABEL syscall_window_begin
    cmp byte ptr gs:[STATE_HAS_SIGNAL], 0
    jne syscall_not_started
LABEL syscall_window_last /* to which the kernel also winds back a call that it restarts */
    syscall
    ret
LABEL syscall_not_started
    mov rax, SYSCALL_NOT_STARTED
    ret

LABEL guest_copy
    mov rcx, rdx
LABEL guest_copy_access
    rep movsb
LABEL guest_copy_end
    mov rax, rcx
    ret

LABEL clone_on_stack
    mov rax, rdi
    mov r9, rdx
    mov rdi, [rsi]
    mov rdx, [rsi + 16]
    mov r10, [rsi + 24]
    mov r8, [rsi + 32]
    mov rsi, [rsi + 8]
    syscall
    test rax, rax
    jz 1f
    ret
1:  mov rdi, r9
    call clone_child_main

LABEL exit_thread
    mov dword ptr [rdi], 0
    mov rdi, rsi
    mov eax, SYS_exit
    syscall

LABEL return_from_signal
    mov rsp, rdi
LABEL signal_restorer
    mov eax, SYS_rt_sigreturn
    syscall

    .bss
    .p2align 4
first_state: /* until there is a thread */
    .skip 65536
first_stack_top:

    .section .note.GNU-stack, "", @progbits
