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

/* The fast paths use RCX, RDX, RSI and RDI, and keep the program's flags in AX. */
#define ARGUMENT [rsp + 40]
#define RETURN_ARGUMENT [rsp + 32] /* routine_return has no return address */

.macro SAVE
    push rax
    push rdx
    push rsi
    push rdi
    lahf
    seto al
.endm

.macro RESTORE
    add al, 0x7f
    sahf
    pop rdi
    pop rsi
    pop rdx
    pop rax
    mov rcx, gs:[STATE_SPILL]
.endm

.macro LOAD_LINK argument
    movabs rsi, LINKS_ADDRESS
    add rsi, \argument
.endm

/* The running total to RDX, from RDX, which holds the first stripe. */
.macro SUM_STRIPES
    add rdx, gs:[STATE_STRIPES + 8]
    add rdx, gs:[STATE_STRIPES + 16]
    add rdx, gs:[STATE_STRIPES + 24]
.endm

/* Counts the block that ends with link RSI. Leaves the first stripe in RDX. */
.macro COUNT_BLOCK
    mov edx, [rsi + LINK_COUNTER]
    inc qword ptr gs:[rdx]
    movzx edx, byte ptr [rsi + LINK_INSTRUCTIONS]
    add rdx, gs:[STATE_STRIPES]
    mov gs:[STATE_STRIPES], rdx
.endm

/* Finds the edge with key EDX and target RCX, to RSI, and puts its code in `next`. As edge_bucket() in links.c. */
.macro FIND_EDGE
    mov gs:[STATE_TARGET], rcx
    lea esi, [rcx + rdx * 8]
    imul esi, esi, EDGE_HASH_FACTOR
    shr esi, 32 - EDGE_HASH_BITS
    movabs rdi, offset edge_buckets
    mov esi, [rdi + rsi * 4]
    movabs rdi, LINKS_ADDRESS
    add rsi, rdi
    cmp [rsi + LINK_TARGET], rcx
    jne 8f
    cmp [rsi + LINK_KEY], edx
    jne 8f
9:  mov edx, [rsi + LINK_CODE]
    lea rdi, [rip + .Lcache]
    add rdx, rdi
    mov gs:[STATE_NEXT], rdx
.endm

/* The rest of the bucket's chain, for the FIND_EDGE before it. */
.macro FIND_EDGE_FURTHER
8:  mov esi, [rsi + LINK_NEXT]
    test esi, esi
    jz .Lslow
    add rsi, rdi
    cmp [rsi + LINK_TARGET], rcx
    jne 8b
    cmp [rsi + LINK_KEY], edx
    jne 8b
    jmp 9b
.endm

/* Makes RDI the top frame, for link RSI at total RDX, and returns. */
.macro OPEN_FRAME_AND_RETURN
    mov [rdi + FRAME_ENTRY], rdx
    mov [rdi + FRAME_LINK], esi
    mov rdx, [rsi + LINK_ARC]
    mov [rdi + FRAME_ARC], rdx
    mov ecx, edx
    inc qword ptr gs:[rcx]
    shr rdx, 32
    inc qword ptr gs:[rdx]
    mov gs:[STATE_TOP], rdi
    RESTORE
    ret
.endm

/* Adds the cost of frame RDI at total RDX to its arc, unless the callee has another frame open. Uses RCX and `spare`. */
.macro CLOSE_FRAME spare
    mov \spare, rdx
    sub \spare, [rdi + FRAME_ENTRY]
    mov ecx, [rdi + FRAME_CALLEE]
    dec qword ptr gs:[rcx]
    mov ecx, 0
    cmovnz \spare, rcx
    mov ecx, [rdi + FRAME_ARC]
    add gs:[rcx + 8], \spare
.endm

/* The call has pushed the host's return address, so that the processor predicts the return. It moves to the frame. */
.macro CALL_AND_RETURN
    mov rdi, gs:[STATE_TOP]
    mov rcx, gs:[STATE_GUEST_SP]
    cmp [rdi + FRAME_SP], rcx
    jbe .Lslow
    mov ARGUMENT, rcx
    add rdi, FRAME_BYTES
    mov [rdi + FRAME_SP], rcx
    mov rdx, [rcx]
    mov [rdi + FRAME_HOST_RETURN], rdx
    mov rdx, [rsi + LINK_RETURN]
    mov [rcx], rdx
    mov [rdi + FRAME_RETURN], rdx
    mov dword ptr [rdi + FRAME_TAIL_CALLS], 0
    COUNT_BLOCK
    SUM_STRIPES
    OPEN_FRAME_AND_RETURN
.endm

/* The top frame to RDI. A jump that leaves frames behind, as longjmp's does, takes the slow path. */
.macro CHECK_JUMP
    mov rdi, gs:[STATE_TOP]
    mov rcx, gs:[STATE_GUEST_SP]
    cmp [rdi + FRAME_SP], rcx
    jb .Lslow
.endm

    .p2align 6
LABEL routines_begin
.Lcache:

ROUTINE routine_call
    mov gs:[STATE_SPILL], rcx
    SAVE
    LOAD_LINK ARGUMENT
    CALL_AND_RETURN

ROUTINE routine_indirect_call
    SAVE
    mov edx, ARGUMENT
    FIND_EDGE
    CALL_AND_RETURN
    FIND_EDGE_FURTHER

ROUTINE routine_indirect_jump
    SAVE
    mov edx, ARGUMENT
    FIND_EDGE
    CHECK_JUMP
    cmp dword ptr [rsi + LINK_ARC], 0
    jne 1f
    mov ARGUMENT, rcx
    COUNT_BLOCK
    RESTORE
    ret
1:  cmp qword ptr [rdi + FRAME_RETURN], -1
    je .Lslow
    mov ARGUMENT, rcx
    COUNT_BLOCK
    jmp .Ltail_call
    FIND_EDGE_FURTHER

ROUTINE routine_tail_call
    mov gs:[STATE_SPILL], rcx
    SAVE
    LOAD_LINK ARGUMENT
    CHECK_JUMP
    cmp qword ptr [rdi + FRAME_RETURN], -1
    je .Lslow
    mov ARGUMENT, rcx
    mov rdx, gs:[STATE_STRIPES]
.Ltail_call:
    mov ecx, [rdi + FRAME_TAIL_CALLS]
    cmp ecx, MAX_TAIL_CALLS
    jae .Lreplace_frame
    add rdi, FRAME_BYTES
    inc ecx
    mov [rdi + FRAME_TAIL_CALLS], ecx
    .irp field, FRAME_SP, FRAME_RETURN, FRAME_HOST_RETURN
    mov rcx, [rdi - FRAME_BYTES + \field]
    mov [rdi + \field], rcx
    .endr
    SUM_STRIPES
    OPEN_FRAME_AND_RETURN

/* A PLT stub's jump hands its caller's frame on, so its edges go by that frame's arc. */
ROUTINE routine_forward
    SAVE
    mov rdi, gs:[STATE_TOP]
    mov edx, [rdi + FRAME_ARC]
    inc edx
    FIND_EDGE
    mov rdi, gs:[STATE_TOP]
    mov rcx, gs:[STATE_GUEST_SP]
    mov ARGUMENT, rcx
    COUNT_BLOCK
.Lreplace_frame:
    SUM_STRIPES
    push rsi
    CLOSE_FRAME rsi
    pop rsi
    OPEN_FRAME_AND_RETURN
    FIND_EDGE_FURTHER

ROUTINE routine_return
    SAVE
    mov rdi, gs:[STATE_TOP]
    mov rdx, gs:[STATE_GUEST_SP]
    cmp [rdi + FRAME_SP], rdx
    jne 2f
    cmp [rdi + FRAME_RETURN], rcx
    jne 2f
    mov rcx, [rdi + FRAME_HOST_RETURN]
    mov [rdx], rcx
    LOAD_LINK RETURN_ARGUMENT
    COUNT_BLOCK
    SUM_STRIPES
1:  CLOSE_FRAME rsi
    sub rdi, FRAME_BYTES
    cmp dword ptr [rdi + FRAME_BYTES + FRAME_TAIL_CALLS], 0
    jne 1b
    mov gs:[STATE_TOP], rdi
    RESTORE
    mov rsp, gs:[STATE_GUEST_SP]
LABEL routine_plain_return
    ret
2:  mov gs:[STATE_TARGET], rcx
    RESTORE
    jmp .Lgate_and_leave

ROUTINE routine_return_gate
    mov gs:[STATE_TARGET], rcx
    mov rcx, gs:[STATE_SPILL]
    jmp .Lgate_and_leave

ROUTINE routine_resume
    mov dword ptr gs:[STATE_EXIT_LINK], 0
LABEL routine_exit
    mov gs:[STATE_GUEST_SP], rsp
    mov rsp, gs:[STATE_STACK]
    push qword ptr gs:[STATE_EXIT_LINK]
.Lgate_and_leave:
    call .Lgate
LABEL routine_leave
    pop rsp
    jmp gs:[STATE_NEXT]

.Lslow:
    RESTORE
    jmp .Lgate

.macro POP_REGISTERS
    .irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    pop \register
    .endr
.endm

/* `popf` is slow, so it is kept for the flags that C code cannot run with, and for stepping towards a signal. */
ROUTINE routine_indirect_gate
    mov gs:[STATE_TARGET], rcx
    mov rcx, gs:[STATE_SPILL]
LABEL routine_gate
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
2:  or dword ptr [rsp + 128], FLAG_TRAP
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
