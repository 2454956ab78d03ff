/* The pieces from which fast_paths.c puts together the bookkeeping of calls, returns and indirect jumps. Between `save`
 * and `restore`, RCX holds a target and then anything, R10 a link and then anything, R11 the top frame, and AX the
 * program's flags. The program's stack is left alone, but for the slot of a return address. */
#include "layout.h"

    .intel_syntax noprefix
    .section .rodata

#define HOLE(name) (HOLE_MARK << 8 | HOLE_##name)
#define WIDE_HOLE(name) ((HOLE(name) + 1) << 32 | HOLE(name))

.macro SNIPPET name
    .p2align 1
    .globl snippet_\name
snippet_\name:
    .short 9f - 8f
8:
.endm

.macro END
9:
.endm

#define JUMP_IF(condition, name) .byte 0x0f, 0x80 | condition; .long HOLE(name)
#define BELOW 2
#define EQUAL 4
#define UNEQUAL 5
#define NOT_ABOVE 6

.macro SUM_STRIPES
    mov rcx, gs:[STATE_STRIPES]
    add rcx, gs:[STATE_STRIPES + 8]
    add rcx, gs:[STATE_STRIPES + 16]
    add rcx, gs:[STATE_STRIPES + 24]
.endm

.macro EACH_SIMULATED_EVENT action
    .irp event, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
    \action (8 * \event)
    .endr
.endm

SNIPPET save_flags
    mov gs:[STATE_FAST_SPILLS], rax
    lahf
    seto al
END

SNIPPET save_r11
    mov gs:[STATE_TRIPWIRE], r11
END

SNIPPET save_r10
    mov gs:[STATE_FAST_SPILLS + 8], r10
    mov r10d, HOLE(BRANCH)
END

SNIPPET restore_r10
    mov r10, gs:[STATE_FAST_SPILLS + 8]
END

SNIPPET restore
    add al, 0x7f
    sahf
    mov rax, gs:[STATE_FAST_SPILLS]
    mov rcx, gs:[STATE_SPILL]
    mov r11, gs:[STATE_TRIPWIRE]
END

SNIPPET note_exit
    mov gs:[STATE_EXIT_LINK], r10d
    mov gs:[STATE_TARGET], rcx
END

/* As edge_hash() in links.c. */
SNIPPET mix_branch
    lea r11d, [rcx + r10 * 8]
END

SNIPPET mix_top_arc
    mov r11, gs:[STATE_TOP]
    mov r11d, [r11 + FRAME_ARC]
    lea r11d, [rcx + r11 * 8 + 8]
END

SNIPPET jump_to_edge
    imul r11d, r11d, EDGE_HASH_FACTOR
    shr r11d, 32 - EDGE_HASH_BITS
    .byte 0x4c, 0x8d, 0x15 /* lea r10, [rip + ...] */
    .long HOLE(CACHE)
    mov r11d, [r10 + r11 * 4 + HOLE(EDGE_TABLE)]
    add r11, r10
    mov r10d, HOLE(BRANCH)
    jmp r11
END

/* This is struct target_check in fast_paths.c. */
SNIPPET check_target
    movabs r11, WIDE_HOLE(TARGET)
    cmp rcx, r11
    JUMP_IF(UNEQUAL, OTHER_EDGES)
END

SNIPPET check_branch
    cmp r10d, HOLE(BRANCH)
    JUMP_IF(UNEQUAL, OTHER_EDGES)
END

SNIPPET check_forward
    mov r11, gs:[STATE_TOP]
    cmp dword ptr [r11 + FRAME_ARC], HOLE(TOP_ARC)
    JUMP_IF(UNEQUAL, OTHER_EDGES)
END

/* A call or jump that leaves frames behind, as longjmp's does, takes the gate. */
SNIPPET check_call
    mov r11, gs:[STATE_TOP]
    cmp [r11 + FRAME_SP], rsp
    JUMP_IF(NOT_ABOVE, SLOW)
END

SNIPPET check_jump
    mov r11, gs:[STATE_TOP]
    cmp [r11 + FRAME_SP], rsp
    JUMP_IF(BELOW, SLOW)
END

SNIPPET check_ordinary_frame
    mov r11, gs:[STATE_TOP]
    cmp qword ptr [r11 + FRAME_RETURN], -1
    JUMP_IF(EQUAL, SLOW)
END

/* The return goes to the host's address, as the processor predicts. */
SNIPPET check_return
    mov r11, gs:[STATE_TOP]
    cmp [r11 + FRAME_SP], rsp
    JUMP_IF(UNEQUAL, SLOW)
    cmp [r11 + FRAME_RETURN], rcx
    JUMP_IF(UNEQUAL, SLOW)
    mov rcx, [r11 + FRAME_HOST_RETURN]
    mov [rsp], rcx
END

/* As simulate_indirect() in simulate.c. */
SNIPPET predict_target
    cmp gs:[HOLE(LAST_TARGET)], rcx
    mov gs:[HOLE(LAST_TARGET)], rcx
    mov ecx, 0
    setne cl
    add gs:[HOLE(COUNTER)], rcx
    add gs:[STATE_WRONG_TARGETS], rcx
END

SNIPPET push_call
    add r11, HOLE(FRAME_BYTES)
    mov [r11 + FRAME_SP], rsp
    mov rcx, [rsp]
    mov [r11 + FRAME_HOST_RETURN], rcx
    movabs rcx, WIDE_HOLE(RETURN)
    mov [rsp], rcx
    mov [r11 + FRAME_RETURN], rcx
    mov qword ptr [r11 + FRAME_LINK], HOLE(LINK) /* and no tail calls */
END

SNIPPET compare_tail_calls
    cmp word ptr [r11 + FRAME_TAIL_CALLS], MAX_TAIL_CALLS
END

SNIPPET push_tail_call
    mov r10, r11
    add r11, HOLE(FRAME_BYTES)
    .irp field, FRAME_SP, FRAME_RETURN, FRAME_HOST_RETURN
    mov rcx, [r10 + \field]
    mov [r11 + \field], rcx
    .endr
    movzx ecx, word ptr [r10 + FRAME_TAIL_CALLS]
    inc ecx
    mov [r11 + FRAME_TAIL_CALLS], ecx
    mov dword ptr [r11 + FRAME_LINK], HOLE(LINK)
END

SNIPPET reuse_frame
    mov byte ptr [r11 + FRAME_WAS_HELD], 0
    mov dword ptr [r11 + FRAME_LINK], HOLE(LINK)
END

.macro NOTE_EVENT offset
    mov rcx, gs:[STATE_SIMULATED + \offset]
    mov [r11 + FRAME_ENTRY + \offset], rcx
.endm

SNIPPET open_simulated
    EACH_SIMULATED_EVENT NOTE_EVENT
END

SNIPPET open_frame
    SUM_STRIPES
    mov [r11 + FRAME_ENTRY], rcx
    movabs rcx, WIDE_HOLE(ARC)
    mov [r11 + FRAME_ARC], rcx
    inc qword ptr gs:[HOLE(ARC)]
    inc qword ptr gs:[HOLE(CALLEE)]
    mov gs:[STATE_TOP], r11
END

.macro CHARGE_EVENT offset
    mov rcx, gs:[STATE_SIMULATED + \offset]
    sub rcx, [r11 + FRAME_ENTRY + \offset]
    add gs:[r10 + 8 + \offset], rcx
.endm

/* The frame's cost goes to its arc, unless the callee has another frame open. */
SNIPPET close_simulated
    mov r10d, [r11 + FRAME_CALLEE]
    cmp qword ptr gs:[r10], 1
    jne 9f
    mov r10d, [r11 + FRAME_ARC]
    EACH_SIMULATED_EVENT CHARGE_EVENT
END

SNIPPET close_frame
    SUM_STRIPES
    sub rcx, [r11 + FRAME_ENTRY]
    mov r10d, [r11 + FRAME_CALLEE]
    dec qword ptr gs:[r10]
    mov r10d, 0
    cmovnz rcx, r10
    mov r10d, [r11 + FRAME_ARC]
    add gs:[r10 + 8], rcx
END

/* As close_frame and pop_frame, without R10. */
SNIPPET close_and_pop_frame
    lea rcx, [r11 + HOLE(FRAME_BYTES_DOWN)]
    mov gs:[STATE_TOP], rcx
    mov ecx, [r11 + FRAME_CALLEE]
    dec qword ptr gs:[rcx]
    jnz 9f
    SUM_STRIPES
    sub rcx, [r11 + FRAME_ENTRY]
    mov r11d, [r11 + FRAME_ARC]
    add gs:[r11 + 8], rcx
END

SNIPPET test_tail_calls
    cmp word ptr [r11 + FRAME_TAIL_CALLS], 0
END

/* Keeps the flags. */
SNIPPET pop_frame
    lea r11, [r11 + HOLE(FRAME_BYTES_DOWN)]
    mov gs:[STATE_TOP], r11
END

/* After a `rep` instruction that has run RCX down; as tally_repeat(). It stands alone, and keeps the flags. */
SNIPPET count_repeat
    mov gs:[STATE_SPILL], r11
    mov rcx, gs:[STATE_REPEAT_START]
    .irp counter, HOLE(COUNTER), STATE_STRIPES
    mov r11, gs:[\counter]
    lea r11, [r11 + rcx + 1]
    mov gs:[\counter], r11
    .endr
    mov ecx, 0
    mov r11, gs:[STATE_SPILL]
END

    .section .note.GNU-stack, "", @progbits
